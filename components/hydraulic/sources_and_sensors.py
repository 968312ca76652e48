"""Sources and sensors of pressure and of flow."""

from collections.abc import Iterator
from typing import Any

from acausal.components.hydraulic.interfaces import FluidPort, TwoPort

import acausal as ac


class Reservoir(ac.Component):
    """A large reservoir. Its port stays at the pressure `p`, by default that of the atmosphere."""

    port = FluidPort()
    p = ac.Parameter("Pa", default=0, doc="pressure")

    def equations(self) -> Iterator[Any]:
        yield self.port.p == self.p
        yield ac.supplies()


class _FluidSource(ac.Component):
    port = FluidPort(doc="outlet")
    inlet = FluidPort(unconnected={"p": 0}, doc="inlet; unconnected, an open reservoir")

    def equations(self) -> Iterator[Any]:
        yield self.port.q + self.inlet.q == 0
        yield ac.supplies()


class PressureSource(_FluidSource):
    """A source of pressure. It holds `port` at `p` above `inlet`, whatever flow that takes."""

    p = ac.Input("Pa", doc="port.p − inlet.p")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.port.p - self.inlet.p == self.p


class FlowSource(_FluidSource):
    """A source of flow. It draws `q` at `inlet` and delivers it at `port`, at any pressure."""

    q = ac.Input("m^3/s", doc="volume flow out of port")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.port.q == -self.q


class PressureSensor(ac.Component):
    """An ideal pressure gauge. y is the pressure of its port. It draws no flow."""

    port = FluidPort()
    y = ac.Output("Pa", doc="pressure above the atmosphere")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.port.p
        yield self.port.q == 0
        yield ac.stores(0)


class RelPressureSensor(TwoPort):
    """A sensor of a pressure difference. y = port_a.p − port_b.p. It passes no flow."""

    y = ac.Output("Pa", doc="difference of pressure")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.dp
        yield self.q == 0
        yield ac.stores(0)


class FlowSensor(TwoPort):
    """A flow meter without pressure drop. y is the flow from `port_a` to `port_b`."""

    y = ac.Output("m^3/s", doc="volume flow")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.dp == 0
        yield self.y == self.q
        yield ac.stores(0)


class PowerSensor(TwoPort):
    """A power sensor without pressure drop. y is the power p·q passed from `port_a` to `port_b`."""

    y = ac.Output("W", doc="hydraulic power")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.dp == 0
        yield self.y == self.port_a.p * self.q
        yield ac.stores(0)
