"""Ideal switches, diodes and thyristors."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.thermal import Dissipative
from acausal.components.electrical.interfaces import OnePort, Pin

import acausal as ac

_OHM = ac.quantity("1 ohm")


class _SwitchingPart(Dissipative):
    """Base of parts that either conduct with the resistance `Ron` or block with `Goff`."""

    Ron = ac.Parameter("ohm", default=1e-5, min=0, doc="resistance while it conducts")
    Goff = ac.Parameter("S", default=1e-5, min=0, doc="conductance while it blocks")

    def _switch_contact(self, is_closed: ac.Expression, v: ac.Expression, i: ac.Expression) -> Any:
        return ac.where(is_closed, v - self.Ron * i, _OHM * (i - self.Goff * v)) == 0


class IdealSwitch(_SwitchingPart, OnePort):
    """A switch that an input closes. v = Ron·i while `closed` is above 0.5, else i = Goff·v."""

    closed = ac.Input("1", doc="above 0.5 to conduct")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self._switch_contact(self.closed > 0.5, self.v, self.i)
        yield self.loss_power == self.v * self.i


class IdealClosingSwitch(_SwitchingPart, OnePort):
    """A normally open switch: an `IdealSwitch` that conducts while `control` is above 0.5."""

    control = ac.Input("1", doc="above 0.5 to operate it")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self._switch_contact(self.control > 0.5, self.v, self.i)
        yield self.loss_power == self.v * self.i


class IdealOpeningSwitch(_SwitchingPart, OnePort):
    """A normally closed switch: an `IdealSwitch` that conducts unless `control` is above 0.5."""

    control = ac.Input("1", doc="above 0.5 to operate it")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self._switch_contact(~(self.control > 0.5), self.v, self.i)
        yield self.loss_power == self.v * self.i


class IdealTwoWaySwitch(_SwitchingPart):
    """A changeover switch. It joins `p` to `n2` while `control` is above 0.5, and else to `n1`."""

    p = Pin(doc="common contact")
    n1 = Pin(doc="contact that is closed at rest")
    n2 = Pin(doc="contact that control closes")
    control = ac.Input("1", doc="above 0.5 to choose n2")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        v1, v2, is_thrown = self.n1.v - self.p.v, self.n2.v - self.p.v, self.control > 0.5
        yield self._switch_contact(~is_thrown, v1, self.n1.i)
        yield self._switch_contact(is_thrown, v2, self.n2.i)
        yield self.p.i + self.n1.i + self.n2.i == 0
        yield self.loss_power == v1 * self.n1.i + v2 * self.n2.i


class _Rectifier(_SwitchingPart, OnePort):
    """Base of ideal diodes, whose curve is two straight lines that meet at the knee.

    The variable `s` parameterises both lines, so Ron and Goff may be zero, as long as no source is
    shorted and no inductor is cut off.
    """

    Vknee = ac.Parameter("V", default=0, min=0, doc="forward voltage at which it begins to conduct")
    s = ac.Variable("V", doc="curve parameter: v − Vknee if it blocks, else the current × 1 Ω")
    off = ac.Discrete("1", start=1, doc="1 while it blocks")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == self.Vknee + self.s * ac.where(self.off, 1, self.Ron / _OHM)
        yield self.i == self.Goff * self.Vknee + self.s * ac.where(self.off, self.Goff, 1 / _OHM)
        yield self.loss_power == self.v * self.i


class IdealDiode(_Rectifier):
    """An ideal diode. It blocks below `Vknee` with i = Goff·v, and conducts above it with Ron.

    `p` is the anode. If the diode cuts off an inductor, as in a rectifier behind a choke, `Goff`
    must be small but not 0.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.off == (self.s <= 0)


class IdealThyristor(_Rectifier):
    """An ideal thyristor: an `IdealDiode` that starts to conduct only while `fire` is above 0.5.

    It then conducts until its current reverses.
    """

    fire = ac.Input("1", doc="above 0.5 to let it begin to conduct")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.off == (self.s <= 0) | (ac.pre(self.off) & (self.fire <= 0.5))
