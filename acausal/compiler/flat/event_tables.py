"""The events of a flat model, as tables with a line for each instance.

A value that only events change is a discrete state, and has a position. Two sets of formulas are
evaluated at events: `logic` reads only discrete states and parameters, `values` variables too.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple, get_type_hints

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.core.arrays import Indices, indices, joined
from acausal.core.knowns import locate_discrete_state, number_discrete_state
from acausal.ir.names import ORDERS

NONE = -1


class Origins(NamedTuple):
    """The part and the source line of each discrete state, in order."""

    part: Indices
    source: Indices


class Discretes(NamedTuple):
    """The discrete variables that the model declares."""

    position: Indices
    variable: Indices


class StateEvents(NamedTuple):
    """Comparisons of a slot with a level. The runtime locates their changes."""

    position: Indices
    kind: Indices
    """One of the kinds in `core.knowns`, such as ABOVE."""
    slot: Indices
    level: Indices
    """A row of `logic`, or a line of `Pieces`."""


class Pieces(NamedTuple):
    """The tables of the state events of the kind PIECE."""

    position: Indices
    table: Indices
    """The parameter that holds the table."""
    axis: Indices
    has_jumping_value: Indices


class TimeEvents(NamedTuple):
    """Comparisons of (time - origin) / period with zero, or with the whole numbers."""

    position: Indices
    kind: Indices
    origin: Indices
    """This and the next two are rows of `logic`."""
    period: Indices
    rest: Indices
    """The value that is compared instead while the period is infinite."""


class Schedules(NamedTuple):
    """Time events that hold the piece of a table in which `rest + slope * time` lies."""

    position: Indices
    table: Indices
    """The parameter that holds the table."""
    axis: Indices
    slope: Indices
    """This and the next are rows of `logic`."""
    rest: Indices


class Definitions(NamedTuple):
    """Discrete states that equal a row of `logic`: variables, and the conditions of `when`."""

    position: Indices
    formula: Indices


class PreValues(NamedTuple):
    """The values of `pre`, each of a discrete state or else of a slot."""

    position: Indices
    discrete: Indices
    slot: Indices


class Actions(NamedTuple):
    """The actions of `when`. Each sets a discrete state or a slot, or else ends the run."""

    trigger: Indices
    """The position of its condition."""
    is_sampled: Indices
    formula: Indices
    """A row of `values`; for the end of a run, the number of its message."""
    discrete: Indices
    slot: Indices


class Delays(NamedTuple):
    """Discrete states that the runtime fills with the past value of a slot."""

    position: Indices
    is_direct: Indices
    """The position of a flag that passes the present value through, as at the start."""
    slot: Indices
    seconds: Indices
    """The parameter that holds the delay time."""


@dataclass(frozen=True)
class Events:
    origins: Origins
    discretes: Discretes
    state_events: StateEvents
    pieces: Pieces
    time_events: TimeEvents
    schedules: Schedules
    definitions: Definitions
    pre_values: PreValues
    actions: Actions
    delays: Delays

    logic: list[Batch]
    logic_count: int
    values: list[Batch]
    value_count: int
    messages: list[str]
    outside: dict[int, int]
    """For each input that a program sets between steps, its position."""

    @classmethod
    def empty(cls) -> Events:
        nothing = np.empty(0, dtype=np.int64)
        tables = [table(*[nothing] * len(table._fields)) for table in TABLES.values()]
        return cls(*tables, [], 0, [], 0, [], {})  # type: ignore[call-arg]

    def __bool__(self) -> bool:
        return len(self.origins.part) > 0

    @property
    def known_count(self) -> int:
        return int(locate_discrete_state(len(self.origins.part)))

    def locate_new_states(self, numbers: Indices) -> Indices:
        """Return the positions of further discrete states, which count on from 0."""
        return indices(locate_discrete_state(len(self.origins.part) + numbers))

    @property
    def positions(self) -> Indices:
        return indices(locate_discrete_state(np.arange(len(self.origins.part))))

    @functools.cached_property
    def position_of(self) -> dict[int, int]:
        """The position of each discrete variable."""
        discretes = self.discretes
        return dict(zip(discretes.variable.tolist(), discretes.position.tolist(), strict=True))

    @property
    def watched_slots(self) -> Indices:
        """The slots whose course within a step matters."""
        return joined([self.state_events.slot, self.delays.slot])

    @property
    def slots(self) -> Indices:
        """All slots that events read or set."""
        read = [batch.slots.ravel() for batch in self.values]
        slots = joined([self.watched_slots, self.pre_values.slot, self.actions.slot, *read])
        return indices(slots[slots != NONE])

    def is_discrete(self, slot: int) -> bool:
        return slot // ORDERS in self.position_of

    def find_origin(self, position: int) -> tuple[int, int]:
        """Return the part and the number of the source line of a discrete state."""
        index = number_discrete_state(position)
        return int(self.origins.part[index]), int(self.origins.source[index])


TABLES: dict[str, Any] = {
    name: kind for name, kind in get_type_hints(Events).items() if hasattr(kind, "_fields")
}
"""The class of each table in `Events`."""
