"""Evaluation with NumPy, over all instances of a shape at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acausal.symbolic.caching import cached_by_shape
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


def _order(*roots: Node) -> list[Node]:
    # A root with an external function would be kept alive as an argument of another's entry.
    is_kept = len(roots) == 1 or (roots and all(root.results is None for root in roots))
    return _kept_order(*roots) if is_kept else walk(*roots)


_kept_order = cached_by_shape(5_000)(walk)
