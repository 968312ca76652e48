"""Records what is connected to what. It needs no equation, so a faulty model has it too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.core.arrays import Indices, indices
from acausal.core.errors import ModelError
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.declarations import Input, Output
from acausal.frontends.python.language.expressions import Expression
from acausal.frontends.python.language.ports import Wiring
from acausal.frontends.python.strays import explain_stray, explain_unheld
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.frontends.python.translation.part_classes import Kind
from acausal.frontends.python.translation.signals import SignalSets
from acausal.ir.names import Names
from acausal.ir.topology import SIGNAL, Domain, End, Outline, Place, PortInfo, Topology
from acausal.symbolic import nodes


def topology_of(hierarchy: Hierarchy, names: Names) -> Topology:
    """Of the parts in `hierarchy`, which have their numbers in `names`."""
    kinds, wirings = list(hierarchy.kinds.values()), hierarchy.wirings
    domains, choices = _domains(kinds), names.levels.choices
    parts, offsets = _located(hierarchy, names)
    return Topology(
        title=names.title,
        paths=hierarchy.paths,
        parents=indices(hierarchy.parents),
        outlines=[_outline(kind, domains) for kind in kinds],
        outline_of=names.layout_of[hierarchy.first :] - len(hierarchy.earlier.layouts),
        levels={part: choices[names.paths[part]].active for part in hierarchy.variants},
        sizes=indices([size for wiring in wirings.values() for size in wiring.sizes]),
        end_part=parts,
        end_port=offsets,
        end_owner=np.repeat(indices(list(wirings)), [len(w.names) for w in wirings.values()]),
        signals=[*_connected_signals(hierarchy, names), *_given_signals(hierarchy)],
        places=[place for wiring in wirings.values() for place in wiring.places],
    )


def _domains(kinds: list[Kind]) -> dict[type, Domain]:
    """Two that cannot be connected never share a name."""
    domains: dict[type, Domain] = {}
    for cls in dict.fromkeys(port._domain for kind in kinds for port in kind.ports.values()):
        taken = {domain.name for domain in (SIGNAL, *domains.values())}
        name, count = cls._look.name, 1
        while name in taken:
            name = f"{cls._look.name} ({(count := count + 1)})"
        domains[cls] = cls._look._replace(name=name)
    return domains


def _outline(kind: Kind, domains: dict[type, Domain]) -> Outline:
    ports = tuple(
        PortInfo(name, domains[port._domain], port._unconnected is not None)
        for name, port in kind.ports.items()
    )
    signals = sum(isinstance(each, Input | Output) for each in kind.declared.values())
    return Outline(kind.cls.__name__, ports, signals)


def _located(hierarchy: Hierarchy, names: Names) -> tuple[Indices, Indices]:
    """For each connected port its part, and which of that part's ports it is."""
    number_of, kind_of, first = hierarchy.number_of, hierarchy.kind_of, hierarchy.first
    parts, offsets = [], []
    for owner, wiring in hierarchy.wirings.items():
        for holder, name in zip(wiring.holders, wiring.names, strict=True):
            part = number_of.get(id(holder))
            if part is None:
                part, name = _located_loose(hierarchy, names, owner, holder, name)
            parts.append(part)
            offsets.append(kind_of[part - first].port_offsets[name])
    return indices(parts), indices(offsets)


def _located_loose(hierarchy: Hierarchy, names: Names, owner: int, holder: Any, name: str) -> End:
    found = hierarchy.locate(holder, name)
    if found is None or found[0] < hierarchy.first:
        port = f"the port {name} of a {type(holder).__name__}" if name else repr(holder)
        cause = explain_stray(hierarchy, holder, name) or explain_unheld(port)
        place = _place_of(hierarchy.wirings[owner], holder)
        raise ModelError(f"{names.describe_part(owner)} connects {cause}\n  connected at {place}")
    return found


def _place_of(wiring: Wiring, holder: Any) -> Place:
    end = next(k for k, each in enumerate(wiring.holders) if each is holder)
    return wiring.places[np.searchsorted(np.cumsum(wiring.sizes), end, side="right")]


def _connected_signals(hierarchy: Hierarchy, names: Names) -> Iterator[tuple[End, End]]:
    sets = SignalSets(hierarchy, names)
    for ends in sets.all():
        sources = sets.sources_of(ends)
        sinks = [end for end in ends if end not in sources] or sources[1:]
        yield from ((a[:2], b[:2]) for a in sources for b in sinks if a != b)


def _given_signals(hierarchy: Hierarchy) -> Iterator[tuple[End, End]]:
    """From the blocks, and the variables in expressions, that inputs were given."""
    for kind in hierarchy.kinds.values():
        inputs = {name: each for name, each in kind.parameters.items() if isinstance(each, Input)}
        for name, declared in inputs.items():
            for part in kind.instances:
                default = hierarchy.default_blocks.get((part, name), declared.default)
                given = hierarchy.parts[part - hierarchy.first]._settings.get(name, default)
                yield from ((source, (part, name)) for source in _sources(hierarchy, given))


def _sources(hierarchy: Hierarchy, given: object) -> list[End]:
    if isinstance(given, Component):
        outputs = [name for name, each in given._declared.items() if isinstance(each, Output)]
        symbols = [(given, outputs[0] if len(outputs) == 1 else "y")]
    elif isinstance(given, Expression):
        leaves = [node for node in nodes.walk(given._node) if node.op == "symbol"]
        symbols = [leaf.value for leaf in leaves if not leaf.is_fixed]
    else:
        return []
    return [end for symbol in symbols if (end := hierarchy.locate(*symbol))]
