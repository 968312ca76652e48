"""What a diagram shows: a box for each part, subsystem or array, and the wires between them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Mask
from acausal.core.errors import ModelError, did_you_mean
from acausal.core.patterns import pattern_expression
from acausal.ir.garbage import no_garbage_collection
from acausal.ir.topology import SIGNAL, Domain, End, Topology

_LONGEST_ARRAY = 8
_MOST_BOXES = 60
_MOST_EXPANDED = 150
_MOST_WIRES = 250
_INDEX, _DIGITS = re.compile(r"\[[^\]]*\]"), re.compile(r"\d+")

Pin = tuple[int, str]
"""A box, and the name of a port or variable in it."""


@dataclass
class Box:
    name: str
    caption: str
    domain: Domain | None
    count: int = 1
    is_folded: bool = False
    within: str = ""
    """The expanded subsystem that holds it."""
    ports: dict[str, Domain] = field(default_factory=dict)
    open_ports: list[str] = field(default_factory=list)


class Wire(NamedTuple):
    """A signal runs from its first pin to the others."""

    domain: Domain
    pins: tuple[Pin, ...]
    is_bundle: bool = False


@no_garbage_collection()
def folded(topology: Topology, expand: Sequence[str]) -> tuple[list[Box], list[Wire]]:
    view = _View(topology, expand)
    wires = [*view.port_wires(), *view.signal_wires()]
    return view.boxes, wires


class _View:
    def __init__(self, topology: Topology, expand: Sequence[str]) -> None:
        self._topology, self._parents = topology, _holders(topology)
        self._subsystems = {0, *self._parents}
        self._opened, self._singled = _chosen(topology.paths, self._parents, expand)
        self._shown_as = list(range(len(self._parents)))
        for part, parent in enumerate(self._parents):
            if part and parent not in self._opened:
                self._shown_as[part] = self._shown_as[parent]
        self._passing = self._passing_ends()
        self.boxes: list[Box] = []
        self._box_of: dict[int, int] = {}
        self._terminals: dict[str, int] = {}
        for name, parts in self._groups(self._shown_parts()).items():
            self._box_of |= dict.fromkeys(parts, len(self.boxes))
            self.boxes.append(self._box(name, parts))
        for port in topology.outline(0).ports:
            if not port.is_optional:
                self._pin((0, port.name), port.domain)

    def port_wires(self) -> list[Wire]:
        topology, nets = self._topology, defaultdict[tuple[int, Domain], list[Pin]](list)
        shown = np.flatnonzero(np.isin(topology.end_owner, list(self._opened)) | self._reaching())
        parts, ports, labels = topology.end_part.tolist(), topology.end_ports(), topology.nets()
        for end, net in zip(shown.tolist(), labels[shown].tolist(), strict=True):
            if pin := self._pin((parts[end], ports[end].name), ports[end].domain):
                nets[net, ports[end].domain].append(pin)
        wires = [Wire(domain, tuple(dict.fromkeys(pins))) for (_, domain), pins in nets.items()]
        self._close_ports({pin for wire in wires for pin in wire.pins})
        return _bundled([wire for wire in wires if len(wire.pins) > 1], self.boxes)

    def signal_wires(self) -> list[Wire]:
        feeds = defaultdict[End, list[End]](list)
        for source, sink in self._topology.signals:
            feeds[sink].append(source)
        sinks = defaultdict[Pin, dict[Pin, None]](dict)
        for sink in feeds:
            for source in self._origins(sink, feeds):
                shown = self._shown_as[sink[0]]
                is_inner = shown == self._shown_as[source[0]] and shown in self._subsystems
                if not is_inner and (to := self._pin(sink, SIGNAL)):
                    sinks[self._pin(source, SIGNAL) or to][to] = None
        return [
            Wire(SIGNAL, (source, *others))
            for source, pins in sinks.items()
            if (others := [pin for pin in pins if pin != source])
        ]

    def _origins(self, sink: End, feeds: dict[End, list[End]]) -> Iterator[End]:
        """Follow a signal back through the borders of expanded subsystems."""
        waiting = list(feeds[sink])
        for end in waiting:
            if end[0] and end in self._passing:
                waiting += [source for source in feeds[end] if source not in waiting]
            else:
                yield end

    def _reaching(self) -> Mask:
        """The ends of connections that a folded part makes to something outside itself."""
        topology, shown_as = self._topology, np.array(self._shown_as)
        connection = np.repeat(np.arange(len(topology.sizes)), topology.sizes)
        leaves = shown_as[topology.end_part] != shown_as[topology.end_owner]
        return np.isin(connection, connection[leaves])

    def _passing_ends(self) -> set[End]:
        """The ports and signals of expanded subsystems that only lead on to other parts."""
        topology = self._topology
        is_own = (topology.end_part == topology.end_owner) & (topology.end_part > 0)
        ends = zip(topology.end_part[is_own].tolist(), topology.end_port[is_own], strict=True)
        ports = {(part, topology.outline(part).ports[k].name) for part, k in ends}
        relays = {a for a, _ in topology.signals} & {b for _, b in topology.signals}
        return {end for end in ports | relays if end[0] in self._opened}

    def _shown_parts(self) -> list[int]:
        """An expanded subsystem keeps a box if something ends at the subsystem itself."""
        topology = self._topology
        ends = [end for signal in topology.signals for end in signal]
        ends += [(k, port.name) for k in self._opened for port in topology.outline(k).ports]
        kept = {end[0] for end in ends if end[0] and end not in self._passing}
        shown = [part for part, box in enumerate(self._shown_as) if part == box]
        return [part for part in shown if part not in self._opened or part in kept] or [0]

    def _groups(self, parts: list[int]) -> dict[str, list[int]]:
        """Summarise no more than is needed to keep the picture small."""
        paths = self._topology.paths
        ways: list[tuple[Callable[[int], str], int]] = [
            (lambda part: _INDEX.sub("[*]", paths[part]), _LONGEST_ARRAY),
            (lambda part: _INDEX.sub("[*]", paths[part]), 1),
            (lambda part: _DIGITS.sub("*", _INDEX.sub("[*]", paths[part])), 1),
            (lambda part: f"all of {self._topology.outline(part).class_name}", 1),
        ]
        for name_of, most in ways:
            names = [paths[part] if part in self._singled else name_of(part) for part in parts]
            counts, groups = Counter(names), defaultdict[str, list[int]](list)
            for part, name in zip(parts, names, strict=True):
                groups[name if counts[name] > most else paths[part]].append(part)
            if len(groups) - len(self._singled) <= _MOST_BOXES:
                break
        return groups

    def _box(self, name: str, parts: list[int]) -> Box:
        topology, first = self._topology, parts[0]
        outlines = [topology.outlines[k] for k in np.unique(topology.outline_of[parts])]
        caption = ", ".join(dict.fromkeys(outline.class_name for outline in outlines))
        levels = dict.fromkeys(topology.levels[k] for k in parts if k in topology.levels)
        ports = [port for outline in outlines for port in outline.ports]
        holder = first if first in self._opened else self._parents[first]
        return Box(
            name or topology.title,
            f"{len(parts):,} × " * (len(parts) > 1)
            + caption
            + f" ({', '.join(levels)})" * any(levels),
            next(iter(outlines[0].domains), None),
            len(parts),
            is_folded=first in self._subsystems and first not in self._opened,
            within=_INDEX.sub("[*]", topology.paths[holder]),
            ports={port.name: port.domain for port in ports},
            open_ports=[
                port.name
                for port in ports
                if not port.is_optional
                and len(parts) == 1
                and (first, port.name) not in self._passing
            ],
        )

    def _pin(self, end: End, domain: Domain) -> Pin | None:
        part, name = end
        if part == 0 and 0 not in self._box_of:
            return self._terminal(name.partition(".")[0], domain), ""
        if end in self._passing:
            return None
        shown, paths = self._shown_as[part], self._topology.paths
        if shown != part:
            name = f"{paths[part][len(paths[shown]) + 1 :]}.{name}"
        return self._box_of[shown], _INDEX.sub("[*]", name) if self._is_wide(shown) else name

    def _is_wide(self, part: int) -> bool:
        """Whether it has too many ports or inputs to give each a wire."""
        outline = self._topology.outline(part)
        return len(outline.ports) + outline.signals > 2 * _LONGEST_ARRAY

    def _terminal(self, name: str, domain: Domain) -> int:
        """A box for a port, input or variable of the model itself."""
        name = _INDEX.sub("[*]", name) if self._is_wide(0) else name
        if name not in self._terminals:
            self._terminals[name] = len(self.boxes)
            self.boxes.append(Box(name, "", domain))
        return self._terminals[name]

    def _close_ports(self, pins: set[Pin]) -> None:
        for index, box in enumerate(self.boxes):
            box.open_ports = [
                name
                for name in box.open_ports
                if not {(index, name), (index, _INDEX.sub("[*]", name))} & pins
            ][:_LONGEST_ARRAY]


def _holders(topology: Topology) -> list[int]:
    """For each part, what it is folded into. A block that an input was given stands beside it."""
    holders: list[int] = topology.parents.tolist()
    for (source, _), sink in topology.signals:
        if sink[0] and topology.paths[source] == topology.path(*sink).removesuffix("[0]"):
            holders[source] = holders[sink[0]]
    return holders


def _chosen(
    paths: list[str], holders: list[int], expand: Sequence[str]
) -> tuple[set[int], set[int]]:
    """The subsystems to open, and the parts that get boxes of their own."""
    subsystems, opened, singled = set(holders), {0}, set[int]()
    part_at = {path: part for part, path in enumerate(paths)} if expand else {}
    for name in expand:
        fits = pattern_expression(name).fullmatch if name not in part_at else None
        named = [part_at[path] for path in filter(fits, paths)] if fits else [part_at[name]]
        entries = [] if named else [part_at[path] for path in paths if _is_entry(path, name)]
        if not named and not entries:
            hint = did_you_mean(name, dict.fromkeys(p.partition("[")[0] for p in paths[1:]))
            raise ModelError(f"In expand=: {name!r} names no part.{hint}")
        singled.update(entries, set() if fits else set(named) - subsystems)
        opened.update(subsystems.intersection(named))
        for part in (*named, *entries):
            while part and (part := holders[part]) not in opened:
                opened.add(part)
    if len(singled) > _MOST_EXPANDED:
        raise ModelError(
            f"expand= asks for {len(singled):,} separate boxes, and a diagram has room for "
            f"{_MOST_EXPANDED}. Name fewer, such as {paths[min(singled)]!r}, or use graph()."
        )
    return opened, singled


def _is_entry(path: str, array: str) -> bool:
    return path.startswith(array + "[") and not _INDEX.sub("", path[len(array) :])


def _bundled(wires: list[Wire], boxes: list[Box]) -> list[Wire]:
    """The many nets within arrays become one wire of each kind.

    A net at the edge of an array is a typical one with pins missing, and is taken as one of them.
    What else it joins, such as a heater in a corner, is wired to its first pin in an array.
    """
    counts = Counter(frozenset(wire.pins) for wire in wires)
    distinct = {frozenset(wire.pins): wire for wire in wires}
    arrayed = {
        key: [p for p in wire.pins if boxes[p[0]].count > 1] for key, wire in distinct.items()
    }
    if len(distinct) > _MOST_WIRES:
        return _merged(list(distinct.values()), boxes)
    kept: list[Wire] = []
    for key in sorted(distinct, key=lambda key: (-len(arrayed[key]), -counts[key])):
        own, single = arrayed[key], [pin for pin in distinct[key].pins if pin not in arrayed[key]]
        if not (own and any(wire.is_bundle and set(own) <= set(wire.pins) for wire in kept)):
            kept.append(distinct[key]._replace(is_bundle=counts[key] > 1))
        elif single:
            kept.append(distinct[key]._replace(pins=(*single, own[0])))
    return kept


def _merged(wires: list[Wire], boxes: list[Box]) -> list[Wire]:
    """Arrays that are wired with no pattern get one bundle for each domain."""
    plain, pins = [], defaultdict[Domain, dict[Pin, None]](dict)
    for wire in wires:
        if any(boxes[box].count > 1 for box, _ in wire.pins):
            pins[wire.domain] |= dict.fromkeys(wire.pins)
        else:
            plain.append(wire)
    return plain + [Wire(domain, tuple(own), is_bundle=True) for domain, own in pins.items()]
