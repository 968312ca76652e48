# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac

class Abs(ac.Component):
    u: Any
    y: Any
    def __init__(self, /, *, u: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Add(ac.Component):
    u1: Any
    u2: Any
    y: Any
    k1: Any
    k2: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., k1: Any = 1, k2: Any = 1,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Add3(ac.Component):
    u1: Any
    u2: Any
    y: Any
    u3: Any
    k1: Any
    k2: Any
    k3: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., u3: Any = ..., k1: Any = 1, k2: Any = 1,
        k3: Any = 1, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class And(ac.Component):
    u1: Any
    u2: Any
    y: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Chirp(SignalSource):
    sweep: Any
    amplitude: Any
    f_start: Any
    f_end: Any
    duration: Any
    phase: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, sweep: Any = ...,
        amplitude: Any = 1, f_start: Any = ..., f_end: Any = ..., duration: Any = ...,
        phase: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class CombiTable1Ds(ac.Component):
    table: Any
    y: Any
    u: Any
    def __init__(self, /, *, table: Any = ..., u: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class CombiTable2Ds(ac.Component):
    table: Any
    y: Any
    u1: Any
    u2: Any
    def __init__(self, /, *, table: Any = ..., u1: Any = ..., u2: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class CombiTableND(ac.Component):
    table: Any
    y: Any
    nin: Any
    u: Any
    def __init__(self, /, *, table: Any = ..., nin: Any = 3, u: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Comparator(ac.Component):
    u: Any
    reference: Any
    y: Any
    def __init__(self, /, *, u: Any = ..., reference: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Constant(ac.Component):
    k: Any
    y: Any
    def __init__(self, /, *, k: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Cosine(SignalSource):
    amplitude: Any
    f: Any
    phase: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, amplitude: Any = 1, f: Any = ...,
        phase: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class DeadZone(ac.Component):
    u: Any
    y: Any
    u_max: Any
    u_min: Any
    def __init__(self, /, *, u: Any = ..., u_max: Any = ..., u_min: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Der(ac.Component):
    u: Any
    y: Any
    def __init__(self, /, *, u: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Derivative(ac.Component):
    u: Any
    y: Any
    k: Any
    T: Any
    x_start: Any
    x: Any
    def __init__(self, /, *, u: Any = ..., k: Any = 1, T: Any = 0.01, x_start: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class DiscretePI(Sampled):
    k: Any
    T: Any
    y_min: Any
    y_max: Any
    integral: Any
    def __init__(self, /, *, u: Any = ..., sample_period: Any = ..., start_time: Any = 0,
        y_start: Any = 0, k: Any = 1, T: Any = ..., y_min: Any = ..., y_max: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class DiscreteTransferFunction(Sampled):
    b: Any
    a: Any
    x: Any
    def __init__(self, /, *, u: Any = ..., sample_period: Any = ..., start_time: Any = 0,
        y_start: Any = 0, b: Any = ..., a: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Division(ac.Component):
    u1: Any
    u2: Any
    y: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class ExpSine(SignalSource):
    amplitude: Any
    f: Any
    phase: Any
    damping: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, amplitude: Any = 1, f: Any = ...,
        phase: Any = 0, damping: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Feedback(ac.Component):
    u1: Any
    u2: Any
    y: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class FirstOrder(ac.Component):
    u: Any
    y: Any
    k: Any
    T: Any
    y_start: Any
    def __init__(self, /, *, u: Any = ..., k: Any = 1, T: Any = ..., y_start: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class FixedDelay(ac.Component):
    u: Any
    y: Any
    delay_time: Any
    def __init__(self, /, *, u: Any = ..., delay_time: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Gain(ac.Component):
    u: Any
    y: Any
    k: Any
    def __init__(self, /, *, u: Any = ..., k: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Hysteresis(ac.Component):
    u: Any
    pre_y_start: Any
    is_on: Any
    y: Any
    u_low: Any
    u_high: Any
    def __init__(self, /, *, u: Any = ..., pre_y_start: Any = 0, u_low: Any = ...,
        u_high: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Integrator(ac.Component):
    u: Any
    y: Any
    k: Any
    y_start: Any
    def __init__(self, /, *, u: Any = ..., k: Any = 1, y_start: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class KinematicPTP(ac.Component):
    start_time: Any
    deltaq: Any
    qd_max: Any
    qdd_max: Any
    y: Any
    def __init__(self, /, *, start_time: Any = 0, deltaq: Any = ..., qd_max: Any = ...,
        qdd_max: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class LimIntegrator(ac.Component):
    u: Any
    y: Any
    k: Any
    out_max: Any
    out_min: Any
    y_start: Any
    def __init__(self, /, *, u: Any = ..., k: Any = 1, out_max: Any = ..., out_min: Any = ...,
        y_start: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class LimPID(ac.Component):
    k: Any
    Ti: Any
    Td: Any
    Nd: Any
    xi_start: Any
    xd_start: Any
    controller_type: Any
    u_s: Any
    u_m: Any
    u_ff: Any
    y: Any
    y_max: Any
    y_min: Any
    wp: Any
    wd: Any
    Ni: Any
    kFF: Any
    control_error: Any
    limiter: Limiter
    I: Integrator
    D: Derivative
    def __init__(self, /, *, k: Any = 1, Ti: Any = 0.5, Td: Any = 0.1, Nd: Any = 10,
        xi_start: Any = 0, xd_start: Any = 0, controller_type: Any = ..., u_s: Any = ...,
        u_m: Any = ..., u_ff: Any = 0, y_max: Any = ..., y_min: Any = ..., wp: Any = 1, wd: Any = 0,
        Ni: Any = 0.9, kFF: Any = 1, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Limiter(ac.Component):
    u: Any
    y: Any
    u_max: Any
    u_min: Any
    def __init__(self, /, *, u: Any = ..., u_max: Any = ..., u_min: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Max(ac.Component):
    u1: Any
    u2: Any
    y: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Mean(ac.Component):
    u: Any
    y: Any
    f: Any
    start_time: Any
    x0: Any
    y0: Any
    x: Any
    held: Any
    t_first: Any
    t_period: Any
    def __init__(self, /, *, u: Any = ..., f: Any = ..., start_time: Any = ..., x0: Any = 0,
        y0: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Min(ac.Component):
    u1: Any
    u2: Any
    y: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Multisine(SignalSource):
    tones: Any
    seed: Any
    f: Any
    amplitude: Any
    phase: Any
    tone: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, tones: Any = 1, seed: Any = ...,
        amplitude: Any = ..., f: Any = ..., phase: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Nand(ac.Component):
    u1: Any
    u2: Any
    y: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Nor(ac.Component):
    u1: Any
    u2: Any
    y: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class NormalNoise(ac.Component):
    sample_period: Any
    seed: Any
    start_time: Any
    y_off: Any
    y: Any
    mu: Any
    sigma: Any
    def __init__(self, /, *, sample_period: Any = ..., seed: Any = ..., start_time: Any = 0,
        y_off: Any = 0, mu: Any = 0, sigma: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Not(ac.Component):
    u: Any
    y: Any
    def __init__(self, /, *, u: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class OnOffController(ac.Component):
    u: Any
    pre_y_start: Any
    is_on: Any
    y: Any
    reference: Any
    bandwidth: Any
    def __init__(self, /, *, u: Any = ..., pre_y_start: Any = 0, reference: Any = ...,
        bandwidth: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Or(ac.Component):
    u1: Any
    u2: Any
    y: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class PI(ac.Component):
    u: Any
    y: Any
    k: Any
    T: Any
    x_start: Any
    x: Any
    def __init__(self, /, *, u: Any = ..., k: Any = 1, T: Any = ..., x_start: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class PID(ac.Component):
    u: Any
    y: Any
    k: Any
    Ti: Any
    Td: Any
    Nd: Any
    xi_start: Any
    xd_start: Any
    I: Integrator
    D: Derivative
    def __init__(self, /, *, u: Any = ..., k: Any = 1, Ti: Any = 0.5, Td: Any = 0.1, Nd: Any = 10,
        xi_start: Any = 0, xd_start: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class PRBS(SignalSource):
    order: Any
    amplitude: Any
    sample_period: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, order: Any = 7,
        amplitude: Any = 1, sample_period: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class PWM(ac.Component):
    u: Any
    f: Any
    start_time: Any
    duty: Any
    has_sample: Any
    y: Any
    def __init__(self, /, *, u: Any = ..., f: Any = ..., start_time: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Product(ac.Component):
    u1: Any
    u2: Any
    y: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Pulse(SignalSource):
    amplitude: Any
    period: Any
    count: Any
    duty: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, amplitude: Any = 1,
        period: Any = ..., count: Any = ..., duty: Any = 0.5, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Quantizer(ac.Component):
    u: Any
    y: Any
    step: Any
    def __init__(self, /, *, u: Any = ..., step: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Ramp(SignalSource):
    height: Any
    duration: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, height: Any = 1,
        duration: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class RootMeanSquare(ac.Component):
    u: Any
    y: Any
    f: Any
    start_time: Any
    x0: Any
    y0: Any
    x: Any
    held: Any
    t_first: Any
    t_period: Any
    def __init__(self, /, *, u: Any = ..., f: Any = ..., start_time: Any = ..., x0: Any = 0,
        y0: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Sampled(ac.Component):
    u: Any
    y: Any
    sample_period: Any
    start_time: Any
    y_start: Any
    held: Any
    def tick(self) -> Any: ...
    def __init__(self, /, *, u: Any = ..., sample_period: Any = ..., start_time: Any = 0,
        y_start: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Sampler(ZeroOrderHold):
    def __init__(self, /, *, u: Any = ..., sample_period: Any = ..., start_time: Any = 0,
        y_start: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class SawTooth(SignalSource):
    amplitude: Any
    period: Any
    count: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, amplitude: Any = 1,
        period: Any = ..., count: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class SecondOrder(ac.Component):
    u: Any
    y: Any
    k: Any
    w: Any
    D: Any
    y_start: Any
    yd_start: Any
    yd: Any
    def __init__(self, /, *, u: Any = ..., k: Any = 1, w: Any = ..., D: Any = ..., y_start: Any = 0,
        yd_start: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class SignalSource(ac.Component):
    offset: Any
    start_time: Any
    y: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Sine(SignalSource):
    amplitude: Any
    f: Any
    phase: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, amplitude: Any = 1, f: Any = ...,
        phase: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class SlewRateLimiter(ac.Component):
    u: Any
    y: Any
    Rising: Any
    Falling: Any
    Td: Any
    y_start: Any
    departure: Any
    def __init__(self, /, *, u: Any = ..., Rising: Any = ..., Falling: Any = ..., Td: Any = 0.001,
        y_start: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class StateSpace(ac.Component):
    nx: Any
    nin: Any
    nout: Any
    A: Any
    B: Any
    C: Any
    D: Any
    x_start: Any
    u: Any
    y: Any
    def __init__(self, /, *, nx: Any = 1, nin: Any = 1, nout: Any = 1, A: Any = ..., B: Any = ...,
        C: Any = ..., D: Any = ..., u: Any = ..., x_start: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Step(SignalSource):
    height: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, height: Any = 1,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Sum(ac.Component):
    nin: Any
    u: Any
    k: Any
    y: Any
    def __init__(self, /, *, nin: Any = 1, k: Any = ..., u: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Switch(ac.Component):
    u1: Any
    u2: Any
    u3: Any
    y: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., u3: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class TimeTable(SignalSource):
    table: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, table: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class TransferFunction(ac.Component):
    u: Any
    y: Any
    nb: Any
    na: Any
    b: Any
    a: Any
    def __init__(self, /, *, u: Any = ..., nb: Any = 1, na: Any = 1, a: Any = ..., b: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Trapezoid(SignalSource):
    amplitude: Any
    period: Any
    count: Any
    rising: Any
    width: Any
    falling: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, amplitude: Any = 1,
        period: Any = ..., count: Any = ..., rising: Any = 0, width: Any = 0.5, falling: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Triangle(SignalSource):
    amplitude: Any
    period: Any
    count: Any
    def __init__(self, /, *, offset: Any = 0, start_time: Any = 0, amplitude: Any = 1,
        period: Any = ..., count: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class UniformNoise(ac.Component):
    sample_period: Any
    seed: Any
    start_time: Any
    y_off: Any
    y: Any
    y_min: Any
    y_max: Any
    def __init__(self, /, *, sample_period: Any = ..., seed: Any = ..., start_time: Any = 0,
        y_off: Any = 0, y_min: Any = ..., y_max: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class UnitDelay(Sampled):
    stored: Any
    def __init__(self, /, *, u: Any = ..., sample_period: Any = ..., start_time: Any = 0,
        y_start: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Xor(ac.Component):
    u1: Any
    u2: Any
    y: Any
    def __init__(self, /, *, u1: Any = ..., u2: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class ZeroOrderHold(Sampled):
    has_sample: Any
    def __init__(self, /, *, u: Any = ..., sample_period: Any = ..., start_time: Any = 0,
        y_start: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class ZerosAndPoles(ac.Component):
    u: Any
    y: Any
    k: Any
    section: Any
    gain: Gain
    def __init__(self, /, *, z: Any = ..., p: Any = ..., u: Any = ..., k: Any = 1,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...
