"""The values before and after many events at once, for a result that is being saved."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from acausal.core.arrays import Floats, Indices, joined, mask_of
from acausal.core.errors import ModelError, SimulationError, warn
from acausal.io.events import max_saved_values
from acausal.simulation.stepping.event_recording import EventLog, drain_log
from acausal.simulation.stepping.integration import Integration

_BATCH_VALUES = 1_000_000


def collect_event_values(
    log: EventLog,
    series_count: int,
    time_count: int,
    evaluate: Callable[[Floats, Floats], Floats],
    replay: Callable[[], Integration] | None,
) -> tuple[Indices, Floats]:
    """Return lines of the log, and the series before and after each of these events.

    `evaluate` takes times and the stored points at them, and returns a row for each series. If
    the log lacks some points, `replay` is asked for one more run, which yields them all. If the
    values are too many for a file, those of the first and the last events are returned.
    """
    count = len(log.times)
    room = max_saved_values(series_count * time_count) // max(2 * series_count, 1)
    lines = np.arange(count)
    if count > room:
        lines = np.append(lines[: room - room // 2], lines[count - room // 2 :])
    numbers = log.numbers[lines]
    values = np.empty((len(lines), 2, series_count))
    is_found = mask_of(len(lines), [])

    def take(first: int, points: Floats) -> None:
        low, high = numbers.searchsorted([first, first + len(points)])
        for batch in _batches(int(low), int(high), series_count):
            times = np.repeat(log.times[lines[batch]], 2)
            chosen = points[numbers[batch] - first].reshape(len(times), points.shape[2])
            values[batch] = evaluate(times, chosen).T.reshape(len(times) // 2, 2, series_count)
            is_found[batch] = True

    take(log.first_shown, log.values)
    if replay is not None and not is_found.all():
        _replay_events(replay(), int(numbers[~is_found][-1]), take)
    if (found := int(is_found.sum())) < count:
        remedy = "Save fewer series" if count > room else "Run with fewer outputs="
        warn(
            f"The file holds {count:,} events, but the values before and after only {found:,} of "
            f"them. {remedy} to have more."
        )
    return (lines, values) if is_found.all() else (lines[is_found], values[is_found])


def _batches(low: int, high: int, series_count: int) -> Iterator[slice]:
    size = max(1, _BATCH_VALUES // (2 * series_count + 1))
    return (slice(first, min(first + size, high)) for first in range(low, high, size))


def _replay_events(
    integration: Integration, last: int, take: Callable[[int, Floats], None]
) -> None:
    """Run past the event numbered `last`, and pass the points of the events on as they come."""
    log = integration.run.iteration.log

    def drain() -> bool:
        take(*drain_log(log))
        return bool(log.count > last)

    drain()
    with contextlib.suppress(SimulationError):  # the first run has reported it
        integration.complete(is_enough=drain)
    drain()


if TYPE_CHECKING:
    from acausal.simulation.stepping.recording import Recording


def compute_scenes(record: Recording, times: Floats) -> list[tuple[str, Floats]]:
    """Each figure's style, and its coordinates by time, part, point and axis. It runs again."""
    program, drawings = record.program, record.program.flat.drawings
    if not drawings.figures:
        raise ModelError(
            f"No part of {program.flat.names.title!r} draws anything. Those of `planar` and "
            "`multibody` do, and so does any part that yields ac.draws(...)."
        )
    slots = np.unique(joined([group.slots.ravel() for group in drawings.groups]))
    reader = program.system.elimination.reader(program.system.slots.of(slots), record.p)
    settings = record.settings.replace(stop=times[-1], times=times)
    integration = Integration(program, record.p, settings, reader.places)
    integration.run.has_limits = 0
    integration.complete()
    points = integration.recorded()[1]
    # An end that an event brings about may come a rounding error sooner this time.
    missing = np.tile(integration.problem.point[reader.places], (len(times) - len(points), 1))
    values = reader.values(record.p, times, np.vstack([points, missing]).T)
    coordinates = np.zeros((drawings.count, len(times)))
    for group in drawings.groups:
        own = replace(group, slots=slots.searchsorted(group.slots))
        coordinates[group.rows] = own.evaluate(own.shape, record.p, values, [times])
    return [(style, np.moveaxis(coordinates[rows], -1, 0)) for style, rows in drawings.figures]
