"""Freezes the relations in an expression, so that it is smooth between events.

Each relation becomes a discrete state, which the runtime changes at an event. A relation that is
linear in time gives a time event, which is scheduled. Any other gives a state event on a variable.
The error of that variable is controlled, so the interpolant of a step shows every crossing.
"""

import enum
from collections.abc import Callable

import numpy as np

from acausal.compiler.flat.event_tables import NONE
from acausal.compiler.lowering.scope import Scope
from acausal.compiler.lowering.templates import Column
from acausal.core.arrays import Indices, indices
from acausal.core.errors import ModelError
from acausal.core.knowns import ABOVE, AT_LEAST, EQUAL, FLOOR, STARTED, TICK
from acausal.symbolic import nodes
from acausal.symbolic.calculus import (
    can_be_undefined,
    find_discrete_coefficient,
    varies_between_events,
)
from acausal.symbolic.nodes import ONE, TIME, VARIABLES, ZERO, Node, apply, walk

_CONDITION_COUNTS = {"where": 1, "and": 2, "or": 2, "not": 1}  # their first arguments
_BOOLEAN = {"lt", "le", "eq", "ne", "and", "or", "not"}
_NONSMOOTH = {*_CONDITION_COUNTS, *_BOOLEAN, "floor", "ceil", "abs", "min", "max"}
_WRAPPERS = {"no_event", "pre"}  # these change how their argument is read
_LINEAR_RANGE, _HUGE = nodes.constant(1e5), nodes.constant(1e300)
_OUT_OF_RANGE = 1e8  # larger than any value of `_compress`


class Context(enum.Enum):
    """Where an expression stands, which decides whether its relations cause events."""

    EQUATION = enum.auto()
    NO_EVENT = enum.auto()
    ASSIGNMENT = enum.auto()


class EventError(ModelError):
    """A misuse of events. The caller adds the part and the line to the message."""


