"""Remembers the results of symbolic work, without keeping a user's functions alive."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from acausal.symbolic.nodes import Node

Work = TypeVar("Work", bound=Callable[..., Any])


def cached_by_shape(size: int) -> Callable[[Work], Work]:
    """Like `functools.lru_cache(size)`, for a function whose first argument is a node.

    An external function may hold any amount of data. So the results for a node that calls one are
    kept in that node, and are freed with it.
    """

    def decorate(work: Work) -> Work:
        shared = functools.lru_cache(size)(work)

        @functools.wraps(work)
        def cached(shape: Node, *others: Any) -> Any:
            if shape.results is None:
                return shared(shape, *others)
            key = work, others
            if key not in shape.results:
                shape.results[key] = work(shape, *others)
            return shape.results[key]

        return cast(Work, cached)

    return decorate
