"""A channel in which a flowing coolant carries heat."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from acausal.components._shared.parameters import check_cell_count
from acausal.components._shared.thermal import ROOM_TEMPERATURE, HeatPort

import acausal as ac

_INLET, _OUTLET = -1, 1  # the sign of an m_flow that leaves the channel there
_TRICKLE = ac.quantity("1e-15 kg/s")  # keeps a mixture defined while nothing flows


class CoolantChannel(ac.Component):
    """A coolant channel of `cells` well-mixed volumes in a row, each with a port `wall[k]`.

        m/cells·cp·dT[k]/dt = |m_flow|·cp·(T_upstream − T[k]) + wall[k].Q_flow
        wall[k].Q_flow = Gc/cells·(wall[k].T − T[k])

    A positive `m_flow` enters cell 0 at `T_in`, and leaves the last cell at `T_out`. A negative one
    enters the last cell at `T_in_reverse`, and leaves cell 0 at `T_out_reverse`. It may be zero.
    For a wall at one temperature, connect all its ports: `connect(plate.port, *channel.wall)`. An
    unconnected wall, or Gc = 0, insulates the channel.

    `first.feeds(second)` chains two channels, also into a loop. Several may feed one, and one may
    feed several. Streams that meet are mixed by flow. The flows at each junction must add up.

    The coolant is incompressible, keeps its phase and conducts no heat along the channel. The
    upwind scheme conserves heat and never overshoots, but it spreads a sharp front over about
    1/√cells of the transit time, and its steady error falls as 1/cells.
    """

    cells = ac.Option(default=10, doc="number of volumes")
    m = ac.Parameter("kg", min=0, doc="mass of the coolant in the whole channel")
    cp = ac.Parameter("J/(kg*K)", default=4184, min=0, doc="specific heat; by default of water")
    Gc = ac.Input("W/K", doc="convective conductance of the whole wall")
    m_flow = ac.Input("kg/s", doc="mass flow from cell 0 to the last cell")
    T_in = ac.Input("K", doc="temperature of the inflow to cell 0")
    T_in_reverse = ac.Input("K", default=T_in, doc="temperature of the inflow to the last cell")
    T_out = ac.Output("K", doc="temperature of the last cell")
    T_out_reverse = ac.Output("K", doc="temperature of cell 0")
    T = ac.Variable("K", start=ROOM_TEMPERATURE, shape=cells, doc="temperature of a cell")
    Q_flow = ac.Variable("W", doc="heat flow from the whole wall into the coolant")

    def build(self) -> None:
        check_cell_count(self, self.cells)
        # An open wall has its cell's temperature, so it passes no heat and is defined at Gc = 0.
        self.wall = [HeatPort(unconnected={"T": T}, doc="wall of a cell") for T in self.T]
        self._junctions = {side: [_ChannelEnd(self, side)] for side in (_INLET, _OUTLET)}

    def feeds(self, other: CoolantChannel) -> None:
        """Join the last cell to cell 0 of `other`, for both directions of flow.

        Where more than two channels meet, the inflows mix in proportion to m_flow·cp.
        """
        if not isinstance(other, CoolantChannel):
            raise ac.ModelError(f"A CoolantChannel feeds another CoolantChannel, not {other!r}.")
        ends = list(dict.fromkeys(self._junctions[_OUTLET] + other._junctions[_INLET]))
        for end in ends:
            end.channel._junctions[end.side] = ends
            entering = _mix([each for each in ends if each is not end])
            setattr(end.channel, "T_in" if end.side == _INLET else "T_in_reverse", entering)

    def equations(self) -> Iterator[Any]:
        forward, backward = (self.cp * ac.maximum(way * self.m_flow, 0) for way in (1, -1))
        T, C = [self.T_in, *self.T, self.T_in_reverse], self.m * self.cp / self.cells
        for k, wall in enumerate(self.wall, start=1):
            carried = forward * (T[k - 1] - T[k]) + backward * (T[k + 1] - T[k])
            yield wall.Q_flow == self.Gc / self.cells * (wall.T - T[k])
            yield C * ac.der(T[k]) == carried + wall.Q_flow
        yield self.T_out == self.T[-1]
        yield self.T_out_reverse == self.T[0]
        yield self.Q_flow == sum(wall.Q_flow for wall in self.wall)
        yield ac.require(self.cp > 0, "its specific heat cp must be above 0")
        yield ac.require(self.Gc >= 0, "a negative Gc would carry heat from cold to hot")
        yield ac.stores(C * sum(self.T))
        yield ac.supplies(forward * (T[0] - T[-2]) + backward * (T[-1] - T[1]))


class _ChannelEnd(NamedTuple):
    """One end of a channel, at a junction."""

    channel: CoolantChannel
    side: int

    @property
    def temperature(self) -> Any:
        return self.channel.T_out if self.side == _OUTLET else self.channel.T_out_reverse

    @property
    def capacity_rate(self) -> Any:
        """The heat capacity rate m_flow·cp of the coolant that leaves the channel at this end."""
        return self.channel.cp * (ac.maximum(self.side * self.channel.m_flow, 0) + _TRICKLE)


def _mix(ends: list[_ChannelEnd]) -> Any:
    """Return the temperature of the mixture of the streams that leave these ends."""
    if len(ends) == 1:
        return ends[0].temperature
    total = sum(end.capacity_rate for end in ends)
    return sum(end.capacity_rate * end.temperature for end in ends) / total
