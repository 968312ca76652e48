"""Prints expressions as text."""

from collections.abc import Callable
from typing import Any

from acausal.core.units.dimensions import unit_text
from acausal.symbolic.nodes import Node, walk

_ATOM = 9  # the highest precedence
_INFIX = {  # the sign and the precedence
    "lt": (" < ", 0),
    "le": (" <= ", 0),
    "eq": (" == ", 0),
    "ne": (" != ", 0),
    "or": (" | ", 1),
    "and": (" & ", 2),
    "add": (" + ", 3),
    "sub": (" - ", 3),
    "mul": (" * ", 4),
    "div": (" / ", 4),
    "pow": ("**", 6),
}
_PREFIX = {"neg": "-", "not": "~"}
_LITERALS: dict[str, Callable[[Any], str]] = {
    "constant": lambda value: f"{value:g}",
    "quantity": lambda value: f"({value[0]:g} {unit_text(dict(value[1]))})",
    "function": lambda function: function.callee.name,
}


def render(root: Node, name_of: Callable[[Node], str], max_length: int = 160) -> str:
    """Return Python-like text, cut if it is long. `name_of` names variables and parameters."""
    done: dict[Node, tuple[str, int]] = {}

    def operand(node: Node, binding: int) -> str:
        text, strength = done[node]
        return text if strength >= binding else f"({text})"

    for node in walk(root):
        if node.op in _INFIX:
            sign, strength = _INFIX[node.op]
            left = operand(node.args[0], strength + (node.op == "pow"))
            text = left + sign + operand(node.args[1], strength + 1)
        elif node.op == "trait":
            name, axis, number = node.args[0].value
            call = f"({number}, {axis})" if name == "breakpoint" else ""
            text, strength = f"{done[node.args[1]][0]}.{name}{call}", _ATOM
        elif node.op in ("knowns", "discrete", "delayed", "reading"):
            text, strength = "delay(...)" if node.op == "delayed" else "...", _ATOM
        elif node.op == "lookup":
            orders = node.args[0].value.orders
            name, *args = [done[arg][0] for arg in node.args[1 : 2 + len(orders)]]
            suffix = ".derivative" if any(orders) else ""
            text, strength = f"{name}{suffix}({', '.join(args)})", _ATOM
        elif node.op in _PREFIX:
            text, strength = _PREFIX[node.op] + operand(node.args[0], 5), 5
        elif node.args:
            args = [done[arg][0] for arg in node.args]
            name = args.pop(0) if node.op == "call" else node.op
            args = args[1:] if node.op in ("sample", "started") else args  # the first is the time
            text, strength = f"{name}({', '.join(args)})", _ATOM
        elif node.op in _LITERALS:
            text, strength = _LITERALS[node.op](node.value), _ATOM
        else:
            text, strength = "time" if node.op == "known" else name_of(node), _ATOM
        done[node] = (text if len(text) <= max_length else text[: max_length - 3] + "...", strength)
    return done[root][0]
