"""Three-phase machines in space vectors (Park, 1929).

The transforms keep amplitudes, so the length of a vector is the peak value of a phase. The defaults
are those of the Modelica Standard Library.
"""

from collections.abc import Iterator
from math import pi, sqrt
from typing import Any, ClassVar

from acausal.components._shared.mechanisms import rotate, rotate_90
from acausal.components._shared.thermal import HeatPort
from acausal.components.electrical.interfaces import Pin
from acausal.components.machines.interfaces import Machine

import acausal as ac


def _to_space_vector(phases: Any) -> Any:
    """Return the two components of the phases' space vector, and their zero-sequence value."""
    a, b, c = phases
    return ac.vector((2 * a - b - c) / 3, (b - c) / sqrt(3), (a + b + c) / 3)


def _to_phases(x: Any, y: Any, zero: Any) -> Any:
    return ac.vector(zero + x, zero - (x - sqrt(3) * y) / 2, zero - (x + sqrt(3) * y) / 2)


class _ACMachine(Machine):
    """Base of three-phase machines. A subclass declares `Lszero`, and adds the rotor."""

    plug_sp = [Pin(doc="start of a phase winding") for _ in range(3)]  # noqa: RUF012
    plug_sn = [Pin(doc="end of a phase winding") for _ in range(3)]  # noqa: RUF012
    Jr = 0.29
    p = ac.Parameter("1", default=2, min=1, doc="number of pole pairs")
    fs_nominal = ac.Parameter("Hz", default=50, min=0, doc="rated frequency")
    Rs = ac.Parameter("ohm", default=0.03, min=0, doc="resistance of a phase at T_ref")
    alpha20s = ac.Parameter("1/K", default=0, doc="temperature coefficient of Rs at 20 °C")
    alpha20r = ac.Parameter("1/K", default=0, doc="temperature coefficient of the cage at 20 °C")
    Ts_operational = ac.Parameter(
        "K", default=Machine.T_ref, min=0, doc="temperature while the heat port is unconnected"
    )
    heat_port = HeatPort(unconnected={"T": Ts_operational}, doc="outlet of the heat loss")
    Gc = ac.Parameter("S", default=0, min=0, doc="core-loss conductance of a phase, behind Rs")
    vs = ac.Variable("V", shape=3, doc="voltages of the phases")
    is_ = ac.Variable("A", shape=3, doc="currents of the phases, into plug_sp")
    vi = ac.Variable("V", shape=2, doc="voltage behind Rs, in the frame of the stator")
    i_0_s = ac.Variable("A", start=0, doc="zero-sequence current")
    loss_power_stator_winding = ac.Variable("W", doc="loss in the stator's copper")
    loss_power_rotor_winding = ac.Variable("W", doc="loss in the cage")

    _hints: ClassVar = {
        **dict.fromkeys(["Ts_ref", "Tr_ref"], "Give T_ref, which holds for all windings."),
        "Tr_operational": "Give Ts_operational, which holds for all windings.",
    }

    def _apply_stator(self, current: Any) -> Iterator[Any]:
        """Yield the stator's equations, for the `current` that makes the field, in its frame."""
        R = yield from self._compute_resistance(self.Rs, "alpha20s")
        for k, (start, end) in enumerate(zip(self.plug_sp, self.plug_sn, strict=True)):
            yield self.vs[k] == start.v - end.v
            yield start.i == self.is_[k]
            yield end.i == -self.is_[k]
        v, total = _to_space_vector(self.vs), current + self.Gc * self.vi
        yield self.is_ == _to_phases(total[0], total[1], self.i_0_s)
        yield v[:2] == R * total + self.vi
        yield v[2] == R * self.i_0_s + self.Lszero * ac.der(self.i_0_s)
        yield self.loss_power_stator_winding == R * ac.dot(self.is_, self.is_)
        yield self.loss_power_core == 1.5 * self.Gc * ac.dot(self.vi, self.vi)
        copper = self.loss_power_stator_winding + self.loss_power_rotor_winding
        yield self.loss_power == copper + self.loss_power_core + self.loss_power_friction
        yield ac.stores(3 * self.Lszero * self.i_0_s**2 / 2)


