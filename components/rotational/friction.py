"""Rotational parts that stick and slip: friction, stops, brakes and clutches."""

from collections.abc import Iterator
from math import inf
from typing import Any

from acausal.components._shared.friction import DryFriction, Stop, with_table
from acausal.components._shared.parameters import not_negative
from acausal.components._shared.rotational import Compliant, Flange, Slipping

import acausal as ac


class _Supported(Slipping):
    support = Flange(unconnected={"phi": 0}, doc="takes the reaction; by default the fixed world")
    phi = ac.Variable("rad", state="prefer", doc="angle against the support")
    w = ac.Variable("rad/s", state="prefer", doc="rate of phi")
    a = ac.Variable("rad/s^2", doc="rate of w")
    tau = ac.Variable("N*m", doc="torque that it takes from the shaft, and passes to the support")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w == ac.der(self.phi)
        yield self.a == ac.der(self.w)
        yield self.support.tau == -self.tau


class _OnFlange(_Supported):
    flange = Flange()

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.flange.phi - self.support.phi
        yield self.flange.tau == self.tau


class _OnShaft(_Supported):
    flange_a = Flange()
    flange_b = Flange()

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.phi == self.flange_a.phi - self.support.phi
        yield self.flange_b.phi == self.flange_a.phi
        yield self.flange_a.tau + self.flange_b.tau == self.tau


class Friction(DryFriction, _OnFlange):
    """Dry friction that truly sticks, until the torque on it exceeds `tau_static`.

    While it slides, |tau| = tau_coulomb + (tau_static − tau_coulomb)·exp(−(w/w_stribeck)²) + d·|w|.

    It has no inertia: its flange needs an `Inertia`, or a prescribed motion.
    """

    tau_coulomb = ac.Parameter("N*m", min=0, doc="torque while it slides")
    tau_static = ac.Parameter("N*m", default=tau_coulomb, min=0, doc="torque to break away")
    d = ac.Parameter("N*m*s/rad", default=0, min=0, doc="viscous friction")
    creep = ac.Discrete("rad/s", doc="what rounding had left of its speed when it last set off")
    w_stribeck = ac.Parameter("rad/s", default=0, min=0, doc="speed over which the torque falls")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        curve = self.tau_static, self.tau_coulomb, self.d, self.w_stribeck
        yield from self._coulomb_law(self.w, self.a, self.tau, *curve)
        yield ac.require(
            self.tau_static >= self.tau_coulomb, "tau_static must be at least tau_coulomb"
        )


class TableFriction(DryFriction, _OnFlange):
    """Dry friction that truly sticks, until the torque on it exceeds `tau_static`.

    While it slides, |tau| = tau_of_w(|w|), against the motion. The table begins at the speed 0.

    It has no inertia: its flange needs an `Inertia`, or a prescribed motion.
    """

    tau_of_w = ac.Parameter("N*m", min=0, doc="table of the sliding torque over the speed")
    tau_static = ac.Parameter("N*m", default=tau_of_w(0), min=0, doc="torque to break away")
    creep = ac.Discrete("rad/s", doc="what rounding had left of its speed when it last set off")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._table_law(self.w, self.a, self.tau, self.tau_static, self.tau_of_w)
        yield ac.require(
            self.tau_static >= self.tau_of_w(0), "tau_static must be at least tau_of_w(0)"
        )


class BearingFriction(DryFriction, _OnShaft):
    """Friction between a rigid shaft, from `flange_a` to `flange_b`, and its housing `support`.

    It slides with |tau| = tau_pos(|w|), against the motion, and truly sticks up to peak·tau_pos(0).
    `tau_pos` is a number, a `Table` that begins at the speed 0, or rows of [w, tau]. It does not
    depend on the load.

    It has no inertia: its flange needs an `Inertia`, or a prescribed motion.
    """

    tau_pos = ac.Parameter("N*m", min=0, doc="sliding torque, or its table over the speed")
    peak = ac.Parameter("1", default=1, min=1, doc="static friction over sliding friction at rest")
    creep = ac.Discrete("rad/s", doc="what rounding had left of its speed when it last set off")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **with_table(values, "tau_pos", ["w", "tau"]))

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        static = self.peak * self.tau_pos(0)
        yield from self._table_law(self.w, self.a, self.tau, static, self.tau_pos)


class HardStop(Stop, _OnFlange):
    """Keeps `phi` between two rigid stops. An impact reverses the speed, times `restitution`.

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
        yield from self._law(self.phi, self.w, self.a, self.tau, *limits)


class _Pressed(DryFriction):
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


class Brake(_Pressed, _OnShaft):
    """Friction between a rigid shaft and the support, under the force fn_max·f_normalized.

    It slides with the torque cgeo·mu times that force, and sticks up to `peak` times as much.
    `mu` may be a table of |w| that begins at 0; it then sticks up to `peak` times mu(0).

    It has no inertia: its flange needs an `Inertia`, or a prescribed motion.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._pressed_law(self.w, self.a, self.tau, self.tau * self.w)


class Clutch(_Pressed, Slipping, Compliant):
    """Friction between two flanges, which the force fn_max·f_normalized presses together.

    It slips with the torque cgeo·mu times that force, and sticks up to `peak` times as much.
    `mu` may be a table of |w_rel| that begins at 0; it then sticks up to `peak` times mu(0).

    It has no inertia: each flange needs an `Inertia`, or a prescribed motion.
    """

    w_rel = ac.Variable("rad/s", state="prefer", doc="rate of phi_rel")
    a_rel = ac.Variable("rad/s^2", doc="rate of w_rel")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.w_rel == ac.der(self.phi_rel)
        yield self.a_rel == ac.der(self.w_rel)
        yield from self._slipping()

    def _slipping(self) -> Iterator[Any]:
        yield from self._pressed_law(self.w_rel, self.a_rel, self.tau, self.tau * self.w_rel)


class OneWayClutch(Clutch):
    """A freewheel beside a clutch: `flange_b` may overrun `flange_a`, but never fall behind it.

    It has no inertia: each flange needs an `Inertia`, or a prescribed motion.
    """

    f_normalized = ac.Input("1", default=0, doc="share of fn_max; at 0 it is a pure freewheel")
    fn_max = ac.Parameter("N", default=1, min=0, doc="largest normal force")

    kicks = ac.Discrete("rad/s", doc="sum of the backward speeds that it has caught in impacts")

    _is_one_way = True

    def _slipping(self) -> Iterator[Any]:
        w, blow = self.w_rel, ac.der(self.kicks)
        yield from self._pressed_law(w, self.a_rel - blow, self.tau, self.tau * w)
        is_backward = w < -self.w_small
        yield ac.when(is_backward, ac.assign(self.kicks, self.kicks - w))
        yield ac.require(
            ac.where(is_backward, 0, 1), "a freewheel cannot turn backwards; is its start so?"
        )
