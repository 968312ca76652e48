"""Folds the topology of a model into the boxes and wires of a diagram.

A subsystem is one box unless it is expanded. Large arrays become one stacked box, and their
connections become bundles.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from acausal.core.arrays import Mask
from acausal.core.errors import ModelError, did_you_mean
from acausal.core.name_matching import compile_pattern
from acausal.ir.topology import SIGNAL, Domain, End, Topology
from acausal.plotting.diagram.elements import Box, Diagram, DomainStyle, Terminal, Wire

_MAX_UNSTACKED = 8  # entries of an array
_MAX_BOXES = 60
_MAX_EXPANDED = 150
_MAX_WIRES = 250
_INDEX, _DIGITS = re.compile(r"\[[^\]]*\]"), re.compile(r"\d+")


def fold_topology(topology: Topology, expand: Sequence[str] = ()) -> Diagram:
    """Return the diagram of a model. `expand` has the paths or patterns of the parts to open."""
    folder = _Folder(topology, expand)
    wires = [*folder.make_port_wires(), *folder.make_signal_wires()]
    return Diagram(topology.title, folder.boxes, wires)


class _Folder:
    """Assigns a box to each part, and then maps each connection to the terminals of those boxes."""

    def __init__(self, topology: Topology, expand: Sequence[str]) -> None:
        self._topology, self._parents = topology, _find_parents(topology)
        self._subsystems = {0, *self._parents}
        self._opened, self._unstacked = _resolve_expand(topology.paths, self._parents, expand)
        # A part inside a folded subsystem is shown as that subsystem.
        self._shown_as = list(range(len(self._parents)))
        for part, parent in enumerate(self._parents):
            if part and parent not in self._opened:
                self._shown_as[part] = self._shown_as[parent]
        self._pass_through = self._find_pass_through_ends()
        self.boxes: list[Box] = []
        self._box_of_part: dict[int, int] = {}
        self._box_of_model_port: dict[str, int] = {}
        for name, parts in self._stack_parts(self._find_shown_parts()).items():
            self._box_of_part |= dict.fromkeys(parts, len(self.boxes))
            self.boxes.append(self._make_box(name, parts))
        for port in topology.outline(0).ports:
            if not port.is_optional:  # it gets a box even if nothing is connected to it
                self._find_terminal((0, port.name), port.domain)

    def make_port_wires(self) -> list[Wire]:
        """Return a wire for each visible net, and take its ports off the boxes' open ports."""
        topology, nets = self._topology, defaultdict[tuple[int, Domain], list[Terminal]](list)
        is_visible = np.isin(topology.end_owner, list(self._opened)) | self._find_escaping_ends()
        visible = np.flatnonzero(is_visible)
        parts, ports = topology.end_part.tolist(), topology.list_end_ports()
        for end, net in zip(visible.tolist(), topology.label_nets()[visible].tolist(), strict=True):
            if terminal := self._find_terminal((parts[end], ports[end].name), ports[end].domain):
                nets[net, ports[end].domain].append(terminal)
        wired = {terminal for terminals in nets.values() for terminal in terminals}
        for k, box in enumerate(self.boxes):
            unwired = [name for name in box.open_ports if not {(k, name), (k, _star(name))} & wired]
            box.open_ports = unwired[:_MAX_UNSTACKED]
        wires = [Wire(domain, tuple(dict.fromkeys(own))) for (_, domain), own in nets.items()]
        return _bundle_wires([wire for wire in wires if len(wire.terminals) > 1], self.boxes)

    def make_signal_wires(self) -> list[Wire]:
        """Return a wire from each visible source to all the inputs that it feeds."""
        sources = defaultdict[End, list[End]](list)
        for source, sink in self._topology.signals:
            sources[sink].append(source)
        sinks = defaultdict[Terminal, dict[Terminal, None]](dict)
        for sink in sources:
            for source in self._trace_signal(sink, sources):
                shown = self._shown_as[sink[0]]
                is_hidden = shown == self._shown_as[source[0]] and shown in self._subsystems
                if not is_hidden and (target := self._find_terminal(sink, SIGNAL)):
                    sinks[self._find_terminal(source, SIGNAL) or target][target] = None
        return [
            Wire(SIGNAL, (origin, *others), is_signal=True)
            for origin, targets in sinks.items()
            if (others := [target for target in targets if target != origin])
        ]

    def _trace_signal(self, sink: End, sources: dict[End, list[End]]) -> Iterator[End]:
        """Yield the sources of a signal, followed back through the borders of opened subsystems."""
        waiting = list(sources[sink])
        for end in waiting:
            if end[0] and end in self._pass_through:
                waiting += [source for source in sources[end] if source not in waiting]
            else:
                yield end

    def _find_escaping_ends(self) -> Mask:
        """Mark the ends of connections that a folded subsystem makes to a part outside it."""
        topology, shown_as = self._topology, np.array(self._shown_as)
        connection = np.repeat(np.arange(len(topology.sizes)), topology.sizes)
        is_outside = shown_as[topology.end_part] != shown_as[topology.end_owner]
        return np.isin(connection, connection[is_outside])

    def _find_pass_through_ends(self) -> set[End]:
        """Return the ports and signals of opened subsystems that only lead on to other parts."""
        topology = self._topology
        is_own = (topology.end_part == topology.end_owner) & (topology.end_part > 0)
        ends = zip(topology.end_part[is_own].tolist(), topology.end_port[is_own], strict=True)
        ports = {(part, topology.outline(part).ports[k].name) for part, k in ends}
        relays = {a for a, _ in topology.signals} & {b for _, b in topology.signals}
        return {end for end in ports | relays if end[0] in self._opened}

    def _find_shown_parts(self) -> list[int]:
        """Return the parts that need a box. An opened subsystem does if a wire ends at it."""
        topology = self._topology
        ends = [end for signal in topology.signals for end in signal]
        ends += [(k, port.name) for k in self._opened for port in topology.outline(k).ports]
        wired = {end[0] for end in ends if end[0] and end not in self._pass_through}
        shown = [part for part, box in enumerate(self._shown_as) if part == box]
        return [part for part in shown if part not in self._opened or part in wired] or [0]

    def _stack_parts(self, parts: list[int]) -> dict[str, list[int]]:
        """Return the parts of each box by its name, stacked by the mildest rule that suffices."""
        paths = self._topology.paths
        # Each rule has the name of a part's stack, and how many parts of that name stay apart.
        rules: list[tuple[Callable[[int], str], int]] = [
            (lambda part: _star(paths[part]), _MAX_UNSTACKED),
            (lambda part: _star(paths[part]), 1),
            (lambda part: _DIGITS.sub("*", _star(paths[part])), 1),
            (lambda part: f"all of {self._topology.outline(part).class_name}", 1),
        ]
        for name_of, max_apart in rules:
            names = [paths[part] if part in self._unstacked else name_of(part) for part in parts]
            counts, stacks = Counter(names), defaultdict[str, list[int]](list)
            for part, name in zip(parts, names, strict=True):
                stacks[name if counts[name] > max_apart else paths[part]].append(part)
            if len(stacks) - len(self._unstacked) <= _MAX_BOXES:
                break
        return stacks

    def _make_box(self, name: str, parts: list[int]) -> Box:
        topology, first = self._topology, parts[0]
        outlines = [topology.outlines[k] for k in np.unique(topology.outline_of[parts])]
        ports = [port for outline in outlines for port in outline.ports]
        caption = ", ".join(dict.fromkeys(outline.class_name for outline in outlines))
        levels = dict.fromkeys(topology.levels[k] for k in parts if k in topology.levels)
        if any(levels):
            caption += f" ({', '.join(levels)})"
        required = [port.name for port in ports if not port.is_optional] if len(parts) == 1 else []
        return Box(
            name or topology.title,
            caption if len(parts) == 1 else f"{len(parts):,} × {caption}",
            next(iter(outlines[0].domains), None),
            len(parts),
            is_folded=first in self._subsystems and first not in self._opened,
            parent=_star(topology.paths[first if first in self._opened else self._parents[first]]),
            ports={port.name: port.domain for port in ports},
            open_ports=[name for name in required if (first, name) not in self._pass_through],
        )

    def _find_terminal(self, end: End, domain: Domain) -> Terminal | None:
        """Return where an end is drawn. A port or signal of the model itself gets its own box."""
        part, name = end
        if part == 0 and 0 not in self._box_of_part:
            name = self._shorten_port(0, name.partition(".")[0])
            if name not in self._box_of_model_port:
                self._box_of_model_port[name] = len(self.boxes)
                self.boxes.append(Box(name, "", domain))
            return self._box_of_model_port[name], ""
        if end in self._pass_through:
            return None
        shown, paths = self._shown_as[part], self._topology.paths
        if shown != part:
            name = f"{paths[part][len(paths[shown]) + 1 :]}.{name}"
        return self._box_of_part[shown], self._shorten_port(shown, name)

    def _shorten_port(self, part: int, name: str) -> str:
        """Drop the indices of a port if its part has too many ports to give each a wire."""
        outline = self._topology.outline(part)
        return _star(name) if len(outline.ports) + outline.signals > 2 * _MAX_UNSTACKED else name


