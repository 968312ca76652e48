"""Cuts the loops among overconstrained connectors (Otter, Elmqvist and Mattsson, 2003).

Around a loop, equal across variables would be more equations than there are flows to satisfy them.
So a spanning forest keeps its connections. Each other connection gets the connector's residual
instead, which is one loop constraint for each flow.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acausal.compiler.flat.flat_model import Mechanism
from acausal.compiler.lowering.behaviour import EquationLowering
from acausal.compiler.lowering.builder import FlatBuilder
from acausal.compiler.lowering.connection_sets import ConnectionSets
from acausal.compiler.lowering.scope import INSTANCE
from acausal.core.arrays import indices
from acausal.core.errors import ModelError
from acausal.ir.model_ir import Connector
from acausal.ir.references import Reference, refer_to, refer_to_partner
from acausal.ir.source import Source
from acausal.ir.topology import End
from acausal.symbolic import nodes

_GROUND = 0
"""The number of the body that holds all roots."""


class _Body(NamedTuple):
    """The connectors of a part that its branches hold together."""

    ends: list[End]
    part: int


class SpanningForest:
    """A forest in the graph whose vertices are the bodies and the nodes at which they meet."""

    def __init__(self, builder: FlatBuilder, sets: ConnectionSets) -> None:
        self._builder, self._sets = builder, sets
        self._node_of = sets.label_overconstrained()
        self._bodies = [_Body([], part=-1)]
        for cls in [cls for cls in builder.model.classes if cls.links]:
            roots, *others = _group_linked(cls.links)
            for part in cls.instances.tolist():
                self._bodies[_GROUND].ends.extend((part, name) for name in roots)
                self._bodies += [_Body([(part, name) for name in own], part) for own in others]
        self._bodies_at: dict[int, list[tuple[int, End]]] = {}
        for number, body in enumerate(self._bodies):
            for end in body.ends:
                self._bodies_at.setdefault(self._node_of[end], []).append((number, end))
        self._parent_of_node: dict[int, tuple[int, End]] = {}
        self._parent_of_body: dict[int, int] = {}
        self._cuts: list[tuple[int, End]] = []

    def cut_loops(self) -> Mechanism:
        """Add the loop constraints, and the constraints of the roots that are free."""
        if not self._node_of:
            return self._builder.base.mechanism
        seen: set[int] = set()
        for number, body in enumerate(self._bodies):
            if number not in seen:
                self._grow_tree(number, seen)
                if number != _GROUND:
                    self._constrain(body.ends[0])
        lone = {node: end for end, node in self._node_of.items() if node not in self._bodies_at}
        for end in lone.values():
            self._constrain(end)
        lines = [(*each, k) for k, (_, end) in enumerate(self._cuts) for each in self._close(end)]
        poses = [
            self._builder.names.locate_variable(part, f"{name}.{member}")
            for part, name in self._node_of
            for member in self._find_connector((part, name))[1].type.across
        ]
        parts = indices(sorted({part for part, _ in self._node_of}))
        rows, gaps, reactions, loop_of = indices(lines).reshape(-1, 4).T
        loops = tuple(self._trace_loop(*cut) for cut in self._cuts)
        return Mechanism(parts, indices(poses), rows, gaps, reactions, loop_of, loops)

    def _grow_tree(self, root: int, seen: set[int]) -> None:
        """Search breadth first. Branches are followed forwards if possible, as they are written."""
        forward: deque[tuple[int, End | None]] = deque([(root, None)])
        backward: deque[tuple[int, End | None]] = deque()
        while forward or backward:
            number, entry = (forward or backward).popleft()
            if number in seen:
                continue
            seen.add(number)
            if entry is not None:
                self._parent_of_body[number] = self._node_of[entry]
            for end in [end for end in self._bodies[number].ends if end != entry]:
                node = self._node_of[end]
                if node in self._parent_of_node:
                    self._cuts.append((number, end))
                    continue
                self._parent_of_node[node] = number, end
                for other, own in self._bodies_at[node]:
                    is_forward = own == self._bodies[other].ends[0]
                    (forward if is_forward else backward).append((other, own))

    def _trace_loop(self, body: int, end: End) -> tuple[int, ...]:
        """Return the parts along the loop that is cut at this end."""
        one = list(self._climb_from(body))
        other = list(self._climb_from(self._parent_of_node[self._node_of[end]][0]))
        bodies = [*(k for k in one[::-1] if k not in other), *(k for k in other if k not in one)]
        return tuple(self._bodies[k].part for k in bodies if k != _GROUND) or (end[0],)

    def _climb_from(self, body: int) -> Iterator[int]:
        yield body
        while body in self._parent_of_body:
            yield (body := self._parent_of_node[self._parent_of_body[body]][0])

    def _constrain(self, end: End) -> None:
        """Keep the across variables of a free root on their manifold, since nothing else does."""
        lowering = EquationLowering(self._builder, end[0])
        source = self._builder.number_source(Source(f"{end[1]} keeps to its constraints"))
        for constraint in self._find_connector(end)[1].constraints:
            lowering.add_equation(constraint, source)

    def _close(self, end: End) -> Iterator[tuple[int, int, int]]:
        """Add the loop constraints at a cut. Yield the row, the gap and the reaction of each."""
        (part, name), (position, connector) = end, self._find_connector(end)
        residuals, flows = connector.residual or (), connector.type.through
        if len(residuals) != len(flows):
            raise ModelError(
                f"residual() of {connector.type.name} must give a value for each of its "
                f"{len(flows)} through variables, and gives {len(residuals)}."
            )
        self._sets.detach(part, position)
        other, other_name = self._parent_of_node[self._node_of[end]][1]
        partner = {
            refer_to_partner(member): refer_to(
                Reference(other, f"{other_name}.{member}", is_parameter=False, is_relative=False)
            )
            for member in connector.type.members
        }
        lowering = EquationLowering(self._builder, part)
        scope = lowering.scope
        source = self._builder.number_source(Source(f"the loop closes at {name}"))
        for residual, flow in zip(residuals, flows, strict=True):
            text = f"gap along {INSTANCE}{name}.{flow}"
            gap = scope.add_auxiliary(nodes.substitute(residual, partner), source, text)
            row = lowering.add_equation(gap, source)
            reaction = self._builder.names.locate_variable(part, f"{name}.{flow}")
            yield int(row), int(scope.find_column(gap)), reaction

    def _find_connector(self, end: End) -> tuple[int, Connector]:
        cls = self._builder.model.get_class(end[0])
        assert cls is not None
        return next((k, each) for k, each in enumerate(cls.connectors) if each.name == end[1])


def _group_linked(links: Sequence[tuple[str, ...]]) -> list[list[str]]:
    """Return the sets of connectors that the links hold together. The first has all roots."""
    groups: list[list[str]] = [[]]
    for link in links:
        is_root = len(link) == 1
        touched = [k for k, own in enumerate(groups) if {*own} & {*link} or (is_root and k == 0)]
        merged = list(dict.fromkeys([*(name for k in touched for name in groups[k]), *link]))
        if touched:
            groups[touched[0]] = merged
            groups = [own for k, own in enumerate(groups) if k not in touched[1:]]
        else:
            groups.append(merged)
    return groups
