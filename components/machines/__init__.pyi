# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac
from acausal.components import electrical as _electrical
from acausal.components import rotational as _rotational
from acausal.components import thermal as _thermal
from acausal.components import translational as _translational

class DC_ElectricalExcited(_thermal.Dissipative):
    flange: _rotational.Flange
    support: _rotational.Flange
    Jr: Any
    Js: Any
    d: Any
    d_windage: Any
    phi_mechanical: Any
    w_mechanical: Any
    w_stator: Any
    tau_electrical: Any
    tau_shaft: Any
    loss_power_friction: Any
    loss_power_core: Any
    pin_ap: _electrical.Pin
    pin_an: _electrical.Pin
    Ra: Any
    La: Any
    alpha20a: Any
    Va_nominal: Any
    Ia_nominal: Any
    w_nominal: Any
    Ta_nominal: Any
    Ta_operational: Any
    V_brush: Any
    Gc: Any
    va: Any
    ia: Any
    vi: Any
    loss_power_armature: Any
    loss_power_brush: Any
    alpha20e: Any
    ve: Any
    ie: Any
    loss_power_excitation: Any
    Re: Any
    Le: Any
    Ie_nominal: Any
    Lae: Any
    pin_ep: _electrical.Pin
    pin_en: _electrical.Pin
    la: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Jr: Any = 0.15, Js: Any = ..., d: Any = 0,
        d_windage: Any = 0, Ra: Any = 0.05, La: Any = 0.0015, alpha20a: Any = 0,
        Va_nominal: Any = 100, Ia_nominal: Any = 100, w_nominal: Any = 149.226,
        Ta_nominal: Any = ..., Ta_operational: Any = ..., V_brush: Any = 0, Gc: Any = 0,
        alpha20e: Any = 0, Re: Any = 100, Le: Any = 1, Ie_nominal: Any = 1, Lae: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class DC_PermanentMagnet(_thermal.Dissipative):
    flange: _rotational.Flange
    support: _rotational.Flange
    Jr: Any
    Js: Any
    d: Any
    d_windage: Any
    phi_mechanical: Any
    w_mechanical: Any
    w_stator: Any
    tau_electrical: Any
    tau_shaft: Any
    loss_power_friction: Any
    loss_power_core: Any
    pin_ap: _electrical.Pin
    pin_an: _electrical.Pin
    Ra: Any
    La: Any
    alpha20a: Any
    Va_nominal: Any
    Ia_nominal: Any
    w_nominal: Any
    Ta_nominal: Any
    Ta_operational: Any
    V_brush: Any
    Gc: Any
    va: Any
    ia: Any
    vi: Any
    loss_power_armature: Any
    loss_power_brush: Any
    k: Any
    alpha_Br: Any
    la: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Jr: Any = 0.15, Js: Any = ..., d: Any = 0,
        d_windage: Any = 0, Ra: Any = 0.05, La: Any = 0.0015, alpha20a: Any = 0,
        Va_nominal: Any = 100, Ia_nominal: Any = 100, w_nominal: Any = 149.226,
        Ta_nominal: Any = ..., Ta_operational: Any = ..., V_brush: Any = 0, Gc: Any = 0,
        k: Any = ..., alpha_Br: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class DC_SeriesExcited(_thermal.Dissipative):
    flange: _rotational.Flange
    support: _rotational.Flange
    Jr: Any
    Js: Any
    d: Any
    d_windage: Any
    phi_mechanical: Any
    w_mechanical: Any
    w_stator: Any
    tau_electrical: Any
    tau_shaft: Any
    loss_power_friction: Any
    loss_power_core: Any
    pin_ap: _electrical.Pin
    pin_an: _electrical.Pin
    Ra: Any
    La: Any
    alpha20a: Any
    Va_nominal: Any
    Ia_nominal: Any
    w_nominal: Any
    Ta_nominal: Any
    Ta_operational: Any
    V_brush: Any
    Gc: Any
    va: Any
    ia: Any
    vi: Any
    loss_power_armature: Any
    loss_power_brush: Any
    alpha20e: Any
    ve: Any
    ie: Any
    loss_power_excitation: Any
    pin_ep: _electrical.Pin
    pin_en: _electrical.Pin
    Re: Any
    Le: Any
    Lae: Any
    la: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Jr: Any = 0.15, Js: Any = ..., d: Any = 0,
        d_windage: Any = 0, Ra: Any = 0.05, La: Any = 0.0015, alpha20a: Any = 0,
        Va_nominal: Any = 100, Ia_nominal: Any = 100, w_nominal: Any = 147.655,
        Ta_nominal: Any = ..., Ta_operational: Any = ..., V_brush: Any = 0, Gc: Any = 0,
        alpha20e: Any = 0, Re: Any = 0.01, Le: Any = 0.0005, Lae: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class DC_ShuntExcited(_thermal.Dissipative):
    flange: _rotational.Flange
    support: _rotational.Flange
    Jr: Any
    Js: Any
    d: Any
    d_windage: Any
    phi_mechanical: Any
    w_mechanical: Any
    w_stator: Any
    tau_electrical: Any
    tau_shaft: Any
    loss_power_friction: Any
    loss_power_core: Any
    pin_ap: _electrical.Pin
    pin_an: _electrical.Pin
    Ra: Any
    La: Any
    alpha20a: Any
    Va_nominal: Any
    Ia_nominal: Any
    w_nominal: Any
    Ta_nominal: Any
    Ta_operational: Any
    V_brush: Any
    Gc: Any
    va: Any
    ia: Any
    vi: Any
    loss_power_armature: Any
    loss_power_brush: Any
    alpha20e: Any
    ve: Any
    ie: Any
    loss_power_excitation: Any
    Re: Any
    Le: Any
    Ie_nominal: Any
    Lae: Any
    la: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Jr: Any = 0.15, Js: Any = ..., d: Any = 0,
        d_windage: Any = 0, Ra: Any = 0.05, La: Any = 0.0015, alpha20a: Any = 0,
        Va_nominal: Any = 100, Ia_nominal: Any = 100, w_nominal: Any = 149.226,
        Ta_nominal: Any = ..., Ta_operational: Any = ..., V_brush: Any = 0, Gc: Any = 0,
        alpha20e: Any = 0, Re: Any = 100, Le: Any = 1, Ie_nominal: Any = 1, Lae: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class IM_SquirrelCage(_thermal.Dissipative):
    flange: _rotational.Flange
    support: _rotational.Flange
    Jr: Any
    Js: Any
    d: Any
    d_windage: Any
    phi_mechanical: Any
    w_mechanical: Any
    w_stator: Any
    tau_electrical: Any
    tau_shaft: Any
    loss_power_friction: Any
    loss_power_core: Any
    plug_sp: list[_electrical.Pin]
    plug_sn: list[_electrical.Pin]
    p: Any
    fs_nominal: Any
    Rs: Any
    alpha20s: Any
    alpha20r: Any
    Ts_operational: Any
    Gc: Any
    vs: Any
    is_: Any
    vi: Any
    i_0_s: Any
    loss_power_stator_winding: Any
    loss_power_rotor_winding: Any
    Lssigma: Any
    Lszero: Any
    Lm: Any
    Lrsigma: Any
    Rr: Any
    idq_ss: Any
    idq_rs: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Jr: Any = 0.29, Js: Any = ..., d: Any = 0,
        d_windage: Any = 0, p: Any = 2, fs_nominal: Any = 50, Rs: Any = 0.03, alpha20s: Any = 0,
        alpha20r: Any = 0, Ts_operational: Any = ..., Gc: Any = 0, Lssigma: Any = ...,
        Lszero: Any = ..., Lm: Any = ..., Lrsigma: Any = ..., Rr: Any = 0.04, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class MapMotor(_thermal.Dissipative, _electrical.OnePort):
    flange: _rotational.Flange
    support: _rotational.Flange
    tau_ref: Any
    efficiency: Any
    tau_max: Any
    w_low: Any
    tau_low: Any
    phi: Any
    w: Any
    tau: Any
    def __init__(self, /, *, T_ref: Any = 293.15, tau_ref: Any = ..., efficiency: Any = ...,
        tau_max: Any = ..., w_low: Any = ..., tau_low: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Peltier(_electrical.OnePort):
    port_a: _thermal.HeatPort
    port_b: _thermal.HeatPort
    S: Any
    R: Any
    G: Any
    dT: Any
    loss_power: Any
    def __init__(self, /, *, S: Any = ..., R: Any = ..., G: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class SM_PermanentMagnet(_thermal.Dissipative):
    flange: _rotational.Flange
    support: _rotational.Flange
    Jr: Any
    Js: Any
    d: Any
    d_windage: Any
    phi_mechanical: Any
    w_mechanical: Any
    w_stator: Any
    tau_electrical: Any
    tau_shaft: Any
    loss_power_friction: Any
    loss_power_core: Any
    plug_sp: list[_electrical.Pin]
    plug_sn: list[_electrical.Pin]
    p: Any
    fs_nominal: Any
    Rs: Any
    alpha20s: Any
    alpha20r: Any
    Ts_operational: Any
    Gc: Any
    vs: Any
    is_: Any
    vi: Any
    i_0_s: Any
    loss_power_stator_winding: Any
    loss_power_rotor_winding: Any
    use_damper_cage: Any
    Vs_open_circuit: Any
    psi_m: Any
    alpha_Br: Any
    Lssigma: Any
    Lszero: Any
    Lmd: Any
    Lmq: Any
    Lrsigmad: Any
    Lrsigmaq: Any
    Rrd: Any
    Rrq: Any
    idq_sr: Any
    idq_dr: Any
    def __init__(self, /, *, T_ref: Any = 293.15, Jr: Any = 0.29, Js: Any = ..., d: Any = 0,
        d_windage: Any = 0, p: Any = 2, fs_nominal: Any = 50, Rs: Any = 0.03, alpha20s: Any = 0,
        alpha20r: Any = 0, Ts_operational: Any = ..., Gc: Any = 0, use_damper_cage: Any = True,
        Vs_open_circuit: Any = 112.3, psi_m: Any = ..., alpha_Br: Any = 0, Lssigma: Any = ...,
        Lszero: Any = ..., Lmd: Any = ..., Lmq: Any = ..., Lrsigmad: Any = ..., Lrsigmaq: Any = ...,
        Rrd: Any = 0.04, Rrq: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Solenoid(_thermal.Dissipative, _electrical.OnePort):
    flange: _translational.Flange
    support: _translational.Flange
    s: Any
    R: Any
    alpha: Any
    f: Any
    N: Any
    area: Any
    l0: Any
    l_iron: Any
    L_leak: Any
    L: Any
    def __init__(self, /, *, T_ref: Any = 293.15, R: Any = ..., alpha: Any = 0, N: Any = ...,
        area: Any = ..., l0: Any = 0, l_iron: Any = ..., L_leak: Any = 0, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class VoiceCoil(_thermal.Dissipative, _electrical.OnePort):
    flange: _translational.Flange
    support: _translational.Flange
    s: Any
    R: Any
    alpha: Any
    f: Any
    L: Any
    k: Any
    def __init__(self, /, *, T_ref: Any = 293.15, R: Any = ..., alpha: Any = 0, L: Any = ...,
        k: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...
