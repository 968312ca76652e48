"""LLVM modules compiled to object code, cached, and loaded into this process."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from acausal.native.c_library import bind_maths
from acausal.native.cache import cached

_lock = threading.RLock()


class Library:
    """Loaded machine code. Its addresses are valid for as long as this object lives."""

    def __init__(self, object_code: bytes) -> None:
        bind_maths()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(object_code))
        self._engine.finalize_object()

    def address(self, name: str) -> int:
        with _lock:
            return int(self._engine.get_function_address(name))


def load(key: str, make_module: Callable[[], Any], level: int) -> Library:
    """The code that `key` stands for. `make_module` runs only if the cache lacks it."""
    with _lock:
        key = f"{key} {level} {llvmlite.__version__} {_host()}"
        return Library(cached(key, lambda: _compile(make_module(), level)))


def parse(text: str) -> Any:
    module = llvm.parse_assembly(text)
    module.verify()
    return module


def _compile(module: Any, level: int) -> bytes:
    machine = _target_machine(level)
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    if level > 0:
        options = llvm.create_pipeline_tuning_options(speed_level=level)
        options.loop_vectorization = options.loop_unrolling = level > 1
        builder = llvm.create_pass_builder(machine, options)
        builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


@functools.cache
def _host() -> tuple[str, str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every platform
        features = ""
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def _target_machine(level: int = 2) -> Any:
    triple, cpu, features = _host()
    return llvm.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=features, opt=level, codemodel="jitdefault", jit=True
    )
