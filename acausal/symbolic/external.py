"""Functions from outside the expression language, as the engine sees them."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from acausal.symbolic.nodes import Node, walk


class Fault(NamedTuple):
    """An exception in an external function."""

    name: str
    arguments: tuple[float, ...]
    error: BaseException

    def __str__(self) -> str:
        call = f"{self.name}({', '.join(f'{value:.7g}' for value in self.arguments)})"
        return f"{call} raised {type(self.error).__name__}: {self.error}"


class Function:
    """A function of numbers. `slopes` gives its partial derivatives, if they are known."""

    def __init__(self, function: Callable[..., Any], slopes: Function | list[Function] | None):
        self._function = function
        self._slopes = slopes
        self._name = str(getattr(function, "__name__", None) or "the external function")
        self._fault: Fault | None = None
        """Why it last gave NaN in `_elementwise`, for the message that this leads to."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A decorated function pickles by name, since that name now holds this wrapper."""
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        return type(self), (self._function, self._slopes)

    def _slope(self, index: int, count: int) -> Function | None:
        """The partial derivative by one of `count` arguments."""
        if not isinstance(self._slopes, Function):
            return None if self._slopes is None else self._slopes[index]
        if count == 1:
            return self._slopes
        gradient = self._slopes._function
        self._slopes = [Function(_Element(gradient, k), None) for k in range(count)]
        return self._slopes[index]

    def _guarded(self, arguments: tuple[float, ...], report: Callable[[Fault], None]) -> float:
        """An exception becomes NaN, from which the solver retreats as from any other."""
        try:
            value = self._function(*arguments)
            if isinstance(value, complex):
                raise ValueError(f"the result {value} is complex")
            return float(value)
        except Exception as error:
            report(Fault(self._name, arguments, error))
            return math.nan

    def _elementwise(self, *arguments: Any) -> Any:
        faults: list[Fault] = []
        points = np.broadcast(*arguments)
        values = [self._guarded(tuple(map(float, point)), faults.append) for point in points]
        if any(map(math.isnan, values)):
            self._fault = faults[0] if faults else None
        return np.reshape(values, points.shape)


def fault_in(shapes: Iterable[Node]) -> Fault | None:
    """Why an external function in these shapes last gave NaN to NumPy, if it was an exception."""
    functions = [node.value for node in walk(*shapes) if node.op == "function"]
    return next(filter(None, (function._fault for function in functions)), None)


class _Element:
    """One entry of a function that returns a gradient."""

    def __init__(self, function: Callable[..., Any], index: int) -> None:
        self.function, self.index = function, index
        self.__name__ = getattr(function, "__name__", "the derivative")

    def __call__(self, *arguments: float) -> Any:
        return self.function(*arguments)[self.index]
