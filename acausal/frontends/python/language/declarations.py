"""The declarations of a component: parameters, options, variables, inputs and outputs.

In a class body a declaration is a descriptor, and each instance has its own quantity. Made in
`build`, or assigned to a `System`, the declaration is the quantity itself.
"""

from __future__ import annotations

import copy
import itertools
import math
import numbers
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from acausal.core.cards import unit_text
from acausal.core.errors import ModelError
from acausal.core.units.quantities import (
    check_amplitude,
    conversion,
    si_unit,
    to_si,
    to_si_unchecked,
    unit_of,
)
from acausal.frontends.python.language.callsite import cite_call_site
from acausal.frontends.python.language.expressions import (
    Array,
    Expression,
    apply_elementwise,
    reread_value,
    spread,
)
from acausal.ir.quantities import ParameterInfo, Role, VariableInfo, find_range_fault
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node
from acausal.tables.table import Table, get_piecewise

Value = TypeVar("Value")
Shape = Any
"""A count, an `Option` that holds one, or a tuple of these."""

next_identity = itertools.count(secrets.randbits(61)).__next__
"""Serial numbers by which a compiled model knows objects, also after both were pickled."""


class WrittenUnit(NamedTuple):
    """The unit in which a value was given, kept for the unit check of the whole model."""

    text: str
    has_offset: bool


class Declaration(Expression):
    """A quantity with a unit and a description."""

    _reads: ClassVar[int] = nodes.VARIABLES
    _is_directed = False
    difference = False

    def __new__(cls, *arguments: Any, shape: Shape = None, **keywords: Any) -> Any:
        if shape is None or (isinstance(shape, tuple) and not shape):
            return super().__new__(cls)
        shaped = Shaped(cls, arguments, keywords, shape)
        return shaped if shaped.reads_options else shaped.declare(None)

    def __init__(self, unit: str | None, doc: str) -> None:
        if not isinstance(unit, str | None):
            raise ModelError(
                f"The first argument of {type(self).__name__} is its unit, such as 'kg', not "
                f"{unit!r}. Give a value as default= or start=."
            )
        self.unit = unit
        self.doc = doc
        self._name = ""
        self._identity = next_identity()

    @property
    def _node(self) -> Node:  # type: ignore[override]
        return nodes.symbol(self, "", self._reads)

    _written = _node
    __setattr__ = object.__setattr__  # type: ignore[assignment]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __hash__(self) -> int:
        return id(self)

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = self._name or name

    def __get__(self, part: object, owner: type | None = None) -> Any:
        if part is None:
            return self
        return Expression(nodes.symbol(part, self._name, self._reads))

    if TYPE_CHECKING:  # with `shape=`, what a type checker takes for a declaration is an array

        def __getitem__(self, index: Any) -> Any: ...
        def __iter__(self) -> Iterator[Any]: ...
        def __len__(self) -> int: ...
        def __matmul__(self, other: Any) -> Any: ...
        def __rmatmul__(self, other: Any) -> Any: ...

    def _describe_member(self, name: str) -> tuple[str, tuple[str, ...]]:
        return "", describe_declaration(self._name, self)

    @property
    def _si_unit(self) -> str | None:
        return self.unit and si_unit(self.unit)

    def _find_written_unit(self, value: object) -> WrittenUnit | None:
        """Return the unit of a given value, if only the whole model can tell whether it fits."""
        if self.unit not in (None, "K") or (text := unit_of(value)) is None:
            return None
        return WrittenUnit(text, conversion(text, self.unit, self.difference)[1] != 0)

    def _accept_fixed(self, value: object, what: str) -> float | Expression:
        """Return a given value as a number in SI, or as an expression of parameters."""
        value = reread_value(value, self.unit, self.difference)
        if not isinstance(value, Expression):
            return to_si_unchecked(value, self.unit, self.difference)
        if not value._node.is_fixed:
            raise ModelError(
                f"{what} cannot follow `{value!r}`, which changes during a run; an ac.Input can"
            )
        return value


class Settable(Declaration):
    """A declaration that takes a value as a keyword or by assignment."""

    default: Any
    _default_unit: WrittenUnit | None

    def _accept(self, value: object) -> Any:
        """Return the value as it is stored, or raise a `ModelError` that says what is wrong."""
        raise NotImplementedError

    def _describe_parameter(self, name: str) -> ParameterInfo:
        raise NotImplementedError

    def _with_default(self, value: object) -> Self:
        other = copy.copy(self)
        other.default, other._default_unit = self._accept(value), self._find_written_unit(value)
        return other


