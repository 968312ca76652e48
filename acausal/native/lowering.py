"""Teaches numba about records, and turns routines into LLVM IR."""

import functools
import inspect
import operator
import re
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, compiler, registry
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AttributeTemplate, ConcreteTemplate, infer_global

from acausal.core.arrays import Floats, Ints

Routine = Callable[..., Any]

_BYTES = ir.IntType(8).as_pointer()


class _ArrayType(types.CPointer):  # type: ignore[misc]
    """A pointer type of our own, so that our way of indexing leaves other users of numba alone."""


class _RecordType(types.Type):  # type: ignore[misc]
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"{record.__module__}.{record.__name__}")


class _RecordAttributes(AttributeTemplate):  # type: ignore[misc]
    key = _RecordType

    def generic_resolve(self, record_type: _RecordType, name: str) -> Any:
        return _get_numba_type(record_type.record.fields[name])


@global_compiler_lock  # type: ignore[untyped-decorator]
def translate_routines(
    routines: dict[str, Routine], chosen: dict[str, Routine], call_kernel: Routine, larger: Routine
) -> str:
    """Return the LLVM IR of the chosen routines. Calls to the others are left to the linker.

    Numba's own way of calling would link and compile each routine again for each of its callers.
    """
    _register_records()
    _register_builtin(call_kernel, types.none, _lower_kernel_call)
    _register_builtin(larger, types.float64, _lower_larger)
    for name, function in routines.items():
        _register_routine(name, function)
    target = registry.cpu_target
    context = target.target_context.with_aot_codegen("routines")
    library, flags = context.codegen().create_library("routines"), compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    # No reference counts and no exceptions: nothing in the code may call into numba or Python.
    flags.nrt, flags.error_model = False, "numpy"
    symbols = {}
    for name, function in chosen.items():
        given = _read_signature(function)
        arguments: Any = function, given.args, given.return_type, flags, {}, library
        compiled = compiler.compile_extra(target.typing_context, context, *arguments)
        symbols[compiled.fndesc.mangled_name] = f"{name}.body"
    library.finalize()
    text: str = library.get_llvm_str()
    # Give each definition the name by which it is called, and drop the declaration of that name.
    for called in symbols.values():
        text = re.sub(rf"^declare .*@{re.escape(called)}\(.*$", "", text, flags=re.MULTILINE)
    return re.sub(r"(?<=@)_Z\w+", lambda found: symbols.get(found[0], found[0]), text)


def _read_signature(function: Routine) -> Any:
    annotations = inspect.get_annotations(function, eval_str=True)
    result = _get_numba_type(annotations.pop("return"))
    return result(*map(_get_numba_type, annotations.values()))


def _register_routine(name: str, function: Routine) -> None:
    given = _read_signature(function)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention, result = context.call_conv, given.return_type
        prototype = convention.get_function_type(result, given.args)
        callee = cgutils.get_or_insert_function(builder.module, prototype, f"{name}.body")
        return convention.call_function(builder, callee, result, given.args, arguments)[1]

    infer_global(function)(type(name, (ConcreteTemplate,), {"cases": [given]}))
    extending.lower_builtin(function, *given.args)(lower)


def _get_numba_type(kind: Any) -> Any:
    plain = {
        None: types.none,
        bool: types.boolean,
        complex: types.complex128,
        int: types.int64,
        float: types.float64,
        Floats: _ArrayType(types.float64),
        Ints: _ArrayType(types.int32),
    }
    return plain[kind] if kind in plain else _RecordType(kind)


@functools.cache
def _register_records() -> None:
    extending.register_model(_RecordType)(extending.models.OpaqueModel)
    extending.register_model(_ArrayType)(extending.models.PointerModel)
    extending.infer_getattr(_RecordAttributes)
    extending.lower_getattr_generic(_RecordType)(_lower_get)
    extending.lower_setattr_generic(_RecordType)(_lower_set)
    for array in map(_get_numba_type, (Floats, Ints)):
        extending.lower_builtin(operator.getitem, array, types.Integer)(_lower_get_element)
        extending.lower_builtin(operator.setitem, array, types.Integer, types.Any)(
            _lower_set_element
        )


def _tag_access(builder: Any, access: Any, storage: object) -> None:
    """Tell LLVM that this load or store never overlaps one of another kind of storage.

    Otherwise each store into an array would make it read every field and index again.
    """
    module, offset = builder.module, ir.IntType(64)(0)
    kind = module.add_metadata([str(storage), module.add_metadata(["acausal"]), offset])
    access.set_metadata("tbaa", module.add_metadata([kind, kind, offset]))


def _lower_get_element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, index = arguments
    value = builder.load(builder.gep(array, [index]))
    _tag_access(builder, value, signature.args[0])
    return value


def _lower_set_element(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    array, index, value = arguments
    value = context.cast(builder, value, signature.args[2], signature.args[0].dtype)
    _tag_access(builder, builder.store(value, builder.gep(array, [index])), signature.args[0])


def _locate_field(context: Any, builder: Any, record_type: Any, record: Any, name: str) -> Any:
    """Return the address and the numba type of a field."""
    fields = record_type.record.fields
    kind = _get_numba_type(fields[name])
    address = builder.gep(record, [ir.IntType(64)(8 * list(fields).index(name))])
    return builder.bitcast(address, context.get_value_type(kind).as_pointer()), kind


def _lower_get(context: Any, builder: Any, record_type: Any, record: Any, name: str) -> Any:
    address, kind = _locate_field(context, builder, record_type, record, name)
    value = builder.load(address)
    if isinstance(kind, types.Number):
        _tag_access(builder, value, f"{record_type}.{name}")
    else:
        # Only Python replaces pointers, so LLVM may lift these loads out of loops.
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return value


def _lower_set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    address, kind = _locate_field(context, builder, signature.args[0], arguments[0], name)
    if not isinstance(kind, types.Number):
        raise TypeError(f"native code cannot replace the pointer {name}")
    value = context.cast(builder, arguments[1], signature.args[1], kind)
    _tag_access(builder, builder.store(value, address), f"{signature.args[0]}.{name}")


def _register_builtin(function: Routine, result: Any, lower: Routine) -> None:
    typer = functools.wraps(function)(lambda *arguments: result)
    extending.type_callable(function)(lambda context: typer)
    extending.lower_builtin(function, types.VarArg(types.Any))(lower)


def _lower_kernel_call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, knowns, z, table, out = arguments
    values = [knowns, z, builder.inttoptr(table, _BYTES), out]
    prototype = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(builder.inttoptr(address, prototype.as_pointer()), values)
    return context.get_dummy_value()


def _lower_larger(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    double = ir.DoubleType()
    maximum = builder.module.declare_intrinsic(
        "llvm.maxnum", [double], ir.FunctionType(double, [double, double])
    )
    return builder.call(maximum, arguments, fastmath=("nnan", "nsz"))
