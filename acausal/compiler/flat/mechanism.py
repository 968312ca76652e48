"""What a flat model knows of its overdetermined ports, such as frames, and of their loops."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from acausal.core.arrays import Indices

if TYPE_CHECKING:
    from acausal.compiler.flat.model import FlatModel


def _nothing() -> Indices:
    return np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class Redundancy:
    """The closures that follow from others; see `structure.closures`."""

    idle: tuple[int, ...] = ()
    mixed: tuple[int, ...] = ()
    mixed_rank: int = 0
    open: tuple[int, ...] = field(default=(), compare=False)
    """Those whose reactions are undetermined."""

    @property
    def count(self) -> int:
        return len(self.idle) + len(self.mixed) - self.mixed_rank

    @property
    def closures(self) -> list[int]:
        return [*self.idle, *self.mixed]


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
    redundancy: Redundancy = field(default_factory=Redundancy)
    mixing: Indices = field(default_factory=_nothing)
    """The positions in the clock of the matrix for the mixed closures."""
    whole: FlatModel | None = None
    """If closures were taken out, the model that still has them."""

    def __bool__(self) -> bool:
        return len(self.parts) > 0
