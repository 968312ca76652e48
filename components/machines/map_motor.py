"""A motor that is described by its efficiency map."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared import rotational as rot
from acausal.components._shared.parameters import require_not_negative
from acausal.components._shared.thermal import Dissipative
from acausal.components.electrical.interfaces import OnePort

import acausal as ac


def _find_lowest_breakpoint(table: Any, axis: int) -> Any:
    """Return the lowest breakpoint above 0 on this axis of a table."""
    first = table.breakpoint(0, axis)
    return ac.where(first > 0, first, table.breakpoint(1, axis))


class MapMotor(Dissipative, OnePort):
    """A motor with its inverter on a DC supply, from an efficiency map. It has no inertia or lag.

    It gives the torque `tau_ref`, up to ±tau_max(|w|), and draws v·i = tau·w + loss_power:

        loss_power = W·M·(1/efficiency(W, M) − 1),  W = max(|w|, w_low),  M = max(|tau|, tau_low)

    The map is for motoring forwards. The other three quadrants have the same loss at the same |w|
    and |tau|, since the current and the frequency are the same. So braking at a very low speed
    costs more power than it returns.

    An efficiency does not define the loss at standstill or without load. There, the loss keeps its
    value at `w_low` and `tau_low`, by default the map's lowest breakpoints above 0. For a constant
    efficiency they are 0, and so is that loss.

    The map and the limit hold at any temperature, and at any voltage, which must be above 0.
    """

    flange = rot.Flange(doc="the shaft")
    support = rot.Flange(unconnected={"phi": 0}, doc="the housing")
    tau_ref = ac.Input("N*m", doc="torque demand")
    efficiency = ac.Parameter("1", min=0, max=1, doc="a number, or a table over speed and torque")
    tau_max = ac.Parameter("N*m", min=0, doc="a number, or a table over speed")
    w_low = ac.Parameter(
        "rad/s",
        default=_find_lowest_breakpoint(efficiency, 0),
        min=0,
        doc="the loss is constant below it",
    )
    tau_low = ac.Parameter(
        "N*m",
        default=_find_lowest_breakpoint(efficiency, 1),
        min=0,
        doc="the loss is constant below it",
    )
    # A constant-power load has a second solution at a low voltage, so the search starts high.
    v = ac.Variable("V", start=1000, doc="voltage from p to n")
    phi = ac.Variable("rad", doc="angle of the flange relative to the support")
    w = ac.Variable("rad/s", doc="time derivative of phi")
    tau = ac.Variable("N*m", doc="torque on the connected parts")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.flange.phi - self.support.phi
        yield self.w == ac.der(self.phi)
        yield self.flange.tau == -self.tau
        yield self.support.tau == self.tau

        limit = self.tau_max(_limit_magnitude(self.w, 0))
        yield self.tau == ac.clip(self.tau_ref, -limit, limit)

        speed = _limit_magnitude(self.w, self.w_low)
        torque = _limit_magnitude(self.tau, self.tau_low)
        efficiency = self.efficiency(speed, torque)
        yield self.loss_power == speed * torque * (1 / efficiency - 1)
        yield self.v * self.i == self.tau * self.w + self.loss_power
        yield ac.require(
            (self.efficiency.breakpoint(0, 0) >= 0) & (self.efficiency.breakpoint(0, 1) >= 0),
            "its efficiency is for motoring forwards: no breakpoint may be negative",
        )
        yield ac.require(
            efficiency * (1 - efficiency) >= 0,  # one requirement is cheaper to watch than two
            "its efficiency has turned negative or passed 1; extend its table, or give that "
            "outside='hold'",
        )
        yield require_not_negative(limit, "tau_max")
        yield ac.require(self.v > 0, "its supply must hold p above n")
        yield ac.require(
            self.efficiency(self.w_low, self.tau_low) > 0,
            "its efficiency must be above 0 at w_low and tau_low",
        )


def _limit_magnitude(x: Any, least: Any) -> Any:
    """Return max(|x|, least), with a state event at each of its two corners."""
    return ac.where(x > least, x, ac.where(x < -least, -x, least))
