"""Builds a class of the IR from a trace of `equations()`."""

import functools
from collections.abc import Container
from typing import Any

from acausal.core.arrays import Indices
from acausal.core.errors import ModelError
from acausal.core.units.quantities import dimension_of
from acausal.frontends.python.language import statements
from acausal.frontends.python.language.expressions import (
    Equation,
    Expression,
    as_expression,
    list_expressions,
)
from acausal.frontends.python.language.functions import der
from acausal.frontends.python.language.ports import Port
from acausal.frontends.python.translation.part_classes import PartClass
from acausal.frontends.python.translation.resolver import Resolver
from acausal.frontends.python.translation.tracing import Trace
from acausal.frontends.python.translation.unit_check import UnitCheck
from acausal.ir import model_ir as ir
from acausal.ir.references import refer_to_partner
from acausal.ir.source import Source
from acausal.symbolic import nodes
from acausal.symbolic.nodes import ZERO, Node

_OPAQUE = {"pre", "der", "delay"}  # within these, a target does not mean its value before the event


class ClassBuilder:
    """Builds the IR of one class. `passed_on` are the ports that it connects to inner parts."""

    def __init__(
        self, cls: PartClass, resolver: Resolver, units: UnitCheck, passed_on: Container[str]
    ) -> None:
        self._cls, self._resolver, self._units = cls, resolver, units
        self._passed_on = passed_on

    def build(self, trace: Trace, instances: Indices) -> ir.Class:
        def select(kind: type[Any]) -> list[Any]:
            return [item for item in trace if isinstance(item, kind)]

        cls, resolve = self._cls, self._resolve
        links = list(map(self._build_link, select(statements.Link)))
        equations = [(each, _find_source(each)) for each in select(Equation)]
        conditions = [(r, each) for r in select(statements.Require) for each in r.conditions]
        clauses = [(w, *each) for w in select(statements.When) for each in w.clauses]
        checked = [(equation._written, source) for equation, source in equations]
        checked += [(condition._written, r.source) for r, condition in conditions]
        for when, condition, updates in clauses:
            sides = [nodes.verbatim("eq", u.target._written, u.value._written) for u in updates]
            checked += [(node, when.source) for node in (condition._written, *sides)]
        self._units.check_equations(cls, checked)
        for energy in select(statements.Energy):
            self._units.check_energy(cls, energy)
        when_clauses = [self._build_when_clause(*clause) for clause in clauses]
        return ir.Class(
            cls.declarations,
            instances,
            starts=self._build_starts(),
            connectors=list(map(self._build_connector, cls.ports)),
            equations=self._build_equations(equations, when_clauses),
            when_clauses=when_clauses,
            assertions=[
                ir.Assertion(resolve(each), r.message, r.is_fatal, r.source)
                for r, each in conditions
            ],
            links=links,
            energy=[
                ir.EnergyTerm(
                    each.role, None if each.values is None else tuple(map(resolve, each.values))
                )
                for each in select(statements.Energy)
            ],
            drawings=[
                ir.Drawing(each.style, tuple(tuple(map(resolve, point)) for point in each.points))
                for each in select(statements.Draws)
            ],
            table_parameters={self._resolver.number_table(t): k for k, t in cls.tables.items()},
        )

    def _resolve(self, value: object) -> Node:
        return self._resolver.resolve(as_expression(value)._node)

    def _build_starts(self) -> dict[str, float | Node]:
        starts: dict[str, float | Node] = {}
        for name, declared in self._cls.variables.items():
            if isinstance(start := declared.start, Expression):
                self._units.check_declared_start(self._cls.instances[0], name, start)
                starts[name] = self._resolve(start)
            elif start is not None:
                starts[name] = start
        return starts

    def _build_equations(
        self, written: list[tuple[Equation, Source]], when_clauses: list[ir.WhenClause]
    ) -> list[ir.Equality]:
        """Resolve the equations. One defines a discrete variable if nothing else sets that."""
        defined = {each.target for when in when_clauses for each in when.assignments}
        equations = []
        for equation, source in written:
            left, right = map(self._resolver.resolve, (equation._left, equation._right))
            quantity = None if left in defined else self._resolver.look_up(equation._left)
            is_discrete = quantity is not None and getattr(quantity[0], "role", "") == "discrete"
            if is_discrete:
                defined.add(left)
            equations.append(ir.Equality(left, right, source, is_discrete))
        return equations

    def _build_when_clause(
        self, when: statements.When, condition: Expression, updates: list[statements.Update]
    ) -> ir.WhenClause:
        assignments = []
        for target, value, whole in updates:
            # In the Python language, the target means its value before the event.
            before = {
                node: nodes.apply("pre", node) if node in whole else node
                for node in nodes.walk(value._node, stop=lambda node: node.op in _OPAQUE)
                if node in whole or node.op in _OPAQUE
            }
            new = self._resolver.resolve(nodes.substitute(value._node, before))
            assignments.append(ir.Assignment(self._resolve(target), new))
        trigger = self._resolve(condition)
        return ir.WhenClause(trigger, tuple(assignments), when.messages, when.source)

    def _build_link(self, link: statements.Link) -> tuple[str, ...]:
        names = tuple(self._resolver.find_own_port(port) or "" for port in link.ports)
        if any(not name or name in self._passed_on for name in names):
            raise ModelError(
                f"{self._cls.name} can link or anchor only ports of its own that it does "
                "not connect within itself."
            )
        return names

    def _build_connector(self, name: str) -> ir.Connector:
        declared, port = self._cls.ports[name], self._cls.bind_port(name)
        power, values = _compute_power(port), declared._unconnected
        unconnected = None if values is None else {k: self._resolve(v) for k, v in values.items()}
        power = power and self._resolver.resolve(power)
        connector = ir.Connector(name, port._type, power, unconnected)
        if not port._is_overconstrained:
            return connector
        partner = port._of(object(), "partner")
        for key, member in port._members.items():
            self._resolver.known[member.__get__(partner)._node] = refer_to_partner(key)
        constraints = port.constraints() if hasattr(type(port), "constraints") else []
        return connector._replace(
            residual=tuple(map(self._resolve, list_expressions(port.residual(partner)))),
            constraints=tuple(map(self._resolve, list_expressions(constraints))),
        )


def _find_source(equation: Equation) -> Source:
    """Return the line of an equation. If that does not show all of it, write the equation out."""
    source = equation._source
    if "==" in source.text and source.text.count("(") == source.text.count(")"):
        return source
    sides = [repr(Expression(side)) for side in (equation._left, equation._right)]
    return source._replace(text=" == ".join(sides))


def _compute_power(port: Port) -> Node | None:
    """Return the power into a port: from its own method `power`, or as its units show."""
    if callable(method := getattr(type(port), "power", None)):
        return as_expression(method(port))._node
    members, power, across = port._members, ZERO, port._type.across
    for k, name in enumerate(port._type.through):
        flow = members[name].__get__(port)
        if _has_dimension(members[name].unit, "W"):
            power += flow._node
            continue
        if not (across and members[across[k]].unit and members[name].unit):
            return None
        potential = members[across[k]].__get__(port)
        unit = f"{members[across[k]].unit}*{members[name].unit}"
        if _has_dimension(unit, "W"):
            power += (potential * flow)._node
        elif _has_dimension(unit, "J"):
            power += (der(potential) * flow)._node
        else:
            return None
    return power


@functools.cache
def _has_dimension(given: str | None, unit: str) -> bool:
    return dimension_of(given) == dimension_of(unit)
