"""Dry friction, for straight and for turning motion.

At rest the force is whatever keeps the acceleration zero, up to the static limit. The one variable
`load` runs along that curve, so the index never changes and parts that stop together are decided
together. The idea is that of Otter, Elmqvist and Mattsson (1999).
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from acausal.components._lookups import not_negative
from acausal.components.thermal import Dissipative

import acausal as ac

STUCK, OPEN = 0, 2

_LONG = ac.quantity("10 s")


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


class Pressed(DryFriction):
    """Base of clutches and brakes."""

    f_normalized = ac.Input("1", doc="share of fn_max; at 0 or below it is open")
    fn_max = ac.Parameter("N", min=0, doc="largest normal force")
    mu = ac.Parameter("1", default=0.5, min=0, doc="sliding friction, or its table over slip speed")
    peak = ac.Parameter("1", default=1, min=1, doc="static friction over sliding friction at rest")
    cgeo = ac.Parameter(
        "m", default=1, min=0, doc="torque over friction force: an effective radius"
    )
    creep = ac.Discrete("rad/s", doc="what rounding had left of its speed when it last set off")

    def _pressed_law(self, w: Any, a: Any, tau: Any, loss: Any) -> Iterator[Any]:
        is_released = self.f_normalized <= 0
        at_rest, sliding = (
            ac.where(is_released, 0, self.cgeo * self.mu(slip) * self.fn_max * self.f_normalized)
            for slip in (0, abs(w))
        )
        is_open = False if self._is_one_way else is_released
        yield from self._law(w, a, tau, self.peak * at_rest, sliding, is_open)
        yield not_negative(self.mu(abs(w)), "mu")
        yield self.loss_power == loss
