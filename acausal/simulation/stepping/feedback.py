"""Finds from the Jacobian which states may grow again after they have decayed.

Such a state needs a relative tolerance all the way down, since its smallest values count.
"""

import numpy as np

from acausal.core.arrays import Floats, Indices, Mask, indices, mask_of
from acausal.runtime.integrators import tolerances as bits
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import evaluate
from acausal.simulation.program import Program
from acausal.sparse.pattern import label_components, search

_MODE_SAMPLES = 24  # random settings of the conditions


def find_feedback_traits(program: Program, system: SquareSystem) -> Indices:
    """Return for each column of a step's system the traits that follow from its feedback loops.

    If no entry on the loops of a state can change, its modes are fixed, so what has decayed cannot
    grow again by itself. But it may excite a state that can, if their coupling changes.
    """
    layout, kernels, size = system.layout, program.kernels, system.size
    if not kernels.entry_varies.any():
        return np.zeros(size, dtype=np.int64)
    rows, columns = indices(layout.matrix_rows), np.repeat(np.arange(size), np.diff(layout.starts))
    block = label_components(rows, columns, size, strong=True)

    def find_blocks(chosen: Mask) -> tuple[Indices, Indices]:
        """Return the blocks of the rows and of the columns of the chosen entries."""
        entries = layout.matrix_entries[chosen & (layout.matrix_entries < len(rows))]
        return block[rows[entries]], block[columns[entries]]

    readers, read = find_blocks(kernels.entry_varies)
    is_varying = mask_of(size, readers[readers == read])
    may_regrow = mask_of(size, read[is_varying[readers]])[block]
    has_outer_gain = mask_of(size, readers[readers != read])  # such as a variable resistance
    readers, read = find_blocks(kernels.find_timed_entries())
    is_timed = mask_of(size, readers[readers == read])[block]
    states = np.flatnonzero(program.system.unknowns.derivative[system.unknowns] >= 0)
    follows_states = indices(system.unknowns[search(columns, rows, size, states)[0]])
    readers, read = find_blocks(_find_switched_from_outside(program, follows_states))
    is_switched = (has_outer_gain | mask_of(size, readers[readers == read]))[block]
    return indices(
        bits.MAY_REGROW * may_regrow
        | bits.TIME_VARYING * is_timed
        | bits.SWITCHED_DYNAMICS * is_switched
        | bits.AFFECTS_JACOBIAN * search(rows, columns, size, np.flatnonzero(may_regrow))[0]
    )


def find_reversible_states(program: Program) -> Mask:
    """Return for each place in z whether events can reverse its sign in its own equation."""
    unknowns, kernels, size = program.system.unknowns, program.kernels, len(program.system.unknowns)
    if not program.flat.events or program.has_calls:
        return mask_of(size, [])
    rows, derivatives = kernels.entry_rows * size, unknowns.derivative[kernels.entry_slots]
    is_own = (derivatives >= 0) & np.isin(rows + derivatives, rows + kernels.entry_slots)
    if not is_own.any():
        return mask_of(size, [])
    samples = _sample_jacobians(program, program.flat.events.positions)
    has_both_signs = (samples.max(axis=0) > 0) & (samples.min(axis=0) < 0)
    return mask_of(size, kernels.entry_slots[is_own & has_both_signs])


def _find_switched_from_outside(program: Program, follows_states: Indices) -> Mask:
    """Return whether each entry of the Jacobian can switch while these places in z are at rest."""
    events, is_switched = program.flat.events, program.kernels.find_switched_entries()
    if program.has_calls or not is_switched.any():
        return is_switched
    is_own = np.isin(program.system.find_places(events.state_events.slot), follows_states)
    others = np.setdiff1d(events.positions, events.state_events.position[is_own])
    return np.asarray(np.ptp(_sample_jacobians(program, others), axis=0) > 0)


def _sample_jacobians(program: Program, positions: Indices) -> Floats:
    """Return Jacobians at one point as rows, for random discrete states at these positions."""
    assigned, rng = program.flat.events.actions.discrete, np.random.default_rng(0)
    assigned, samples = assigned[assigned >= 0], []
    for _ in range(_MODE_SAMPLES):
        problem = program.new_generic_problem()
        for own in (positions, positions + 1):
            problem.knowns[own] = rng.integers(0, 2, len(own))
        problem.knowns[assigned] = rng.integers(-1, 2, len(assigned))
        evaluate(problem)
        samples.append(problem.jacobian[:-1])
    return np.array(samples)
