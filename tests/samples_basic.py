"""The plain electrical parts, for test_energy_balance.py."""

from acausal.components import electrical as el

import acausal as ac

RISING = ac.Table([-9, -0.3, 0.2, 9], [-3, -0.5, 0.4, 2], "pchip")
HALF_THE_TIME = ac.sin(9 * ac.time) > 0

ACTIVE = [el.VoltageSource, el.CurrentSource]
SAMPLES = [
    el.Ground,
    lambda: el.Resistor(R=2, alpha=0.004),
    lambda: el.Conductor(G=2, alpha=0.004),
    lambda: el.Capacitor(C=0.1),
    lambda: el.Inductor(L=0.3),
    lambda: el.TableResistor(i_of_v=ac.Table([-9, 0, 9], [-1, 0, 9])),
    lambda: el.TableCapacitor(q_of_v=RISING),
    lambda: el.TableInductor(psi_of_i=RISING),
    lambda: el.VoltageSource(v=1),
    lambda: el.CurrentSource(i=1),
    lambda: el.RotationalEMF(k=0.5),
    lambda: el.IdealSwitch(closed=HALF_THE_TIME, Ron=0.1),
    lambda: el.IdealTwoWaySwitch(control=HALF_THE_TIME, Ron=0.1),
    lambda: el.IdealDiode(Vknee=0.3, Ron=0.1),
    lambda: el.IdealThyristor(fire=HALF_THE_TIME, Ron=0.1),
    lambda: el.BatteryCell(capacity=20, ocv=ac.Table([0, 1], [1, 2]), R0=0.1, R=[0.2], C=[1]),
    el.PotentialSensor,
    el.VoltageSensor,
    el.CurrentSensor,
    el.PowerSensor,
]
