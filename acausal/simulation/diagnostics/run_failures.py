"""Errors for a run that cannot go on."""

from __future__ import annotations

import numpy as np

from acausal.compiler.structure.diagnostics import describe_rows
from acausal.compiler.structure.jumps import is_impulse, slopes_of_jump
from acausal.core.arrays import Floats, Indices, indices, joined, mask_of
from acausal.core.errors import ModelError, SimulationError, listing
from acausal.runtime import status
from acausal.runtime.integrators.integrator import Integrator
from acausal.runtime.nonlinear.square_system import SquareSystem, solve_linearised
from acausal.runtime.problem import DOUBLET, IMPULSE, TIME, Problem, evaluate
from acausal.simulation.diagnostics.equation_errors import (
    describe_blocking_equations,
    describe_undefined_equations,
    describe_unsolved_equations,
    describe_values,
    find_external_fault,
)
from acausal.simulation.program import Program
from acausal.symbolic.external import Fault


class RequirementError(SimulationError):
    """The run has left the model's range of validity."""


class SequenceError(SimulationError, ModelError):
    """The model's assignments cannot be done, and only the run has shown that."""


def explain_failed_event(
    program: Program, time: float, cause: str, outcome: int, fault: Fault | None
) -> SimulationError:
    kind = (
        SequenceError
        if outcome in (status.ASSIGNMENT_CYCLE, status.ASSIGNMENT_REFUSED)
        else SimulationError
    )
    error = kind(f"{describe_stop(program, time)}. {cause}")
    error.__cause__ = fault.error if fault and outcome == status.UNDEFINED_VALUE else None
    return error


def explain_violation(program: Program, time: float, reason: str) -> RequirementError:
    return RequirementError(f"{describe_stop(program, time)}. {reason}")


def explain_breakdown(
    program: Program, p: Floats, stepper: Integrator, outcome: int
) -> SimulationError:
    """For a native call that ended with this status, at the trial point that z still holds."""
    problem, z = stepper.corrector.problem, stepper.copy_last_z()
    text = describe_stop(program, stepper.origin + stepper.elapsed)
    if undefined := describe_undefined_equations(program, problem, p):
        text += f", at {_culprits(program, stepper)}. {undefined}"
    elif outcome == status.STEP_TOO_SMALL and stepper.last_failure == status.OK:
        text += (
            ": the solution blows up, or changes faster than any step can follow, at "
            f"{_culprits(program, stepper)}. Look for a wrong sign, a missing limit or a division "
            "by something that reaches zero."
        )
    else:
        unsolved = describe_unsolved_equations(program, problem, stepper.corrector.system, z)
        text += f": beyond it the equations have no solution nearby. {unsolved}"
    if program.flat.mechanism.loops:
        text += "\nA closed loop may be at a dead centre, or at another singular pose."
    error = SimulationError(text + describe_blocking_equations(program, z, p, problem.clock))
    error.__cause__ = (fault := find_external_fault(program, problem, p)) and fault.error
    return error


def explain_chattering(program: Program, stepper: Integrator) -> SimulationError:
    return SimulationError(
        f"{describe_stop(program, stepper.origin + stepper.elapsed)}: it makes no headway, since a "
        f"condition seems to switch back and forth at {_culprits(program, stepper)}. Smooth it, "
        "with ac.tanh for example."
    )


def describe_stop(program: Program, time: float) -> str:
    return f"The simulation of {program.flat.names.title!r} stopped at t = {time:.7g} s"


def _culprits(program: Program, stepper: Integrator) -> str:
    """The unknowns that changed most in the last step, against their tolerance."""
    corrector, size = stepper.corrector, stepper.history.size
    changes = stepper.history.phi[size : 2 * size]
    haste = abs(changes) * corrector.weights * np.maximum(corrector.is_controlled, 1e-3)
    order = np.argsort(-haste, kind="stable")
    hastiest = order[haste[order] >= 0.1 * haste.max(initial=0)]
    return describe_values(
        program, stepper.copy_last_z(), indices(corrector.system.unknowns[hastiest])
    )


def judge_impulse(
    program: Program, problem: Problem, p: Floats, consistency: SquareSystem, states: Indices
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


def _response(problem: Problem, consistency: SquareSystem, order: int) -> Floats:
    """The weight of the impulse in each place of z."""
    evaluate(problem)
    smooth = problem.residual.copy()
    problem.clock[order] = 1.0
    evaluate(problem)
    problem.clock[order] = 0.0
    excess = smooth - problem.residual
    evaluate(problem)
    problem.residual[:] = excess
    consistency.call_with_memory(lambda: solve_linearised(problem, consistency))
    weights = np.zeros(problem.z_size)
    weights[consistency.unknowns] = consistency.correction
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