class RelationFreezer:
    """Freezes the expressions of one scope. Equal relations share one event."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._events = scope, scope.builder.events
        self._frozen: dict[Context, dict[Node, Node]] = {context: {} for context in Context}
        self._shared: dict[tuple[object, ...], Node] = {}
        self._relation_of: dict[Node, Node] = {}
        """For a discrete state, the relation that it stands for."""
        self._source = 0
        self.scheduled: set[tuple[Node, int]] = set()
        """Each call of a table with an axis whose argument is linear in time."""

    def freeze(self, root: Node, source: int, context: Context = Context.EQUATION) -> Node:
        """Return the expression with discrete states in the place of its relations."""
        self._source, known = source, self._frozen[context]
        order = walk(root, stop=lambda n: n in known or n.is_fixed or n.op in _WRAPPERS)
        for node in order:
            if node in known or node.is_fixed:
                known.setdefault(node, node)
            elif node.op == "no_event":
                inner = Context.NO_EVENT if context is Context.EQUATION else context
                known[node] = self.freeze(node.args[0], source, inner)
            elif node.op == "pre":
                known[node] = self._freeze_pre(node.args[0], context)
            else:
                known[node] = self._freeze_node(node, order, context)
        return known[root]

    def freeze_condition(self, root: Node, source: int) -> Node:
        """Return a frozen 0 or 1 for an expression that counts as true unless it is zero."""
        return self.freeze(root if _is_boolean(root) else apply("ne", root, ZERO), source)

    def find_discrete_positions(self, node: Node) -> Indices | None:
        """Return the positions of a discrete variable, or None for any other node."""
        position_of = self._events.position_of
        if node.op != "reference" or node.is_fixed or not position_of:
            return None
        variables = np.atleast_1d(self._scope.find_column(node))
        if int(variables[0]) not in position_of:
            return None
        return indices([position_of[variable] for variable in variables.tolist()])

    def _freeze_node(self, node: Node, order: list[Node], context: Context) -> Node:
        if self.find_discrete_positions(node) is not None:
            return self._share(self._read_discrete, node)
        args = tuple([self._frozen[context][arg] for arg in node.args])
        if node.op == "der" and node.args[0].op == "reference" and args[0].op == "discrete":
            return (args[0] - nodes.read_before_jump(args[0])) * nodes.DISCRETE_IMPULSE
        if node.op == "sample":
            return self._freeze_sample(*args[1:])
        if node.op == "started":
            return self._share(self._add_time_event, STARTED, ZERO, ONE, ZERO)
        if node.op == "delay":
            return self._share(self._add_delay, *args)
        if node.op == "lookup" and context is Context.EQUATION:
            return self._freeze_lookup(node, order, *args[1:])
        located = self._frozen[Context.EQUATION]
        if context is Context.ASSIGNMENT and node.op in _BOOLEAN and node in located:
            return located[node]  # it must agree with the condition that has fired
        is_smooth = node.op not in _NONSMOOTH or context is not Context.EQUATION
        if is_smooth or not any(map(varies_between_events, args)):
            return nodes.with_args(node, args)
        if node.op in _CONDITION_COUNTS:
            return self._freeze_logic(node, args)
        return self._freeze_step(node.op, *args)

    def _share(self, make: Callable[..., Node], *args: object) -> Node:
        """Return `make(*args)`, which is called only once for equal arguments."""
        key = make.__name__, *args
        if key not in self._shared:
            self._shared[key] = make(*args)
        return self._shared[key]

    def _read_discrete(self, variable: Node) -> Node:
        return self._scope.read_discrete(indices(self.find_discrete_positions(variable)))

    def _freeze_pre(self, argument: Node, context: Context) -> Node:
        if argument.op not in ("reference", "der"):
            leaves = walk(argument, stop=lambda each: each.op in ("der", "pre", "delay"))
            before = {
                leaf: apply("pre", leaf)
                for leaf in leaves
                if leaf.op in ("reference", "der") and not leaf.is_fixed
            }
            return self.freeze(nodes.substitute(argument, before), self._source, context)
        if self.find_discrete_positions(argument) is None and context is not Context.ASSIGNMENT:
            raise EventError(
                "outside ac.assign, ac.pre takes only an ac.Discrete. Anything else has no jump "
                "to look back across; for an earlier value use ac.delay."
            )
        return self._share(self._add_pre_value, argument)

    def _add_pre_value(self, quantity: Node) -> Node:
        discrete = self.find_discrete_positions(quantity)
        slots: Column = NONE
        if discrete is None:
            slots = self._scope.make_slot(self.freeze(quantity, self._source), self._source)
        positions, value = self._scope.add_discrete_state(self._source)
        self._events.add("pre_values", positions, NONE if discrete is None else discrete, slots)
        return value

    def _freeze_logic(self, node: Node, args: tuple[Node, ...]) -> Node:
        count = _CONDITION_COUNTS[node.op]
        conditions = [
            self._freeze_step("ne", new, ZERO)
            if varies_between_events(new) and not _is_boolean(old)
            else new
            for old, new in zip(node.args[:count], args, strict=False)
        ]
        choice = apply(node.op, *conditions, *args[count:])
        if choice.op != "where" or not any(map(_may_fail, args[1:])):
            return choice
        # A step may pass the crossing, to where the frozen branch has no value: sqrt(x) for x < 0.
        # There the relation itself chooses the branch.
        live = nodes.substitute(conditions[0], self._relation_of)
        return apply("where", apply("eq", choice, choice), choice, apply("where", live, *args[1:]))

    def _freeze_step(self, op: str, a: Node, b: Node = ZERO) -> Node:
        """Freeze an operation that has a jump or a kink."""
        if op in ("lt", "le"):
            return self._freeze_comparison(op, a, b)
        if op in ("eq", "ne"):
            if not varies_between_events(a):
                a, b = b, a
            elif varies_between_events(b):
                a, b = a - b, ZERO
            return apply(op, self._share(self._add_event, EQUAL, a, b), ONE)
        if op == "floor":
            return self._share(self._add_event, FLOOR, a, ZERO)
        if op == "ceil":
            return -self._share(self._add_event, FLOOR, -a, ZERO)
        # Error control follows a kink, so it needs no event. But it cannot see a signal coming
        # that the kink has cut off, as in max(sin(t) - 0.9, 0).
        if not any(n is TIME or (op != "abs" and _may_turn(n)) for n in walk(a, b)):
            return apply(op, a) if op == "abs" else apply(op, a, b)
        branches = {"abs": (-a, a), "min": (a, b), "max": (b, a)}[op]
        return apply("where", self._freeze_comparison("lt", a, b), *branches)

    def _freeze_comparison(
        self, op: str, low: Node, high: Node, undefined: float = -_OUT_OF_RANGE
    ) -> Node:
        """Freeze `low < high` or `low <= high`. Where a side is NaN, it counts as `undefined`."""
        is_low_varying, is_high_varying = varies_between_events(low), varies_between_events(high)
        if not (is_low_varying or is_high_varying):
            return apply(op, low, high)
        if not is_high_varying:
            opposite = "le" if op == "lt" else "lt"
            return apply("not", self._freeze_comparison(opposite, high, low, _OUT_OF_RANGE))
        value, level = (high - low, ZERO) if is_low_varying else (high, low)
        if not varies_between_events(value):
            return apply(op, level, value)
        if value is high and value.op in ("min", "max"):  # a kink would hide how near each side is
            sides = [self._freeze_comparison(op, low, side, undefined) for side in value.args]
            return apply("and" if value.op == "min" else "or", *sides)
        if _may_fail(value):
            written, value, level = value, _compress(value), _compress(level)
            value = apply("where", apply("eq", value, value), value, nodes.constant(undefined))
            self._scope.shown[value] = written
        result = self._share(self._add_event, ABOVE if op == "lt" else AT_LEAST, value, level)
        self._relation_of[result] = apply(op, low, high)
        return result

    def _add_event(self, kind: int, value: Node, level: Node) -> Node:
        """Return the discrete state that holds how a value stands to a level."""
        divisor = ONE
        if kind == FLOOR and value.op == "div" and not varies_between_events(value.args[1]):
            divisor = value.args[1]  # this period is exact, where 1 / (1 / T) is not
        linear = value.args[0] if divisor is not ONE else value - level
        if (slope := _find_time_coefficient(linear)) is not None:
            rest = nodes.substitute(linear, {TIME: ZERO})
            return self._add_time_event(kind, -rest / slope, divisor / slope, rest / divisor)
        scope = self._scope
        slots, levels = scope.make_slot(value, self._source), scope.add_logic(level)
        positions, result = scope.add_discrete_state(self._source)
        self._events.add("state_events", positions, kind, slots, levels)
        return result

    def _add_time_event(self, kind: int, origin: Node, period: Node, rest: Node) -> Node:
        positions, result = self._scope.add_discrete_state(self._source)
        rows = map(self._scope.add_logic, (origin, period, rest))
        self._events.add("time_events", positions, kind, *rows)
        return result

    def _freeze_lookup(self, call: Node, order: list[Node], table: Node, *x: Node) -> Node:
        """Keep an argument that is linear in time to one piece of the table between time events.

        Any other argument becomes a variable, on which the compiler can put a state event.
        """
        arguments, pieces = list(x), dict[int, Node]()
        for axis, own in enumerate(x):
            if not varies_between_events(own):
                continue
            if (slope := _find_time_coefficient(own)) is not None:
                pieces[axis] = self._share(self._add_schedule, table, axis, own, slope)
                self.scheduled.add((call, axis))
            elif not (_may_fail(own) and any(node.op in _CONDITION_COUNTS for node in order)):
                arguments[axis] = self._scope.make_variable(own, self._source)
        reading = call.args[0].value._replace(frozen_axes=tuple(pieces))
        return apply("lookup", nodes.reading(reading), table, *arguments, *pieces.values())

    def _add_schedule(self, table: Node, axis: int, x: Node, slope: Node) -> Node:
        scope = self._scope
        positions, piece = scope.add_discrete_state(self._source)
        rows = map(scope.add_logic, (slope, nodes.substitute(x, {TIME: ZERO})))
        self._events.add("schedules", positions, scope.find_table(table), axis, *rows)
        return piece

    def _freeze_sample(self, period: Node, offset: Node) -> Node:
        if varies_between_events(period) or varies_between_events(offset):
            raise EventError(
                "the period and the offset of ac.sample are numbers, parameters or discrete "
                "variables."
            )
        return self._share(self._add_time_event, TICK, offset, period, ZERO)

    def _add_delay(self, value: Node, seconds: Node) -> Node:
        scope, source = self._scope, self._source
        slots = scope.make_slot(value, source)
        positions, past = scope.add_discrete_state(source)
        flags, is_direct = scope.add_discrete_state(source)
        self._events.add("delays", positions, flags, slots, scope.add_parameter(seconds))
        present, past = scope.make_variable(value, source), nodes.read_delayed(past.args[1])
        return scope.make_variable(apply("where", is_direct, present, past), source)


def _find_time_coefficient(value: Node) -> Node | None:
    """Return the slope of a value that is linear in time between events, or else None."""
    return None if value.reads & VARIABLES else find_discrete_coefficient(value, TIME)


def _is_boolean(condition: Node) -> bool:
    """Return whether a condition needs no comparison with zero of its own."""
    return condition.op in _BOOLEAN or condition.op == "no_event"


def _may_turn(node: Node) -> bool:
    """Return whether an operation may rise and fall again while its argument only rises."""
    is_square = node.op == "pow" and node.args[1] is nodes.TWO
    return (is_square or node.op in ("sin", "cos", "abs")) and varies_between_events(node)


def _compress(value: Node) -> Node:
    """Return a bounded function that rises with the value, so that the solver can pass a pole."""
    limited = apply("max", apply("min", value, _HUGE), -_HUGE)
    return _LINEAR_RANGE * apply("asinh", limited / _LINEAR_RANGE)


def _may_fail(value: Node) -> bool:
    """Return whether a value may have a pole or be NaN, as in a branch that is not taken."""
    return any(
        (can_be_undefined(n) or n.op == "tan") and varies_between_events(n) for n in walk(value)
    )
