"""Idealised operational amplifiers."""

from collections.abc import Iterator
from numbers import Real
from typing import Any, ClassVar

from acausal.components.electrical.interfaces import Pin, TwoPort

import acausal as ac

# With an infinite gain, the output would be undetermined at the moment when a comparator flips.
_HUGE_GAIN = 1e9
# The input must pass this margin to leave a rail, so that rounding cannot decide the next mode.
_MARGIN = ac.quantity("1e-9 V")
_VOLT = ac.quantity("1 V")
_FAR = 1e4  # a voltage beyond any supply, in V


class IdealOpAmp(TwoPort):
    """An ideal operational amplifier with a floating output. v1 = 0 and i1 = 0.

    Its gain is infinite, so it needs feedback from side 2 to side 1. It treats any feedback as
    negative, and its output has no limits.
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
    """An ideal operational amplifier. in_p.v = in_n.v, and the inputs draw no current.

    Its gain is infinite, so it needs feedback from `out`. It treats any feedback as negative, and
    its output has no limits.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.in_p.v == self.in_n.v
        yield ac.supplies()


class _LimitedOpAmp(_OpAmp):
    """Base of amplifiers whose output follows the stable branches of clip(gain·vin, bottom, top).

    The output stays at a rail until the input no longer drives it there. Then the linear law is
    tried. If that puts the output beyond the rail that it has just left, the feedback is positive,
    and the output flips to the other rail. With negative feedback, the output therefore never
    visits the other rail, not even during the event iteration.
    """

    rail = ac.Discrete("1", doc="1 at the upper limit, −1 at the lower, and 0 between them")
    released = ac.Discrete("1", doc="during an event, the rail that it has just left")
    lead = ac.Discrete("V", doc="input left over from locating the event at which it left a rail")
    # With this guess, the search at the start tries the rails before the linear law.
    excess = ac.Variable("V", start=1, doc="above 0 while it is driven into the upper limit")
    v_limited = ac.Variable("V", doc="the amplified input, within the limits")

    def build(self) -> None:
        """If an output voltage is given, use it to guess the rail at which the output starts."""
        for name in ("out.v", "v_out"):
            if isinstance(v := self.initial.get(name, self.guess.get(name)), Real):
                self.guess.setdefault("excess", self._guess_excess(float(v)))

    def _guess_excess(self, v: float) -> Any:
        return _FAR if v > 0 else -_FAR

    def _limit(self, gain: Any, vin: Any, bottom: Any, top: Any, can_latch: Any) -> Iterator[Any]:
        """Yield the equations of `v_limited`. It latches at a rail only if `can_latch` is true."""
        held, left, out = ac.pre(self.rail), ac.pre(self.released), self.v_limited
        is_held, drive = held != 0, vin - out / gain + held * _MARGIN
        free = gain * (vin - abs(left) * ac.pre(self.lead))
        is_over, is_under = self.excess >= 0, self.excess < bottom - top
        # The feedback is positive if the linear law leads back beyond the rail just left.
        is_back = ac.where(left > 0, free - top, ac.where(left < 0, bottom - free, -_VOLT)) > 0
        is_flipping = is_back | (left > 0) & is_over | (left < 0) & is_under
        wanted = ac.where(is_flipping, -left, ac.where(is_over, 1, ac.where(is_under, -1, 0)))
        side = ac.where(is_held, held, wanted)
        is_released = (held > 0) & ~is_over | (held < 0) & ~is_under
        yield self.excess + top == ac.where(is_held, out + drive, free)
        yield out == ac.where(side > 0, top, ac.where(side < 0, bottom, free))
        yield self.rail == ac.where(can_latch & ~is_released, side, 0)
        yield self.released == ac.where(is_released, held, 0)
        yield ac.when(is_released, ac.assign(self.lead, held * ac.maximum(held * drive, 0)))


