"""What a caller can say about a file, and the limit on its size."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, TypeAlias

from acausal.core.errors import DataError, did_you_mean

Key: TypeAlias = str | int
"""A column's name, or its position counted from 0."""


@dataclass(frozen=True)
class Options:
    table: str | None = None
    sheet: Key | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    day_first: bool | None = None
    missing: Sequence[str] = ()
    max_bytes: float = 500e6

    def check_size(self, size: float, verb: str = "unpacks to") -> None:
        if size > self.max_bytes:
            raise DataError(
                f"it {verb} more than the limit of {self.max_bytes / 1e6:g} MB; "
                "raise max_bytes= if there is memory for it"
            )


def options_from(given: dict[str, Any]) -> Options:
    known = [field.name for field in fields(Options)]
    for name in given.keys() - known:
        raise TypeError(f"There is no option {name!r} for a file.{did_you_mean(name, known)}")
    if given.get("decimal") not in (None, ".", ","):
        raise DataError(f"decimal= is '.' or ',', not {given['decimal']!r}")
    if given.get("separator") is not None and len(given["separator"]) != 1:
        raise DataError(f"separator= is one character, not {given['separator']!r}")
    return replace(Options(**given), missing=[str(mark) for mark in listed(given.get("missing"))])


def listed(value: Any) -> list[Any]:
    """None, one item or several, as a list."""
    if value is None:
        return []
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(value)
