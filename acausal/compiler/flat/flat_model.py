"""The flat model: all equations as batches of terms, and where each of them came from."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from acausal.compiler.flat.batches import Batch
from acausal.compiler.flat.event_tables import NONE, Events
from acausal.core.arrays import Floats, Indices, Mask, floats, indices
from acausal.ir.model_ir import Imbalance
from acausal.ir.names import CONSTANTS, Names
from acausal.ir.source import Source
from acausal.ir.topology import Topology
from acausal.tables.parameter_array import ParameterArray

# The equations that nobody writes. They are the first entries of `FlatModel.sources`.
BALANCE, INPUT, HOLD = 0, 1, 2
IMPLIED_SOURCES = (
    Source("the flows sum to zero"),
    Source("its input takes the given value"),
    Source("a discrete variable keeps its value between events"),
)

# The argument of a table is constant, linear in time between events, or anything else.
FIXED, SCHEDULED, FREE = range(3)

# The terms of an energy balance: received + supplied = stored + dissipated − kept as heat.
# The last two are energies, and the others are powers.
# OUTLET is the heat that a subsystem passes out of the model. SUPPLIED has it too, as a negative.
# STORING is the time derivative of a stored energy that has no closed form.
# SWINGING adds the magnitudes of a part's stored energies, such as kinetic and potential. It shows
# how much energy moves inside a part whose total stays constant.
RECEIVED, SUPPLIED, DISSIPATED, KEPT, OUTLET, STORING, STORED, SWINGING = ROLES = range(8)

_no_indices = functools.partial(indices, ())


@dataclass(frozen=True)
class Parameters:
    given: ParameterArray = field(default_factory=lambda: ParameterArray(floats(CONSTANTS)))
    """The numbers and tables that are given. An entry is NaN where there is no value yet."""
    bindings: list[Batch] = field(default_factory=list)
    """Formulas for other parameters. The row of a term is the parameter that it computes."""
    named: Indices = field(default_factory=_no_indices)
    """The parameters that have a path. The others are constants and start values."""
    low: Floats = field(default_factory=lambda: floats([]))
    high: Floats = field(default_factory=lambda: floats([]))


class Requirement(NamedTuple):
    """An assertion, for several parts."""

    message: str
    is_fatal: bool
    source: Source
    parts: Indices
    is_fixed: bool
    margins: Indices
    """For each part the variable that must not be negative, or the parameter if it is fixed."""
    is_strict: bool
    """If true, a margin of zero fails too."""


class Argument(NamedTuple):
    """One argument in a call of a table."""

    kind: int
    places: Indices
    """Slots, or parameters if it is fixed. In a branch that is not taken they stay in range."""
    unit: str | None
    is_difference: bool = False


@dataclass(frozen=True)
class Lookup:
    """One call of a table, for several parts."""

    source: int
    """The number of its source line, or NONE in the value of a parameter."""
    parts: Indices
    tables: Indices
    """The parameter that holds the table of each part."""
    arguments: tuple[Argument, ...]
    driven: int = NONE
    """The input in whose source the call stands, if any."""
    is_input: bool = False
    """If true, the table is that source itself."""

    def take(self, chosen: Mask) -> Lookup:
        arguments = tuple(each._replace(places=each.places[chosen]) for each in self.arguments)
        parts, tables = self.parts[chosen], self.tables[chosen]
        return replace(self, parts=parts, tables=tables, arguments=arguments)


@dataclass(frozen=True)
class EnergyTerms:
    """The energy balance of each part. A run ignores it, and only the audit evaluates it."""

    batches: tuple[list[Batch], ...] = field(default_factory=lambda: tuple([] for _ in ROLES))
    """The terms of each role. The row of a term is its part."""
    declared: Indices = field(default_factory=_no_indices)
    """The parts that declare what becomes of their energy."""
    sources: Indices = field(default_factory=_no_indices)
    """The parts that supply whatever their balance lacks."""
    heat_stores: Indices = field(default_factory=_no_indices)
    """The parts that have only heat ports."""
    unknown_ports: frozenset[str] = frozenset()
    """The classes of ports whose power is not known."""


class Figure(NamedTuple):
    style: str
    rows: Indices
    """The row of each coordinate, by part, point and axis."""


class Drawings(NamedTuple):
    """The figures of an animation, and the formulas for their coordinates."""

    figures: list[Figure]
    batches: list[Batch]
    row_count: int


@dataclass(frozen=True)
class Redundancy:
    """The loop constraints that follow from others, by their positions in `Mechanism.rows`."""

    idle: tuple[int, ...] = ()
    """These hold whatever the pose is, and are dropped."""
    mixed: tuple[int, ...] = ()
    """These are replaced by `mixed_rank` linear combinations of them."""
    mixed_rank: int = 0
    open: tuple[int, ...] = field(default=(), compare=False)
    """The reactions of these are undetermined."""

    @property
    def count(self) -> int:
        return len(self.idle) + len(self.mixed) - self.mixed_rank

    @property
    def constraints(self) -> list[int]:
        return [*self.idle, *self.mixed]


@dataclass(frozen=True)
class Mechanism:
    """The overconstrained connectors of a model, such as frames, and their loops.

    Each loop is cut at a connector. There one loop constraint for each flow holds a gap at zero.
    """

    parts: Indices = field(default_factory=_no_indices)
    """The parts that have such connectors."""
    poses: Indices = field(default_factory=_no_indices)
    """The across variables of these connectors."""
    rows: Indices = field(default_factory=_no_indices)
    """The row of each loop constraint. The next three arrays have an entry for each too."""
    gaps: Indices = field(default_factory=_no_indices)
    reactions: Indices = field(default_factory=_no_indices)
    """The through variable that holds the gap shut."""
    loop_of: Indices = field(default_factory=_no_indices)
    loops: tuple[tuple[int, ...], ...] = ()
    """The parts along each loop."""
    redundancy: Redundancy = field(default_factory=Redundancy)
    mixing: Indices = field(default_factory=_no_indices)
    """The positions of the discrete states that hold the matrix for the mixed constraints."""
    whole: FlatModel | None = None
    """If constraints were taken out, the model that still has them."""

    def __bool__(self) -> bool:
        return len(self.parts) > 0


class Rewiring(NamedTuple):
    """Records that a model came from another, whose inputs were given other sources."""

    original: FlatModel
    sources: dict[int, str | None]
    """For each such input its source in words, or None if its parameter holds that."""


@dataclass(frozen=True, eq=False)
class FlatModel:
    """The product of lowering, on which the structural passes work. By default it is empty."""

    names: Names = field(default_factory=Names)
    parameters: Parameters = field(default_factory=Parameters)
    batches: list[Batch] = field(default_factory=list)
    sources: list[Source] = field(default_factory=lambda: list(IMPLIED_SOURCES))
    row_source: Indices = field(default_factory=_no_indices)
    row_part: Indices = field(default_factory=_no_indices)
    """The part that wrote each row, or -1 for a balance of flows."""
    imbalances: list[Imbalance] = field(default_factory=list)
    requirements: list[Requirement] = field(default_factory=list)
    lookups: list[Lookup] = field(default_factory=list)
    events: Events = field(default_factory=Events.empty)
    energy: EnergyTerms = field(default_factory=EnergyTerms)
    mechanism: Mechanism = field(default_factory=Mechanism)
    drawings: Drawings = field(default_factory=lambda: Drawings([], [], 0))
    topology: Topology = field(default_factory=Topology.empty)
    """The connections as they were written, whatever a run has rewired."""
    node_of: Indices = field(default_factory=_no_indices)
    """The variable that stands for each variable. Connected across variables are one unknown."""
    balance_row: Indices = field(default_factory=_no_indices)
    """For an across variable at a connection, the row that balances its flows; otherwise -1."""
    input_row: dict[int, int] = field(default_factory=dict)
    """The row that drives each input."""
    driven_inputs: frozenset[int] = frozenset()
    """The inputs that follow something other than their own parameter."""
    start: Indices = field(default_factory=_no_indices)
    """For each variable the parameter that holds its declared start value, or -1."""
    auxiliaries: list[Batch] = field(default_factory=list)
    """The formulas of the auxiliary variables, in order. The row of a term is its variable."""
    initial: dict[int, int] = field(default_factory=dict)
    """The hard conditions: for a slot, the parameter that holds its value."""
    guess: dict[int, int] = field(default_factory=dict)
    rewiring: Rewiring | None = None
    warnings: tuple[str, ...] = ()
    """The warnings of the front end, which the reports of later runs repeat."""

    @property
    def row_count(self) -> int:
        return len(self.row_part)

    @property
    def variable_count(self) -> int:
        return len(self.node_of)

    @functools.cached_property
    def tabled_inputs(self) -> frozenset[int]:
        """The parameters of the inputs that follow a table of time."""
        return frozenset(int(each.tables[0]) for each in self.lookups if each.is_input)

    def name_target(self, action: int) -> str:
        """Return the path of the variable that an assignment sets."""
        actions, discretes = self.events.actions, self.events.discretes
        if actions.slot[action] != NONE:
            return self.names.slot_path(actions.slot[action])
        is_target = discretes.position == actions.discrete[action]
        return self.names.variable_path(discretes.variable[is_target][0])
