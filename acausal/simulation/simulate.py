"""`simulate`: makes one run of a system, and returns its result."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acausal.core import errors
from acausal.core.arrays import indices
from acausal.core.errors import Interrupted, SimulationError, note_warnings, warn
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import Name
from acausal.ir.names import ORDERS
from acausal.native import routines
from acausal.results.events import Violation
from acausal.simulation import settings as options
from acausal.simulation.model import Model, as_model
from acausal.simulation.preparation import prepare
from acausal.simulation.program import Program
from acausal.simulation.program_paths import locate_paths, select_outputs
from acausal.simulation.result import Result, Stats
from acausal.simulation.settings import Settings
from acausal.simulation.stepping import error_control, surveyed_runs
from acausal.simulation.stepping.integration import Integration
from acausal.simulation.stepping.method_selection import choose_first_method
from acausal.simulation.stepping.recording import Recording
from acausal.simulation.stepping.surveyed_runs import ResolvingIntegration, SurveyPlan, plan_survey
from acausal.tables.parameter_array import ParameterArray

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
    first, last = options.check_number(start, "start", "s"), options.check_number(stop, "stop", "s")
    grid = options.make_output_times(times, first, last)
    settings = Settings(first, last, grid, progress=progress)
    settings = options.with_method(settings, solver, rtol, atol, max_step)
    settings = options.with_linear_solver(settings, linear_solver)
    with note_warnings([]) as noted:
        run = prepare(as_model(model, variants), settings, parameters, inputs, initial, guess)
        given = run.settings, outputs, run.violations, noted, times is None
        return run.with_program(lambda program, p: Simulation(program, p, *given).run())


class Simulation:
    """Makes one run and its result, also if the run stops early.

    `violations` and `warnings` come from the preparation of the run. With `adds_times`, the result
    gets more times wherever those of the settings do not resolve the solution.
    """

    def __init__(
        self,
        program: Program,
        p: ParameterArray,
        settings: Settings,
        outputs: Any,
        violations: list[Violation],
        warnings: Sequence[str] = (),
        adds_times: bool = False,
    ) -> None:
        self.program, self.p, self.settings, self.violations = program, p, settings, violations
        self.warnings, self.adds_times = list(warnings), adds_times
        self.outputs, self.kept = select_outputs(program, outputs)
        # All compiling comes first, so that `stats.seconds` leaves it out.
        routines.prepare()
        program.compile()
        error_control.compile_step_arguments(program)
        error_control.compile_rounding_bounds(program)
        if adds_times:
            self._plan = plan_output_survey(program, self.outputs)
        self._began = time.perf_counter()

    def run(self) -> Result:
        """Make the run, and return its result."""
        with note_warnings(self.warnings):
            integration = self._integrate()
            integration.warn()
            if self.settings.linear_solver not in ("auto", integration.linear_solver):
                warn(
                    f"linear_solver={self.settings.linear_solver!r} was not used. It takes no "
                    "model with switches, and CHOLMOD only one that is symmetric, such as a "
                    "thermal mesh."
                )
            return self._collect_result(integration)

    def _new_integration(self) -> Integration:
        """Return a new integration, at its start."""
        if self.adds_times:
            return ResolvingIntegration(self.program, self.p, self.settings, self.kept, self._plan)
        return Integration(self.program, self.p, self.settings, self.kept)

    def _integrate(self) -> Integration:
        try:
            integration = self._new_integration()
        except SimulationError as error:
            error.result, error.time = self._make_empty_result(str(error)), self.settings.start
            raise
        try:
            integration.complete(self.settings.max_steps)
        except SimulationError as error:
            error.result = self._collect_result(integration, str(error))
            error.time = integration.now
            raise
        except KeyboardInterrupt:
            stopped = f"Stopped at t = {integration.now:.7g} s"
            so_far = self._collect_result(integration, f"{stopped} by Ctrl-C.")
            message = f"{stopped}; `.result` holds the run so far."
            raise Interrupted(message, so_far, integration.now) from None
        return integration

    def _make_empty_result(self, failure: str) -> Result:
        """Return the result of a run that has found no start."""
        program, p, settings = self.program, self.p, self.settings
        nothing = np.empty(0), np.empty((0, len(self.kept)))
        record = Recording(program, p, settings, self.outputs, self.kept, *nothing, settings.start)
        record.failure, record.warnings = failure, list(self.warnings)
        return Result(record, Stats(choose_first_method(program, p, settings)), self.violations)

    def _collect_result(self, integration: Integration, failure: str | None = None) -> Result:
        settings = self.settings.replace(solver_used=integration.solver)
        (t, values), point = integration.read_outputs(), integration.problem.point
        reached, ending = integration.now, integration.ending
        if settings.times is not None and not self.adds_times:
            t = settings.times[: len(t)]
        nearly = reached - _SAME_TIME * (reached - settings.start)
        if ending is not None and not (len(t) and t[-1] >= nearly):
            t, values = np.append(t, reached), np.vstack([values, point[self.kept]])
        run = self.program, self.p, settings, self.outputs, self.kept
        record = Recording(*run, t, values, reached)
        if failure is None and t[-1] == reached:
            point[self.kept] = values[-1]  # a run that goes on from here starts with these values
            record.last = point
        record.log, record.history = integration.read_events(), integration.read_history()
        record.is_complete, record.failure = failure is None, failure
        with errors.collect_warnings() as not_given:  # only a complete run has warned yet
            integration.warn()
        record.warnings = self.warnings + not_given
        if isinstance(integration, ResolvingIntegration) and integration.run.monitor.has_begun:
            record.surveys.append(integration.read_statistics(settings.start, reached))
        seconds, counts = time.perf_counter() - self._began, integration.count_work()
        solver, linear_solver = integration.solver, integration.linear_solver
        stats = Stats(solver, seconds, linear_solver=linear_solver, **counts)
        violations = integration.validity.violations if integration.validity else []
        return Result(record, stats, self.violations + violations, ending)


def plan_output_survey(program: Program, outputs: list[str] | None) -> SurveyPlan:
    """Return the plan of a survey of these paths, or of every variable that has a name."""

    def plan() -> SurveyPlan:
        system = program.system
        if outputs is None:
            is_named = program.flat.names.map_variables(lambda info: bool(info.name), np.bool_)
            slots = system.slots.find(np.flatnonzero(is_named) * ORDERS)
            return plan_survey(program, indices(system.elimination.aliases.root[slots]))
        located = locate_paths(program, outputs)
        roots = surveyed_runs.find_roots(program, system.recipe.values, located)[0]
        return plan_survey(program, roots)

    return program.remember("plan", plan, outputs is None, *(outputs or ()))
