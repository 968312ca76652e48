"""Flux tubes of a given shape: iron, leakage paths, and air gaps that pull on an armature.

The permeances are those of Roters (1941).
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from math import pi
from typing import Any, Self

from acausal.components._shared import translational as tr
from acausal.components.magnetic.interfaces import MU_0, TwoPort

import acausal as ac

_TINY = 1e-30  # keeps R_m and G_m finite where the other is 0


@dataclass(frozen=True, kw_only=True)
class SoftMagnetic:
    """A soft magnetic `material` that saturates, with the fit of the Modelica Standard Library:

        mu_r = 1 + (mu_i − 1 + c_a·β)/(1 + c_b·β + β^n),  β = |B|/B_my_max

    `mu_i` is the initial relative permeability, and `B_my_max` is about the flux density at which
    the permeability is highest. The five values become parameters of each flux tube, so a run can
    change them.
    """

    mu_i: Any
    B_my_max: Any
    c_a: Any
    c_b: Any
    n: Any

    def __new__(cls, *positional: Any, **values: Any) -> Self:
        names = [field.name for field in fields(cls)]
        if unknown := values.keys() - names:
            name = min(unknown)
            raise ac.ModelError(f"SoftMagnetic has no {name!r}. It takes {', '.join(names)}.")
        return super().__new__(cls)


class _FixedShape(TwoPort):
    """Base of flux tubes that do not move, and whose material may saturate."""

    material = ac.Option[Any](
        default=None, doc="a SoftMagnetic, a table of B over H from 0 upwards, or None if linear"
    )
    non_linear_permeability = ac.Option(default=True, doc="if False, the material is ignored")
    mu_r_const = ac.Parameter("1", default=1, min=0, doc="relative permeability if it is linear")
    B = ac.Variable("T", doc="flux density")
    H = ac.Variable("A/m", doc="field strength")
    mu_r = ac.Variable("1", doc="relative permeability, B/(μ0·H)")
    R_m = ac.Variable("1/H", doc="reluctance, V_m/Phi")
    G_m = ac.Variable("H", doc="permeance, Phi/V_m")

    def _compute_shape(self) -> tuple[Any, Any]:
        """Return the length and the cross-section of a straight tube with the same permeance."""
        raise NotImplementedError

    def build(self) -> None:
        if isinstance(self.material, SoftMagnetic):
            self._declare_material(self.material)
        elif isinstance(self.material, ac.Table):
            _check_curve(self.material)
        elif self.material is not None:
            raise ac.ModelError(
                f"The material of {type(self).__name__} is a SoftMagnetic or a table of B over H, "
                f"not {self.material!r}. Give a constant permeability as mu_r_const."
            )

    def _declare_material(self, fit: SoftMagnetic) -> None:
        self.mu_i = ac.Parameter("1", default=fit.mu_i, min=1, doc="initial relative permeability")
        self.B_my_max = ac.Parameter("T", default=fit.B_my_max, min=0, doc="B at the highest mu_r")
        self.c_a = ac.Parameter("1", default=fit.c_a, min=0, doc="coefficient of the material")
        self.c_b = ac.Parameter("1", default=fit.c_b, min=0, doc="coefficient of the material")
        self.n = ac.Parameter("1", default=fit.n, min=1, doc="exponent of the material")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        length, area = self._compute_shape()
        yield ac.require(area > 0, "its cross-section must be above 0")
        yield self.Phi == self.B * area
        yield self.V_m == self.H * length
        is_linear = self.material is None or not self.non_linear_permeability
        section = MU_0 * (self.mu_r_const if is_linear else self.mu_r) * area
        yield self.R_m == length / ac.maximum(section, _TINY)
        yield self.G_m == section / ac.maximum(length, _TINY)
        if is_linear:
            yield self.mu_r == self.mu_r_const
            yield self.B == MU_0 * self.mu_r_const * self.H  # noqa: SIM300
            yield ac.stores(self.V_m * self.Phi / 2)
        else:
            is_table = isinstance(self.material, ac.Table)
            yield from self._apply_curve() if is_table else self._apply_fit()
            yield ac.stores(rate=self.V_m * ac.der(self.Phi))

    def _apply_fit(self) -> Iterator[Any]:
        beta = abs(self.B) / self.B_my_max
        mu_r = 1 + (self.mu_i - 1 + self.c_a * beta) / (1 + self.c_b * beta + beta**self.n)
        yield self.mu_r == mu_r
        yield self.H == self.B / (MU_0 * mu_r)  # noqa: SIM300
        yield ac.require(self.B_my_max > 0, "B_my_max must be above 0")

    def _apply_curve(self) -> Iterator[Any]:
        # Unlike sign(H)·curve(|H|), this keeps its slope at H = 0, where most runs start.
        size = ac.hypot(self.H, ac.quantity("1e-6 A/m"))
        mu = self.material(size) / size
        yield self.mu_r == mu / MU_0
        yield self.B == mu * self.H  # noqa: SIM300


def _check_curve(curve: ac.Table) -> None:
    B = curve.values
    if len(curve.axes) != 1 or curve.axes[0][0] != 0 or B[0] != 0 or (B[1:] <= B[:-1]).any():
        raise ac.ModelError(
            "A table as a material gives B over H. It must begin at H = 0, B = 0 and rise; it is "
            "mirrored for negative fields."
        )


class GenericFluxTube(_FixedShape):
    """A straight piece of iron or air with a uniform field and no hysteresis:

        Phi = B·area,  V_m = H·l,  B = μ0·mu_r·H

    Without a `material`, mu_r is `mu_r_const`. With a `SoftMagnetic` or a measured curve it
    saturates. A curve should reach far into saturation, and use the method "pchip".
    """

    l = ac.Parameter("m", default=0.01, min=0, doc="length along the flux")  # noqa: E741
    area = ac.Parameter("m^2", default=1e-4, min=0, doc="cross-section")

    def _compute_shape(self) -> tuple[Any, Any]:
        return self.l, self.area


class Cuboid(_FixedShape):
    """A rectangular block of iron or air: a `GenericFluxTube` with the cross-section a·b."""

    l = ac.Parameter("m", default=0.01, min=0, doc="length along the flux")  # noqa: E741
    a = ac.Parameter("m", default=0.01, min=0, doc="width")
    b = ac.Parameter("m", default=0.01, min=0, doc="height")

    def _compute_shape(self) -> tuple[Any, Any]:
        return self.l, self.a * self.b


class HollowCylinderAxialFlux(_FixedShape):
    """A cylinder or tube with axial flux: a `GenericFluxTube` with the section π·(r_o² − r_i²)."""

    l = ac.Parameter("m", default=0.01, min=0, doc="axial length")  # noqa: E741
    r_i = ac.Parameter("m", default=0, min=0, doc="inner radius; 0 if it is solid")
    r_o = ac.Parameter("m", default=0.01, min=0, doc="outer radius")

    def _compute_shape(self) -> tuple[Any, Any]:
        return self.l, pi * (self.r_o**2 - self.r_i**2)


class HollowCylinderRadialFlux(_FixedShape):
    """A ring with the flux along its radius, and a material as in `GenericFluxTube`:

        Phi = 2π·μ0·mu_r·l/ln(r_o/r_i)·V_m

    `B`, `H` and `mu_r` are those at the mean radius. Split a thick ring that saturates.
    """

    l = ac.Parameter("m", default=0.01, min=0, doc="axial length")  # noqa: E741
    r_i = ac.Parameter("m", default=0.01, min=0, doc="inner radius")
    r_o = ac.Parameter("m", default=0.015, min=0, doc="outer radius")

    def _compute_shape(self) -> tuple[Any, Any]:
        radius = (self.r_i + self.r_o) / 2
        return radius * ac.log(self.r_o / self.r_i), 2 * pi * radius * self.l

    def equations(self) -> Iterator[Any]:
        yield ac.require((self.r_i > 0) & (self.r_o >= self.r_i), "it needs 0 < r_i ≤ r_o")
        yield from super().equations()


class _LeakagePath(TwoPort):
    l = ac.Parameter("m", default=0.1, min=0, doc="length of the edge")  # noqa: E741
    R_m = ac.Variable("1/H", doc="reluctance, V_m/Phi")
    G_m = ac.Variable("H", doc="permeance, Phi/V_m")

    def _compute_factor(self) -> Any:
        """Return the permeance over μ0·l."""
        raise NotImplementedError

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        permeance = self._compute_factor() * MU_0 * self.l
        yield self.Phi == permeance * self.V_m
        yield self.G_m == permeance
        yield self.R_m == 1 / ac.maximum(permeance, _TINY)
        yield ac.stores(self.V_m * self.Phi / 2)


class HalfCylinder(_LeakagePath):
    """Leakage through the air between two facing edges. Phi = 0.26·μ0·l·V_m."""

    def _compute_factor(self) -> Any:
        return 0.26


class QuarterCylinder(_LeakagePath):
    """Leakage through the air from an edge to the plane opposite. Phi = 0.52·μ0·l·V_m."""

    def _compute_factor(self) -> Any:
        return 0.52


class HalfHollowCylinder(_LeakagePath):
    """Leakage in half circles between the side faces of two poles:

        Phi = μ0·l·ln(1 + ratio)/π·V_m

    The inner radius is half the gap.
    """

    ratio = ac.Parameter("1", min=0, doc="thickness of the shell over its inner radius")

    def _compute_factor(self) -> Any:
        return ac.log1p(self.ratio) / pi


class QuarterHollowCylinder(_LeakagePath):
    """Leakage in quarter circles from the side face of a pole to the plane opposite:

        Phi = 2·μ0·l·ln(1 + ratio)/π·V_m

    The inner radius is the gap.
    """

    ratio = ac.Parameter("1", min=0, doc="thickness of the shell over its inner radius")

    def _compute_factor(self) -> Any:
        return 2 * ac.log1p(self.ratio) / pi


class _MovingTube(tr.Supported, TwoPort):
    """Base of air gaps between an armature on `flange` and a yoke on `support`."""

    mu_r = ac.Parameter("1", default=1, min=0, doc="relative permeability")
    l0 = ac.Parameter("m", default=0, doc="l at s = 0")
    dl_by_dx = ac.Parameter("1", default=1, doc="1 if l grows with s, and −1 if it shrinks")
    l = ac.Variable("m", doc="the dimension that varies")  # noqa: E741
    B = ac.Variable("T", doc="flux density")
    F_m = ac.Variable("N", doc="force on the armature, towards positive s")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.l == self.l0 + self.dl_by_dx * self.s
        yield self.flange.f == -self.F_m
        yield ac.stores(self.V_m * self.Phi / 2)


class _ClosingGap(_MovingTube):
    def _conduct_flux(self, area: Any) -> Iterator[Any]:
        mu = MU_0 * self.mu_r
        yield ac.require(self.mu_r * area > 0, "its cross-section and mu_r must be above 0")
        yield self.Phi == self.B * area
        yield mu * self.V_m == self.B * self.l
        yield self.F_m == -self.dl_by_dx * area * self.B**2 / (2 * mu)
        yield ac.require(
            self.l >= -ac.quantity("1 nm"), "the gap is negative; limit the travel with a HardStop"
        )


class AirGap(_ClosingGap):
    """An air gap between two pole faces that attract each other.

        V_m = Phi·l/(μ0·mu_r·area),  F_m = −dl_by_dx·Phi²/(2·μ0·mu_r·area)

    Its length is l = l0 + dl_by_dx·s. There is no fringing, so the gap should be much shorter than
    the poles are wide. It may close fully if the circuit has another reluctance. It has no mass and
    no stop.
    """

    area = ac.Parameter("m^2", min=0, doc="area of a pole face")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._conduct_flux(self.area)


class CuboidParallelFlux(_ClosingGap):
    """An air gap between rectangular pole faces: an `AirGap` with the area a·b."""

    a = ac.Parameter("m", default=0.01, min=0, doc="width of a pole face")
    b = ac.Parameter("m", default=0.01, min=0, doc="height of a pole face")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._conduct_flux(self.a * self.b)


class CuboidOrthogonalFlux(_MovingTube):
    """An air gap between two pole faces that slide past each other, and pull towards more overlap.

        Phi = μ0·mu_r·a·l/b·V_m,  F_m = dl_by_dx·μ0·mu_r·a/(2·b)·V_m²

    The overlap is l = l0 + dl_by_dx·s. There is no fringing, and the faces must overlap in part.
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
