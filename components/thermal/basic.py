"""Heat capacity, conduction, convection and radiation, and the thermal sources and sensors."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.parameters import require_not_negative
from acausal.components._shared.thermal import ROOM_TEMPERATURE, Element1D, HeatPort

import acausal as ac

STEFAN_BOLTZMANN = ac.quantity("5.670374419e-8 W/(m^2*K^4)")  # CODATA 2018


class HeatCapacitor(ac.Component):
    """A body with a uniform temperature that stores heat. C·dT/dt = port.Q_flow.

    This suits a body that conducts heat far better than its surface does (a Biot number below about
    0.1). Otherwise use `LayeredWall`.
    """

    port = HeatPort()
    C = ac.Parameter("J/K", min=0, doc="heat capacity")
    T = ac.Variable("K", start=ROOM_TEMPERATURE, doc="temperature")
    der_T = ac.Variable("K/s", doc="time derivative of T")

    def equations(self) -> Iterator[Any]:
        yield self.T == self.port.T
        yield self.der_T == ac.der(self.T)
        yield self.C * ac.der(self.T) == self.port.Q_flow
        yield ac.stores(self.C * self.T)


class ThermalConductor(Element1D):
    """A linear heat conductor. Q_flow = G·dT. A slab has G = k·A/thickness."""

    G = ac.Parameter("W/K", min=0, doc="thermal conductance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.Q_flow == self.G * self.dT


class TableConductor(Element1D):
    """A heat conductor whose conductivity depends on the temperature. It stores no heat.

    Q_flow = ∫ G_of_T(T) dT, from port_b.T to port_a.T. The integral is exact.
    """

    G_of_T = ac.Parameter("W/K", min=0, doc="table of the conductance over the temperature")
    G_actual = ac.Variable("W/K", doc="mean conductance between the two temperatures")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        Ta, Tb = self.port_a.T, self.port_b.T
        conducted = self.G_of_T.integral(Tb, Ta)
        yield self.Q_flow == conducted
        # The mean is conducted/(Ta − Tb). Where that is 0/0, it blends into G_of_T(Ta).
        difference, blend = Ta - Tb, ac.quantity("1e-4 K") ** 2
        weighted = conducted * difference + self.G_of_T(Ta) * blend
        yield self.G_actual == weighted / (difference**2 + blend)
        yield [require_not_negative(self.G_of_T(T), "G_of_T") for T in (Ta, Tb)]


class ThermalResistor(Element1D):
    """A linear thermal resistance. dT = R·Q_flow."""

    R = ac.Parameter("K/W", min=0, doc="thermal resistance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.dT == self.R * self.Q_flow


class ContactResistance(Element1D):
    """The thermal resistance of a joint or a thin layer of paste. A·dT = r·Q_flow.

    Data sheets of interface materials give `r` for one contact pressure, as in "0.2 K*cm^2/W". It
    is the reciprocal of the contact conductance, and 0 for a perfect joint. It stores no heat.
    """

    r = ac.Parameter("K*m^2/W", min=0, doc="thermal resistance times area")
    A = ac.Parameter("m^2", min=0, doc="area of the joint")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.A * self.dT == self.r * self.Q_flow


class BodyRadiation(Element1D):
    """Radiation between two grey surfaces, through a medium that absorbs none of it.

    Q_flow = Gr·σ·(port_a.T⁴ − port_b.T⁴)
    """

    Gr = ac.Parameter("m^2", min=0, doc="net radiation conductance, such as emissivity times area")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.Q_flow == self.Gr * STEFAN_BOLTZMANN * (self.port_a.T**4 - self.port_b.T**4)


class Convection(ac.Component):
    """Convection from a solid to a fluid. Q_flow = Gc·dT, where the conductance is an input."""

    solid = HeatPort(doc="the surface")
    fluid = HeatPort(doc="the fluid, away from the surface")
    Gc = ac.Input("W/K", doc="convective conductance")
    dT = ac.Variable("K", difference=True, doc="solid.T − fluid.T")
    Q_flow = ac.Variable("W", doc="heat flow from the solid to the fluid")

    def equations(self) -> Iterator[Any]:
        yield self.dT == self.solid.T - self.fluid.T
        yield self.solid.Q_flow == self.Q_flow
        yield self.fluid.Q_flow == -self.Q_flow
        yield self.Q_flow == self.Gc * self.dT
        yield ac.require(self.Gc >= 0, "a negative Gc would carry heat from cold to hot")
        yield ac.stores(0)


class HeatSource(ac.Component):
    """A source of heat. It delivers the heat flow `Q_flow` to the connected parts."""

    port = HeatPort()
    Q_flow = ac.Input("W", doc="heat flow out of the port; negative to cool")

    def equations(self) -> Iterator[Any]:
        yield self.port.Q_flow == -self.Q_flow
        yield ac.supplies()


class TemperatureSource(ac.Component):
    """A prescribed temperature. It holds its port at `T`, whatever heat flow that takes."""

    port = HeatPort()
    T = ac.Input("K", doc="temperature of the port")

    def equations(self) -> Iterator[Any]:
        yield self.port.T == self.T
        yield ac.supplies()


class TemperatureSensor(ac.Component):
    """An ideal thermometer. y is the temperature of its port. It draws no heat."""

    port = HeatPort()
    y = ac.Output("K", doc="temperature")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.port.T
        yield self.port.Q_flow == 0
        yield ac.stores(0)


class RelTemperatureSensor(Element1D):
    """A sensor of a temperature difference. y = port_a.T − port_b.T. It passes no heat."""

    y = ac.Output("K", difference=True, doc="difference of temperature")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.dT
        yield self.Q_flow == 0


class HeatFlowSensor(Element1D):
    """A heat flow sensor without resistance. y is the heat flow from `port_a` to `port_b`."""

    y = ac.Output("W", doc="heat flow")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.Q_flow
        yield self.dT == 0
