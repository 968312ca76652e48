# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac
from acausal.components import rotational as _rotational
from acausal.components import thermal as _thermal
from acausal.components import translational as _translational

class Accumulator(ac.Component):
    port: FluidPort
    V0: Any
    p_precharge: Any
    n: Any
    V_dead: Any
    beta: Any
    p_ambient: Any
    p: Any
    V: Any
    empty: Any
    def __init__(self, /, *, V0: Any = ..., p_precharge: Any = ..., n: Any = 1.4, V_dead: Any = ...,
        beta: Any = 2.2e+09, p_ambient: Any = 101325, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class CheckValve(_thermal.Dissipative, TwoPort):
    A: Any
    Cd: Any
    rho: Any
    dp_small: Any
    leakage: Any
    dp_crack: Any
    v: Any
    closed: Any
    def __init__(self, /, *, T_ref: Any = 293.15, A: Any = ..., Cd: Any = 0.61, rho: Any = 1000,
        dp_small: Any = 1e-06, leakage: Any = 1e-06, dp_crack: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Cylinder(_thermal.Dissipative):
    port_a: FluidPort
    port_b: FluidPort
    flange: _translational.Flange
    support: _translational.Flange
    A_a: Any
    A_b: Any
    stroke: Any
    V_dead: Any
    beta: Any
    G_leak: Any
    d: Any
    c_stop: Any
    v_stop: Any
    s: Any
    v: Any
    p_a: Any
    p_b: Any
    f: Any
    f_stop: Any
    side: Any
    def __init__(self, /, *, T_ref: Any = 293.15, A_a: Any = ..., A_b: Any = ..., stroke: Any = ...,
        V_dead: Any = ..., beta: Any = 2.2e+09, G_leak: Any = 0, d: Any = ..., c_stop: Any = ...,
        v_stop: Any = 0.01, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class DirectionalValve(_thermal.Dissipative):
    A: Any
    Cd: Any
    rho: Any
    dp_small: Any
    leakage: Any
    port_p: FluidPort
    port_t: FluidPort
    port_a: FluidPort
    port_b: FluidPort
    spool: Any
    overlap: Any
    v: Any
    q: Any
    def __init__(self, /, *, T_ref: Any = 293.15, A: Any = ..., Cd: Any = 0.61, rho: Any = 1000,
        dp_small: Any = 1e-06, leakage: Any = 1e-06, spool: Any = ..., overlap: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class DisplacementPump(_thermal.Dissipative, TwoPort):
    flange: _rotational.Flange
    support: _rotational.Flange
    D: Any
    G_leak: Any
    d: Any
    phi: Any
    w: Any
    tau: Any
    def __init__(self, /, *, T_ref: Any = 293.15, D: Any = ..., G_leak: Any = 0, d: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class FlowSensor(TwoPort):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class FlowSource(ac.Component):
    port: FluidPort
    inlet: FluidPort
    q: Any
    def __init__(self, /, *, q: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class FluidPort(ac.Port):
    p: Any
    q: Any

class Orifice(_thermal.Dissipative, TwoPort):
    A: Any
    Cd: Any
    rho: Any
    dp_small: Any
    v: Any
    def __init__(self, /, *, T_ref: Any = 293.15, A: Any = ..., Cd: Any = 0.61, rho: Any = 1000,
        dp_small: Any = 1e-06, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Pipe(_thermal.Dissipative, TwoPort):
    length: Any
    diameter: Any
    roughness: Any
    height_ab: Any
    zeta: Any
    rho: Any
    nu: Any
    g: Any
    v: Any
    Re: Any
    dp_friction: Any
    def __init__(self, /, *, T_ref: Any = 293.15, length: Any = ..., diameter: Any = ...,
        roughness: Any = 2.5e-05, height_ab: Any = 0, zeta: Any = 0, rho: Any = 1000,
        nu: Any = 1e-06, g: Any = 9.80665, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class PowerSensor(TwoPort):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class PressureSensor(ac.Component):
    port: FluidPort
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class PressureSource(ac.Component):
    port: FluidPort
    inlet: FluidPort
    p: Any
    def __init__(self, /, *, p: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Pump(TwoPort):
    dp_of_q: Any
    q_min: Any
    q_max: Any
    speed: Any
    power: Any
    def __init__(self, /, *, dp_of_q: Any = ..., q_min: Any = ..., q_max: Any = ..., speed: Any = 1,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class RelPressureSensor(TwoPort):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class ReliefValve(_thermal.Dissipative, TwoPort):
    A: Any
    Cd: Any
    rho: Any
    dp_small: Any
    v: Any
    leakage: Any
    dp_crack: Any
    dp_open: Any
    opening: Any
    def __init__(self, /, *, T_ref: Any = 293.15, A: Any = ..., Cd: Any = 0.61, rho: Any = 1000,
        dp_small: Any = 1e-06, leakage: Any = 1e-06, dp_crack: Any = ..., dp_open: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Reservoir(ac.Component):
    port: FluidPort
    p: Any
    def __init__(self, /, *, p: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Resistance(_thermal.Dissipative, TwoPort):
    R: Any
    def __init__(self, /, *, T_ref: Any = 293.15, R: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Tank(_thermal.Dissipative):
    port: FluidPort
    inlet: FluidPort
    overflow: FluidPort
    A: Any
    h_max: Any
    rho: Any
    g: Any
    h: Any
    V: Any
    q_overflow: Any
    s_port: Any
    s_inlet: Any
    empty: Any
    full: Any
    def __init__(self, /, *, T_ref: Any = 293.15, A: Any = ..., h_max: Any = ..., rho: Any = 1000,
        g: Any = 9.80665, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class TwoPort(ac.Component):
    port_a: FluidPort
    port_b: FluidPort
    dp: Any
    q: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Valve(_thermal.Dissipative, TwoPort):
    A: Any
    Cd: Any
    rho: Any
    dp_small: Any
    v: Any
    leakage: Any
    opening: Any
    def __init__(self, /, *, T_ref: Any = 293.15, A: Any = ..., Cd: Any = 0.61, rho: Any = 1000,
        dp_small: Any = 1e-06, leakage: Any = 1e-06, opening: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Volume(ac.Component):
    port: FluidPort
    V: Any
    beta: Any
    p: Any
    def __init__(self, /, *, V: Any = ..., beta: Any = 2.2e+09, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...
