"""Integrators, filters and controllers in continuous time.

A start value such as `y_start` is a default, which `initial=` and constraints override.
"""

from collections.abc import Iterator
from math import inf
from typing import Any, ClassVar

from acausal.components.blocks.interfaces import INIT_TYPE, SISO, add_start_condition
from acausal.components.blocks.math import Limiter

import acausal as ac


class Integrator(SISO):
    """An integrator that starts at `y_start`. dy/dt = k·u.

    In a steady start, y takes the value that makes `u` zero. If there is none, it keeps `y_start`.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    y_start = ac.Parameter(default=0, doc="y at the start")
    y = ac.Output(start=y_start, doc="output signal")

    def equations(self) -> Iterator[Any]:
        yield ac.der(self.y) == self.k * self.u


class LimIntegrator(SISO):
    """An integrator with a limited output. dy/dt = k·u between `out_min` and `out_max`.

    y stops at a limit, and leaves it as soon as k·u changes sign. A `y_start` beyond a limit is
    moved to that limit.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    out_max = ac.Parameter(doc="upper limit of y; may be infinite")
    out_min = ac.Parameter(default=-out_max, doc="lower limit of y; may be infinite")
    y_start = ac.Parameter(default=0, doc="y at the start")
    y = ac.Output(start=ac.clip(y_start, out_min, out_max), doc="output signal")

    def equations(self) -> Iterator[Any]:
        rate = self.k * self.u
        is_held = (self.y >= self.out_max) & (rate > 0) | (self.y <= self.out_min) & (rate < 0)
        yield ac.der(self.y) == ac.where(is_held, 0, rate)
        yield ac.require(self.out_min <= self.out_max, "out_min must not lie above out_max")


class Der(SISO):
    """An exact differentiator. y = du/dt.

    The equations that determine `u` are differentiated, so `u` must not jump.
    """

    def equations(self) -> Iterator[Any]:
        yield self.y == ac.der(self.u)


class Derivative(SISO):
    """A differentiator with a first-order filter, for angular frequencies well below 1/T.

        y = k·s/(T·s + 1)·u

    With T = 0 it is exact. If `u` starts away from `x_start`, that acts as a step and gives a spike
    of k/T times its height. To start without one, give `initial={"y": 0}` or `y_start=0`.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    T = ac.Parameter("s", default=0.01, min=0, doc="time constant of the filter")
    x_start = ac.Parameter(default=0, doc="x at the start")
    x = ac.Variable(start=x_start, doc="u, filtered")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **add_start_condition(values))

    def equations(self) -> Iterator[Any]:
        # With k = 0, as in a controller with Td = 0, a jump of u must not be differentiated.
        lag = ac.where((self.k == 0) & (self.T <= 0), 1, self.T)
        yield lag * ac.der(self.x) == self.u - self.x
        yield self.y == self.k * ac.der(self.x)


class FirstOrder(SISO):
    """A first-order low-pass filter. With T = 0 it is a gain.

        T·dy/dt + y = k·u

    It starts at `y_start`, or in steady state with `initial={"der(y)": 0}`.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    T = ac.Parameter("s", min=0, doc="time constant")
    y_start = ac.Parameter(default=0, doc="y at the start")
    y = ac.Output(start=y_start, doc="output signal")

    def equations(self) -> Iterator[Any]:
        yield self.T * ac.der(self.y) + self.y == self.k * self.u


