"""Machines and magnetic parts for the energy balance. All data are synthetic."""

from acausal.components import electrical as el
from acausal.components import machines
from acausal.components import magnetic as mag
from acausal.components import rotational as rot
from helpers import add, circuit

import acausal as ac

SHAFT = {"Jr": 0.1, "Js": 0.2, "d": 0.05, "d_windage": 0.01, "Gc": 0.2}
ARMATURE = {"Ra": 0.5, "La": 0.2, "alpha20a": 0.004, "V_brush": 0.1, "Ia_nominal": 10, **SHAFT}
FIELD = {"Re": 0.4, "Le": 0.3, "Lae": 0.8, "alpha20e": 0.003, **ARMATURE}
STATOR = {"Rs": 0.3, "Lssigma": 0.05, "Lszero": 0.08, "alpha20s": 0.004, "alpha20r": 0.003, **SHAFT}
SALIENT = {"psi_m": 0.3, "alpha_Br": -0.002, "Lmd": 0.1, "Lmq": 0.25, **STATOR}
STEEL = mag.SoftMagnetic(mu_i=1e5, B_my_max=0.1, c_a=1e6, c_b=2, n=6)
CURVE = ac.Table([0, 0.5, 1, 10], [0, 0.1, 0.15, 0.2], "pchip")


def map_motor():
    part = machines.MapMotor(efficiency=0.8, tau_max=1, tau_ref=2 * ac.sin(5 * ac.time))
    m = circuit(source=(el.VoltageSource(v=2), 1, 0), part=(part, 1, 0))
    m.rotor = rot.Inertia(J=0.1, initial={"w": -1})
    m.connect(part.flange, m.rotor.flange_a)
    return m


SAMPLES = [
    map_motor,
    lambda: machines.DC_PermanentMagnet(k=0.7, alpha_Br=-0.002, **ARMATURE),
    lambda: machines.DC_ElectricalExcited(**FIELD),
    lambda: machines.DC_SeriesExcited(**FIELD),
    lambda: machines.DC_ShuntExcited(**FIELD),
    lambda: machines.IM_SquirrelCage(Lm=0.5, Lrsigma=0.07, Rr=0.4, **STATOR),
    lambda: machines.SM_PermanentMagnet(Lrsigmad=0.04, Lrsigmaq=0.06, Rrd=0.3, Rrq=0.5, **SALIENT),
    lambda: machines.SM_PermanentMagnet(use_damper_cage=False, **SALIENT | {"Gc": 0}),
    lambda: machines.VoiceCoil(R=1, L=0.2, alpha=0.004, k=ac.Table([-20, 20], [0, 2])),
    lambda: machines.Solenoid(R=1, N=2000, area=1, l0=12, l_iron=1, L_leak=0.1, alpha=0.004),
    lambda: machines.Peltier(S=0.05, R=1, G=0.5),
    mag.Ground,
    lambda: mag.ConstantReluctance(R_m=2),
    lambda: mag.ConstantPermeance(G_m=2),
    lambda: mag.VariableReluctance(R_m=2 + ac.sin(ac.time)),
    lambda: mag.VariablePermeance(G_m=2 + ac.sin(ac.time)),
    lambda: mag.LeakageWithCoefficient(c_useful_flux=0.7, R_m_useful_tot=2),
    lambda: mag.GenericFluxTube(l=1, area=1, material=STEEL),
    lambda: mag.Cuboid(l=1, a=1, b=1, material=CURVE),
    lambda: mag.HollowCylinderAxialFlux(l=1, r_o=1, mu_r_const=1e5),
    lambda: mag.HollowCylinderRadialFlux(l=1, mu_r_const=1e5),
    lambda: mag.HalfCylinder(l=1e6),
    lambda: mag.QuarterCylinder(l=1e6),
    lambda: mag.HalfHollowCylinder(l=1e6, ratio=1),
    lambda: mag.QuarterHollowCylinder(l=1e6, ratio=1),
    lambda: mag.AirGap(area=4, l0=12, mu_r=1e6),
    lambda: mag.CuboidParallelFlux(a=1, b=4, l0=12, dl_by_dx=-1, mu_r=1e6),
    lambda: mag.CuboidOrthogonalFlux(a=1, b=1, l0=12, dl_by_dx=-1, mu_r=1e5),
    lambda: mag.PermanentMagnet(l=0.5, area=0.3, B_r=1.2, H_cB=2, alpha_Br=-0.001, T_op=350),
    lambda: mag.ElectroMagneticConverter(N=2),
    lambda: mag.EddyCurrent(G=2),
    lambda: mag.MagneticPotentialDifferenceSource(V_m=ac.sin(ac.time)),
    lambda: mag.MagneticFluxSource(Phi=ac.sin(ac.time)),
    mag.MagneticPotentialDifferenceSensor,
    mag.MagneticFluxSensor,
]

ACTIVE = [
    mag.MagneticFluxSource,
    mag.MagneticPotentialDifferenceSource,
    mag.VariablePermeance,
    mag.VariableReluctance,
]


def drive_magnetic(m, port, wave):
    source = add(m, mag.MagneticPotentialDifferenceSource(V_m=wave))
    loss, leak = add(m, mag.EddyCurrent(G=1)), add(m, mag.ConstantPermeance(G_m=0.1))
    m.connect(source.port_n, leak.port_n, add(m, mag.Ground()).port)
    m.connect(source.port_p, loss.port_p)
    m.connect(loss.port_n, leak.port_p, port)


DRIVERS = {mag.MagneticPort: drive_magnetic}
