"""The functions of the C library that machine code calls."""

from __future__ import annotations

import ctypes
import functools
import sys

import llvmlite.binding as llvm

MATHS = (
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "exp"),
    *("expm1", "hypot", "log", "log10", "log1p", "log2", "pow", "sin", "sinh", "tan", "tanh"),
    *("ceil", "exp2", "floor", "fmax", "fmin", "ldexp", "sqrt"),  # LLVM itself may call these
)


@functools.cache
def bind_maths() -> None:
    """On Windows LLVM would take each name from whichever DLL that has it was loaded last."""
    if sys.platform == "win32":
        library = ctypes.CDLL("ucrtbase")
        for name in MATHS:
            llvm.add_symbol(name, ctypes.cast(library[name], ctypes.c_void_p).value)
