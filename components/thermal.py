"""Lumped heat transfer. Temperatures are in kelvin; heat flow is counted into a part."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import acausal as ac

__all__ = [
    "BodyRadiation",
    "Convection",
    "Dissipative",
    "Element1D",
    "HeatCapacitor",
    "HeatFlowSensor",
    "HeatPort",
    "HeatSource",
    "RelTemperatureSensor",
    "TableConductor",
    "TemperatureSensor",
    "TemperatureSource",
    "ThermalConductor",
    "ThermalResistor",
]

ROOM_TEMPERATURE = 293.15
STEFAN_BOLTZMANN = ac.quantity("5.670374419e-8 W/(m^2*K^4)")  # CODATA 2018

# Lobatto's five-point rule on 0 to 1, as places and weights. It includes both ends, so a table's
# range is checked at both ports.
_LOBATTO = (
    (0, 9 / 180),
    (0.5 - (3 / 28) ** 0.5, 49 / 180),
    (0.5, 64 / 180),
    (0.5 + (3 / 28) ** 0.5, 49 / 180),
    (1, 9 / 180),
)


class HeatPort(ac.Port):
    """A surface at one temperature."""

    T = ac.Across("K", start=ROOM_TEMPERATURE, doc="temperature")
    Q_flow = ac.Through("W", doc="heat flow into the part")


class Dissipative(ac.Component):
    """Base of parts whose `loss_power` leaves through an optional `heat_port`."""

    T_ref = ac.Parameter(
        "K", default=ROOM_TEMPERATURE, min=0, doc="temperature while the heat port is unconnected"
    )
    heat_port = HeatPort(unconnected={"T": T_ref})
    loss_power = ac.Variable("W", doc="power turned into heat")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.heat_port.Q_flow == -self.loss_power
        yield ac.dissipates(self.loss_power)


class HeatCapacitor(ac.Component):
    """A body at one temperature that stores heat: C·T′ = Q_flow."""

    port = HeatPort()
    C = ac.Parameter("J/K", min=0, doc="heat capacity")
    T = ac.Variable("K", start=ROOM_TEMPERATURE, doc="temperature")
    der_T = ac.Variable("K/s", doc="rate of warming")

    def equations(self) -> Iterator[Any]:
        yield self.T == self.port.T
        yield self.der_T == ac.der(self.T)
        yield self.C * ac.der(self.T) == self.port.Q_flow
        yield ac.stores(self.C * self.T)


class Element1D(ac.Component):
    """Base of parts that pass heat from `port_a` to `port_b` and store none."""

    port_a = HeatPort()
    port_b = HeatPort()
    dT = ac.Variable("K", doc="port_a.T − port_b.T")
    Q_flow = ac.Variable("W", doc="heat flow from port_a to port_b")

    def equations(self) -> Iterator[Any]:
        yield self.dT == self.port_a.T - self.port_b.T
        yield self.port_a.Q_flow == self.Q_flow
        yield self.port_b.Q_flow == -self.Q_flow
        yield ac.stores(0)


class ThermalConductor(Element1D):
    """Q_flow = G·dT."""

    G = ac.Parameter("W/K", min=0, doc="thermal conductance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.Q_flow == self.G * self.dT


class TableConductor(Element1D):
    """Steady conduction through a material whose conductivity varies: Q_flow = ∫ G_of_T(T) dT,
    from port_b.T to port_a.T.

    The integral is taken from five points, which is exact for a polynomial up to degree 7. If the
    curve has a sharp bend or a peak between the two temperatures, put several in series.
    """

    G_of_T = ac.Parameter("W/K", min=0, doc="table of the conductance over the temperature")
    G_actual = ac.Variable("W/K", doc="mean conductance between the two temperatures")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        Ta, Tb = self.port_a.T, self.port_b.T
        mean = sum(weight * self.G_of_T(x * Ta + (1 - x) * Tb) for x, weight in _LOBATTO)
        yield self.G_actual == mean
        yield self.Q_flow == mean * self.dT


class ThermalResistor(Element1D):
    """dT = R·Q_flow."""

    R = ac.Parameter("K/W", min=0, doc="thermal resistance")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.dT == self.R * self.Q_flow


class BodyRadiation(Element1D):
    """Radiation between two surfaces: Q_flow = Gr·σ·(Ta⁴ − Tb⁴)."""

    Gr = ac.Parameter("m^2", min=0, doc="net radiation conductance, such as emissivity times area")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.Q_flow == self.Gr * STEFAN_BOLTZMANN * (self.port_a.T**4 - self.port_b.T**4)


class Convection(ac.Component):
    """Heat from a solid to a fluid, with a conductance that may vary: Q_flow = Gc·dT."""

    solid = HeatPort()
    fluid = HeatPort()
    Gc = ac.Input("W/K", doc="convective conductance")
    dT = ac.Variable("K", doc="solid.T − fluid.T")
    Q_flow = ac.Variable("W", doc="heat flow from the solid to the fluid")

    def equations(self) -> Iterator[Any]:
        yield self.dT == self.solid.T - self.fluid.T
        yield self.solid.Q_flow == self.Q_flow
        yield self.fluid.Q_flow == -self.Q_flow
        yield self.Q_flow == self.Gc * self.dT
        yield ac.stores(0)


class HeatSource(ac.Component):
    """Delivers the heat flow `Q_flow` to whatever is connected."""

    port = HeatPort()
    Q_flow = ac.Input("W")

    def equations(self) -> Iterator[Any]:
        yield self.port.Q_flow == -self.Q_flow
        yield ac.supplies()


class TemperatureSource(ac.Component):
    """Holds its port at the temperature `T`."""

    port = HeatPort()
    T = ac.Input("K")

    def equations(self) -> Iterator[Any]:
        yield self.port.T == self.T
        yield ac.supplies()


class TemperatureSensor(ac.Component):
    """y is the temperature of its port. It draws no heat."""

    port = HeatPort()
    y = ac.Output("K")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.port.T
        yield self.port.Q_flow == 0


class RelTemperatureSensor(Element1D):
    """y = port_a.T − port_b.T. It passes no heat."""

    y = ac.Output("K")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.dT
        yield self.Q_flow == 0


class HeatFlowSensor(Element1D):
    """y is the heat flow from `port_a` to `port_b`, which have one temperature."""

    y = ac.Output("W")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.Q_flow
        yield self.dT == 0
