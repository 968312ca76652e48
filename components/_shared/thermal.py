"""The heat port, and the bases of parts that conduct heat or give off their losses."""

from collections.abc import Generator, Iterator
from typing import Any, ClassVar

import acausal as ac

ROOM_TEMPERATURE = 293.15


class HeatPort(ac.Port, domain="thermal", color="#d6402b"):
    """The thermal port: a surface at one temperature."""

    T = ac.Across("K", start=ROOM_TEMPERATURE, doc="temperature")
    Q_flow = ac.Through("W", doc="heat flow into the part")


class Element1D(ac.Component):
    """Base of parts that pass heat from `port_a` to `port_b` and store none."""

    port_a = HeatPort()
    port_b = HeatPort()
    dT = ac.Variable("K", difference=True, doc="port_a.T − port_b.T")
    Q_flow = ac.Variable("W", doc="heat flow from port_a to port_b")

    def equations(self) -> Iterator[Any]:
        yield self.dT == self.port_a.T - self.port_b.T
        yield self.port_a.Q_flow == self.Q_flow
        yield self.port_b.Q_flow == -self.Q_flow
        yield ac.stores(0)


class Dissipative(ac.Component):
    """Base of parts whose `loss_power` leaves through an optional `heat_port`."""

    T_ref = ac.Parameter(
        "K", default=ROOM_TEMPERATURE, min=0, doc="temperature while the heat port is unconnected"
    )
    heat_port = HeatPort(unconnected={"T": T_ref}, doc="outlet of the heat loss")
    loss_power = ac.Variable("W", doc="power turned into heat")

    _hints: ClassVar = {"T": "To set its temperature, connect heat_port to a TemperatureSource."}

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.heat_port.Q_flow == -self.loss_power
        yield ac.dissipates(self.loss_power)

    def _compute_warming(
        self, coefficient: str, quantity: str, rise: Any = None
    ) -> Generator[Any, None, Any]:
        """Return the factor 1 + alpha·rise, and yield the requirement that it stays above 0.

        `coefficient` names the parameter alpha, and `quantity` says what it scales. By default,
        `rise` is the temperature of the heat port above `T_ref`.
        """
        rise = self.heat_port.T - self.T_ref if rise is None else rise
        factor = 1 + getattr(self, coefficient) * rise
        yield ac.require(
            factor > 0,
            f"at this temperature {coefficient} takes {quantity} to 0 or below, where the linear "
            f"law does not hold; check {coefficient} and the temperature",
        )
        return factor
