"""Sources and sensors of pressure and of flow."""

from collections.abc import Iterator
from typing import Any

from acausal.components.hydraulic.interfaces import FluidPort, TwoPort

import acausal as ac


class Reservoir(ac.Component):
    """So much liquid that its port stays at the pressure `p`; by default, the open air."""

    port = FluidPort()
    p = ac.Parameter("Pa", default=0, doc="pressure")

    def equations(self) -> Iterator[Any]:
        yield self.port.p == self.p
        yield ac.supplies()


class _Source(ac.Component):
    port = FluidPort(doc="where it delivers")
    inlet = FluidPort(unconnected={"p": 0}, doc="where it draws; unconnected, an open reservoir")

    def equations(self) -> Iterator[Any]:
        yield self.port.q + self.inlet.q == 0
        yield ac.supplies()


class PressureSource(_Source):
    """Holds `port` at the pressure `p` above `inlet`, whatever flow that takes."""

    p = ac.Input("Pa", doc="port.p − inlet.p")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.port.p - self.inlet.p == self.p


class FlowSource(_Source):
    """Delivers the flow `q` from `inlet` to what is connected to `port`, at any pressure."""

    q = ac.Input("m^3/s", doc="volume flow out of port")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.port.q == -self.q


class PressureSensor(ac.Component):
    """y is the pressure of its port. It draws no flow."""

    port = FluidPort()
    y = ac.Output("Pa", doc="pressure above the atmosphere")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.port.p
        yield self.port.q == 0
        yield ac.stores(0)


class RelPressureSensor(TwoPort):
    """y = port_a.p − port_b.p. It passes no flow."""

    y = ac.Output("Pa", doc="difference of pressure")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.dp
        yield self.q == 0
        yield ac.stores(0)


class _InlineSensor(TwoPort):
    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.dp == 0
        yield ac.stores(0)


class FlowSensor(_InlineSensor):
    """y is the flow from `port_a` to `port_b`, which have one pressure."""

    y = ac.Output("m^3/s", doc="volume flow")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.q


class PowerSensor(_InlineSensor):
    """y is the power p·q passed from `port_a` to `port_b`, which have one pressure."""

    y = ac.Output("W", doc="hydraulic power")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.port_a.p * self.q
