"""Records that Python and native routines share.

A record is a C struct of 8-byte fields, declared by annotations: `int`, `float`, `Floats`, `Ints`
or another record. Native code sees an array as a bare pointer, without a length, bounds checks or
negative indices. Only Python can allocate or replace an array.
"""

from __future__ import annotations

import ctypes
import functools
import inspect
from typing import Any, ClassVar

import numpy as np

from acausal.core.arrays import Floats, Ints

ELEMENT_TYPES: dict[Any, Any] = {Floats: np.dtype(np.float64), Ints: np.dtype(np.int32)}


def address_of(array: Any) -> int:
    """Return an array's address. `array.ctypes.data` would take four times as long."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array)) if array.size else 0


class _Number:
    def __init__(self, index: int, view: str) -> None:
        self.index = index
        self.view = view

    def __get__(self, record: Record, owner: type | None = None) -> Any:
        return record.__dict__[self.view][self.index]

    def __set__(self, record: Record, value: Any) -> None:
        record.__dict__[self.view][self.index] = value


class _Pointer:
    """A field that stores the address of an array or a record, and keeps that target alive."""

    def __init__(self, index: int, name: str, element_type: Any) -> None:
        self.index = index
        self.name = name
        self.element_type = element_type

    def __get__(self, record: Record, owner: type | None = None) -> Any:
        target = record._targets[self.name]
        if type(target) is tuple:  # `allocate` defers making the view, since few are ever read
            block, offset, size = target
            target = record._targets[self.name] = np.ndarray(size, self.element_type, block, offset)
        return target

    def __set__(self, record: Record, target: Any) -> None:
        if self.element_type is not None and target.dtype != self.element_type:
            raise TypeError(f"{self.name} needs an array of {self.element_type}")
        address = target.address if self.element_type is None else address_of(target)
        record._integers[self.index] = address
        record._targets[self.name] = target


class Record:
    """The base class of shared records. All fields start as zero."""

    fields: ClassVar[dict[str, Any]]
    _arrays: ClassVar[dict[str, tuple[int, int]]]
    """The index and the element size of each array field."""

    def __init_subclass__(cls) -> None:
        cls.fields, cls._arrays = inspect.get_annotations(cls, eval_str=True), {}
        for index, (name, kind) in enumerate(cls.fields.items()):
            if kind in (int, float):
                setattr(cls, name, _Number(index, "_integers" if kind is int else "_floats"))
            else:
                setattr(cls, name, _Pointer(index, name, ELEMENT_TYPES.get(kind)))
            if kind in ELEMENT_TYPES:
                cls._arrays[name] = index, ELEMENT_TYPES[kind].itemsize

    def __init__(self) -> None:
        memory = bytearray(8 * len(self.fields))
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        self._integers = memoryview(memory).cast("q")
        self._floats = memoryview(memory).cast("d")
        self._targets: dict[str, Any] = {}

    def allocate(self, size: int, *names: str) -> None:
        """Give each of these fields its own array of `size` zeros."""
        fields, words = _lay_out(type(self), size, names)  # type: ignore[arg-type]
        integers, targets, block = self._integers, self._targets, np.zeros(words)
        first = address_of(block)
        for name, index, offset in fields:
            integers[index], targets[name] = first + offset, (block, offset, size)


class Kernel(Record):
    """A compiled kernel of a model, with its table of arguments for one set of parameters."""

    function: int
    table: int

    def __init__(self, function: int, table: Any, referenced: list[Any], calls: Any) -> None:
        """Keep the table alive, and all that it points to. `calls` are the external functions."""
        super().__init__()
        self.function, self.table, self.calls = function, address_of(table), calls
        self._referenced = table, referenced


@functools.lru_cache(maxsize=1_000)
def _lay_out(
    kind: type[Record], size: int, names: tuple[str, ...]
) -> tuple[list[tuple[str, int, int]], int]:
    """Return each field's name, index and offset in one block, and that block's 8-byte words."""
    fields, offset = [], 0
    for name in names:
        index, element_size = kind._arrays[name]
        fields.append((name, index, offset))
        offset += size * element_size // 8 * 8 + 8
    return fields, offset // 8
