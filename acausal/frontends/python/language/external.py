"""`@ac.external`: Python, numba and C functions in equations."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

from acausal.core.errors import ModelError
from acausal.frontends.python.language.expressions import (
    Expression,
    apply_operation,
    as_array,
    is_symbolic,
)
from acausal.symbolic import nodes
from acausal.symbolic.callees import Function

Derivative = Callable[..., Any] | Sequence[Callable[..., Any]] | None


class External(Function):
    """The result of `ac.external`. Given plain numbers, it calls the function at once."""

    def __init__(self, function: Callable[..., Any], derivative: Derivative | Any = None) -> None:
        if not callable(function):
            raise ModelError(f"ac.external takes a function, not {function!r}.")
        if isinstance(derivative, Sequence):
            partials: Any = [_wrap(partial) for partial in derivative]
        else:
            partials = None if derivative is None else _wrap(derivative)
        super().__init__(_adapt_c_types(function), partials)
        functools.update_wrapper(self, function, updated=())

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not is_symbolic([*arguments, *keywords.values()]):
            return self.callee.function(*arguments, **keywords)
        name, partials = self.callee.name, self.callee.partials
        if keywords or any(as_array(argument).ndim for argument in arguments):
            raise ModelError(
                f"In an equation {name} takes single values, by position. Pass the entries "
                f"of a vector as {name}(*vector), or call it for each."
            )
        if isinstance(partials, list) and len(partials) != len(arguments):
            raise ModelError(
                f"{name} is called with {len(arguments)} arguments, but derivative= has "
                f"{len(partials)} functions: give one for each argument."
            )
        return apply_operation("call", Expression(nodes.function(self)), *arguments)

    def __repr__(self) -> str:
        return f"<external {self.callee.name}>"


def external(function: Callable[..., Any] | None = None, derivative: Derivative = None) -> Any:
    """Wrap a function of numbers for use in equations. It must depend on its arguments alone.

    Use it as `@ac.external`, `@ac.external(derivative=slope)` or `ac.external(libm.cos)`. Numba and
    C functions are called natively. For several arguments, `derivative` is a list with a function
    for each, or one function that returns them all. Without it Newton's method uses differences,
    and an equation that must be differentiated is refused.
    """
    if function is None:
        return functools.partial(External, derivative=derivative)
    return External(function, derivative)


def _wrap(function: Any) -> Function:
    return function if isinstance(function, Function) else External(function)


def _adapt_c_types(function: Any) -> Any:
    if hasattr(function, "restype") and function.argtypes is None:
        raise ModelError(
            f"The C function {getattr(function, '__name__', '')} needs its types, or it would be "
            "called with integers. Set f.argtypes = [ctypes.c_double] and f.restype = "
            "ctypes.c_double first."
        )
    if hasattr(function, "native_name"):  # as a numba.cfunc it would drop its exceptions
        import numba

        return numba.njit(function._pyfunc)
    kinds = getattr(function, "argtypes", ())
    if all(kind is ctypes.c_double for kind in kinds):
        return function

    @functools.wraps(function, updated=())
    def converting(*values: float) -> Any:
        pairs = zip(kinds, values, strict=True)
        return function(*[type(kind().value)(value) for kind, value in pairs])

    return converting
