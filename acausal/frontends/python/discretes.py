"""Discrete variables, and what changes them: equations of conditions, and `when`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from acausal.compiler.flat.events import NONE
from acausal.compiler.flat.model import HOLD
from acausal.core.arrays import Indices, indices
from acausal.frontends.python.assembly import Assembly, Scope
from acausal.frontends.python.language.declarations import Discrete
from acausal.frontends.python.language.statements import Assignment, When
from acausal.frontends.python.shapes import Column
from acausal.frontends.python.switching import ASSIGNED, EventError, varies
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node

_Line = tuple[Column, Column, Column]
_OPAQUE = {"pre", "der", "delay"}  # within these, a target does not mean its value before the event


def hold_discretes(assembly: Assembly) -> None:
    """Give each discrete variable its position, and a row through which it can be read."""
    tables = assembly.events
    for kind in assembly.hierarchy.kinds.values():
        for name in [name for name, each in kind.variables.items() if isinstance(each, Discrete)]:
            scope = Scope.of_kind(assembly, kind)
            variables = np.atleast_1d(scope.own_variable(name))
            positions, value = scope.switching.new_held(HOLD)
            tables.add("discretes", positions, variables)
            tables.position_of.update(zip(variables.tolist(), positions.tolist(), strict=True))
            scope.define(scope.own_variable(name), value, HOLD)


def written_in(when: When) -> Iterator[Node]:
    """What the unit check must see of it."""
    for condition, assignments, _ in when._clauses():
        yield condition._written
        for each in assignments:
            yield nodes.verbatim("eq", each.target._written, each.value._written)


class PartEvents:
    """Adds the discrete equations and the `when`s of one kind of part."""

    def __init__(self, scope: Scope, whens: list[When]) -> None:
        self._scope, self._tables = scope, scope.assembly.events
        clauses = [clause for when in whens for clause in when._clauses()]
        self._settled = {each.target._node for _, assignments, _ in clauses for each in assignments}
        self._triggers: dict[Node, Indices] = {}
        self.defined_count = 0

    def add_definition(self, left: Node, right: Node, source: int) -> bool:
        """Whether the equation defines a discrete variable that nothing else of the part sets."""
        switching = self._scope.switching
        positions = None if left in self._settled else switching.discrete_positions(left)
        if positions is None:
            return False
        value = self._scope.frozen(right, source)
        if varies(value):
            raise EventError(
                "the left side is an ac.Discrete, and the right side changes between events. "
                "Set it with ac.when and ac.assign, or declare it as an ac.Variable; to read it "
                "into a variable, exchange the sides."
            )
        self._tables.add("definitions", positions, self._scope.logic_for(value))
        self._tables.describe(positions, source)
        self._settled.add(left)
        self.defined_count += 1
        return True

    def add_when(self, when: When, source: int) -> None:
        for condition, assignments, messages in when._clauses():
            trigger = self._trigger(condition._node, source)
            is_sampled = int(any(node.op == "sample" for node in nodes.walk(condition._node)))
            lines = [line for each in assignments for line in self._assignment(each, source)]
            for message in messages:
                lines.append((len(self._tables.messages), NONE, NONE))
                self._tables.messages.append(message)
            for line in lines or [(NONE, NONE, NONE)]:
                self._tables.add("actions", trigger, is_sampled, *line)

    def _trigger(self, condition: Node, source: int) -> Indices:
        switching = self._scope.switching
        value = switching.condition(condition, source)
        self._scope.lookups.note(condition, source)
        if varies(value):
            raise EventError("the condition of ac.when must be located, so leave ac.no_event out.")
        if value not in self._triggers:
            self._triggers[value] = positions = switching.new_held(source)[0]
            self._tables.add("definitions", positions, self._scope.logic_for(value))
        return self._triggers[value]

    def _assignment(self, given: Assignment, source: int) -> list[_Line]:
        """Its own line, and one for each argument of a table, whose range the run then checks."""
        scope, target = self._scope, given.target._node
        before = {
            node: nodes.apply("pre", node) if node in given.whole else node
            for node in nodes.walk(given.value._node, stop=lambda node: node.op in _OPAQUE)
            if node in given.whole or node.op in _OPAQUE
        }
        value = nodes.substitute(given.value._node, before)
        lines: list[_Line] = []

        def row_for(formula: Node) -> Column:
            return scope.value_for(scope.switching.frozen(formula, source, ASSIGNED), source)

        def remembered(formula: Node) -> Node:
            positions, held = scope.switching.new_held(source)
            lines.append((row_for(formula), positions, NONE))
            return held

        scope.lookups.note(value, source, remembered)
        if (positions := scope.switching.discrete_positions(target)) is not None:
            return [(row_for(value), positions, NONE), *lines]
        slots = indices(scope.slot_for(scope.switching.frozen(target, source), source))
        return [(row_for(value), NONE, slots), *lines]
