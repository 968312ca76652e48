"""The tree of parts and the connections between them.

This is known before any equation is read, so even a faulty model has a graph and a diagram.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from acausal.core.arrays import Indices, indices, mask_of
from acausal.ir.source import Source
from acausal.sparse.pattern import label_components

if TYPE_CHECKING:
    import networkx as nx

_MAX_CLIQUE = 8  # ports; the pairs of a larger connection would grow with their square

End = tuple[int, str]
"""A part, and the name of a port or variable in it."""


class Domain(NamedTuple):
    """The name and the colour of a physical domain in graphs and diagrams."""

    name: str
    color: str | None = None


SIGNAL = Domain("signal", "#555555")


class PortInfo(NamedTuple):
    name: str
    domain: Domain
    is_optional: bool


class Outline(NamedTuple):
    """The name and the ports of a class."""

    class_name: str
    ports: tuple[PortInfo, ...]
    signals: int
    """The number of its inputs and outputs."""

    @property
    def domains(self) -> tuple[Domain, ...]:
        """The domains of its ports. Those of optional ports come later, and signals last."""
        ports = sorted(self.ports, key=lambda port: port.is_optional)
        physical = tuple(dict.fromkeys(port.domain for port in ports))
        return (*physical, SIGNAL) if self.signals else physical


@dataclass(frozen=True, eq=False)
class Topology:
    """Part 0 is the model itself, and a part comes after its parent."""

    title: str
    paths: list[str]
    parents: Indices
    outlines: list[Outline]
    outline_of: Indices
    levels: Mapping[int, str]
    """For each part that is the active level of a `Variants`, the name of that level."""

    sizes: Indices
    """The number of ports that each connection joins. The next three arrays list these ends."""
    end_part: Indices
    end_port: Indices
    """The position among the ports of its part."""
    end_owner: Indices
    """The part that made the connection."""
    signals: list[tuple[End, End]]
    """The arrows of a diagram: each source with an input or output that depends on it."""
    places: list[Source]
    """Where each connection was made."""

    @classmethod
    def empty(cls) -> Topology:
        none = indices([])
        return cls("", [], none, [], none, {}, none, none, none, none, [], [])

    def outline(self, part: int) -> Outline:
        return self.outlines[int(self.outline_of[part])]

    def path(self, part: int, name: str) -> str:
        return f"{self.paths[part]}.{name}" if part else name

    def label_nets(self) -> Indices:
        """Return a number for each end. Ends that are joined, directly or not, share it."""
        widest = self.end_port.max(initial=0) + 1
        ports, port_of = np.unique(self.end_part * widest + self.end_port, return_inverse=True)
        firsts = np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)
        return label_components(port_of[firsts], port_of, len(ports))[port_of]

    def find_connecting_lines(self, parts: Indices) -> list[Source]:
        """Return the lines that connect these parts, or their parents, to each other.

        If there are none, return the lines that connect them to anything.
        """
        is_chosen = mask_of(len(self.paths), parts[parts < len(self.paths)])
        while len(parts := np.setdiff1d(self.parents[is_chosen], [-1, *np.flatnonzero(is_chosen)])):
            is_chosen[parts] = True
        connection = np.repeat(np.arange(len(self.sizes)), self.sizes)
        counts = np.bincount(connection[is_chosen[self.end_part]], minlength=len(self.sizes))
        found = np.flatnonzero(counts >= min(2, counts.max(initial=1)))
        return list(dict.fromkeys(self.places[k] for k in found.tolist()))

    def list_end_ports(self) -> list[PortInfo]:
        outlines, offsets = self.outline_of[self.end_part].tolist(), self.end_port.tolist()
        return [self.outlines[n].ports[k] for n, k in zip(outlines, offsets, strict=True)]

    def build_graph(self) -> nx.MultiGraph[str]:
        import networkx as nx

        graph: nx.MultiGraph[str] = nx.MultiGraph(name=self.title)
        graph.add_nodes_from(self._list_nodes())
        for a, b, attributes in self._list_edges():
            graph.add_edge(self.paths[a], self.paths[b], **attributes)
        if len(graph) > 1 and not graph.degree(""):
            graph.remove_node("")
        return graph

    def _list_nodes(self) -> Iterator[tuple[str, dict[str, Any]]]:
        shared = [
            {"class": outline.class_name, "domains": tuple(d.name for d in outline.domains)}
            for outline in self.outlines
        ]
        parts = zip(self.paths, self.outline_of.tolist(), self.parents.tolist(), strict=True)
        for part, (path, outline, parent) in enumerate(parts):
            own = {"parent": self.paths[parent] if part else None, "level": self.levels.get(part)}
            yield path, shared[outline] | own

    def _list_edges(self) -> Iterator[tuple[int, int, dict[str, Any]]]:
        parts, ports = self.end_part.tolist(), self.list_end_ports()
        nets = self.label_nets().tolist()
        paths = [self.path(part, port.name) for part, port in zip(parts, ports, strict=True)]
        for first, last in itertools.pairwise([0, *np.cumsum(self.sizes).tolist()]):
            pairs = itertools.combinations(range(first, last), 2)
            count = None if last - first <= _MAX_CLIQUE else last - first - 1
            for a, b in itertools.islice(pairs, count):
                domain, ends = ports[a].domain.name, (paths[a], paths[b])
                yield parts[a], parts[b], {"domain": domain, "ports": ends, "net": nets[a]}
        for source, sink in self.signals:
            ends = self.path(*source), self.path(*sink)
            yield source[0], sink[0], {"domain": SIGNAL.name, "ports": ends, "net": None}