def _to_inductance(ohms: float) -> Any:
    """Return the inductance that has this reactance at the rated frequency."""
    return ohms * ac.quantity("1 ohm") / (2 * pi * _ACMachine.fs_nominal)


_COUPLING = sqrt(1 - 0.0667)  # from the total leakage factor of the default machine


class IM_SquirrelCage(_ACMachine):
    """A three-phase squirrel-cage induction machine, with rotor inertia.

    Its parameters are those of the equivalent circuit of one phase, referred to the stator. With
    space vectors in the frame of the stator:

        vs = Rs·is + dΨs/dt,             Ψs = Lssigma·is + Lm·(is + ir)
        0 = Rr·ir + dΨr/dt − j·p·w·Ψr,   Ψr = Lrsigma·ir + Lm·(is + ir)
        tau_electrical = 3/2·p·Lm·(ir × is)

    Phase k lies between `plug_sp[k]` and `plug_sn[k]`. Join the three `plug_sn` for a star, or each
    to the next `plug_sp` for a delta. The sequence 0, 1, 2 turns it forward. The friction torque is
    (d + d_windage·|w|)·w.

    The core loss is that of eddy currents: a conductance `Gc` between `Rs` and `Lssigma`. All
    losses leave through `heat_port`, which sets the temperature of both windings. There is no
    saturation, skin effect or harmonic of the field.
    """

    Lssigma = ac.Parameter(
        "H", default=_to_inductance(3 - 3 * _COUPLING), min=0, doc="stator leakage inductance"
    )
    Lszero = ac.Parameter("H", default=Lssigma, min=0, doc="zero-sequence inductance")
    Lm = ac.Parameter("H", default=_to_inductance(3 * _COUPLING), min=0, doc="main inductance")
    Lrsigma = ac.Parameter(
        "H", default=_to_inductance(3 - 3 * _COUPLING), min=0, doc="rotor leakage inductance"
    )
    Rr = ac.Parameter("ohm", default=0.04, min=0, doc="rotor resistance at T_ref")
    idq_ss = ac.Variable("A", shape=2, start=0, doc="stator current in the frame of the stator")
    idq_rs = ac.Variable("A", shape=2, start=0, doc="rotor current in the frame of the stator")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        stator, rotor = self.idq_ss, self.idq_rs
        R = yield from self._compute_resistance(self.Rr, "alpha20r")
        psi_s, psi_r = self._compute_fluxes(stator, rotor)
        rate_s, rate_r = self._compute_fluxes(ac.der(stator), ac.der(rotor))
        yield from self._apply_stator(stator)
        yield self.vi == rate_s
        yield R * rotor + rate_r == self.p * self.w_mechanical * rotate_90(psi_r)
        yield self.tau_electrical == 1.5 * self.p * self.Lm * ac.dot(rotate_90(rotor), stator)
        yield self.loss_power_rotor_winding == 1.5 * R * ac.dot(rotor, rotor)
        yield ac.stores(0.75 * (ac.dot(psi_s, stator) + ac.dot(psi_r, rotor)))

    def _compute_fluxes(self, stator: Any, rotor: Any) -> tuple[Any, Any]:
        main = self.Lm * (stator + rotor)
        return self.Lssigma * stator + main, self.Lrsigma * rotor + main


