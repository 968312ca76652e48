"""Array types and small array functions that every layer uses."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeAlias, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Ints: TypeAlias = NDArray[np.int32]
"""Indices for native code. At 32 bits they cause half the memory traffic."""
AnyIndices: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]

Value = TypeVar("Value")

_MAX_COPIED = 2**19


class Copied(Generic[Value]):
    """A descriptor for an array attribute. Each read returns a copy, so users cannot change it."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        return cast(Value, self if instance is None else copy.copy(vars(instance)[self._name]))

    def __set__(self, instance: object, value: Value) -> None:
        vars(instance)[self._name] = value


def hand_out(array: NDArray[Any]) -> NDArray[Any]:
    """Return an array that a user cannot use to change the original.

    A small array is copied. A large one gives a read-only view, so that `runs["x"][k]` stays cheap.
    """
    if array.size <= _MAX_COPIED:
        return array.copy()
    view = array.view()
    view.flags.writeable = False
    return view


def indices(values: Any) -> Indices:
    return np.asarray(values, dtype=np.int64)


def ints(values: Any) -> Ints:
    return np.ascontiguousarray(values, dtype=np.int32)


def narrow(values: Indices, dtype: type[np.signedinteger[Any]]) -> Indices:
    """Return the indices in a smaller type, to save memory. Do no arithmetic with the result."""
    return cast(Indices, values.astype(dtype))


def floats(values: Any) -> Floats:
    return np.asarray(values, dtype=np.float64)


def joined(parts: Sequence[Any], dtype: Any = np.int64) -> NDArray[Any]:
    """Concatenate the arrays. The list may be empty."""
    return np.concatenate([np.empty(0, dtype), *parts], dtype=dtype, casting="unsafe")


def mask_of(size: int, chosen: Any) -> Mask:
    mask = np.zeros(size, dtype=bool)
    mask[chosen] = True
    return mask


def measure_ranges(values: Floats) -> Floats:
    """Return for each row the highest finite value minus the lowest, or 0 if there is none."""
    finite = np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values
    highest, lowest = (f.reduce(finite, axis=-1, initial=np.nan) for f in (np.fmax, np.fmin))
    return np.asarray(np.nan_to_num(highest - lowest))


def distinct(numbers: Indices) -> Indices:
    """Return `np.unique` of small numbers that are not negative. It is faster for those."""
    return np.flatnonzero(mask_of(int(numbers.max(initial=-1)) + 1, numbers))


def positions(size: int, chosen: Indices) -> Indices:
    """Return the position in `chosen` of each number in `range(size)`, or -1 if it is absent."""
    where = np.full(size, -1, dtype=np.int64)
    where[chosen] = np.arange(len(chosen))
    return where


def best_of_each(keys: Indices, costs: NDArray[Any]) -> Indices:
    """Return for each distinct key the position of its lowest cost. The first wins a tie."""
    order = np.lexsort((costs, keys))
    return indices(order[np.diff(keys[order], prepend=-1) != 0])


def equal_rows(table: NDArray[Any]) -> Iterator[tuple[NDArray[Any], Indices]]:
    """Yield each distinct row of a table, with the positions at which it occurs."""
    if len(table) == 0:
        return
    if (table == table[0]).all():
        yield table[0], np.arange(len(table))
        return
    order = np.lexsort(table.T)
    changes = np.flatnonzero((table[order[1:]] != table[order[:-1]]).any(axis=1))
    for members in np.split(order, changes + 1):
        yield table[members[0]], members


def unwrap_scalar(values: Any) -> Any:
    """Return a float in place of an array without axes."""
    return values if np.ndim(values) else float(values)


def to_list(value: Any) -> list[Any]:
    """Return None, one item or several items as a list. A text is one item."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
