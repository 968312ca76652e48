"""The functions that equations may use. Given plain numbers, they give plain numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from acausal.core.cards import Shown
from acausal.frontends.python.language.expressions import (
    Expression,
    Operand,
    is_symbolic,
    operation,
)
from acausal.symbolic import nodes
from acausal.symbolic.operations import NUMPY_FORMS

time = Expression(nodes.TIME)
"""The time of the run, in seconds."""


def der(expression: Any) -> Any:
    """The time derivative of any expression. Nest it for higher orders."""
    return operation("der", expression)


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Any:
    """One of two values. The solver locates the instant at which the condition changes."""
    return _call("where", condition, if_true, if_false)


def clip(value: Operand, low: Operand, high: Operand) -> Any:
    """`value`, limited to the range from `low` to `high`."""
    return minimum(maximum(value, low), high)


def _call(op: str, *operands: Any) -> Any:
    # Ports, parts and text are no numbers either, and `operation` says what to write for them.
    if any(is_symbolic(each) or isinstance(each, Shown | str) for each in operands):
        return operation(op, *operands)
    return NUMPY_FORMS[op](*operands)[()]


def _unary(op: str) -> Callable[[Operand], Any]:
    def function(x: Operand, /) -> Any:
        return _call(op, x)

    function.__name__ = function.__qualname__ = op
    function.__doc__ = f"{op}(x) of an expression or a number."
    return function


def minimum(a: Operand, b: Operand, /) -> Any:
    """The smaller of two values."""
    return _call("min", a, b)


def maximum(a: Operand, b: Operand, /) -> Any:
    """The larger of two values."""
    return _call("max", a, b)


def atan2(y: Operand, x: Operand, /) -> Any:
    """The angle of the point (x, y), from -π to π."""
    return _call("atan2", y, x)


def hypot(x: Operand, y: Operand, /) -> Any:
    """The distance of the point (x, y) from the origin."""
    return _call("hypot", x, y)


sin, cos, tan = _unary("sin"), _unary("cos"), _unary("tan")
asin, acos, atan = _unary("asin"), _unary("acos"), _unary("atan")
sinh, cosh, tanh = _unary("sinh"), _unary("cosh"), _unary("tanh")
asinh, acosh, atanh = _unary("asinh"), _unary("acosh"), _unary("atanh")
exp, expm1 = _unary("exp"), _unary("expm1")
log, log1p, log10, log2 = _unary("log"), _unary("log1p"), _unary("log10"), _unary("log2")
sqrt, cbrt = _unary("sqrt"), _unary("cbrt")
sign, floor, ceil = _unary("sign"), _unary("floor"), _unary("ceil")
