"""Cuts the loops that links make between overdetermined ports (Otter, Elmqvist, Mattsson 2003).

Around a loop, equal across variables would be more equations than there are flows to keep them.
So a spanning forest keeps its connections, and each other one gets the port's `residual` instead.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from acausal.compiler.flat.mechanism import Mechanism
from acausal.compiler.flat.model import Source
from acausal.core.arrays import indices
from acausal.core.errors import ModelError
from acausal.frontends.python.assembly import Assembly, Scope
from acausal.frontends.python.connections import Connections
from acausal.frontends.python.language.expressions import as_array, as_expression
from acausal.frontends.python.language.ports import Across, Port, Through
from acausal.frontends.python.surroundings import Link
from acausal.frontends.python.translation.part_classes import Kind, bound_port
from acausal.symbolic.nodes import Node

Place = tuple[int, str]
"""A part, and the name of one of its ports."""

_GROUND = -1


class _Member(NamedTuple):
    """The ports of a part that its links hold together; or those that anchors hold."""

    ports: list[Place]
    part: int


class Forest:
    def __init__(
        self, assembly: Assembly, connections: Connections, links: Mapping[Kind, list[Link]]
    ) -> None:
        self._assembly, self._connections = assembly, connections
        self._node_of = connections.overdetermined_nodes()
        self._members = [_Member([], _GROUND)]
        for kind, own in links.items():
            self._add_members(kind, own)
        self._at: dict[int, list[tuple[int, Place]]] = {}
        """For each node, the members that reach it, with their ports."""
        for number, member in enumerate(self._members):
            for place in member.ports:
                self._at.setdefault(self._node_of[place], []).append((number, place))
        self._entered_by: dict[int, tuple[int, Place]] = {}
        """For each node of the forest, its parent and the port of that."""
        self._hangs_on: dict[int, int] = {}
        """For each member but the roots, its parent node."""
        self._cuts: list[tuple[int, Place]] = []

    def is_lone(self, place: Place) -> int | None:
        """The node of the port, if no link or anchor reaches it."""
        node = self._node_of.get(place)
        return None if node in self._at else node

    def cut(self) -> Mechanism:
        """Add the equations of the roots and of the cuts."""
        if not self._node_of:
            return self._assembly.base.mechanism
        seen: set[int] = set()
        for number, member in enumerate(self._members):
            if number not in seen:
                self._grow(number, seen)
                if member.part != _GROUND:
                    self._constrain(member.ports[0])
        lone = {node: place for place, node in self._node_of.items() if node not in self._at}
        for place in lone.values():
            self._constrain(place)
        closures = [(*each, k) for k, cut in enumerate(self._cuts) for each in self._close(cut[1])]
        poses = [v for place in self._node_of for v in self._variables(place, Across)]
        parts = indices(sorted({part for part, _ in self._node_of}))
        rows, gaps, reactions, loop_of = indices(closures).reshape(-1, 4).T
        loops = tuple(map(self._loop, self._cuts))
        return Mechanism(parts, indices(poses), rows, gaps, reactions, loop_of, loops)

    def _add_members(self, kind: Kind, links: list[Link]) -> None:
        hierarchy = self._assembly.hierarchy
        is_passed_on = dict(
            zip(kind.ports, self._connections.is_connected_within(kind), strict=True)
        )
        groups: list[list[str]] = [[]]  # the first is anchored
        for link in links:
            found = [
                hierarchy.locate(port._part or port, port._name * bool(port._part))
                for port in link._ports
            ]
            names = [place[1] for place in found if place and place[0] == kind.instances[0]]
            if len(names) < len(found) or any(map(is_passed_on.get, names)):
                raise ModelError(
                    f"{kind.cls.__name__} can link or anchor only ports of its own that it does "
                    "not connect within itself."
                )
            touched = [g for g in groups if {*g} & {*names} or (link._is_anchor and g is groups[0])]
            groups += [] if touched else (touched := [[]])
            touched[0][:] = dict.fromkeys([*(name for g in touched for name in g), *names])
            groups = [g for g in groups if not any(g is other for other in touched[1:])]
        for part in kind.instances:
            self._members[0].ports.extend((part, name) for name in groups[0])
            self._members += [_Member([(part, name) for name in g], part) for g in groups[1:]]

    def _grow(self, root: int, seen: set[int]) -> None:
        """Links are followed from their first port if they can be: that is how they are written."""
        waiting: deque[tuple[int, Place | None]] = deque([(root, None)])
        backward: deque[tuple[int, Place | None]] = deque()
        while waiting or backward:
            number, entry = (waiting or backward).popleft()
            if number in seen:
                continue
            seen.add(number)
            if entry is not None:
                self._hangs_on[number] = self._node_of[entry]
            for place in [place for place in self._members[number].ports if place != entry]:
                node = self._node_of[place]
                if node in self._entered_by:
                    self._cuts.append((number, place))
                    continue
                self._entered_by[node] = number, place
                for other, own in self._at[node]:
                    is_forward = own == self._members[other].ports[0]
                    (waiting if is_forward else backward).append((other, own))

    def _loop(self, cut: tuple[int, Place]) -> tuple[int, ...]:
        one, other = (
            list(self._up_from(number))
            for number in (cut[0], self._entered_by[self._node_of[cut[1]]][0])
        )
        members = [*(k for k in one[::-1] if k not in other), *(k for k in other if k not in one)]
        return tuple(self._members[k].part for k in members if k) or (cut[1][0],)

    def _up_from(self, number: int) -> Iterator[int]:
        yield number
        while number in self._hangs_on:
            yield (number := self._entered_by[self._hangs_on[number]][0])

    def _constrain(self, place: Place) -> None:
        """Nothing else keeps the across variables of a free root to their manifold."""
        port, scope = self._port(place), Scope(self._assembly, place[0])
        source = self._assembly.source_number(Source(f"{place[1]} keeps to its constraints"))
        for constraint in _nodes(port.constraints() if hasattr(type(port), "constraints") else []):
            scope.add_equation(constraint, source)

    def _close(self, place: Place) -> Iterator[tuple[int, int, int]]:
        """The row, the gap and the reaction of each closure."""
        assembly, port = self._assembly, self._port(place)
        self._connections.detach(*place)
        residuals = _nodes(port.residual(self._port(self._entered_by[self._node_of[place]][1])))
        flows = port._names_of(Through)
        if len(residuals) != len(flows):
            raise ModelError(
                f"residual() of {type(port).__name__} must give a value for each of its "
                f"{len(flows)} through variables, and gives {len(residuals)}."
            )
        scope = Scope(assembly, place[0])
        source = assembly.source_number(Source(f"the loop closes at {place[1]}"))
        reactions = self._variables(place, Through)
        for residual, flow, reaction in zip(residuals, flows, reactions, strict=True):
            gap = scope.named_helper(residual, source, f"{place[1]}.{flow}", "gap along")
            yield int(scope.add_equation(gap, source)), int(scope.column_of(gap)), reaction

    def _port(self, place: Place) -> Port:
        hierarchy, index = self._assembly.hierarchy, place[0] - self._assembly.hierarchy.first
        return bound_port(hierarchy.parts[index], place[1])

    def _variables(self, place: Place, role: type) -> list[int]:
        scope, names = Scope(self._assembly, place[0]), self._port(place)._names_of(role)
        return [int(scope.own_variable(f"{place[1]}.{name}")) for name in names]


def _nodes(values: object) -> list[Node]:
    return [as_expression(each)._node for each in as_array(values).flat]
