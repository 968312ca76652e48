"""Joints and rigid links between frames in the plane."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from acausal.components._shared.mechanisms import Hinged, Sliding, normalize, rotate
from acausal.components.planar.interfaces import Frame, Link

import acausal as ac


class Fixed(ac.Component):
    """A frame that is fixed in the world."""

    frame_b = Frame()
    r = ac.Parameter("m", shape=2, directed=True, default=0, doc="position in the world's axes")
    angle = ac.Parameter("rad", default=0, doc="angle relative to the world's axes")

    def equations(self) -> Iterator[Any]:
        yield self.frame_b.r_0 == self.r
        yield self.frame_b.phi == self.angle
        yield ac.anchor(self.frame_b)
        yield ac.draws("ground", self.frame_b.r_0)
        yield ac.stores(0)


class FixedTranslation(Link):
    """A massless rod. `frame_b` lies at `r` from `frame_a`, with parallel axes."""

    r = ac.Parameter("m", shape=2, directed=True, doc="from frame_a to frame_b")

    def equations(self) -> Iterator[Any]:
        yield from self.placing(shift=self.r)


class FixedRotation(Link):
    """A massless bracket. `frame_b` lies at `r` from `frame_a`, and is turned by `angle`."""

    angle = ac.Parameter("rad", default=0, doc="angle of frame_b relative to frame_a")
    r = ac.Parameter("m", shape=2, directed=True, default=0, doc="from frame_a to frame_b")

    def equations(self) -> Iterator[Any]:
        yield from self.placing(shift=self.r, turn=self.angle)


def _read_axis_sign(n: Any) -> int:
    """Return 1 for an axis that points out of the plane, and −1 for one that points into it."""
    axis = np.asarray(n)
    if axis.shape != (3,) or axis.dtype.kind not in "iuf" or axis[:2].any() or not abs(axis[2]) > 0:
        raise ac.ModelError(
            f"the axis n of a planar Revolute must be (0, 0, 1) or (0, 0, -1), not {n!r}. "
            "For any other, use multibody.Revolute."
        )
    return 1 if axis[2] > 0 else -1


class Revolute(Hinged, Link):
    """A pin joint. `frame_b` turns relative to `frame_a` by `phi`."""

    n = ac.Option(default=(0, 0, 1), doc="direction of the axis; with (0, 0, -1) phi is clockwise")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        sense = _read_axis_sign(self.n)
        yield from self.placing(turn=sense * self.phi)
        yield self.tau == -sense * self.frame_b.t


class Prismatic(Sliding, Link):
    """A sliding joint. `frame_b` moves relative to `frame_a` by `s` along `n`."""

    n = ac.Parameter("1", shape=2, directed=True, default=(1, 0), doc="direction of the axis")
    _drawn_as = "line"

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self.placing(shift=normalize(self.n) * self.s)
        yield self.f == -ac.dot(rotate(normalize(self.n), self.frame_a.phi), self.frame_b.f)
        yield ac.require(ac.dot(self.n, self.n) > 0, "its axis n must not be zero")
