"""Errors for a run that cannot go on."""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Floats, indices
from acausal.core.errors import ModelError, SimulationError
from acausal.runtime import status
from acausal.runtime.integrators.stepper import Stepper
from acausal.simulation import explain
from acausal.simulation.program import Program
from acausal.symbolic.external import Fault


class RequirementError(SimulationError):
    """The run has left the model's range of validity."""


class SequenceError(SimulationError, ModelError):
    """The model's assignments cannot be done, and only the run has shown that."""


def unsettled(
    program: Program, time: float, cause: str, outcome: int, fault: Fault | None
) -> SimulationError:
    kind = SequenceError if outcome in (status.CYCLE, status.REFUSED) else SimulationError
    error = kind(f"{opening(program, time)}. {cause}")
    error.__cause__ = fault.error if fault and outcome == status.UNDEFINED else None
    return error


def violated(program: Program, time: float, reason: str) -> RequirementError:
    return RequirementError(f"{opening(program, time)}. {reason}")


def breakdown(program: Program, p: Floats, stepper: Stepper, outcome: int) -> SimulationError:
    """For a native call that ended with this status, at the trial point that z still holds."""
    problem, z = stepper.corrector.problem, stepper.last_z()
    text = opening(program, stepper.origin + stepper.elapsed)
    if undefined := explain.undefined_equations(program, problem, p):
        text += f", at {_culprits(program, stepper)}. {undefined}"
    elif outcome == status.STEP_TOO_SMALL and stepper.last_failure == status.OK:
        text += (
            ": the solution blows up, or changes faster than any step can follow, at "
            f"{_culprits(program, stepper)}. Look for a wrong sign, a missing limit or a division "
            "by something that reaches zero."
        )
    else:
        unsolved = explain.unsolved_equations(program, problem, stepper.corrector.closure, z)
        text += f": beyond it the equations have no solution nearby. {unsolved}"
    if program.flat.mechanism.loops:
        text += "\nA closed loop may be at a dead centre, or at another singular pose."
    error = SimulationError(text + explain.blocking_equations(program, z, p, problem.clock))
    error.__cause__ = (fault := explain.fault_at(program, problem, p)) and fault.error
    return error


def chatter(program: Program, stepper: Stepper) -> SimulationError:
    return SimulationError(
        f"{opening(program, stepper.origin + stepper.elapsed)}: it makes no headway, since a "
        f"condition seems to switch back and forth at {_culprits(program, stepper)}. Smooth it, "
        "with ac.tanh for example."
    )


def opening(program: Program, time: float) -> str:
    return f"The simulation of {program.flat.names.title!r} stopped at t = {time:.7g} s"


def _culprits(program: Program, stepper: Stepper) -> str:
    """The unknowns that changed most in the last step, against their tolerance."""
    corrector, size = stepper.corrector, stepper.history.size
    changes = stepper.history.phi[size : 2 * size]
    haste = abs(changes) * corrector.weights * np.maximum(corrector.is_controlled, 1e-3)
    order = np.argsort(-haste, kind="stable")
    hastiest = order[haste[order] >= 0.1 * haste.max(initial=0)]
    return explain.values_at(program, stepper.last_z(), indices(corrector.closure.slots[hastiest]))
