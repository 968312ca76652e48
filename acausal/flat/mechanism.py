"""What a flat model knows of its overdetermined ports, such as frames, and of their loops."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from acausal.arrays import Indices

if TYPE_CHECKING:
    from acausal.flat.model import FlatModel


def _nothing() -> Indices:
    return np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class Mechanism:
    """Each loop is cut at a port. There a *closure* says that a gap is zero, for each flow."""

    parts: Indices = field(default_factory=_nothing)
    """Those that have such ports."""
    poses: Indices = field(default_factory=_nothing)
    """The across variables of these ports."""
    rows: Indices = field(default_factory=_nothing)
    """Of the closures."""
    gaps: Indices = field(default_factory=_nothing)
    reactions: Indices = field(default_factory=_nothing)
    """The through variable that holds each gap shut."""
    loop_of: Indices = field(default_factory=_nothing)
    loops: tuple[tuple[int, ...], ...] = ()
    """The parts along each."""
    redundant: tuple[int, ...] = ()
    """The closures that follow from the others. Their rows say that the reaction is zero."""
    whole: FlatModel | None = None
    """If there are such, the model that still has them."""

    def __bool__(self) -> bool:
        return len(self.parts) > 0