class Parameter(Settable):
    """A value that is constant during a run, and can change between runs without compiling.

    With `difference`, a value such as "5 degC" means 5 K. If the equations call it, as in
    `self.curve(self.x)`, it takes a `Table` too. A single value goes to all entries of a `shape`,
    unless that is `directed`, as a position is: then only 0 does.
    """

    _reads = nodes.PARAMETERS

    def __init__(
        self,
        unit: str | None = None,
        *,
        default: object = None,
        min: object = None,
        max: object = None,
        difference: bool = False,
        shape: Shape = None,
        directed: bool = False,
        doc: str = "",
    ) -> None:
        super().__init__(unit, doc)
        self.difference, self._is_directed = difference, directed
        self.min = -math.inf if min is None else to_si(min, unit, difference)
        self.max = math.inf if max is None else to_si(max, unit, difference)
        self.default = None if default is None else self._accept(default)
        self._default_unit = self._find_written_unit(default)

    def _accept(self, value: object) -> Any:
        if type(value) is float and self.min <= value <= self.max:
            return value
        if isinstance(value, Table):
            accepted = reread_value(value, self._si_unit, self.difference)
        else:
            check_amplitude(self._name, value)
            accepted = self._accept_fixed(value, "a parameter")
        if not isinstance(accepted, Expression):
            _check_range(accepted, self._describe_parameter(""))
        return accepted

    def _describe_parameter(self, name: str) -> ParameterInfo:
        flags = False, self.difference, self._is_directed
        return ParameterInfo(name, self._si_unit, self.min, self.max, *flags, self.doc)


class Variable(Declaration):
    """An unknown of the equations.

    `start` is its default initial value and `nominal` its typical size. With `state="prefer"` it
    is chosen as a state before others, and its own error is controlled. With `difference`, a
    value such as "5 degC" means 5 K, wherever one is given for it.
    """

    _role: ClassVar[Role] = "variable"

    def __init__(
        self,
        unit: str | None = None,
        *,
        start: object = None,
        nominal: object = None,
        state: str | None = None,
        difference: bool = False,
        shape: Shape = None,
        doc: str = "",
    ) -> None:
        super().__init__(unit, doc)
        self.difference = difference
        if state not in (None, "prefer"):
            raise ModelError(f"state= takes 'prefer' or None, not {state!r}.")
        self.start = None if start is None else self._accept_fixed(start, "a start value")
        self._start_unit = self._find_written_unit(start)
        if isinstance(nominal, Expression) and nominal._node.op != "constant":
            raise ModelError(f"nominal= takes a number, not `{nominal!r}`.{cite_call_site()}")
        nominal = nominal._node.value if isinstance(nominal, Expression) else nominal
        self.nominal = math.nan if nominal is None else to_si(nominal, unit, is_difference=True)
        self.state = state
        if nominal is not None and not 0 < self.nominal < math.inf:
            raise ModelError(f"nominal= is a typical size and must be above 0, not {nominal!r}.")
        if isinstance(self.start, float) and not math.isfinite(self.start):
            raise ModelError(f"start= must be a finite number, not {start!r}.")

    def _describe_variable(self, name: str) -> VariableInfo:
        flags = self.state == "prefer", self.difference
        return VariableInfo(name, self._si_unit, self._role, self.nominal, *flags)


class Output(Variable):
    """A variable that can drive inputs."""

    _role = "output"


class Discrete(Variable):
    """A value that only events change: by `ac.assign`, or by an equation `x == ...` of conditions.

    It begins at `start`, or at 0.
    """

    _role = "discrete"

    def __init__(
        self,
        unit: str | None = None,
        *,
        start: object = None,
        difference: bool = False,
        shape: Shape = None,
        doc: str = "",
    ) -> None:
        start = float(start) if isinstance(start, bool) else start
        super().__init__(unit, start=start, difference=difference, doc=doc)


class Input(Variable, Settable):
    """A signal from outside: a number, block, expression, `Table` of time or `Output`."""

    _role = "input"

    def __init__(
        self,
        unit: str | None = None,
        *,
        default: object = None,
        start: object = None,
        nominal: object = None,
        difference: bool = False,
        shape: Shape = None,
        directed: bool = False,
        doc: str = "",
    ) -> None:
        super().__init__(unit, start=start, nominal=nominal, difference=difference, doc=doc)
        self._is_directed = directed
        accepted = None if default is None else self._accept(default)
        self._default_unit = self._find_written_unit(default)
        self.default = accepted  # last, since it ends the construction for `__setattr__`

    def __setattr__(self, name: str, value: Any) -> None:
        if "default" in vars(self) and name not in vars(self):
            Expression.__setattr__(self, name, value)
        else:
            object.__setattr__(self, name, value)

    def _list_blocks_at(self, name: str) -> list[Any]:
        default = vars(self).get("default")
        return [default] if is_part(default) else []

    def _accept(self, value: object) -> Any:
        if type(value) is float and math.isfinite(value):
            return value
        return accept_signal(value, self._describe_parameter(""))

    def _describe_parameter(self, name: str) -> ParameterInfo:
        flags = True, self.difference, self._is_directed
        return ParameterInfo(name, self._si_unit, -math.inf, math.inf, *flags, self.doc)


