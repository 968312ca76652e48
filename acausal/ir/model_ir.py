"""The model that every front end produces, and that the compiler reads.

Equations stand once for each class, however many instances it has. Instances are called parts, and
are numbered in depth-first order. Vectors are already split into scalars. Expressions are graphs of
`symbolic.nodes` with the leaves of `ir.references`. `docs/architecture.md` shows an example.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices
from acausal.ir.names import Names
from acausal.ir.quantities import Declarations
from acausal.ir.source import Source
from acausal.ir.topology import Topology
from acausal.symbolic.nodes import Node
from acausal.tables.piecewise import Piecewise

DRAWING_STYLES = "rod", "line", "spring", "joint", "mass", "ground"

EnergyRole = Literal["stored", "storing", "dissipated", "supplied"]
"""Stored energy is in J. The others are powers: "storing" is the rate of a store."""


class Equality(NamedTuple):
    """`left = right`. The order of the equations does not matter."""

    left: Node
    right: Node
    source: Source
    is_discrete: bool = False
    """If true, `left` is a discrete variable, and only events may change `right`."""


class Assignment(NamedTuple):
    """Sets a discrete variable at an event, or reinitialises a state."""

    target: Node
    value: Node


class WhenClause(NamedTuple):
    """Acts at each instant at which its condition becomes true.

    The compiler sorts the assignments of all clauses of the model by what they read.
    """

    condition: Node
    assignments: tuple[Assignment, ...]
    terminations: tuple[str, ...]
    """The messages with which it ends the run."""
    source: Source


class Assertion(NamedTuple):
    """A condition that must hold throughout a run."""

    condition: Node
    message: str
    is_fatal: bool
    source: Source


@dataclass(frozen=True, eq=False)
class ConnectorType:
    """A physical domain. Only connectors of the same type can be connected."""

    name: str
    members: tuple[str, ...]
    """All its variables. A class declares them next to each other, in this order."""
    across: tuple[str, ...]
    through: tuple[str, ...]


class Connector(NamedTuple):
    """A port. Its variables are those of its class that are named `name.member`."""

    name: str
    type: ConnectorType
    power: Node | None = None
    """The power that flows in through it, if that is known."""
    unconnected: Mapping[str, Node] | None = None
    """For an optional connector: the value of each across member while nothing is connected."""
    residual: tuple[Node, ...] | None = None
    """For an overconstrained connector: what must be zero where it closes a loop with a partner."""
    constraints: tuple[Node, ...] = ()
    """The conditions on its own across members, such as the unit length of a quaternion."""


class EnergyTerm(NamedTuple):
    """A contribution to the energy balance of a part. Only the energy audit reads it."""

    role: EnergyRole
    values: tuple[Node, ...] | None
    """These are summed. None stands for whatever the balance lacks."""


class Drawing(NamedTuple):
    """A figure of an animation, with two or three coordinates for each point."""

    style: str
    points: tuple[tuple[Node, ...], ...]


@dataclass(eq=False)
class Class:
    """The declarations and the behaviour that some parts share."""

    declarations: Declarations
    instances: Indices
    starts: Mapping[str, float | Node] = field(default_factory=dict)
    """The default initial values of variables, by name."""
    connectors: Sequence[Connector] = ()
    equations: Sequence[Equality] = ()
    when_clauses: Sequence[WhenClause] = ()
    assertions: Sequence[Assertion] = ()
    links: Sequence[tuple[str, ...]] = ()
    """The roots and branches of overconstrained connectors. One name is a root, which the equations
    fix. Two names are a branch: the equations give the second connector from the first."""
    energy: Sequence[EnergyTerm] = ()
    drawings: Sequence[Drawing] = ()
    table_parameters: Mapping[int, str] = field(default_factory=dict)
    """Parameters that stand for a table, by its index. Every use of that table in an instance, or
    in a part inside it, reads the parameter. So a run can exchange them all at once."""


class Binding(NamedTuple):
    """A value, and the part from which its relative references count."""

    part: int
    value: float | Node


@dataclass(frozen=True)
class Imbalance:
    """A front end's finding that a class has too few or too many equations.

    It is reported only if the whole model turns out to be singular.
    """

    parts: Indices
    equations: int
    needed: int
    source: Source
    """The remedy, with the position to look at."""


@dataclass(eq=False)
class ModelIR:
    """A whole model, or an extension of one that drives some of its inputs in a new way.

    In an extension `names` begins with the parts of the earlier model, and expressions may refer to
    them. All other fields hold only what is new.
    """

    names: Names
    """The table of instances: the path, the declarations and the index ranges of each part."""
    topology: Topology
    """The parent of each part, and the connections between connectors."""
    classes: list[Class]
    values: Floats
    """A number for each parameter. It is NaN where a binding gives the value, or nothing does."""
    bindings: dict[int, Binding] = field(default_factory=dict)
    """Tables and formulas of other parameters, by the index of the parameter that they give."""
    signals: dict[int, int] = field(default_factory=dict)
    """For each input or output that a connection drives, the variable that it equals."""
    inputs: dict[int, Binding] = field(default_factory=dict)
    """The sources of inputs, by variable. A table stands for that table of the time. An input that
    is neither here nor in `signals` follows its own parameter."""
    initial: dict[int, Binding] = field(default_factory=dict)
    """Hard conditions at the start, by slot."""
    guess: dict[int, Binding] = field(default_factory=dict)
    tables: list[Piecewise] = field(default_factory=list)
    imbalances: list[Imbalance] = field(default_factory=list)

    @property
    def first_part(self) -> int:
        """The number of the first part that is new. It is 0 in a whole model."""
        return len(self.names.paths) - len(self.topology.paths)

    @property
    def first_parameter(self) -> int:
        """The index of the parameter with which `values` begins."""
        return self.names.parameter_count - len(self.values)

    def get_class(self, part: int) -> Class | None:
        """Return the class of a part, or None for a part of the earlier model."""
        index = part - self.first_part
        return self.classes[self.class_indices[index]] if index >= 0 else None

    @functools.cached_property
    def class_indices(self) -> Indices:
        """The position in `classes` for each new part."""
        found = np.empty(len(self.topology.paths), dtype=np.int64)
        for index, cls in enumerate(self.classes):
            found[cls.instances - self.first_part] = index
        return found
