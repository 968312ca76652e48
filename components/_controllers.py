"""Continuous controllers."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf
from typing import Any, ClassVar

from acausal.components._continuous import Derivative, Integrator
from acausal.components._hints import INIT_TYPE
from acausal.components._math import Limiter
from acausal.components._signals import SISO, starting_at

import acausal as ac

_CONTROLLER_TYPES = ("P", "PI", "PD", "PID")


class PI(SISO):
    """A proportional and integral controller of the error `u`, with no limits.

        y = k·(u + x),   x′ = u/T

    To start from a given output, use `initial={"y": ...}` or `y_start=`. For limits see `LimPID`.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    T = ac.Parameter("s", min=0, doc="integral time; infinite for no integral action")
    x_start = ac.Parameter(default=0, difference=True, doc="x at the start")
    x = ac.Variable(start=x_start, doc="integral part, before the gain")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **starting_at(values))

    def equations(self) -> Iterator[Any]:
        yield ac.der(self.x) == self.u / self.T
        yield self.y == self.k * (self.u + self.x)
        yield ac.require(self.T > 0, "its integral time T must be above 0")


class _ThreeTerms(ac.Component):
    _hints: ClassVar = INIT_TYPE

    k = ac.Parameter(default=1, difference=True, doc="gain")
    Ti = ac.Parameter("s", default=0.5, min=0, doc="integral time; infinite for no integral action")
    Td = ac.Parameter("s", default=0.1, min=0, doc="derivative time; 0 for no derivative action")
    Nd = ac.Parameter("1", default=10, min=0, doc="Td over the time constant of its filter")
    xi_start = ac.Parameter(default=0, difference=True, doc="I.y at the start")
    xd_start = ac.Parameter(default=0, doc="D.x, the filtered input of D, at the start")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        terms = values.get("controller_type", getattr(type(self), "controller_type", None))
        terms = getattr(terms, "default", terms) or "PID"
        if terms == "P" and values.get("y_start") is not None:
            raise ac.ModelError("A P controller has no state, so it cannot start at y_start.")
        super().__init__(*positional, **starting_at(values, {"D.y": 0} if terms == "PID" else {}))

    def _integrator(self) -> Integrator:
        return Integrator(k=1 / self.Ti, y_start=self.xi_start)

    def _derivative(self) -> Derivative:
        return Derivative(k=self.Td, T=self.Td / self.Nd, x_start=self.xd_start)

    def equations(self) -> Iterator[Any]:
        yield ac.require(self.Ti > 0, "its integral time Ti must be above 0")
        yield ac.require(self.Nd > 0, "its Nd must be above 0; for no derivative action set Td=0")


class PID(_ThreeTerms, SISO):
    """A controller of the error `u`, with a filtered derivative and no limits.

        y = k·(1 + 1/(Ti·s) + Td·s/(1 + s·Td/Nd))·u

    Before the gain, the integral part is `I.y` and the derivative part `D.y`. To start from a given
    output, use `initial={"y": ..., "D.y": 0}`, or `y_start=` for short. For limits see `LimPID`.
    """

    def build(self) -> None:
        self.I, self.D = self._integrator(), self._derivative()
        self.connect(self.u, self.I.u, self.D.u)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.k * (self.u + self.I.y + self.D.y)


class LimPID(_ThreeTerms):
    """A controller with a limited output, anti-windup, set-point weights and feed-forward.

        v    = k·(wp·u_s − u_m + I.y + D.y) + kFF·u_ff
        y    = clip(v, y_min, y_max)
        I.y′ = (u_s − u_m + (y − v)/(k·Ni))/Ti
        D.y  = Td·s/(1 + s·Td/Nd)·(wd·u_s − u_m)

    At a limit the integral is drawn back with the time constant Ni·Ti (back-calculation). `v` is
    `limiter.u`. `controller_type` says which of the parts `I` and `D` exist. A negative `k` suits a
    plant whose output falls as y rises.

    It starts from `xi_start` and `xd_start`. For a settled start use
    `initial={"der(I.y)": 0, "D.y": 0}`, and for a given output `initial={"y": ..., "D.y": 0}`, or
    `y_start=` for short. To settle at a limit, use `initial="steady"` in the run.
    """

    controller_type = ac.Option(default="PID", doc='"P", "PI", "PD" or "PID"')
    u_s = ac.Input(doc="set point")
    u_m = ac.Input(doc="measurement")
    u_ff = ac.Input(default=0, doc="feed-forward signal")
    y = ac.Output(doc="command to the actuator")
    y_max = ac.Parameter(default=inf, doc="upper limit of y")
    y_min = ac.Parameter(default=-y_max, doc="lower limit of y")
    wp = ac.Parameter("1", default=1, min=0, doc="weight of the set point in the proportional part")
    wd = ac.Parameter("1", default=0, min=0, doc="weight of the set point in the derivative part")
    Ni = ac.Parameter("1", default=0.9, min=0, doc="time constant of the anti-windup, over Ti")
    kFF = ac.Parameter(default=1, difference=True, doc="gain of the feed-forward signal")
    control_error = ac.Variable(doc="u_s − u_m")

    _hints: ClassVar = {
        "with_feed_forward": "It needs none: give u_ff, which is 0 by default.",
        "strict": "Leave it out: y never passes its limits.",
    }

    def build(self) -> None:
        if self.controller_type not in _CONTROLLER_TYPES:
            raise ac.ModelError(
                f"controller_type of {type(self).__name__} is one of {_CONTROLLER_TYPES}, not "
                f"{self.controller_type!r}."
            )
        lowest = ac.minimum(self.y_min, self.y_max)  # so that an error names these, not u_min
        self.limiter = Limiter(u_max=self.y_max, u_min=lowest)
        terms = self.wp * self.u_s - self.u_m
        if "I" in self.controller_type:
            self.I = self._integrator()
            tracking = ac.where(self.k != 0, 1 / (self.k * self.Ni), 0)
            self.I.u = self.control_error + tracking * (self.limiter.y - self.limiter.u)
            terms += self.I.y
        if "D" in self.controller_type:
            self.D = self._derivative()
            self.D.u = self.wd * self.u_s - self.u_m
            terms += self.D.y
        self.limiter.u = self.k * terms + self.kFF * self.u_ff

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.control_error == self.u_s - self.u_m
        yield self.y == self.limiter.y
        yield ac.require(self.y_min <= self.y_max, "y_min must not lie above y_max")
        yield ac.require(self.Ni > 0, "its Ni must be above 0; for no anti-windup make it infinite")
