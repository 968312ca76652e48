# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac
from acausal.components import electrical as _electrical
from acausal.components import thermal as _thermal
from acausal.components import translational as _translational

class AirGap(TwoPort):
    flange: _translational.Flange
    support: _translational.Flange
    s: Any
    mu_r: Any
    l0: Any
    dl_by_dx: Any
    l: Any
    B: Any
    F_m: Any
    area: Any
    def __init__(self, /, *, mu_r: Any = 1, l0: Any = 0, dl_by_dx: Any = 1, area: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class ConstantPermeance(TwoPort):
    G_m: Any
    def __init__(self, /, *, G_m: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class ConstantReluctance(TwoPort):
    R_m: Any
    def __init__(self, /, *, R_m: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Cuboid(TwoPort):
    material: Any
    non_linear_permeability: Any
    mu_r_const: Any
    B: Any
    H: Any
    mu_r: Any
    R_m: Any
    G_m: Any
    l: Any
    a: Any
    b: Any
    def __init__(self, /, *, material: Any = ..., non_linear_permeability: Any = True,
        mu_r_const: Any = 1, l: Any = 0.01, a: Any = 0.01, b: Any = 0.01, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class CuboidOrthogonalFlux(TwoPort):
    flange: _translational.Flange
    support: _translational.Flange
    s: Any
    mu_r: Any
    l0: Any
    dl_by_dx: Any
    l: Any
    B: Any
    F_m: Any
    a: Any
    b: Any
    def __init__(self, /, *, mu_r: Any = 1, l0: Any = 0, dl_by_dx: Any = 1, a: Any = 0.01,
        b: Any = 0.01, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class CuboidParallelFlux(TwoPort):
    flange: _translational.Flange
    support: _translational.Flange
    s: Any
    mu_r: Any
    l0: Any
    dl_by_dx: Any
    l: Any
    B: Any
    F_m: Any
    a: Any
    b: Any
    def __init__(self, /, *, mu_r: Any = 1, l0: Any = 0, dl_by_dx: Any = 1, a: Any = 0.01,
        b: Any = 0.01, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class EddyCurrent(_thermal.Dissipative, TwoPort):
    rho: Any
    l: Any
    A: Any
    G: Any
    def __init__(self, /, *, T_ref: Any = 293.15, rho: Any = 9.8e-08, l: Any = ..., A: Any = ...,
        G: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class ElectroMagneticConverter(TwoPort, _electrical.OnePort):
    N: Any
    Psi: Any
    def __init__(self, /, *, N: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class GenericFluxTube(TwoPort):
    material: Any
    non_linear_permeability: Any
    mu_r_const: Any
    B: Any
    H: Any
    mu_r: Any
    R_m: Any
    G_m: Any
    l: Any
    area: Any
    def __init__(self, /, *, material: Any = ..., non_linear_permeability: Any = True,
        mu_r_const: Any = 1, l: Any = 0.01, area: Any = 0.0001, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Ground(ac.Component):
    port: MagneticPort
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class HalfCylinder(TwoPort):
    l: Any
    R_m: Any
    G_m: Any
    def __init__(self, /, *, l: Any = 0.1, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class HalfHollowCylinder(TwoPort):
    l: Any
    R_m: Any
    G_m: Any
    ratio: Any
    def __init__(self, /, *, l: Any = 0.1, ratio: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class HollowCylinderAxialFlux(TwoPort):
    material: Any
    non_linear_permeability: Any
    mu_r_const: Any
    B: Any
    H: Any
    mu_r: Any
    R_m: Any
    G_m: Any
    l: Any
    r_i: Any
    r_o: Any
    def __init__(self, /, *, material: Any = ..., non_linear_permeability: Any = True,
        mu_r_const: Any = 1, l: Any = 0.01, r_i: Any = 0, r_o: Any = 0.01, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class HollowCylinderRadialFlux(TwoPort):
    material: Any
    non_linear_permeability: Any
    mu_r_const: Any
    B: Any
    H: Any
    mu_r: Any
    R_m: Any
    G_m: Any
    l: Any
    r_i: Any
    r_o: Any
    def __init__(self, /, *, material: Any = ..., non_linear_permeability: Any = True,
        mu_r_const: Any = 1, l: Any = 0.01, r_i: Any = 0.01, r_o: Any = 0.015, initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class LeakageWithCoefficient(TwoPort):
    c_useful_flux: Any
    R_m_useful_tot: Any
    def __init__(self, /, *, c_useful_flux: Any = ..., R_m_useful_tot: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class MagneticFluxSensor(TwoPort):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class MagneticFluxSource(TwoPort):
    def __init__(self, /, *, Phi: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class MagneticPort(ac.Port):
    V_m: Any
    Phi: Any
    def power(self) -> Any: ...

class MagneticPotentialDifferenceSensor(TwoPort):
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class MagneticPotentialDifferenceSource(TwoPort):
    def __init__(self, /, *, V_m: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class PermanentMagnet(TwoPort):
    l: Any
    area: Any
    B_r: Any
    H_cB: Any
    alpha_Br: Any
    T_ref: Any
    T_op: Any
    B: Any
    H: Any
    def __init__(self, /, *, l: Any = ..., area: Any = ..., B_r: Any = ..., H_cB: Any = ...,
        alpha_Br: Any = 0, T_ref: Any = 293.15, T_op: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class QuarterCylinder(TwoPort):
    l: Any
    R_m: Any
    G_m: Any
    def __init__(self, /, *, l: Any = 0.1, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class QuarterHollowCylinder(TwoPort):
    l: Any
    R_m: Any
    G_m: Any
    ratio: Any
    def __init__(self, /, *, l: Any = 0.1, ratio: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class SoftMagnetic:
    def __init__(self, mu_i: Any, B_my_max: Any, c_a: Any, c_b: Any, n: Any) -> None: ...

class TwoPort(ac.Component):
    port_p: MagneticPort
    port_n: MagneticPort
    V_m: Any
    Phi: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class VariablePermeance(TwoPort):
    G_m: Any
    def __init__(self, /, *, G_m: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class VariableReluctance(TwoPort):
    R_m: Any
    def __init__(self, /, *, R_m: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...
