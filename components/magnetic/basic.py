"""Reluctances, the permanent magnet, the winding, and the magnetic sources and sensors."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.thermal import ROOM_TEMPERATURE, Dissipative
from acausal.components.electrical.interfaces import OnePort
from acausal.components.magnetic.interfaces import MagneticPort, TwoPort

import acausal as ac


class Ground(ac.Component):
    """The magnetic ground, which is the reference of magnetic potential. port.V_m = 0."""

    port = MagneticPort()

    def equations(self) -> Iterator[Any]:
        yield self.port.V_m == 0
        yield ac.stores(0)


class ConstantReluctance(TwoPort):
    """A constant reluctance. V_m = R_m·Phi."""

    R_m = ac.Parameter("1/H", min=0, doc="reluctance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.V_m == self.R_m * self.Phi
        yield ac.stores(self.R_m * self.Phi**2 / 2)


class ConstantPermeance(TwoPort):
    """A constant permeance. Phi = G_m·V_m."""

    G_m = ac.Parameter("H", min=0, doc="permeance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.Phi == self.G_m * self.V_m
        yield ac.stores(self.G_m * self.V_m**2 / 2)


class VariableReluctance(TwoPort):
    """A reluctance `R_m` that is an input. V_m = R_m·Phi.

    The work of changing it counts as supplied. It exerts no force; for that, use an `AirGap`.
    """

    R_m = ac.Input("1/H", doc="reluctance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.V_m == self.R_m * self.Phi
        yield ac.stores(self.V_m * self.Phi / 2)
        yield ac.supplies()


class VariablePermeance(TwoPort):
    """A permeance `G_m` that is an input. Phi = G_m·V_m.

    The work of changing it counts as supplied. It exerts no force; for that, use an `AirGap`.
    """

    G_m = ac.Input("H", doc="permeance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.Phi == self.G_m * self.V_m
        yield ac.stores(self.V_m * self.Phi / 2)
        yield ac.supplies()


class LeakageWithCoefficient(TwoPort):
    """A leakage path beside a useful path, which carries the fraction `c_useful_flux` of the flux.

        (1 − c_useful_flux)·V_m = c_useful_flux·R_m_useful_tot·Phi

    It exerts no force, so an actuator's force is wrong if `R_m_useful_tot` follows its armature.
    """

    c_useful_flux = ac.Parameter("1", min=0, max=1, doc="useful flux over total flux")
    R_m_useful_tot = ac.Input("1/H", doc="reluctance of the whole useful path")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        share = self.c_useful_flux
        yield (1 - share) * self.V_m == share * self.R_m_useful_tot * self.Phi
        yield ac.stores(self.V_m * self.Phi / 2)
        yield ac.supplies()


class PermanentMagnet(TwoPort):
    """A permanent magnet with a straight demagnetisation line. Its north pole is at `port_p`.

        B/B_r + H/H_cB = 1 + alpha_Br·(T_op − T_ref),  B = −Phi/area,  H = V_m/l

    Both `B` and `H` are positive while it drives flux through a passive circuit. The line holds
    above the knee of the material, so the magnet is never weakened permanently.
    """

    l = ac.Parameter("m", min=0, doc="length along the magnetisation")  # noqa: E741
    area = ac.Parameter("m^2", min=0, doc="cross-section")
    B_r = ac.Parameter("T", min=0, doc="remanence at T_ref")
    H_cB = ac.Parameter("A/m", min=0, doc="coercivity of the flux density at T_ref")
    alpha_Br = ac.Parameter("1/K", default=0, doc="temperature coefficient of the remanence")
    T_ref = ac.Parameter("K", default=ROOM_TEMPERATURE, min=0, doc="temperature of the data")
    T_op = ac.Parameter("K", default=T_ref, min=0, doc="temperature of the magnet")
    B = ac.Variable("T", doc="flux density, out of port_p")
    H = ac.Variable("A/m", doc="field strength against the magnetisation")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        strength = 1 + self.alpha_Br * (self.T_op - self.T_ref)
        yield ac.require(self.area * self.H_cB > 0, "its area and H_cB must be above 0")
        yield ac.require(strength >= 0, "T_op is beyond the range of alpha_Br")
        yield self.Phi == -self.B * self.area
        yield self.V_m == self.H * self.l
        yield self.B == self.B_r * (strength - self.H / self.H_cB)  # noqa: SIM300
        yield ac.stores(self.l * self.area * self.B_r / self.H_cB * self.H**2 / 2)


class ElectroMagneticConverter(TwoPort, OnePort):
    """A winding without resistance or leakage. V_m = N·i and v = −N·dPhi/dt.

    A current into `p` drives flux out of `port_p`, so `Phi` is then negative. By default, it starts
    without current if all windings can, and otherwise without flux. Next to a `PermanentMagnet`,
    zero flux takes a current. Then give `initial={"i": 0}` to the windings that should have none.
    """

    N = ac.Parameter("1", doc="number of turns; negative if wound the other way")
    i = ac.Variable("A", start=0, state="prefer", doc="current from p to n")
    Psi = ac.Variable("Wb", doc="flux linkage, N·Phi")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.V_m == self.N * self.i
        yield self.v == -self.N * ac.der(self.Phi)
        yield self.Psi == self.N * self.Phi
        yield ac.stores(0)


class EddyCurrent(Dissipative, TwoPort):
    """The eddy currents in a conducting flux tube, as one shorted turn. V_m = G·dPhi/dt.

    Put it in series with the tube's reluctance. Give either `G`, or `l` and `A`. It holds while the
    skin depth exceeds the thickness of the iron, and at any temperature.
    """

    rho = ac.Parameter("ohm*m", default=0.098e-6, min=0, doc="resistivity; by default of iron")
    l = ac.Parameter("m", min=0, doc="length of the current's path")  # noqa: E741
    A = ac.Parameter("m^2", min=0, doc="cross-section of the current's path")
    G = ac.Parameter("S", default=A / (rho * l), min=0, doc="conductance of the current's path")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        unused = {"l": 1, "A": 1} if "G" in values else {}
        super().__init__(*positional, **unused | values)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.V_m == self.G * ac.der(self.Phi)
        yield self.loss_power == self.V_m * ac.der(self.Phi)


class MagneticPotentialDifferenceSource(TwoPort):
    """A source of magnetomotive force. It holds `port_p` at `V_m` above `port_n`."""

    V_m = ac.Input("A", doc="port_p.V_m − port_n.V_m")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.supplies()


class MagneticFluxSource(TwoPort):
    """A source of flux. `Phi` flows through it from `port_p` to `port_n`, so out of `port_n`."""

    Phi = ac.Input("Wb", doc="flux from port_p to port_n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.supplies()


class MagneticPotentialDifferenceSensor(TwoPort):
    """A sensor of magnetic potential difference. y = port_p.V_m − port_n.V_m. It passes no flux."""

    y = ac.Output("A", doc="magnetic potential difference")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.V_m
        yield self.Phi == 0
        yield ac.stores(0)


class MagneticFluxSensor(TwoPort):
    """A flux sensor without reluctance. y is the flux from `port_p` to `port_n`."""

    y = ac.Output("Wb", doc="flux")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.Phi
        yield self.V_m == 0
        yield ac.stores(0)
