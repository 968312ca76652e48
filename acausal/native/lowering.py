"""Teaches numba about records, and turns routines into one self-contained LLVM module."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import registry
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_jitable,
    register_model,
    type_callable,
)

from acausal.arrays import Floats, Ints

Routine = Callable[..., Any]

# No reference counts and no exceptions: nothing in the code may call into numba or Python.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_FLUSH_TO_ZERO = 0x8000  # a bit of the MXCSR register
_BYTES = ir.IntType(8).as_pointer()


class _RecordType(types.Type):  # type: ignore[misc]
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"{record.__module__}.{record.__name__}")


class _RecordAttributes(AttributeTemplate):  # type: ignore[misc]
    key = _RecordType

    def generic_resolve(self, record_type: _RecordType, name: str) -> Any:
        return _numba_type(record_type.record.fields[name])


def to_module(
    routines: list[Routine],
    entries: dict[str, tuple[Routine, list[Any]]],
    call_kernel: Routine,
    larger: Routine,
) -> Any:
    """A module that exports each entry under its name, and nothing else."""
    _register_records()
    _register_builtin(call_kernel, types.none, _lower_kernel_call)
    _register_builtin(larger, types.float64, _lower_larger)
    for routine in routines:
        register_jitable(**_OPTIONS)(routine)
    module = llvm.parse_assembly("")
    for name, (function, arguments) in entries.items():
        module.link_in(_entry_module(f"{name}.body", function, arguments))
        module.link_in(llvm.parse_assembly(_wrapper(name, arguments)))
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and symbol.name not in entries:
            symbol.linkage = "internal"
    return module


def _entry_module(name: str, function: Routine, arguments: list[Any]) -> Any:
    options = {"nopython": True, "no_cpython_wrapper": True, **_OPTIONS}
    dispatcher = registry.CPUDispatcher(function, targetoptions=options)
    signature = tuple(map(_numba_type, arguments))
    dispatcher.compile(types.int64(*signature))
    compiled = dispatcher.overloads[signature]
    module = llvm.parse_assembly(compiled.library.get_llvm_str())
    module.get_function(compiled.fndesc.mangled_name).name = name
    return module


def _wrapper(name: str, arguments: list[Any]) -> str:
    """A plain C function around numba's, which returns its result through a pointer.

    On x86 it flushes subnormal numbers to zero for the length of the call: the far end of a long
    line is full of them, and on some processors each costs a hundred cycles.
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


def _numba_type(kind: Any) -> Any:
    plain = {
        int: types.int64,
        float: types.float64,
        Floats: types.CPointer(types.float64),
        Ints: types.CPointer(types.int32),
    }
    return plain[kind] if kind in plain else _RecordType(kind)


@functools.cache
def _register_records() -> None:
    register_model(_RecordType)(models.OpaqueModel)
    infer_getattr(_RecordAttributes)
    lower_getattr_generic(_RecordType)(_lower_get)
    lower_setattr_generic(_RecordType)(_lower_set)


def _field(context: Any, builder: Any, record_type: Any, record: Any, name: str) -> tuple[Any, Any]:
    """The address and the numba type of a field."""
    fields = record_type.record.fields
    kind = _numba_type(fields[name])
    address = builder.gep(record, [ir.IntType(64)(8 * list(fields).index(name))])
    return builder.bitcast(address, context.get_value_type(kind).as_pointer()), kind


def _lower_get(context: Any, builder: Any, record_type: Any, record: Any, name: str) -> Any:
    address, kind = _field(context, builder, record_type, record, name)
    value = builder.load(address)
    if not isinstance(kind, types.Number):
        # Only Python replaces pointers, so LLVM may lift these loads out of loops.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def _lower_set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    address, kind = _field(context, builder, signature.args[0], arguments[0], name)
    if not isinstance(kind, types.Number):
        raise TypeError(f"native code cannot replace the pointer {name}")
    builder.store(context.cast(builder, arguments[1], signature.args[1], kind), address)


def _register_builtin(function: Routine, result: Any, lower: Routine) -> None:
    typer = functools.wraps(function)(lambda *arguments: result)
    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.VarArg(types.Any))(lower)


def _lower_kernel_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, clock, z, table, out = arguments
    values = [clock, z, builder.inttoptr(table, _BYTES), out]
    prototype = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(builder.inttoptr(address, prototype.as_pointer()), values)
    return context.get_dummy_value()


def _lower_larger(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    double = ir.DoubleType()
    maximum = builder.module.declare_intrinsic(
        "llvm.maxnum", [double], ir.FunctionType(double, [double, double])
    )
    return builder.call(maximum, arguments, fastmath=("nnan", "nsz"))
