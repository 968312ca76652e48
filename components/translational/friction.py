"""Translational parts that stick and slide: friction and stops."""

from collections.abc import Iterator
from math import inf
from typing import Any

from acausal.components._shared.friction import DryFriction, Stop, convert_rows
from acausal.components._shared.translational import Flange

import acausal as ac


class _AgainstGuide(ac.Component):
    """Base of parts that exert a force between a flange and a support."""

    support = Flange(unconnected={"s": 0}, doc="takes the reaction; by default the fixed world")
    s = ac.Variable("m", state="prefer", doc="position relative to the support")
    v = ac.Variable("m/s", state="prefer", doc="time derivative of s")
    a = ac.Variable("m/s^2", doc="time derivative of v")
    f = ac.Variable("N", doc="force that it takes from the motion, and passes to the support")
    load = ac.Variable("N", doc="curve parameter at rest: f, plus a multiple of a at its limit")

    v_small = ac.Parameter("m/s", default=1e-9, min=0, doc="a lower speed counts as rest")

    _unit_inertia = ac.quantity("1 kg")

    @property
    def _small_speed(self) -> Any:
        return self.v_small

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == ac.der(self.s)
        yield self.a == ac.der(self.v)
        yield self.support.f == -self.f


class _OnSlide(_AgainstGuide):
    flange = Flange()

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.s == self.flange.s - self.support.s
        yield self.flange.f == self.f


class Friction(DryFriction, _OnSlide):
    """Dry friction on a slide. It sticks exactly, until the force on it exceeds `f_static`.

    While it slides, |f| = f_coulomb + (f_static − f_coulomb)·exp(−(v/v_stribeck)²) + d·|v|.

    It has no mass: its flange needs a `Mass`, or a prescribed motion.
    """

    f_coulomb = ac.Parameter("N", min=0, doc="force while it slides")
    f_static = ac.Parameter("N", default=f_coulomb, min=0, doc="force at which it breaks away")
    d = ac.Parameter("N*s/m", default=0, min=0, doc="viscous friction")
    creep = ac.Discrete("m/s", doc="residual speed, from rounding, at the last breakaway")
    v_stribeck = ac.Parameter("m/s", default=0, min=0, doc="speed over which the force falls")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        curve = self.f_static, self.f_coulomb, self.d, self.v_stribeck
        yield from self._apply_coulomb_friction(self.v, self.a, self.f, *curve)
        yield ac.require(self.f_static >= self.f_coulomb, "f_static must be at least f_coulomb")


class TableFriction(DryFriction, _OnSlide):
    """Dry friction from a table. It sticks exactly, until the force on it exceeds `f_static`.

    While it slides, |f| = f_of_v(|v|), against the motion. The table begins at the speed 0.

    It has no mass: its flange needs a `Mass`, or a prescribed motion.
    """

    f_of_v = ac.Parameter("N", min=0, doc="table of the sliding force over the speed")
    f_static = ac.Parameter("N", default=f_of_v(0), min=0, doc="force to break away")
    creep = ac.Discrete("m/s", doc="residual speed, from rounding, at the last breakaway")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._apply_table_friction(self.v, self.a, self.f, self.f_static, self.f_of_v)
        yield ac.require(self.f_static >= self.f_of_v(0), "f_static must be at least f_of_v(0)")


class SupportFriction(DryFriction, _AgainstGuide):
    """The friction between a rigid slide and its guide `support`.

    The slide runs from `flange_a` to `flange_b`. While it slides, |f| = f_pos(|v|), against the
    motion. It sticks exactly up to peak·f_pos(0). `f_pos` is a number, a `Table` that begins at the
    speed 0, or rows of [v, f]. It does not depend on the load.

    It has no mass: its flange needs a `Mass`, or a prescribed motion.
    """

    flange_a = Flange()
    flange_b = Flange()
    f_pos = ac.Parameter("N", min=0, doc="sliding force, or its table over the speed")
    peak = ac.Parameter("1", default=1, min=1, doc="static friction over sliding friction at rest")
    creep = ac.Discrete("m/s", doc="residual speed, from rounding, at the last breakaway")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **convert_rows(values, "f_pos", ["v", "f"]))

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.s == self.flange_a.s - self.support.s
        yield self.flange_b.s == self.flange_a.s
        yield self.flange_a.f + self.flange_b.f == self.f
        yield from self._apply_table_friction(
            self.v, self.a, self.f, self.peak * self.f_pos(0), self.f_pos
        )


class HardStop(Stop, _OnSlide):
    """Two rigid end stops for the position `s`. An impact multiplies the speed by −`restitution`.

    Impacts conserve momentum. A bounce lower than `s_small` ends in resting contact.

    It has no mass: its flange needs a `Mass`, or a prescribed motion.
    """

    s_min = ac.Parameter("m", default=-inf, doc="lower stop")
    s_max = ac.Parameter("m", default=inf, doc="upper stop")
    s_small = ac.Parameter("m", default=1e-9, min=0, doc="height of the last bounce")
    approach = ac.Discrete("m/s^2", doc="acceleration just before it last touched")
    kicks = ac.Discrete("m/s", doc="sum of the changes of speed in all impacts")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        limits = self.s_min, self.s_max, self.s_small
        yield from self._apply_stops(self.s, self.v, self.a, self.f, *limits)
