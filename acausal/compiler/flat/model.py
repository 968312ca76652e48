"""The flat model, and where each of its equations came from."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from acausal.compiler.flat.drawings import Drawings
from acausal.compiler.flat.energy import EnergyTerms
from acausal.compiler.flat.events import NONE, Events
from acausal.compiler.flat.groups import Group
from acausal.compiler.flat.hashing import structure_hash
from acausal.compiler.flat.mechanism import Mechanism
from acausal.compiler.flat.parameters import RESERVED_VALUES, Parameters
from acausal.compiler.flat.tables import Lookup, check_tables
from acausal.core.arrays import Floats, Indices
from acausal.ir.names import Names
from acausal.ir.topology import Topology


@dataclass(frozen=True)
class Source:
    """An equation as the modeller wrote it."""

    text: str
    file: str = ""
    line: int = 0

    @property
    def place(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}" if self.file else ""

    def __str__(self) -> str:
        text = self.text if len(self.text) <= 200 else self.text[:197] + "..."
        return f"{text}  ({self.place})" if self.file else text


# The equations that nobody writes. They are the first entries of `FlatModel.sources`.
BALANCE, INPUT, HOLD = 0, 1, 2
IMPLIED_SOURCES = (
    Source("the flows sum to zero"),
    Source("its input takes the given value"),
    Source("a discrete variable keeps its value between events"),
)


@dataclass(frozen=True)
class Imbalance:
    """A kind of part whose equations do not match its unknowns in number."""

    parts: Indices
    equations: int
    needed: int
    source: Source
    """The remedy, with the place to look at."""


@dataclass(frozen=True)
class Requirement:
    """A condition of validity, for several parts."""

    message: str
    is_fatal: bool
    source: Source
    parts: Indices
    is_fixed: bool
    margins: Indices
    """For each part what must not fall below zero: a variable, or if it is fixed a parameter."""
    is_strict: bool
    """Whether zero is too little."""


@dataclass(frozen=True)
class Rewiring:
    """How a model came from another, by giving some inputs other sources."""

    original: FlatModel
    sources: dict[int, str | None]
    """For each such input, its source in words; None if its parameter holds that."""


@dataclass(frozen=True)
class FlatModel:
    names: Names
    parameters: Parameters
    groups: list[Group]

    sources: list[Source]
    row_source: Indices
    row_part: Indices
    """The part that wrote each row, or -1 for a flow balance."""
    imbalances: list[Imbalance]
    requirements: list[Requirement]
    lookups: list[Lookup]
    events: Events
    energy: EnergyTerms
    mechanism: Mechanism
    drawings: Drawings
    topology: Topology
    """As the system was written, whatever a run has rewired."""

    node_of: Indices
    """The variable that stands for each one: connected across variables are one unknown."""
    balance_row: Indices
    """For an across variable at a connection, the row that balances its flows; otherwise -1."""
    input_row: dict[int, int]
    """The row that drives each input."""
    driven_inputs: frozenset[int]
    """The inputs that follow something other than their own parameter."""

    start: Indices
    """Per variable, the parameter that holds its declared start value, or -1."""
    helpers: list[Group]
    """What each helper variable stands for, in order; a term's row is the variable."""
    initial: dict[int, int]
    """Hard conditions: for a slot, the parameter that holds its value."""
    guess: dict[int, int]
    rewiring: Rewiring | None = None
    warnings: tuple[str, ...] = ()
    """Those that flattening gave, for the reports of later runs."""

    @classmethod
    def empty(cls) -> FlatModel:
        none, no_numbers = np.empty(0, dtype=np.int64), np.empty(0)
        return cls(
            names=Names.empty(),
            parameters=Parameters(np.array(RESERVED_VALUES), [], none, no_numbers, no_numbers),
            groups=[],
            sources=list(IMPLIED_SOURCES),
            row_source=none,
            row_part=none,
            imbalances=[],
            requirements=[],
            lookups=[],
            events=Events.none(),
            energy=EnergyTerms.none(),
            mechanism=Mechanism(),
            drawings=Drawings(),
            topology=Topology.empty(),
            node_of=none,
            balance_row=none,
            input_row={},
            driven_inputs=frozenset(),
            start=none,
            helpers=[],
            initial={},
            guess={},
        )

    @property
    def row_count(self) -> int:
        return len(self.row_part)

    @functools.cached_property
    def structure_hash(self) -> str:
        """Of all but the values of its parameters."""
        return structure_hash(self)

    @functools.cached_property
    def tabled_inputs(self) -> frozenset[int]:
        """The parameters of the inputs that follow a table of time."""
        return frozenset(int(each.tables[0]) for each in self.lookups if each.is_input)

    def values(self, overrides: Mapping[int, float]) -> Floats:
        """All parameters for one run, checked."""
        return self.parameters.values(overrides, self.names, functools.partial(check_tables, self))

    def target_path(self, action: int) -> str:
        """The path of what an assignment sets."""
        actions, discretes = self.events.actions, self.events.discretes
        if actions.slot[action] != NONE:
            return self.names.slot_path(actions.slot[action])
        return self.names.variable_path(
            discretes.variable[discretes.position == actions.held[action]][0]
        )

    @property
    def variable_count(self) -> int:
        return len(self.node_of)
