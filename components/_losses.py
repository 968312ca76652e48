"""What all parts that turn power into heat have in common."""

from __future__ import annotations

from collections.abc import Iterator

from acausal.components.thermal import ROOM_TEMPERATURE, HeatPort

import acausal as ac


class Dissipative(ac.Component):
    """Base of parts whose `loss_power` leaves through an optional `heat_port`."""

    T_ref = ac.Parameter(
        "K", default=ROOM_TEMPERATURE, min=0, doc="temperature while the heat port is unconnected"
    )
    heat_port = HeatPort(unconnected={"T": T_ref})
    loss_power = ac.Variable("W", doc="power turned into heat")

    def equations(self) -> Iterator[ac.Equation]:
        yield from super().equations()
        yield self.heat_port.Q_flow == -self.loss_power
