"""The laws of dry friction, drag and contact, for translation and for rotation."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from acausal.components._shared.parameters import not_negative
from acausal.components._shared.thermal import Dissipative

import acausal as ac

STUCK, OPEN = 0, 2
_LONG = ac.quantity("10 s")
_FAR = 1e100


def stribeck(speed: Any, coulomb: Any, static: Any, width: Any) -> Any:
    """The size of the sliding force. With no width it drops as soon as the motion begins."""
    return coulomb + ac.where(width > 0, (static - coulomb) * ac.exp(-((speed / width) ** 2)), 0)


def columns(rows: Any, name: str, headings: list[str]) -> list[Any]:
    """The columns after the first, as tables of the first. A single row gives numbers."""
    try:
        data = np.array(rows, dtype=float, ndmin=2)
    except (TypeError, ValueError):
        data = np.empty((0, 0))
    if data.shape[1:] != (len(headings),) or not len(data) or data[0, 0] != 0:
        raise ac.ModelError(
            f"{name} takes rows of the numbers [{', '.join(headings)}], the first at the speed 0."
        )
    speeds, *others = data.T
    return [ac.Table(speeds, each) if len(each) > 1 else float(each[0]) for each in others]


def with_table(values: dict[str, Any], name: str, headings: list[str]) -> dict[str, Any]:
    """The keywords of a part, with rows of two numbers under `name` turned into a table."""
    if not isinstance(values.get(name), list | tuple | np.ndarray):
        return values
    return values | {name: columns(values[name], name, headings)[0]}


class DryFriction(Dissipative):
    """Base of parts that stick and slide. A subclass declares `load` and `creep`, with units."""

    mode = ac.Discrete("1", doc="−1 or 1 at its limit or sliding, 0 stuck, 2 open")
    motion = ac.Discrete("1", doc="the direction in which it slides, or 0")
    heading = ac.Discrete("1", doc="the direction in which it slides or sets off, or 0")

    load: Any
    creep: Any
    _unit_inertia: Any
    _small_speed: Any
    _is_one_way = False

    def _law(
        self, v: Any, a: Any, f: Any, static: Any, sliding: Any, is_open: Any = False
    ) -> Iterator[Any]:
        mode, motion, load, inertial = self.mode, self.motion, self.load, self._unit_inertia * a
        heading, slow = ac.pre(self.heading), self._small_speed
        goes_on = ac.where(heading * v < ac.minimum(heading * self.creep, 0), 0, heading)
        yield ac.when(self.heading != 0, ac.assign(self.creep, v))
        backward = 0 if self._is_one_way else v < -slow
        yield motion == ac.where(is_open, 0, ac.where(v > slow, 1, ac.where(backward, -1, goes_on)))

        at_limit = (load >= static) - (0 if self._is_one_way else load <= -static)
        yield mode == ac.where(is_open, OPEN, ac.where(motion, motion, at_limit))

        # It sets off only if it gains speed: beside a stuck part it may stay at its limit for good.
        is_straining = (motion == 0) & (abs(mode) == 1)
        gain = ac.where(is_straining, mode * a - 1e-12 * static / self._unit_inertia, 0)
        sets_off = gain > slow / _LONG
        yield self.heading == ac.where(is_straining & sets_off, mode, motion)

        force = ac.where(is_open, 0, mode * ac.where(motion, sliding, static))
        yield ac.where(mode == STUCK, inertial, f - force) == 0
        yield load == ac.where(mode == STUCK, f, ac.where(is_straining, force + inertial, 0))

    def _coulomb_law(
        self, v: Any, a: Any, f: Any, static: Any, coulomb: Any, d: Any, width: Any
    ) -> Iterator[Any]:
        yield from self._law(v, a, f - d * v, static, stribeck(v, coulomb, static, width))
        yield self.loss_power == f * v

    def _loaded_law(self, v: Any, a: Any, f: Any, static: Any, sliding: Any) -> Iterator[Any]:
        """For limits that vanish with the load. Keeping them apart makes it start out stuck."""
        least = self._unit_inertia * self._small_speed / _LONG
        yield from self._law(v, a, f, static + least, sliding)

    def _table_law(self, v: Any, a: Any, f: Any, static: Any, table: Any) -> Iterator[Any]:
        yield from self._law(v, a, f, static, table(abs(v)))
        yield not_negative(table(abs(v)), "the sliding friction")
        yield self.loss_power == f * v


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


def one_sided(damper: Any, spring: Any) -> Any:
    """A damper's push, limited so that with the spring it neither pulls nor sets in with a jump."""
    return ac.clip(damper, -spring, spring)


def drag(k: Any, speed: Any) -> Any:
    """The quadratic law, with the sign of the speed."""
    return k * speed * abs(speed)


class SpeedDependent(ac.Component):
    _is_quadratic: ClassVar[bool]

    def _share(self, speed: Any, keeps_direction: bool) -> Any:
        """Of the nominal load, at this share of the nominal speed."""
        if self._is_quadratic:
            return speed**2 if keeps_direction else drag(1, speed)
        return abs(speed) if keeps_direction else speed
