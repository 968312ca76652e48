"""Contacts that only push, for straight and for turning motion."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from acausal.components.thermal import Dissipative

import acausal as ac

_FAR = 1e100


def one_sided(damper: Any, spring: Any) -> Any:
    """A damper's push, limited so that with the spring it neither pulls nor sets in with a jump."""
    return ac.clip(damper, -spring, spring)


class Stop(Dissipative):
    """Base of rigid stops. A subclass declares the attributes below, with their units.

    While it presses, the acceleration is zero but for the derivative of `kicks`: an impulse,
    which the rest of the model passes on as its masses demand.
    """

    restitution = ac.Parameter("1", default=0, min=0, max=1, doc="speed after over speed before")
    side = ac.Discrete("1", doc="−1 or 1 while it touches the lower or the upper stop, or else 0")

    load: Any
    approach: Any
    kicks: Any
    _unit_inertia: Any
    _small_speed: Any

    def _law(
        self, s: Any, v: Any, a: Any, f: Any, low: Any, high: Any, lowest_bounce: Any
    ) -> Iterator[Any]:
        side, load, slow = self.side, self.load, self._small_speed
        # Infinite limits become finite, and no gap is finer than the position can resolve.
        low, high = ac.maximum(low, -_FAR), ac.minimum(high, _FAR)
        low_gap, high_gap = (lowest_bounce + 1e-11 * abs(limit) for limit in (low, high))
        stays_low = (ac.pre(side) < 0) & (s < low + low_gap)
        stays_high = (ac.pre(side) > 0) & (s > high - high_gap)
        at_low = (stays_low | ((s <= low) & (v <= 0))) & (v <= slow)
        at_high = (stays_high | ((s >= high) & (v >= 0))) & (v >= -slow)
        yield side == ac.where(at_low, -1, at_high)

        presses = (side != 0) & (load > 0)
        inertial = self._unit_inertia * (a - ac.der(self.kicks))
        yield ac.where(presses, inertial, f) == 0
        yield load == side * ac.where(presses, f, inertial)
        yield self.loss_power == ac.where(ac.der(self.kicks) != 0, f * v, 0)

        # A bounce is as high as the acceleration on the way in allows.
        yield ac.when(side != 0, ac.assign(self.approach, ac.pre(a)))
        back = self.restitution * v
        gap = ac.where(side < 0, low_gap, high_gap)
        after = ac.where(back**2 > 2 * abs(self.approach) * gap, -back, 0)
        yield ac.when(
            ac.where(ac.pre(side) < 0, v < -slow, (ac.pre(side) > 0) & (v > slow)),
            ac.assign(self.kicks, self.kicks + after - v),
        )
        is_beyond = (s < low - 1e3 * low_gap) | (s > high + 1e3 * high_gap)
        yield ac.require(low < high, "its lower stop must lie below its upper stop")
        yield ac.require(ac.where(is_beyond, 0, 1), "it is beyond a stop; does it start there?")
