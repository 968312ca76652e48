"""Expressions as a modeller writes them, with Python's operators and NumPy's functions."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NoReturn, TypeAlias, cast

import numpy as np

from acausal.core.cards import Card, Listing, Shown
from acausal.core.errors import ModelError, UnknownAttributeError, listing, warn
from acausal.core.units.quantities import (
    dimension_of,
    find_reconversion,
    is_quantity,
    split_quantity,
    to_si,
)
from acausal.frontends.python.language.callsite import cite_call_site, find_call_site
from acausal.ir.names import name_entry
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node, apply
from acausal.symbolic.operations import CONDITIONS, UFUNCS
from acausal.symbolic.printing import render
from acausal.tables.parameter_array import Reading, make_trait
from acausal.tables.table import Table, reconvert_table

CARD_COLUMNS = "name", "kind", "value", "unit", "meaning"
_MANY = (np.ndarray, list, tuple)
CARET = "^ is no power in Python. Write ** for a power, as in x**2."
_PARENTHESES = (
    "Python applies & and | before it compares. Put parentheses around each comparison, as in "
    "(a > b) & (b > 0)."
)
_CHAINS = (
    " Comparisons cannot be chained. Write (a < x) & (x < b) for a < x < b, and put parentheses "
    "around a comparison that is one side of an equation, as in y == (x > 0)."
)


class Expression(Shown):
    """A formula over variables, parameters and time. `==` makes an equation of two."""

    __slots__ = ("_node", "_written")

    _node: Node
    _written: Node
    """The graph with its units and without simplifications, for the unit check."""

    def __init__(self, node: Node, written: Node | None = None) -> None:
        _set_node(self, node)
        _set_written(self, written or node)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if type(self) is Expression:  # as a dictionary key it needs its node before its state
            return Expression, (self._node, self._written)
        return super().__reduce_ex__(max(protocol, 2))

    def __hash__(self) -> int:
        return hash(self._node)

    def __repr__(self) -> str:
        return render(self._node, _describe_symbol)

    def __dir__(self) -> list[str]:
        return [
            *{*super().__dir__(), *(name for block in self._list_blocks() for name in dir(block))}
        ]

    def _card(self) -> Card:
        if self._node.op != "symbol":
            return Card("", repr(self))
        holder, name = self._node.value
        owner, row = holder._describe_member(name)
        return Card(repr(self), owner, [Listing(CARD_COLUMNS[1:], [row[1:]])])

    def __bool__(self) -> bool:
        is_comparison = self._written.op in ("lt", "le", "eq", "ne")
        if is_comparison and any(side.op in ("and", "or") for side in self._written.args):
            raise ModelError(_PARENTHESES)
        raise ModelError(
            f"Python cannot decide `{self!r}` while the model is built: variables and parameters "
            "get their values only in a run. For a choice inside an equation use "
            "ac.where(condition, a, b), with &, |, ~, ac.minimum and ac.maximum for and, or, not, "
            "min and max. For a choice that shapes the model declare an ac.Option."
            + (_CHAINS if is_comparison else "")
        )

    def __float__(self) -> float:
        raise ModelError(
            f"`{self!r}` is no Python number: it gets its value only in a run. Use ac.sin, "
            "ac.sqrt and so on in place of the math module, and an ac.Option for a value that "
            "shapes the model."
        )

    def __getattr__(self, name: str) -> Any:
        """Lead from an input to the block that it was given, as in `m.supply.v.amplitude`."""
        if name in _METHODS:
            return partial(_METHODS[name], self)
        if name.startswith("_") or self._node.op != "symbol":
            raise AttributeError(name)
        if not (blocks := self._list_blocks()):
            raise UnknownAttributeError(f"{self!r} is a single quantity, and has no {name!r}.")
        if len(blocks) > 1:  # one in each level of a Variants
            holder, own_name = self._node.value
            return holder._view_path(own_name, blocks).__getattr__(name)
        return getattr(blocks[0], name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            return object.__setattr__(self, name, value)
        if not (blocks := self._list_blocks()):
            raise UnknownAttributeError(
                f"`{self!r}` holds no block of its own, so it has no {name!r} to set. Assign it a "
                f"value or a block, or set {name!r} in the block that drives it.{cite_call_site()}"
            )
        for block in [each for each in blocks if hasattr(each, name)] or blocks:
            setattr(block, name, value)

    def _list_blocks(self) -> list[Any]:
        """Return the blocks that this input was given."""
        if self._node.op != "symbol":
            return []
        holder, name = self._node.value
        return holder._list_blocks_at(name) if hasattr(type(holder), "_list_blocks_at") else []

    def __call__(self, *x: Any) -> Any:
        """Look up the table that this parameter holds. A number counts as a constant table."""
        return self._look_up(Expression(self._as_table(bool(x))), (0,) * len(x), x)

    def derivative(self, *x: Any, order: int | tuple[int, ...] = 1) -> Any:
        """Return a derivative of the table that this parameter holds, as `Table` does."""
        orders = tuple(np.atleast_1d(order).tolist())
        if len(orders) != len(x):
            raise ModelError(f"order= takes a count for each of the {len(x)} axes, not {order!r}.")
        return self._look_up(Expression(self._as_table(bool(x))), orders, x)

    def integral(self, low: Any, high: Any) -> Any:
        """Return the integral of the table with one axis that this parameter holds."""
        return self._integrate(self._as_table(), low, high)

    def breakpoint(self, number: int, axis: int = 0) -> Expression:
        """Return a breakpoint of this parameter's table; −1 is the last. For a number it is 0."""
        return Expression(make_trait(self._as_table(), "breakpoint", axis, number))

    def _as_table(self, has_arguments: bool = True) -> Node:
        if not (self._node.op == "symbol" and self._node.is_fixed and has_arguments):
            raise ModelError(f"`{self!r}` cannot be called: only a parameter can hold a table.")
        return self._node

    @classmethod
    def _integrate(cls, table: Any, low: Any, high: Any) -> Any:
        table = table if isinstance(table, Node) else nodes.symbol(table, "", nodes.PARAMETERS)
        area, drift = (Expression(make_trait(table, name)) for name in ("integral", "drift"))
        ends = [cls._look_up(area, (0,), [x]) for x in (low, high)]
        return ends[1] - ends[0] + drift * (high - low)

    @staticmethod
    def _look_up(table: Any, orders: tuple[int, ...], x: Any) -> Any:
        if not isinstance(table, Expression):
            table = Expression(nodes.symbol(table, "", nodes.PARAMETERS))
        return apply_operation("lookup", Expression(nodes.reading(Reading(orders))), table, *x)

    def __index__(self) -> int:
        return int(float(self))

    def __eq__(self, other: Operand) -> Equation:  # type: ignore[override]
        if isinstance(other, _MANY) and as_array(other).ndim:
            return cast(Equation, apply_elementwise(Equation, self, other))
        return Equation(self, other) if _is_operand(other) else NotImplemented

    def __ne__(self, other: Operand) -> Expression:  # type: ignore[override]
        return apply_operation("ne", self, other) if _is_operand(other) else NotImplemented

    def __lt__(self, other: Operand) -> Expression:
        return _compare("lt", self, other)

    def __le__(self, other: Operand) -> Expression:
        return _compare("le", self, other)

    def __gt__(self, other: Operand) -> Expression:
        return _compare("lt", other, self)

    def __ge__(self, other: Operand) -> Expression:
        return _compare("le", other, self)

    def __add__(self, other: Operand) -> Expression:
        return apply_operation("add", self, other)

    def __radd__(self, other: Operand) -> Expression:
        return apply_operation("add", other, self)

    def __sub__(self, other: Operand) -> Expression:
        return apply_operation("sub", self, other)

    def __rsub__(self, other: Operand) -> Expression:
        return apply_operation("sub", other, self)

    def __mul__(self, other: Operand) -> Expression:
        return apply_operation("mul", self, other)

    def __rmul__(self, other: Operand) -> Expression:
        return apply_operation("mul", other, self)

    def __truediv__(self, other: Operand) -> Expression:
        return apply_operation("div", self, other)

    def __rtruediv__(self, other: Operand) -> Expression:
        return apply_operation("div", other, self)

    def __pow__(self, other: Operand) -> Expression:
        return apply_operation("pow", self, other)

    def __rpow__(self, other: Operand) -> Expression:
        return apply_operation("pow", other, self)

    def __mod__(self, other: Operand) -> Expression:
        return self - other * apply_operation("floor", self / other)

    def __rmod__(self, other: Operand) -> Expression:
        return as_expression(other) % self

    def __and__(self, other: Operand) -> Expression:
        return apply_operation("and", self, other)

    def __or__(self, other: Operand) -> Expression:
        return apply_operation("or", self, other)

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Expression:
        return apply_operation("not", self)

    def __neg__(self) -> Expression:
        return apply_operation("neg", self)

    def __pos__(self) -> Expression:
        return self

    def __abs__(self) -> Expression:
        return apply_operation("abs", self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in _NUMPY_FUNCTIONS:
            raise ModelError(f"np.{ufunc.__name__} cannot be used in an equation.")
        if ufunc is np.equal:
            _check_sides(*args)
        return apply_elementwise(_NUMPY_FUNCTIONS[ufunc], *args)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function is np.where:
            return apply_operation("where", *args)
        if function is np.polyval:
            return reduce(lambda total, term: total * args[1] + term, args[0], 0)
        if function is np.clip and len(args) == 3:
            return apply_operation("min", apply_operation("max", *args[:2]), args[2])
        raise ModelError(f"np.{function.__name__} cannot be used in an equation.")


def refuse_operators(cls: type, names: str, explain: Callable[[Any], str]) -> None:
    """Let these operators raise a `ModelError`. Type checkers go on seeing that they are absent."""

    def refuse(self: Any, *others: Any) -> NoReturn:
        raise ModelError(explain(self))

    for name in names.split():
        setattr(cls, f"__{name}__", refuse)


def refuse_arithmetic(cls: type) -> None:
    """Explain the slip of writing a port or a part in the place of one of its variables."""
    binary = "add sub mul truediv floordiv mod pow matmul and or xor"
    reflected = " ".join("r" + name for name in binary.split())
    refuse_operators(cls, f"{binary} {reflected} neg pos abs invert lt le gt ge", _explain_operand)


refuse_operators(Expression, "xor rxor", lambda _: CARET)
refuse_operators(Expression, "floordiv rfloordiv", lambda _: "Write ac.floor(a / b) for a // b.")
refuse_operators(Expression, "round", lambda _: "Write ac.floor(x + 0.5) for round(x).")
_set_node, _set_written = (vars(Expression)[name].__set__ for name in ("_node", "_written"))


class Array(np.ndarray[Any, np.dtype[np.object_]]):
    """A vector or matrix of expressions. Operators act on each entry; `@` is the matrix product."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        out = options.pop("out", [None])[0]
        if method == "__call__" and ufunc is not np.matmul:
            options = {key: value for key, value in options.items() if key == "where"}
            result = Expression.__array_ufunc__(self, ufunc, method, *args, **options)  # type: ignore[arg-type]
        else:
            result = _apply_to_objects(
                ufunc, method, [np.asarray(as_array(a)) for a in args], options
            )
        if out is not None and out.dtype == object and out.flags.writeable:
            out[...] = result  # declared arrays are read-only, so `x += 1` leaves them alone
        return result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in (np.where, np.clip, np.polyval):
            return Expression.__array_function__(self, function, types, args, options)  # type: ignore[arg-type]
        if function is np.linalg.norm and len(args) == 1 and options.keys() <= {"axis", "keepdims"}:
            return apply_operation("sqrt", (self * self).sum(**options))
        try:
            return _as_result(super().__array_function__(function, (Array,), args, options))
        except TypeError:
            raise ModelError(
                f"np.{function.__name__} cannot be used in an equation. For an inverse or a "
                "linear system, declare the unknowns and write A @ x == b."
            ) from None

    def __eq__(self, other: Any) -> Any:
        return np.equal(self, as_array(other))

    def __bool__(self) -> bool:
        return all(map(bool, self.flat))

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.flat))

    def __repr__(self) -> str:
        return repr(self.tolist()) if self.size < 30 else f"<expressions of shape {self.shape}>"

    __str__ = __repr__


Operand: TypeAlias = Expression | float


class Equation(Expression):
    """`left == right`: an equation when it is yielded, and otherwise a condition."""

    __slots__ = ("_left", "_right", "_source")

    def __init__(self, left: Operand, right: Operand) -> None:
        sides = as_expression(left), as_expression(right)
        self._left, self._right = sides[0]._node, sides[1]._node
        condition = apply_operation("eq", *sides)
        super().__init__(condition._node, condition._written)
        self._source = find_call_site()

    def __bool__(self) -> bool:
        """Return True if both sides are the same quantity, so that it can be a key of a dict."""
        return self._left is self._right or super().__bool__()

    __hash__ = Expression.__hash__
    __setattr__ = object.__setattr__  # type: ignore[assignment]


def apply_operation(op: str, *operands: Any) -> Expression:
    """Return the expression `op(*operands)`, or for arrays an array of such expressions."""
    for operand in operands:
        if isinstance(operand, _MANY) and (not isinstance(operand, np.ndarray) or operand.ndim):
            return cast(Expression, apply_elementwise(partial(apply_operation, op), *operands))
    given = [as_expression(operand) for operand in operands]
    args, written = tuple([each._node for each in given]), tuple([each._written for each in given])
    node = nodes.derivative_of(*args) if op == "der" else apply(op, *args)
    is_verbatim = node.op == op and node.args == written
    return Expression(node, node if is_verbatim else nodes.verbatim(op, *written))


def _compare(op: str, low: Operand, high: Operand) -> Expression:
    """Return a comparison. Warn of `(a > b) & b > 0`, which compares the result of &."""
    for side in (low, high):
        if type(side) is not Expression or side._written.op not in ("and", "or"):
            continue
        if sum(arg.op in CONDITIONS for arg in side._written.args) == 1:
            warn(
                f"A comparison has `{side!r}` as one of its sides. {_PARENTHESES}{cite_call_site()}"
            )
    return apply_operation(op, low, high)


def apply_elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    arrays = [np.asarray(as_array(operand)) for operand in operands]
    try:
        np.broadcast_shapes(*[array.shape for array in arrays])
    except ValueError:
        raise _explain_shapes(arrays) from None
    with np.errstate(all="ignore"):
        return _as_result(np.frompyfunc(function, len(arrays), 1)(*arrays))


def spread(
    name: str, shape: tuple[int, ...], value: Any, is_directed: bool = False
) -> list[tuple[str, Any]]:
    """Return the name and the value of each entry of an array. A single value goes to all."""
    try:
        given = as_array(value)
    except ValueError:
        raise ModelError("its rows differ in length") from None
    if given.shape not in ((), shape):
        raise ModelError(f"its shape is {shape}, and that of the value is {given.shape}")
    is_nothing = value is None or (isinstance(value, int | float) and value == 0)
    if is_directed and given.shape == () and not is_nothing:
        raise ModelError(
            f"it has a direction, so give its {shape[0]} entries, not the single value {value!r}"
        )
    values = np.broadcast_to(np.asarray(given), shape)
    return [(name_entry(name, index), values[index]) for index in np.ndindex(shape)]


def as_array(value: Any) -> Array:
    """Return an array of objects, with nested lists as its axes. A quantity keeps its unit."""
    if isinstance(value, list | tuple) and value:
        rows = [np.asarray(as_array(row)) for row in value]
        return np.stack(rows).view(Array)
    if is_quantity(value) and np.ndim(value.magnitude):
        return as_array(list(value))
    if isinstance(value, np.ndarray | list | tuple):
        return np.asarray(value, dtype=object).view(Array)
    single = np.empty((), dtype=object)
    single[()] = value
    return single.view(Array)


def list_expressions(value: Any) -> list[Expression]:
    """Return the entries of a vector or matrix, or a single value, as a list of expressions."""
    return [as_expression(each) for each in np.asarray(as_array(value)).flat]


def is_symbolic(value: object) -> bool:
    """Return whether the value is an expression, or holds one."""
    if isinstance(value, list | tuple):
        return any(map(is_symbolic, value))
    if isinstance(value, np.ndarray):
        return value.dtype == object and any(map(is_symbolic, value.flat))
    return isinstance(value, Expression)


def quantity(value: object) -> Expression:
    """Return a constant with a unit, such as `quantity("26 mV")`."""
    magnitude, unit = split_quantity(value)
    number, dimension = nodes.constant(to_si(value, None)), dimension_of(unit)
    if dimension is None:
        return Expression(number)
    written = number.value, tuple(dimension.items()), unit, magnitude
    return Expression(number, nodes.leaf("quantity", written, 0))


def reread_value(value: Any, unit: str | None, is_difference: bool) -> Any:
    """Convert a table or a lone `ac.quantity` again, if this declaration changes its meaning.

    Anything else is returned as it is, and its unit is checked later.
    """
    if isinstance(value, Table):
        return reconvert_table(value, unit, is_difference) if unit else value
    if not isinstance(value, Expression) or value._written.op != "quantity":
        return value
    _, _, given, magnitude = value._written.value
    other = find_reconversion(given, unit, is_difference)
    return magnitude * other[0] + other[1] if other else value


def _apply_to_objects(ufunc: Any, method: str, arrays: list[Any], options: dict[str, Any]) -> Any:
    """Compute a product or a reduction, which NumPy does with Python's operators."""
    if method == "reduce" and ufunc in (np.minimum, np.maximum):
        ufunc = np.frompyfunc(_NUMPY_FUNCTIONS[ufunc], 2, 1, identity=None)
    try:
        return _as_result(getattr(ufunc, method)(*arrays, **options))
    except ValueError:
        raise _explain_shapes(arrays) from None


def _as_result(value: Any) -> Any:
    is_array = isinstance(value, np.ndarray) and value.dtype == object
    return value if not is_array else value.view(Array) if value.ndim else value[()]


def _check_sides(*sides: Any) -> None:
    """Refuse sides of different shapes, since broadcasting would multiply the equations."""
    arrays = [as_array(side) for side in sides]
    if len({array.shape for array in arrays if array.ndim}) > 1:
        raise _explain_shapes(arrays)


def _explain_shapes(arrays: list[Any]) -> ModelError:
    return ModelError(f"The shapes {' and '.join(str(each.shape) for each in arrays)} do not fit.")


def as_expression(value: object) -> Expression:
    if isinstance(value, Expression):
        return value
    if isinstance(value, int | float | np.bool_):
        return Expression(nodes.constant(float(value)))
    if _is_operand(value):
        return quantity(value)
    raise ModelError(_explain_operand(value))


def _explain_operand(value: Any) -> str:
    opening, known = f"{value!r} cannot be used in an expression.", dir(value)
    if isinstance(value, type):
        name = value.__name__
        return f"{name} is a class, and cannot be used in an expression. Add parentheses: {name}()."
    if "_members" in known:
        names = [".".join(filter(None, (value._name, name))) for name in value._members]
        return f"{opening} It is a port: use one of its variables ({listing(names)})."
    if "_settings" in known:
        outputs = [k for k, v in value._declared.items() if getattr(v, "_role", "") == "output"]
        advice = f"its output ({listing(outputs)})" if outputs else "one of its variables"
        return f"{opening} It is a part: use {advice}."
    if isinstance(value, Table):
        return f"{opening} It is a table: call it, as in table(ac.time)."
    if isinstance(value, str):
        return f"{opening} It is text: write ac.quantity({value!r})."
    return opening


def _is_operand(value: object) -> bool:
    is_scalar_array = isinstance(value, np.ndarray) and value.ndim == 0
    return isinstance(value, Expression | numbers.Real) or is_scalar_array or is_quantity(value)


def _describe_symbol(leaf: Node) -> str:
    holder, name = leaf.value
    return str(name or getattr(holder, "_name", "") or type(holder).__name__)


_NUMPY_FUNCTIONS: dict[np.ufunc, Callable[..., Expression]] = {
    **{ufunc: partial(apply_operation, op) for op, ufunc in (UFUNCS | CONDITIONS).items()},
    np.equal: Equation,
    np.greater: lambda a, b: apply_operation("lt", b, a),
    np.greater_equal: lambda a, b: apply_operation("le", b, a),
    np.bitwise_and: partial(apply_operation, "and"),
    np.bitwise_or: partial(apply_operation, "or"),
    np.bitwise_xor: lambda a, b: as_expression(a) ^ b,
    np.invert: partial(apply_operation, "not"),
    np.fabs: partial(apply_operation, "abs"),
    np.float_power: partial(apply_operation, "pow"),
    np.remainder: lambda a, b: as_expression(a) % b,
    np.positive: lambda a: a,
    np.conjugate: lambda a: a,
    np.square: lambda a: a * a,
    np.reciprocal: lambda a: 1 / a,
    np.exp2: lambda a: 2**a,
    np.deg2rad: lambda a: a * (np.pi / 180),
    np.radians: lambda a: a * (np.pi / 180),
    np.rad2deg: lambda a: a * (180 / np.pi),
    np.degrees: lambda a: a * (180 / np.pi),
}

# For a plain array of objects, np.sin calls the method `sin` of each, and so on.
_METHODS = {ufunc.__name__: function for ufunc, function in _NUMPY_FUNCTIONS.items()}
