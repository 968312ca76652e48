"""A model with the options that all its runs share, checked and compiled once."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acausal.analysis.naming import only_names, slots_for
from acausal.analysis.options import check_names, unwired
from acausal.analysis.points.steady_states import steady_state
from acausal.analysis.runs.cases import Case, Cases
from acausal.analysis.runs.outputs import Outputs
from acausal.analysis.runs.targets import key_of
from acausal.arrays import Floats
from acausal.errors import ModelError, collected_warnings
from acausal.flat.levels import InactiveError
from acausal.modeling.component import Component
from acausal.native import routines
from acausal.simulation import settings
from acausal.simulation.model import Model, as_model
from acausal.simulation.preparation import with_overrides
from acausal.simulation.program import Program
from acausal.simulation.result import Result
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
_MOST_READ_SINGLY = 16  # a program remembers how to read a few single paths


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


class Study:
    """Make one, find the cases by its `model`, and `prepare` it. It then no longer changes."""

    outputs: Outputs

    def __init__(self, model: Component | Model, stop: object, options: dict[str, Any]) -> None:
        self.is_steady = isinstance(stop, str) and stop == "steady"
        self.options = {name: value for name, value in options.items() if value is not None}
        _check_names(self.options, self.is_steady)
        self.progress: bool | None = self.options.pop("progress", None)
        self.start = settings.number(self.options.pop("start", 0.0), "start", "s")
        self.stop = "steady" if self.is_steady else settings.number(stop, "stop", "s")
        self.t = None if self.is_steady else self._times()
        self.rtol = _checked_method(self.options).rtol
        given = as_model(model, self.options.pop("variants", None))
        self.model = Model(given._flat)
        self.model._programs = given._programs[:1]  # the others depend on what has been run
        self.warnings: list[str] = []
        slots_for(given._flat.names, only_names(self.options.get("frozen"), "frozen"), "frozen")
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
        routines.prepare()

    def arguments(self, case: Case) -> dict[str, Any]:
        """For `simulate` and its like. The case comes last, so it overrides patterns."""
        fixed = self.options.get("parameters", {})
        parameters = {key: value for key, value in fixed.items() if key not in case} | case
        return self.options | {"start": self.start, "parameters": parameters}

    def solve(self, case: Case, outputs: list[str] | None = None) -> Any:
        """A structure that one run needs stays with that run, so that no other depends on it."""
        model = copy.copy(self.model)
        if self.is_steady:
            return steady_state(model, **self.arguments(case))
        return simulate(model, self.stop, outputs=outputs, progress=False, **self.arguments(case))

    def run(self, case: Case) -> Outcome:
        with collected_warnings() as caught:
            try:
                outcome = self._finished(self.solve(case, self.outputs.paths))
            except Exception as error:
                outcome = self._failed(error)
        outcome.warnings = caught
        return outcome

    def _finished(self, result: Any) -> Outcome:
        if self.t is None:
            final = np.array([result[path] for path in self.outputs.paths], dtype=float)
            return Outcome(final[:, None], final, self.start, notes=result._caveats())
        values = self._read(result)
        on_grid = values[:, : shared_times(result.t, self.t)]
        return Outcome(on_grid, values[:, -1], result.t[-1], result.terminated)

    def _failed(self, error: Exception) -> Outcome:
        cause: BaseException | None = error
        while cause is not None and cause.__traceback__:  # frames would keep the solver's arrays
            cause.__traceback__, cause = None, cause.__cause__ or cause.__context__
        result, time = getattr(error, "result", None), getattr(error, "time", None)
        if self.t is None or not isinstance(result, Result) or not len(result.t):
            return Outcome(error=error)
        values = self._read(result)[:, : shared_times(result.t, self.t)]
        return Outcome(values, end=np.nan if time is None else time, error=error)

    def _read(self, result: Result) -> Floats:
        paths = self.outputs.paths
        if len(paths) > _MOST_READ_SINGLY:
            return result._values(paths)
        return np.concatenate([result._values([path]) for path in paths])

    def _times(self) -> Floats:
        times = settings.output_times(self.options.get("times", 501), self.start, float(self.stop))
        if times is None:
            raise ModelError("The runs need common output times, so times='steps' will not do.")
        self.options["times"] = times = times.copy()
        return times

    def _rewire(self, parameters: Any, inputs: Any) -> None:
        """Another kind of source makes another model, which each run would compile again."""
        with collected_warnings() as caught:
            flat = settings.overridden(self.model._flat, parameters, inputs)[0]
        self.warnings += caught
        if flat is not self.model._flat:
            self.model = Model(flat)

    def _unwired(self, given: Mapping[Any, Any]) -> Case:
        plain = {}
        for name, value in unwired(given).items():
            with contextlib.suppress(InactiveError):
                plain[key_of(self.model._flat.names, name)] = value
        return plain

    def _pinned(self, cases: Cases) -> list[int]:
        """The slots that some run gives a value at the start. This checks their names too."""
        flat = self.model._flat
        varied = {scalar.path: 0.0 for target in cases.targets for scalar in target.scalars}
        given = {
            "initial": settings.with_named_initials(
                self.options.get("initial"), self.arguments(varied)["parameters"]
            ),
            "guess": settings.with_named_initials(self.options.get("guess"), None),
        }
        slots = [*flat.initial, *flat.guess]
        with collected_warnings():  # the runs tell them
            for which, entries in given.items():
                for entry in entries:
                    if isinstance(entry, dict):
                        slots += settings.overriding(flat.names, {}, entry, which)
                    elif isinstance(entry, str) and (which, entry) != ("initial", "steady"):
                        raise ModelError(f"{which}= takes a dict of values, not {entry!r}.")
        return slots

    def _program_for(self, case: Case, pinned: list[int]) -> Program | ModelError:
        arguments = self.arguments(case)
        try:
            with collected_warnings() as caught:
                given = map(arguments.get, ("parameters", "inputs", "initial"))
                model, values, _ = with_overrides(self.model, settings.Settings(0, 0, None), *given)
                program = model._fitting_program(values, pinned, exact=False)[0]
                program.compile()
        except ModelError as error:
            return error
        self.warnings += caught
        return program


def shared_times(own: Floats, wanted: Floats) -> int:
    """How many of a run's times are the wanted ones. `ac.terminate` may add its own instant."""
    count = min(len(own), len(wanted))
    return count - bool(count and own[count - 1] != wanted[count - 1])


def _check_names(options: Mapping[str, Any], is_steady: bool) -> None:
    known = _COMMON + (_STEADY if is_steady else _OVER_TIME)
    for name in options:
        if name in (_OVER_TIME if is_steady else _STEADY):
            raise ModelError(f"{name}= is {'not' if is_steady else 'only'} for stop='steady'.")
    check_names(options, known)


def _checked_method(options: Mapping[str, Any]) -> settings.Settings:
    """A wrong option is to raise at once, and not to fail each run."""
    method = options.get("solver", "auto"), options.get("rtol", 1e-6), options.get("atol")
    own = settings.with_method(settings.Settings(0, 0, None), *method, options.get("max_step"))
    return settings.with_linear_solver(own, options.get("linear_solver", "auto"))
