"""Resistors, capacitors and inductors that saturate, or that follow a measured curve."""

from collections.abc import Iterator
from math import pi
from typing import Any

from acausal.components._shared.thermal import Dissipative
from acausal.components.electrical.interfaces import OnePort

import acausal as ac


class TableResistor(Dissipative, OnePort):
    """A nonlinear resistor from a measured curve, such as a varistor or a lamp. i = i_of_v(v).

    The curve holds at any temperature. Where it is flat or falls, a circuit that imposes the
    current may have no solution, or several. Where v·i is negative, so is `loss_power`.
    """

    i_of_v = ac.Parameter("A", doc="table of the current over the voltage")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.i == self.i_of_v(self.v)
        yield self.loss_power == self.v * self.i


class TableCapacitor(OnePort):
    """A nonlinear capacitor from a curve of its charge. i = dq/dt, with q = q_of_v(v).

    It conserves charge and has no hysteresis. The curve must rise, and its slope is the
    small-signal capacitance. By default it starts at v = 0.
    """

    q_of_v = ac.Parameter("C", doc="table of the charge over the voltage")
    v = ac.Variable("V", start=0, doc="voltage from p to n")
    q = ac.Variable("C", doc="charge on the side of p")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        charge = self.q_of_v(self.v)
        yield self.q == charge
        yield self.i == ac.der(charge)  # der(q) would make q the state, and ignore v's start
        yield ac.stores(self.v * self.q - self.q_of_v.integral(0, self.v))


class TableInductor(OnePort):
    """A nonlinear inductor from a curve of its flux. v = dpsi/dt, with psi = psi_of_i(i).

    Use it for a core that saturates. It conserves flux and has no hysteresis. The curve must rise,
    and its slope is the small-signal inductance. By default it starts at i = 0.
    """

    psi_of_i = ac.Parameter("Wb", doc="table of the flux linkage over the current")
    i = ac.Variable("A", start=0, doc="current from p to n")
    psi = ac.Variable("Wb", doc="flux linkage")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        flux = self.psi_of_i(self.i)
        yield self.psi == flux
        yield self.v == ac.der(flux)  # der(psi) would make psi the state, and ignore i's start
        yield ac.stores(self.i * self.psi - self.psi_of_i.integral(0, self.i))


class SaturatingResistor(Dissipative, OnePort):
    """A current limiter: a resistance R at small voltages, whose current saturates at ±Isat.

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


class _ArctangentCurve:
    """A saturation curve: an arctangent plus a straight line through the origin.

    Its slope falls from `first` at 0 to `last` at infinity. At x = `at`, its value is mean·x.
    """

    def __init__(self, first: Any, mean: Any, last: Any, at: Any) -> None:
        self._last, self._excess = last, first - last
        self._knee = at / _solve_atan_ratio((mean - last) / (first - last))
        self.is_valid = (last < mean) & (mean < first) & (at > 0)

    def __call__(self, x: Any) -> Any:
        return self._last * x + self._excess * self._knee * ac.atan(x / self._knee)

    def compute_slope(self, x: Any) -> Any:
        return self._last + self._excess / (1 + (x / self._knee) ** 2)

    def compute_secant(self, x: Any) -> Any:
        is_small = abs(x) < 1e-8 * self._knee
        return ac.no_event(ac.where(is_small, self._last + self._excess, self(x) / x))

    def compute_energy(self, x: Any) -> Any:
        """Return the integral of x·slope(x) from 0."""
        nonlinear = self._excess * self._knee**2 * ac.log1p((x / self._knee) ** 2)
        return (self._last * x**2 + nonlinear) / 2


def _solve_atan_ratio(ratio: Any) -> Any:
    """Solve atan(x) = ratio·x for x > 0, as an expression that follows changes of parameters.

    The approximation atan(x) ≈ 8x/(3 + √(25 + (16x/π)²)) gives x within 2 %, and three Newton steps
    refine it to rounding error.
    """
    x = pi / 16 * ac.sqrt((8 / ratio - 3) ** 2 - 25)
    for _ in range(3):
        x = x - (ac.atan(x) - ratio * x) / (1 / (1 + x**2) - ratio)
    return x


class SaturatingInductor(OnePort):
    """An inductor whose core saturates, without hysteresis or loss.

        v = dPsi/dt
        Psi = Linf·i + (Lzer − Linf)·I0·atan(i/I0)

    I0 is chosen so that Psi = Lnom·Inom at the current Inom. It needs Linf < Lnom < Lzer.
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
        flux = _ArctangentCurve(self.Lzer, self.Lnom, self.Linf, self.Inom)
        yield self.Psi == flux(self.i)
        yield self.Lact == flux.compute_secant(self.i)
        yield self.v == flux.compute_slope(self.i) * ac.der(self.i)
        yield ac.stores(flux.compute_energy(self.i))
        yield ac.require(flux.is_valid, "choose Linf < Lnom < Lzer and Inom > 0")


class SaturatingCapacitor(OnePort):
    """A capacitor that loses capacitance under bias, as ceramics do. It has no hysteresis or loss.

        i = dQ/dt
        Q = Cinf·v + (Czer − Cinf)·V0·atan(v/V0)

    V0 is chosen so that Q = Cnom·Vnom at the voltage Vnom. It needs Cinf < Cnom < Czer.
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
        charge = _ArctangentCurve(self.Czer, self.Cnom, self.Cinf, self.Vnom)
        yield charge(self.v) == self.Q
        yield self.Cact == charge.compute_secant(self.v)
        yield self.i == charge.compute_slope(self.v) * ac.der(self.v)
        yield ac.stores(charge.compute_energy(self.v))
        yield ac.require(charge.is_valid, "choose Cinf < Cnom < Czer and Vnom > 0")
