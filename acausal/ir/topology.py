"""The parts of a model and their connections, as they were written."""

from __future__ import annotations

import itertools
import linecache
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from acausal.core.arrays import Indices, indices, mask_of
from acausal.ir.garbage import no_garbage_collection
from acausal.sparse.pattern import components

if TYPE_CHECKING:
    import networkx as nx

_LARGEST_CLIQUE = 8  # ports; the pairs of a larger connection would grow with their square

End = tuple[int, str]
"""A part, and the name of a port or variable in it."""


class Domain(NamedTuple):
    name: str
    color: str | None = None


SIGNAL = Domain("signal", "#555555")


class Place(NamedTuple):
    """A line of the modeller's code."""

    file: str
    line: int

    def __str__(self) -> str:
        text = linecache.getline(self.file, self.line).strip()[:200]
        return f"{text}  ({os.path.basename(self.file)}:{self.line})".strip()


class PortInfo(NamedTuple):
    name: str
    domain: Domain
    is_optional: bool


class Outline(NamedTuple):
    """What a kind of part shows of itself."""

    class_name: str
    ports: tuple[PortInfo, ...]
    signals: int
    """How many inputs and outputs it has."""

    @property
    def domains(self) -> tuple[Domain, ...]:
        """Those of its optional ports come last."""
        ports = sorted(self.ports, key=lambda port: port.is_optional)
        return (*dict.fromkeys(port.domain for port in ports), *[SIGNAL][: self.signals])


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
    """How many ends each connection joins. The ends follow each other in the next three."""
    end_part: Indices
    end_port: Indices
    """Counted within its part."""
    end_owner: Indices
    """The part that made the connection."""
    signals: list[tuple[End, End]]
    """Each source with an input or output that follows it."""
    places: list[Place]
    """Where each connection was made."""

    @classmethod
    def empty(cls) -> Topology:
        none = indices([])
        return cls("", [], none, [], none, {}, none, none, none, none, [], [])

    def outline(self, part: int) -> Outline:
        return self.outlines[int(self.outline_of[part])]

    def path(self, part: int, name: str) -> str:
        return f"{self.paths[part]}.{name}" if part else name

    def nets(self) -> Indices:
        """For each end, a number that all ends share which are joined, directly or not."""
        widest = self.end_port.max(initial=0) + 1
        ports, port_of = np.unique(self.end_part * widest + self.end_port, return_inverse=True)
        firsts = np.repeat(np.cumsum(self.sizes) - self.sizes, self.sizes)
        return components(port_of[firsts], port_of, len(ports))[port_of] if len(ports) else ports

    def places_joining(self, parts: Indices) -> list[Place]:
        """Where these parts, or those around them, are connected: to each other if they are."""
        is_chosen = mask_of(len(self.paths), parts[parts < len(self.paths)])
        while len(parts := np.setdiff1d(self.parents[is_chosen], [-1, *np.flatnonzero(is_chosen)])):
            is_chosen[parts] = True
        connection = np.repeat(np.arange(len(self.sizes)), self.sizes)
        counts = np.bincount(connection[is_chosen[self.end_part]], minlength=len(self.sizes))
        found = np.flatnonzero(counts >= min(2, counts.max(initial=1)))
        return list(dict.fromkeys(self.places[k] for k in found.tolist()))

    def end_ports(self) -> list[PortInfo]:
        kinds, offsets = self.outline_of[self.end_part].tolist(), self.end_port.tolist()
        return [self.outlines[kind].ports[k] for kind, k in zip(kinds, offsets, strict=True)]

    @no_garbage_collection()
    def graph(self) -> nx.MultiGraph[str]:
        import networkx as nx

        graph: nx.MultiGraph[str] = nx.MultiGraph(name=self.title)
        graph.add_nodes_from(self._nodes())
        for a, b, attributes in itertools.chain(self._port_edges(), self._signal_edges()):
            graph.add_edge(self.paths[a], self.paths[b], **attributes)
        if len(graph) > 1 and not graph.degree(""):
            graph.remove_node("")
        return graph

    def _nodes(self) -> Iterator[tuple[str, dict[str, Any]]]:
        shared = [
            {"class": outline.class_name, "domains": tuple(d.name for d in outline.domains)}
            for outline in self.outlines
        ]
        parts = zip(self.paths, self.outline_of.tolist(), self.parents.tolist(), strict=True)
        for part, (path, kind, parent) in enumerate(parts):
            own = {"parent": self.paths[parent] if part else None, "level": self.levels.get(part)}
            yield path, shared[kind] | own

    def _port_edges(self) -> Iterator[tuple[int, int, dict[str, Any]]]:
        parts, ports, nets = self.end_part.tolist(), self.end_ports(), self.nets().tolist()
        paths = [self.path(part, port.name) for part, port in zip(parts, ports, strict=True)]
        for first, last in itertools.pairwise([0, *np.cumsum(self.sizes).tolist()]):
            pairs = itertools.combinations(range(first, last), 2)
            count = None if last - first <= _LARGEST_CLIQUE else last - first - 1
            for a, b in itertools.islice(pairs, count):
                domain, ends = ports[a].domain.name, (paths[a], paths[b])
                yield parts[a], parts[b], {"domain": domain, "ports": ends, "net": nets[a]}

    def _signal_edges(self) -> Iterator[tuple[int, int, dict[str, Any]]]:
        for source, sink in self.signals:
            ends = self.path(*source), self.path(*sink)
            yield source[0], sink[0], {"domain": SIGNAL.name, "ports": ends, "net": None}