def _star(path: str) -> str:
    """Replace each index of a path by a star."""
    return _INDEX.sub("[*]", path)


def _find_parents(topology: Topology) -> list[int]:
    """Return each part's parent in the diagram. A block given to an input goes beside its user."""
    parents: list[int] = topology.parents.tolist()
    for (source, _), sink in topology.signals:
        if sink[0] and topology.paths[source] == topology.path(*sink).removesuffix("[0]"):
            parents[source] = parents[sink[0]]
    return parents


def _resolve_expand(
    paths: list[str], parents: list[int], expand: Sequence[str]
) -> tuple[set[int], set[int]]:
    """Return the subsystems to open, and the parts that must not be stacked."""
    subsystems, opened, unstacked = set(parents), {0}, set[int]()
    part_at = {path: part for part, path in enumerate(paths)} if expand else {}
    for name in expand:
        if name in part_at:
            named = [part_at[name]]
            unstacked.update(set(named) - subsystems)
        else:
            named = [part_at[path] for path in filter(compile_pattern(name).fullmatch, paths)]
        entries = [] if named else [part_at[path] for path in paths if _is_entry(path, name)]
        if not named and not entries:
            hint = did_you_mean(name, dict.fromkeys(p.partition("[")[0] for p in paths[1:]))
            raise ModelError(f"In expand=: {name!r} names no part.{hint}")
        unstacked.update(entries)
        opened.update(subsystems.intersection(named))
        for part in (*named, *entries):
            while part and (part := parents[part]) not in opened:
                opened.add(part)
    if len(unstacked) > _MAX_EXPANDED:
        raise ModelError(
            f"expand= asks for {len(unstacked):,} separate boxes, and a diagram has room for "
            f"{_MAX_EXPANDED}. Name fewer, such as {paths[min(unstacked)]!r}, or use graph()."
        )
    return opened, unstacked


