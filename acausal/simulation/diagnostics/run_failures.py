"""Explains why a run or an event iteration cannot go on, and checks impulses."""

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.compiler.structure.action_order import describe_cycle, describe_refused_target
from acausal.compiler.structure.diagnostics import describe_discrete_states, describe_rows
from acausal.compiler.structure.terms import find_jump_partials, is_impulse
from acausal.core.arrays import Floats, Indices, indices, joined, mask_of
from acausal.core.errors import ModelError, SimulationError
from acausal.core.knowns import DOUBLET, IMPULSE, TIME
from acausal.runtime import status
from acausal.runtime.events.iteration import EventIteration
from acausal.runtime.integrators.integrator import DaeIntegrator
from acausal.runtime.nonlinear.square_system import NEGLIGIBLE, SquareSystem, solve_linearised
from acausal.runtime.problem import Problem, evaluate
from acausal.runtime.run import RunState
from acausal.simulation.diagnostics import equation_errors as errors
from acausal.simulation.program import Program
from acausal.symbolic.nodes import DISCRETE
from acausal.tables.parameter_array import ParameterArray

_CHATTER_REMEDY = (
    "Give the condition a hysteresis, or smooth it, with ac.tanh for example. For friction, "
    "use the library's parts, which stick."
)


class RequirementError(SimulationError):
    """The run has left the model's range of validity."""


class SequenceError(SimulationError, ModelError):
    """The model's assignments cannot be done, and only the run has shown that."""


def describe_stop(program: Program, time: float) -> str:
    return f"The simulation of {program.flat.names.title!r} stopped at t = {time:.7g} s"


def explain_failed_event(program: Program, run: RunState, outcome: int) -> SimulationError:
    cause = describe_event_failure(program, run.problem, outcome, run.consistency)
    is_sequence = outcome in (status.ASSIGNMENT_CYCLE, status.ASSIGNMENT_REFUSED)
    kind, fault = SequenceError if is_sequence else SimulationError, run.problem.kernel.calls.fault
    error = kind(f"{describe_stop(program, run.now)}. {cause}")
    error.__cause__ = fault.error if fault and outcome == status.UNDEFINED_VALUE else None
    return error


def explain_breakdown(
    program: Program, p: ParameterArray, integrator: DaeIntegrator, outcome: int
) -> SimulationError:
    """Return the error for a step that has failed. z must still hold its trial point."""
    problem, z = integrator.corrector.problem, integrator.copy_last_z()
    text = describe_stop(program, integrator.origin + integrator.elapsed)
    undefined, fault = errors.describe_undefined_equations(program, problem, p)
    if undefined:
        text += f", at {_describe_fastest(program, integrator)}. {undefined}"
    elif outcome == status.STEP_TOO_SMALL and integrator.last_failure == status.OK:
        text += (
            ": the solution blows up, or changes faster than any step can follow, at "
            f"{_describe_fastest(program, integrator)}. Look for a wrong sign, a missing limit or "
            "a division by something that reaches zero."
        )
    else:
        system = integrator.corrector.system
        unsolved = errors.describe_unsolved_equations(program, problem, system, z)
        text += f": beyond it the equations have no solution nearby. {unsolved}"
    if program.flat.mechanism.loops:
        text += "\nA closed loop may be at a dead centre, or at another singular pose."
    error = SimulationError(text + errors.describe_blocking(program, z, p, problem.knowns))
    error.__cause__ = fault and fault.error
    return error


def explain_chattering(program: Program, integrator: DaeIntegrator) -> SimulationError:
    return SimulationError(
        f"{describe_stop(program, integrator.origin + integrator.elapsed)}: it makes no headway, "
        "since a condition seems to switch back and forth at "
        f"{_describe_fastest(program, integrator)}. Smooth it, with ac.tanh for example."
    )


def _describe_fastest(program: Program, integrator: DaeIntegrator) -> str:
    """Describe the unknowns that changed most in the last step, relative to their tolerances."""
    corrector, size = integrator.corrector, integrator.history.size
    changes = integrator.history.phi[size : 2 * size]
    speed = abs(changes) * corrector.weights * np.maximum(corrector.is_controlled, 1e-3)
    order = np.argsort(-speed, kind="stable")
    fastest = corrector.system.unknowns[order[speed[order] >= 0.1 * speed.max(initial=0)]]
    return errors.describe_values(program, integrator.copy_last_z(), indices(fastest))


