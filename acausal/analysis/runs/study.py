"""A model with the options that all its runs share, checked and compiled once."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acausal.analysis.arguments import (
    as_name_list,
    check_option_names,
    drop_signals,
    find_slots,
    make_key,
)
from acausal.analysis.outputs import Outputs
from acausal.analysis.points.steady_states import steady_state
from acausal.analysis.runs.cases import Case, Cases
from acausal.analysis.runs.shared_times import Detail, SharedTimes, find_detail
from acausal.analysis.runs.traces import FINE_LINE_ERROR
from acausal.analysis.runs.tracing import Tracer, build_settings
from acausal.core.arrays import Floats, mask_of
from acausal.core.errors import ModelError, SimulationError, collected_warnings
from acausal.frontends.python.component import Component
from acausal.ir.levels import InactiveError
from acausal.native import routines
from acausal.simulation.memory import count_lines_that_fit
from acausal.simulation.model import Model, as_model, flat_of, programs_of
from acausal.simulation.overrides import (
    apply_overrides,
    find_named_initials,
    merge_conditions,
    with_named_initials,
)
from acausal.simulation.preparation import list_entries, with_overrides
from acausal.simulation.program import Program
from acausal.simulation.result import Result
from acausal.simulation.settings import Settings, check_number, make_output_times
from acausal.simulation.simulate import simulate

_COMMON = (
    "start",
    "parameters",
    "inputs",
    "initial",
    "guess",
    "variants",
    "rtol",
    "atol",
    "progress",
)
_OVER_TIME = "times", "solver", "linear_solver", "max_step"
_STEADY = ("frozen",)
_TRACE_EXCESS = 3  # about how many times a fine trace has for each that the runs will share


@dataclass
class Outcome:
    """What one run gave."""

    values: Floats | None = None
    """A line for each output, as far as the run came."""
    final: Floats | None = None
    end: float = np.nan
    terminated: str | None = None
    error: Exception | None = None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What the report of this run alone would have pointed out."""
    detail: Detail | None = None
    measures: Floats | None = None
    """Those of `measure_solution` for the whole run. Both are known only with default times."""
    answer: Any = None
    """To the question of `Study.asking`."""


