"""The addresses through which kernels call external functions.

A kernel calls `double f(double, ..., void *extra)`. A C or numba function ignores the last
argument. For a Python function `f` is an adapter, and `extra` the callback that the adapter calls.
"""

from __future__ import annotations

import ctypes
import functools
import math
from typing import Any

from acausal.native import objects
from acausal.native.callbacks import Callback
from acausal.symbolic.external import Fault, Function

Call = tuple[Function, int]
"""A function and its number of arguments."""


class Calls:
    """The external functions of one run, and what went wrong in them."""

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self._callbacks: dict[Call, tuple[objects.Library, Callback]] = {}

    def addresses(self, call: Call) -> tuple[int, int]:
        """Return `f` and `extra`, which are valid while this object and the function live."""
        function, count = call
        if pointer := _native(function._function, count):
            return ctypes.cast(pointer, ctypes.c_void_p).value or 0, 0
        if call not in self._callbacks:
            self._callbacks[call] = _adapter(count), self._callback(function, count)
        adapter, callback = self._callbacks[call]
        return adapter.address("adapt"), callback.address

    def _callback(self, function: Function, count: int) -> Callback:
        view: Any = (ctypes.c_double * (count + 1)).from_address

        def call(address: int) -> None:
            numbers = view(address)
            numbers[count] = function._guarded(tuple(numbers[:count]), self._note)

        return Callback(call)

    def _note(self, fault: Fault) -> None:
        self.fault = fault


@functools.cache
def _adapter(count: int) -> objects.Library:
    """Compile a function that hands a callback one array: the arguments, then the result.

    The result starts as NaN, which remains if the callback is interrupted.
    """
    names = [f"%x{k}" for k in range(count)]
    parameters = "".join(f"double {name}, " for name in names)
    lines = [f"define double @adapt({parameters}ptr %callback) {{"]
    lines.append(f"%numbers = alloca double, i32 {count + 1}")
    for k, value in enumerate([*names, "0x7FF8000000000000"]):
        lines.append(f"%at{k} = getelementptr double, ptr %numbers, i64 {k}")
        lines.append(f"store double {value}, ptr %at{k}")
    lines.append("call void %callback(ptr %numbers)")
    lines += [f"%result = load double, ptr %at{count}", "ret double %result", "}"]
    text = "\n".join(lines)
    return objects.load(f"adapter {text}", lambda: objects.parse(text), level=0)


def _native(function: Any, count: int) -> Any:
    """A C pointer that needs no Python, if there is one."""
    if hasattr(function, "restype"):
        types = [function.restype, *function.argtypes]
        return function if types == [ctypes.c_double] * (count + 1) else None
    if not hasattr(function, "py_func"):
        return None
    # The wrapper refers to the function, so a cache elsewhere would keep both for ever.
    wrappers = vars(function).setdefault("_acausal_wrappers", {})
    if count not in wrappers:
        wrappers.setdefault(count, _from_numba(function, count))  # another thread may be first
    return wrappers[count] and wrappers[count].ctypes


def _from_numba(function: Any, count: int) -> Any:
    """A C function drops an exception and returns 0. This one returns NaN."""
    import numba

    names = ", ".join(f"x{index}" for index in range(count))
    namespace: dict[str, Any] = {"function": function, "nan": math.nan}
    exec(f"def call({names}):\n try: return function({names})\n except: return nan", namespace)
    try:
        return numba.cfunc(numba.float64(*[numba.float64] * count))(namespace["call"])
    except numba.core.errors.NumbaError:
        return None  # called from Python instead, it raises its own error
