"""Compiles LLVM modules to object code, caches that code and loads it into this process."""

import ctypes
import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from acausal.native.cache import cached

MATHS = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "exp"),
    *("expm1", "hypot", "log", "log10", "log1p", "log2", "pow", "sin", "sinh", "tan", "tanh"),
    *("ceil", "exp2", "floor", "fmax", "fmin", "ldexp", "sqrt"),  # LLVM itself may call these
)
"""The functions of the C library that machine code calls."""

_MAX_OPTIMISED_LINES = 30_000  # LLVM's optimiser takes seconds for more IR
_lock = threading.RLock()


class Library:
    """Loaded machine code. Its addresses are valid for as long as this object lives."""

    def __init__(self, object_code: bytes) -> None:
        _bind_maths()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _make_target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        with _lock:
            return int(self._engine.get_function_address(name))


def load(key: str, make_module: Callable[[], Any], level: int) -> Library:
    """Load the code for `key`. `make_module` is called only if the cache does not have it."""
    with _lock:
        key = f"{key} {level} {llvmlite.__version__} {_describe_host()}"
        return Library(cached(key, lambda: _compile(make_module(), level)))


def load_text(text: str) -> Library:
    """Load the code for this LLVM IR."""
    level = 1 if text.count("\n") < _MAX_OPTIMISED_LINES else 0
    return load(text, lambda: parse(text), level)


def parse(text: str) -> Any:
    module = llvm.parse_assembly(text)
    module.verify()
    return module


def _compile(module: Any, level: int) -> bytes:
    machine = _make_target_machine(level)
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    if level > 0:
        options = llvm.create_pipeline_tuning_options(speed_level=level)
        options.loop_vectorization = options.loop_unrolling = level > 1
        builder = llvm.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


@functools.cache
def _bind_maths() -> None:
    """Name the C library on Windows, where LLVM would use the last loaded DLL with the symbol."""
    if sys.platform == "win32":
        library = ctypes.CDLL("ucrtbase")
        for name in MATHS:
            llvm.add_symbol(name, ctypes.cast(library[name], ctypes.c_void_p).value)


@functools.cache
def _describe_host() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every platform
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _make_target_machine(level: int = 2) -> Any:
    triple, cpu, features = _describe_host()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=features, opt=level, codemodel="jitdefault", jit=True
    )
