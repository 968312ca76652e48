"""Resistors, capacitors and inductors that saturate, or that follow a measured curve."""

from collections.abc import Iterator
from math import pi
from typing import Any

from acausal.components._shared.thermal import Dissipative
from acausal.components.electrical.interfaces import OnePort

import acausal as ac


class TableResistor(Dissipative, OnePort):
    """i = i_of_v(v): a diode, a varistor or a lamp, from its measured curve.

    The curve holds at any temperature. Where it is level or falls, a circuit that imposes the
    current may have no solution, or several. Where v·i is negative, so is `loss_power`.
    """

    i_of_v = ac.Parameter("A", doc="table of the current over the voltage")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.i == self.i_of_v(self.v)
        yield self.loss_power == self.v * self.i


class TableCapacitor(OnePort):
    """i = q′ with q = q_of_v(v), so it conserves charge. The curve must rise; it has no hysteresis.

    Its slope is the small-signal capacitance. By default it starts at v = 0.
    """

    q_of_v = ac.Parameter("C", doc="table of the charge over the voltage")
    v = ac.Variable("V", start=0, doc="voltage from p to n")
    q = ac.Variable("C", doc="charge on the side of p")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        charge = self.q_of_v(self.v)
        yield self.q == charge
        yield self.i == ac.der(charge)  # unlike der(q), this starts where v does
        yield ac.stores(self.v * self.q - self.q_of_v.integral(0, self.v))


class TableInductor(OnePort):
    """v = psi′ with psi = psi_of_i(i), so it conserves flux: a core that saturates.

    The curve must rise; it has no hysteresis. Its slope is the small-signal inductance. By default
    it starts at i = 0.
    """

    psi_of_i = ac.Parameter("Wb", doc="table of the flux linkage over the current")
    i = ac.Variable("A", start=0, doc="current from p to n")
    psi = ac.Variable("Wb", doc="flux linkage")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        flux = self.psi_of_i(self.i)
        yield self.psi == flux
        yield self.v == ac.der(flux)  # unlike der(psi), this starts where i does
        yield ac.stores(self.i * self.psi - self.psi_of_i.integral(0, self.i))


class SaturatingResistor(Dissipative, OnePort):
    """A resistance R for small voltages, whose current levels off at ±Isat: a current limiter.

        i = Isat·tanh(v/(R·Isat)) + Gp·v

    It holds at any temperature. With Gp = 0, the circuit must not impose a current beyond Isat.
    """

    R = ac.Parameter("ohm", min=0, doc="resistance at small voltages, without Gp")
    Isat = ac.Parameter("A", min=0, doc="current at which it saturates")
    Gp = ac.Parameter("S", default=0, min=0, doc="parallel conductance: the slope in saturation")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.i == self.Isat * ac.tanh(self.v / (self.R * self.Isat)) + self.Gp * self.v
        yield self.loss_power == self.v * self.i
        yield ac.require(self.R * self.Isat > 0, "R and Isat must be above 0")


class _Arctangent:
    """An odd curve whose slope falls from `first` to `last`, with the secant `mean` at `at`."""

    def __init__(self, first: Any, mean: Any, last: Any, at: Any) -> None:
        self._last, self._excess = last, first - last
        self._knee = at / _inverse_of_atan_over_x((mean - last) / (first - last))
        self.is_valid = (last < mean) & (mean < first) & (at > 0)

    def __call__(self, x: Any) -> Any:
        return self._last * x + self._excess * self._knee * ac.atan(x / self._knee)

    def slope(self, x: Any) -> Any:
        return self._last + self._excess / (1 + (x / self._knee) ** 2)

    def secant(self, x: Any) -> Any:
        is_small = abs(x) < 1e-8 * self._knee
        return ac.no_event(ac.where(is_small, self._last + self._excess, self(x) / x))

    def energy(self, x: Any) -> Any:
        """The integral of x·slope(x) from 0."""
        bent = self._excess * self._knee**2 * ac.log1p((x / self._knee) ** 2)
        return (self._last * x**2 + bent) / 2


def _inverse_of_atan_over_x(ratio: Any) -> Any:
    """The x > 0 with atan(x) = ratio·x, as an expression, so that it follows changed parameters.

    atan(x) ≈ 8x/(3 + √(25 + (16x/π)²)) gives it within 2 %, and Newton's method to rounding.
    """
    x = pi / 16 * ac.sqrt((8 / ratio - 3) ** 2 - 25)
    for _ in range(3):
        x = x - (ac.atan(x) - ratio * x) / (1 / (1 + x**2) - ratio)
    return x


class SaturatingInductor(OnePort):
    """An inductor whose core saturates, without hysteresis or loss.

        v = Psi′
        Psi = Linf·i + (Lzer − Linf)·I0·atan(i/I0)

    I0 is such that Psi = Lnom·Inom at the current Inom. It needs Linf < Lnom < Lzer.
    """

    Inom = ac.Parameter("A", min=0, doc="nominal current")
    Lnom = ac.Parameter("H", min=0, doc="Psi/i at the nominal current")
    Lzer = ac.Parameter("H", default=2 * Lnom, min=0, doc="inductance at small currents")
    Linf = ac.Parameter("H", default=Lnom / 2, min=0, doc="inductance at large currents")
    i = ac.Variable("A", start=0, doc="current from p to n")
    Psi = ac.Variable("Wb", doc="flux linkage")
    Lact = ac.Variable("H", doc="Psi/i at the present current")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        flux = _Arctangent(self.Lzer, self.Lnom, self.Linf, self.Inom)
        yield self.Psi == flux(self.i)
        yield self.Lact == flux.secant(self.i)
        yield self.v == flux.slope(self.i) * ac.der(self.i)
        yield ac.stores(flux.energy(self.i))
        yield ac.require(flux.is_valid, "choose Linf < Lnom < Lzer and Inom > 0")


class SaturatingCapacitor(OnePort):
    """A capacitor that loses capacitance under bias, as ceramics do, without hysteresis or loss.

        i = Q′
        Q = Cinf·v + (Czer − Cinf)·V0·atan(v/V0)

    V0 is such that Q = Cnom·Vnom at the voltage Vnom. It needs Cinf < Cnom < Czer.
    """

    Vnom = ac.Parameter("V", min=0, doc="nominal voltage")
    Cnom = ac.Parameter("F", min=0, doc="Q/v at the nominal voltage")
    Czer = ac.Parameter("F", default=2 * Cnom, min=0, doc="capacitance at small voltages")
    Cinf = ac.Parameter("F", default=Cnom / 2, min=0, doc="capacitance at large voltages")
    v = ac.Variable("V", start=0, doc="voltage from p to n")
    Q = ac.Variable("C", doc="charge on the side of p")
    Cact = ac.Variable("F", doc="Q/v at the present voltage")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        charge = _Arctangent(self.Czer, self.Cnom, self.Cinf, self.Vnom)
        yield charge(self.v) == self.Q
        yield self.Cact == charge.secant(self.v)
        yield self.i == charge.slope(self.v) * ac.der(self.v)
        yield ac.stores(charge.energy(self.v))
        yield ac.require(charge.is_valid, "choose Cinf < Cnom < Czer and Vnom > 0")
