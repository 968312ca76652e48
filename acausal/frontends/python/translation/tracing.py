"""Runs `equations()` once for each kind of part, and adds the result for all its instances."""

from __future__ import annotations

import contextlib
import linecache
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from acausal.compiler.flat import model
from acausal.compiler.flat.model import Imbalance, Source
from acausal.core.arrays import Indices, Mask, equal_rows, indices
from acausal.core.errors import ModelError
from acausal.frontends.python.assembly import Assembly, Scope
from acausal.frontends.python.component import Component
from acausal.frontends.python.connections import Connections
from acausal.frontends.python.discretes import PartEvents, written_in
from acausal.frontends.python.drawing import Drawing
from acausal.frontends.python.energy import Account, PortUse
from acausal.frontends.python.language.expressions import CARET, Equation, Expression, as_expression
from acausal.frontends.python.language.ports import Across, Through
from acausal.frontends.python.language.statements import Statement, When, made
from acausal.frontends.python.requirements import Requirement, margin_of
from acausal.frontends.python.surroundings import Link
from acausal.frontends.python.switching import EventError
from acausal.frontends.python.translation.balance import remedy
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.frontends.python.translation.part_classes import Kind, bound_port
from acausal.frontends.python.translation.unit_check import Units
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node

_YIELDED = Requirement, When, Account, Link, Drawing


def add_equations(
    assembly: Assembly,
    kind: Kind,
    trace: tuple[list[Equation | Statement], Indices],
    connections: Connections,
    units: Units,
) -> int:
    """For some instances. Returns how many equations each has, less the surplus of its links."""
    items, chosen = trace
    part = assembly.hierarchy.parts[kind.instances[0] - assembly.hierarchy.first]
    equations = [item for item in items if isinstance(item, Equation)]
    conditions = [(r, c) for r in items if isinstance(r, Requirement) for c in r._conditions]
    whens = [(item, _line(item._file, item._line)) for item in items if isinstance(item, When)]
    sources = [_source_of(equation) for equation in equations]
    required = [_line(requirement._file, requirement._line) for requirement, _ in conditions]
    written = [each._written for each in [*equations, *(condition for _, condition in conditions)]]
    in_events = [(node, source) for when, source in whens for node in written_in(when)]
    written += [node for node, _ in in_events]
    units.check_equations(kind, written, [*sources, *required, *(s for _, s in in_events)])
    accounts = [item for item in items if isinstance(item, Account)]
    for account in accounts:
        units.check_account(kind, account, _line(account._file, account._line))
    is_passed_on = connections.is_connected_within(kind)
    for is_open, members in equal_rows(connections.open_ports(kind)[chosen]):
        scope = Scope.of_kind(assembly, kind, indices(kind.instances)[chosen[members]])
        open_values = _close_ports(scope, part, kind, is_open)
        assembly.accounts.add(scope, _port_uses(part, kind, is_open, is_passed_on), accounts)
        for drawing in [item for item in items if isinstance(item, Drawing)]:
            assembly.drawer.add(scope, drawing)
        events = PartEvents(scope, [when for when, _ in whens])
        for equation, source in zip(equations, sources, strict=True):
            with _blaming(scope, source):
                _add_equation(scope, events, equation, open_values, source)
        for (requirement, condition), source in zip(conditions, required, strict=True):
            with _blaming(scope, source):
                _add_requirement(
                    scope, requirement, nodes.substitute(condition._node, open_values), source
                )
        for when, source in whens:
            with _blaming(scope, source):
                events.add_when(when, assembly.source_number(source))
    linked = [item._ports[0] for item in items if isinstance(item, Link)]
    surplus = sum(len(port._names_of(Across)) - len(port._names_of(Through)) for port in linked)
    return len(equations) - events.defined_count - surplus


@contextlib.contextmanager
def _blaming(scope: Scope, source: Source) -> Iterator[None]:
    try:
        yield
    except EventError as error:
        title = scope.assembly.names.describe_part(scope.writer)
        raise ModelError(f"In the equations of {title}: {error}\n  at {source}") from None


def _add_equation(
    scope: Scope, events: PartEvents, given: Equation, open_values: dict[Node, Node], source: Source
) -> None:
    number = scope.assembly.source_number(source)
    if not events.add_definition(given._left, given._right, number):
        residual = given._left - given._right
        scope.add_equation(
            nodes.substitute(residual, open_values) if open_values else residual, number
        )


def _close_ports(scope: Scope, part: Component, kind: Kind, is_open: Mask) -> dict[Node, Node]:
    """Give the across variables of open ports their values, and return those."""
    open_values: dict[Node, Node] = {}
    for name in np.array(list(kind.ports), dtype=object)[is_open]:
        source = scope.assembly.source_number(Source(f"{name} is unconnected"))
        for across, value in _open_values(part, kind, name).items():
            scope.add_equation(across - value, source)
            open_values[across] = value
    return open_values


def _port_uses(part: Component, kind: Kind, is_open: Mask, is_passed_on: Mask) -> list[PortUse]:
    return [
        PortUse(bound_port(part, name), declared._unconnected is not None, *flags)
        for (name, declared), *flags in zip(kind.ports.items(), is_open, is_passed_on, strict=True)
    ]


