"""The laws of dry friction and of rigid stops, for translation and for rotation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from acausal.components._shared.parameters import require_not_negative
from acausal.components._shared.thermal import Dissipative

import acausal as ac

STUCK, OPEN = 0, 2  # values of `mode`; −1 and 1 are the two directions
# An acceleration counts as zero if it takes longer than this to reach the smallest speed.
_LONG_TIME = ac.quantity("10 s")
_MAX_LIMIT = 1e100  # stands in for an infinite position of a stop


def read_columns(rows: Any, name: str, headings: list[str]) -> list[Any]:
    """Return each column after the first as a table over the first. One row gives numbers."""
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


def convert_rows(values: dict[str, Any], name: str, headings: list[str]) -> dict[str, Any]:
    """Return a part's keywords, with rows of two numbers under `name` converted to a table."""
    if not isinstance(values.get(name), list | tuple | np.ndarray):
        return values
    return values | {name: read_columns(values[name], name, headings)[0]}


class DryFriction(Dissipative):
    """Base of parts that stick and slide. A subclass declares `load` and `creep`, with units.

    While the part sticks, the friction force is whatever keeps the acceleration zero, up to the
    static limit. The single variable `load` parameterises that curve, so the DAE's index does not
    change with the mode, and parts that stop together are solved together. The idea is from Otter,
    Elmqvist and Mattsson (1999).
    """

    mode = ac.Discrete("1", doc="−1 or 1 at its limit or sliding, 0 stuck, 2 open")
    motion = ac.Discrete("1", doc="direction in which it slides, or 0")
    heading = ac.Discrete("1", doc="direction in which it slides or breaks away, or 0")

    _unit_inertia: Any
    _small_speed: Any
    _is_one_way = False

    def _apply_friction(
        self, v: Any, a: Any, f: Any, static: Any, sliding: Any, is_open: Any = False
    ) -> Iterator[Any]:
        """Yield the equations of the friction force `f` at the speed `v` and acceleration `a`.

        `static` is the force needed to break away, and `sliding` is the force during motion.
        """
        mode, motion, load, inertial = self.mode, self.motion, self.load, self._unit_inertia * a
        heading, slow = ac.pre(self.heading), self._small_speed
        # Below the smallest speed, the part keeps its direction until the speed reverses.
        kept = ac.where(heading * v < ac.minimum(heading * self.creep, 0), 0, heading)
        yield ac.when(self.heading != 0, ac.assign(self.creep, v))
        backward = 0 if self._is_one_way else v < -slow
        yield motion == ac.where(is_open, 0, ac.where(v > slow, 1, ac.where(backward, -1, kept)))

        limit_reached = (load >= static) - (0 if self._is_one_way else load <= -static)
        yield mode == ac.where(is_open, OPEN, ac.where(motion, motion, limit_reached))

        # It breaks away only if it accelerates. Next to a stuck part, it may stay at its limit.
        is_at_limit = (motion == 0) & (abs(mode) == 1)
        gain = ac.where(is_at_limit, mode * a - 1e-12 * static / self._unit_inertia, 0)
        breaks_away = gain > slow / _LONG_TIME
        yield self.heading == ac.where(is_at_limit & breaks_away, mode, motion)

        force = ac.where(is_open, 0, mode * ac.where(motion, sliding, static))
        yield ac.where(mode == STUCK, inertial, f - force) == 0
        yield load == ac.where(mode == STUCK, f, ac.where(is_at_limit, force + inertial, 0))

    def _apply_coulomb_friction(
        self, v: Any, a: Any, f: Any, static: Any, coulomb: Any, d: Any, width: Any
    ) -> Iterator[Any]:
        """Yield the equations of Coulomb, viscous and Stribeck friction.

        The force falls from `static` to `coulomb` over the speed `width`, or at once if that is 0.
        """
        stribeck = ac.where(width > 0, (static - coulomb) * ac.exp(-((v / width) ** 2)), 0)
        yield from self._apply_friction(v, a, f - d * v, static, coulomb + stribeck)
        yield self.loss_power == f * v

    def _apply_load_friction(
        self, v: Any, a: Any, f: Any, static: Any, sliding: Any
    ) -> Iterator[Any]:
        """Yield the equations of friction that is proportional to a load.

        The static limit gets a tiny offset, so that a part without load starts out stuck.
        """
        least = self._unit_inertia * self._small_speed / _LONG_TIME
        yield from self._apply_friction(v, a, f, static + least, sliding)

    def _apply_table_friction(
        self, v: Any, a: Any, f: Any, static: Any, table: Any
    ) -> Iterator[Any]:
        yield from self._apply_friction(v, a, f, static, table(abs(v)))
        yield require_not_negative(table(abs(v)), "the sliding friction")
        yield self.loss_power == f * v


class Stop(Dissipative):
    """Base of rigid stops. A subclass declares `load`, `approach` and `kicks`, with units.

    In contact, the acceleration equals the time derivative of `kicks`, which is zero between
    impacts. An impact makes `kicks` jump. That is an impulse, which the solver distributes among
    the connected masses.
    """

    restitution = ac.Parameter("1", default=0, min=0, max=1, doc="rebound speed over impact speed")
    side = ac.Discrete("1", doc="−1 or 1 while it touches the lower or the upper stop, or else 0")

    _unit_inertia: Any
    _small_speed: Any

    def _apply_stops(
        self, s: Any, v: Any, a: Any, f: Any, low: Any, high: Any, lowest_bounce: Any
    ) -> Iterator[Any]:
        """Yield the equations that keep the position `s` between `low` and `high`."""
        side, load, slow = self.side, self.load, self._small_speed
        low, high = ac.maximum(low, -_MAX_LIMIT), ac.minimum(high, _MAX_LIMIT)
        # The width of the contact zone must stay above the rounding error of the position.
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

        # The acceleration before an impact predicts the bounce's height. Low bounces are dropped.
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
