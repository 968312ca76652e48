"""Joins the routines' modules into one, which exports each entry as a C function."""

from __future__ import annotations

from typing import Any

import llvmlite.binding as llvm

_FLUSH_TO_ZERO = 0x8000  # a bit of the MXCSR register


def linked(texts: list[str], entries: dict[str, list[Any]]) -> Any:
    """`entries` has the types of the arguments for each name."""
    module = llvm.parse_assembly("")
    for text in [*texts, *(_wrapper(name, arguments) for name, arguments in entries.items())]:
        module.link_in(llvm.parse_assembly(text))
    for symbol in [*module.functions, *module.global_variables]:
        if not symbol.is_declaration and symbol.name not in entries:
            symbol.linkage = "internal"
    module.verify()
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
