"""Orifices and valves.

The unknown of each part is the speed of its jet. The pressure drop is a smooth function of that
speed, whereas Newton's method cycles on the square root of a pressure drop. It also allows the area
to be zero.
"""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.thermal import Dissipative
from acausal.components.hydraulic.interfaces import DENSITY, FluidPort, TwoPort, square_with_sign

import acausal as ac

_BAR = ac.quantity("1e5 Pa")


class _Throttle(Dissipative):
    A = ac.Parameter("m^2", min=0, doc="area of the opening, when fully open")
    Cd = ac.Parameter("1", default=0.61, min=0, doc="discharge coefficient; 0.61 for a sharp edge")
    rho = ac.Parameter("kg/m^3", default=DENSITY, min=0, doc="density")
    dp_small = ac.Parameter(
        "Pa", default=1e-6, min=0, doc="pressure drop below which the flow is proportional to it"
    )

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.require(self.rho > 0, "its density rho must be above 0")
        yield ac.require(self.dp_small > 0, "dp_small must be above 0; 1e-9 is as good as none")

    def _compute_drop(self, v: Any) -> Any:
        """Return the pressure drop that gives a jet the speed `v`."""
        return self.rho / 2 * square_with_sign(v, 2 * self.dp_small / self.rho)


class _ClosableThrottle(_Throttle):
    leakage = ac.Parameter("1", default=1e-6, min=0, max=1, doc="fraction of A that never closes")

    def _compute_flow(self, v: Any, opening: Any) -> Any:
        return self.Cd * self.A * (self.leakage + (1 - self.leakage) * ac.clip(opening, 0, 1)) * v


class _TwoPortThrottle(_Throttle, TwoPort):
    v = ac.Variable("m/s", doc="speed of the jet")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.dp == self._compute_drop(self.v)
        yield self.loss_power == self.dp * self.q


class Orifice(_TwoPortThrottle):
    """A short restriction with turbulent flow, in either direction.

        q = Cd·A·√(2·|dp|/rho)·sign(dp)

    The curve is shifted by at most `dp_small`/2, so that it has a finite slope at rest. Real flow
    becomes laminar below a Reynolds number of about 10. For a thick oil, raise `dp_small` to the
    pressure drop at which that happens.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.q == self.Cd * self.A * self.v


class Valve(_ClosableThrottle, _TwoPortThrottle):
    """A control valve: an `Orifice` whose area follows the input `opening` without delay.

        q = Cd·A·(leakage + (1 − leakage)·opening)·√(2·|dp|/rho)·sign(dp)

    `leakage` may be 0, unless the closed valve then cuts off a `Pipe`, a prescribed flow or a node
    without a `Volume`.
    """

    opening = ac.Input("1", doc="0 closed, 1 fully open; it is limited to that range")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.q == self._compute_flow(self.v, self.opening)


class ReliefValve(_ClosableThrottle, _TwoPortThrottle):
    """A pressure relief valve: a `Valve` that the pressure drop opens against a spring.

        opening = clip((dp − dp_crack)/(dp_open − dp_crack), 0, 1)

    It opens from `port_a` to `port_b`, and only leaks in reverse. It has no inertia or hysteresis.
    """

    dp_crack = ac.Parameter("Pa", min=0, doc="pressure drop at which it begins to open")
    dp_open = ac.Parameter(
        "Pa", default=1.1 * dp_crack, min=0, doc="pressure drop at which it is fully open"
    )
    opening = ac.Variable("1", doc="0 closed, 1 fully open")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        lift = (self._compute_drop(self.v) - self.dp_crack) / (self.dp_open - self.dp_crack)
        yield self.opening == ac.clip(lift, 0, 1)
        yield self.q == self._compute_flow(self.v, lift)
        yield ac.require(self.dp_open > self.dp_crack, "dp_open must be above dp_crack")


class CheckValve(_ClosableThrottle, TwoPort):
    """A non-return valve. It opens from `port_a` to `port_b` once dp exceeds `dp_crack`.

        q = Cd·A·√(2·max(dp − dp_crack, 0)/rho) + G·dp

    The leak G·dp is laminar. At 1 bar, it is the fraction `leakage` of the flow through an
    `Orifice` of the same area. The valve opens fully and at once, with no inertia or hysteresis.
    """

    dp_crack = ac.Parameter("Pa", default=0, min=0, doc="pressure drop at which it opens")
    v = ac.Variable("m/s", doc="speed of the jet; while closed, a measure of dp − dp_crack")
    closed = ac.Discrete("1", doc="1 while it is closed")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        v, at_one_bar = self.v, ac.sqrt(2 * _BAR / self.rho)
        leak = self.leakage * at_one_bar * self.dp / _BAR
        yield self.closed == (v <= 0)
        yield self.dp == self.dp_crack + ac.where(
            self.closed, _BAR * v / at_one_bar, self._compute_drop(v)
        )
        yield self.q == self.Cd * self.A * (ac.where(self.closed, 0, v) + leak)
        yield self.loss_power == self.dp * self.q


class DirectionalValve(_ClosableThrottle):
    """A proportional spool valve with four ways and three positions.

    A positive `spool` opens P to A and B to T, and a negative one P to B and A to T. Each of these
    four edges is a `Valve` with

        opening = clip((±spool − overlap)/(1 − overlap), 0, 1)

    In the centre all ways are closed, unless `overlap` is negative: then all are partly open.
    The spool follows its input at once, and feels no force from the flow.
    """

    port_p = FluidPort(doc="P, from the pump")
    port_t = FluidPort(doc="T, to the tank")
    port_a = FluidPort(doc="A, to the load")
    port_b = FluidPort(doc="B, to the load")
    spool = ac.Input("1", doc="position of the spool, from −1 to 1")
    overlap = ac.Parameter("1", default=0, min=-1, max=1, doc="travel before an edge opens")
    v = ac.Variable("m/s", shape=4, doc="speed of the jets P to A, B to T, P to B and A to T")
    q = ac.Variable("m^3/s", shape=4, doc="volume flows, in the order of v")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        P, T, A, B, q = self.port_p, self.port_t, self.port_a, self.port_b, self.q
        drops = [P.p - A.p, B.p - T.p, P.p - B.p, A.p - T.p]
        for k, way in enumerate((1, 1, -1, -1)):
            opening = (way * self.spool - self.overlap) / (1 - self.overlap)
            yield drops[k] == self._compute_drop(self.v[k])
            yield q[k] == self._compute_flow(self.v[k], opening)
        yield P.q == q[0] + q[2]
        yield T.q == -q[1] - q[3]
        yield A.q == q[3] - q[0]
        yield B.q == q[1] - q[2]
        yield self.loss_power == sum(drops[k] * q[k] for k in range(4))
        yield ac.require(self.overlap < 1, "its overlap must be below 1, or it never opens")
