# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac
from acausal.components import electrical as _electrical
from acausal.components import rotational as _rotational
from acausal.components import thermal as _thermal

class AccSensor(ac.Component):
    flange: Flange
    v: Any
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Compliant(ac.Component):
    flange_a: Flange
    flange_b: Flange
    s_rel: Any
    f: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Damper(_thermal.Dissipative, Compliant):
    d: Any
    v_rel: Any
    def __init__(self, /, *, T_ref: Any = 293.15, d: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class ElastoGap(_thermal.Dissipative, Compliant):
    c: Any
    d: Any
    s_rel0: Any
    n: Any
    s_ref: Any
    v_rel: Any
    contact: Any
    def __init__(self, /, *, T_ref: Any = 293.15, c: Any = ..., d: Any = ..., s_rel0: Any = 0,
        n: Any = 1, s_ref: Any = 1, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Fixed(ac.Component):
    flange: Flange
    s0: Any
    def __init__(self, /, *, s0: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Flange(ac.Port):
    s: Any
    f: Any

FlexibleStructure = _rotational.FlexibleStructure

class Force(ac.Component):
    flange: Flange
    support: Flange
    s: Any
    f: Any
    def __init__(self, /, *, f: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class ForceSensor(ac.Component):
    flange_a: Flange
    flange_b: Flange
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Friction(_thermal.Dissipative):
    support: Flange
    s: Any
    v: Any
    a: Any
    f: Any
    load: Any
    v_small: Any
    flange: Flange
    mode: Any
    motion: Any
    heading: Any
    f_coulomb: Any
    f_static: Any
    d: Any
    creep: Any
    v_stribeck: Any
    def __init__(self, /, *, v_small: Any = 1e-09, T_ref: Any = 293.15, f_coulomb: Any = ...,
        f_static: Any = ..., d: Any = 0, v_stribeck: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class HardStop(_thermal.Dissipative):
    support: Flange
    s: Any
    v: Any
    a: Any
    f: Any
    load: Any
    v_small: Any
    flange: Flange
    restitution: Any
    side: Any
    s_min: Any
    s_max: Any
    s_small: Any
    approach: Any
    kicks: Any
    def __init__(self, /, *, v_small: Any = 1e-09, T_ref: Any = 293.15, restitution: Any = 0,
        s_min: Any = ..., s_max: Any = ..., s_small: Any = 1e-09, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

IdealGearR2T = _rotational.IdealGearR2T

IdealRollingWheel = _rotational.IdealRollingWheel

LeadScrew = _rotational.LeadScrew

class Lever(ac.Component):
    flange_a: Flange
    flange_b: Flange
    support: Flange
    ratio: Any
    s_a: Any
    s_b: Any
    def __init__(self, /, *, ratio: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class LinearSpeedDependentForce(ac.Component):
    flange: Flange
    support: Flange
    s: Any
    force_direction: Any
    f_nominal: Any
    v_nominal: Any
    v: Any
    f: Any
    def __init__(self, /, *, force_direction: Any = True, f_nominal: Any = ...,
        v_nominal: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Mass(ac.Component):
    flange_a: Flange
    flange_b: Flange
    L: Any
    s: Any
    m: Any
    v: Any
    a: Any
    def __init__(self, /, *, L: Any = 0, m: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Position(ac.Component):
    flange: Flange
    support: Flange
    s: Any
    def __init__(self, /, *, s: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class PositionSensor(ac.Component):
    flange: Flange
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class PowerSensor(ac.Component):
    flange_a: Flange
    flange_b: Flange
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class QuadraticDrag(_thermal.Dissipative):
    flange: Flange
    support: Flange
    s: Any
    k: Any
    v: Any
    f: Any
    def __init__(self, /, *, T_ref: Any = 293.15, k: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class QuadraticSpeedDependentForce(ac.Component):
    flange: Flange
    support: Flange
    s: Any
    force_direction: Any
    f_nominal: Any
    v_nominal: Any
    v: Any
    f: Any
    def __init__(self, /, *, force_direction: Any = True, f_nominal: Any = ...,
        v_nominal: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class RelPositionSensor(Compliant):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class RelSpeedSensor(Compliant):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Rod(ac.Component):
    flange_a: Flange
    flange_b: Flange
    L: Any
    s: Any
    def __init__(self, /, *, L: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Speed(ac.Component):
    flange: Flange
    support: Flange
    s: Any
    v: Any
    def __init__(self, /, *, v: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class SpeedSensor(ac.Component):
    flange: Flange
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Spring(Compliant):
    c: Any
    s_rel0: Any
    def __init__(self, /, *, c: Any = ..., s_rel0: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class SpringDamper(_thermal.Dissipative, Compliant):
    d: Any
    c: Any
    s_rel0: Any
    v_rel: Any
    def __init__(self, /, *, T_ref: Any = 293.15, d: Any = ..., c: Any = ..., s_rel0: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class SupportFriction(_thermal.Dissipative):
    support: Flange
    s: Any
    v: Any
    a: Any
    f: Any
    load: Any
    v_small: Any
    mode: Any
    motion: Any
    heading: Any
    flange_a: Flange
    flange_b: Flange
    f_pos: Any
    peak: Any
    creep: Any
    def __init__(self, /, *, v_small: Any = 1e-09, T_ref: Any = 293.15, f_pos: Any = ...,
        peak: Any = 1, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class TableDamper(_thermal.Dissipative, Compliant):
    f_of_v: Any
    v_rel: Any
    def __init__(self, /, *, T_ref: Any = 293.15, f_of_v: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class TableFriction(_thermal.Dissipative):
    support: Flange
    s: Any
    v: Any
    a: Any
    f: Any
    load: Any
    v_small: Any
    flange: Flange
    mode: Any
    motion: Any
    heading: Any
    f_of_v: Any
    f_static: Any
    creep: Any
    def __init__(self, /, *, v_small: Any = 1e-09, T_ref: Any = 293.15, f_of_v: Any = ...,
        f_static: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class TableSpring(Compliant):
    f_of_s: Any
    s_rel0: Any
    def __init__(self, /, *, f_of_s: Any = ..., s_rel0: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

TranslationalEMF = _electrical.TranslationalEMF

class Vehicle(_thermal.Dissipative):
    flange_r: _rotational.Flange
    flange_t: Flange
    m: Any
    g: Any
    J: Any
    R: Any
    A: Any
    Cd: Any
    rho: Any
    v_reg: Any
    cr: Any
    inclination: Any
    v_wind: Any
    s: Any
    v: Any
    a: Any
    f_drag: Any
    f_roll: Any
    f_grav: Any
    def __init__(self, /, *, T_ref: Any = 293.15, m: Any = ..., g: Any = 9.80665, J: Any = 0,
        R: Any = ..., A: Any = ..., Cd: Any = ..., rho: Any = 1.2, v_reg: Any = 0.001,
        cr: Any = 0.015, inclination: Any = 0, v_wind: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...
