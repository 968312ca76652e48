"""Rotational parts that stick and slip: friction, stops, brakes and clutches."""

from collections.abc import Iterator
from math import inf
from typing import Any

from acausal.components._shared.friction import DryFriction, Stop, convert_rows
from acausal.components._shared.parameters import require_not_negative
from acausal.components._shared.rotational import Compliant, Flange, Slipping

import acausal as ac


class _AgainstHousing(Slipping):
    """Base of parts that exert a torque between a shaft and a support."""

    support = Flange(unconnected={"phi": 0}, doc="takes the reaction; by default the fixed world")
    phi = ac.Variable("rad", state="prefer", doc="angle relative to the support")
    w = ac.Variable("rad/s", state="prefer", doc="time derivative of phi")
    a = ac.Variable("rad/s^2", doc="time derivative of w")
    tau = ac.Variable("N*m", doc="torque that it takes from the shaft, and passes to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w == ac.der(self.phi)
        yield self.a == ac.der(self.w)
        yield self.support.tau == -self.tau


class _OnFlange(_AgainstHousing):
    """Base of parts that act on the end of a shaft."""

    flange = Flange()

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.flange.phi - self.support.phi
        yield self.flange.tau == self.tau


class _OnShaft(_AgainstHousing):
    """Base of parts through which a rigid shaft runs."""

    flange_a = Flange()
    flange_b = Flange()

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.flange_a.phi - self.support.phi
        yield self.flange_b.phi == self.flange_a.phi
        yield self.flange_a.tau + self.flange_b.tau == self.tau


class Friction(DryFriction, _OnFlange):
    """Dry friction on a shaft. It sticks exactly, until the torque on it exceeds `tau_static`.

    While it slides, |tau| = tau_coulomb + (tau_static − tau_coulomb)·exp(−(w/w_stribeck)²) + d·|w|.

    It has no inertia: its flange needs an `Inertia`, or a prescribed motion.
    """

    tau_coulomb = ac.Parameter("N*m", min=0, doc="torque while it slides")
    tau_static = ac.Parameter("N*m", default=tau_coulomb, min=0, doc="torque to break away")
    d = ac.Parameter("N*m*s/rad", default=0, min=0, doc="viscous friction")
    creep = ac.Discrete("rad/s", doc="residual speed, from rounding, at the last breakaway")
    w_stribeck = ac.Parameter("rad/s", default=0, min=0, doc="speed over which the torque falls")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        curve = self.tau_static, self.tau_coulomb, self.d, self.w_stribeck
        yield from self._apply_coulomb_friction(self.w, self.a, self.tau, *curve)
        yield ac.require(
            self.tau_static >= self.tau_coulomb, "tau_static must be at least tau_coulomb"
        )


class TableFriction(DryFriction, _OnFlange):
    """Dry friction from a table. It sticks exactly, until the torque on it exceeds `tau_static`.

    While it slides, |tau| = tau_of_w(|w|), against the motion. The table begins at the speed 0.

    It has no inertia: its flange needs an `Inertia`, or a prescribed motion.
    """

    tau_of_w = ac.Parameter("N*m", min=0, doc="table of the sliding torque over the speed")
    tau_static = ac.Parameter("N*m", default=tau_of_w(0), min=0, doc="torque to break away")
    creep = ac.Discrete("rad/s", doc="residual speed, from rounding, at the last breakaway")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._apply_table_friction(
            self.w, self.a, self.tau, self.tau_static, self.tau_of_w
        )
        yield ac.require(
            self.tau_static >= self.tau_of_w(0), "tau_static must be at least tau_of_w(0)"
        )


class BearingFriction(DryFriction, _OnShaft):
    """The friction of a bearing, between a rigid shaft and its housing `support`.

    The shaft runs from `flange_a` to `flange_b`. While it slides, |tau| = tau_pos(|w|), against the
    motion. It sticks exactly up to peak·tau_pos(0). `tau_pos` is a number, a `Table` that begins at
    the speed 0, or rows of [w, tau]. It does not depend on the load.

    It has no inertia: its flange needs an `Inertia`, or a prescribed motion.
    """

    tau_pos = ac.Parameter("N*m", min=0, doc="sliding torque, or its table over the speed")
    peak = ac.Parameter("1", default=1, min=1, doc="static friction over sliding friction at rest")
    creep = ac.Discrete("rad/s", doc="residual speed, from rounding, at the last breakaway")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **convert_rows(values, "tau_pos", ["w", "tau"]))

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        static = self.peak * self.tau_pos(0)
        yield from self._apply_table_friction(self.w, self.a, self.tau, static, self.tau_pos)