def check_impulse(
    program: Program,
    problem: Problem,
    p: ParameterArray,
    consistency: SquareSystem,
    states: Indices,
) -> str | None:
    """Return a warning if there is an impulse. Raise if its effect on the states is undefined.

    An impulse is the derivative of a source that jumps, such as a step across a capacitor.
    """
    impulse, doublet = (_solve_impulse(problem, consistency, order) for order in (IMPULSE, DOUBLET))
    if not (is_hit := (impulse != 0) | (doublet != 0)).any():
        return None
    batches, z, time = program.system.batches, problem.z, problem.knowns[TIME]
    knowns = problem.knowns + mask_of(len(problem.knowns), [IMPULSE, DOUBLET])

    def find_active(terms: list[Batch]) -> Indices:
        return joined([b.origins[b.evaluate(b.template, p, z, knowns) != 0] for b in terms])

    switching = find_active([b.with_template(d) for b in batches for d in find_jump_partials(b)])
    if len(states) and len(switching):
        lines = "\n".join(describe_rows(program.flat, switching))
        raise SimulationError(
            f"At t = {time:g} s a constraint between states switches, so what becomes of them is "
            f"undefined:\n{lines}\nAdd a compliance: a leakage inductance for perfectly coupled "
            "windings, or a spring or a clutch for a gear that shifts."
        )
    jumping = find_active([batch for batch in batches if is_impulse(batch.template)])
    sources = "\n".join(describe_rows(program.flat, jumping))
    where = f"At t = {time:g} s a source jumps, and the model needs its derivative"
    derivatives = program.system.unknowns.derivative[states]
    is_nonlinear = (program.kernels.entry_moves & is_hit[program.kernels.entry_slots]).any()
    if doublet[derivatives].any() or (is_nonlinear and len(states)):
        paths = program.list_paths(states[is_hit[derivatives]][:8])
        raise SimulationError(
            f"{where}, so what becomes of {paths or 'the states'} is undefined:\n{sources}\nUse a "
            "smoother source, such as a short Ramp, or put a resistance or a spring after it."
        )
    paths = program.list_paths(np.flatnonzero(is_hit)[:4])
    return (
        f"{where}:\n{sources}\nThe result leaves out the infinite impulse in {paths} and what "
        "follows from it, but has its effect on the states. A short Ramp would show it."
    )


def _solve_impulse(problem: Problem, consistency: SquareSystem, order: int) -> Floats:
    """Return the size of the impulse, or of the doublet, in each place of z."""
    evaluate(problem)
    smooth = problem.residual.copy()
    problem.knowns[order] = 1.0
    evaluate(problem)
    problem.knowns[order] = 0.0
    excess = smooth - problem.residual
    evaluate(problem)
    problem.residual[:] = excess
    consistency.call_with_memory(lambda: solve_linearised(problem, consistency))
    sizes = np.zeros(problem.z_size)
    sizes[consistency.unknowns] = consistency.correction
    # A continuous source still jumps by a rounding error.
    is_real = abs(sizes) > 1e-7 * abs(sizes).max() if (abs(sizes) > problem.atol).any() else 0
    return sizes * is_real


def describe_event_failure(
    program: Program, problem: Problem, outcome: int, system: SquareSystem | None
) -> str:
    """Return the cause of this status, and a remedy. `system` is the one that was being solved."""
    flat, iteration, actions = program.flat, problem.iteration, problem.iteration.actions
    is_stuck = outcome in (status.CHATTER, status.NO_CONSISTENT_MODE)
    is_singular = outcome == status.SINGULAR_MODE
    is_singular |= is_stuck and iteration.state_events.singular_count > 0
    if is_singular and system is not None:
        paths, lines = _describe_null_space(program, system)
        opening = (
            "With its switches as they must be next, the model is singular: it does not "
            f"determine {paths}."
        )
        remedy = (
            "An ideal switch may be shorting a source or cutting an inductor off: give it a small "
            "Ron and Goff. Friction and stops need a mass on their flange, and a prescribed motion "
            "cannot pass a stop."
        )
        return "\n".join([opening, *lines, remedy])
    if outcome == status.ASSIGNMENT_REFUSED:
        return describe_refused_target(flat, actions.culprit)
    if outcome == status.ASSIGNMENT_CYCLE:
        is_waiting = (actions.is_pending != 0) & (actions.is_blocked != 0)
        awaited = actions.earlier[is_waiting[actions.later]]
        return describe_cycle(flat, np.intersect1d(np.flatnonzero(is_waiting), awaited))
    if outcome == status.UNDEFINED_VALUE:
        return _describe_undefined_value(program, problem)
    opening, positions, remedy = _describe_endless_switching(iteration, outcome)
    return "\n".join([opening, *describe_discrete_states(flat, positions), remedy])


