"""`Recording`: what a run has stored. Anything else is found by repeating the run."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, Indices, indices, joined, mask_of
from acausal.core.errors import ModelError, SimulationError, warn
from acausal.io.saved_events import max_saved_values
from acausal.ir.names import Names
from acausal.simulation.delay_history import History
from acausal.simulation.program import Located, Program
from acausal.simulation.settings import Settings
from acausal.simulation.stepping import surveyed_runs
from acausal.simulation.stepping.event_recording import RecordedEvents, drain_log
from acausal.simulation.stepping.integration import Integration
from acausal.simulation.stepping.surveyed_runs import SurveyedIntegration, SurveyStatistics
from acausal.tables.parameter_array import ParameterArray

_MAX_SURVEYS = 32  # that a recording keeps, beside the first
_BLOCK_VALUES = 1_000_000  # that are evaluated at once


@dataclass
class Recording:
    """What a run has stored, and all that it takes to repeat it. Each `Result` has one."""

    program: Program
    p: ParameterArray
    settings: Settings
    outputs: list[str] | None
    """The paths that can be read, or None for all."""
    kept: Indices
    """The places in the point (z, then the knowns) that were stored, in rising order."""
    t: Floats
    values: Floats
    """The values by time and kept place."""
    reached: float
    last: Floats | None = None
    """The whole point at the last output time, if it is known."""
    log: RecordedEvents | None = None
    is_complete: bool = False
    history: History | None = None
    """The history of the delays, as far as the run has kept it."""

    # A copy for other times does not inherit these.
    warnings: list[str] = field(default_factory=list, init=False)
    failure: str | None = field(default=None, init=False)
    """The reason why the run could not go on."""
    surveys: list[SurveyStatistics] = field(default_factory=list, init=False)
    trimmed: dict[str, tuple[float, Any]] = field(default_factory=dict, init=False)
    """For each path that `trim` has set: the new value, and `to_json_value` of the model's own."""

    @classmethod
    def of_point(
        cls, program: Program, p: ParameterArray, settings: Settings, point: Floats, **more: Any
    ) -> Recording:
        """Return a recording of all variables at one point, whose time is the start."""
        kept, t = program.all_places, np.array([settings.start])
        return cls(program, p, settings, None, kept, t, point[None, kept], settings.start, **more)

    @property
    def names(self) -> Names:
        return self.program.flat.names

    @property
    def last_time(self) -> float:
        if len(self.t) == 0:
            raise ModelError("The result is empty: the run ended before its first output time.")
        return float(self.t[-1])

    @property
    def end(self) -> float:
        """The time up to which the run can be repeated."""
        return self.reached if self.is_complete else self.last_time

    def with_values(self, t: Floats, values: Floats, **changes: Any) -> Recording:
        """Return a recording of the same run at other times, without its events."""
        return replace(self, **{"t": t, "values": values, "last": None, "log": None, **changes})

    def repeat_until(self, time: float, kept: Indices, lookback: float = 0.0) -> Recording:
        """Repeat the run, and record only this time. Delays keep at least `lookback` seconds."""
        settings = self.settings.replace(times=np.array([time]))
        integration = Integration(self.program, self.p, settings, kept)
        if integration.problem.has_delays:
            delays = integration.problem.delays
            delays.kept_from = time - max(lookback, delays.seconds.max())
        integration.complete(is_enough=lambda: integration.run.output.count > 0)
        history = integration.read_history()
        return self.with_values(*integration.read_outputs(), kept=kept, history=history)

    def find_last_point(self) -> Floats:
        """Return the whole point at the last time. If only a part was kept, the run is repeated."""
        if self.last is None:
            places, time = self.program.all_places, self.last_time
            whole = self if len(self.kept) == len(places) else self.repeat_until(time, places)
            point = np.zeros(places.max(initial=0) + 1)
            point[places] = whole.values[-1]
            self.last = point
        return self.last

    def find_history(self, lookback: float) -> History:
        """Return a history of the delays that covers the last `lookback` seconds, if any can."""
        if self.history is None or self.history.known_from > self.last_time - lookback:
            self.history = self.repeat_until(self.last_time, indices([]), lookback).history
        assert self.history is not None
        return self.history

    def find_beside_event(self, row: int, side: int) -> Recording:
        """Return the values before (side 0) or after (side 1) the event in this row of the log."""
        log = self.log
        assert log is not None
        number = int(log.numbers[row])
        if not 0 <= number - log.first_shown < len(log.values):
            replay = Integration(self.program, self.p, self.settings, self.kept)
            window = replay.run.iteration.log
            window.first_shown = number
            with contextlib.suppress(SimulationError):  # the first run has reported it
                replay.complete(is_enough=lambda: window.count >= number + window.max_shown)
            log.first_shown, log.values = number, RecordedEvents.of(window).values
        return self.with_values(log.times[[row]], log.values[number - log.first_shown, side, None])

    def survey(
        self, located: Located, start: float, stop: float, max_seconds: float = math.inf
    ) -> tuple[Floats, bool]:
        """Return `SurveyStatistics.evaluate` for some paths, and whether it is from a repetition.

        A repetition has the same steps as the run. It raises `TimeoutError` after `max_seconds`.
        """
        roots, scales, offsets = surveyed_runs.find_roots(self.program, self.p, located)
        statistics = next((each for each in self.surveys if each.covers(roots, start, stop)), None)
        if statistics is None:
            statistics = self._repeat_with_survey(roots, start, stop, max_seconds)
            self.surveys = [*self.surveys[:1], *self.surveys[1:][-_MAX_SURVEYS:], statistics]
        return statistics.evaluate(roots, scales, offsets), statistics.is_repeated

    def _repeat_with_survey(
        self, roots: Indices, start: float, stop: float, max_seconds: float
    ) -> SurveyStatistics:
        program, settings = self.program, self.settings.replace(times=np.empty(0))
        plan = program.remember(
            "survey", lambda: surveyed_runs.plan_survey(program, roots), roots.tobytes()
        )
        integration = SurveyedIntegration(program, self.p, settings, indices([]), plan)
        integration.run.monitor.begins = start
        if stop < self.reached or not self.is_complete:
            integration.run.monitor.ends = stop
        deadline = time.perf_counter() + max_seconds
        # A run that has failed fails again at the same time.
        expected = () if self.is_complete else (SimulationError,)
        with contextlib.suppress(*expected):
            if not integration.complete(is_enough=lambda: time.perf_counter() > deadline):
                raise TimeoutError
        return integration.read_statistics(start, stop, is_repeated=True)


