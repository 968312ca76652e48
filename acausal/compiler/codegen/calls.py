"""Provides the addresses through which kernels call external functions.

A kernel calls `double f(double, ..., void *extra)`. A C or numba function ignores the last
argument. For a Python function, `f` is an adapter, and `extra` is a block of memory that holds the
address of a callback, the result, and the arguments.
"""

import ctypes
import functools
import math
import struct
from typing import Any

import numpy as np

from acausal.core.arrays import Floats
from acausal.native import objects
from acausal.native.callbacks import Callback
from acausal.native.records import address_of
from acausal.symbolic.callees import Fault, Function

Call = tuple[Function, int]  # a function and its number of arguments

_CALLBACK, _RESULT, _ARGUMENTS = range(3)  # places in the block


class Calls:
    """The external functions of one run, and the last exception that one of them raised."""

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self._callbacks: dict[Call, tuple[objects.Library, Callback, Floats]] = {}

    def find_addresses(self, call: Call) -> tuple[int, int]:
        """Return `f` and `extra`, which are valid while this object and the function live."""
        function, count = call
        if pointer := _find_native_pointer(function.callee.function, count):
            return ctypes.cast(pointer, ctypes.c_void_p).value or 0, 0
        if call not in self._callbacks:
            self._callbacks[call] = _compile_adapter(count), *self._make_callback(function, count)
        adapter, _, block = self._callbacks[call]
        return adapter.address("adapt"), address_of(block)

    def _make_callback(self, function: Function, count: int) -> tuple[Callback, Floats]:
        block = np.zeros(_ARGUMENTS + count)
        numbers: Any = memoryview(block.data)
        read_arguments = struct.Struct(f"{count}d").unpack_from
        guarded, note, offset = function.callee.call, self._note, _ARGUMENTS * block.itemsize

        def call(_: int) -> None:
            numbers[_RESULT] = guarded(read_arguments(numbers, offset), note)

        callback = Callback(call)
        block.view(np.uint64)[_CALLBACK] = callback.address
        return callback, block

    def _note(self, fault: Fault) -> None:
        self.fault = fault


@functools.cache
def _compile_adapter(count: int) -> objects.Library:
    """Compile a function that puts its arguments into the block, and calls the callback.

    The result starts as NaN, which remains if the callback is interrupted.
    """
    names = [f"%x{k}" for k in range(count)]
    parameters = "".join(f"double {name}, " for name in names)
    lines = [f"define double @adapt({parameters}ptr %block) {{"]
    for k, value in [(_RESULT, "0x7FF8000000000000"), *enumerate(names, _ARGUMENTS)]:
        lines.append(f"%at{k} = getelementptr double, ptr %block, i64 {k}")
        lines.append(f"store double {value}, ptr %at{k}")
    lines += ["%callback = load ptr, ptr %block", "call void %callback(ptr null)"]
    lines += [f"%result = load double, ptr %at{_RESULT}", "ret double %result", "}"]
    return objects.load_text("\n".join(lines))


def _find_native_pointer(function: Any, count: int) -> Any:
    """Return a C pointer to the function that needs no Python, or None."""
    if hasattr(function, "restype"):
        types = [function.restype, *function.argtypes]
        return function if types == [ctypes.c_double] * (count + 1) else None
    if not hasattr(function, "py_func"):
        return None
    # The wrapper refers to the function, so a cache elsewhere would keep both for ever.
    wrappers = vars(function).setdefault("_acausal_wrappers", {})
    if count not in wrappers:
        wrappers.setdefault(count, _compile_with_numba(function, count))  # threads may race
    return wrappers[count] and wrappers[count].ctypes


def _compile_with_numba(function: Any, count: int) -> Any:
    """Compile a C function that returns NaN on an exception. A plain cfunc would return 0."""
    import numba

    names = ", ".join(f"x{index}" for index in range(count))
    namespace: dict[str, Any] = {"function": function, "nan": math.nan}
    exec(f"def call({names}):\n try: return function({names})\n except: return nan", namespace)
    try:
        return numba.cfunc(numba.float64(*[numba.float64] * count))(namespace["call"])
    except numba.core.errors.NumbaError:
        return None  # it is then called from Python, where it raises its own error
