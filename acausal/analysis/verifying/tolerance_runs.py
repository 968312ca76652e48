"""One case of a model run at several tolerances, and the deviations between those runs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.runs.traces import (
    Trace,
    compute_instant,
    find_instants,
    measure_difference,
    pair_times,
    subtract,
)
from acausal.analysis.runs.tracing import Tracer, build_settings, choose_line_error, run_model
from acausal.core.arrays import Floats, Mask, measure_ranges
from acausal.core.errors import ModelError, collected_warnings
from acausal.ir.names import REPLACED
from acausal.results.events import Event
from acausal.runtime.output.thinning import LINE_ERROR
from acausal.simulation.model import Model
from acausal.simulation.result import Result, recording_of
from acausal.simulation.settings import make_output_times
from acausal.simulation.simulate import simulate

_MAX_SHIFT = 1e-3  # of the run
_NUDGE = 0.02  # of an interval
_LINE_MARGIN, _NOISE_MARGIN = 2e-3, 8.0  # of the range and of the noise: interpolation error


class TracedRun(NamedTuple):
    result: Result
    trace: Trace

    @property
    def rtol(self) -> float:
        return recording_of(self.result).settings.rtol

    @property
    def max_step(self) -> float | None:
        return recording_of(self.result).settings.max_step


class ToleranceRuns:
    """The user's run as `result`, and the same run as `given` with times within each step.

    All runs are compared at those times `t`, so the user's output times do not matter.
    """

    def __init__(self, model: Model, stop: object, start: object, options: dict[str, Any]) -> None:
        self.result = result = simulate(model, stop, start, **options)
        self.settings = settings = recording_of(result).settings
        self.span = settings.stop - settings.start
        self.paths = _choose_outputs(result)
        self.units = list(map(result._unit, self.paths))
        self._model, self._options = model, options
        even = make_output_times(None, settings.start, settings.stop)
        assert even is not None
        wanted = even if settings.times is None else np.clip(settings.times, even[0], even[-1])
        self.t = np.unique(np.concatenate([even, wanted, self.asked_times]))
        # The error of a stiff variable peaks just after a step begins, where no sample lies.
        t = self._trace({}, choose_line_error(result, len(recording_of(result).kept))).trace.t
        beside = (t[:-1] + _NUDGE * np.diff(t))[~find_instants(t)]
        self.t = np.unique(np.concatenate([self.t, t, beside]))
        self.given = self._trace({}, LINE_ERROR)
        self.t = np.union1d(self.t, self.given.trace.t)

    @property
    def asked_times(self) -> Floats:
        """The output times of `result`. They may lie a rounding error outside the run."""
        return np.clip(self.result._t, self.settings.start, self.settings.stop)

    def compute_max_shift(self, run: TracedRun) -> float:
        """Return the largest shift at which an event of this run still counts as on time."""
        return self.span * max(_MAX_SHIFT, 10 * run.rtol)

    def make_options(self, rtol: float, max_step: float | None) -> dict[str, float]:
        """Return the options for a tighter run. A given `atol` shrinks with `rtol`."""
        own = self.settings
        atol = own.atol and float(f"{own.atol * rtol / own.rtol:.6g}")
        options = {"rtol": rtol, "atol": atol, "max_step": max_step}
        return {name: value for name, value in options.items() if value is not None}

    def run_at(self, rtol: float, max_step: float | None) -> TracedRun:
        return self._trace(self.make_options(rtol, max_step), LINE_ERROR)

    def cut_to_asked_times(self, run: TracedRun) -> Result:
        """Return the result of a run with only the user's times, and its own end."""
        whole, asked = run.result, self.asked_times
        if self.result.terminated is not None and self.settings.times is not None:
            asked = np.append(asked[:-1], self.settings.times[self.settings.times >= asked[-1]])
            asked = np.minimum(asked, self.settings.stop)
        t = whole._t
        lines = t.searchsorted(asked[asked <= t[-1]])
        # A given time just before an event is taken after it, but a default time is not.
        gaps = np.diff(asked, append=np.inf)[: len(lines)]
        is_before = (gaps > 0) & (gaps <= compute_instant(t[0], t[-1]))
        lines -= is_before & np.append(False, find_instants(t))[lines]
        times = asked[: len(lines)]
        if whole.terminated is not None and not (len(times) and times[-1] == t[-1]):
            lines, times = np.append(lines, len(t) - 1), np.append(times, t[-1])
        record = recording_of(whole)
        last = record.last if len(lines) and lines[-1] == len(t) - 1 else None
        record = replace(record, t=times, values=record.values[lines], last=last)
        return Result(record, whole.stats, whole.violations, whole.terminated)

    def _trace(self, changes: dict[str, float], line_error: float) -> TracedRun:
        options, tracer = self._options | changes, Tracer(self.paths, line_error, keeps_jumps=True)
        settings = build_settings(self.settings.start, self.settings.stop, options)
        settings = settings.replace(times=self.t, progress=options.get("progress"))
        with collected_warnings():  # the user's own run has given them
            result = run_model(self._model, settings, options, tracer)
        return TracedRun(result, tracer.read(result))


