"""Ideal sensors of potential, voltage, current and power."""

from collections.abc import Iterator
from typing import Any

from acausal.components.electrical.interfaces import OnePort, Pin

import acausal as ac


class PotentialSensor(ac.Component):
    """y is the potential of `p`. It draws no current."""

    p = Pin()
    y = ac.Output("V", doc="potential of p")

    def equations(self) -> Iterator[Any]:
        yield self.y == self.p.v
        yield self.p.i == 0


class VoltageSensor(OnePort):
    """y is the voltage from `p` to `n`. It draws no current."""

    y = ac.Output("V", doc="voltage from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.v
        yield self.i == 0


class CurrentSensor(OnePort):
    """y is the current from `p` to `n`. It drops no voltage."""

    y = ac.Output("A", doc="current from p to n")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.i
        yield self.v == 0


class PowerSensor(ac.Component):
    """y is the current from `pc` to `nc` times the voltage from `pv` to `nv`."""

    pc = Pin(doc="the measured current enters here")
    nc = Pin(doc="the measured current leaves here")
    pv = Pin(doc="positive side of the measured voltage")
    nv = Pin(doc="negative side of the measured voltage")
    y = ac.Output("W", doc="power")

    def equations(self) -> Iterator[Any]:
        yield self.pc.v == self.nc.v
        yield self.pc.i + self.nc.i == 0
        yield self.pv.i == 0
        yield self.nv.i == 0
        yield self.y == (self.pv.v - self.nv.v) * self.pc.i
