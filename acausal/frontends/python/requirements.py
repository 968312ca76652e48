"""`ac.require`: the range in which a model is valid."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.core.errors import ModelError
from acausal.frontends.python.language.expressions import Expression, as_array, as_expression
from acausal.frontends.python.language.statements import Statement
from acausal.symbolic.nodes import MINUS_ONE, ONE, Node, apply, constant, walk

_TINY, _FAR = constant(1e-300), constant(1e100)


class Requirement(Statement):
    """What `ac.require` returns. Yield it beside the equations."""

    _usage = "yield ac.require(...)"

    def __init__(self, conditions: list[Expression], message: str, is_fatal: bool) -> None:
        super().__init__()
        self._conditions, self._message, self._is_fatal = conditions, message, is_fatal


def require(condition: Any, message: str = "", *, level: str = "error") -> Requirement:
    """A condition that must hold throughout a run, or for every entry of a vector.

    Where it fails the run stops with the message. With `level="warning"` the run goes on, and
    `result.violations` records it.
    """
    if level not in ("error", "warning"):
        raise ModelError(f"level= of ac.require is 'error' or 'warning', not {level!r}.")
    conditions = [as_expression(each) for each in np.asarray(as_array(condition)).flat]
    return Requirement(conditions, str(message), level == "error")


def _gap(low: Node, high: Node) -> Node:
    """A limit that is a parameter may be infinite, and a margin that the solver follows may not."""
    gap = high - low
    for limit, sign in ((high, ONE), (low, MINUS_ONE)):
        if limit.is_fixed and limit.op != "constant" and not gap.is_fixed:
            gap = apply(
                "where", apply("lt", apply("abs", limit), _FAR), gap, sign * apply("sign", limit)
            )
    return gap


def margin_of(condition: Node) -> tuple[Node, bool]:
    """A value that is positive while the condition holds, and whether it fails at zero already."""
    margins: dict[Node, tuple[Node, bool]] = {}
    for node in walk(condition, stop=lambda node: node.op not in ("and", "or", "not")):
        if node.op in ("lt", "le"):
            margins[node] = _gap(*node.args), node.op == "lt"
        elif node.op in ("eq", "ne"):
            distance = apply("abs", node.args[0] - node.args[1])
            margins[node] = (distance, True) if node.op == "ne" else (-distance, False)
        elif node.op == "not":
            margin, is_strict = margins[node.args[0]]
            margins[node] = -margin, not is_strict
        elif node.op in ("and", "or"):
            (a, a_is_strict), (b, b_is_strict) = (margins[arg] for arg in node.args)
            if a_is_strict != b_is_strict:  # then zero must already be too little for that side
                a, b = a - _TINY * constant(a_is_strict), b - _TINY * constant(b_is_strict)
            margin = apply("min" if node.op == "and" else "max", a, b)
            margins[node] = margin, a_is_strict and b_is_strict
        else:
            margins[node] = apply("where", node, ONE, MINUS_ONE), False
    return margins[condition]
