"""Half and full bridges. Each has a switched and an averaged model, for `ac.Variants`."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.thermal import Dissipative
from acausal.components.blocks.discrete import PWM
from acausal.components.electrical.interfaces import Pin

import acausal as ac


class _Bridge(Dissipative):
    """Base of bridges. `on` is the state of the switches, or its mean in an averaged model."""

    dc_p = Pin(doc="positive rail")
    dc_n = Pin(doc="negative rail")
    duty = ac.Input("1", doc="fraction of each period with a high output; clipped to 0 to 1")
    Ron = ac.Parameter("ohm", default=1e-5, min=0, doc="resistance of a closed switch at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient of Ron")
    on = ac.Variable("1", doc="1 while the output is high and else 0, or the mean of that")
    v_dc = ac.Variable("V", doc="voltage from dc_p to dc_n")
    i_dc = ac.Variable("A", doc="current into dc_p")
    v_out = ac.Variable("V", doc="voltage across the load")
    i_out = ac.Variable("A", doc="current out to the load")

    def _connect_legs(self, *legs: tuple[Pin, Any]) -> Iterator[Any]:
        """Yield the equations of the legs, given as pairs of midpoint and upper switch state."""
        resistance = self.Ron * (yield from self._compute_warming("alpha", "Ron"))
        for pin, high in legs:
            yield pin.v - self.dc_n.v == high * self.v_dc + resistance * pin.i
        yield self.v_dc == self.dc_p.v - self.dc_n.v
        yield self.i_dc == self.dc_p.i
        yield self.i_dc == -sum(high * pin.i for pin, high in legs)
        yield self.dc_p.i + self.dc_n.i + sum(pin.i for pin, _ in legs) == 0
        yield self.loss_power == resistance * sum(pin.i**2 for pin, _ in legs)


class _OneLegBridge(_Bridge):
    out = Pin(doc="midpoint")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._connect_legs((self.out, self.on))
        yield self.v_out == self.out.v - self.dc_n.v
        yield self.i_out == -self.out.i


class _TwoLegBridge(_Bridge):
    out_p = Pin(doc="midpoint of the first leg")
    out_n = Pin(doc="midpoint of the second leg")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield from self._connect_legs((self.out_p, self.on), (self.out_n, 1 - self.on))
        yield self.v_out == self.out_p.v - self.out_n.v
        yield self.i_out == -self.out_p.i


class _SwitchedBridge(_Bridge):
    f = ac.Parameter("Hz", min=0, doc="switching frequency")
    start_time = ac.Parameter("s", default=0, doc="time at which the first period begins")

    def build(self) -> None:
        self.pwm = PWM(u=self.duty, f=self.f, start_time=self.start_time)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.on == self.pwm.y


class _AveragedBridge(_Bridge):
    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.on == ac.clip(self.duty, 0, 1)


class HalfBridge(_SwitchedBridge, _OneLegBridge):
    """A switched half bridge with pulse-width modulation.

        v_out = on·v_dc − Ron·i_out
        i_dc = on·i_out

    It joins `out` to `dc_p` for the first fraction `duty` of each period, and then to `dc_n`.
    `duty` is read when a period begins. `v_out` is from `out` to `dc_n`, and `i_out` leaves at
    `out`. Current flows either way, so it can be a synchronous buck or boost converter, or one leg
    of an inverter. There is no dead time, leakage or switching loss.
    """


class AveragedHalfBridge(_AveragedBridge, _OneLegBridge):
    """A `HalfBridge` averaged over a period. It has the same ports and input, and no events.

        v_out = duty·v_dc − Ron·i_out
        i_dc = duty·i_out

    It holds for changes far slower than the switching, if an inductor smooths `i_out` and a source
    or capacitor smooths `v_dc`. It omits the ripple, the ripple's loss and the sampling delay.
    """


class FullBridge(_SwitchedBridge, _TwoLegBridge):
    """A switched full bridge (H-bridge) with bipolar pulse-width modulation.

        v_out = (2·on − 1)·v_dc − 2·Ron·i_out
        i_dc = (2·on − 1)·i_out

    It gives +v_dc for the first fraction `duty` of each period, and then −v_dc. `duty` is read when
    a period begins. `v_out` is from `out_p` to `out_n`, and its mean is 0 at a duty of 0.5. `i_out`
    leaves at `out_p`, and the formulas are for a load that returns it to `out_n`. There is no dead
    time, leakage or switching loss. For unipolar modulation, use two of `HalfBridge`.
    """


class AveragedFullBridge(_AveragedBridge, _TwoLegBridge):
    """A `FullBridge` averaged over a period. It has the same ports and input, and no events.

        v_out = (2·duty − 1)·v_dc − 2·Ron·i_out
        i_dc = (2·duty − 1)·i_out

    It holds for changes far slower than the switching, if an inductor smooths `i_out` and a source
    or capacitor smooths `v_dc`. It omits the ripple, the ripple's loss and the sampling delay.
    """
