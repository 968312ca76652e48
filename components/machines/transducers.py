"""Linear actuators, and the thermoelectric module."""

from collections.abc import Iterator
from typing import Any

from acausal.components._shared import translational as tr
from acausal.components._shared.thermal import Dissipative, HeatPort
from acausal.components.electrical.interfaces import OnePort
from acausal.components.magnetic.interfaces import MU_0

import acausal as ac


class _Actuator(tr.Supported, Dissipative, OnePort):
    """Base of coils that push a flange against their housing."""

    R = ac.Parameter("ohm", min=0, doc="resistance at T_ref")
    alpha = ac.Parameter("1/K", default=0, doc="temperature coefficient of R")
    i = ac.Variable("A", start=0, state="prefer", doc="current from p to n")
    f = ac.Variable("N", doc="force on the connected parts, towards positive s")

    def _apply_coil(self, induced: Any) -> Iterator[Any]:
        """Yield the equations of the flange and the coil, given the `induced` voltage."""
        R = self.R * (yield from self._compute_warming("alpha", "R"))
        yield self.flange.f == -self.f
        yield self.v == R * self.i + induced
        yield self.loss_power == R * self.i**2


class VoiceCoil(_Actuator):
    """A coil that moves in a magnet's field. A positive current pushes towards positive `s`.

        v = R·i + L·di/dt + k·ds/dt,  f = k·i

    A table for `k` describes the coil leaving the field. The inductance is constant. It has no
    mass, suspension or stops, so connect those to `flange`.
    """

    L = ac.Parameter("H", min=0, doc="inductance")
    k = ac.Parameter("N/A", doc="force factor B·l: a number, or a table over s")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        k = self.k(self.s)
        yield from self._apply_coil(self.L * ac.der(self.i) + k * ac.der(self.s))
        yield self.f == k * self.i
        yield ac.stores(self.L * self.i**2 / 2)


class Solenoid(_Actuator):
    """An electromagnet. A current of either sign pulls the armature in, and closes the gap l0 + s.

        v = R·i + d(L·i)/dt,  f = i²/2·dL/ds,  L = L_leak + μ0·N²·area/(l0 + s + l_iron)

    The armature moves towards negative `s`. It has no mass, spring or stops, so connect those to
    `flange`. For saturation, fringing or eddy currents, build the circuit from the parts of
    `magnetic`.
    """

    N = ac.Parameter("1", min=0, doc="number of turns")
    area = ac.Parameter("m^2", min=0, doc="area of the pole face")
    l0 = ac.Parameter("m", default=0, doc="gap at s = 0")
    l_iron = ac.Parameter("m", min=0, doc="length of air with the reluctance of the closed circuit")
    L_leak = ac.Parameter("H", default=0, min=0, doc="inductance of the flux that misses the gap")
    L = ac.Variable("H", doc="inductance at the present gap")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        path = self.l0 + self.s + self.l_iron
        main = MU_0 * self.N**2 * self.area / path
        yield self.L == self.L_leak + main  # noqa: SIM300
        yield from self._apply_coil(self.L * ac.der(self.i) - main / path * ac.der(self.s) * self.i)
        yield self.f == -main / path * self.i**2 / 2
        yield ac.stores(self.L * self.i**2 / 2)
        yield ac.require(self.l_iron > 0, "l_iron must be above 0, or the closed gap has no limit")
        yield ac.require(
            self.l0 + self.s >= -ac.quantity("1 nm"),
            "the gap is negative; limit the travel with a HardStop",
        )


class Peltier(OnePort):
    """A thermoelectric module. A positive current pumps heat from `port_a` to `port_b`.

        v = R·i + S·(Tb − Ta)
        port_a.Q_flow = S·Ta·i − R·i²/2 − G·(Tb − Ta)
        port_b.Q_flow = −port_a.Q_flow − v·i

    It also works as a generator. Its properties are constant, and it stores no heat. From a data
    sheet's limits at the hot-side temperature Th: S = V_max/Th, R = S·(Th − dT_max)/I_max and
    G = R·I_max²/(2·dT_max).
    """

    port_a = HeatPort(doc="the side that a positive current cools")
    port_b = HeatPort(doc="the side that a positive current heats")
    S = ac.Parameter("V/K", doc="Seebeck coefficient of the whole module")
    R = ac.Parameter("ohm", min=0, doc="electrical resistance")
    G = ac.Parameter("W/K", min=0, doc="thermal conductance without current")
    dT = ac.Variable("K", difference=True, doc="port_a.T − port_b.T")
    loss_power = ac.Variable("W", doc="Joule heat, of which each side gets half")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        a, b = self.port_a, self.port_b
        yield self.dT == a.T - b.T
        yield self.v == self.R * self.i - self.S * self.dT
        yield self.loss_power == self.R * self.i**2
        yield a.Q_flow == self.S * a.T * self.i + self.G * self.dT - self.loss_power / 2
        yield b.Q_flow == -self.S * b.T * self.i - self.G * self.dT - self.loss_power / 2
        yield ac.dissipates(self.loss_power)
