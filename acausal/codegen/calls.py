"""The addresses through which kernels call external functions: `double f(double, ...)`."""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Callable
from typing import Any

from acausal.symbolic.external import Fault, Function

Call = tuple[Function, int]
"""A function and its number of arguments."""


class Calls:
    """The external functions of one run, and what went wrong in them."""

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self._interruption: BaseException | None = None
        self._pointers: dict[Call, Any] = {}

    def address(self, call: Call) -> int:
        if call not in self._pointers:
            self._pointers[call] = _native(call[0]._function, call[1]) or self._callback(*call)
        return ctypes.cast(self._pointers[call], ctypes.c_void_p).value or 0

    def pass_on_interruption(self) -> None:
        """Ctrl-C inside a callback cannot travel through native code; raise it now."""
        if self._interruption is not None:
            raise self._interruption

    def _callback(self, function: Function, count: int) -> Any:
        def call(*arguments: float) -> float:
            try:
                return math.nan if self._interruption else function._guarded(arguments, self._note)
            except BaseException as interruption:
                self._interruption = interruption
                return math.nan

        return _prototype(count)(call)

    def _note(self, fault: Fault) -> None:
        self.fault = fault


def _prototype(count: int) -> Any:
    return ctypes.CFUNCTYPE(*[ctypes.c_double] * (count + 1))


def _native(function: Any, count: int) -> Any:
    """A C pointer that needs no Python, if there is one."""
    if hasattr(function, "restype"):
        types = [function.restype, *function.argtypes]
        return function if types == [ctypes.c_double] * (count + 1) else None
    compiled = _from_numba(function, count) if hasattr(function, "py_func") else None
    return compiled and compiled.ctypes


@functools.lru_cache(maxsize=None)  # noqa: UP033 - kernels hold the address for good
def _from_numba(function: Callable[..., float], count: int) -> Any:
    """A C function drops an exception and returns 0. This one returns NaN."""
    import numba

    names = ", ".join(f"x{index}" for index in range(count))
    namespace: dict[str, Any] = {"function": function, "nan": math.nan}
    exec(f"def call({names}):\n try: return function({names})\n except: return nan", namespace)
    try:
        return numba.cfunc(numba.float64(*[numba.float64] * count))(namespace["call"])
    except numba.core.errors.NumbaError:
        return None  # called from Python instead, it raises its own error
