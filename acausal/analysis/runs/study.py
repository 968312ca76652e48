"""A model with the options that all runs of a study share, checked and compiled once."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acausal.analysis.arguments import (
    as_name_list,
    check_option_names,
    drop_signals,
    find_slots,
    is_steady,
    key_by_path,
    merge_after,
)
from acausal.analysis.outputs import Outputs
from acausal.analysis.points.operating_point import list_caveats
from acausal.analysis.points.steady_states import steady_state
from acausal.analysis.runs.cases import Case, Cases
from acausal.analysis.runs.shared_times import TraceDetail, find_detail
from acausal.analysis.runs.single_run import (
    FINE_LINE_ERROR,
    TraceRecorder,
    build_settings,
    run_model,
)
from acausal.core.arrays import Floats, mask_of
from acausal.core.errors import ModelError, SimulationError, collect_warnings
from acausal.frontends.python.component import Component
from acausal.ir.names import Names
from acausal.native import routines
from acausal.results.series import SeriesAccess
from acausal.simulation.memory import count_times_that_fit
from acausal.simulation.model import Model, as_model, flat_of, programs_of
from acausal.simulation.overrides import (
    apply_overrides,
    find_named_initials,
    merge_conditions,
    parse_initial_name,
    with_named_initials,
)
from acausal.simulation.preparation import list_entries, with_overrides
from acausal.simulation.program import Program
from acausal.simulation.result import Result
from acausal.simulation.settings import Settings, check_number, make_output_times
from acausal.simulation.simulate import simulate

_MODEL_OPTIONS = "parameters", "inputs", "initial", "guess", "variants"
_COMMON_OPTIONS = "start", *_MODEL_OPTIONS, "rtol", "atol", "progress"
_TRANSIENT_OPTIONS = "times", "solver", "linear_solver", "max_step"
_STEADY_OPTIONS = ("frozen",)
_TRACE_EXCESS = 3  # a fine trace has about this many times for each time that the runs share


@dataclass
class RunOutcome:
    """The values of one run, and how it ended."""

    values: Floats | None = None
    """A row for each output, over the times that the run reached."""
    final: Floats | None = None
    end: float = np.nan
    terminated: str | None = None
    error: Exception | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """The remarks that the report of this run alone would have made."""
    detail: TraceDetail | None = None
    measures: Floats | None = None
    """`measure_solution` of the whole run. This and `detail` exist only with default times."""
    answer: Any = None
    """The return value of the function that was given to `Study.with_question`."""

    def copy_into(self, values: Floats, final: Floats) -> None:
        """Write the values that the run has into these arrays, as far as they have room."""
        if self.values is not None:
            values[:, : self.values.shape[1]] = self.values[:, : values.shape[1]]
        if self.final is not None:
            final[:] = self.final


class Study:
    """The model and options that many runs share. It does not change after `prepare`."""

    outputs: Outputs
    _question: Callable[[Study, Case], Any] | None = None

    def __init__(self, model: Component | Model, stop: object, options: dict[str, Any]) -> None:
        self.is_steady = is_steady(stop)
        self.options = {name: value for name, value in options.items() if value is not None}
        for name in self.options.keys() & {"initial", "guess"}:  # runs may be repeated much later
            self.options[name] = _copy_conditions(self.options[name])
        for name in self.options:
            if name in (_TRANSIENT_OPTIONS if self.is_steady else _STEADY_OPTIONS):
                limit = "not" if self.is_steady else "only"
                raise ModelError(f"{name}= is {limit} for stop='steady'.")
        own = _STEADY_OPTIONS if self.is_steady else _TRANSIENT_OPTIONS
        check_option_names(self.options, [*_COMMON_OPTIONS, *own])
        self.progress: bool | None = self.options.pop("progress", None)
        self.start = check_number(self.options.pop("start", 0.0), "start", "s")
        self.stop = "steady" if self.is_steady else check_number(stop, "stop", "s")
        self.adds_times = not self.is_steady and "times" not in self.options
        span = self.start, self.start if self.is_steady else float(self.stop)
        self.t = None if self.is_steady else make_output_times(self.options.get("times"), *span)
        """The times that were given, or else the even times."""
        if self.t is None and not self.is_steady:
            raise ModelError("The runs need common output times, so times='steps' will not do.")
        if self.t is not None and not self.adds_times:
            self.options["times"] = self.t = self.t.copy()
        # A wrong option must raise now, and not fail each run.
        self.settings = build_settings(*span, self.options).replace(times=self.t)
        given = as_model(model, self.options.pop("variants", None))
        self.model = Model(flat_of(given))
        # Only the first program is kept, since the others depend on what has been run.
        programs_of(self.model).programs = programs_of(given).programs[:1]
        self.warnings: list[str] = []
        find_slots(self.names, as_name_list(self.options.get("frozen"), "frozen"), "frozen")
        self._rewire(self.options.get("parameters"), self.options.get("inputs"))
        with collect_warnings():  # `_rewire` has given them
            for name in self.options.keys() & {"parameters", "inputs"}:
                self.options[name] = key_by_path(self.names, drop_signals(self.options[name]), name)

    @property
    def names(self) -> Names:
        return flat_of(self.model).names

    @property
    def has_calls(self) -> bool:
        """True if the model calls an external function."""
        return any(program.has_calls for program in programs_of(self.model).programs)

    def prepare(self, cases: Cases, outputs: Any) -> None:
        """Compile for the model's own values, and for typical cases if they need it."""
        shared = cases.find_shared()
        rewiring = {t.key for t in cases.targets if any(s.is_input for s in t.scalars)}
        fixed = self.options.get("inputs", {})
        self.options["inputs"] = {k: v for k, v in fixed.items() if k not in shared}
        self._rewire({k: v for k, v in shared.items() if k in rewiring}, None)
        pinned = self._find_fixed_slots(cases)
        tried = [self._try_compile(case, pinned) for case in [{}, *cases.find_typical()]]
        if not any(isinstance(each, Program) for each in tried):
            tried += [self._try_compile(cases[k], pinned) for k in (0, len(cases) // 2, -1)]
        usable = next((each for each in tried if isinstance(each, Program)), tried[1])
        if isinstance(usable, ModelError):
            raise usable
        self.outputs = Outputs(usable, outputs)
        self._max_times = _TRACE_EXCESS * count_times_that_fit(len(cases))
        routines.prepare()

    def with_question(self, question: Callable[[Study, Case], Any]) -> Study:
        """Return a copy that calls this function in place of each run."""
        study = copy.copy(self)
        study._question = question
        return study

    def with_times(self, times: Floats) -> Study:
        """Return a copy whose runs have just these output times."""
        study = copy.copy(self)
        study.t, study.adds_times = times, False
        return study

    def build_arguments(self, case: Case) -> dict[str, Any]:
        """Return the arguments for `simulate` or `steady_state`. The case overrides patterns."""
        parameters = merge_after(self.options.get("parameters", {}), case)
        arguments = self.options | {"start": self.start, "parameters": parameters}
        if starts := find_named_initials(case):
            # A varied start comes after `initial=`, and must not act on a steady state there.
            arguments["initial"] = [*list_entries(self.options.get("initial")), starts]
            kept = (key for key in parameters if parse_initial_name(key) not in starts)
            arguments["parameters"] = {key: parameters[key] for key in kept}
        return arguments

    def solve(self, case: Case) -> Any:
        """Return the whole result of one case. A copy of the model keeps the runs independent."""
        model, arguments = copy.copy(self.model), self.build_arguments(case)
        if self.is_steady:
            return steady_state(model, **arguments)
        return simulate(model, self.stop, progress=False, **arguments)

    def _simulate(
        self, case: Case, paths: list[str], times: Any, tracer: TraceRecorder | None
    ) -> Result:
        arguments = self.build_arguments(case) | {"outputs": paths}
        settings = self.settings.replace(times=times)
        return run_model(copy.copy(self.model), settings, arguments, tracer)

    def solve_as_far_as_possible(
        self, case: Case, paths: list[str], times: Any, tracer: TraceRecorder | None = None
    ) -> Result:
        """Return the result of a run over time, or the run so far if it fails."""
        try:
            return self._simulate(case, paths, times, tracer)
        except SimulationError as error:
            if isinstance(error.result, Result):
                return error.result
            raise

    def run(self, case: Case) -> RunOutcome:
        paths = self.outputs.paths
        tracer = TraceRecorder(paths, FINE_LINE_ERROR, self._max_times) if self.adds_times else None
        with collect_warnings() as caught:
            try:
                if self._question is not None:
                    outcome = RunOutcome(answer=self._question(self, case))
                elif self.is_steady:
                    outcome = self._read_outcome(self.solve(case), None)
                else:
                    result = self._simulate(case, paths, self.t, tracer)
                    outcome = self._read_outcome(result, tracer)
            except Exception as error:
                outcome = self._read_failure(error, tracer)
        outcome.warnings = caught
        return outcome

    def _read_outcome(self, result: Any, tracer: TraceRecorder | None) -> RunOutcome:
        paths = self.outputs.paths
        if self.t is None:
            final = np.array([result[path] for path in paths], dtype=float)
            return RunOutcome(final[:, None], final, self.start, notes=list_caveats(result))
        if tracer is None:
            t, values = result.t, SeriesAccess(result).values(paths)
            on_grid = values[:, : count_common_times(t, self.t)]
            return RunOutcome(on_grid, values[:, -1], t[-1], result.terminated)
        trace = tracer.read(result)
        lines = trace.t.searchsorted(self.t[: self.t.searchsorted(trace.t[-1], "right")])
        lines = lines[: count_common_times(trace.t[lines], self.t)]
        return RunOutcome(
            trace.values[:, lines],
            trace.values[:, -1].copy(),
            trace.t[-1],
            result.terminated,
            detail=find_detail(trace, mask_of(len(trace.t), lines)),
            measures=measure_solution(result, paths, self.start, float(self.stop)),
        )

    def _read_failure(self, error: Exception, tracer: TraceRecorder | None) -> RunOutcome:
        cause: BaseException | None = error
        while cause is not None and cause.__traceback__:  # frames would keep the solver's arrays
            cause.__traceback__, cause = None, cause.__cause__ or cause.__context__
        result, time = getattr(error, "result", None), getattr(error, "time", None)
        if self.t is None or self._question or not isinstance(result, Result) or not len(result.t):
            return RunOutcome(error=error)
        outcome = self._read_outcome(result, tracer)
        outcome.final, outcome.end, outcome.error = None, np.nan if time is None else time, error
        return outcome

    def _rewire(self, parameters: Any, inputs: Any) -> None:
        """Connect new sources to inputs once, since each run would otherwise compile again."""
        with collect_warnings() as caught:
            flat = apply_overrides(flat_of(self.model), parameters, inputs)[0]
        self.warnings += caught
        if flat is not flat_of(self.model):
            self.model = Model(flat)

    def _find_fixed_slots(self, cases: Cases) -> list[int]:
        """Return the slots that some run gives an initial value or guess, and check their names."""
        flat = flat_of(self.model)
        varied = {scalar.path: 0.0 for target in cases.targets for scalar in target.scalars}
        own = self.build_arguments(varied)
        given = {
            "initial": with_named_initials(own.get("initial"), own["parameters"]),
            "guess": with_named_initials(self.options.get("guess"), None),
        }
        slots = [*flat.initial, *flat.guess]
        with collect_warnings():  # the runs will give them
            for which, entries in given.items():
                for entry in entries:
                    if isinstance(entry, dict):
                        slots += merge_conditions(flat.names, {}, entry, which)
                    elif isinstance(entry, str) and (which, entry) != ("initial", "steady"):
                        raise ModelError(f"{which}= takes a dict of values, not {entry!r}.")
        return slots

    def _try_compile(self, case: Case, pinned: list[int]) -> Program | ModelError:
        arguments = self.build_arguments(case)
        try:
            with collect_warnings() as caught:
                given = map(arguments.get, ("parameters", "inputs", "initial"))
                model, values, _ = with_overrides(self.model, Settings(), *given)
                program = programs_of(model).find(values, pinned, exact=False)[0]
                program.compile()
        except ModelError as error:
            return error
        self.warnings += caught
        return program


def measure_solution(result: Result, paths: list[str], start: float, stop: float) -> Floats:
    """Return four rows: the minima, maxima, integrals of the values and of their squares.

    The window ends with the run, if that ends first.
    """
    series = SeriesAccess(result)
    stop = min(stop, series.span()[1])
    if start > stop:
        return np.full((4, len(paths)), np.nan)
    return np.array([*series.extremes(paths, start, stop), *series.integrals(paths, start, stop)])


def count_common_times(own: Floats, wanted: Floats) -> int:
    """Return how many of a run's times are wanted ones. `ac.terminate` may add its own."""
    count = min(len(own), len(wanted))
    return count - bool(count and own[count - 1] != wanted[count - 1])


def _copy_conditions(given: Any) -> Any:
    if isinstance(given, list):
        return list(map(_copy_conditions, given))
    return dict(given) if isinstance(given, dict) else given
