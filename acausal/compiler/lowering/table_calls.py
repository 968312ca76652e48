"""Records the calls of tables, so that a run can check their units and watch their ranges."""

from collections.abc import Callable

import numpy as np

from acausal.compiler.flat.flat_model import FIXED, FREE, SCHEDULED, Argument, Lookup
from acausal.compiler.lowering.relations import RelationFreezer
from acausal.compiler.lowering.scope import Scope
from acausal.core.arrays import indices
from acausal.ir.references import is_temperature_difference, list_terms
from acausal.symbolic.nodes import ONE, TABLES, TIME, Node, apply, walk
from acausal.tables.parameter_array import make_trait

Sampler = Callable[[Node], Node]
"""Returns a discrete state that the present event sets to an expression."""


class TableCalls:
    """Records the calls in one scope. `driven` is the input whose source it adds, if any."""

    def __init__(self, scope: Scope, freezer: RelationFreezer, driven: int) -> None:
        self._scope, self._freezer, self._driven = scope, freezer, driven
        self._recorded: set[tuple[Node, Node]] = set()

    def record(self, root: Node, source: int, sample: Sampler | None = None) -> None:
        """Record each call in an expression. `sample` is given for the value of an assignment."""
        for call, gate in _find_calls(root) if root.reads & TABLES else ():
            if (call, gate) not in self._recorded or sample:
                self._recorded.add((call, gate))
                self._record_call(call, gate, source, sample)

    def _record_call(self, call: Node, gate: Node, source: int, sample: Sampler | None) -> None:
        scope, table = self._scope, call.args[1]
        parts, arguments = indices(np.atleast_1d(scope.parts)), []
        for axis, x in enumerate(call.args[2:]):
            value = x
            if gate is not ONE or sample:
                # While the call does not count, the watched argument rests in the table's middle.
                middle = scope.add_parameter(make_trait(table, "middle", axis))
                resting = scope.refer_to_parameters(middle)
                value = apply("where", gate, x, resting)
                if sample and not value.is_fixed:
                    value = sample(value - resting) + resting
            if value.is_fixed:
                kind, places = FIXED, scope.add_parameter(value)
            else:
                frozen = value if sample else self._freezer.freeze(value, source)
                kind = SCHEDULED if (call, axis) in self._freezer.scheduled else FREE
                places = scope.make_slot(frozen, source)
            meaning = self._find_unit(x), is_temperature_difference(x, scope.look_up)
            arguments.append(Argument(kind, np.broadcast_to(places, parts.shape), *meaning))
        tables = np.broadcast_to(scope.find_table(table), parts.shape)
        scope.builder.lookups.append(Lookup(source, parts, tables, tuple(arguments), self._driven))

    def _find_unit(self, x: Node) -> str | None:
        """Return the unit of an argument, where a declaration shows it directly."""
        if (terms := list_terms(x))[0] is not x:
            return next(filter(None, map(self._find_unit, terms)), None)
        if x.op == "der" and (unit := self._find_unit(x.args[0])):
            return f"({unit})/s"
        if quantity := self._scope.look_up(x):
            return quantity[0].unit
        return "s" if x is TIME else None


def _find_calls(root: Node) -> list[tuple[Node, Node]]:
    """Return each call of a table with its gate: the condition under which its value counts."""
    gates, without_events = {root: ONE}, set[Node]()
    order = walk(root, stop=lambda node: not node.reads & TABLES)
    for node in [node for node in reversed(order) if node.reads & TABLES]:
        if node.op == "no_event" or node in without_events:
            without_events.update(node.args)
        for arg, condition in zip(node.args, _list_conditions(node), strict=True):
            if condition is not ONE and node in without_events:
                condition = apply("no_event", condition)
            gate = _join_and(gates[node], condition)
            gates[arg] = _join_or(gates.get(arg, gate), gate)
    return [(node, gates[node]) for node in order if node.op == "lookup"]


def _list_conditions(node: Node) -> list[Node]:
    """Return for each argument of an operation the condition under which it counts."""
    if node.op == "where":
        return [ONE, node.args[0], apply("not", node.args[0])]
    if node.op in ("and", "or"):
        return [ONE, node.args[0] if node.op == "and" else apply("not", node.args[0])]
    return [ONE] * len(node.args)


def _join_and(a: Node, b: Node) -> Node:
    return b if a is ONE else a if b is ONE else apply("and", a, b)


def _join_or(a: Node, b: Node) -> Node:
    return ONE if ONE in (a, b) else a if a is b else apply("or", a, b)
