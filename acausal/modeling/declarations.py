"""What a component declares: parameters, options, variables, inputs and outputs.

In a class body a declaration is a descriptor, and each instance has its own quantity. Made in
`build`, or assigned to a `System`, the declaration is the quantity itself.
"""

from __future__ import annotations

import copy
import itertools
import math
import secrets
from typing import Any, ClassVar, Generic, Self, TypeVar

from acausal.errors import ModelError
from acausal.flat.names import ParameterInfo, Role, VariableInfo
from acausal.flat.parameters import range_fault
from acausal.modeling.expressions import Expression
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node
from acausal.symbolic.units import si_unit, to_si

Value = TypeVar("Value")

next_identity = itertools.count(secrets.randbits(61)).__next__
"""Serial numbers by which a compiled model knows objects, also after both were pickled."""


class Declaration(Expression):
    """A quantity with a unit and a description."""

    _reads: ClassVar[int] = nodes.VARIABLES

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

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def __hash__(self) -> int:
        return id(self)

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = self._name or name

    def __get__(self, part: object, owner: type | None = None) -> Expression:
        if part is None:
            return self
        return Expression(nodes.symbol(part, self._name, self._reads))

    @property
    def _si_unit(self) -> str | None:
        return self.unit and si_unit(self.unit)

    def _fixed(self, value: object, what: str) -> float | Expression:
        """A number in SI, or an expression of parameters."""
        if not isinstance(value, Expression):
            return to_si(value, self.unit)
        if not value._node.is_fixed:
            raise ModelError(
                f"{what} cannot follow `{value!r}`, which changes during a run; an ac.Input can"
            )
        return value


class Settable(Declaration):
    """A declaration that takes a value as a keyword or by assignment."""

    default: Any

    def _accept(self, value: object) -> Any:
        """The value as it is stored, or a `ModelError` that says what is wrong with it."""
        raise NotImplementedError

    def _parameter_info(self, name: str) -> ParameterInfo:
        raise NotImplementedError

    def _checked(self, value: Any) -> Any:
        if isinstance(value, float) and (fault := range_fault(value, self._parameter_info(""))):
            raise ModelError(fault)
        return value

    def _with_default(self, value: object) -> Self:
        other = copy.copy(self)
        other.default = self._accept(value)
        return other


class Parameter(Settable):
    """A value that is constant during a run, and can change between runs without compiling."""

    _reads = nodes.PARAMETERS

    def __init__(
        self,
        unit: str | None = None,
        *,
        default: object = None,
        min: object = None,
        max: object = None,
        doc: str = "",
    ) -> None:
        super().__init__(unit, doc)
        self.min = -math.inf if min is None else to_si(min, unit)
        self.max = math.inf if max is None else to_si(max, unit)
        self.default = None if default is None else self._accept(default)

    def _accept(self, value: object) -> Any:
        if type(value) is float and self.min <= value <= self.max:
            return value
        return self._checked(self._fixed(value, "a parameter"))

    def _parameter_info(self, name: str) -> ParameterInfo:
        return ParameterInfo(name, self._si_unit, self.min, self.max)


class Variable(Declaration):
    """An unknown of the equations.

    `start` is its default initial value and `nominal` its typical size. With `state="prefer"` it
    is chosen as a state before others, and its own error is controlled.
    """

    _role: ClassVar[Role] = "variable"

    def __init__(
        self,
        unit: str | None = None,
        *,
        start: object = None,
        nominal: object = None,
        state: str | None = None,
        doc: str = "",
    ) -> None:
        super().__init__(unit, doc)
        if state not in (None, "prefer"):
            raise ModelError(f"state= takes 'prefer' or None, not {state!r}.")
        self.start = None if start is None else self._fixed(start, "a start value")
        self.nominal = math.nan if nominal is None else to_si(nominal, unit)
        self.state = state
        if nominal is not None and not 0 < self.nominal < math.inf:
            raise ModelError(f"nominal= is a typical size and must be above 0, not {nominal!r}.")
        if isinstance(self.start, float) and not math.isfinite(self.start):
            raise ModelError(f"start= must be a finite number, not {start!r}.")

    def _variable_info(self, name: str) -> VariableInfo:
        return VariableInfo(name, self._si_unit, self._role, self.nominal, self.state == "prefer")


class Output(Variable):
    """A variable that can drive inputs."""

    _role = "output"


class Input(Variable, Settable):
    """A signal from outside: a number, a block, an expression, or a connected `Output`."""

    _role = "input"

    def __init__(
        self,
        unit: str | None = None,
        *,
        default: object = None,
        start: object = None,
        nominal: object = None,
        doc: str = "",
    ) -> None:
        super().__init__(unit, start=start, nominal=nominal, doc=doc)
        self.default = None if default is None else self._accept(default)

    def _accept(self, value: object) -> Any:
        return signal_value(value, self.unit)

    def _parameter_info(self, name: str) -> ParameterInfo:
        return ParameterInfo(name, self._si_unit, is_input=True)


def is_part(value: object) -> bool:
    """Whether it is a `Component`, for the modules on which that class builds."""
    return hasattr(type(value), "_settings")


def signal_value(value: object, unit: str | None) -> Any:
    """What an input is given: an expression, a block, or a number in SI."""
    if isinstance(value, Expression) or is_part(value):
        return value
    if callable(value):
        raise ModelError("an input takes no Python function; write an expression of ac.time")
    number = to_si(value, unit)
    if not math.isfinite(number):
        raise ModelError(f"the value is {'NaN' if math.isnan(number) else 'infinite'}")
    return number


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
