"""Which parts of a model depend on the time.

An input that was given another source leaves its timers and helper variables behind, unread.
"""

from __future__ import annotations

import numpy as np

from acausal.compiler.flat.groups import ORDERS, held_in, incidence
from acausal.compiler.flat.model import FlatModel
from acausal.core.arrays import Floats, Indices, joined
from acausal.ir.names import REPLACED
from acausal.symbolic.nodes import TIME, walk


def timed_parts(flat: FlatModel, parameters: Floats) -> list[str]:
    events, names = flat.events, flat.names
    held = held_in([*flat.groups, *events.logic, *events.values], parameters)
    used = joined([held, events.actions.trigger])
    timers = np.intersect1d(joined([events.timers.position, events.schedules.position]), used)
    rows = joined([group.origins for group in flat.groups if TIME in walk(group.shape)])
    rows = np.setdiff1d(rows, _idle_rows(flat, used))
    parts = {*flat.row_part[rows].tolist(), *(events.origin(each)[0] for each in timers)}
    return [names.describe_part(k) for k in sorted(parts) if names.paths[k][:1] != REPLACED]


def _idle_rows(flat: FlatModel, used: Indices) -> Indices:
    """Those that define a helper variable which nothing reads."""
    switches, (rows, slots) = flat.events.switches, incidence(flat.groups)
    unread = switches.slot[~np.isin(switches.position, used)]
    watched = np.setdiff1d(flat.events.slots, unread) // ORDERS
    helpers = np.setdiff1d(joined([group.rows for group in flat.helpers]), watched)
    variables = slots // ORDERS
    is_lone = np.bincount(variables)[variables] == 1
    return joined([rows[is_lone & np.isin(variables, helpers)]])
