"""Evaluation with NumPy, over all instances of a shape at once."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acausal.symbolic.nodes import Node, walk
from acausal.symbolic.operations import NUMPY_FORMS

_LITERAL = ("constant", "function", "reading")


def evaluate(root: Node, read: Callable[[Node], Any]) -> Any:
    """The value of an expression, where `read` gives a number or an array for each leaf."""
    return evaluate_all([root], read)[0]


def evaluate_all(roots: Sequence[Node], read: Callable[[Node], Any]) -> list[Any]:
    """What they have in common is computed once."""
    values: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in _order(*roots):
            if node.args:
                values[node] = NUMPY_FORMS[node.op](*[values[arg] for arg in node.args])
            else:
                values[node] = node.value if node.op in _LITERAL else read(node)
    return [values[root] for root in roots]


_order = functools.lru_cache(maxsize=5_000)(walk)
