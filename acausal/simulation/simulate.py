"""`simulate`: from a system and the options of a run to a result."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acausal.compiler.flat.groups import ORDERS
from acausal.core.arrays import Floats, Indices
from acausal.core.errors import (
    Interrupted,
    ModelError,
    SimulationError,
    collected_warnings,
    noted_warnings,
    warn,
)
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import Name, paths_of
from acausal.native import routines
from acausal.results.events import Violation
from acausal.simulation.model import Model, as_model
from acausal.simulation.paths import expand_path, reading
from acausal.simulation.preparation import prepare
from acausal.simulation.program import Program
from acausal.simulation.result import Result
from acausal.simulation.settings import (
    Settings,
    check_number,
    make_output_times,
    with_linear_solver,
    with_method,
)
from acausal.simulation.stepping.adaptive_tolerances import compile_rounding_bounds
from acausal.simulation.stepping.integration import Integration
from acausal.simulation.stepping.method_selection import first_choice
from acausal.simulation.stepping.pulse_guard import compile_for_steps
from acausal.simulation.stepping.recording import Recording, Stats
from acausal.simulation.stepping.surveyed_runs import (
    Plan,
    ResolvingIntegration,
    plan_survey,
    roots_of,
)

_SAME_TIME = 1e-11  # of the run


def simulate(
    model: Component | Model,
    stop: object,
    start: object = 0.0,
    *,
    times: Any = None,
    outputs: Name | Sequence[Name] | None = None,
    solver: str = "auto",
    linear_solver: str = "auto",
    max_step: object = None,
    rtol: float = 1e-6,
    atol: float | None = None,
    parameters: Mapping[Any, Any] | None = None,
    initial: Any = None,
    guess: Any = None,
    inputs: Mapping[Any, Any] | None = None,
    variants: Mapping[Any, str] | None = None,
    progress: bool | None = None,
) -> Result:
    """Simulate a system, or a compiled model, from `start` to `stop`.

    Args:
        times: A count of evenly spaced output times, an array, or "steps" for the solver's own.
            By default there are 501 even times, and as many more as it takes for straight lines
            between them to stay within 0.1 % of the range of every variable that can be read.
        outputs: The paths or patterns to keep. By default every variable can be read.
        solver: "bdf", "radau", or "auto" to choose by the model and by how the run goes.
        linear_solver: "builtin"; "cholmod", "klu" or "amd" of the extra [suitesparse]; or "auto".
        max_step: The longest step.
        rtol: The relative error allowed in each step.
        atol: The absolute error allowed; by default it follows each variable's size.
        parameters: Other numbers or tables for parameters, for this run only. The name
            "initial(path)" stands for an initial value.
        initial: A dict of hard conditions, in which `None` releases one of the model's; "steady";
            an operating point, a result or `result.at(t)` to go on from; or a list of these,
            merged left to right.
        guess: Values that steer the search for a consistent start.
        inputs: Other numbers, blocks, tables or expressions for inputs, for this run only.
        variants: The level for each `Variants`, by its path or a pattern.
        progress: Whether a long run shows a bar; by default on a terminal or in a notebook.

    Raises:
        ModelError: The model or an option is wrong.
        SimulationError: The run could not go on. Its `result` holds the run so far.
        Interrupted: Ctrl-C was pressed. Its `result` holds the run so far.
    """
    first, last = check_number(start, "start", "s"), check_number(stop, "stop", "s")
    settings = Settings(first, last, make_output_times(times, first, last), progress=progress)
    settings = with_method(settings, solver, rtol, atol, max_step)
    settings = with_linear_solver(settings, linear_solver)
    with noted_warnings([]) as noted:
        run = prepare(as_model(model, variants), settings, parameters, inputs, initial, guess)
        given = run.settings, outputs, run.violations, noted, times is None
        return run.with_program(lambda program, p: Simulation(program, p, *given).result())


class Simulation:
    """Makes one run, and its result: also that of a run which stops early."""

    def __init__(
        self,
        program: Program,
        p: Floats,
        settings: Settings,
        outputs: Any,
        violations: list[Violation],
        warnings: Sequence[str] = (),
        adds_times: bool = False,
    ) -> None:
        """`violations` and `warnings` are those of the run's preparation.

        With `adds_times`, the result has more times wherever its own do not resolve the solution.
        """
        self.program, self.p, self.settings, self.violations = program, p, settings, violations
        self.warnings, self.adds_times = list(warnings), adds_times
        self.outputs, self.kept = select_outputs(program, outputs)
        routines.prepare()
        program.compile()
        compile_for_steps(program)
        compile_rounding_bounds(program)
        if adds_times:
            self._plan = plan_output_survey(program, self.outputs)
        self.began = time.perf_counter()

    def result(self) -> Result:
        with noted_warnings(self.warnings):
            integration = self._run()
            integration.warn()
            if self.settings.linear_solver not in ("auto", integration.linear_solver):
                warn(
                    f"linear_solver={self.settings.linear_solver!r} was not used. It takes no "
                    "model with switches, and CHOLMOD only one that is symmetric, such as a "
                    "thermal mesh."
                )
            return self._result(integration, is_complete=True)

    def _integration(self) -> Integration:
        if self.adds_times:
            return ResolvingIntegration(self.program, self.p, self.settings, self.kept, self._plan)
        return Integration(self.program, self.p, self.settings, self.kept)

    def _run(self) -> Integration:
        try:
            integration = self._integration()
        except SimulationError as error:
            error.result, error.time = self._so_far(None, error), self.settings.start
            raise
        try:
            integration.complete(self.settings.most_steps)
        except SimulationError as error:
            error.result, error.time = self._so_far(integration, error), integration.now
            raise
        except KeyboardInterrupt:
            stopped = f"Stopped at t = {integration.now:.7g} s"
            so_far = self._so_far(integration, f"{stopped} by Ctrl-C.")
            message = f"{stopped}; `.result` holds the run so far."
            raise Interrupted(message, so_far, integration.now) from None
        return integration

    def _so_far(self, integration: Integration | None, reason: object) -> Result:
        """It also knows the warnings that the run would have given at its end."""
        result = self._result(integration)
        with collected_warnings() as untold:
            if integration is not None:
                integration.warn()
        result._failure = str(reason)
        result._warnings += untold
        return result

    def _result(self, integration: Integration | None, is_complete: bool = False) -> Result:
        settings, violations, ending = self.settings, self.violations, None
        t, values, reached = np.empty(0), np.empty((0, len(self.kept))), settings.start
        last, log = None, None
        if integration is None:
            stats = Stats(first_choice(self.program, self.p, settings))
        else:
            (t, values), reached, ending = (
                integration.recorded(),
                integration.now,
                integration.ending,
            )
            t = t if settings.times is None or self.adds_times else settings.times[: len(t)]
            nearly = reached - _SAME_TIME * (reached - settings.start)
            if ending is not None and not (len(t) and t[-1] >= nearly):
                t = np.append(t, reached)
                values = np.vstack([values, integration.problem.point[self.kept]])
            last = integration.problem.point if is_complete and t[-1] == reached else None
            if last is not None:  # a run that goes on from here starts with the very last values
                last[self.kept] = values[-1]
            violations, log = violations + integration.violations, integration.event_log()
            seconds, counts = time.perf_counter() - self.began, integration.counts()
            stats = Stats(
                integration.solver, seconds, linear_solver=integration.linear_solver, **counts
            )
            settings = settings.replace(solver_used=integration.solver)
        run = self.program, self.p, settings, self.outputs, self.kept
        history = integration.delay_history() if integration else None
        recording = Recording(*run, values, reached, last, log, is_complete, history)
        result = Result(t, recording, stats, violations, ending)
        if isinstance(integration, ResolvingIntegration) and integration.run.monitor.has_begun:
            result._surveys.append(integration.statistics(settings.start, reached))
        result._warnings += self.warnings
        return result


def select_outputs(program: Program, outputs: Any) -> tuple[list[str] | None, Indices]:
    """The paths that can be read afterwards, and the places in z that they need."""
    if outputs is None:
        return None, program.all_places
    is_many = hasattr(type(outputs), "__iter__") and not isinstance(outputs, str)
    try:
        given = list(outputs) if is_many else [outputs]
        if not all(isinstance(name, str) for name in given):
            given = [path for name in given for path in paths_of(program.flat.names, name)[0]]
        return program.remember("outputs", lambda: _needed(program, given), *given)
    except ModelError as error:
        raise ModelError(f"In outputs=: {error}") from None


def plan_output_survey(program: Program, outputs: list[str] | None) -> Plan:
    """Return the plan of a survey of these paths, or of every variable that has a name."""

    def plan() -> Plan:
        if outputs is None:
            is_named = program.flat.names.map_variables(lambda info: bool(info.name), np.bool_)
            found = np.flatnonzero(is_named) * ORDERS
        else:
            found = reading(program, outputs)[0]
        return plan_survey(program, roots_of(program, program.system.recipe.values, found)[0])

    return program.remember("plan", plan, outputs is None, *(outputs or ()))


def _needed(program: Program, given: list[str]) -> tuple[list[str], Indices]:
    patterns = [path for name in given for path in paths_of(program.flat.names, name)[0]]
    paths = list(
        dict.fromkeys(path for pattern in patterns for path in expand_path(program, pattern))
    )
    return paths, np.sort(reading(program, paths)[1].places)
