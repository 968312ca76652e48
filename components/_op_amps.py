"""Operational amplifiers without dynamics."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from acausal.components._electrical import Pin
from acausal.components._two_ports import TwoPort

import acausal as ac

# Finite, since an infinite gain leaves the output open at the instant when a comparator flips.
_HUGE_GAIN = 1e9


class IdealOpAmp(TwoPort):
    """An amplifier of infinite gain with a floating output: v1 = 0 and i1 = 0.

    Side 2 gives whatever that takes, so it needs feedback to side 1. It takes any feedback as
    negative, and has no limits.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v1 == 0
        yield self.i1 == 0
        yield ac.supplies()


class _OpAmp(ac.Component):
    in_p = Pin(doc="non-inverting input")
    in_n = Pin(doc="inverting input")
    out = Pin(doc="output; its current returns through the ground")

    def equations(self) -> Iterator[Any]:
        yield self.in_p.i == 0
        yield self.in_n.i == 0


class IdealOpAmp3Pin(_OpAmp):
    """An amplifier of infinite gain: in_p.v = in_n.v, and the inputs draw no current.

    `out` gives whatever that takes, so it needs feedback. It takes any feedback as negative, and
    has no limits.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.in_p.v == self.in_n.v
        yield ac.supplies()


class IdealOpAmpLimited(_OpAmp):
    """An amplifier of infinite gain whose output stays between the pins `VMin` and `VMax`.

        out.v = VMax.v   while vin > 0
        out.v = VMin.v   while vin < 0
        vin = 0          while out.v lies between them

    Only `out` carries current. Without feedback it is a comparator, and with positive feedback a
    Schmitt trigger. A gain of 10⁹ stands for the infinite one, so `vin` is nanovolts, not 0.
    """

    VMax = Pin(doc="upper limit of the output")
    VMin = Pin(doc="lower limit of the output")
    vin = ac.Variable("V", doc="voltage from in_p to in_n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        free, top, bottom = _HUGE_GAIN * self.vin, self.VMax.v, self.VMin.v
        yield self.vin == self.in_p.v - self.in_n.v
        yield self.out.v == ac.where(free > top, top, ac.where(free < bottom, bottom, free))
        yield self.VMax.i == 0
        yield self.VMin.i == 0
        yield ac.supplies()
        yield ac.require(top >= bottom, "VMax lies below VMin; swap their connections")


class IdealizedOpAmpLimited(_OpAmp):
    """An amplifier of finite gain whose output stays between its supplies.

        Tau·v_out′ + v_out = clip(V0·v_in, s_n.v, s_p.v)

    Unconnected, the supply pins are at `Vps` and `Vns`. The current `i_s` from `s_p` to `s_n`
    brings just the power that `out` delivers, so it has no loss. The inputs draw no current. It
    has no offset or output resistance.

    By default it has no lag. Positive feedback, as in a Schmitt trigger, needs one to flip: give
    a small `Tau`, or use `IdealOpAmpLimited`. With a lag, `v_out` starts at 0. A flip sets out
    within Tau/V0, which the clock must resolve: keep that above 10⁻¹¹ of the stop time.
    """

    V0 = ac.Parameter("1", default=15000, min=0, doc="gain without feedback")
    Tau = ac.Parameter("s", default=0, min=0, doc="time constant without feedback")
    Vps = ac.Parameter("V", default=15, doc="positive supply while s_p is unconnected")
    Vns = ac.Parameter("V", default=-15, doc="negative supply while s_n is unconnected")
    s_p = Pin(unconnected={"v": Vps}, doc="positive supply")
    s_n = Pin(unconnected={"v": Vns}, doc="negative supply")
    v_in = ac.Variable("V", doc="voltage from in_p to in_n")
    v_out = ac.Variable("V", start=0, doc="potential of out")
    i_s = ac.Variable("A", doc="supply current from s_p to s_n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        free, top, bottom = self.V0 * self.v_in, self.s_p.v, self.s_n.v
        yield self.v_in == self.in_p.v - self.in_n.v
        yield self.v_out == self.out.v
        yield self.Tau * ac.der(self.v_out) + self.v_out == ac.clip(free, bottom, top)
        supplied = -self.v_out * self.out.i / (top - bottom)
        yield self.i_s == ac.no_event(ac.where(top > bottom, supplied, 0))
        yield self.s_p.i == self.i_s
        yield self.s_n.i == -self.i_s
        yield ac.stores(0)
        yield ac.require(top >= bottom, "its positive supply lies below the negative; swap them")
