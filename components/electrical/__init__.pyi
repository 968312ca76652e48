# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac
from acausal.components import blocks as _blocks
from acausal.components import rotational as _rotational
from acausal.components import thermal as _thermal
from acausal.components import translational as _translational

class AveragedFullBridge(_thermal.Dissipative):
    dc_p: Pin
    dc_n: Pin
    duty: Any
    Ron: Any
    alpha: Any
    on: Any
    v_dc: Any
    i_dc: Any
    v_out: Any
    i_out: Any
    out_p: Pin
    out_n: Pin
    def __init__(self, /, *, T_ref: Any = 293.15, duty: Any = ..., Ron: Any = 1e-05, alpha: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class AveragedHalfBridge(_thermal.Dissipative):
    dc_p: Pin
    dc_n: Pin
    duty: Any
    Ron: Any
    alpha: Any
    on: Any
    v_dc: Any
    i_dc: Any
    v_out: Any
    i_out: Any
    out: Pin
    def __init__(self, /, *, T_ref: Any = 293.15, duty: Any = ..., Ron: Any = 1e-05, alpha: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class BatteryCell(_thermal.Dissipative, OnePort):
    thermal_tables: Any
    capacity: Any
    ocv: Any
    R0: Any
    Ns: Any
    Np: Any
    soc: Any
    v_oc: Any
    def __init__(self, /, *, T_ref: Any = 293.15, thermal_tables: Any = ..., capacity: Any = ...,
        ocv: Any = ..., R0: Any = 0, Ns: Any = 1, Np: Any = 1, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class CCC(TwoPort):
    gain: Any
    def __init__(self, /, *, gain: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class CCV(TwoPort):
    trans_resistance: Any
    def __init__(self, /, *, trans_resistance: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Capacitor(OnePort):
    C: Any
    def __init__(self, /, *, C: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Conductor(_thermal.Dissipative, OnePort):
    G: Any
    alpha: Any
    G_actual: Any
    def __init__(self, /, *, T_ref: Any = 300.15, G: Any = ..., alpha: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class CurrentSensor(OnePort):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class CurrentSource(OnePort):
    def __init__(self, /, *, i: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Delta(ac.Component):
    m: Any
    plug_p: list[Pin]
    plug_n: list[Pin]
    def __init__(self, /, *, m: Any = 3, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Diode(_thermal.Dissipative, OnePort):
    use_temperature_dependency: Any
    Ids: Any
    R: Any
    TNOM: Any
    EG: Any
    XTI: Any
    Tau: Any
    Cj: Any
    Phi: Any
    M: Any
    i_diffusion: Any
    i_depletion: Any
    v_charged: Any
    v_rate: Any
    N: Any
    Vt: Any
    Maxexp: Any
    def __init__(self, /, *, T_ref: Any = ..., use_temperature_dependency: Any = False,
        Ids: Any = 1e-06, R: Any = 1e+08, TNOM: Any = 300.15, EG: Any = 1.11, XTI: Any = 3,
        Tau: Any = 0, Cj: Any = 0, Phi: Any = 1, M: Any = 0.5, N: Any = 1, Vt: Any = 0.04,
        Maxexp: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class FullBridge(_thermal.Dissipative):
    dc_p: Pin
    dc_n: Pin
    duty: Any
    Ron: Any
    alpha: Any
    on: Any
    v_dc: Any
    i_dc: Any
    v_out: Any
    i_out: Any
    out_p: Pin
    out_n: Pin
    f: Any
    start_time: Any
    pwm: _blocks.PWM
    def __init__(self, /, *, T_ref: Any = 293.15, duty: Any = ..., Ron: Any = 1e-05, alpha: Any = 0,
        f: Any = ..., start_time: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Ground(ac.Component):
    p: Pin
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Gyrator(TwoPort):
    G1: Any
    G2: Any
    def __init__(self, /, *, G1: Any = ..., G2: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class HalfBridge(_thermal.Dissipative):
    dc_p: Pin
    dc_n: Pin
    duty: Any
    Ron: Any
    alpha: Any
    on: Any
    v_dc: Any
    i_dc: Any
    v_out: Any
    i_out: Any
    out: Pin
    f: Any
    start_time: Any
    pwm: _blocks.PWM
    def __init__(self, /, *, T_ref: Any = 293.15, duty: Any = ..., Ron: Any = 1e-05, alpha: Any = 0,
        f: Any = ..., start_time: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class IdealClosingSwitch(_thermal.Dissipative, OnePort):
    Ron: Any
    Goff: Any
    control: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Ron: Any = 1e-05, Goff: Any = 1e-05,
        control: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class IdealDiode(_thermal.Dissipative, OnePort):
    Ron: Any
    Goff: Any
    Vknee: Any
    s: Any
    off: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Ron: Any = 1e-05, Goff: Any = 1e-05,
        Vknee: Any = 0, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class IdealOpAmp(TwoPort):
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class IdealOpAmp3Pin(ac.Component):
    in_p: Pin
    in_n: Pin
    out: Pin
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class IdealOpAmpLimited(ac.Component):
    in_p: Pin
    in_n: Pin
    out: Pin
    rail: Any
    released: Any
    lead: Any
    excess: Any
    v_limited: Any
    VMax: Pin
    VMin: Pin
    vin: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class IdealOpeningSwitch(_thermal.Dissipative, OnePort):
    Ron: Any
    Goff: Any
    control: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Ron: Any = 1e-05, Goff: Any = 1e-05,
        control: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class IdealSwitch(_thermal.Dissipative, OnePort):
    Ron: Any
    Goff: Any
    closed: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Ron: Any = 1e-05, Goff: Any = 1e-05,
        closed: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class IdealThyristor(_thermal.Dissipative, OnePort):
    Ron: Any
    Goff: Any
    Vknee: Any
    s: Any
    off: Any
    fire: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Ron: Any = 1e-05, Goff: Any = 1e-05,
        Vknee: Any = 0, fire: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class IdealTransformer(TwoPort):
    consider_magnetization: Any
    n: Any
    im1: Any
    def __init__(self, /, *, Lm1: Any = ..., consider_magnetization: Any = False, n: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class IdealTwoWaySwitch(_thermal.Dissipative):
    Ron: Any
    Goff: Any
    p: Pin
    n1: Pin
    n2: Pin
    control: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Ron: Any = 1e-05, Goff: Any = 1e-05,
        control: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class IdealizedOpAmpLimited(ac.Component):
    in_p: Pin
    in_n: Pin
    out: Pin
    rail: Any
    released: Any
    lead: Any
    excess: Any
    v_limited: Any
    V0: Any
    Tau: Any
    Vps: Any
    Vns: Any
    s_p: Pin
    s_n: Pin
    v_in: Any
    v_out: Any
    i_s: Any
    def __init__(self, /, *, V0: Any = 15000, Tau: Any = 0, Vps: Any = 15, Vns: Any = -15,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Inductor(OnePort):
    L: Any
    def __init__(self, /, *, L: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class NMOS(_thermal.Dissipative):
    use_temperature_dependency: Any
    D: Pin
    G: Pin
    S: Pin
    B: Pin
    W: Any
    L: Any
    dW: Any
    dL: Any
    Beta: Any
    Vt: Any
    K2: Any
    K5: Any
    Lambda: Any
    RDS: Any
    Cgs: Any
    Cgd: Any
    Cds: Any
    Tnom: Any
    kvt: Any
    kk2: Any
    vgs: Any
    vds: Any
    v_charged: Any
    v_rate: Any
    def __init__(self, /, *, T_ref: Any = ..., use_temperature_dependency: Any = False,
        W: Any = 2e-05, L: Any = 6e-06, dW: Any = -2.5e-06, dL: Any = -1.5e-06, Beta: Any = 4.1e-05,
        Vt: Any = 0.8, K2: Any = 1.144, K5: Any = 0.7311, Lambda: Any = 0, RDS: Any = 1e+07,
        Cgs: Any = 0, Cgd: Any = 0, Cds: Any = 0, Tnom: Any = 300.15, kvt: Any = -0.00696,
        kk2: Any = 0.0006, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class NPN(_thermal.Dissipative):
    use_temperature_dependency: Any
    C: Pin
    B: Pin
    E: Pin
    S: Pin
    Bf: Any
    Br: Any
    Is: Any
    Vak: Any
    Tauf: Any
    Taur: Any
    Ccs: Any
    Cje: Any
    Cjc: Any
    Phie: Any
    Me: Any
    Phic: Any
    Mc: Any
    Gbc: Any
    Gbe: Any
    NF: Any
    NR: Any
    EMin: Any
    EMax: Any
    Tnom: Any
    Vt: Any
    EG: Any
    XTI: Any
    XTB: Any
    vbe: Any
    vbc: Any
    vcs: Any
    v_charged: Any
    v_rate: Any
    i_diffusion: Any
    i_depletion: Any
    def __init__(self, /, *, T_ref: Any = ..., use_temperature_dependency: Any = False,
        Bf: Any = 50, Br: Any = 0.1, Is: Any = 1e-16, Vak: Any = 0.02, Tauf: Any = 1.2e-10,
        Taur: Any = 5e-09, Ccs: Any = 1e-12, Cje: Any = 4e-13, Cjc: Any = 5e-13, Phie: Any = 0.8,
        Me: Any = 0.4, Phic: Any = 0.8, Mc: Any = 0.333, Gbc: Any = 1e-15, Gbe: Any = 1e-15,
        NF: Any = 1, NR: Any = 1, EMin: Any = -100, EMax: Any = 40, Tnom: Any = 300.15,
        Vt: Any = 0.02585, EG: Any = 1.11, XTI: Any = 3, XTB: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class OLine(ac.Component):
    p1: Pin
    p2: Pin
    p3: Pin
    N: Any
    r: Any
    l: Any
    g: Any
    c: Any
    length: Any
    alpha_R: Any
    alpha_G: Any
    T_ref: Any
    heat_port: _thermal.HeatPort
    v13: Any
    v23: Any
    i1: Any
    i2: Any
    loss_power: Any
    R: list[Resistor]
    L: list[Inductor]
    C: list[Capacitor]
    G: list[Conductor]
    def __init__(self, /, *, N: Any = 10, r: Any = 0, l: Any = ..., g: Any = 0, c: Any = ...,
        length: Any = ..., alpha_R: Any = 0, alpha_G: Any = 0, T_ref: Any = 300.15,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class OnePort(ac.Component):
    p: Pin
    n: Pin
    v: Any
    i: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class PMOS(_thermal.Dissipative):
    use_temperature_dependency: Any
    D: Pin
    G: Pin
    S: Pin
    B: Pin
    W: Any
    L: Any
    dW: Any
    dL: Any
    Beta: Any
    Vt: Any
    K2: Any
    K5: Any
    Lambda: Any
    RDS: Any
    Cgs: Any
    Cgd: Any
    Cds: Any
    Tnom: Any
    kvt: Any
    kk2: Any
    vgs: Any
    vds: Any
    v_charged: Any
    v_rate: Any
    def __init__(self, /, *, T_ref: Any = ..., use_temperature_dependency: Any = False,
        W: Any = 2e-05, L: Any = 6e-06, dW: Any = -2.5e-06, dL: Any = -2.1e-06,
        Beta: Any = 1.05e-05, Vt: Any = -1, K2: Any = 0.41, K5: Any = 0.839, Lambda: Any = 0,
        RDS: Any = 1e+07, Cgs: Any = 0, Cgd: Any = 0, Cds: Any = 0, Tnom: Any = 300.15,
        kvt: Any = -0.0029, kk2: Any = 0.00062, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class PNP(_thermal.Dissipative):
    use_temperature_dependency: Any
    C: Pin
    B: Pin
    E: Pin
    S: Pin
    Bf: Any
    Br: Any
    Is: Any
    Vak: Any
    Tauf: Any
    Taur: Any
    Ccs: Any
    Cje: Any
    Cjc: Any
    Phie: Any
    Me: Any
    Phic: Any
    Mc: Any
    Gbc: Any
    Gbe: Any
    NF: Any
    NR: Any
    EMin: Any
    EMax: Any
    Tnom: Any
    Vt: Any
    EG: Any
    XTI: Any
    XTB: Any
    vbe: Any
    vbc: Any
    vcs: Any
    v_charged: Any
    v_rate: Any
    i_diffusion: Any
    i_depletion: Any
    def __init__(self, /, *, T_ref: Any = ..., use_temperature_dependency: Any = False,
        Bf: Any = 50, Br: Any = 0.1, Is: Any = 1e-16, Vak: Any = 0.02, Tauf: Any = 1.2e-10,
        Taur: Any = 5e-09, Ccs: Any = 1e-12, Cje: Any = 4e-13, Cjc: Any = 5e-13, Phie: Any = 0.8,
        Me: Any = 0.4, Phic: Any = 0.8, Mc: Any = 0.333, Gbc: Any = 1e-15, Gbe: Any = 1e-15,
        NF: Any = 1, NR: Any = 1, EMin: Any = -100, EMax: Any = 40, Tnom: Any = 300.15,
        Vt: Any = 0.02585, EG: Any = 1.11, XTI: Any = 3, XTB: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Pin(ac.Port):
    v: Any
    i: Any

class PotentialSensor(ac.Component):
    p: Pin
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class PowerSensor(ac.Component):
    pc: Pin
    nc: Pin
    pv: Pin
    nv: Pin
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Resistor(_thermal.Dissipative, OnePort):
    R: Any
    alpha: Any
    R_actual: Any
    def __init__(self, /, *, T_ref: Any = 300.15, R: Any = ..., alpha: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class RotationalEMF(OnePort):
    flange: _rotational.Flange
    support: _rotational.Flange
    phi: Any
    k: Any
    w: Any
    def __init__(self, /, *, k: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class SaturatingCapacitor(OnePort):
    Vnom: Any
    Cnom: Any
    Czer: Any
    Cinf: Any
    Q: Any
    Cact: Any
    def __init__(self, /, *, Vnom: Any = ..., Cnom: Any = ..., Czer: Any = ..., Cinf: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class SaturatingInductor(OnePort):
    Inom: Any
    Lnom: Any
    Lzer: Any
    Linf: Any
    Psi: Any
    Lact: Any
    def __init__(self, /, *, Inom: Any = ..., Lnom: Any = ..., Lzer: Any = ..., Linf: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class SaturatingResistor(_thermal.Dissipative, OnePort):
    R: Any
    Isat: Any
    Gp: Any
    def __init__(self, /, *, T_ref: Any = 293.15, R: Any = ..., Isat: Any = ..., Gp: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Star(ac.Component):
    m: Any
    pin_n: Pin
    plug_p: list[Pin]
    def __init__(self, /, *, m: Any = 3, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class TableCapacitor(OnePort):
    q_of_v: Any
    q: Any
    def __init__(self, /, *, q_of_v: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class TableInductor(OnePort):
    psi_of_i: Any
    psi: Any
    def __init__(self, /, *, psi_of_i: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class TableResistor(_thermal.Dissipative, OnePort):
    i_of_v: Any
    def __init__(self, /, *, T_ref: Any = 293.15, i_of_v: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class ThreePhaseSource(ac.Component):
    plug_p: list[Pin]
    pin_n: Pin
    V: Any
    f: Any
    phase: Any
    v: Any
    i: Any
    def __init__(self, /, *, V: Any = ..., f: Any = ..., phase: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Transformer(TwoPort):
    L1: Any
    L2: Any
    M: Any
    def __init__(self, /, *, L1: Any = ..., L2: Any = ..., M: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class TranslationalEMF(OnePort):
    flange: _translational.Flange
    support: _translational.Flange
    s: Any
    k: Any
    vel: Any
    f: Any
    f_electrical: Any
    def __init__(self, /, *, k: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class TwoPort(ac.Component):
    p1: Pin
    n1: Pin
    p2: Pin
    n2: Pin
    v1: Any
    v2: Any
    i1: Any
    i2: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class VCC(TwoPort):
    trans_conductance: Any
    def __init__(self, /, *, trans_conductance: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class VCV(TwoPort):
    gain: Any
    def __init__(self, /, *, gain: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class VariableCapacitor(OnePort):
    C: Any
    Cmin: Any
    Q: Any
    def __init__(self, /, *, C: Any = ..., Cmin: Any = 1e-18, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class VariableConductor(Conductor):
    def __init__(self, /, *, T_ref: Any = 300.15, G: Any = ..., alpha: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class VariableInductor(OnePort):
    L: Any
    Lmin: Any
    Psi: Any
    def __init__(self, /, *, L: Any = ..., Lmin: Any = 1e-15, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class VariableResistor(Resistor):
    def __init__(self, /, *, T_ref: Any = 300.15, R: Any = ..., alpha: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class VoltageSensor(OnePort):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class VoltageSource(OnePort):
    def __init__(self, /, *, v: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class ZDiode(_thermal.Dissipative, OnePort):
    use_temperature_dependency: Any
    Ids: Any
    R: Any
    TNOM: Any
    EG: Any
    XTI: Any
    Tau: Any
    Cj: Any
    Phi: Any
    M: Any
    i_diffusion: Any
    i_depletion: Any
    v_charged: Any
    v_rate: Any
    Vt: Any
    Maxexp: Any
    Bv: Any
    Ibv: Any
    Nbv: Any
    alpha_Bv: Any
    def __init__(self, /, *, T_ref: Any = ..., use_temperature_dependency: Any = False,
        Ids: Any = 1e-06, R: Any = 1e+08, TNOM: Any = 300.15, EG: Any = 1.11, XTI: Any = 3,
        Tau: Any = 0, Cj: Any = 0, Phi: Any = 1, M: Any = 0.5, Vt: Any = 0.04, Maxexp: Any = ...,
        Bv: Any = 5.1, Ibv: Any = 0.7, Nbv: Any = 0.74, alpha_Bv: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...
