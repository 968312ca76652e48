"""The tangents of any variable, from those of the places that a run has kept."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.compiler.flat.groups import Group
from acausal.compiler.structure.nodal import Clock, Reader
from acausal.core.arrays import Floats, Indices
from acausal.runtime.problem import TIME
from acausal.simulation.sensitivity.directions import Lines, parameter_slopes, slope_values
from acausal.simulation.sensitivity.point import Tangent, held_leaves
from acausal.symbolic import nodes
from acausal.symbolic.calculus import partial


def read_tangents(
    reader: Reader, p: Floats, dp: Lines, t: Floats, z: Floats, dz: Floats, dt: Floats | None = None
) -> Floats:
    """By slot, time and direction. `z` and `dz` have a line for each of the reader's places."""
    stored, aliases = len(reader.stored), reader.aliases
    table, clock = reader.table(p, t, z)
    tangents = np.zeros((reader.size, *dz.shape[1:]))
    tangents[reader.stored] = dz[:stored]
    for step in reader.steps:
        for terms, slope, change in _changes(step, p, dp, tangents, clock, dz[stored:], dt):
            if slope is not nodes.ZERO:
                part = step.take(terms)
                slopes = slope_values(part, slope, p, table, clock)
                np.add.at(tangents, part.rows, slopes[:, :, None] * change)
    by_alias = (
        dp[aliases.scale][:, None] * table[aliases.root, :, None] + dp[aliases.offset][:, None]
    )
    return np.asarray(p[aliases.scale, None, None] * tangents[aliases.root] + by_alias)


def read_outputs(
    outputs: tuple[Indices, Reader],
    p: Floats,
    dp: Lines,
    kept: Indices,
    t: Floats,
    points: Floats,
    tangents: Floats,
    shifts: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Return values by output and time, and tangents by output, direction and time.

    `outputs` come from `reading`. `points` and `tangents` have the `kept` places at each time.
    """
    (slots, reader), is_variable = outputs, outputs[0] >= 0
    lines, parameters = kept.searchsorted(reader.places), np.where(is_variable, -1, ~slots)
    z, dz = points[:, lines].T, tangents[:, lines].transpose(1, 0, 2)
    values = np.repeat(p[parameters, None], len(t), axis=1)
    changes = np.repeat(dp[parameters][:, None], len(t), axis=1)
    values[is_variable] = reader.values(p, t, z)
    changes[is_variable] = read_tangents(reader, p, dp, t, z, dz, shifts)
    return values, changes.transpose(0, 2, 1)


def _changes(
    step: Group,
    p: Floats,
    dp: Lines,
    tangents: Floats,
    clock: Clock,
    held: Floats,
    dt: Floats | None,
) -> Iterator[tuple[Indices, nodes.Node, Any]]:
    every = np.arange(len(step))
    for column in step.columns:
        yield every, partial(step.shape, nodes.variable(column)), tangents[step.slots[:, column]]
    for terms, slope, lines in parameter_slopes(step, dp):
        yield terms, slope, dp.table[lines, None]
    for node, positions in held_leaves(step, p):
        yield every, partial(step.shape, node), held[clock.held.searchsorted(positions)]
    if dt is not None:
        yield every, partial(step.shape, nodes.TIME), dt


def read_slots(tangent: Tangent, slots: Indices) -> tuple[Floats, Floats]:
    """The values of these slots of the flat model at the point, and a line of tangents for each."""
    system, problem, p = tangent.program.system, tangent.problem, tangent.p
    reader = system.elimination.reader(system.slots.of(slots), p)
    t, z = problem.clock[[TIME]], problem.point[reader.places, None]
    tangents = read_tangents(reader, p, tangent.dp, t, z, tangent.point[reader.places, None])
    return reader.values(p, t, z, is_still=problem.is_still)[:, 0], tangents[:, 0]
