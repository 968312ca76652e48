"""The mechanical parts, for the energy balance."""

import numpy as np
from acausal.components import rotational as rot
from acausal.components import translational as tr

import acausal as ac

WAVE = ac.sin(4 * ac.time)
ODD = ac.Table([-9e3, -0.5, 0, 0.5, 9e3], [-9e3, -0.3, 0, 0.8, 2e4])
RISING = ac.Table([0, 2, 200], [0.5, 1, 2])
BAND = np.array([[2, -1, 0], [-1, 2, -1], [0, -1, 2]])
GYROSCOPIC = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 0]])

SAMPLES = [
    lambda: tr.Fixed(),
    lambda: tr.Mass(m=0.5),
    lambda: tr.Rod(L=0.3),
    lambda: tr.Spring(c=2, s_rel0=0.2),
    lambda: tr.Damper(d=2),
    lambda: tr.SpringDamper(c=2, d=1, s_rel0=0.2),
    lambda: tr.TableSpring(f_of_s=ODD),
    lambda: tr.TableDamper(f_of_v=ODD),
    lambda: tr.ElastoGap(c=20, d=1, n=1.5),
    lambda: tr.QuadraticDrag(k=0.5),
    lambda: tr.Friction(f_coulomb=1, f_static=2, d=0.1, v_stribeck=0.5),
    lambda: tr.TableFriction(f_of_v=RISING),
    lambda: tr.SupportFriction(f_pos=RISING, peak=1.5),
    lambda: tr.HardStop(s_min=-0.5, s_max=0.5, restitution=0.5),
    lambda: tr.Lever(ratio=-2),
    lambda: tr.IdealGearR2T(ratio=2),
    lambda: tr.IdealRollingWheel(radius=0.3),
    lambda: tr.LeadScrew(lead=2, diameter=2, mu=0.1, peak=1.2),
    lambda: tr.LeadScrew(lead=2, diameter=2, mu=0.4, flank_angle=0.25),
    lambda: tr.TranslationalEMF(k=2),
    lambda: tr.Vehicle(m=1, J=0.1, R=0.5, A=1, Cd=0.5, cr=0.1, inclination=0.2 * WAVE),
    lambda: tr.FlexibleStructure(
        M=abs(BAND) / 10, D=BAND / 5 + GYROSCOPIC, K=5 * BAND, dofs_t=[0], dofs_r=[2]
    ),
    lambda: tr.Force(f=WAVE),
    lambda: tr.Speed(v=WAVE),
    lambda: tr.Position(s=WAVE),
    lambda: tr.LinearSpeedDependentForce(f_nominal=-1, v_nominal=4),
    lambda: tr.QuadraticSpeedDependentForce(f_nominal=-1, v_nominal=4, force_direction=False),
    lambda: tr.PositionSensor(),
    lambda: tr.SpeedSensor(),
    lambda: tr.AccSensor(),
    lambda: tr.RelPositionSensor(),
    lambda: tr.RelSpeedSensor(),
    lambda: tr.ForceSensor(),
    lambda: tr.PowerSensor(),
    lambda: rot.Fixed(),
    lambda: rot.Inertia(J=0.5),
    lambda: rot.Spring(c=2, phi_rel0=0.2),
    lambda: rot.Damper(d=2),
    lambda: rot.SpringDamper(c=2, d=1, phi_rel0=0.2),
    lambda: rot.TableSpring(tau_of_phi=ODD),
    lambda: rot.TableDamper(tau_of_w=ODD),
    lambda: rot.ElastoBacklash(c=20, d=1, b=0.5),
    lambda: rot.ElastoBacklash2(c=20, d=1, b=0.5),
    lambda: rot.QuadraticDrag(k=0.5),
    lambda: rot.Friction(tau_coulomb=1, tau_static=2, d=0.1),
    lambda: rot.TableFriction(tau_of_w=RISING),
    lambda: rot.BearingFriction(tau_pos=RISING, peak=1.5),
    lambda: rot.HardStop(phi_min=-0.5, phi_max=0.5, restitution=0.5),
    lambda: rot.Brake(fn_max=4, f_normalized=WAVE, peak=1.2),
    lambda: rot.Clutch(fn_max=4, f_normalized=WAVE, peak=1.2),
    lambda: rot.OneWayClutch(f_normalized=0.5),
    lambda: rot.IdealGear(ratio=-2),
    lambda: rot.IdealPlanetary(ratio=2),
    lambda: rot.LossyGear(ratio=-2, eta_mf1=0.8, eta_mf2=0.7, tau_bf1=RISING, tau_bf2=0.6),
    lambda: rot.LossyGear(ratio=3, eta_mf1=0.4, eta_mf2=-0.5),
    lambda: rot.Torque(tau=WAVE),
    lambda: rot.Speed(w=WAVE),
    lambda: rot.Position(phi=WAVE),
    lambda: rot.LinearSpeedDependentTorque(tau_nominal=-1, w_nominal=4, torque_direction=False),
    lambda: rot.QuadraticSpeedDependentTorque(tau_nominal=-1, w_nominal=40),
    lambda: rot.AngleSensor(),
    lambda: rot.SpeedSensor(),
    lambda: rot.AccSensor(),
    lambda: rot.RelAngleSensor(),
    lambda: rot.RelSpeedSensor(),
    lambda: rot.TorqueSensor(),
    lambda: rot.PowerSensor(),
]

ACTIVE = [
    tr.Force,
    tr.Speed,
    tr.Position,
    tr.LinearSpeedDependentForce,
    tr.QuadraticSpeedDependentForce,
    rot.Torque,
    rot.Speed,
    rot.Position,
    rot.LinearSpeedDependentTorque,
    rot.QuadraticSpeedDependentTorque,
]
