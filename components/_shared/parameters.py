"""Helpers for the lists and tables that users give as parameters."""

from numbers import Integral
from typing import Any

import numpy as np

import acausal as ac


def is_list(value: Any) -> bool:
    """Return True for a value with entries: a list, an array, or a pint quantity of an array."""
    if isinstance(value, ac.Expression):  # it is a scalar, and refuses np.ndim
        return False
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def to_list(value: Any) -> list[Any]:
    """Return the entries of a value as a list. A single value becomes a list of one."""
    value = np.asarray(value) if isinstance(value, np.matrix) else value
    return list(value) if is_list(value) else [value]


def check_cell_count(part: ac.Component, cells: Any) -> int:
    """Return `cells` as an int. Raise a ModelError unless it is a positive whole number."""
    if not isinstance(cells, Integral) or int(cells) < 1:
        raise ac.ModelError(
            f"cells of a {type(part).__name__} must be a whole number of at least 1, not {cells!r}."
        )
    return int(cells)


def require_not_negative(value: Any, name: str) -> Any:
    """Require that extrapolation in the table `name` does not make its value negative."""
    message = f"{name} has turned negative; extend its table, or give that outside='hold'"
    return ac.require(value >= 0, message)
