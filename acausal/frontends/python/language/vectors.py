"""Vectors and matrices: NumPy arrays of scalar expressions."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.core.errors import ModelError
from acausal.frontends.python.language.expressions import Array, as_array, is_symbolic


def vector(*entries: Any) -> Any:
    """A vector, from its entries or from a list of them; a list of lists gives a matrix."""
    try:
        array = as_array(
            entries[0] if len(entries) == 1 and np.ndim(_plain(entries[0])) else entries
        )
    except ValueError:
        raise ModelError("The rows of a matrix must be equally long.") from None
    return array if any(map(is_symbolic, array.flat)) else np.asarray(array, dtype=float)


def dot(a: Any, b: Any) -> Any:
    """The scalar product of two vectors, or the product of a matrix and a vector or matrix."""
    return _result(vector(a).astype(object).view(Array) @ vector(b))


def cross(a: Any, b: Any) -> Any:
    """The vector product. For two vectors in the plane it is the number a[0]·b[1] − a[1]·b[0]."""
    a, b = vector(a), vector(b)
    if a.shape != b.shape or a.shape not in ((2,), (3,)):
        raise ModelError(f"cross takes two vectors of 3 entries or of 2, not {a.shape}, {b.shape}.")
    if a.shape == (2,):
        return a[0] * b[1] - a[1] * b[0]
    return vector([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def transpose(matrix: Any) -> Any:
    """Rows as columns."""
    return vector(matrix).T


def _plain(value: Any) -> Any:
    return as_array(value).view(np.ndarray)


def _result(value: Any) -> Any:
    return vector(value) if isinstance(value, np.ndarray) else value