class Shaped:
    """A declaration with `shape=`. It becomes an array of scalar declarations.

    If the shape is given by options, each part makes its own array at construction.
    """

    def __init__(self, kind: type, arguments: Any, keywords: dict[str, Any], shape: Any) -> None:
        self.kind, self._arguments, self._keywords = kind, arguments, keywords
        self._sizes = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
        self.reads_options = any(isinstance(size, Option) for size in self._sizes)

    def declare(self, part: object) -> Array:
        shape = tuple(getattr(part, n._name) if isinstance(n, Option) else n for n in self._sizes)
        if not all(isinstance(size, numbers.Integral) and int(size) > 0 for size in shape):
            raise ModelError(
                f"shape= takes counts above 0 or options, such as 3 or (3, 3), not {shape!r}."
                + cite_call_site()
            )
        entries = {key: self._spread(key, shape) for key in self._keywords}
        array = np.empty(math.prod(shape), dtype=object)
        for k in range(len(array)):
            array[k] = self.kind(*self._arguments, **{key: entries[key][k][1] for key in entries})
        array.flags.writeable = False
        return array.reshape(shape).view(Array)

    def _spread(self, key: str, shape: tuple[int, ...]) -> list[tuple[str, Any]]:
        try:
            return spread("", shape, self._keywords[key])
        except ModelError as error:
            raise ModelError(f"{key}= of a declaration: {error}.{cite_call_site()}") from None


def is_declared_array(value: object) -> bool:
    return isinstance(value, Array) and value.size > 0 and isinstance(value.flat[0], Declaration)


def is_part(value: object) -> bool:
    """Return whether the value is a component. The modules below that class use this test."""
    return hasattr(type(value), "_settings")


def accept_signal(value: object, info: ParameterInfo) -> Any:
    """Return the source of an input: an expression, a block, a table of time or an SI number."""
    value = reread_value(value, info.unit, info.is_difference)
    if isinstance(value, Table):
        if len(value.axes) > 1:
            raise ModelError("a table of time has one axis; call one that has more")
        _check_range(value, info)
        return value
    if isinstance(value, Expression) or is_part(value):
        return value
    if callable(value):
        raise ModelError(
            "an input takes no Python function; write an expression of ac.time, or make a "
            "table with Table.from_function"
        )
    number = to_si_unchecked(value, info.unit, info.is_difference)
    if not math.isfinite(number):
        raise ModelError(f"the value is {'NaN' if math.isnan(number) else 'infinite'}")
    return number


def _check_range(value: float | Table, info: ParameterInfo) -> None:
    if fault := find_range_fault(get_piecewise(value) if isinstance(value, Table) else value, info):
        raise ModelError(fault)


_REQUIRED: Any = object()


class Option(Generic[Value]):
    """A plain Python value that shapes the model, such as a number of sections."""

    def __init__(self, *, default: Value = _REQUIRED, doc: str = "") -> None:
        self.default = default
        self.doc = doc
        self._name = ""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, part: Any, owner: type | None = None) -> Value:
        if part is None:
            return self  # type: ignore[return-value]
        value: Value = part._settings.get(self._name, self.default)
        if value is _REQUIRED:
            raise ModelError(f"{type(part).__name__} needs a value for its option {self._name}.")
        return value

    def _accept(self, value: object) -> Any:
        return value

    def _with_default(self, value: Value) -> Option[Value]:
        return Option(default=value, doc=self.doc)


def describe_declaration(
    name: str, declared: Any, settings: Mapping[str, Any] | None = None
) -> tuple[str, ...]:
    """Return a row for the table that a notebook shows. `settings` are those of its part."""
    if not isinstance(declared, Settable | Option):
        value = "" if declared.start is None else f"start {format_value(declared.start)}"
    elif settings and name in settings:
        value = format_value(settings[name])
    elif declared.default is None or declared.default is _REQUIRED:
        value = "not given"
    else:
        value = format_value(declared.default) + ("" if settings is None else " (default)")
    unit = "" if isinstance(declared, Option) else unit_text(declared._si_unit)
    return name, type(declared).__name__.lower(), value, unit, str(declared.doc)


def format_value(value: object) -> str:
    return f"{value:.7g}" if isinstance(value, float) else repr(value)


def list_attributes(owner: object) -> list[tuple[str, Any]]:
    """Return the name and the value of each item that the attributes of an object hold."""
    return [pair for entry in vars(owner).items() for pair in list_items(*entry)]


def list_items(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the name and the value of each item in nested lists, tuples, dicts and arrays."""
    if isinstance(value, dict):
        entries: Iterable[tuple[Any, Any]] = value.items()
    elif isinstance(value, list | tuple) or _is_object_array(value):
        entries = enumerate(value)
    else:
        yield name, value
        return
    for key, item in entries:
        if is_part(item):
            yield f"{name}[{key}]", item
        else:
            yield from list_items(f"{name}[{key}]", item)


def map_items(items: Any, function: Callable[[Any], Any]) -> Any:
    """Return the same nest of lists, dicts and arrays, with `function` applied to each item."""
    if isinstance(items, dict):
        return {key: map_items(inner, function) for key, inner in items.items()}
    if isinstance(items, list | tuple):
        return [map_items(inner, function) for inner in items]
    if not _is_object_array(items):
        return function(items)
    mapped = apply_elementwise(function, items)
    mapped.flags.writeable = False
    return mapped


def _is_object_array(value: Any) -> bool:
    return hasattr(type(value), "__array_interface__") and value.dtype == object
