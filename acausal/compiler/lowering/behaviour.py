"""Lowers the equations, when clauses, assertions and bindings of the IR."""

import contextlib
from collections.abc import Iterator

import numpy as np

from acausal.compiler.flat.event_tables import NONE
from acausal.compiler.flat.flat_model import Requirement
from acausal.compiler.lowering.builder import FlatBuilder
from acausal.compiler.lowering.relations import Context, EventError, RelationFreezer
from acausal.compiler.lowering.scope import Scope
from acausal.compiler.lowering.table_calls import TableCalls
from acausal.compiler.lowering.templates import Column
from acausal.core.arrays import Indices, indices
from acausal.core.errors import ModelError
from acausal.ir.model_ir import Assertion, Assignment, Class, Equality, WhenClause
from acausal.ir.source import Source
from acausal.symbolic import nodes
from acausal.symbolic.calculus import varies_between_events
from acausal.symbolic.nodes import MINUS_ONE, ONE, Node, apply, constant

_TINY, _FAR = constant(1e-300), constant(1e100)

_ActionLine = tuple[Column, Column, Column]
"""The row of a value, and the discrete state or the slot that it sets; see `Actions`."""


class EquationLowering:
    """Lowers what is written for one part, or for several instances of one class.

    `driven` is the input variable whose source is being added, if any.
    """

    def __init__(self, builder: FlatBuilder, parts: Column, driven: int = NONE) -> None:
        self.scope = Scope(builder, parts)
        self._builder, self._events = builder, builder.events
        self._freezer = RelationFreezer(self.scope)
        self._calls = TableCalls(self.scope, self._freezer, driven)
        self._triggers: dict[Node, Indices] = {}

    def add_behaviour(self, cls: Class, open_values: dict[Node, Node]) -> None:
        """Add all equations and statements, with these values for the open connectors."""

        def fill(node: Node) -> Node:
            return nodes.substitute(node, open_values) if open_values else node

        for equation in cls.equations:
            with self._blame(equation.source) as source:
                if equation.is_discrete:
                    self._add_discrete_equation(equation, source)
                else:
                    self.add_equation(fill(equation.left - equation.right), source)
        for assertion in cls.assertions:
            with self._blame(assertion.source) as source:
                self._add_assertion(assertion, fill(assertion.condition), source)
        for when in cls.when_clauses:
            with self._blame(when.source) as source:
                self._add_when_clause(when, source)

    def add_equation(self, residual: Node, source: int, rows: Column | None = None) -> Column:
        """Add `residual = 0` and return its rows, which are new unless they are given."""
        rows = self._builder.add_rows(self.scope.parts, source) if rows is None else rows
        self.scope.add_terms(self.scope.simplify(self._freeze(residual, source), source), rows)
        return rows

    def bind(self, parameter: int, value: Node) -> None:
        """Let a parameter hold a table, or follow a formula of other parameters."""
        builder = self._builder
        if value.op == "table":
            holder = builder.find_table_parameter(self.scope.first, value.value, parameter)
            if holder is None:
                builder.changes[parameter] = builder.model.tables[value.value]
                return
            value = self.scope.refer_to_parameters(holder)
        self.scope.collect(builder.bindings, value, parameter)
        self._calls.record(value, NONE)

    def add_parameter(self, value: float | Node) -> Column:
        """Return new parameters with a fixed value, whose calls of tables a run checks."""
        parameters = self.scope.add_parameter(value)
        if isinstance(value, Node):
            self._calls.record(value, NONE)
        return parameters

    @contextlib.contextmanager
    def _blame(self, source: Source) -> Iterator[int]:
        """Yield the number of a source, and name it in an error."""
        try:
            yield self._builder.number_source(source)
        except EventError as error:
            title = self._builder.names.describe_part(self.scope.first)
            raise ModelError(f"In the equations of {title}: {error}\n  at {source}") from None

    def _freeze(self, written: Node, source: int) -> Node:
        frozen = self._freezer.freeze(written, source)
        self._calls.record(written, source)
        return frozen

    def _add_discrete_equation(self, equation: Equality, source: int) -> None:
        positions = self._freezer.find_discrete_positions(equation.left)
        assert positions is not None
        value = self._freeze(equation.right, source)
        if varies_between_events(value):
            raise EventError(
                "the left side is an ac.Discrete, and the right side changes between events. "
                "Set it with ac.when and ac.assign, or declare it as an ac.Variable; to read it "
                "into a variable, exchange the sides."
            )
        self._events.add("definitions", positions, self.scope.add_logic(value))
        self._events.set_source(positions, source)

    def _add_assertion(self, assertion: Assertion, condition: Node, source: int) -> None:
        """Make the margin of the condition a variable, so that it is under error control."""
        scope, (margin, is_strict) = self.scope, _compute_margin(condition)
        if margin.is_fixed:
            column = self.add_parameter(margin)
        else:
            column = scope.find_column(scope.add_auxiliary(self._freeze(margin, source), source))
        parts, margins = (indices(np.atleast_1d(each)) for each in (scope.parts, column))
        _, message, is_fatal, place = assertion
        self._builder.requirements.append(
            Requirement(message, is_fatal, place, parts, margin.is_fixed, margins, is_strict)
        )

    def _add_when_clause(self, when: WhenClause, source: int) -> None:
        trigger = self._add_trigger(when.condition, source)
        is_sampled = int(any(node.op == "sample" for node in nodes.walk(when.condition)))
        lines = [line for each in when.assignments for line in self._lower_assignment(each, source)]
        for message in when.terminations:
            lines.append((len(self._events.messages), NONE, NONE))
            self._events.messages.append(message)
        for line in lines or [(NONE, NONE, NONE)]:
            self._events.add("actions", trigger, is_sampled, *line)

    def _add_trigger(self, condition: Node, source: int) -> Indices:
        """Return the positions of the discrete state that holds the condition of a clause."""
        value = self._freezer.freeze_condition(condition, source)
        self._calls.record(condition, source)
        if varies_between_events(value):
            raise EventError("the condition of ac.when must be located, so leave ac.no_event out.")
        if value not in self._triggers:
            self._triggers[value] = positions = self.scope.add_discrete_state(source)[0]
            self._events.add("definitions", positions, self.scope.add_logic(value))
        return self._triggers[value]

    def _lower_assignment(self, assignment: Assignment, source: int) -> list[_ActionLine]:
        """Return its own line, and one for each argument of a table, whose range a run checks."""
        scope, freezer, (target, value) = self.scope, self._freezer, assignment
        arguments: list[_ActionLine] = []

        def add_value(formula: Node) -> Column:
            frozen = freezer.freeze(formula, source, Context.ASSIGNMENT)
            return scope.add_formula(self._events.values, scope.simplify(frozen, source))

        def sample(formula: Node) -> Node:
            positions, state = scope.add_discrete_state(source)
            arguments.append((add_value(formula), positions, NONE))
            return state

        self._calls.record(value, source, sample)
        if (positions := freezer.find_discrete_positions(target)) is not None:
            return [(add_value(value), positions, NONE), *arguments]
        slots = indices(scope.make_slot(freezer.freeze(target, source), source))
        return [(add_value(value), NONE, slots), *arguments]


