"""The ground, and the linear parts with two pins."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from acausal.components._electrical import OnePort, Pin, Resistive

import acausal as ac


class Ground(ac.Component):
    """The reference of zero potential."""

    p = Pin()

    def equations(self) -> Iterator[Any]:
        yield self.p.v == 0
        yield ac.stores(0)


class Resistor(Resistive):
    """v = R·(1 + alpha·(T − T_ref))·i, where T is the temperature of the heat port.

    For a negative resistance, use `VariableResistor`.
    """

    _hints: ClassVar = {"R": "A VariableResistor takes a negative R."}

    R = ac.Parameter("ohm", min=0, doc="resistance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient")
    R_actual = ac.Variable("ohm", doc="resistance at the present temperature")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        resistance = self.R * (yield from self._warming())
        yield self.R_actual == resistance
        yield self.v == resistance * self.i
        yield self.loss_power == self.v * self.i


class Conductor(Resistive):
    """i = G·v / (1 + alpha·(T − T_ref)), where T is the temperature of the heat port.

    For a negative conductance, use `VariableConductor`.
    """

    _hints: ClassVar = {"G": "A VariableConductor takes a negative G."}

    G = ac.Parameter("S", min=0, doc="conductance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient of the resistance")
    G_actual = ac.Variable("S", doc="conductance at the present temperature")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        conductance = self.G / (yield from self._warming())
        yield self.G_actual == conductance
        yield self.i == conductance * self.v
        yield self.loss_power == self.v * self.i


class Capacitor(OnePort):
    """i = C·v′."""

    C = ac.Parameter("F", min=0, doc="capacitance")
    v = ac.Variable("V", start=0, doc="voltage from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.i == self.C * ac.der(self.v)
        yield ac.stores(self.C * self.v**2 / 2)


class Inductor(OnePort):
    """v = L·i′."""

    L = ac.Parameter("H", min=0, doc="inductance")
    i = ac.Variable("A", start=0, doc="current from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == self.L * ac.der(self.i)
        yield ac.stores(self.L * self.i**2 / 2)
