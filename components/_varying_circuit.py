"""Resistors, capacitors and inductors that follow an input, or that saturate."""

from __future__ import annotations

from collections.abc import Iterator
from math import pi
from typing import Any

from acausal.components._electrical import OnePort, Resistive
from acausal.components.thermal import Dissipative

import acausal as ac


class VariableResistor(Resistive):
    """v = R·(1 + alpha·(T − T_ref))·i, where `R` is an input and T the heat port's temperature.

    R may be negative, and may pass through 0 if the circuit then limits the current.
    """

    R = ac.Input("ohm", doc="resistance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient")
    R_actual = ac.Variable("ohm", doc="resistance at the present temperature")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        resistance = self.R * (yield from self._warming())
        yield self.R_actual == resistance
        yield self.v == resistance * self.i
        yield self.loss_power == self.v * self.i


class VariableConductor(Resistive):
    """i = G·v / (1 + alpha·(T − T_ref)), where `G` is an input and T the heat port's temperature.

    G may be negative, and may pass through 0 if the circuit then sets the voltage.
    """

    G = ac.Input("S", doc="conductance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient of the resistance")
    G_actual = ac.Variable("S", doc="conductance at the present temperature")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        conductance = self.G / (yield from self._warming())
        yield self.G_actual == conductance
        yield self.i == conductance * self.v
        yield self.loss_power == self.v * self.i


class VariableCapacitor(OnePort):
    """i = Q′ with Q = max(C, Cmin)·v, where `C` is an input. A jump of C keeps the charge.

    The work that changes C counts as supplied from outside the model.
    """

    C = ac.Input("F", doc="capacitance")
    Cmin = ac.Parameter("F", default=1e-18, min=0, doc="least capacitance, so that C may reach 0")
    Q = ac.Variable("C", start=0, state="prefer", doc="charge on the side of p")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.maximum(self.C, self.Cmin) * self.v == self.Q
        yield self.i == ac.der(self.Q)
        yield ac.stores(self.Q * self.v / 2)
        yield ac.supplies()
        yield ac.require(self.C >= 0, "its input C is negative; keep it at 0 or above")


class VariableInductor(OnePort):
    """v = Psi′ with Psi = max(L, Lmin)·i, where `L` is an input. A jump of L keeps the flux.

    The work that changes L counts as supplied from outside the model.
    """

    L = ac.Input("H", doc="inductance")
    Lmin = ac.Parameter("H", default=1e-15, min=0, doc="least inductance, so that L may reach 0")
    Psi = ac.Variable("Wb", start=0, state="prefer", doc="flux linkage")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.Psi == ac.maximum(self.L, self.Lmin) * self.i
        yield self.v == ac.der(self.Psi)
        yield ac.stores(self.Psi * self.i / 2)
        yield ac.supplies()
        yield ac.require(self.L >= 0, "its input L is negative; keep it at 0 or above")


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