def _is_entry(path: str, array: str) -> bool:
    return path.startswith(array + "[") and not _INDEX.sub("", path[len(array) :])


def _bundle_wires(wires: list[Wire], boxes: list[Box]) -> list[Wire]:
    """Replace the many similar nets between stacked boxes by one bundle.

    A net at the edge of an array is a typical net with some terminals missing, so it is left out.
    What else it joins, such as a heater in a corner, is wired to its first stacked terminal.
    """
    counts = Counter(frozenset(wire.terminals) for wire in wires)
    distinct = {frozenset(wire.terminals): wire for wire in wires}
    stacked = {
        key: [each for each in wire.terminals if boxes[each[0]].count > 1]
        for key, wire in distinct.items()
    }
    if len(distinct) > _MAX_WIRES:  # the arrays are wired with no pattern: bundle by domain
        by_domain = defaultdict[DomainStyle, dict[Terminal, None]](dict)
        for key, wire in distinct.items():
            if stacked[key]:
                by_domain[wire.domain] |= dict.fromkeys(wire.terminals)
        bundles = [Wire(domain, tuple(own), is_bundle=True) for domain, own in by_domain.items()]
        return [wire for key, wire in distinct.items() if not stacked[key]] + bundles
    kept: list[Wire] = []
    for key in sorted(distinct, key=lambda key: (-len(stacked[key]), -counts[key])):
        wire, own = distinct[key], stacked[key]
        if not (own and any(each.is_bundle and set(own) <= set(each.terminals) for each in kept)):
            kept.append(wire._replace(is_bundle=counts[key] > 1))
        elif others := [each for each in wire.terminals if each not in own]:
            kept.append(wire._replace(terminals=(*others, own[0])))
    return kept
