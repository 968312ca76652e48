"""Records that Python and native routines share.

A record is a C struct of 8-byte fields, declared by annotations: `int`, `float`, `Floats`, `Ints`
or another record. Native code sees an array as a bare pointer: it has no length, no bounds check
and no negative indices, and only Python may allocate it or put another in its place.
"""

from __future__ import annotations

import inspect
from typing import Any, ClassVar

import numpy as np

from acausal.arrays import Floats, Ints

_ELEMENT_TYPES: dict[Any, Any] = {Floats: np.float64, Ints: np.int32}


class _Number:
    def __init__(self, index: int, view: str) -> None:
        self.index = index
        self.view = view

    def __get__(self, record: Record, owner: type | None = None) -> Any:
        return record.__dict__[self.view][self.index]

    def __set__(self, record: Record, value: Any) -> None:
        record.__dict__[self.view][self.index] = value


class _Pointer:
    """Stores the address, and keeps the target alive as an ordinary attribute."""

    def __init__(self, index: int, name: str, element_type: Any) -> None:
        self.index = index
        self.name = name
        self.element_type = element_type

    def __set__(self, record: Record, target: Any) -> None:
        if self.element_type is None:
            address = target.address
        elif target.dtype == self.element_type and target.flags.c_contiguous:
            address = target.ctypes.data
        else:
            raise TypeError(f"{self.name} needs a contiguous array of {self.element_type}")
        record.__dict__["_integers"][self.index] = address
        record.__dict__[self.name] = target


class Record:
    """Base of shared records. Fields start as zero."""

    fields: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        cls.fields = inspect.get_annotations(cls, eval_str=True)
        for index, (name, kind) in enumerate(cls.fields.items()):
            if kind in (int, float):
                setattr(cls, name, _Number(index, "_integers" if kind is int else "_floats"))
            else:
                setattr(cls, name, _Pointer(index, name, _ELEMENT_TYPES.get(kind)))

    def __init__(self) -> None:
        memory = np.zeros(len(self.fields), dtype=np.int64)
        self.address: int = memory.ctypes.data
        self._integers = memory.data
        self._floats = memory.view(np.float64).data


def float_zeros(size: int) -> Floats:
    return np.zeros(size)


def int_zeros(size: int) -> Ints:
    return np.zeros(size, dtype=np.int32)
