"""From a tree of parts to a flat model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from acausal.compiler.flat.groups import ORDERS, in_rows, incidence, merged
from acausal.compiler.flat.model import FlatModel, Rewiring
from acausal.compiler.flat.parameters import Parameters
from acausal.core.arrays import Indices, joined, mask_of, narrowed
from acausal.core.errors import ModelError, noted_warnings
from acausal.frontends.python.assembly import Assembly, Scope
from acausal.frontends.python.component import Component
from acausal.frontends.python.connections import Connections
from acausal.frontends.python.discretes import hold_discretes
from acausal.frontends.python.language.declarations import Parameter
from acausal.frontends.python.language.expressions import Expression, read_for
from acausal.frontends.python.tables import give_table
from acausal.frontends.python.traces import Traces
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.frontends.python.translation.part_classes import Kind
from acausal.frontends.python.translation.paths import (
    assignments,
    is_difference_slot,
    slot_unit,
    slots_named,
    start_value,
)
from acausal.frontends.python.translation.selection import Rule, Selection
from acausal.frontends.python.translation.signals import OUTSIDE, Signals
from acausal.frontends.python.translation.tracing import add_equations, imbalance, traced
from acausal.frontends.python.translation.unit_check import Units
from acausal.frontends.python.translation.wiring import topology_of
from acausal.ir.garbage import no_garbage_collection
from acausal.ir.levels import InactiveError
from acausal.ir.names import REPLACED, Names
from acausal.ir.topology import Topology
from acausal.tables.piecewise import tables_in
from acausal.tables.table import Table

_LONGEST_SOURCE = 500  # letters


def flatten(root: Component, rules: Sequence[Rule] = ()) -> FlatModel:
    with no_garbage_collection(), noted_warnings([]) as noted:
        flat = _extended(Assembly(FlatModel.empty(), _walked(root, rules), root._title()), {})
    return replace(flat, warnings=tuple(noted))


def topology_alone(root: Component, rules: Sequence[Rule]) -> tuple[Topology, Names]:
    """Without a look at any equation."""
    with no_garbage_collection():
        hierarchy = _walked(root, rules)
        names = hierarchy.names(root._title(), 0, 0)
        return topology_of(hierarchy, names), names


def _walked(root: Component, rules: Sequence[Rule]) -> Hierarchy:
    hierarchy = Hierarchy(Names.empty(), Selection(rules))
    hierarchy.add(root, "")
    hierarchy.selection.check_all_met(hierarchy.paths)
    return hierarchy


def with_inputs(
    flat: FlatModel, sources: Mapping[int, Any], parts: Mapping[str, Component] | None = None
) -> FlatModel:
    """The model with these input variables driven by other numbers, blocks or expressions.

    `parts` are added beside them, by their paths.
    """
    paths = {variable: flat.names.variable_path(variable) for variable in sources}
    base = _without_drivers(flat, paths)
    hierarchy = Hierarchy(base.names)
    for variable, source in sources.items():
        if isinstance(source, Component):
            hierarchy.add(source, paths[variable])
    for path, part in (parts or {}).items():
        hierarchy.add(part, path)
    rewired = _extended(Assembly(base, hierarchy, flat.names.title), sources)
    earlier = flat.rewiring or Rewiring(flat, {})
    words = {variable: _in_words(source) for variable, source in sources.items()}
    return replace(rewired, rewiring=Rewiring(earlier.original, earlier.sources | words))


def _in_words(source: Any) -> str | None:
    if source is OUTSIDE:
        return "set between steps"
    return repr(source)[:_LONGEST_SOURCE] if isinstance(source, Component | Expression) else None


def _without_drivers(flat: FlatModel, paths: dict[int, str]) -> FlatModel:
    prefixes = tuple(path + "." for path in paths.values())
    names = replace(
        flat.names,
        paths=[REPLACED + p if (p + ".").startswith(prefixes) else p for p in flat.names.paths],
        other_paths={p: k for p, k in flat.names.other_paths.items() if p not in paths.values()},
    )
    kept = ~mask_of(flat.row_count, [flat.input_row[variable] for variable in paths])
    inputs = [flat.names.find(path).parameter for path in paths.values()]
    bindings = in_rows(flat.parameters.bindings, ~mask_of(len(flat.parameters.given), inputs))
    lookups = [
        lookup.take(np.array([names.paths[part][:1] != REPLACED for part in lookup.parts]))
        for lookup in flat.lookups
        if lookup.driven not in paths
    ]
    return replace(
        flat,
        names=names,
        parameters=replace(flat.parameters, bindings=bindings),
        groups=in_rows(flat.groups, kept),
        lookups=[lookup for lookup in lookups if len(lookup.parts)],
    )


def _extended(assembly: Assembly, new_inputs: Mapping[int, Any]) -> FlatModel:
    base, kinds = assembly.base, assembly.hierarchy.kinds.values()
    units = Units(assembly)
    hold_discretes(assembly)
    topology = topology_of(assembly.hierarchy, assembly.names)
    connections, signals = Connections(assembly, topology), Signals(assembly, units)
    signals.add_all()
    for variable, source in new_inputs.items():
        part, info = assembly.names.variable(variable)
        signals.drive(part, info.name, source)
    signals.finish()
    imbalances = list(base.imbalances)
    traces = Traces(assembly, connections, traced)
    for kind in kinds:
        _set_parameters(assembly, kind, units)
        for trace in traces.of(kind):
            count = add_equations(assembly, kind, trace, connections, units)
        found = imbalance(assembly.hierarchy, kind, trace[0], count, connections, signals.connected)
        imbalances += filter(None, [found])
    units.give_implied_units()
    start = _start_values(assembly, units)
    groups = merged([*base.groups, *assembly.terms.groups(assembly.store), *assembly.linear_terms])
    helpers = base.helpers + assembly.helpers.groups(assembly.store)
    events = assembly.events.finished(assembly.store)
    energy = assembly.accounts.finished(assembly.store)
    drawings = assembly.drawer.finished(assembly.store)
    names = assembly.names_with_helpers()
    initial = _conditions(assembly, units, names, "initial", base.initial)
    guess = _conditions(assembly, units, names, "guess", base.guess)
    slots = incidence(groups)[1]
    differentiated = mask_of(assembly.variable_count, slots[slots % ORDERS > 0] // ORDERS)
    node_of, balance_row = connections.nodes(differentiated)
    node_of[: base.variable_count] = base.node_of
    balance_row[: base.variable_count] = base.balance_row
    return FlatModel(
        names=names,
        parameters=_parameters(assembly),
        groups=groups,
        sources=list(assembly.sources),
        row_source=np.array(assembly.row_source, dtype=np.int64),
        row_part=np.array(assembly.row_part, dtype=np.int64),
        imbalances=imbalances,
        requirements=assembly.requirements,
        lookups=assembly.lookups,
        events=events,
        energy=energy,
        drawings=drawings,
        topology=base.topology if base.names.paths else topology,
        mechanism=traces.mechanism,
        node_of=node_of,
        balance_row=narrowed(balance_row, np.int32),
        input_row=signals.input_row,
        driven_inputs=frozenset(signals.driven),
        start=narrowed(start, np.int32),
        helpers=helpers,
        warnings=base.warnings,
        initial=initial,
        guess=guess,
    )


def _set_parameters(assembly: Assembly, kind: Kind, units: Units) -> None:
    hierarchy, given = assembly.hierarchy, assembly.given
    settings = [hierarchy.parts[part - hierarchy.first]._settings for part in kind.instances]
    bases = assembly.names.parameter_base[kind.instances].tolist()
    for offset, (name, declared) in enumerate(kind.parameters.items()):
        if isinstance(declared, Parameter):
            for part, own, base in zip(kind.instances, settings, bases, strict=True):
                value = own.get(name, declared.default)
                if isinstance(value, float):
                    given[base + offset] = value
                elif isinstance(value, Table):
                    give_table(assembly, part, base + offset, value)
                elif value is not None:
                    units.check_parameter(part, name, declared.unit, value)
                    if declared.difference:
                        units.check_difference(part, name, value._node)
                    Scope(assembly, part).bind(base + offset, value._node)


def _start_values(assembly: Assembly, units: Units) -> Indices:
    start = np.full(assembly.variable_count, -1)
    start[: assembly.base.variable_count] = assembly.base.start
    for kind in assembly.hierarchy.kinds.values():
        scope = Scope.of_kind(assembly, kind)
        for name, declared in kind.variables.items():
            if declared.start is not None:
                value = declared.start
                if isinstance(value, Expression):
                    writer = kind.instances[0]
                    path = assembly.names.path(writer, name)
                    units.check_start(writer, path, value, declared.unit, declared.difference)
                node = value._node if isinstance(value, Expression) else value
                start[scope.own_variable(name)] = scope.parameter_for(node)
    return start


def _conditions(
    assembly: Assembly, units: Units, names: Names, which: str, earlier: dict[int, int]
) -> dict[int, int]:
    """The entries of every part's `initial` or `guess`. A parent overrides its parts."""
    hierarchy, conditions = assembly.hierarchy, dict(earlier)
    for index in reversed(range(len(hierarchy.parts))):
        part = hierarchy.first + index
        entries = hierarchy.parts[index]._settings.get(which) or {}
        if part in hierarchy.variants:
            entries = entries | (hierarchy.variants[part]._settings.get(which) or {})
        for name, value in entries.items():
            for slot, each in _slots_within(names, part, name, value, which):
                if each is None:
                    conditions.pop(slot, None)
                else:
                    conditions[slot] = _stored_condition(assembly, units, names, part, slot, each)
    return conditions


