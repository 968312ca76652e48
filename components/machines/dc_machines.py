"""DC machines with a commutator. The defaults are those of the Modelica Standard Library."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

from acausal.components._shared.thermal import HeatPort
from acausal.components.electrical.interfaces import Pin
from acausal.components.machines.interfaces import Machine, scale_resistance

import acausal as ac


class _Inductance(ac.Component):
    """A holder for the armature current under its Modelica name, `la.i`."""

    i = ac.Input("A", doc="current")


class _DCMachine(Machine):
    pin_ap = Pin(doc="positive end of the armature")
    pin_an = Pin(doc="negative end of the armature")
    Jr = 0.15
    Ra = ac.Parameter("ohm", default=0.05, min=0, doc="armature resistance at T_ref")
    La = ac.Parameter("H", default=0.0015, min=0, doc="armature inductance")
    alpha20a = ac.Parameter("1/K", default=0, doc="temperature coefficient of Ra at 20 °C")
    Va_nominal = ac.Parameter("V", default=100, min=0, doc="rated voltage")
    Ia_nominal = ac.Parameter("A", default=100, doc="rated current; negative for a generator")
    w_nominal = ac.Parameter("rad/s", default=1425 * math.pi / 30, min=0, doc="rated speed")
    Ta_nominal = ac.Parameter("K", default=Machine.T_ref, min=0, doc="rated winding temperature")
    Ta_operational = ac.Parameter(
        "K", default=Machine.T_ref, min=0, doc="temperature while the heat port is unconnected"
    )
    heat_port = HeatPort(unconnected={"T": Ta_operational}, doc="outlet of the heat loss")
    V_brush = ac.Parameter("V", default=0, min=0, doc="voltage drop of both brushes together")
    Gc = ac.Parameter("S", default=0, min=0, doc="core loss over the square of the induced voltage")
    va = ac.Variable("V", doc="voltage from pin_ap to pin_an")
    ia = ac.Variable("A", start=0, doc="armature current; also la.i")
    vi = ac.Variable("V", doc="induced voltage")
    loss_power_armature = ac.Variable("W", doc="loss in the armature winding")
    loss_power_brush = ac.Variable("W", doc="loss in the brushes")

    _hints: ClassVar = {
        **dict.fromkeys(["Ta_ref", "Te_ref"], "Give T_ref, which holds for all windings."),
        "Te_operational": "Give Ta_operational, which holds for all windings.",
    }

    def build(self) -> None:
        self.la = _Inductance(i=self.ia)

    def _apply_armature(self, k: Any, field_loss: Any = 0, field_current: Any = 0) -> Iterator[Any]:
        """Yield the armature's equations, for the torque constant `k`.

        `field_current` is the current of a shunt winding, which also flows through the armature's
        pins.
        """
        ia, vi = self.ia, self.vi
        R = yield from self._compute_resistance(self.Ra, "alpha20a")
        brushes = self.V_brush * ac.clip(100 * ia / abs(self.Ia_nominal), -1, 1)
        yield self.va == self.pin_ap.v - self.pin_an.v
        yield self.pin_ap.i == ia + field_current
        yield self.pin_an.i == -self.pin_ap.i
        yield self.va == R * ia + self.La * ac.der(ia) + brushes + vi
        yield vi == k * self.w_mechanical
        yield self.tau_electrical == k * (ia - self.Gc * vi)
        yield self.loss_power_armature == R * ia**2
        yield self.loss_power_brush == brushes * ia
        yield self.loss_power_core == self.Gc * vi**2
        electrical = self.loss_power_armature + self.loss_power_brush + field_loss
        yield self.loss_power == electrical + self.loss_power_core + self.loss_power_friction
        yield ac.stores(self.La * ia**2 / 2)
        yield ac.require(self.Ia_nominal != 0, "Ia_nominal must not be 0")


def _compute_rated_k(series_resistance: Any = 0) -> Any:
    """Return the induced voltage over the speed at the rated point, in terms of the parameters."""
    rated = _DCMachine
    R = scale_resistance(rated.Ta_nominal, rated.Ra, rated.T_ref, rated.alpha20a)
    drop = (R + series_resistance) * rated.Ia_nominal + rated.V_brush * ac.sign(rated.Ia_nominal)
    return (rated.Va_nominal - drop) / rated.w_nominal


_TOO_LOW = "must be above 0: give it, or a Va_nominal above the voltage drop at Ia_nominal"


class DC_PermanentMagnet(_DCMachine):
    """A permanent-magnet DC machine with rotor inertia. A positive current drives it forward.

        va = Ra·ia + La·d(ia)/dt + V_brush·sign(ia) + vi,  vi = k·w_mechanical
        tau_electrical = k·(ia − Gc·vi)

    Give `k`, or the rated point from which it follows. In the second case, a change of `Ra` changes
    `k` too. The brushes' drop is linear below 1 % of `Ia_nominal`. The friction torque is
    (d + d_windage·|w|)·w. For sticking, add a `rotational.Friction`.

    All losses leave through `heat_port`, which sets the temperature of the winding and the magnets.
    There is no saturation, armature reaction or torque ripple.
    """

    k = ac.Parameter(
        "N*m/A", default=_compute_rated_k(), doc="torque and back-EMF constant at T_ref"
    )
    alpha_Br = ac.Parameter("1/K", default=0, doc="temperature coefficient of the magnets' flux")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield ac.require(self.k > 0, f"k {_TOO_LOW}")
        strength = yield from self._compute_warming("alpha_Br", "the magnets' flux")
        yield from self._apply_armature(self.k * strength)


class _WoundField(_DCMachine):
    """Base of machines with a field winding. A subclass declares `Re`, `Le` and `Lae`."""

    alpha20e = ac.Parameter("1/K", default=0, doc="temperature coefficient of Re at 20 °C")
    ve = ac.Variable("V", doc="voltage of the field winding")
    ie = ac.Variable("A", start=0, doc="current of the field winding")
    loss_power_excitation = ac.Variable("W", doc="loss in the field winding")

    def _apply_windings(self, field_current: Any = 0) -> Iterator[Any]:
        R = yield from self._compute_resistance(self.Re, "alpha20e")
        yield ac.require(self.Lae > 0, f"Lae {_TOO_LOW}")
        yield self.ve == R * self.ie + self.Le * ac.der(self.ie)
        yield self.loss_power_excitation == R * self.ie**2
        yield ac.stores(self.Le * self.ie**2 / 2)
        yield from self._apply_armature(
            self.Lae * self.ie, self.loss_power_excitation, field_current
        )


class _FieldWithPins(_WoundField):
    pin_ep = Pin(doc="positive end of the field winding")
    pin_en = Pin(doc="negative end of the field winding")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.ve == self.pin_ep.v - self.pin_en.v
        yield self.pin_ep.i == self.ie
        yield self.pin_en.i == -self.ie
        yield from self._apply_windings()


class _HighResistanceField(_WoundField):
    """Base of machines whose field winding has many turns and a small current."""

    Re = ac.Parameter("ohm", default=100, min=0, doc="field resistance at T_ref")
    Le = ac.Parameter("H", default=1, min=0, doc="field inductance")
    Ie_nominal = ac.Parameter("A", default=1, min=0, doc="rated field current")
    Lae = ac.Parameter("H", default=_compute_rated_k() / Ie_nominal, doc="torque over ie·ia")


class DC_ElectricalExcited(_FieldWithPins, _HighResistanceField):
    """A DC machine with a separate field winding. It is a `DC_PermanentMagnet` with

        k = Lae·ie,  ve = Re·ie + Le·d(ie)/dt

    Give `Lae`, or the rated point from which it follows. The iron does not saturate.
    """


class DC_ShuntExcited(_HighResistanceField):
    """A shunt-wound DC machine: a `DC_ElectricalExcited` with its field across the armature pins.

    It draws ia + ie, and turns forward with either polarity. The iron has neither saturation nor
    remanence, so as a generator it cannot excite itself to a stable voltage.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.ve == self.va
        yield from self._apply_windings(self.ie)


class DC_SeriesExcited(_FieldWithPins):
    """A series-wound DC machine. It is a `DC_PermanentMagnet` with

        k = Lae·ie,  ve = Re·ie + Le·d(ie)/dt

    Join `pin_an` to `pin_ep` to run it forward, or to `pin_en` for the reverse. Give `Lae`, or the
    rated point from which it follows; `Va_nominal` is across both windings. The iron does not
    saturate, so the torque far above the rated current is too high.
    """

    w_nominal = ac.Parameter("rad/s", default=1410 * math.pi / 30, min=0, doc="rated speed")
    Re = ac.Parameter("ohm", default=0.01, min=0, doc="field resistance at T_ref")
    Le = ac.Parameter("H", default=0.0005, min=0, doc="field inductance")
    Lae = ac.Parameter(
        "H",
        default=_compute_rated_k(
            scale_resistance(_WoundField.Ta_nominal, Re, _WoundField.T_ref, _WoundField.alpha20e)
        )
        / abs(_WoundField.Ia_nominal),
        doc="torque over ie·ia",
    )
