"""Differentiates expressions, and finds the variables in which they are linear."""

import math
from collections.abc import Callable

from acausal.symbolic import nodes
from acausal.symbolic.nodes import MINUS_ONE, ONE, TIME, TWO, ZERO, Node, apply, constant, walk
from acausal.symbolic.operations import CONDITIONS, RESTRICTED_DOMAIN

# The derivative of each function y = f(x).
_DERIVATIVES: dict[str, Callable[[Node, Node], Node]] = {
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
    """An exact derivative is missing. The argument names the external function, or is `DELAY`."""


@nodes.cache_by_template(20_000)
def differentiate(template: Node, by: Node) -> Node:
    """Return the partial derivative with respect to one leaf."""
    partials: dict[Node, Node] = {}
    for node in walk(template):
        inner = [partials[arg] for arg in node.args]
        partials[node] = ONE if node is by else _apply_chain_rule(node, inner)
    return partials[template]


@nodes.cache_by_template(2_000)
def differentiate_in_time(template: Node, columns: int) -> Node:
    """Return the time derivative, in which column `k + columns` is the derivative of column `k`."""
    derivatives: dict[Node, Node] = {}
    for node in walk(template):
        if node.op == "variable":
            derivatives[node] = nodes.variable(node.value + columns)
        elif node.op == "delayed":
            raise NotDifferentiable(DELAY)
        elif node.op == "call" and not node.is_fixed and node.args[0].value.callee.partials is None:
            raise NotDifferentiable(node.args[0].value.callee.name)
        elif node is TIME:
            derivatives[node] = ONE - nodes.IS_STEADY
        else:
            derivatives[node] = _apply_chain_rule(node, [derivatives[arg] for arg in node.args])
    return derivatives[template]


def _apply_chain_rule(node: Node, inner: list[Node]) -> Node:
    """Return the derivative of a node, given those of its arguments."""
    if node.op in _STEPWISE or node.op == "delayed" or all(partial is ZERO for partial in inner):
        return ZERO
    if node.op == "where":
        return apply("where", node.args[0], inner[1], inner[2])
    if node.op == "call":
        varying = [(k, d) for k, d in enumerate(inner[1:]) if d is not ZERO]
        return sum((_differentiate_call(node, k) * d for k, d in varying), ZERO)
    if node.op == "lookup":
        reading, args = node.args[0].value, node.args[1:]
        axes = range(len(reading.orders))
        partials = [apply("lookup", nodes.reading(reading.by(k)), *args) for k in axes]
        return sum((partial * inner[2 + k] for k, partial in enumerate(partials)), ZERO)
    if node.op in _DERIVATIVES:
        return _DERIVATIVES[node.op](node.args[0], node) * inner[0]
    return _DIFFERENTIALS[node.op](node.args[0], node.args[1], node, inner[0], inner[1])


def _differentiate_call(call: Node, index: int) -> Node:
    """Return the partial derivative that the user gave, or else a finite difference.

    The difference steps away from zero, because a function's domain most often ends there.
    """
    function, *args = call.args
    if given := function.value.callee.find_partial(index, len(args)):
        return apply("call", nodes.function(given), *args)
    x = args[index]
    size = constant(1.5e-8) * apply("max", apply("abs", x), constant(1e-4))
    args[index] = x + apply("where", apply("lt", x, ZERO), -size, size)
    return (apply("call", function, *args) - call) / (args[index] - x)


@nodes.cache_by_template(20_000)
def find_linear_coefficient(template: Node, by: Node) -> Node | None:
    """Return the constant `c` if the template is `c * by` plus a rest without `by`, else None."""
    partial = find_discrete_coefficient(template, by)
    return partial if partial is not None and partial.is_fixed else None


@nodes.cache_by_template(20_000)
def find_discrete_coefficient(template: Node, by: Node) -> Node | None:
    """Return the coefficient as `find_linear_coefficient` does, but let events change it."""
    partial = differentiate(template, by)
    if varies_between_events(partial):
        return None
    for node in walk(template):  # a step in `by` has a derivative of zero, but is not linear
        if node.op == "where" and by in walk(node.args[0]):
            return None
        if node.op in _STEPWISE and by in walk(*node.args):
            return None
    return partial


def varies_between_events(node: Node) -> bool:
    return not node.is_discrete and bool(node.reads & nodes.VARIABLES or TIME in walk(node))


def can_be_undefined(node: Node) -> bool:
    """Return whether this operation has no value for some finite values of its variables."""
    if node.op == "div":
        return not node.args[1].is_fixed
    if node.op == "pow" and node.args[1].op == "constant":
        return bool(node.args[1].value < 0 or node.args[1].value % 1 != 0)
    return node.op in RESTRICTED_DOMAIN
