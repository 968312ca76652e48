"""The base of rotating machines: shaft, housing, friction and the temperature of the windings."""

from collections.abc import Generator, Iterator
from typing import Any

from acausal.components._shared import rotational as rot
from acausal.components._shared.thermal import ROOM_TEMPERATURE, Dissipative

import acausal as ac

_TWENTY_CELSIUS = ac.quantity("293.15 K")


class Machine(Dissipative):
    """Base of rotating machines. A subclass adds equations for `tau_electrical` and the losses."""

    flange = rot.Flange(doc="the shaft")
    support = rot.Flange(unconnected={"phi": 0}, doc="the housing")
    T_ref = ac.Parameter(
        "K", default=ROOM_TEMPERATURE, min=0, doc="temperature at which the parameters hold"
    )
    Jr = ac.Parameter("kg*m^2", min=0, doc="moment of inertia of the rotor")
    Js = ac.Parameter("kg*m^2", default=Jr, min=0, doc="moment of inertia of the stator")
    d = ac.Parameter("N*m*s/rad", default=0, min=0, doc="friction torque over the speed")
    d_windage = ac.Parameter(
        "N*m*s^2/rad^2", default=0, min=0, doc="friction torque over the square of the speed"
    )
    phi_mechanical = ac.Variable("rad", start=0, doc="angle of the rotor relative to the stator")
    w_mechanical = ac.Variable("rad/s", start=0, doc="speed of the rotor relative to the stator")
    w_stator = ac.Variable("rad/s", doc="speed of the support")
    tau_electrical = ac.Variable("N*m", doc="torque of the field on the rotor")
    tau_shaft = ac.Variable("N*m", doc="torque on the connected parts")
    loss_power_friction = ac.Variable("W", doc="loss in bearings and air")
    loss_power_core = ac.Variable("W", doc="loss in the iron")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        w, w_rotor = self.w_mechanical, self.w_mechanical + self.w_stator
        friction = (self.d + self.d_windage * abs(w)) * w
        yield self.phi_mechanical == self.flange.phi - self.support.phi
        yield w == ac.der(self.phi_mechanical)
        yield self.w_stator == ac.der(self.support.phi)
        yield self.tau_shaft == -self.flange.tau
        a_stator, between = ac.der(self.w_stator), self.tau_electrical - friction
        yield self.Jr * (ac.der(w) + a_stator) == self.flange.tau + between
        yield self.Js * a_stator == self.support.tau - between
        yield self.loss_power_friction == friction * w
        yield ac.stores((self.Jr * w_rotor**2 + self.Js * self.w_stator**2) / 2)

    def _compute_resistance(self, R: Any, coefficient: str) -> Generator[Any, None, Any]:
        """Return a winding's resistance when warm. `coefficient` names its parameter alpha20."""
        for T in (self.T_ref, self.heat_port.T):
            yield from self._compute_warming(coefficient, "a resistance", T - _TWENTY_CELSIUS)
        return scale_resistance(self.heat_port.T, R, self.T_ref, getattr(self, coefficient))


def scale_resistance(T: Any, R: Any, T_ref: Any, alpha20: Any) -> Any:
    """Return the resistance at `T`, given `R` at `T_ref` and the coefficient at 20 °C."""
    return R * (1 + alpha20 * (T - _TWENTY_CELSIUS)) / (1 + alpha20 * (T_ref - _TWENTY_CELSIUS))
