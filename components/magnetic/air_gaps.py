"""Flux tubes that change with the position of an armature, and so exert a force on it."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared import translational as tr
from acausal.components.magnetic.interfaces import MU_0, TwoPort

import acausal as ac


class _Moving(TwoPort):
    flange = tr.Flange(doc="the armature")
    support = tr.Flange(unconnected={"s": 0}, doc="the yoke")
    mu_r = ac.Parameter("1", default=1, min=0, doc="relative permeability")
    l0 = ac.Parameter("m", default=0, doc="l at s = 0")
    dl_by_dx = ac.Parameter("1", default=1, doc="1 if l grows with s, and −1 if it shrinks")
    s = ac.Variable("m", doc="position of the flange against the support")
    l = ac.Variable("m", doc="the dimension that varies")  # noqa: E741
    B = ac.Variable("T", doc="flux density")
    F_m = ac.Variable("N", doc="force on the armature, towards positive s")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.s == self.flange.s - self.support.s
        yield self.l == self.l0 + self.dl_by_dx * self.s
        yield self.flange.f == -self.F_m
        yield self.support.f == self.F_m
        yield ac.stores(self.V_m * self.Phi / 2)


class _Gap(_Moving):
    def _law(self, area: Any) -> Iterator[Any]:
        mu = MU_0 * self.mu_r
        yield ac.require(self.mu_r * area > 0, "its cross-section and mu_r must be above 0")
        yield self.Phi == self.B * area
        yield mu * self.V_m == self.B * self.l
        yield self.F_m == -self.dl_by_dx * area * self.B**2 / (2 * mu)
        yield ac.require(
            self.l >= -ac.quantity("1 nm"), "the gap is negative; limit the travel with a HardStop"
        )


class AirGap(_Gap):
    """A gap between two pole faces that attract each other. Its length is l = l0 + dl_by_dx·s:

        V_m = Phi·l/(μ0·mu_r·area),  F_m = −dl_by_dx·Phi²/(2·μ0·mu_r·area)

    It has no fringing, so the gap should be short beside the width of the poles. It may close
    fully if the circuit has some other reluctance. It has no mass and no stop.
    """

    area = ac.Parameter("m^2", min=0, doc="area of a pole face")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._law(self.area)


class CuboidParallelFlux(_Gap):
    """An `AirGap` with the area a·b."""

    a = ac.Parameter("m", default=0.01, min=0, doc="width of a pole face")
    b = ac.Parameter("m", default=0.01, min=0, doc="height of a pole face")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._law(self.a * self.b)


class CuboidOrthogonalFlux(_Moving):
    """Two pole faces that slide past each other, and pull towards more overlap. The overlap is
    l = l0 + dl_by_dx·s:

        Phi = μ0·mu_r·a·l/b·V_m,  F_m = dl_by_dx·μ0·mu_r·a/(2·b)·V_m²

    It has no fringing, and holds while the faces overlap in part.
    """

    a = ac.Parameter("m", default=0.01, min=0, doc="width of the faces, across the motion")
    b = ac.Parameter("m", default=0.01, min=0, doc="gap between the faces")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.require(self.b > 0, "its gap b must be above 0")
        yield self.B * self.b == MU_0 * self.mu_r * self.V_m
        yield self.Phi == self.B * self.a * self.l
        yield self.F_m == self.dl_by_dx * self.a * self.B * self.V_m / 2
        yield ac.require(
            self.l >= -ac.quantity("1 nm"), "the faces no longer overlap; limit the travel"
        )
