"""The converter between a circuit and straight motion."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from acausal.components._electrical import OnePort
from acausal.components._translational import Supported

import acausal as ac


class TranslationalEMF(Supported, OnePort):
    """A lossless linear motor or generator: v = k·vel, and the force k·i drives the flange.

    `k` does not depend on the position, as for a coil that stays within a uniform field.
    """

    k = ac.Parameter("N/A", doc="force and back-EMF constant")
    vel = ac.Variable("m/s", doc="speed of the flange against the support")
    f = ac.Variable("N", doc="force that it takes from the flange: −f_electrical")
    f_electrical = ac.Variable("N", doc="force with which it drives what is connected")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.vel == ac.der(self.s)
        yield self.v == self.k * self.vel
        yield self.f_electrical == self.k * self.i
        yield self.f == -self.f_electrical
        yield self.flange.f == self.f
        yield ac.stores(0)
