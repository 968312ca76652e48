"""Expressions as a modeller writes them, with Python's operators and NumPy's functions."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from acausal.errors import ModelError, modeller_frame
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node, apply
from acausal.symbolic.operations import CONDITIONS, UFUNCS
from acausal.symbolic.printing import render
from acausal.symbolic.units import is_quantity, to_si


class Expression:
    """A formula over variables, parameters and time. `==` makes an equation of two."""

    __slots__ = ("_node",)

    def __init__(self, node: Node) -> None:
        self._node = node

    def __reduce_ex__(self, protocol: Any) -> Any:
        if type(self) is Expression:  # as a dictionary key it needs its node before its state
            return Expression, (self._node,)
        return super().__reduce_ex__(max(protocol, 2))

    def __hash__(self) -> int:
        return hash(self._node)

    def __repr__(self) -> str:
        return render(self._node, _describe_symbol)

    def __bool__(self) -> bool:
        raise ModelError(
            f"Python cannot decide `{self!r}` while the model is built: variables and parameters "
            "get their values only in a run. For a choice inside an equation use "
            "ac.where(condition, a, b), with &, |, ~, ac.minimum and ac.maximum for and, or, not, "
            "min and max. For a choice that shapes the model declare an ac.Option."
        )

    def __float__(self) -> float:
        raise ModelError(
            f"`{self!r}` is no Python number: it gets its value only in a run. Use ac.sin, "
            "ac.sqrt and so on in place of the math module, and an ac.Option for a value that "
            "shapes the model."
        )

    def __index__(self) -> int:
        return int(float(self))

    def __eq__(self, other: Operand) -> Equation:  # type: ignore[override]
        return Equation(self, other) if _is_operand(other) else NotImplemented

    def __ne__(self, other: Operand) -> Expression:  # type: ignore[override]
        return operation("ne", self, other) if _is_operand(other) else NotImplemented

    def __lt__(self, other: Operand) -> Expression:
        return operation("lt", self, other)

    def __le__(self, other: Operand) -> Expression:
        return operation("le", self, other)

    def __gt__(self, other: Operand) -> Expression:
        return operation("lt", other, self)

    def __ge__(self, other: Operand) -> Expression:
        return operation("le", other, self)

    def __add__(self, other: Operand) -> Expression:
        return operation("add", self, other)

    def __radd__(self, other: Operand) -> Expression:
        return operation("add", other, self)

    def __sub__(self, other: Operand) -> Expression:
        return operation("sub", self, other)

    def __rsub__(self, other: Operand) -> Expression:
        return operation("sub", other, self)

    def __mul__(self, other: Operand) -> Expression:
        return operation("mul", self, other)

    def __rmul__(self, other: Operand) -> Expression:
        return operation("mul", other, self)

    def __truediv__(self, other: Operand) -> Expression:
        return operation("div", self, other)

    def __rtruediv__(self, other: Operand) -> Expression:
        return operation("div", other, self)

    def __pow__(self, other: Operand) -> Expression:
        return operation("pow", self, other)

    def __rpow__(self, other: Operand) -> Expression:
        return operation("pow", other, self)

    def __and__(self, other: Operand) -> Expression:
        return operation("and", self, other)

    def __or__(self, other: Operand) -> Expression:
        return operation("or", self, other)

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Expression:
        return operation("not", self)

    def __neg__(self) -> Expression:
        return operation("neg", self)

    def __pos__(self) -> Expression:
        return self

    def __abs__(self) -> Expression:
        return operation("abs", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in _NUMPY_FUNCTIONS:
            raise ModelError(f"np.{ufunc.__name__} cannot be used in an equation.")
        function = _NUMPY_FUNCTIONS[ufunc]
        if not any(isinstance(arg, np.ndarray) and arg.ndim for arg in args):
            return function(*args)
        arrays = [np.asarray(arg, dtype=object) for arg in args]
        return np.frompyfunc(function, len(args), 1)(*arrays)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where:
            return operation("where", *args)
        if function is np.clip and len(args) == 3:
            return operation("min", operation("max", *args[:2]), args[2])
        raise ModelError(f"np.{function.__name__} cannot be used in an equation.")


Operand: TypeAlias = Expression | float


class Equation(Expression):
    """`left == right`: an equation when it is yielded, and otherwise a condition."""

    __slots__ = ("_file", "_left", "_line", "_right")

    def __init__(self, left: Operand, right: Operand) -> None:
        self._left, self._right = as_node(left), as_node(right)
        super().__init__(apply("eq", self._left, self._right))
        frame = modeller_frame()[0]
        self._file, self._line = frame.f_code.co_filename, frame.f_lineno

    def __bool__(self) -> bool:
        """True for two handles on one quantity, which is what a dictionary asks."""
        return self._left is self._right or super().__bool__()

    __hash__ = Expression.__hash__


def operation(op: str, *operands: Operand) -> Expression:
    if any(isinstance(operand, np.ndarray) and operand.ndim for operand in operands):
        return NotImplemented  # type: ignore[no-any-return]
    return Expression(apply(op, *map(as_node, operands)))


def as_node(value: object) -> Node:
    if isinstance(value, Expression):
        return value._node
    if isinstance(value, int | float | np.bool_):
        return nodes.constant(float(value))
    if _is_operand(value):
        return nodes.constant(to_si(value, None))
    hints = {"_members": "a port: use one of its variables", "_settings": "a part: use its output"}
    hint = next((text for mark, text in hints.items() if hasattr(type(value), mark)), None)
    if isinstance(value, str):
        hint = f"text: write ac.quantity({value!r})"
    raise ModelError(
        f"{value!r} cannot be used in an expression" + (f". It is {hint}." if hint else ".")
    )


def _is_operand(value: object) -> bool:
    is_scalar_array = isinstance(value, np.ndarray) and value.ndim == 0
    return isinstance(value, Expression | numbers.Real) or is_scalar_array or is_quantity(value)


def _describe_symbol(leaf: Node) -> str:
    holder, name = leaf.value
    return str(name or getattr(holder, "_name", "") or type(holder).__name__)


def _named(op: str) -> Callable[..., Expression]:
    return lambda *operands: operation(op, *operands)


_NUMPY_FUNCTIONS: dict[np.ufunc, Callable[..., Expression]] = {
    **{ufunc: _named(op) for op, ufunc in (UFUNCS | CONDITIONS).items()},
    np.equal: Equation,
    np.greater: lambda a, b: operation("lt", b, a),
    np.greater_equal: lambda a, b: operation("le", b, a),
    np.bitwise_and: _named("and"),
    np.bitwise_or: _named("or"),
    np.invert: _named("not"),
    np.fabs: _named("abs"),
    np.float_power: _named("pow"),
    np.positive: lambda a: a,
    np.square: lambda a: a * a,
    np.reciprocal: lambda a: 1 / a,
    np.exp2: lambda a: 2**a,
    np.deg2rad: lambda a: a * (np.pi / 180),
    np.radians: lambda a: a * (np.pi / 180),
    np.rad2deg: lambda a: a * (180 / np.pi),
    np.degrees: lambda a: a * (180 / np.pi),
}
