"""Wraps the Python, numba and C functions that equations call."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from acausal.symbolic.nodes import Node, walk


class Fault(NamedTuple):
    """An exception that an external function raised, with the arguments of the call."""

    name: str
    arguments: tuple[float, ...]
    error: BaseException

    def __str__(self) -> str:
        call = f"{self.name}({', '.join(f'{value:.7g}' for value in self.arguments)})"
        return f"{call} raised {type(self.error).__name__}: {self.error}"


class Function:
    """The base of `ac.external` objects. Users see these, so all state is in one attribute."""

    def __init__(self, function: Callable[..., Any], partials: Function | list[Function] | None):
        self.callee = Callee(function, partials)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle a decorated function by name, because that name now refers to this wrapper."""
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return type(self), (self.callee.function, self.callee.partials)


class Callee:
    """A function of numbers, with its gradient or its partial derivatives if they are known."""

    def __init__(self, function: Callable[..., Any], partials: Function | list[Function] | None):
        self.function, self.partials = function, partials
        self.name = str(getattr(function, "__name__", None) or "the external function")
        self.fault: Fault | None = None  # the cause of the last NaN from `call_elementwise`

    def find_partial(self, index: int, count: int) -> Function | None:
        """Return the partial derivative by one of `count` arguments, if it was given."""
        if isinstance(self.partials, Function):
            if count == 1:
                return self.partials
            gradient = self.partials.callee.function
            self.partials = [Function(_Element(gradient, k), None) for k in range(count)]
        return None if self.partials is None else self.partials[index]

    def call(self, arguments: tuple[float, ...], report: Callable[[Fault], None]) -> float:
        """Call the function. An exception is reported and gives NaN, so the solver backs off."""
        try:
            value = self.function(*arguments)
            if isinstance(value, complex):
                raise ValueError(f"the result {value} is complex")
            return float(value)
        except Exception as error:
            report(Fault(self.name, arguments, error))
            return math.nan

    def call_elementwise(self, *arguments: Any) -> Any:
        faults: list[Fault] = []
        points = np.broadcast(*arguments)
        values = [self.call(tuple(map(float, point)), faults.append) for point in points]
        if any(map(math.isnan, values)):
            self.fault = faults[0] if faults else None
        return np.reshape(values, points.shape)


def find_fault(templates: Iterable[Node]) -> Fault | None:
    """Return the exception behind the last NaN from a function in these templates, if any."""
    faults = (node.value.callee.fault for node in walk(*templates) if node.op == "function")
    return next(filter(None, faults), None)


class _Element:
    """One entry of a function that returns a gradient."""

    def __init__(self, function: Callable[..., Any], index: int) -> None:
        self.function, self.index = function, index
        self.__name__ = getattr(function, "__name__", "the derivative")

    def __call__(self, *arguments: float) -> Any:
        return self.function(*arguments)[self.index]
