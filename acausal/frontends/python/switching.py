"""Freezes the conditions of an expression between events.

Each condition becomes a held value, which the solver changes at an event. One that is linear in
time gets a timer, and is scheduled. Any other gets a switch on a variable, whose error the solver
controls, so that the interpolant of a step shows every crossing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from acausal.compiler.flat import tables
from acausal.compiler.flat.events import ABOVE, AT_LEAST, EQUAL, FLOOR, NONE, STARTED, TICK
from acausal.core.arrays import Indices
from acausal.core.errors import ModelError
from acausal.frontends.python.shapes import Column
from acausal.symbolic import nodes
from acausal.symbolic.calculus import held_coefficient, is_partial
from acausal.symbolic.nodes import ONE, TIME, VARIABLES, ZERO, Node, apply, walk

if TYPE_CHECKING:
    from acausal.frontends.python.assembly import Scope

# How conditions are read: located, as they come, or in the value of an assignment.
LOCATED, LIVE, ASSIGNED = range(3)

_LOGICAL = {"where": 1, "and": 2, "or": 2, "not": 1}  # and how many arguments are conditions
_BOOLEAN = {"lt", "le", "eq", "ne", "and", "or", "not"}
_SWITCHING = {*_LOGICAL, *_BOOLEAN, "floor", "ceil", "sign", "abs", "min", "max"}
_OPENED_FIRST = {"no_event", "pre"}
_LINEAR, _HUGE = nodes.constant(1e5), nodes.constant(1e300)
_BEYOND = 1e8  # all that `_bounded` gives


class EventError(ModelError):
    """A misuse of the event language. The caller knows the part and the line."""


def varies(node: Node) -> bool:
    """Whether it changes between events."""
    return not node.is_held and bool(node.reads & VARIABLES or TIME in walk(node))


class Switching:
    """For the expressions of one scope."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._tables = scope, scope.assembly.events
        self._known: list[dict[Node, Node]] = [{}, {}, {}]
        self._shared: dict[tuple[object, ...], Node] = {}
        self._live: dict[Node, Node] = {}
        """For a switched condition, the one that it stands for."""
        self._source = 0
        self._argument_kinds: dict[tuple[Node, int], int] = {}
        self.shown: dict[Node, Node] = {}
        """For a bounded value, the one to name in messages."""

    def frozen(self, root: Node, source: int, reading: int = LOCATED) -> Node:
        self._source, known = source, self._known[reading]
        order = walk(root, stop=lambda n: n in known or n.is_fixed or n.op in _OPENED_FIRST)
        for node in order:
            if node in known or node.is_fixed:
                known.setdefault(node, node)
            elif node.op in _OPENED_FIRST:
                known[node] = self._opened(node, reading)
            else:
                known[node] = self._frozen_node(node, order, reading)
        return known[root]

    def condition(self, root: Node, source: int) -> Node:
        """A frozen 0 or 1, for what counts as true unless it is zero."""
        return self.frozen(root if _is_live(root) else apply("ne", root, ZERO), source)

    def kind_of_argument(self, lookup: Node, axis: int) -> int:
        return self._argument_kinds.get((lookup, axis), tables.FREE)

    def new_held(self, source: int) -> tuple[Indices, Node]:
        positions = self._tables.new_positions(self._scope.parts, source)
        return positions, nodes.held(self._scope.numbers(positions))

    def discrete_positions(self, node: Node) -> Indices | None:
        """Where it is held, if it is a discrete variable."""
        if node.op != "symbol" or node.is_fixed or not self._tables.position_of:
            return None
        variables = self._scope.column_of(node)
        is_discrete = int(np.ravel(variables)[0]) in self._tables.position_of
        return self._tables.positions_of(variables) if is_discrete else None

    def _frozen_node(self, node: Node, order: list[Node], reading: int) -> Node:
        known = self._known[reading]
        if node.op == "symbol":
            return self._symbol(node)
        args = tuple([known[arg] for arg in node.args])
        if node.op == "der" and node.args[0].op == "symbol" and args[0].op == "held":
            return (args[0] - nodes.earlier(args[0])) * nodes.KICK
        if node.op == "sample":
            return self._sample(*args[1:])
        if node.op == "started":
            return self._once((STARTED,), self._timer, STARTED, ZERO, ONE, ZERO)
        if node.op == "delay":
            return self._once(("delay", *args), self._delay, *args)
        if node.op == "lookup" and reading == LOCATED:
            return self._lookup(node, order, *args[1:])
        if reading == ASSIGNED and node.op in _BOOLEAN and node in self._known[LOCATED]:
            return self._known[LOCATED][node]  # it must agree with the condition that has fired
        if reading != LOCATED or node.op not in _SWITCHING or not any(map(varies, args)):
            return nodes.with_args(node, args)
        if node.op in _LOGICAL:
            return self._logical(node, args)
        # sign(x) * sqrt(abs(x)) and its like do not jump, and events would only make them chatter.
        if node.op == "sign" and args[0].reads & VARIABLES and apply("abs", *node.args) in order:
            return apply("sign", *args)
        return self._stepwise(node.op, *args)

    def _symbol(self, node: Node) -> Node:
        positions = self.discrete_positions(node)
        if positions is None:
            return node
        return self._once((node,), lambda: nodes.held(self._scope.numbers(positions)))

    def _once(self, key: tuple[object, ...], make: Callable[..., Node], *args: object) -> Node:
        if key not in self._shared:
            self._shared[key] = make(*args)
        return self._shared[key]

    def _opened(self, node: Node, reading: int) -> Node:
        argument = node.args[0]
        if node.op == "no_event":
            return self.frozen(argument, self._source, ASSIGNED if reading == ASSIGNED else LIVE)
        if argument.op in ("symbol", "der"):
            return self._memory(argument, reading)
        leaves = walk(argument, stop=lambda each: each.op in ("der", "pre", "delay"))
        before = {
            leaf: apply("pre", leaf)
            for leaf in leaves
            if leaf.op in ("symbol", "der") and not leaf.is_fixed
        }
        return self.frozen(nodes.substitute(argument, before), self._source, reading)

    def _memory(self, quantity: Node, reading: int) -> Node:
        held = self.discrete_positions(quantity)
        if held is None and reading != ASSIGNED:
            raise EventError(
                "outside ac.assign, ac.pre takes only an ac.Discrete. Anything else has no jump "
                "to look back across; for an earlier value use ac.delay."
            )

        def make() -> Node:
            slots: Column = NONE
            if held is None:
                slots = self._scope.slot_for(self.frozen(quantity, self._source), self._source)
            positions, value = self.new_held(self._source)
            self._tables.add("memories", positions, NONE if held is None else held, slots)
            return value

        return self._once(("pre", quantity), make)

    def _logical(self, node: Node, args: tuple[Node, ...]) -> Node:
        count = _LOGICAL[node.op]
        conditions = [
            self._stepwise("ne", new, ZERO) if varies(new) and not _is_live(old) else new
            for old, new in zip(node.args[:count], args, strict=False)
        ]
        choice = apply(node.op, *conditions, *args[count:])
        if choice.op != "where" or not any(map(_may_fail, args[1:])):
            return choice
        # A step may pass the crossing, to where the frozen branch has no value: sqrt(x) for x < 0.
        live = nodes.substitute(conditions[0], self._live)
        return apply("where", apply("eq", choice, choice), choice, apply("where", live, *args[1:]))

    def _stepwise(self, op: str, a: Node, b: Node = ZERO) -> Node:
        if op in ("lt", "le"):
            return self._compared(op, a, b)
        if op in ("eq", "ne"):
            value, level = (b, a) if not varies(a) else (a - b, ZERO) if varies(b) else (a, b)
            return apply(op, self._held(EQUAL, value, level), ONE)
        if op == "floor":
            return self._held(FLOOR, a, ZERO)
        if op == "ceil":
            return -self._held(FLOOR, -a, ZERO)
        if op == "sign":
            return self._compared("lt", ZERO, a) - self._compared("lt", a, ZERO)
        # Error control follows a kink, but cannot see a signal coming that the kink has cut off.
        if not any(n is TIME or (op != "abs" and _turns(n)) for n in walk(a, b)):
            return apply(op, a) if op == "abs" else apply(op, a, b)
        choices = {"abs": (-a, a), "min": (a, b), "max": (b, a)}[op]
        return apply("where", self._compared("lt", a, b), *choices)

    def _compared(self, op: str, low: Node, high: Node, undefined: float = -_BEYOND) -> Node:
        """Where a side has no value the comparison is false, as `undefined` would make it."""
        if not (varies(low) or varies(high)):
            return apply(op, low, high)
        if not varies(high):
            return apply("not", self._compared("le" if op == "lt" else "lt", high, low, _BEYOND))
        value, level = (high - low, ZERO) if varies(low) else (high, low)
        if not varies(value):
            return apply(op, level, value)
        if value is high and value.op in ("min", "max"):  # a kink would hide how near each side is
            sides = [self._compared(op, low, side, undefined) for side in value.args]
            return apply("and" if value.op == "min" else "or", *sides)
        if _may_fail(value):
            written, value, level = value, _bounded(value), _bounded(level)
            value = apply("where", apply("eq", value, value), value, nodes.constant(undefined))
            self.shown[value] = written
        result = self._held(ABOVE if op == "lt" else AT_LEAST, value, level)
        self._live[result] = apply(op, low, high)
        return result

    def _held(self, kind: int, value: Node, level: Node) -> Node:
        return self._once((kind, value, level), self._timer_or_switch, kind, value, level)

    def _timer_or_switch(self, kind: int, value: Node, level: Node) -> Node:
        divisor = ONE
        if kind == FLOOR and value.op == "div" and not varies(value.args[1]):
            divisor = value.args[1]  # as the period it is exact, where 1 / (1 / T) is not
        linear = value.args[0] if divisor is not ONE else value - level
        if (slope := _slope_in_time(linear)) is not None:
            rest = nodes.substitute(linear, {TIME: ZERO})
            return self._timer(kind, -rest / slope, divisor / slope, rest / divisor)
        scope = self._scope
        slots, levels = scope.slot_for(value, self._source), scope.logic_for(level)
        positions, result = self.new_held(self._source)
        self._tables.add("switches", positions, kind, slots, levels)
        return result

    def _timer(self, kind: int, origin: Node, period: Node, rest: Node) -> Node:
        positions, result = self.new_held(self._source)
        rows = map(self._scope.logic_for, (origin, period, rest))
        self._tables.add("timers", positions, kind, *rows)
        return result

    def _lookup(self, written: Node, order: list[Node], table: Node, *x: Node) -> Node:
        """An argument that is linear in time keeps to one piece between scheduled events.

        Any other becomes a variable, which `structure.pieces` can locate if it must.
        """
        arguments, pieces = list(x), dict[int, Node]()
        for axis, own in [(axis, own) for axis, own in enumerate(x) if varies(own)]:
            if (slope := _slope_in_time(own)) is not None:
                key = tables.SCHEDULED, table, axis, own
                pieces[axis] = self._once(key, self._schedule, table, axis, own, slope)
                self._argument_kinds[written, axis] = tables.SCHEDULED
            elif not (_may_fail(own) and any(node.op in _LOGICAL for node in order)):
                arguments[axis] = self._scope.helper_for(own, self._source)
        what = written.args[0].value._replace(held_axes=tuple(pieces))
        return apply("lookup", nodes.reading(what), table, *arguments, *pieces.values())

    def _schedule(self, table: Node, axis: int, x: Node, slope: Node) -> Node:
        scope = self._scope
        positions, piece = self.new_held(self._source)
        rows = map(scope.logic_for, (slope, nodes.substitute(x, {TIME: ZERO})))
        self._tables.add("schedules", positions, scope.table_parameter(table), axis, *rows)
        return piece

    def _sample(self, period: Node, offset: Node) -> Node:
        if varies(period) or varies(offset):
            raise EventError(
                "the period and the offset of ac.sample are numbers, parameters or discrete "
                "variables."
            )
        return self._once((TICK, period, offset), self._timer, TICK, offset, period, ZERO)

    def _delay(self, value: Node, seconds: Node) -> Node:
        scope, source = self._scope, self._source
        slots = scope.slot_for(value, source)
        (positions, past), (flags, is_direct) = self.new_held(source), self.new_held(source)
        self._tables.add("delays", positions, flags, slots, scope.parameter_for(seconds))
        present, past = scope.helper_for(value, source), nodes.delayed(past.args[1])
        return scope.helper_for(apply("where", is_direct, present, past), source)


def _slope_in_time(value: Node) -> Node | None:
    """If between events it is linear in the time, and depends on nothing else."""
    return None if value.reads & VARIABLES else held_coefficient(value, TIME)


def _is_live(condition: Node) -> bool:
    """Whether it can still vary only because of `no_event`."""
    return condition.op in _BOOLEAN or condition.op == "no_event"


def _turns(node: Node) -> bool:
    """Whether it may rise and fall again while its argument only rises."""
    is_square = node.op == "pow" and node.args[1] is nodes.TWO
    return (is_square or node.op in ("sin", "cos", "abs")) and varies(node)


def _bounded(value: Node) -> Node:
    """Rises with the value and is near it up to `_LINEAR`; the solver can pass its poles."""
    limited = apply("max", apply("min", value, _HUGE), -_HUGE)
    return _LINEAR * apply("asinh", limited / _LINEAR)


def _may_fail(value: Node) -> bool:
    """Whether it may have a pole or a gap, as in a branch that is not taken."""
    return any((is_partial(node) or node.op == "tan") and varies(node) for node in walk(value))
