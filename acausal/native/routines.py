"""Python functions that run as native code.

Numba compiles all of them, once, into a single object file that goes into the same cache as the
model kernels. Later processes load that file and never import numba.
"""

from __future__ import annotations

import ctypes
import functools
import hashlib
import importlib.metadata
import inspect
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from acausal.arrays import Floats
from acausal.native import objects

Function = TypeVar("Function", bound=Callable[..., Any])

_routines: list[Callable[..., Any]] = []
_entries: dict[str, Callable[..., Any]] = {}
_loading = threading.Lock()


def routine(function: Function) -> Function:
    """Let other routines and entries call `function` natively."""
    _routines.append(function)
    return function


def entry(function: Function) -> Function:
    """Let Python call `function` natively, with the GIL released.

    It takes records, `int` and `float`, as annotated, and returns an `int`.
    """
    name = f"{function.__module__}.{function.__name__}".replace(".", "_")
    _entries[name] = function

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        result, unused_exception = ctypes.c_int64(), ctypes.c_void_p()
        values = [getattr(argument, "address", argument) for argument in arguments]
        _bound(name)(ctypes.byref(result), ctypes.byref(unused_exception), *values)
        return result.value

    return cast(Function, call)


def argument_types(function: Callable[..., Any]) -> list[Any]:
    annotations = inspect.get_annotations(function, eval_str=True)
    return [kind for name, kind in annotations.items() if name != "return"]


def call_kernel(address: int, clock: Floats, z: Floats, table: int, out: Floats) -> None:
    """In a routine: call the model kernel at `address`."""
    raise NotImplementedError("only native code can call this")


def larger(a: float, b: float) -> float:
    """In a routine: the maximum of two numbers that are not NaN, in a form that vectorises."""
    return max(a, b)


def prepare() -> None:
    """Compile or load the routines now, so that later timings leave this out."""
    with _loading:
        _library()


@functools.cache
def _bound(name: str) -> Any:
    prepare()
    c_types = {int: ctypes.c_int64, float: ctypes.c_double}
    arguments = [c_types.get(kind, ctypes.c_void_p) for kind in argument_types(_entries[name])]
    # Numba's convention: a status comes back, after places for the result and an exception.
    prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, *arguments)
    return prototype(_library().address(name))


@functools.cache
def _library() -> objects.Library:
    files = {Path(inspect.getfile(function)) for function in [*_routines, *_entries.values()]}
    files.update(Path(__file__).parent.glob("*.py"))
    sources = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files)))
    key = f"routines {sources.hexdigest()} {importlib.metadata.version('numba')}"
    return objects.load(key, _translate, level=2)


def _translate() -> Any:
    print("acausal: compiling the solver; this happens once...", file=sys.stderr, flush=True)
    from acausal.native import lowering

    signatures = {name: (entry, argument_types(entry)) for name, entry in _entries.items()}
    return lowering.to_module(_routines, signatures, call_kernel, larger)