def _compute_margin(condition: Node) -> tuple[Node, bool]:
    """Return a value that is positive while the condition holds, and whether zero is too little."""
    margins: dict[Node, tuple[Node, bool]] = {}
    for node in nodes.walk(condition, stop=lambda node: node.op not in ("and", "or", "not")):
        if node.op in ("lt", "le"):
            margins[node] = _subtract_limits(*node.args), node.op == "lt"
        elif node.op in ("eq", "ne"):
            distance = apply("abs", node.args[0] - node.args[1])
            margins[node] = (distance, True) if node.op == "ne" else (-distance, False)
        elif node.op == "not":
            margin, is_strict = margins[node.args[0]]
            margins[node] = -margin, not is_strict
        elif node.op in ("and", "or"):
            (a, is_a_strict), (b, is_b_strict) = (margins[arg] for arg in node.args)
            if is_a_strict != is_b_strict:  # the strict side must be negative at zero
                a, b = (a - _TINY, b) if is_a_strict else (a, b - _TINY)
            margin = apply("min" if node.op == "and" else "max", a, b)
            margins[node] = margin, is_a_strict and is_b_strict
        else:
            margins[node] = apply("where", node, ONE, MINUS_ONE), False
    return margins[condition]


def _subtract_limits(low: Node, high: Node) -> Node:
    """Return `high - low`, but ±1 where a limit is infinite, which no variable may be."""
    gap = high - low
    for limit, sign in ((high, ONE), (low, MINUS_ONE)):
        if limit.is_fixed and limit.op != "constant" and not gap.is_fixed:
            is_finite = apply("lt", apply("abs", limit), _FAR)
            gap = apply("where", is_finite, gap, sign * apply("sign", limit))
    return gap