class SecondOrder(SISO):
    """A second-order low-pass filter, which overshoots if D is below 1.

        d²y/dt² + 2·D·w·dy/dt + w²·y = w²·k·u

    It starts at `y_start` and `yd_start`, or in steady state with
    `initial={"yd": 0, "der(yd)": 0}`.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    w = ac.Parameter("rad/s", min=0, doc="angular frequency without damping")
    D = ac.Parameter("1", doc="damping ratio")
    y_start = ac.Parameter(default=0, doc="y at the start")
    yd_start = ac.Parameter(default=0, difference=True, doc="yd at the start")
    y = ac.Output(start=y_start, doc="output signal")
    yd = ac.Output(start=yd_start, doc="derivative of y")

    def equations(self) -> Iterator[Any]:
        pull = self.w * (self.k * self.u - self.y)
        yield ac.der(self.y) == self.yd
        yield ac.der(self.yd) == self.w * (pull - 2 * self.D * self.yd)


_CONTROLLER_TYPES = ("P", "PI", "PD", "PID")


class PI(SISO):
    """A proportional-integral controller of the error `u`, without limits.

        y = k·(u + x),   dx/dt = u/T

    To start from a given output, use `initial={"y": ...}` or `y_start=`. For limits see `LimPID`.
    """

    k = ac.Parameter(default=1, difference=True, doc="gain")
    T = ac.Parameter("s", min=0, doc="integral time; infinite for no integral action")
    x_start = ac.Parameter(default=0, difference=True, doc="x at the start")
    x = ac.Variable(start=x_start, doc="integral part, before the gain")

    def __init__(self, /, *positional: Any, **values: Any) -> None:
        super().__init__(*positional, **add_start_condition(values))

    def equations(self) -> Iterator[Any]:
        yield ac.der(self.x) == self.u / self.T
        yield self.y == self.k * (self.u + self.x)
        yield ac.require(self.T > 0, "its integral time T must be above 0")


class _PIDBase(ac.Component):
    """Base of PID controllers."""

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
        super().__init__(
            *positional, **add_start_condition(values, {"D.y": 0} if terms == "PID" else {})
        )

    def _make_integrator(self) -> Integrator:
        return Integrator(k=1 / self.Ti, y_start=self.xi_start)

    def _make_derivative(self) -> Derivative:
        return Derivative(k=self.Td, T=self.Td / self.Nd, x_start=self.xd_start)

    def equations(self) -> Iterator[Any]:
        yield ac.require(self.Ti > 0, "its integral time Ti must be above 0")
        yield ac.require(self.Nd > 0, "its Nd must be above 0; for no derivative action set Td=0")


class PID(_PIDBase, SISO):
    """A PID controller of the error `u`, with a filtered derivative and without limits.

        y = k·(1 + 1/(Ti·s) + Td·s/(1 + s·Td/Nd))·u

    Before the gain, the integral part is `I.y` and the derivative part `D.y`. To start from a given
    output, use `initial={"y": ..., "D.y": 0}`, or `y_start=` for short. For limits see `LimPID`.
    """

    def build(self) -> None:
        self.I, self.D = self._make_integrator(), self._make_derivative()
        self.connect(self.u, self.I.u, self.D.u)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.y == self.k * (self.u + self.I.y + self.D.y)


class LimPID(_PIDBase):
    """A PID controller with a limited output, anti-windup, set-point weights and feed-forward.

        v = k·(wp·u_s − u_m + I.y + D.y) + kFF·u_ff
        y = clip(v, y_min, y_max)
        d(I.y)/dt = (u_s − u_m + (y − v)/(k·Ni))/Ti
        D.y = Td·s/(1 + s·Td/Nd)·(wd·u_s − u_m)

    At a limit the integral is drawn back with the time constant Ni·Ti (back-calculation). `v` is
    `limiter.u`. `controller_type` says which of the parts `I` and `D` exist. A negative `k` suits a
    plant whose output falls as y rises.

    It starts from `xi_start` and `xd_start`. For a steady start, use
    `initial={"der(I.y)": 0, "D.y": 0}`. For a given output, use `initial={"y": ..., "D.y": 0}`, or
    `y_start=` for short. For a steady start at a limit, use `initial="steady"` in the run.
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
        # Crossed limits must give this block's error about y_min, not the limiter's about u_min.
        lowest = ac.minimum(self.y_min, self.y_max)
        self.limiter = Limiter(u_max=self.y_max, u_min=lowest)
        terms = self.wp * self.u_s - self.u_m
        if "I" in self.controller_type:
            self.I = self._make_integrator()
            tracking = ac.where(self.k != 0, 1 / (self.k * self.Ni), 0)
            self.I.u = self.control_error + tracking * (self.limiter.y - self.limiter.u)
            terms += self.I.y
        if "D" in self.controller_type:
            self.D = self._make_derivative()
            self.D.u = self.wd * self.u_s - self.u_m
            terms += self.D.y
        self.limiter.u = self.k * terms + self.kFF * self.u_ff

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        yield self.control_error == self.u_s - self.u_m
        yield self.y == self.limiter.y
        yield ac.require(self.y_min <= self.y_max, "y_min must not lie above y_max")
        yield ac.require(self.Ni > 0, "its Ni must be above 0; for no anti-windup make it infinite")
