"""Breakpoints and values of a table, from a file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from acausal.arrays import Floats


class TableData(NamedTuple):
    axes: list[Floats]
    """In SI, strictly rising."""
    values: Floats
    """In SI and finite, with a dimension for each axis."""
    units: tuple[str | None, ...]
    """The SI unit of each axis and then of the value; None where unknown."""
    names: tuple[str, ...]
    """The label of each axis and then of the value; empty where there is none."""


def read_table(
    path: str | os.PathLike[str],
    x: str | int | Sequence[str | int] | None = None,
    y: str | int | None = None,
    *,
    units: Sequence[str | None] | Mapping[Any, str | None] | None = None,
    **options: Any,
) -> TableData:
    raise NotImplementedError