class IdealOpAmpLimited(_LimitedOpAmp):
    """An ideal operational amplifier whose output stays between the pins `VMin` and `VMax`.

        out.v = VMax.v   while vin > 0
        out.v = VMin.v   while vin < 0
        vin = 0          while out.v lies between them

    Only `out` carries current. Without feedback it is a comparator, and with positive feedback a
    Schmitt trigger. Its gain is 10⁹ rather than infinite, so `vin` is some nanovolts instead of 0.

    If both rails are stable, it starts at the upper one; `initial={"rail": -1}` chooses the lower.
    An initial `out.v` must be a rail, so start an integrator by the voltage of its capacitor. The
    sign of the feedback is tested at the start and on leaving a rail, but not when a switch changes
    the feedback.
    """

    VMax = Pin(doc="upper limit of the output")
    VMin = Pin(doc="lower limit of the output")
    vin = ac.Variable("V", doc="voltage from in_p to in_n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        top, bottom = self.VMax.v, self.VMin.v
        yield self.vin == self.in_p.v - self.in_n.v
        yield from self._limit(_HUGE_GAIN, self.vin, bottom, top, True)
        yield self.out.v == self.v_limited
        yield self.VMax.i == 0
        yield self.VMin.i == 0
        yield ac.supplies()
        yield ac.require(top >= bottom, "VMax lies below VMin; swap their connections")


class IdealizedOpAmpLimited(_LimitedOpAmp):
    """An operational amplifier with a finite gain, whose output stays between its supplies.

        Tau·d(v_out)/dt + v_out = clip(V0·v_in, s_n.v, s_p.v)

    While the supply pins are unconnected, they are at `Vps` and `Vns`. The current `i_s` from `s_p`
    to `s_n` brings exactly the power that `out` delivers, so there is no loss. The inputs draw no
    current. There is no offset or output resistance.

    By default it has no lag, and with positive feedback it flips at once, as `IdealOpAmpLimited`
    does. If both rails are stable, it starts at the upper one; `initial={"rail": -1}` chooses the
    lower. With a lag, `v_out` starts at 0, and an oscillator needs another start value to get
    going. A flip then begins on the time scale Tau/V0. Keep that above 10⁻¹¹ of the stop time, so
    that the solver can resolve it.
    """

    _hints: ClassVar = {"use_supply": "Connect s_p and s_n; unconnected, they are at Vps and Vns."}

    V0 = ac.Parameter("1", default=15000, min=0, doc="gain without feedback")
    Tau = ac.Parameter("s", default=0, min=0, doc="time constant without feedback")
    Vps = ac.Parameter("V", default=15, doc="positive supply while s_p is unconnected")
    Vns = ac.Parameter("V", default=-15, doc="negative supply while s_n is unconnected")
    s_p = Pin(unconnected={"v": Vps}, doc="positive supply")
    s_n = Pin(unconnected={"v": Vns}, doc="negative supply")
    v_in = ac.Variable("V", doc="voltage from in_p to in_n")
    v_out = ac.Variable("V", start=0, doc="potential of out")
    i_s = ac.Variable("A", doc="supply current from s_p to s_n")

    def _guess_excess(self, v: float) -> Any:
        return ac.where(self.Vps <= v, _FAR, ac.where(self.Vns >= v, -_FAR, -1e-3))

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        top, bottom = self.s_p.v, self.s_n.v
        yield self.v_in == self.in_p.v - self.in_n.v
        yield self.v_out == self.out.v
        yield from self._limit(self.V0, self.v_in, bottom, top, self.Tau <= 0)
        yield self.Tau * ac.der(self.v_out) + self.v_out == self.v_limited
        supplied = -self.v_out * self.out.i / (top - bottom)
        yield self.i_s == ac.no_event(ac.where(top > bottom, supplied, 0))
        yield self.s_p.i == self.i_s
        yield self.s_n.i == -self.i_s
        yield ac.stores(0)
        yield ac.require(top >= bottom, "its positive supply lies below the negative; swap them")