class HardStop(Stop, _OnFlange):
    """Two rigid end stops for the angle `phi`. An impact multiplies the speed by −`restitution`.

    Impacts conserve angular momentum. A bounce lower than `phi_small` ends in resting contact.

    It has no inertia: its flange needs an `Inertia`, or a prescribed motion.
    """

    phi_min = ac.Parameter("rad", default=-inf, doc="lower stop")
    phi_max = ac.Parameter("rad", default=inf, doc="upper stop")
    phi_small = ac.Parameter("rad", default=1e-9, min=0, doc="height of the last bounce")
    approach = ac.Discrete("rad/s^2", doc="acceleration just before it last touched")
    kicks = ac.Discrete("rad/s", doc="sum of the changes of speed in all impacts")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        limits = self.phi_min, self.phi_max, self.phi_small
        yield from self._apply_stops(self.phi, self.w, self.a, self.tau, *limits)


class _PressedFriction(DryFriction):
    """Base of clutches and brakes."""

    f_normalized = ac.Input("1", doc="fraction of fn_max; at 0 or below it is open")
    fn_max = ac.Parameter("N", min=0, doc="largest normal force")
    mu = ac.Parameter("1", default=0.5, min=0, doc="sliding friction, or its table over slip speed")
    peak = ac.Parameter("1", default=1, min=1, doc="static friction over sliding friction at rest")
    cgeo = ac.Parameter(
        "m", default=1, min=0, doc="torque over friction force: an effective radius"
    )
    creep = ac.Discrete("rad/s", doc="residual speed, from rounding, at the last breakaway")

    def _apply_pressed_friction(self, w: Any, a: Any, tau: Any) -> Iterator[Any]:
        is_released = self.f_normalized <= 0
        at_rest, sliding = (
            ac.where(is_released, 0, self.cgeo * self.mu(slip) * self.fn_max * self.f_normalized)
            for slip in (0, abs(w))
        )
        is_open = False if self._is_one_way else is_released
        yield from self._apply_friction(w, a, tau, self.peak * at_rest, sliding, is_open)
        yield require_not_negative(self.mu(abs(w)), "mu")
        yield self.loss_power == tau * w


class Brake(_PressedFriction, _OnShaft):
    """A friction brake between a rigid shaft and the support.

    While it slides, |tau| = cgeo·mu·fn_max·f_normalized. It sticks up to `peak` times as much. `mu`
    may be a table of |w| that begins at 0. Then mu(0) sets the limit of sticking.

    It has no inertia: its flange needs an `Inertia`, or a prescribed motion.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._apply_pressed_friction(self.w, self.a, self.tau)


class Clutch(_PressedFriction, Slipping, Compliant):
    """A friction clutch between two flanges.

    While it slips, |tau| = cgeo·mu·fn_max·f_normalized. It sticks up to `peak` times as much. `mu`
    may be a table of |w_rel| that begins at 0. Then mu(0) sets the limit of sticking.

    It has no inertia: each flange needs an `Inertia`, or a prescribed motion.
    """

    w_rel = ac.Variable("rad/s", state="prefer", doc="time derivative of phi_rel")
    a_rel = ac.Variable("rad/s^2", doc="time derivative of w_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w_rel == ac.der(self.phi_rel)
        yield self.a_rel == ac.der(self.w_rel)
        yield from self._slip()

    def _slip(self) -> Iterator[Any]:
        yield from self._apply_pressed_friction(self.w_rel, self.a_rel, self.tau)


class OneWayClutch(Clutch):
    """A freewheel in parallel with a `Clutch`. `flange_b` may overrun `flange_a`, but not lag it.

    It has no inertia: each flange needs an `Inertia`, or a prescribed motion.
    """

    f_normalized = ac.Input("1", default=0, doc="fraction of fn_max; at 0 it is a pure freewheel")
    fn_max = ac.Parameter("N", default=1, min=0, doc="largest normal force")

    kicks = ac.Discrete("rad/s", doc="sum of the backward speeds that it has caught in impacts")

    _is_one_way = True

    def _slip(self) -> Iterator[Any]:
        w, impulse = self.w_rel, ac.der(self.kicks)
        yield from self._apply_pressed_friction(w, self.a_rel - impulse, self.tau)
        is_backward = w < -self.w_small
        yield ac.when(is_backward, ac.assign(self.kicks, self.kicks - w))
        yield ac.require(
            ac.where(is_backward, 0, 1), "a freewheel cannot turn backwards; is its start so?"
        )
