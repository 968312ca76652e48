"""Jumps of a source that index reduction has differentiated, such as a step across a capacitor.

The derivative of the jump is an impulse. Solving G for its weight tells what it does to the states.
"""

from __future__ import annotations

import numpy as np

from acausal.compiler.structure.diagnostics import describe_rows
from acausal.compiler.structure.jumps import is_impulse, slopes_of_jump
from acausal.core.arrays import Floats, Indices, indices, joined, mask_of
from acausal.core.errors import SimulationError, listing
from acausal.runtime.nonlinear.square_system import Closure, solve_linearised
from acausal.runtime.problem import DOUBLET, IMPULSE, TIME, Problem, evaluate
from acausal.simulation.program import Program


def judge_impulse(
    program: Program, problem: Problem, p: Floats, consistency: Closure, states: Indices
) -> str | None:
    """A warning if there is an impulse, and an error if its effect is undefined."""
    impulse, doublet = (_response(problem, consistency, order) for order in (IMPULSE, DOUBLET))
    is_hit = (impulse != 0) | (doublet != 0)
    if not is_hit.any():
        return None
    rates = program.system.unknowns.rate[states]
    sources = "\n".join(describe_rows(program.flat, _jumping_rows(program, problem, p)))
    where = f"At t = {problem.clock[TIME]:g} s a source jumps, and the model needs its derivative"
    if len(states) and len(switching := _switching_rows(program, problem, p)):
        lines = "\n".join(describe_rows(program.flat, switching))
        raise SimulationError(
            f"At t = {problem.clock[TIME]:g} s a constraint between states switches, so what "
            f"becomes of them is undefined:\n{lines}\nAdd a compliance: a leakage inductance for "
            "perfectly coupled windings, or a spring or a clutch for a gear that shifts."
        )
    is_nonlinear = (program.kernels.entry_moves & is_hit[program.kernels.entry_slots]).any()
    if doublet[rates].any() or (is_nonlinear and (impulse[rates].any() or len(states))):
        paths = [program.path(state) for state in states[is_hit[rates]][:8]]
        raise SimulationError(
            f"{where}, so what becomes of {listing(paths) or 'the states'} is undefined:\n"
            f"{sources}\nUse a smoother source, such as a short Ramp, or put a resistance or a "
            "spring after it."
        )
    paths = [program.path(place) for place in np.flatnonzero(is_hit)[:4]]
    return (
        f"{where}:\n{sources}\nThe result leaves out the infinite impulse in {listing(paths)} and "
        "what follows from it, but has its effect on the states. A short Ramp would show it."
    )


def _response(problem: Problem, consistency: Closure, order: int) -> Floats:
    """The weight of the impulse in each place of z."""
    evaluate(problem)
    smooth = problem.residual.copy()
    problem.clock[order] = 1.0
    evaluate(problem)
    problem.clock[order] = 0.0
    excess = smooth - problem.residual
    evaluate(problem)
    problem.residual[:] = excess
    consistency.with_room(lambda: solve_linearised(problem, consistency))
    weights = np.zeros(problem.spare)
    weights[consistency.slots] = consistency.correction
    # A continuous source still jumps by a rounding error.
    is_real = abs(weights) > 1e-7 * abs(weights).max() if (abs(weights) > problem.atol).any() else 0
    return weights * is_real


def _jumping_rows(program: Program, problem: Problem, p: Floats) -> Indices:
    clock = _during_impulse(problem)
    groups = [group for group in program.system.groups if is_impulse(group.shape)]
    return joined([g.origins[g.evaluate(g.shape, p, problem.z, clock) != 0] for g in groups])


def _switching_rows(program: Program, problem: Problem, p: Floats) -> Indices:
    clock = _during_impulse(problem)
    return joined(
        [
            group.origins[group.evaluate(slope, p, problem.z, clock) != 0]
            for group in program.system.groups
            for slope in slopes_of_jump(group)
        ]
    )


def _during_impulse(problem: Problem) -> Floats:
    return problem.clock + mask_of(len(problem.clock), indices([IMPULSE, DOUBLET]))
