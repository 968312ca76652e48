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
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar, cast

from acausal.core.arrays import Floats
from acausal.native import linking, objects
from acausal.native.callbacks import raise_pending_error

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE_ROOT = str(Path(__file__).parents[2])

_MOST_PROCESSES = 4

_routines: dict[str, Callable[..., Any]] = {}
_entries: dict[str, Callable[..., Any]] = {}
_loading = threading.Lock()


def routine(function: Function) -> Function:
    """Let other routines and entries call `function` natively. It must be fully annotated."""
    _routines[_name(function)] = function
    return function


def entry(function: Function) -> Function:
    """Let routines and Python call `function` natively, with the GIL released.

    It takes records, `int` and `float`, as annotated, and returns an `int`. It raises what a
    callback has raised in the meantime.
    """
    name = _name(function)
    _entries[name] = function

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        result: int = _bound(name)(*[getattr(each, "address", each) for each in arguments])
        raise_pending_error()
        return result

    _routines[name] = call
    return cast(Function, call)


def _name(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}".replace(".", "_")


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
    c_types: dict[type, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
    arguments = [c_types.get(kind, ctypes.c_void_p) for kind in argument_types(_entries[name])]
    return ctypes.CFUNCTYPE(ctypes.c_int64, *arguments)(_library().address(name))


@functools.cache
def _library() -> objects.Library:
    # Whole folders, since a file without routines may hold constants that are compiled in.
    defining = [__file__, *map(inspect.getfile, (_routines | _entries).values())]
    files = [
        file for folder in {Path(each).parent for each in defining} for file in folder.glob("*.py")
    ]
    sources = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files)))
    key = f"routines {sources.hexdigest()} {importlib.metadata.version('numba')}"
    return objects.load(key, _translate, level=2)


def _translate() -> Any:
    print("acausal: compiling the solver; this happens once...", file=sys.stderr, flush=True)
    texts = _shares_from_processes() or [module_text(0, 1)]
    return linking.linked(texts, {name: argument_types(f) for name, f in _entries.items()})


def _shares_from_processes() -> list[str] | None:
    """None if no Python can be started."""
    if getattr(sys, "frozen", False) or "python" not in Path(sys.executable or "").name.lower():
        return None  # Python is embedded, and `sys.executable` would start the whole application
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = min(cores or 1, _MOST_PROCESSES)
    try:
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(_share_in_process, range(count), [count] * count))
    except (OSError, RuntimeError, TypeError, ValueError, subprocess.CalledProcessError):
        return None


def _share_in_process(index: int, count: int) -> str:
    """There numba keeps its memory, and its optimiser and the garbage collector can be off."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    environment |= {"NUMBA_OPT": "0", "PYTHONPATH": os.pathsep.join([_PACKAGE_ROOT, *sys.path])}
    script = (
        f"import gc, sys; gc.disable(); import {__name__} as r; "
        f"sys.stdout.buffer.write(r.module_text({index}, {count}).encode())"
    )
    command = [sys.executable, "-P", "-c", script]
    done = subprocess.run(command, input=b"", env=environment, capture_output=True, check=True)
    text = done.stdout.decode()
    objects.parse(text)
    return text


def module_text(index: int, count: int) -> str:
    """The LLVM IR of one of `count` shares of the routines."""
    from acausal.native import lowering

    chosen = dict(sorted((_routines | _entries).items())[index::count])
    return str(lowering.module_text(_routines, chosen, call_kernel, larger))
