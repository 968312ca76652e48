"""How the parts of a flat model look. A run ignores this; only an animation evaluates it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from acausal.compiler.flat.groups import Group
from acausal.core.arrays import Indices

STYLES = "rod", "line", "spring", "joint", "mass", "ground"


class Figure(NamedTuple):
    style: str
    rows: Indices
    """Of the coordinates: by part, point and axis."""


@dataclass(frozen=True)
class Drawings:
    figures: list[Figure] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    count: int = 0
    """Of the rows."""
