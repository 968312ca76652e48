"""Python functions that run as native code.

Numba compiles all of them once, into a single object file in the same cache as the model kernels.
Later processes load that file and never import numba.
"""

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

import llvmlite.binding as llvm
from numpy.ctypeslib import ndpointer

from acausal.core.arrays import Floats
from acausal.native import objects
from acausal.native.callbacks import raise_pending_error
from acausal.native.records import ELEMENT_TYPES

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = Path(__file__).parents[1]
_MAX_PROCESSES = 4
_FLUSH_TO_ZERO = 0x8000  # a bit of the MXCSR register

_routines: dict[str, Callable[..., Any]] = {}  # as their callers see them, entries included
_entries: dict[str, Callable[..., Any]] = {}
_loading = threading.Lock()


def routine(function: Function) -> Function:
    """Compile `function` for calls from other native code. It must be fully annotated."""
    _routines[_make_symbol(function)] = function
    return function


def entry(function: Function) -> Function:
    """Make `function` a routine that Python can call too, with the GIL released.

    It takes records, arrays, `int` and `float`, and returns an `int` or nothing. A call from
    Python raises the exception of any callback that has failed during it.
    """
    name = _make_symbol(function)
    _entries[name] = function

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        result: int = _bind(name)(*[getattr(each, "address", each) for each in arguments])
        raise_pending_error()
        return result

    return cast(Function, routine(call))


def call_kernel(address: int, knowns: Floats, z: Floats, table: int, out: Floats) -> None:
    """Call the model kernel at `address`, which adds its results to `out`."""
    raise NotImplementedError("only native code can call this")


def larger(a: float, b: float) -> float:
    """Return the maximum of two numbers that are not NaN. Unlike `max`, it can be vectorised."""
    return max(a, b)


def prepare() -> None:
    """Compile or load the routines now, so that later timings do not include that."""
    with _loading:
        _load_library()


def _make_symbol(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}".replace(".", "_")


def _get_argument_types(name: str) -> list[Any]:
    annotations = inspect.get_annotations(_entries[name], eval_str=True)
    return [kind for argument, kind in annotations.items() if argument != "return"]


@functools.cache
def _bind(name: str) -> Any:
    prepare()
    c_types: dict[Any, Any] = {int: ctypes.c_int64, float: ctypes.c_double}
    c_types |= {kind: ndpointer(dtype, flags="C") for kind, dtype in ELEMENT_TYPES.items()}
    arguments = [c_types.get(kind, ctypes.c_void_p) for kind in _get_argument_types(name)]
    return ctypes.CFUNCTYPE(ctypes.c_int64, *arguments)(_load_library().address(name))


def _list_sources() -> list[Path]:
    """Return all files of the layers that define routines. Any may hold compiled-in constants."""
    layers = {"native", *(function.__module__.split(".")[1] for function in _routines.values())}
    files = [file for layer in layers for file in (_PACKAGE / layer).rglob("*.py")]
    return sorted([*files, _PACKAGE / "core" / "knowns.py"])


@functools.cache
def _load_library() -> objects.Library:
    sources = hashlib.sha256(b"".join(file.read_bytes() for file in _list_sources()))
    key = f"routines {sources.hexdigest()} {importlib.metadata.version('numba')}"
    return objects.load(key, _build_module, level=2)


def _build_module() -> Any:
    """Translate all routines and link them into one module, which exports only the entries."""
    print("acausal: compiling the solver; this happens once...", file=sys.stderr, flush=True)
    module, texts = llvm.parse_assembly(""), _translate_in_processes() or [translate_share(0, 1)]
    for text in texts + [_write_wrapper(name, _get_argument_types(name)) for name in _entries]:
        module.link_in(llvm.parse_assembly(text))
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and symbol.name not in _entries:
            symbol.linkage = "internal"
    module.verify()
    return module


def _translate_in_processes() -> list[str] | None:
    """Return the IR of each share of the routines, or None if no Python can be started."""
    if getattr(sys, "frozen", False) or "python" not in Path(sys.executable or "").name.lower():
        return None  # Python is embedded, and `sys.executable` would start the whole application
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    count = min(cores or 1, _MAX_PROCESSES)
    try:
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(_translate_in_process, range(count), [count] * count))
    except (OSError, RuntimeError, TypeError, ValueError, subprocess.CalledProcessError):
        return None


def _translate_in_process(index: int, count: int) -> str:
    """Run numba in a child process, where its optimiser and the garbage collector can be off."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    path = os.pathsep.join([str(_PACKAGE.parent), *sys.path])
    environment |= {"NUMBA_OPT": "0", "PYTHONPATH": path}
    script = (
        f"import gc, sys; gc.disable(); import {__name__} as r; "
        f"sys.stdout.buffer.write(r.translate_share({index}, {count}).encode())"
    )
    command = [sys.executable, "-P", "-c", script]
    done = subprocess.run(command, input=b"", env=environment, capture_output=True, check=True)
    text = done.stdout.decode()
    objects.parse(text)  # raises if the child has printed anything else
    return text


def translate_share(index: int, count: int) -> str:
    """Return the LLVM IR of one of `count` shares of the routines."""
    from acausal.native import lowering

    chosen = dict(sorted((_routines | _entries).items())[index::count])
    return str(lowering.translate_routines(_routines, chosen, call_kernel, larger))


def _write_wrapper(name: str, arguments: list[Any]) -> str:
    """Return the IR of a C function around numba's, which returns its result through a pointer.

    On x86 it flushes subnormal numbers to zero until it returns. The far end of a long line is
    full of them, and on some processors each costs a hundred cycles.
    """
    kinds = [{int: "i64", float: "double"}.get(kind, "ptr") for kind in arguments]
    passed = ", ".join(f"{kind} %a{index}" for index, kind in enumerate(kinds))
    before = after = declarations = ""
    if llvm.get_process_triple().startswith("x86_64"):
        declarations = """
            declare void @llvm.x86.sse.stmxcsr(ptr)
            declare void @llvm.x86.sse.ldmxcsr(ptr)"""
        before = f"""
            %saved = alloca i32
            %flushing = alloca i32
            call void @llvm.x86.sse.stmxcsr(ptr %saved)
            %old = load i32, ptr %saved
            %new = or i32 %old, {_FLUSH_TO_ZERO}
            store i32 %new, ptr %flushing
            call void @llvm.x86.sse.ldmxcsr(ptr %flushing)"""
        after = "call void @llvm.x86.sse.ldmxcsr(ptr %saved)"
    return f"""{declarations}
        declare i32 @{name}.body(ptr, ptr, {", ".join(kinds)})
        define i64 @{name}({passed}) {{
            %result = alloca i64
            %exception = alloca ptr
            {before}
            call i32 @{name}.body(ptr %result, ptr %exception, {passed}) noinline
            {after}
            %value = load i64, ptr %result
            ret i64 %value
        }}"""