class Study:
    """Make one, find the cases by its `model`, and `prepare` it. It then no longer changes."""

    outputs: Outputs
    _question: Callable[[Study, Case], Any] | None = None

    def __init__(self, model: Component | Model, stop: object, options: dict[str, Any]) -> None:
        self.is_steady = isinstance(stop, str) and stop == "steady"
        self.options = {name: value for name, value in options.items() if value is not None}
        for name in self.options.keys() & {"initial", "guess"}:  # runs may be repeated much later
            self.options[name] = _copy_conditions(self.options[name])
        _check_names(self.options, self.is_steady)
        self.progress: bool | None = self.options.pop("progress", None)
        self.start = check_number(self.options.pop("start", 0.0), "start", "s")
        self.stop = "steady" if self.is_steady else check_number(stop, "stop", "s")
        self.adds_times = not self.is_steady and "times" not in self.options
        self.t = None if self.is_steady else self._times()
        """The times that were given, or else the even ones."""
        # A wrong option is to raise at once, and not to fail each run.
        span = self.start, self.start if self.is_steady else float(self.stop)
        self._settings = build_settings(*span, self.options).replace(times=self.t)
        self.rtol = self._settings.rtol
        given = as_model(model, self.options.pop("variants", None))
        self.model = Model(flat_of(given))
        programs_of(self.model).programs = programs_of(given).programs[
            :1
        ]  # the others depend on what has been run
        self.warnings: list[str] = []
        find_slots(
            flat_of(given).names, as_name_list(self.options.get("frozen"), "frozen"), "frozen"
        )
        self._rewire(self.options.get("parameters"), self.options.get("inputs"))
        for name in self.options.keys() & {"parameters", "inputs"}:
            self.options[name] = self._unwired(self.options[name])

    def prepare(self, cases: Cases, outputs: Any) -> None:
        """Compile for the model's own values, and for typical cases if they need it."""
        shared = cases.shared()
        rewiring = {t.key for t in cases.targets if any(s.is_input for s in t.scalars)}
        fixed = self.options.get("inputs", {})
        self.options["inputs"] = {k: v for k, v in fixed.items() if k not in shared}
        self._rewire({k: v for k, v in shared.items() if k in rewiring}, None)
        pinned = self._pinned(cases)
        tried = [self._program_for(case, pinned) for case in [{}, *cases.typical()]]
        if not any(isinstance(each, Program) for each in tried):
            tried += [self._program_for(cases[k], pinned) for k in (0, len(cases) // 2, -1)]
        usable = next((each for each in tried if isinstance(each, Program)), tried[1])
        if isinstance(usable, ModelError):
            raise usable
        self.outputs = Outputs(usable, outputs)
        self._max_times = _TRACE_EXCESS * count_lines_that_fit(len(cases))
        routines.prepare()

    def share_times(self, run_count: int) -> SharedTimes | None:
        """Return a collector for the details of the runs, if they have default times."""
        return SharedTimes(self.t, run_count) if self.adds_times and self.t is not None else None

    def asking(self, question: Callable[[Study, Case], Any]) -> Study:
        """Return a copy whose runs give only the answer to this question."""
        study = copy.copy(self)
        study._question = question
        return study

    def with_times(self, times: Floats) -> Study:
        """Return a copy whose runs have just these output times."""
        study = copy.copy(self)
        study.t, study.adds_times, study.options = times, False, self.options | {"times": times}
        return study

    def arguments(self, case: Case) -> dict[str, Any]:
        """For `simulate` and its like. The case comes last, so it overrides patterns."""
        fixed = self.options.get("parameters", {})
        parameters = {key: value for key, value in fixed.items() if key not in case} | case
        arguments = self.options | {"start": self.start, "parameters": parameters}
        if starts := find_named_initials(case):
            arguments["initial"] = [*list_entries(self.options.get("initial")), starts]
        return arguments

    def solve(self, case: Case, outputs: list[str] | None = None, **changes: Any) -> Any:
        """A structure that one run needs stays with that run, so that no other depends on it."""
        model, arguments = copy.copy(self.model), self.arguments(case) | changes
        if self.is_steady:
            return steady_state(model, **arguments)
        return simulate(model, self.stop, outputs=outputs, progress=False, **arguments)

    def solve_as_far_as_possible(self, case: Case, outputs: list[str], times: Any) -> Result:
        """Return the result of a run over time, or the run so far if it fails."""
        try:
            result: Result = self.solve(case, outputs, times=times)
        except SimulationError as error:
            if error.result is None:
                raise
            result = error.result
        return result

    def run(self, case: Case) -> Outcome:
        paths = self.outputs.paths
        tracer = Tracer(paths, FINE_LINE_ERROR, self._max_times) if self.adds_times else None
        with collected_warnings() as caught:
            try:
                if self._question is not None:
                    outcome = Outcome(answer=self._question(self, case))
                elif tracer is None:
                    outcome = self._finished(self.solve(case, paths), None)
                else:
                    arguments = self.arguments(case) | {"outputs": paths}
                    result = tracer.run(copy.copy(self.model), self._settings, arguments)
                    outcome = self._finished(result, tracer)
            except Exception as error:
                outcome = self._failed(error, tracer)
        outcome.warnings = caught
        return outcome

    def _finished(self, result: Any, tracer: Tracer | None) -> Outcome:
        paths = self.outputs.paths
        if self.t is None:
            final = np.array([result[path] for path in paths], dtype=float)
            return Outcome(final[:, None], final, self.start, notes=result._caveats())
        if tracer is None:
            values = result._values(paths)
            on_grid = values[:, : shared_times(result._t, self.t)]
            return Outcome(on_grid, values[:, -1], result._t[-1], result.terminated)
        trace = tracer.read(result)
        lines = trace.t.searchsorted(self.t[: self.t.searchsorted(trace.t[-1], "right")])
        lines = lines[: shared_times(trace.t[lines], self.t)]
        return Outcome(
            trace.values[:, lines],
            trace.values[:, -1].copy(),
            trace.t[-1],
            result.terminated,
            detail=find_detail(trace, mask_of(len(trace.t), lines)),
            measures=measure_solution(result, paths, self.start, float(self.stop)),
        )

    def _failed(self, error: Exception, tracer: Tracer | None) -> Outcome:
        cause: BaseException | None = error
        while cause is not None and cause.__traceback__:  # frames would keep the solver's arrays
            cause.__traceback__, cause = None, cause.__cause__ or cause.__context__
        result, time = getattr(error, "result", None), getattr(error, "time", None)
        if self.t is None or self._question or not isinstance(result, Result) or not len(result._t):
            return Outcome(error=error)
        outcome = self._finished(result, tracer)
        outcome.final, outcome.end, outcome.error = None, np.nan if time is None else time, error
        return outcome

    def _times(self) -> Floats:
        times = make_output_times(self.options.get("times"), self.start, float(self.stop))
        if times is None:
            raise ModelError("The runs need common output times, so times='steps' will not do.")
        if not self.adds_times:
            self.options["times"] = times = times.copy()
        return times

    def _rewire(self, parameters: Any, inputs: Any) -> None:
        """Another kind of source makes another model, which each run would compile again."""
        with collected_warnings() as caught:
            flat = apply_overrides(flat_of(self.model), parameters, inputs)[0]
        self.warnings += caught
        if flat is not flat_of(self.model):
            self.model = Model(flat)

    def _unwired(self, given: Mapping[Any, Any]) -> Case:
        plain = {}
        for name, value in drop_signals(given).items():
            with contextlib.suppress(InactiveError):
                plain[make_key(flat_of(self.model).names, name)] = value
        return plain

    def _pinned(self, cases: Cases) -> list[int]:
        """The slots that some run gives a value at the start. This checks their names too."""
        flat = flat_of(self.model)
        varied = {scalar.path: 0.0 for target in cases.targets for scalar in target.scalars}
        own = self.arguments(varied)
        given = {
            "initial": with_named_initials(own.get("initial"), own["parameters"]),
            "guess": with_named_initials(self.options.get("guess"), None),
        }
        slots = [*flat.initial, *flat.guess]
        with collected_warnings():  # the runs tell them
            for which, entries in given.items():
                for entry in entries:
                    if isinstance(entry, dict):
                        slots += merge_conditions(flat.names, {}, entry, which)
                    elif isinstance(entry, str) and (which, entry) != ("initial", "steady"):
                        raise ModelError(f"{which}= takes a dict of values, not {entry!r}.")
        return slots

    def _program_for(self, case: Case, pinned: list[int]) -> Program | ModelError:
        arguments = self.arguments(case)
        try:
            with collected_warnings() as caught:
                given = map(arguments.get, ("parameters", "inputs", "initial"))
                model, values, _ = with_overrides(self.model, Settings(), *given)
                program = programs_of(model).find(values, pinned, exact=False)[0]
                program.compile()
        except ModelError as error:
            return error
        self.warnings += caught
        return program


def measure_solution(result: Result, paths: list[str], start: float, stop: float) -> Floats:
    """Return lines of the lowest and highest values, and of the integrals of value and square.

    The window ends with the run, if that ends first.
    """
    stop = min(stop, result._span()[1])
    if start > stop:
        return np.full((4, len(paths)), np.nan)
    return np.array([*result._extremes(paths, start, stop), *result._integrals(paths, start, stop)])


def shared_times(own: Floats, wanted: Floats) -> int:
    """How many of a run's times are the wanted ones. `ac.terminate` may add its own instant."""
    count = min(len(own), len(wanted))
    return count - bool(count and own[count - 1] != wanted[count - 1])


def _copy_conditions(given: Any) -> Any:
    if isinstance(given, list):
        return list(map(_copy_conditions, given))
    return dict(given) if isinstance(given, dict) else given


def _check_names(options: Mapping[str, Any], is_steady: bool) -> None:
    known = _COMMON + (_STEADY if is_steady else _OVER_TIME)
    for name in options:
        if name in (_OVER_TIME if is_steady else _STEADY):
            raise ModelError(f"{name}= is {'not' if is_steady else 'only'} for stop='steady'.")
    check_option_names(options, known)