def _add_requirement(scope: Scope, given: Requirement, condition: Node, source: Source) -> None:
    margin, is_strict = margin_of(condition)
    if margin.is_fixed:
        margins = scope.parameter_for(margin)
    else:
        margins = scope.variable_for(margin, scope.assembly.source_number(source))
    parts, margins = (indices(np.atleast_1d(column)) for column in (scope.parts, margins))
    scope.assembly.requirements.append(
        model.Requirement(
            given._message, given._is_fatal, source, parts, margin.is_fixed, margins, is_strict
        )
    )


def imbalance(
    hierarchy: Hierarchy,
    kind: Kind,
    items: list[Equation | Statement],
    equations: int,
    connections: Connections,
    connected: set[tuple[int, str]],
) -> Imbalance | None:
    """A part needs an equation for each variable and output, and for each flow of a port.

    What the part connects within itself is settled there.
    """
    needed = sum(
        info.role in ("variable", "output") and (kind.instances[0], info.name) not in connected
        for info in kind.layout.variables
    )
    within = connections.is_connected_within(kind)
    for port, is_passed_on in zip(kind.ports.values(), within, strict=True):
        needed += 0 if is_passed_on else len(port._names_of(Through))
    if needed == equations:
        return None
    unwired = [name for name, is_wired in zip(kind.ports, within, strict=True) if not is_wired]
    unwired += [
        info.name
        for info in kind.layout.variables
        if info.role == "output" and (kind.instances[0], info.name) not in connected
    ]
    advice = remedy(hierarchy, kind, items, unwired, needed - equations)
    return Imbalance(indices(kind.instances), equations, needed, advice)


def traced(part: Component, title: str) -> list[Equation | Statement]:
    statements: list[Statement] = []
    token = made.set(statements)
    try:
        produced: Any = part.equations()
        if produced is None:
            raise ModelError("it yields nothing; write `yield left == right`.")
        equations = _flattened([produced])
        yielded = [each for each in equations if isinstance(each, _YIELDED)]
        used = {id(inner) for each in yielded for inner in each._parts()}
        for stray in [each for each in reversed(statements) if id(each) not in used]:
            raise ModelError(f"write `{stray._usage}`.\n  at {_line(stray._file, stray._line)}")
    except ModelError as error:
        raise type(error)(f"In the equations of {title}: {error}{_place_of(error)}") from error
    except TypeError as error:
        if "for ^:" not in str(error):  # between plain numbers, where no operator of ours is asked
            raise
        raise ModelError(f"In the equations of {title}: {CARET}{_place_of(error)}") from error
    finally:
        made.reset(token)
    return equations


def _flattened(items: Iterable[Any]) -> list[Equation | Statement]:
    equations: list[Equation | Statement] = []
    for item in items:
        if isinstance(item, Equation | Statement):
            equations.append(item)
        elif isinstance(item, Iterable) and not isinstance(item, str):
            equations += _flattened(item)
        else:
            raise ModelError(_explain_non_equation(item) + _paused_at(items))
    return equations


def _explain_non_equation(item: object) -> str:
    if isinstance(item, bool | np.bool_):
        return (
            f"it yields the Python value {item}, since neither side of that comparison holds a "
            "variable, or one side is a whole port, a part, a class or text. Name a variable, as "
            "in self.port.v. Use ac.where for a choice within an equation, or an ac.Option."
        )
    hint = " Write `left == right`." if isinstance(item, Expression) else ""
    return f"it yields `{item!r}`, which is no equation.{hint}"


def _paused_at(items: Any) -> str:
    frame = getattr(items, "gi_frame", None)
    return f"\n  at {_line(frame.f_code.co_filename, frame.f_lineno)}" if frame else ""


def _place_of(error: Exception) -> str:
    """The innermost line of an `equations` method that the error passed through."""
    place, trace = "", error.__traceback__
    while trace is not None and "\n  at " not in str(error):
        code = trace.tb_frame.f_code
        if code.co_name == "equations":
            place = f"\n  at {_line(code.co_filename, trace.tb_lineno)}"
        trace = trace.tb_next
    return place


def _line(file: str, line: int) -> Source:
    return Source(
        linecache.getline(file, line).strip().removeprefix("yield ").removeprefix("from "),
        file,
        line,
    )


def _source_of(equation: Equation) -> Source:
    source = _line(equation._file, equation._line)
    if "==" in source.text and source.text.count("(") == source.text.count(")"):
        return source
    sides = [repr(Expression(side)) for side in (equation._left, equation._right)]
    return Source(" == ".join(sides), source.file, source.line)


def _open_values(part: Component, kind: Kind, name: str) -> dict[Node, Node]:
    """The across variables of an open port, with their values in terms of this part."""
    declared, port = kind.ports[name], bound_port(part, name)

    def own(node: Node) -> Node:
        holder_name = getattr(node.value[0], "_name", "") if node.op == "symbol" else ""
        is_declared = holder_name in part._declared and not node.value[1]
        return nodes.symbol(part, holder_name, node.reads) if is_declared else node

    return {
        port._members[across].__get__(port)._node: nodes.rewrite(as_expression(value)._node, own)
        for across, value in (declared._unconnected or {}).items()
    }
