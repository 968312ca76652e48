"""Repeats a run for what its result does not hold: the values at all events, and the drawings."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from acausal.core.arrays import Floats, Indices, indices, joined, mask_of
from acausal.core.errors import ModelError, SimulationError, warn
from acausal.io.events import max_saved_values
from acausal.simulation.stepping.event_recording import drain_log
from acausal.simulation.stepping.integration import Integration
from acausal.simulation.stepping.recording import Recording

_BLOCK_VALUES = 1_000_000  # that are evaluated at once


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
    room = max_saved_values(series_count * len(record.t)) // max(2 * series_count, 1)
    rows = np.arange(count)
    if count > room:
        rows = np.append(rows[: room - room // 2], rows[count - room // 2 :])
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
        remedy = "Save fewer series" if count > room else "Run with fewer outputs="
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
    slots = np.unique(joined([group.slots.ravel() for group in drawings.batches]))
    reader = program.new_reader(slots, record.p)
    settings = record.settings.replace(stop=times[-1], times=times)
    integration = Integration(program, record.p, settings, reader.places)
    integration.run.has_limits = 0
    integration.complete()
    points = integration.read_outputs()[1]
    # If an event ends the run, it may come a rounding error sooner this time.
    missing = np.tile(integration.problem.point[reader.places], (len(times) - len(points), 1))
    values = reader.values(record.p, times, np.vstack([points, missing]).T)
    coordinates = np.zeros((drawings.row_count, len(times)))
    for group in drawings.batches:
        own = replace(group, slots=slots.searchsorted(group.slots))
        coordinates[group.rows] = own.evaluate(own.template, record.p, values, [times])
    return [(style, np.moveaxis(coordinates[rows], -1, 0)) for style, rows in drawings.figures]