def describe_minimum_norm(program: Program, problem: Problem, system: SquareSystem) -> str:
    """Return the warning for a mode that is singular, but whose equations can all be met."""
    paths, lines = _describe_null_space(program, system)
    opening = (
        f"At t = {problem.knowns[TIME]:g} s the equations leave {paths} open, as when two stuck "
        "parts hold one load. The least values that fit are taken (the minimum norm)."
    )
    remedy = (
        "The motion does not depend on that choice. If the shares matter, put a spring or a "
        "resistance between the parts."
    )
    return "\n".join([opening, *lines, remedy])


def _describe_endless_switching(
    iteration: EventIteration, outcome: int
) -> tuple[str, Indices, str]:
    """Return an opening, the positions of the discrete states that take part, and a remedy."""
    events, actions = iteration.state_events, iteration.actions
    if outcome == status.NO_CONSISTENT_MODE:
        toggling = events.positions[events.flips > 0.3 * events.flips.max()]
        opening = "A condition chatters: whichever way it is set, the solution contradicts it."
        return opening, indices(toggling), f"{_CHATTER_REMEDY} In a loop of logic, use ac.pre."
    if outcome == status.CHATTER:
        opening = (
            "A condition chatters: each time it switches, the solution is driven straight back."
        )
        return opening, indices([events.positions[events.culprit]]), _CHATTER_REMEDY
    # Blame the conditions that have just fired, or else what has changed last.
    recent = indices(actions.triggers[actions.ran_in >= max(actions.round - 4, 1)])
    if len(recent) == 0:
        recent = indices([iteration.cause if iteration.cause >= 0 else iteration.logic.culprit])
    if outcome == status.ZENO:
        remedy = (
            "End the sequence once it no longer matters, as the library's HardStop does when it "
            "comes to rest. A switch or a diode that cuts off an inductor needs some leakage."
        )
        return "Events pile up without end (Zeno behaviour):", recent, remedy
    opening = "The events of this instant cause each other without end:"
    return opening, recent, "Break the loop, with ac.sample or a hysteresis for example."


def _describe_undefined_value(program: Program, problem: Problem) -> str:
    flat, actions = program.flat, problem.iteration.actions
    if actions.count and not np.isfinite(actions.given[actions.culprit]):
        path, fault = flat.name_target(actions.culprit), problem.kernel.calls.fault
        lines = [f"ac.assign gives {path} the value {actions.given[actions.culprit]:g}:"]
        lines += describe_discrete_states(flat, indices([actions.triggers[actions.culprit]]))
        lines.append(f"{fault}." if fault else "Look for a division by zero or a root.")
        return "\n".join(lines)
    lines = describe_discrete_states(flat, indices([problem.iteration.logic.culprit]))
    return "\n".join(["A period must be above 0, and long enough for the clock to show:", *lines])


def _describe_null_space(program: Program, system: SquareSystem) -> tuple[str, list[str]]:
    """Return the paths of the undetermined unknowns, and the switched equations that read them."""
    size, count = system.size, system.null_space.count
    weight = abs(system.null_space.basis[: count * size]).reshape(count, size).sum(axis=0)
    places = indices(system.unknowns[weight > NEGLIGIBLE])
    switched = [batch for batch in program.system.batches if batch.template.reads & DISCRETE]
    origins = [batch.origins[np.isin(batch.slots, places).any(axis=1)] for batch in switched]
    return program.list_paths(places, 6), describe_rows(program.flat, joined(origins))
