"""Helpers for the lists and tables that users give as parameters."""

from numbers import Integral
from typing import Any

import numpy as np

import acausal as ac


def is_list(value: Any) -> bool:
    """Whether it has entries, as a list, an array or a pint quantity of an array has."""
    value = getattr(value, "magnitude", value) if hasattr(type(value), "magnitude") else value
    return isinstance(value, list | tuple | range) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def entries(value: Any) -> list[Any]:
    """A single value counts as a list of one."""
    value = np.asarray(value) if isinstance(value, np.matrix) else value
    return list(value) if is_list(value) else [value]


def checked_count(part: ac.Component, cells: Any) -> int:
    if not isinstance(cells, Integral) or int(cells) < 1:
        raise ac.ModelError(
            f"cells of a {type(part).__name__} must be a whole number of at least 1, not {cells!r}."
        )
    return int(cells)


def not_negative(value: Any, name: str) -> Any:
    """Require that a value read from the table `name` stays at 0 or above, as its entries do."""
    message = f"{name} has turned negative; extend its table, or give that outside='hold'"
    return ac.require(value >= 0, message)
