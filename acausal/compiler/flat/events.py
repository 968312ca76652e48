"""The discrete side of a flat model, as tables with a line for each instance.

Whatever only events change is *held* at a position of the clock. Two kinds of formula are evaluated
at events: `logic` reads only held values and parameters, and `values` reads variables too.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.flat.groups import ORDERS, Group
from acausal.core.arrays import Indices, indices, joined

FIRST_POSITION = 6
"""Each held value takes two positions from here on: its own, then its value before a jump."""

# What a switch or a timer holds. EQUAL is 0, 1 or 2 for below, at and above; TICK is for timers.
# STARTED is a timer that is 0 while the start is searched for, and 1 from then on.
# PIECE is the number of a table's breakpoints that a switch has passed.
ABOVE, AT_LEAST, EQUAL, FLOOR, TICK, PIECE, STARTED = range(7)

NONE = -1


class Origins(NamedTuple):
    """For each held value, in order: the part and the line that it comes from."""

    part: Indices
    source: Indices


class Discretes(NamedTuple):
    position: Indices
    variable: Indices


class Switches(NamedTuple):
    """Comparisons of a slot with a level. The solver locates their changes."""

    position: Indices
    kind: Indices
    slot: Indices
    level: Indices
    """A row of `logic`, or a line of `Pieces`."""


class Pieces(NamedTuple):
    """The tables of the switches of the kind PIECE."""

    position: Indices
    table: Indices
    """A parameter."""
    axis: Indices
    has_jumping_value: Indices


class Timers(NamedTuple):
    """Comparisons of (time - origin) / period with zero, or with the whole numbers."""

    position: Indices
    kind: Indices
    origin: Indices
    """Rows of `logic`."""
    period: Indices
    rest: Indices
    """What is compared instead while the period is infinite."""


class Schedules(NamedTuple):
    """The piece of a table in which `rest + slope * time` lies."""

    position: Indices
    table: Indices
    """A parameter."""
    axis: Indices
    slope: Indices
    """Rows of `logic`."""
    rest: Indices


class Definitions(NamedTuple):
    """Held values that equal a row of `logic`: discrete variables, and the conditions of `when`."""

    position: Indices
    formula: Indices


class Memories(NamedTuple):
    """The values of `pre`: of a held value, or else of a slot."""

    position: Indices
    held: Indices
    slot: Indices


class Actions(NamedTuple):
    """What `when` does: it sets a held value or a slot, or else it ends the run."""

    trigger: Indices
    """The position of its condition."""
    is_sampled: Indices
    formula: Indices
    """A row of `values`; for the end of a run, the number of its message."""
    held: Indices
    slot: Indices


class Delays(NamedTuple):
    position: Indices
    is_direct: Indices
    """The position of a flag that passes the present value through, as at the start."""
    slot: Indices
    seconds: Indices
    """A parameter."""


TABLES: dict[str, Any] = {
    "origins": Origins,
    "discretes": Discretes,
    "switches": Switches,
    "pieces": Pieces,
    "timers": Timers,
    "schedules": Schedules,
    "definitions": Definitions,
    "memories": Memories,
    "actions": Actions,
    "delays": Delays,
}


@dataclass(frozen=True)
class Events:
    origins: Origins
    discretes: Discretes
    switches: Switches
    pieces: Pieces
    timers: Timers
    schedules: Schedules
    definitions: Definitions
    memories: Memories
    actions: Actions
    delays: Delays

    logic: list[Group]
    logic_count: int
    values: list[Group]
    value_count: int
    messages: list[str]
    outside: dict[int, int]
    """For each input that a program sets between steps, its position."""

    @classmethod
    def none(cls) -> Events:
        nothing = np.empty(0, dtype=np.int64)
        tables = [table(*[nothing] * len(table._fields)) for table in TABLES.values()]
        return cls(*tables, [], 0, [], 0, [], {})  # type: ignore[call-arg]

    def __bool__(self) -> bool:
        return len(self.origins.part) > 0

    @property
    def clock_size(self) -> int:
        return FIRST_POSITION + 2 * len(self.origins.part)

    @property
    def positions(self) -> Indices:
        return np.arange(FIRST_POSITION, self.clock_size, 2)

    @functools.cached_property
    def position_of(self) -> dict[int, int]:
        """For each discrete variable."""
        discretes = self.discretes
        return dict(zip(discretes.variable.tolist(), discretes.position.tolist(), strict=True))

    @property
    def watched_slots(self) -> Indices:
        """The slots whose course within a step matters."""
        return joined([self.switches.slot, self.delays.slot])

    @property
    def slots(self) -> Indices:
        """All slots that events read or set."""
        read = [group.slots.ravel() for group in self.values]
        slots = joined([self.watched_slots, self.memories.slot, self.actions.slot, *read])
        return indices(slots[slots != NONE])

    def holds(self, slot: int) -> bool:
        """Whether the slot is that of a discrete variable."""
        return slot // ORDERS in self.position_of

    def origin(self, position: int) -> tuple[int, int]:
        """The part and the number of the source line."""
        index = (position - FIRST_POSITION) // 2
        return int(self.origins.part[index]), int(self.origins.source[index])
