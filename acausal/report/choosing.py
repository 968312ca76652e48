"""Which names stand for a model that is too large to list."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from acausal.core.arrays import Indices, indices

_INDEX = re.compile(r"\[[^]]*\]")


def by_priority(paths: Sequence[str]) -> Indices:
    """What is in no list comes first. Of each list come its ends, and then ever closer entries."""
    families: dict[str, list[int]] = defaultdict(list)
    for k, path in enumerate(paths):
        families[_INDEX.sub("", path)].append(k)
    fineness, depth = np.zeros(len(paths)), np.zeros(len(paths))
    for name, members in families.items():
        depth[members] = name.count(".")
        if len(members) > 1:
            inner = np.arange(1, len(members) - 1)
            spacing = inner & -inner  # the largest power of two that divides the position
            fineness[members] = [1, *len(members) / spacing, 1]
    return indices(np.lexsort((depth, fineness)))
