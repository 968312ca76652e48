"""Makes one run for a study: it can be stopped from another thread, and it may record a trace."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.runs.traces import ONSET_SHARE, Trace, compute_instant
from acausal.core.arrays import floats
from acausal.core.errors import ModelError, SimulationError, collect_warnings, note_warnings
from acausal.results.series import SeriesAccess
from acausal.runtime.output.monitor import NODE_COUNT
from acausal.runtime.output.thinning import LINE_ERROR
from acausal.simulation.model import Model
from acausal.simulation.preparation import prepare
from acausal.simulation.program import Program
from acausal.simulation.program_paths import locate_paths
from acausal.simulation.result import Result, recording_of
from acausal.simulation.settings import Settings, make_output_times, with_linear_solver, with_method
from acausal.simulation.simulate import Simulation, plan_output_survey
from acausal.simulation.stepping.integration import Integration
from acausal.simulation.stepping.surveyed_runs import ResolvingIntegration
from acausal.tables.parameter_array import ParameterArray

FINE_LINE_ERROR = 1e-4  # of the range: the error of linear interpolation in a fine trace
MEMORY_REMEDY = (
    "Name fewer outputs=, or give times=, such as times=501: extremes, means and verdicts are "
    "right with any times."
)

_MAX_SHIFT = 1e-3  # of the run
_MAX_WHOLE_BYTES = 32e6  # of a trace that keeps every sample

stop_request = contextvars.ContextVar[threading.Event | None]("stop_request", default=None)
"""Ctrl-C reaches only the main thread, which sets this event to stop the runs of its workers."""


class TooManyTimesError(ModelError):
    """The traces of a study do not fit into memory. That ends the study, not just one run."""


def build_settings(start: float, stop: float, options: Mapping[str, Any]) -> Settings:
    """Check the options of `simulate` that concern the solver, and return them as settings."""
    settings = Settings(start, stop, None, progress=options.get("progress", False))
    method = options.get("solver", "auto"), options.get("rtol", 1e-6), options.get("atol")
    settings = with_method(settings, *method, options.get("max_step"))
    return with_linear_solver(settings, options.get("linear_solver", "auto"))


def choose_line_error(like: Result, series_count: int) -> float:
    """Return 0, which keeps every sample, if a run with as many steps can afford that."""
    size = 8 * NODE_COUNT * like.stats.steps * series_count
    return 0.0 if size <= _MAX_WHOLE_BYTES else FINE_LINE_ERROR


def run_model(
    model: Model, settings: Settings, options: Mapping[str, Any], tracer: TraceRecorder | None
) -> Result:
    """Run the model with the values, conditions and `outputs` in these options of `simulate`."""
    with note_warnings([]) as noted:
        given = map(options.get, ("parameters", "inputs", "initial", "guess"))
        run = prepare(model, settings, *given)
        arguments = run.settings, options.get("outputs"), run.violations, noted
        return run.with_program(
            lambda program, p: _StudySimulation(tracer, program, p, *arguments).run()
        )


class TracedRun(NamedTuple):
    result: Result
    trace: Trace
    settings: Settings


class RepeatedRun:
    """Repeats a run at other tolerances, with output times `t`, and traces it with its jumps."""

    def __init__(
        self, model: Model, options: dict[str, Any], result: Result, paths: list[str]
    ) -> None:
        self._model, self._options, self.result, self.paths = model, options, result, paths
        self.settings = recording_of(result).settings
        self.t = floats(make_output_times(None, self.settings.start, self.settings.stop))

    def make_options(self, rtol: float, max_step: float | None) -> dict[str, float]:
        """Return the options for a tighter run. A given `atol` shrinks with `rtol`."""
        own = self.settings
        atol = own.atol and float(f"{own.atol * rtol / own.rtol:.6g}")
        options = {"rtol": rtol, "atol": atol, "max_step": max_step}
        return {name: value for name, value in options.items() if value is not None}

    def repeat(self, changes: dict[str, float], line_error: float = LINE_ERROR) -> TracedRun:
        """Make the run with these changes to its options."""
        options, tracer = (
            self._options | changes,
            TraceRecorder(self.paths, line_error, keeps_jumps=True),
        )
        settings = build_settings(self.settings.start, self.settings.stop, options)
        with collect_warnings():  # the first run has given them
            result = run_model(self._model, settings.replace(times=self.t), options, tracer)
        return TracedRun(result, tracer.read(result), settings)


def compute_max_shift(settings: Settings) -> float:
    """Return the largest shift of an event that the error of the solver could explain."""
    return (settings.stop - settings.start) * max(_MAX_SHIFT, 10 * settings.rtol)


@dataclass
class TraceRecorder:
    """Adds as many times to one run as it takes to follow `paths` to `line_error`."""

    paths: list[str]
    line_error: float
    max_count: float = np.inf
    """The largest number of times."""
    keeps_jumps: bool = False
    """True to keep the samples on both sides of every jump, however small."""
    integration: _TracingIntegration | None = None

    def read(self, result: Result) -> Trace:
        """Return the trace of the result of its run, which may be the one that an error holds."""
        assert self.integration is not None
        noise = self.integration.estimate_noise(locate_paths(self.integration.program, self.paths))
        return Trace(result.t, SeriesAccess(result).values(self.paths), noise)


class _StudySimulation(Simulation):
    def __init__(
        self, tracer: TraceRecorder | None, program: Program, p: ParameterArray, *arguments: Any
    ) -> None:
        super().__init__(program, p, *arguments)
        self._tracer, self.adds_times = tracer, tracer is not None

    def _new_integration(self) -> Integration:
        if (tracer := self._tracer) is None:
            return _StoppableIntegration(self.program, self.p, self.settings, self.kept)
        plan = plan_output_survey(self.program, tracer.paths)
        integration = _TracingIntegration(self.program, self.p, self.settings, self.kept, plan)
        integration.follow(tracer)
        tracer.integration = integration
        return integration


class _StoppableIntegration(Integration):
    def complete(self, max_steps: float = np.inf, is_enough: Any = None) -> bool:
        stop = stop_request.get()
        if not super().complete(max_steps, stop.is_set if stop else None):
            raise KeyboardInterrupt
        return True


class _TracingIntegration(_StoppableIntegration, ResolvingIntegration):
    def follow(self, tracer: TraceRecorder) -> None:
        self._thinning.line_error = tracer.line_error
        if tracer.keeps_jumps:
            start, stop = self.settings.start, self.settings.stop
            self._thinning.min_gap = compute_instant(start, stop) + ONSET_SHARE * (stop - start)
        self._max_count = int(min(self._max_count, tracer.max_count))
        self._batch = max(min(self._batch, self._max_count // 4), self._samples.capacity)

    def _check_memory(self, count: int) -> None:
        try:
            super()._check_memory(count)
        except SimulationError:
            raise TooManyTimesError(
                f"A run has taken {count:,} times to show its outputs up to t = {self.now:.6g} s, "
                f"so the study would need more than half of the memory. {MEMORY_REMEDY}"
            ) from None