def _choose_outputs(result: Result) -> list[str]:
    """Return the named outputs, or else the states and the discrete variables."""
    program, paths = recording_of(result).program, recording_of(result).outputs
    if paths is None:
        discretes = map(program.flat.names.variable_path, program.flat.events.discretes.variable)
        own = dict.fromkeys([*map(program.path, program.candidates), *discretes])
        paths = [path for path in own if not path.startswith(REPLACED)]
        paths = paths if paths and len(program.candidates) else result.names
    if not paths:
        raise ModelError("There is nothing to verify: name at least one variable in outputs=.")
    return paths


class Deviation(NamedTuple):
    values: Floats
    """By output and time of `ToleranceRuns.t`, then between the ends of runs that terminate.

    It is NaN after either run has terminated.
    """
    is_straddled: Mask
    """True at the times that lie between the two instants of a jump."""
    largest: Floats
    when: Floats
    """The time of the largest deviation of each output."""


class EventShifts(NamedTuple):
    largest: float
    """The most by which the instants of one event differ."""
    lone: Event | None
    """The first event that only one run has."""


def measure_deviation(runs: ToleranceRuns, coarse: TracedRun, fine: TracedRun) -> Deviation:
    own, other, limit = coarse.trace, fine.trace, runs.compute_max_shift(coarse)
    forth, is_straddled = measure_difference(own, other, limit)
    end = min(own.t[-1], other.t[-1])
    lines = own.t.searchsorted(runs.t[runs.t <= end])
    values = np.full((len(runs.paths), len(runs.t) + 1), np.nan)
    values[:, : len(lines)] = forth[:, lines]
    if coarse.result.terminated is not None and fine.result.terminated is not None:
        values[:, -1] = subtract(own.values[:, -1], other.values[:, -1])
    # A pulse that only the finer run has found may lie between all the times of the other.
    is_added = ~np.isin(other.t, runs.t) & (other.t <= end)
    back = np.empty((len(runs.paths), 0))
    if is_added.any():
        back = abs(measure_difference(other, own, limit).values[:, is_added])
        back[back <= _estimate_line_error(own, other)[:, None]] = 0
    sizes = np.hstack([np.where(np.isnan(values), 0, abs(values)), back])
    times = np.concatenate([runs.t, own.t[-1:], other.t[is_added]])
    is_straddled = np.pad(is_straddled[lines], (0, values.shape[1] - len(lines)))
    return Deviation(values, is_straddled, sizes.max(axis=1), times[sizes.argmax(axis=1)])


def measure_event_shifts(coarse: TracedRun, fine: TracedRun) -> EventShifts:
    ours, theirs = coarse.result.events, fine.result.events
    pairs, lone = _pair_events(ours, theirs)
    shift = max((abs(own.time - other.time) for own, other in pairs), default=0.0)
    return EventShifts(shift, lone[0] if lone and not (ours.dropped or theirs.dropped) else None)


def _estimate_line_error(own: Trace, other: Trace) -> Floats:
    ranges = np.maximum(measure_ranges(own.values), measure_ranges(other.values))
    return np.asarray(_LINE_MARGIN * ranges + _NOISE_MARGIN * own.noise)


def _pair_events(
    own: list[Event], other: list[Event]
) -> tuple[list[tuple[Event, Event]], list[Event]]:
    """Pair the nearest events of each cause. Return the pairs, and the rest in order of time."""
    ours, theirs = _group_by_cause(own), _group_by_cause(other)
    pairs = [
        (ours[cause][i], theirs[cause][j])
        for cause in sorted(ours.keys() & theirs.keys())
        for i, j in zip(
            *pair_times(_list_times(ours[cause]), _list_times(theirs[cause])), strict=True
        )
    ]
    matched = {event for pair in pairs for event in pair}
    return pairs, sorted((e for e in [*own, *other] if e not in matched), key=lambda e: e.time)


def _group_by_cause(events: list[Event]) -> dict[str, list[Event]]:
    """Group events by the first of the parts that switched, since their source may vary."""
    alike: dict[str, list[Event]] = {}
    for event in events:
        alike.setdefault(min(event.parts), []).append(event)
    return alike


def _list_times(events: list[Event]) -> Floats:
    return np.array([event.time for event in events])