def _slots_within(
    names: Names, part: int, name: Any, value: Any, which: str
) -> list[tuple[int, Any]]:
    own = names.member(part, name) if isinstance(name, str) else None
    if own is not None and own.variable is not None:
        return [(own.variable * ORDERS, value)]
    try:
        entries = assignments(names, name, value, part)
        return [(slot, each) for path, each in entries for slot in slots_named(names, path)]
    except InactiveError:
        return []
    except ModelError as error:
        raise ModelError(f"In {which}= of {names.describe_part(part)}: {error}") from None


def _stored_condition(
    assembly: Assembly, units: Units, names: Names, part: int, slot: int, value: Any
) -> int:
    if isinstance(value, Expression):
        value = read_for(value, slot_unit(names, slot), is_difference_slot(names, slot))
    if not isinstance(value, Expression):
        return assembly.store_one(start_value(names, slot, value))
    if not value._node.is_fixed:
        raise ModelError(
            f"The initial value of {names.slot_path(slot)} may be a number "
            f"or depend on parameters, but `{value!r}` changes during a run."
        )
    declaration = slot_unit(names, slot), is_difference_slot(names, slot)
    units.check_start(part, names.slot_path(slot), value, *declaration)
    return int(Scope(assembly, part).parameter_for(value._node))


def _parameters(assembly: Assembly) -> Parameters:
    earlier = assembly.base.parameters
    named, low, high = [earlier.named], [earlier.low], [earlier.high]
    for kind in assembly.hierarchy.kinds.values():
        infos, bases = kind.layout.parameters, assembly.names.parameter_base[kind.instances]
        named.append((bases[:, None] + np.arange(len(infos))).ravel())
        low.append(np.tile([info.low for info in infos], len(bases)))
        high.append(np.tile([info.high for info in infos], len(bases)))
    bindings = earlier.bindings + assembly.bindings.groups(assembly.store)
    bounds = joined(low, np.float64), joined(high, np.float64)
    given = np.array(assembly.given)
    return Parameters(given, bindings, joined(named), *bounds, tables_in(given))
