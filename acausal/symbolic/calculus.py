"""Derivatives of expressions, and the linear structure that they reveal."""

from __future__ import annotations

import math
from collections.abc import Callable

from acausal.symbolic.caching import cached_by_shape
from acausal.symbolic.nodes import (
    MINUS_ONE,
    ONE,
    STILL,
    TIME,
    TWO,
    VARIABLES,
    ZERO,
    Node,
    apply,
    constant,
    function,
    reading,
    variable,
    walk,
)
from acausal.symbolic.operations import CONDITIONS, PARTIAL

# The slope of each function y = f(x).
_SLOPES: dict[str, Callable[[Node, Node], Node]] = {
    "neg": lambda x, y: MINUS_ONE,
    "abs": lambda x, y: apply("sign", x),
    "sqrt": lambda x, y: ONE / (TWO * y),
    "cbrt": lambda x, y: ONE / (constant(3) * y * y),
    "exp": lambda x, y: y,
    "expm1": lambda x, y: apply("exp", x),
    "log": lambda x, y: ONE / x,
    "log1p": lambda x, y: ONE / (ONE + x),
    "log10": lambda x, y: constant(1 / math.log(10)) / x,
    "log2": lambda x, y: constant(1 / math.log(2)) / x,
    "sin": lambda x, y: apply("cos", x),
    "cos": lambda x, y: -apply("sin", x),
    "tan": lambda x, y: ONE + y * y,
    "asin": lambda x, y: ONE / apply("sqrt", ONE - x * x),
    "acos": lambda x, y: MINUS_ONE / apply("sqrt", ONE - x * x),
    "atan": lambda x, y: ONE / (ONE + x * x),
    "sinh": lambda x, y: apply("cosh", x),
    "cosh": lambda x, y: apply("sinh", x),
    "tanh": lambda x, y: ONE - y * y,
    "asinh": lambda x, y: ONE / apply("sqrt", x * x + ONE),
    "acosh": lambda x, y: ONE / apply("sqrt", x * x - ONE),
    "atanh": lambda x, y: ONE / (ONE - x * x),
}

# The differential of each function y = f(a, b).
_DIFFERENTIALS: dict[str, Callable[[Node, Node, Node, Node, Node], Node]] = {
    "add": lambda a, b, y, da, db: da + db,
    "sub": lambda a, b, y, da, db: da - db,
    "mul": lambda a, b, y, da, db: da * b + a * db,
    "div": lambda a, b, y, da, db: (da - y * db) / b,
    "pow": lambda a, b, y, da, db: b * apply("pow", a, b - ONE) * da + y * apply("log", a) * db,
    "min": lambda a, b, y, da, db: apply("where", apply("le", a, b), da, db),
    "max": lambda a, b, y, da, db: apply("where", apply("le", b, a), da, db),
    "hypot": lambda a, b, y, da, db: (a * da + b * db) / y,
    "atan2": lambda a, b, y, da, db: (b * da - a * db) / (a * a + b * b),
}

_STEPWISE = {"sign", "floor", "ceil", "trait", *CONDITIONS}

DELAY = "ac.delay"


class NotDifferentiable(Exception):
    """An exact derivative is needed of the external function that this names, or of `DELAY`."""


@cached_by_shape(20_000)
def partial(shape: Node, by: Node) -> Node:
    """The partial derivative with respect to one leaf."""
    slopes: dict[Node, Node] = {}
    for node in walk(shape):
        slopes[node] = ONE if node is by else _chain(node, [slopes[arg] for arg in node.args])
    return slopes[shape]


@cached_by_shape(2_000)
def time_derivative(shape: Node, columns: int) -> Node:
    """The total derivative, in which column `k + columns` is the derivative of column `k`."""
    rates: dict[Node, Node] = {}
    for node in walk(shape):
        if node.op == "variable":
            rates[node] = variable(node.value + columns)
        else:
            if node.op == "call" and not node.is_fixed and node.args[0].value._slopes is None:
                raise NotDifferentiable(node.args[0].value._name)
            if node.op == "delayed":
                raise NotDifferentiable(DELAY)
            inner = [rates[arg] for arg in node.args]
            rates[node] = ONE - STILL if node is TIME else _chain(node, inner)
    return rates[shape]


def _chain(node: Node, inner: list[Node]) -> Node:
    if node.op in _STEPWISE or node.op == "delayed" or all(slope is ZERO for slope in inner):
        return ZERO
    if node.op == "where":
        return apply("where", node.args[0], inner[1], inner[2])
    if node.op == "call":
        parts = [
            _call_slope(node, k) * rate for k, rate in enumerate(inner[1:]) if rate is not ZERO
        ]
        return sum(parts, ZERO)
    if node.op == "lookup":
        what, *args = node.args
        rates = enumerate(inner[2 : 2 + len(what.value.orders)])
        return sum((apply("lookup", reading(what.value.by(k)), *args) * d for k, d in rates), ZERO)
    if node.op in _SLOPES:
        return _SLOPES[node.op](node.args[0], node) * inner[0]
    return _DIFFERENTIALS[node.op](node.args[0], node.args[1], node, inner[0], inner[1])


def _call_slope(call: Node, index: int) -> Node:
    """The given derivative, or a difference away from zero, where a domain most often ends."""
    callee, *args = call.args
    if slope := callee.value._slope(index, len(args)):
        return apply("call", function(slope), *args)
    x = args[index]
    size = constant(1.5e-8) * apply("max", apply("abs", x), constant(1e-4))
    args[index] = x + apply("where", apply("lt", x, ZERO), -size, size)
    return (apply("call", callee, *args) - call) / (args[index] - x)


@cached_by_shape(20_000)
def linear_coefficient(shape: Node, by: Node) -> Node | None:
    """The fixed `c` for which the shape is `c * by` plus a rest without `by`, if there is one."""
    slope = held_coefficient(shape, by)
    return slope if slope is not None and slope.is_fixed else None


@cached_by_shape(20_000)
def held_coefficient(shape: Node, by: Node) -> Node | None:
    """Like `linear_coefficient`, but events may change it."""
    slope = partial(shape, by)
    if not slope.is_held and (slope.reads & VARIABLES or TIME in walk(slope)):
        return None
    for node in walk(shape):  # a step in `by` has no slope, yet is not linear
        stepped = node.args[:1] if node.op == "where" else node.args * (node.op in _STEPWISE)
        if by in walk(*stepped):
            return None
    return slope


def is_partial(node: Node) -> bool:
    """Whether this operation has no value for some finite values of what it reads."""
    if node.op == "div":
        return not node.args[1].is_fixed
    if node.op == "pow" and node.args[1].op == "constant":
        return bool(node.args[1].value < 0 or node.args[1].value % 1 != 0)
    return node.op in PARTIAL
