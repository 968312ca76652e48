"""Finds what is connected to what. This reads no equation, so it works on a faulty model too."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from acausal.core.arrays import Indices, indices
from acausal.core.errors import ModelError
from acausal.frontends.python.language.component_base import ComponentBase
from acausal.frontends.python.language.declarations import Input, Output
from acausal.frontends.python.language.expressions import Expression
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.frontends.python.translation.part_classes import PartClass
from acausal.frontends.python.translation.resolver import explain_stray
from acausal.ir.names import Names
from acausal.ir.topology import SIGNAL, Domain, End, Outline, PortInfo, Topology
from acausal.sparse.pattern import label_components
from acausal.symbolic import nodes


class SignalEnd(NamedTuple):
    part: int
    name: str
    is_input: bool
    is_outside: bool
    """True if its own part connects it. Then an input is a source, and an output is a sink."""


class SignalSet(NamedTuple):
    """Inputs and outputs that are connected. More than one source is a fault."""

    sources: list[SignalEnd]
    sinks: list[SignalEnd]
    value: Expression
    """The first source, as the modeller named it."""


def find_signal_sets(hierarchy: Hierarchy, names: Names) -> list[SignalSet]:
    numbers: dict[SignalEnd, int] = {}
    expressions: dict[SignalEnd, Expression] = {}
    edges = []
    for owner, wiring in hierarchy.wirings.items():
        for signals in wiring.signals:
            ends = [_locate_signal(hierarchy, names, owner, signal) for signal in signals]
            expressions |= zip(ends, signals, strict=True)
            first, *others = [numbers.setdefault(end, len(numbers)) for end in ends]
            edges += [(first, other) for other in others]
    members: dict[int, list[SignalEnd]] = {}
    tails, heads = indices(edges).reshape(-1, 2).T
    labels = label_components(tails, heads, len(numbers)).tolist()
    for end, label in zip(numbers, labels, strict=True):
        members.setdefault(label, []).append(end)
    sets = []
    for ends in members.values():
        sources = [end for end in ends if end.is_input == end.is_outside]
        if not sources:  # then an input that has a value drives the others, or else an output
            given = [end for end in ends if end.is_input and is_given(hierarchy, end)]
            sources = (given or [end for end in ends if not end.is_input] or ends)[:1]
        sinks = [end for end in ends if end not in sources]
        sets.append(SignalSet(sources, sinks, expressions[sources[0]]))
    return sets


def is_given(hierarchy: Hierarchy, end: SignalEnd) -> bool:
    """Return whether the modeller has set a value for this input, beyond its default."""
    return end.name in hierarchy.get_part(end.part)._settings


def build_topology(hierarchy: Hierarchy, names: Names, signal_sets: list[SignalSet]) -> Topology:
    classes, wirings = list(hierarchy.classes.values()), hierarchy.wirings
    domains, choices = _name_domains(classes), names.levels.choices
    parts, offsets = _locate_ports(hierarchy, names)
    arrows: list[tuple[End, End]] = [
        (source[:2], sink[:2])
        for sources, sinks, _ in signal_sets
        for source in sources
        for sink in sinks or sources[1:]
        if source != sink
    ]
    return Topology(
        title=names.title,
        paths=hierarchy.paths,
        parents=indices(hierarchy.parents),
        outlines=[_outline_class(cls, domains) for cls in classes],
        outline_of=names.declarations_of[hierarchy.first :] - len(hierarchy.earlier.declarations),
        levels={part: choices[names.paths[part]].active for part in hierarchy.variants},
        sizes=indices([size for wiring in wirings.values() for size in wiring.sizes]),
        end_part=parts,
        end_port=offsets,
        end_owner=np.repeat(indices(list(wirings)), [len(w.names) for w in wirings.values()]),
        signals=[*arrows, *_list_given_signals(hierarchy)],
        places=[place for wiring in wirings.values() for place in wiring.places],
    )


def _name_domains(classes: list[PartClass]) -> dict[type, Domain]:
    """Return the domain of each class of ports. Two that cannot be connected differ in name."""
    domains: dict[type, Domain] = {}
    for base in dict.fromkeys(port._domain for cls in classes for port in cls.ports.values()):
        taken = {domain.name for domain in (SIGNAL, *domains.values())}
        name, count = base._look.name, 1
        while name in taken:
            name = f"{base._look.name} ({(count := count + 1)})"
        domains[base] = base._look._replace(name=name)
    return domains


def _outline_class(cls: PartClass, domains: dict[type, Domain]) -> Outline:
    ports = tuple(
        PortInfo(name, domains[port._domain], port._unconnected is not None)
        for name, port in cls.ports.items()
    )
    signals = sum(isinstance(each, Input | Output) for each in cls.declared.values())
    return Outline(cls.name, ports, signals)


def _locate_ports(hierarchy: Hierarchy, names: Names) -> tuple[Indices, Indices]:
    """Return the part of each connected port, and its position among the ports of that part."""
    number_of, class_of, first = hierarchy.number_of, hierarchy.class_of, hierarchy.first
    parts, offsets = [], []
    for owner, wiring in hierarchy.wirings.items():
        for holder, name in zip(wiring.holders, wiring.names, strict=True):
            part = number_of.get(id(holder))
            if part is None:
                part, name = _locate_loose_port(hierarchy, names, owner, holder, name)
            parts.append(part)
            offsets.append(class_of[part - first].port_offsets[name])
    return indices(parts), indices(offsets)


def _locate_loose_port(
    hierarchy: Hierarchy, names: Names, owner: int, holder: Any, name: str
) -> End:
    found = hierarchy.locate(holder, name)
    if found is not None and found[0] >= hierarchy.first:
        return found
    port = f"the port {name} of a {type(holder).__name__}" if name else repr(holder)
    cause = explain_stray(hierarchy, holder, name) or _explain_unheld(port)
    wiring = hierarchy.wirings[owner]
    end = next(k for k, each in enumerate(wiring.holders) if each is holder)
    place = wiring.places[np.searchsorted(np.cumsum(wiring.sizes), end, side="right")]
    raise ModelError(f"{names.describe_part(owner)} connects {cause}\n  connected at {place}")


def _locate_signal(hierarchy: Hierarchy, names: Names, owner: int, signal: Expression) -> SignalEnd:
    holder, name = signal._node.value
    if (found := hierarchy.locate(holder, name)) is None:
        unheld = _explain_unheld(f"{signal!r} of a {type(holder).__name__}")
        cause = explain_stray(hierarchy, holder, name) or unheld
        raise ModelError(f"{names.describe_part(owner)} connects {cause}")
    part, name = found
    is_input = name in names.get_declarations(part).parameter_offsets
    return SignalEnd(part, name, is_input, is_outside=part == owner)


def _explain_unheld(what: str) -> str:
    return (
        f"{what} that no attribute holds. Assign the part to one, as in `m.name = part`. If "
        "another part has taken its place since, connect that one instead, or swap with ac.replace."
    )


def _list_given_signals(hierarchy: Hierarchy) -> Iterator[tuple[End, End]]:
    """Yield an arrow to each input from the block, or from the variables, that it was given."""
    for cls in hierarchy.classes.values():
        for name in cls.inputs:
            for part in cls.instances:
                for symbol in _list_source_symbols(hierarchy.find_given(part, name)):
                    if source := hierarchy.locate(*symbol):
                        yield source, (part, name)


def _list_source_symbols(given: object) -> list[tuple[Any, str]]:
    if isinstance(given, ComponentBase):
        outputs = [name for name, each in given._declared.items() if isinstance(each, Output)]
        return [(given, outputs[0] if len(outputs) == 1 else "y")]
    if isinstance(given, Expression):
        return [n.value for n in nodes.walk(given._node) if n.op == "symbol" and not n.is_fixed]
    return []
