"""The functions that equations may use. Given plain numbers, they return plain numbers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from acausal.core.cards import Shown
from acausal.core.errors import ModelError, prefix_errors
from acausal.core.units.quantities import to_si
from acausal.frontends.python.language.expressions import (
    Array,
    Expression,
    Operand,
    apply_elementwise,
    apply_operation,
    as_array,
    as_expression,
    is_symbolic,
)
from acausal.symbolic import nodes
from acausal.symbolic.operations import NUMPY_FORMS

time = Expression(nodes.TIME)
"""The time of the run, in seconds."""


def der(expression: Any) -> Any:
    """Return the time derivative of any expression. Nest it for higher orders."""
    return apply_operation("der", expression)


def where(condition: Operand, if_true: Operand, if_false: Operand) -> Any:
    """Return one of two values. The solver locates the instant at which the condition changes."""
    return _call("where", condition, if_true, if_false)


def clip(value: Operand, low: Operand, high: Operand) -> Any:
    """Return `value`, limited to the range from `low` to `high`."""
    return minimum(maximum(value, low), high)


def minimum(a: Operand, b: Operand, /) -> Any:
    """Return the smaller of two values."""
    return _call("min", a, b)


def maximum(a: Operand, b: Operand, /) -> Any:
    """Return the larger of two values."""
    return _call("max", a, b)


def atan2(y: Operand, x: Operand, /) -> Any:
    """Return the angle of the point (x, y), from -π to π."""
    return _call("atan2", y, x)


def hypot(x: Operand, y: Operand, /) -> Any:
    """Return the distance of the point (x, y) from the origin."""
    return _call("hypot", x, y)


def _call(op: str, *operands: Any) -> Any:
    # Ports, parts and text are no numbers either. `apply_operation` says what to write for them.
    if any(is_symbolic(each) or isinstance(each, Shown | str) for each in operands):
        return apply_operation(op, *operands)
    return NUMPY_FORMS[op](*operands)[()]


def _define(op: str) -> Callable[[Operand], Any]:
    def function(x: Operand, /) -> Any:
        return _call(op, x)

    function.__name__ = function.__qualname__ = op
    function.__doc__ = f"Return {op}(x) of an expression or a number."
    return function


sin, cos, tan = _define("sin"), _define("cos"), _define("tan")
asin, acos, atan = _define("asin"), _define("acos"), _define("atan")
sinh, cosh, tanh = _define("sinh"), _define("cosh"), _define("tanh")
asinh, acosh, atanh = _define("asinh"), _define("acosh"), _define("atanh")
exp, expm1 = _define("exp"), _define("expm1")
log, log1p, log10, log2 = _define("log"), _define("log1p"), _define("log10"), _define("log2")
sqrt, cbrt = _define("sqrt"), _define("cbrt")
sign, floor, ceil = _define("sign"), _define("floor"), _define("ceil")


def pre(expression: Any) -> Any:
    """Return the value that the expression had just before the event."""
    return _apply_unless_fixed("pre", expression)


def no_event(expression: Any) -> Any:
    """Return the expression with conditions that cause no events: they are read at each step."""
    return _apply_unless_fixed("no_event", expression)


def delay(expression: Any, seconds: Operand | str) -> Any:
    """Return the value that the expression had this long ago; before the start, its first value."""
    duration = _read_duration(seconds, "The time of ac.delay")
    if not duration._node.is_fixed:
        raise ModelError(f"The time of ac.delay is a number or a parameter, not `{duration!r}`.")
    if duration._node.op == "constant" and not duration._node.value >= 0:
        raise ModelError(f"ac.delay cannot look ahead: its time is {seconds!r}.")
    return _apply_unless_fixed("delay", expression, duration)


def sample(period: Operand | str, offset: Operand | str = 0.0) -> Expression:
    """Return a condition that holds at the instants `offset + k * period`, for k = 0, 1, 2, ..."""
    times = _read_duration(period, "The period of ac.sample"), _read_duration(offset, "Its offset")
    if times[0]._node.op == "constant" and not 0 < times[0]._node.value < math.inf:
        raise ModelError(f"The period of ac.sample must be above 0, not {period!r}.")
    return apply_operation("sample", time, *times)


def started() -> Expression:
    """Return a condition for `ac.when` that becomes true once in each run, as its first event.

    It is false while the start values are found, and in a steady state. A run that goes on from a
    result has this event too.
    """
    return apply_operation("started", time)


def _read_duration(value: object, what: str) -> Expression:
    with prefix_errors(f"{what}: "):
        return value if isinstance(value, Expression) else as_expression(to_si(value, "s"))


def _apply_unless_fixed(op: str, given: Any, *others: Expression) -> Any:
    def wrap(entry: Any) -> Any:
        is_fixed = not isinstance(entry, Expression) or entry._node.is_fixed
        return entry if is_fixed else apply_operation(op, entry, *others)

    return apply_elementwise(wrap, given) if is_symbolic(given) else given


def vector(*entries: Any) -> Any:
    """Return a vector of these entries, or of a list of them. A list of lists gives a matrix."""
    try:
        is_listed = len(entries) == 1 and as_array(entries[0]).ndim
        array = as_array(entries[0] if is_listed else entries)
    except ValueError:
        raise ModelError("The rows of a matrix must be equally long.") from None
    return array if any(map(is_symbolic, array.flat)) else np.asarray(array, dtype=float)


def dot(a: Any, b: Any) -> Any:
    """Return the scalar product of two vectors, or the matrix product if one is a matrix."""
    product = vector(a).astype(object).view(Array) @ vector(b)
    return vector(product) if isinstance(product, np.ndarray) else product


def cross(a: Any, b: Any) -> Any:
    """Return the vector product. For two vectors in the plane it is a[0]·b[1] − a[1]·b[0]."""
    a, b = vector(a), vector(b)
    if a.shape != b.shape or a.shape not in ((2,), (3,)):
        raise ModelError(f"cross takes two vectors of 3 entries or of 2, not {a.shape}, {b.shape}.")
    if a.shape == (2,):
        return a[0] * b[1] - a[1] * b[0]
    return vector([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def transpose(matrix: Any) -> Any:
    """Return the matrix with its rows as columns."""
    return vector(matrix).T
