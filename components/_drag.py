"""Forces and torques that follow the speed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from acausal.components import _rotational as rot
from acausal.components import _translational as tr

import acausal as ac


def drag(k: Any, speed: Any) -> Any:
    """The quadratic law, with the sign of the speed."""
    return k * speed * abs(speed)


class _SpeedDependent(ac.Component):
    _is_quadratic: ClassVar[bool]

    def _share(self, speed: Any, keeps_direction: bool) -> Any:
        """Of the nominal load, at this share of the nominal speed."""
        if self._is_quadratic:
            return speed**2 if keeps_direction else drag(1, speed)
        return abs(speed) if keeps_direction else speed


class _SpeedDependentForce(_SpeedDependent, tr.Supported):
    force_direction = ac.Option(default=True, doc="whether the force keeps its sign as v reverses")
    f_nominal = ac.Parameter("N", doc="driving force at v_nominal; negative for a load")
    v_nominal = ac.Parameter("m/s", min=0, doc="speed at which the force is f_nominal")
    v = ac.Variable("m/s", doc="rate of s")
    f = ac.Variable("N", doc="force that it takes from the flange, so −f_nominal at v_nominal")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.v == ac.der(self.s)
        yield self.flange.f == self.f
        yield self.f == -self.f_nominal * self._share(self.v / self.v_nominal, self.force_direction)
        yield ac.supplies()
        yield ac.require(self.v_nominal > 0, "v_nominal must be above 0")


class LinearSpeedDependentForce(_SpeedDependentForce):
    """A source that drives its flange with f_nominal·|v|/v_nominal.

    With `force_direction=False` the force reverses with the speed. For a loss, use a `Damper`.
    """

    _is_quadratic = False


class QuadraticSpeedDependentForce(_SpeedDependentForce):
    """A source that drives its flange with f_nominal·(v/v_nominal)².

    With `force_direction=False` the force reverses with the speed. For a loss, use `QuadraticDrag`.
    """

    _is_quadratic = True


class _SpeedDependentTorque(_SpeedDependent, rot.Supported):
    torque_direction = ac.Option(default=True, doc="whether tau keeps its sign as w reverses")
    tau_nominal = ac.Parameter("N*m", doc="driving torque at w_nominal; negative for a load")
    w_nominal = ac.Parameter("rad/s", min=0, doc="speed at which the torque is tau_nominal")
    w = ac.Variable("rad/s", doc="rate of phi")
    tau = ac.Variable("N*m", doc="torque with which it drives what is connected")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        share = self._share(self.w / self.w_nominal, self.torque_direction)
        yield self.w == ac.der(self.phi)
        yield self.flange.tau == -self.tau
        yield self.tau == self.tau_nominal * share
        yield ac.supplies()
        yield ac.require(self.w_nominal > 0, "w_nominal must be above 0")


class LinearSpeedDependentTorque(_SpeedDependentTorque):
    """A source that drives its flange with tau = tau_nominal·|w|/w_nominal.

    With `torque_direction=False` it reverses with the speed. For a loss, use a `Damper`.
    """

    _is_quadratic = False


class QuadraticSpeedDependentTorque(_SpeedDependentTorque):
    """A source that drives its flange with tau = tau_nominal·(w/w_nominal)².

    With `torque_direction=False` it reverses with the speed. For a loss, use `QuadraticDrag`.
    """

    _is_quadratic = True
