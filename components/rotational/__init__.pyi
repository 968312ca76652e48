# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac
from acausal.components import thermal as _thermal
from acausal.components import translational as _translational

class AccSensor(ac.Component):
    flange: Flange
    w: Any
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class AngleSensor(ac.Component):
    flange: Flange
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class BearingFriction(_thermal.Dissipative):
    load: Any
    w_small: Any
    support: Flange
    phi: Any
    w: Any
    a: Any
    tau: Any
    flange_a: Flange
    flange_b: Flange
    mode: Any
    motion: Any
    heading: Any
    tau_pos: Any
    peak: Any
    creep: Any
    def __init__(self, /, *, w_small: Any = 1e-09, T_ref: Any = 293.15, tau_pos: Any = ...,
        peak: Any = 1, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Brake(_thermal.Dissipative):
    load: Any
    w_small: Any
    support: Flange
    phi: Any
    w: Any
    a: Any
    tau: Any
    flange_a: Flange
    flange_b: Flange
    mode: Any
    motion: Any
    heading: Any
    f_normalized: Any
    fn_max: Any
    mu: Any
    peak: Any
    cgeo: Any
    creep: Any
    def __init__(self, /, *, w_small: Any = 1e-09, T_ref: Any = 293.15, f_normalized: Any = ...,
        fn_max: Any = ..., mu: Any = 0.5, peak: Any = 1, cgeo: Any = 1, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Clutch(_thermal.Dissipative, Compliant):
    load: Any
    w_small: Any
    mode: Any
    motion: Any
    heading: Any
    f_normalized: Any
    fn_max: Any
    mu: Any
    peak: Any
    cgeo: Any
    creep: Any
    w_rel: Any
    a_rel: Any
    def __init__(self, /, *, w_small: Any = 1e-09, T_ref: Any = 293.15, f_normalized: Any = ...,
        fn_max: Any = ..., mu: Any = 0.5, peak: Any = 1, cgeo: Any = 1, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Compliant(ac.Component):
    flange_a: Flange
    flange_b: Flange
    phi_rel: Any
    tau: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Damper(_thermal.Dissipative, Compliant):
    d: Any
    w_rel: Any
    def __init__(self, /, *, T_ref: Any = 293.15, d: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class ElastoBacklash(_thermal.Dissipative, Compliant):
    c: Any
    d: Any
    b: Any
    phi_rel0: Any
    w_rel: Any
    contact: Any
    def __init__(self, /, *, T_ref: Any = 293.15, c: Any = ..., d: Any = ..., b: Any = 0,
        phi_rel0: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class ElastoBacklash2(ElastoBacklash):
    def __init__(self, /, *, T_ref: Any = 293.15, c: Any = ..., d: Any = ..., b: Any = 0,
        phi_rel0: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Fixed(ac.Component):
    flange: Flange
    phi0: Any
    def __init__(self, /, *, phi0: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Flange(ac.Port):
    phi: Any
    tau: Any

class FlexibleStructure(_thermal.Dissipative):
    M: Any
    D: Any
    K: Any
    dofs_t: Any
    dofs_r: Any
    energy: Any
    def __init__(self, /, *, T_ref: Any = 293.15, M: Any = ..., D: Any = ..., K: Any = ...,
        dofs_t: Any = ..., dofs_r: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Friction(_thermal.Dissipative):
    load: Any
    w_small: Any
    support: Flange
    phi: Any
    w: Any
    a: Any
    tau: Any
    flange: Flange
    mode: Any
    motion: Any
    heading: Any
    tau_coulomb: Any
    tau_static: Any
    d: Any
    creep: Any
    w_stribeck: Any
    def __init__(self, /, *, w_small: Any = 1e-09, T_ref: Any = 293.15, tau_coulomb: Any = ...,
        tau_static: Any = ..., d: Any = 0, w_stribeck: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class HardStop(_thermal.Dissipative):
    load: Any
    w_small: Any
    support: Flange
    phi: Any
    w: Any
    a: Any
    tau: Any
    flange: Flange
    restitution: Any
    side: Any
    phi_min: Any
    phi_max: Any
    phi_small: Any
    approach: Any
    kicks: Any
    def __init__(self, /, *, w_small: Any = 1e-09, T_ref: Any = 293.15, restitution: Any = 0,
        phi_min: Any = ..., phi_max: Any = ..., phi_small: Any = 1e-09, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class IdealGear(ac.Component):
    flange_a: Flange
    flange_b: Flange
    support: Flange
    ratio: Any
    phi_a: Any
    phi_b: Any
    def __init__(self, /, *, ratio: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class IdealGearR2T(ac.Component):
    flange_r: Flange
    flange_t: _translational.Flange
    support_r: Flange
    support_t: _translational.Flange
    phi: Any
    s: Any
    ratio: Any
    def __init__(self, /, *, ratio: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class IdealPlanetary(ac.Component):
    sun: Flange
    carrier: Flange
    ring: Flange
    ratio: Any
    def __init__(self, /, *, ratio: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class IdealRollingWheel(ac.Component):
    flange_r: Flange
    flange_t: _translational.Flange
    support_r: Flange
    support_t: _translational.Flange
    phi: Any
    s: Any
    radius: Any
    def __init__(self, /, *, radius: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Inertia(ac.Component):
    flange_a: Flange
    flange_b: Flange
    J: Any
    phi: Any
    w: Any
    a: Any
    def __init__(self, /, *, J: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class LeadScrew(_thermal.Dissipative):
    flange_r: Flange
    flange_t: _translational.Flange
    support_r: Flange
    support_t: _translational.Flange
    phi: Any
    s: Any
    load: Any
    w_small: Any
    mode: Any
    motion: Any
    heading: Any
    lead: Any
    diameter: Any
    mu: Any
    peak: Any
    flank_angle: Any
    w: Any
    a: Any
    tau_loss: Any
    creep: Any
    def __init__(self, /, *, w_small: Any = 1e-09, T_ref: Any = 293.15, lead: Any = ...,
        diameter: Any = ..., mu: Any = ..., peak: Any = 1, flank_angle: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class LinearSpeedDependentTorque(ac.Component):
    flange: Flange
    support: Flange
    phi: Any
    torque_direction: Any
    tau_nominal: Any
    w_nominal: Any
    w: Any
    tau: Any
    def __init__(self, /, *, torque_direction: Any = True, tau_nominal: Any = ...,
        w_nominal: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class LossyGear(_thermal.Dissipative):
    flange_a: Flange
    flange_b: Flange
    support: Flange
    ratio: Any
    phi_a: Any
    phi_b: Any
    load: Any
    w_small: Any
    mode: Any
    motion: Any
    heading: Any
    eta_mf1: Any
    eta_mf2: Any
    tau_bf1: Any
    tau_bf2: Any
    w_a: Any
    a_a: Any
    tau_out: Any
    tau_loss: Any
    creep: Any
    def __init__(self, /, *, loss_table: Any = ..., ratio: Any = ..., w_small: Any = 1e-09,
        T_ref: Any = 293.15, eta_mf1: Any = 1, eta_mf2: Any = 1, tau_bf1: Any = 0, tau_bf2: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class OneWayClutch(Clutch):
    kicks: Any
    def __init__(self, /, *, w_small: Any = 1e-09, T_ref: Any = 293.15, f_normalized: Any = 0,
        fn_max: Any = 1, mu: Any = 0.5, peak: Any = 1, cgeo: Any = 1, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Position(ac.Component):
    flange: Flange
    support: Flange
    phi: Any
    def __init__(self, /, *, phi: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class PowerSensor(ac.Component):
    flange_a: Flange
    flange_b: Flange
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class QuadraticDrag(_thermal.Dissipative):
    flange: Flange
    support: Flange
    phi: Any
    k: Any
    w: Any
    tau: Any
    def __init__(self, /, *, T_ref: Any = 293.15, k: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class QuadraticSpeedDependentTorque(ac.Component):
    flange: Flange
    support: Flange
    phi: Any
    torque_direction: Any
    tau_nominal: Any
    w_nominal: Any
    w: Any
    tau: Any
    def __init__(self, /, *, torque_direction: Any = True, tau_nominal: Any = ...,
        w_nominal: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class RelAngleSensor(Compliant):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class RelSpeedSensor(Compliant):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Speed(ac.Component):
    flange: Flange
    support: Flange
    phi: Any
    w: Any
    def __init__(self, /, *, w: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class SpeedSensor(ac.Component):
    flange: Flange
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Spring(Compliant):
    c: Any
    phi_rel0: Any
    def __init__(self, /, *, c: Any = ..., phi_rel0: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class SpringDamper(_thermal.Dissipative, Compliant):
    d: Any
    c: Any
    phi_rel0: Any
    w_rel: Any
    def __init__(self, /, *, T_ref: Any = 293.15, d: Any = ..., c: Any = ..., phi_rel0: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class TableDamper(_thermal.Dissipative, Compliant):
    tau_of_w: Any
    w_rel: Any
    def __init__(self, /, *, T_ref: Any = 293.15, tau_of_w: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class TableFriction(_thermal.Dissipative):
    load: Any
    w_small: Any
    support: Flange
    phi: Any
    w: Any
    a: Any
    tau: Any
    flange: Flange
    mode: Any
    motion: Any
    heading: Any
    tau_of_w: Any
    tau_static: Any
    creep: Any
    def __init__(self, /, *, w_small: Any = 1e-09, T_ref: Any = 293.15, tau_of_w: Any = ...,
        tau_static: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class TableSpring(Compliant):
    tau_of_phi: Any
    phi_rel0: Any
    def __init__(self, /, *, tau_of_phi: Any = ..., phi_rel0: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Torque(ac.Component):
    flange: Flange
    support: Flange
    phi: Any
    tau: Any
    def __init__(self, /, *, tau: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class TorqueSensor(ac.Component):
    flange_a: Flange
    flange_b: Flange
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...
