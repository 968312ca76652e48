"""The drawings of a model's parts at given times."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from acausal.core.arrays import Floats, joined
from acausal.core.errors import ModelError
from acausal.simulation.integration import Integration

if TYPE_CHECKING:
    from acausal.simulation.recording import Recording


def scenes(record: Recording, times: Floats) -> list[tuple[str, Floats]]:
    """Each figure's style, and its coordinates by time, part, point and axis. It runs again."""
    program, drawings = record.program, record.program.flat.drawings
    if not drawings.figures:
        raise ModelError(
            f"No part of {program.flat.names.title!r} draws anything. Those of `planar` and "
            "`multibody` do, and so does any part that yields ac.draws(...)."
        )
    slots = np.unique(joined([group.slots.ravel() for group in drawings.groups]))
    reader = program.system.elimination.reader(program.system.slots.of(slots), record.p)
    settings = record.settings.but(stop=times[-1], times=times)
    integration = Integration(program, record.p, settings, reader.places)
    integration.run.is_watched = 0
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
