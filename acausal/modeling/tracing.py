"""Runs `equations()` once for each kind of part, and adds the result for all its instances."""

from __future__ import annotations

import inspect
import linecache
from collections.abc import Iterable
from typing import Any

import numpy as np

from acausal.arrays import equal_rows, indices
from acausal.errors import ModelError
from acausal.flat.model import Imbalance, Source
from acausal.modeling.assembly import Assembly, Scope
from acausal.modeling.component import Component
from acausal.modeling.connections import Connections
from acausal.modeling.expressions import Equation, Expression, as_node
from acausal.modeling.kinds import Kind
from acausal.modeling.ports import Through
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node
from acausal.symbolic.printing import render


def add_equations(assembly: Assembly, kind: Kind, connections: Connections) -> int:
    """Returns how many equations each instance has."""
    part = assembly.hierarchy.parts[kind.instances[0] - assembly.hierarchy.first]
    equations = _traced(part, assembly.names.describe_part(kind.instances[0]))
    sources = [assembly.source_number(_source_of(equation)) for equation in equations]
    for is_open, members in equal_rows(connections.open_ports(kind)):
        scope = Scope.of_kind(assembly, kind, indices(kind.instances)[members])
        open_values: dict[Node, Node] = {}
        for name in np.array(list(kind.ports), dtype=object)[is_open]:
            source = assembly.source_number(Source(f"{name} is unconnected"))
            for across, value in _open_values(part, kind, name).items():
                scope.add_equation(across - value, source)
                open_values[across] = value
        for equation, source in zip(equations, sources, strict=True):
            residual = equation._left - equation._right
            scope.add_equation(nodes.substitute(residual, open_values), source)
    return len(equations)


def imbalance(
    kind: Kind, equations: int, connections: Connections, connected: set[tuple[int, str]]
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
    return Imbalance(indices(kind.instances), equations, needed, _definition_of(kind.cls))


def _traced(part: Component, title: str) -> list[Equation]:
    try:
        produced: Any = part.equations()
        if produced is None:
            raise ModelError("it yields nothing; write `yield left == right`.")
        equations = _flattened([produced])
    except ModelError as error:
        raise type(error)(f"In the equations of {title}: {error}{_place_of(error)}") from error
    return equations


def _flattened(items: Iterable[Any]) -> list[Equation]:
    equations = []
    for item in items:
        if isinstance(item, Equation):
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
            "variable. Use ac.where for a choice within an equation, or an ac.Option."
        )
    hint = " Write `left == right`." if isinstance(item, Expression) else ""
    return f"it yields `{item!r}`, which is no equation.{hint}"


def _paused_at(items: Any) -> str:
    frame = getattr(items, "gi_frame", None)
    return f"\n  at {_line(frame.f_code.co_filename, frame.f_lineno)}" if frame else ""


def _place_of(error: ModelError) -> str:
    """The innermost line of an `equations` method that the error passed through."""
    place, trace = "", error.__traceback__
    while trace is not None and "\n  at " not in str(error):
        code = trace.tb_frame.f_code
        if code.co_name == "equations":
            place = f"\n  at {_line(code.co_filename, trace.tb_lineno)}"
        trace = trace.tb_next
    return place


def _line(file: str, line: int) -> Source:
    return Source(linecache.getline(file, line).strip().removeprefix("yield "), file, line)


def _source_of(equation: Equation) -> Source:
    source = _line(equation._file, equation._line)
    if "==" in source.text and source.text.count("(") == source.text.count(")"):
        return source
    sides = [render(side, lambda leaf: leaf.value[1]) for side in (equation._left, equation._right)]
    return Source(" == ".join(sides), source.file, source.line)


def _definition_of(cls: Any) -> Source:
    if cls.equations is Component.equations:
        return Source(f"{cls.__name__} has no equations()")
    code = inspect.unwrap(cls.equations).__code__
    return Source(cls.equations.__qualname__, code.co_filename, code.co_firstlineno)


def _open_values(part: Component, kind: Kind, name: str) -> dict[Node, Node]:
    """The across variables of an open port, with their values in terms of this part."""
    declared = kind.ports[name]
    port = declared.__get__(part) if name in part._declared else declared

    def own(node: Node) -> Node:
        holder_name = getattr(node.value[0], "_name", "") if node.op == "symbol" else ""
        is_declared = holder_name in part._declared and not node.value[1]
        return nodes.symbol(part, holder_name, node.reads) if is_declared else node

    return {
        getattr(port, across)._node: nodes.rewrite(as_node(value), own)
        for across, value in (declared._unconnected or {}).items()
    }
