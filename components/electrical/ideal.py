"""Ideal switches, diodes and thyristors."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared.thermal import Dissipative
from acausal.components.electrical.interfaces import OnePort, Pin

import acausal as ac

_OHM = ac.quantity("1 ohm")


class _Ideal(Dissipative):
    Ron = ac.Parameter("ohm", default=1e-5, min=0, doc="resistance while it conducts")
    Goff = ac.Parameter("S", default=1e-5, min=0, doc="conductance while it blocks")

    def _contact(self, is_closed: ac.Expression, v: ac.Expression, i: ac.Expression) -> Any:
        return ac.where(is_closed, v - self.Ron * i, _OHM * (i - self.Goff * v)) == 0


class IdealSwitch(_Ideal, OnePort):
    """v = Ron·i while the input `closed` is above 0.5, and otherwise i = Goff·v."""

    closed = ac.Input("1", doc="above 0.5 to conduct")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self._contact(self.closed > 0.5, self.v, self.i)
        yield self.loss_power == self.v * self.i


class _Controlled(_Ideal, OnePort):
    control = ac.Input("1", doc="above 0.5 to operate it")

    _closes: bool

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        is_operated = self.control > 0.5
        yield self._contact(is_operated if self._closes else ~is_operated, self.v, self.i)
        yield self.loss_power == self.v * self.i


class IdealClosingSwitch(_Controlled):
    """An `IdealSwitch` that conducts while `control` is above 0.5."""

    _closes = True


class IdealOpeningSwitch(_Controlled):
    """An `IdealSwitch` that conducts unless `control` is above 0.5."""

    _closes = False


class IdealTwoWaySwitch(_Ideal):
    """A commuting switch: it joins `p` to `n2` while `control` is above 0.5, or else to `n1`."""

    p = Pin(doc="common contact")
    n1 = Pin(doc="contact that is closed at rest")
    n2 = Pin(doc="contact that control closes")
    control = ac.Input("1", doc="above 0.5 to choose n2")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        v1, v2, is_thrown = self.n1.v - self.p.v, self.n2.v - self.p.v, self.control > 0.5
        yield self._contact(~is_thrown, v1, self.n1.i)
        yield self._contact(is_thrown, v2, self.n2.i)
        yield self.p.i + self.n1.i + self.n2.i == 0
        yield self.loss_power == v1 * self.n1.i + v2 * self.n2.i


class _Semiconductor(_Ideal, OnePort):
    """Two straight lines that meet at the knee. One parameter runs along both, so either may be
    ideal: Ron and Goff may be zero where no source is shorted and no inductor is cut off."""

    Vknee = ac.Parameter("V", default=0, min=0, doc="forward voltage at which it begins to conduct")
    s = ac.Variable("V", doc="place on the curve: the voltage past the knee, or the current at 1 Ω")
    off = ac.Discrete("1", start=1, doc="1 while it blocks")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == self.Vknee + self.s * ac.where(self.off, 1, self.Ron / _OHM)
        yield self.i == self.Goff * self.Vknee + self.s * ac.where(self.off, self.Goff, 1 / _OHM)
        yield self.loss_power == self.v * self.i


class IdealDiode(_Semiconductor):
    """Blocks below `Vknee` with i = Goff·v, and conducts above it with Ron. `p` is the anode.

    Where it cuts an inductor off, as in a rectifier behind a choke, it needs a small `Goff`, not 0.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.off == (self.s <= 0)


class IdealThyristor(_Semiconductor):
    """An ideal diode that begins to conduct only while `fire` is above 0.5, and then goes on until
    its current reverses."""

    fire = ac.Input("1", doc="above 0.5 to let it begin to conduct")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.off == (self.s <= 0) | (ac.pre(self.off) & (self.fire <= 0.5))
