"""The nominal tolerances of a run, and what `solver.scales` must know to adapt them."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from acausal.compiler.codegen.calls import Calls
from acausal.compiler.codegen.kernels import Formulas
from acausal.compiler.structure.equations import GenericPoint
from acausal.compiler.structure.pulses import find_magnified_slots
from acausal.compiler.structure.rounding import collect_rounding_bounds
from acausal.core.arrays import Floats, Indices, Ints, Mask, indices, ints, joined, mask_of
from acausal.native.records import address_of
from acausal.runtime.integrators.decay import DecayTracker
from acausal.runtime.integrators.tolerances import (
    AFFECTS_JACOBIAN,
    ASSIGNED,
    HAS_NOMINAL,
    IN_MECHANISM,
    MAGNIFIED,
    MAY_BE_FLAT,
    MAY_REGROW,
    SWITCHED_DYNAMICS,
    TIME_VARYING,
    Tolerances,
)
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.initialization.nominal_tolerances import _in_mechanism
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.sparse.pattern import components, search

_MIN_SHARE_OF_RTOL, _MIN_RTOL = 1e-4, 1e-12  # for a flat state
_MAX_SEPARATE = 16  # states of a group; see `_group`
_MODE_SAMPLES = 24  # random settings of the conditions


def new_scales(program: Program, problem: Problem, p: Floats, settings: Settings) -> Tolerances:
    """Return the record in which a run adapts its tolerances.

    A user's `atol` is kept as it is, and fixed steps have no error control.
    """
    scales = Tolerances()
    scales.nominal_atol = problem.atol.copy()
    if settings.atol is None and not settings.fixed_step:
        _add_rounding_bounds(program, problem, p)
        scales.min_rtol = min(max(_MIN_SHARE_OF_RTOL * settings.rtol, _MIN_RTOL), settings.rtol)
        groups = program.remember("groups", lambda: _group(program))
        scales.make_adaptive(groups.groups, groups.units, groups.group_count)
    return scales


def compile_rounding_bounds(program: Program) -> list[Formulas]:
    """Return the kernel that bounds the rounding within the equations, if they need one."""

    def compute() -> list[Formulas]:
        bounds = collect_rounding_bounds(program.system.groups)
        return [Formulas(bounds)] if bounds else []

    return program.remember("rounding", compute)


def _add_rounding_bounds(program: Program, problem: Problem, p: Floats) -> None:
    for formulas in compile_rounding_bounds(program):
        make = functools.partial(formulas.table, p, Calls())
        problem.rounding_owner = table = program.remember_for(p, "rounding table", make)
        problem.rounding_kernel, problem.rounding_table = (
            formulas.residual,
            address_of(table.entries),
        )


def describe_states(
    program: Program,
    scales: Tolerances,
    closure: SquareSystem,
    states: Indices,
    is_frozen: bool,
    awaited: Indices,
) -> None:
    """Give the scales the traits of each unknown, for this choice of states and its closure.

    `awaited` are the places in z for which a requirement waits at a tiny level.
    """

    def compute() -> tuple[Ints, Ints, bool]:
        unknowns = program.system.unknowns
        traits = HAS_NOMINAL * np.isfinite(unknowns.nominal)
        traits |= IN_MECHANISM * _in_mechanism(program)
        if not is_frozen:  # on the way to a steady state only the end counts
            targets = program.system.place_of(program.flat.events.actions.slot)
            traits |= ASSIGNED * mask_of(len(unknowns), targets)
            traits |= MAY_BE_FLAT * (unknowns.rate >= 0)
            # An event may magnify what it assigns, and a condition may wait for a tiny level.
            watched = program.system.place_of(program.flat.events.watched_slots)
            traits |= MAY_REGROW * (
                mask_of(len(unknowns), joined([targets, watched])) & (unknowns.rate >= 0)
            )
            magnified = mask_of(len(unknowns), find_magnified_slots(program.system.groups))
            magnified[awaited] = True
            traits |= (MAY_REGROW | MAGNIFIED) * (magnified & (unknowns.rate >= 0))
            traits |= TIME_VARYING * _is_reversible(program)
            traits[closure.unknowns] |= _find_feedback(program, closure)
        # States adapt, and so does what a condition or a table reads.
        columns = np.flatnonzero(
            mask_of(len(unknowns), states)[closure.unknowns] | program.is_sized[closure.unknowns]
        )
        return (
            ints(traits),
            ints(columns[np.argsort(closure.unknowns[columns])]),
            bool((traits & MAY_REGROW).any()),
        )

    if scales.is_adaptive:
        key = closure.unknowns.tobytes(), is_frozen, awaited.tobytes()
        scales.traits, scales.columns, may_sink = program.remember("traits", compute, *key)
        scales.count = len(scales.columns)
        if may_sink and not scales.tracks_decay:
            scales.tracks_decay, scales.decay = 1, DecayTracker(len(scales.traits))


def _find_feedback(program: Program, closure: SquareSystem) -> Indices:
    """Return for each column the traits that follow from the cycles of the Jacobian.

    Without an entry on its cycles that can change, the modes of a state are fixed, so what has
    decayed cannot grow again by itself. But it may be the seed of a state that can, if the entry
    that couples them changes.
    """
    layout, kernels, size = closure.layout, program.kernels, closure.size
    if not kernels.entry_varies.any():
        return np.zeros(size, dtype=np.int64)
    rows = indices(layout.matrix_rows)
    columns = np.repeat(np.arange(size), np.diff(layout.starts))
    block = components(rows, columns, size, strong=True)

    def blocks_of(chosen: Mask) -> tuple[Indices, Indices]:
        entries = layout.matrix_entries[chosen & (layout.matrix_entries < len(rows))]
        return block[rows[entries]], block[columns[entries]]

    readers, read = blocks_of(kernels.entry_varies)
    is_varying = mask_of(size, readers[readers == read])
    may_regrow = mask_of(size, read[is_varying[readers]])[block]
    has_outer_gain = mask_of(size, readers[readers != read])  # such as a variable resistance
    readers, read = blocks_of(kernels.timed_entries())
    is_timed = mask_of(size, readers[readers == read])[block]
    states = np.flatnonzero(program.system.unknowns.rate[closure.unknowns] >= 0)
    follows_states = indices(closure.unknowns[search(columns, rows, size, states)[0]])
    readers, read = blocks_of(_find_retuned_entries(program, follows_states))
    is_retuned = (has_outer_gain | mask_of(size, readers[readers == read]))[block]
    steers = search(rows, columns, size, np.flatnonzero(may_regrow))[0]
    return indices(
        MAY_REGROW * may_regrow
        | TIME_VARYING * is_timed
        | SWITCHED_DYNAMICS * is_retuned
        | AFFECTS_JACOBIAN * steers
    )


def _is_reversible(program: Program) -> Mask:
    """Return for each place in z whether events reverse its term in its own equation."""
    unknowns, kernels = program.system.unknowns, program.kernels
    if not program.flat.events or program.has_calls:
        return np.zeros(len(unknowns), dtype=bool)
    entries, size = kernels.entry_rows * len(unknowns), len(unknowns)
    rates = unknowns.rate[kernels.entry_slots]
    is_own = (rates >= 0) & np.isin(entries + rates, entries + kernels.entry_slots)
    samples = _sample_jacobians(program, program.flat.events.positions) if is_own.any() else []
    signs = [np.zeros(len(entries)), *map(np.sign, samples)]
    has_both = (np.max(signs, axis=0) > 0) & (np.min(signs, axis=0) < 0)
    return mask_of(size, kernels.entry_slots[is_own & has_both])


def _find_retuned_entries(program: Program, follows_states: Indices) -> Mask:
    """Return whether each entry of the Jacobian can switch although these places in z rest."""
    events, is_switched = program.flat.events, program.kernels.switched_entries()
    if program.has_calls or not is_switched.any():
        return is_switched
    is_own = np.isin(program.system.place_of(events.switches.slot), follows_states)
    others = np.setdiff1d(events.positions, events.switches.position[is_own])
    samples = _sample_jacobians(program, others)
    return np.asarray(np.ptp(samples, axis=0) > 0)


def _sample_jacobians(program: Program, positions: Indices) -> list[Floats]:
    """Return the Jacobian at one generic point, for random held values at these positions."""
    assigned, rng = program.flat.events.actions.held, np.random.default_rng(0)
    assigned = assigned[assigned >= 0]
    samples = []
    for _ in range(_MODE_SAMPLES):
        problem = program.problem(program.system.recipe.values, 0.618)
        problem.z[1:] = GenericPoint()[np.arange(1, len(problem.z))]
        for own in (positions, positions + 1):
            problem.clock[own] = rng.integers(0, 2, len(own))
        problem.clock[assigned] = rng.integers(-1, 2, len(assigned))
        evaluate(problem)
        samples.append(problem.jacobian[:-1])
    return samples


class _Groups(NamedTuple):
    groups: Ints
    group_count: int
    units: Ints


def _group(program: Program) -> _Groups:
    """Number the groups: unknowns that have one unit and are coupled."""
    unknowns, kernels, candidates = program.system.unknowns, program.kernels, program.candidates
    count = len(unknowns)
    tails = joined([kernels.entry_slots, candidates])
    heads = joined([count + kernels.entry_rows, unknowns.rate[candidates]])
    network = components(tails, heads, count + program.system.row_count)[:count]
    # A preferred variable is often a small difference, such as the twist between two angles.
    units = np.unique(_label_units(program), return_inverse=True)[1]
    labels = 2 * (units * (network.max() + 1) + network) + unknowns.is_preferred
    # Of the rest, the native code never asks.
    adapts = (unknowns.rate >= 0) | program.is_sized
    # A state in a product may feed on itself, as a radical does before an ignition, and then its
    # smallest values count. It stands alone, unless its group is so large that it is a mesh.
    labels = np.unique(labels, return_inverse=True)[1]
    is_alone = mask_of(count, kernels.entry_slots[kernels.entry_moves]) & (unknowns.rate >= 0)
    # Nor do the signals of two blocks say anything about each other's size.
    is_signal = program.flat.names.map_variables(lambda v: not (v.unit or "[" in v.name), np.bool_)
    is_alone |= np.append(is_signal, False)[unknowns.variable] & (unknowns.rate >= 0)
    is_alone &= (np.bincount(labels, adapts)[labels] <= _MAX_SEPARATE) & ~_in_mechanism(program)
    labels[is_alone] = count + np.flatnonzero(is_alone)
    groups = np.zeros(count, dtype=np.int32)
    distinct_labels, groups[adapts] = np.unique(labels[adapts], return_inverse=True)
    return _Groups(groups, len(distinct_labels), ints(units))


def _label_units(program: Program) -> Indices:
    """Unknowns of one unit share a number; without a unit, those of one declaration do."""
    names, unknowns = program.flat.names, program.system.unknowns
    numbers: dict[str, int] = {}
    labels = names.map_variables(
        lambda info: numbers.setdefault(
            info.unit or info.name.partition("[")[0] + "?", len(numbers)
        ),
        np.int64,
    )
    of_places = np.append(labels, 0)[unknowns.variable]  # the ground is there without any variable
    return indices(of_places + len(numbers) * indices(unknowns.order))