class SM_PermanentMagnet(_ACMachine):
    """A three-phase permanent-magnet synchronous machine, with rotor inertia.

    As in the Modelica Standard Library it has a damper cage: for a servo or traction motor, give
    `use_damper_cage=False`. With w = p·w_mechanical, in the frame of the rotor:

        vd = Rs·id + dΨd/dt − w·Ψq,   Ψd = Lssigma·id + Lmd·(id + ird) + psi_m
        vq = Rs·iq + dΨq/dt + w·Ψd,   Ψq = Lssigma·iq + Lmq·(iq + irq)
        tau_electrical = 3/2·p·(Ψd·iq − Ψq·id)

    So a data sheet's Ld is Lssigma + Lmd. Give `psi_m`, or `Vs_open_circuit`. The magnets' axis d
    lies on phase 0 at phi_mechanical = 0. For pins, friction and core loss see `IM_SquirrelCage`.

    All losses leave through `heat_port`, which sets the temperature of the windings and the
    magnets. There is no saturation or cogging, and the back-EMF is a sine.
    """

    use_damper_cage = ac.Option(default=True, doc="whether the rotor has a cage")
    Vs_open_circuit = ac.Parameter(
        "V", default=112.3, min=0, doc="RMS voltage of an open phase at fs_nominal"
    )
    psi_m = ac.Parameter(
        "Wb",
        default=sqrt(2) * Vs_open_circuit / (2 * pi * _ACMachine.fs_nominal),
        min=0,
        doc="peak flux linkage of the magnets with a phase, at T_ref",
    )
    alpha_Br = ac.Parameter("1/K", default=0, doc="temperature coefficient of psi_m")
    Lssigma = ac.Parameter("H", default=_to_inductance(0.1), min=0, doc="leakage inductance")
    Lszero = ac.Parameter("H", default=Lssigma, min=0, doc="zero-sequence inductance")
    Lmd = ac.Parameter("H", default=_to_inductance(0.3), min=0, doc="main inductance along d")
    Lmq = ac.Parameter("H", default=_to_inductance(0.3), min=0, doc="main inductance along q")
    Lrsigmad = ac.Parameter("H", default=_to_inductance(0.05), min=0, doc="cage leakage along d")
    Lrsigmaq = ac.Parameter("H", default=Lrsigmad, min=0, doc="cage leakage along q")
    Rrd = ac.Parameter("ohm", default=0.04, min=0, doc="cage resistance along d, at T_ref")
    Rrq = ac.Parameter("ohm", default=Rrd, min=0, doc="cage resistance along q, at T_ref")
    # The angle must stay a state, since currents in the rotor's frame do not determine it.
    phi_mechanical = ac.Variable(
        "rad", start=0, state="prefer", doc="angle of the rotor relative to the stator"
    )
    idq_sr = ac.Variable("A", shape=2, start=0, doc="stator currents id and iq")
    idq_dr = ac.Variable("A", shape=2, start=0, doc="cage currents ird and irq")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        stator, cage, angle = self.idq_sr, self.idq_dr, self.p * self.phi_mechanical
        psi_s, psi_r = self._compute_fluxes(stator, cage)
        rate_s, rate_r = self._compute_fluxes(ac.der(stator), ac.der(cage))
        # The magnets warm up so slowly that the voltage which this induces is neglected.
        magnets = self.psi_m * (yield from self._compute_warming("alpha_Br", "the magnets' flux"))
        turning = rotate_90(psi_s + ac.vector(magnets, 0))
        R = yield from self._compute_resistance(ac.vector(self.Rrd, self.Rrq), "alpha20r")
        yield from self._apply_stator(rotate(stator, angle))
        yield rotate(self.vi, -angle) == rate_s + self.p * self.w_mechanical * turning
        yield (R * cage + rate_r if self.use_damper_cage else cage) == 0
        yield self.tau_electrical == 1.5 * self.p * ac.dot(turning, stator)
        yield self.loss_power_rotor_winding == 1.5 * ac.dot(R * cage, cage)
        yield ac.stores(0.75 * (ac.dot(psi_s, stator) + ac.dot(psi_r, cage)))

    def _compute_fluxes(self, stator: Any, cage: Any) -> tuple[Any, Any]:
        """Return the flux linkages of the stator and the cage, without those of the magnets."""
        main = ac.vector(self.Lmd, self.Lmq) * (stator + cage)
        return self.Lssigma * stator + main, ac.vector(self.Lrsigmad, self.Lrsigmaq) * cage + main
