"""Tables in a model: the parameters that hold them, and the arguments that they are called with."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.compiler.flat.events import NONE
from acausal.compiler.flat.tables import FIXED, Argument, Lookup
from acausal.core.arrays import indices
from acausal.frontends.python.shapes import Column
from acausal.frontends.python.translation.dimension_check import list_terms
from acausal.symbolic import nodes
from acausal.symbolic.nodes import ONE, TABLES, TIME, Node, apply, walk
from acausal.tables.table import Table

if TYPE_CHECKING:
    from acausal.frontends.python.assembly import Assembly, Scope

_COPY = nodes.symbol(None, "", nodes.PARAMETERS)


def give_table(assembly: Assembly, part: int, parameter: int, table: Table) -> None:
    """It stays tied to the part above that holds it, so that one override reaches all its uses."""
    holder = _holder(assembly, part, table, parameter)
    if holder is None:
        assembly.given[parameter] = table._piecewise.handle
    else:
        assembly.bindings.add(assembly.skeleton(_COPY), parameter, [], [holder])


def table_column(assembly: Assembly, parts: Column, table: Table) -> Column:
    """The parameters for a table that an expression names directly."""
    nameless = assembly.store_one(table._piecewise.handle)
    if not assembly.hierarchy.holds_tables:
        return nameless
    held = [_holder(assembly, part, table) or nameless for part in np.atleast_1d(parts).tolist()]
    return held[0] if isinstance(parts, int) else indices(held)


def _holder(assembly: Assembly, part: int, table: Table, other_than: int = NONE) -> int | None:
    """The parameter of the nearest part that has the table as an attribute or an option."""
    hierarchy = assembly.hierarchy
    while hierarchy.holds_tables and part >= hierarchy.first:
        kind = hierarchy.kind_of[part - hierarchy.first]
        if name := kind.table_names.get(id(table)):
            place = int(assembly.names.parameter_base[part]) + kind.layout.parameter_offsets[name]
            if place != other_than:
                return place
        part = hierarchy.parents[part - hierarchy.first]
    return None


class Lookups:
    """Records the calls of tables in one scope, so that a run can check and watch them."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._noted: set[tuple[Node, Node]] = set()
        self.driven = NONE
        """The input whose source is being added."""

    def note(self, root: Node, source: int, at_event: Any = None) -> None:
        """`at_event` gives the held value that an event sets to an expression."""
        for call, gate in _calls(root):
            if (call, gate) not in self._noted or at_event:
                self._noted.add((call, gate))
                self._note(call, gate, source, at_event)

    def _note(self, call: Node, gate: Node, source: int, at_event: Any) -> None:
        scope, table = self._scope, call.args[1]
        parts = indices(np.atleast_1d(scope.parts))

        def each(column: Column) -> Any:
            return np.broadcast_to(column, parts.shape)

        arguments = []
        for axis, x in enumerate(call.args[2:]):
            is_plain = gate is ONE and not at_event
            middle = x if is_plain else scope.symbol_for(nodes.trait(table, "middle", axis))
            value = apply("where", gate, x, middle)
            if at_event and not value.is_fixed:
                value = at_event(value - middle) + middle
            if value.is_fixed:
                kind, places = FIXED, scope.parameter_for(value)
            else:
                frozen = value if at_event else scope.switching.frozen(value, source)
                kind = scope.switching.kind_of_argument(call, axis)
                places = scope.slot_for(frozen, source)
            arguments.append(Argument(kind, each(places), self._unit_of(x), scope.is_difference(x)))
        tables = each(scope.table_parameter(table))
        scope.assembly.lookups.append(Lookup(source, parts, tables, tuple(arguments), self.driven))

    def _unit_of(self, x: Node) -> str | None:
        """Only where it is plain to see."""
        if (terms := list_terms(x))[0] is not x:
            return next(filter(None, map(self._unit_of, terms)), None)
        if x.op == "der" and (unit := self._unit_of(x.args[0])):
            return f"({unit})/s"
        if x.op == "symbol":
            return self._scope.declared_unit(x)
        return "s" if x is TIME else None


def _calls(root: Node) -> list[tuple[Node, Node]]:
    """Each lookup, with the condition under which its value counts."""
    gates, unlocated = {root: ONE}, set[Node]()
    order = walk(root, stop=lambda node: not node.reads & TABLES)
    for node in [node for node in reversed(order) if node.reads & TABLES]:
        if node.op == "no_event" or node in unlocated:
            unlocated.update(node.args)
        for arg, condition in zip(node.args, _conditions(node), strict=True):
            if condition is not ONE and node in unlocated:
                condition = apply("no_event", condition)
            gate = _both(gates[node], condition)
            gates[arg] = _either(gates.get(arg, gate), gate)
    return [(node, gates[node]) for node in order if node.op == "lookup"]


def _conditions(node: Node) -> list[Node]:
    """For each argument of an operation: when it matters."""
    if node.op == "where":
        return [ONE, node.args[0], apply("not", node.args[0])]
    if node.op in ("and", "or"):
        return [ONE, node.args[0] if node.op == "and" else apply("not", node.args[0])]
    return [ONE] * len(node.args)


def _both(a: Node, b: Node) -> Node:
    return b if a is ONE else a if b is ONE else apply("and", a, b)


def _either(a: Node, b: Node) -> Node:
    return ONE if ONE in (a, b) else a if a is b else apply("or", a, b)