def collect_event_values(
    record: Recording, series_count: int, evaluate: Callable[[Floats, Floats], Floats]
) -> tuple[Indices, Floats]:
    """Return rows of the event log, and the series before and after each of these events.

    `evaluate` takes times and the stored points at them, and returns a row for each series. If the
    values are too many for a file, those of the first and the last events are returned.
    """
    if (log := record.log) is None:
        return indices([]), np.empty((0, 2, series_count))
    count = len(log.times)
    max_count = max_saved_values(series_count * len(record.t)) // max(2 * series_count, 1)
    rows = np.arange(count)
    if count > max_count:
        rows = np.append(rows[: max_count - max_count // 2], rows[count - max_count // 2 :])
    numbers, block_size = log.numbers[rows], max(1, _BLOCK_VALUES // (2 * series_count + 1))
    values, is_found = np.empty((len(rows), 2, series_count)), mask_of(len(rows), [])

    def take(first: int, points: Floats) -> None:
        low, high = numbers.searchsorted([first, first + len(points)])
        for begin in range(low, high, block_size):
            block = slice(begin, min(begin + block_size, high))
            times = np.repeat(log.times[rows[block]], 2)
            chosen = points[numbers[block] - first].reshape(len(times), points.shape[2])
            values[block] = evaluate(times, chosen).T.reshape(len(times) // 2, 2, series_count)
            is_found[block] = True

    take(log.first_shown, log.values)
    # Someone who has stopped a run with Ctrl-C does not want to wait for it again.
    if record.is_complete and not is_found.all():
        _replay_events(record, int(numbers[~is_found][-1]), take)
    if (found := int(is_found.sum())) < count:
        remedy = "Save fewer series" if count > max_count else "Run with fewer outputs="
        warn(
            f"The file holds {count:,} events, but the values before and after only {found:,} of "
            f"them. {remedy} to have more."
        )
    return (rows, values) if is_found.all() else (rows[is_found], values[is_found])


def _replay_events(record: Recording, last: int, take: Callable[[int, Floats], None]) -> None:
    """Run past the event numbered `last`, and pass the points of the events on as they come."""
    integration = Integration(record.program, record.p, record.settings, record.kept)
    log = integration.run.iteration.log

    def drain() -> bool:
        take(*drain_log(log))
        return bool(log.count > last)

    drain()
    with contextlib.suppress(SimulationError):  # the first run has reported it
        integration.complete(is_enough=drain)
    drain()


def compute_scenes(record: Recording, times: Floats) -> list[tuple[str, Floats]]:
    """Return the style of each figure, and its coordinates by time, part, point and axis."""
    program, drawings = record.program, record.program.flat.drawings
    if not drawings.figures:
        raise ModelError(
            f"No part of {program.flat.names.title!r} draws anything. Those of `planar` and "
            "`multibody` do, and so does any part that yields ac.draws(...)."
        )
    slots = np.unique(joined([batch.slots.ravel() for batch in drawings.batches]))
    reader = program.new_reader(slots, record.p)
    settings = record.settings.replace(stop=times[-1], times=times)
    integration = Integration(program, record.p, settings, reader.places)
    integration.run.has_limits = 0
    integration.complete()
    points = integration.read_outputs()[1]
    # If an event ends the run, it may come a rounding error sooner this time.
    missing = np.tile(integration.problem.point[reader.places], (len(times) - len(points), 1))
    values = reader.compute_values(record.p, times, np.vstack([points, missing]).T)
    coordinates = np.zeros((drawings.row_count, len(times)))
    for batch in drawings.batches:
        own = replace(batch, slots=slots.searchsorted(batch.slots))
        coordinates[batch.rows] = own.evaluate(own.template, record.p, values, [times])
    return [(style, np.moveaxis(coordinates[rows], -1, 0)) for style, rows in drawings.figures]
