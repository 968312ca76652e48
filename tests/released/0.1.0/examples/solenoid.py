"""A solenoid pulls in against a spring, and drops out. It is built from a magnetic circuit.

The current dips as the armature moves, which is how a driver can tell that it did. After the switch
opens, a diode keeps the current flowing, so the armature lets go late. The figures are synthetic.
"""

from acausal.components import electrical as el
from acausal.components import magnetic
from acausal.components import translational as tr

import acausal as ac

model = m = ac.System("solenoid")
OFF, stop = 0.04, 0.08  # seconds

m.supply = el.VoltageSource(v=12)
m.switch = el.IdealSwitch(closed=ac.time < OFF)
m.diode = el.IdealDiode(Vknee=0.7)
m.winding = el.Resistor(R=12)
m.coil = magnetic.ElectroMagneticConverter(N=800)
m.ground = el.Ground()
m.connect(m.supply.p, m.switch.p)
m.connect(m.switch.n, m.diode.n, m.winding.p)
m.connect(m.winding.n, m.coil.p)
m.connect(m.coil.n, m.diode.p, m.supply.n, m.ground.p)

steel = ac.Table([0, 200, 500, 2e3, 1e4, 1e5], [0, 0.8, 1.2, 1.5, 1.75, 2.05], "pchip")  # B over H
m.core = magnetic.GenericFluxTube(l="8 cm", area="60 mm^2", material=steel)
m.gap = magnetic.AirGap(area="60 mm^2")
m.leakage = magnetic.ConstantPermeance(G_m="20 nH")
m.yoke = magnetic.Ground()
m.connect(m.coil.port_p, m.core.port_p)
m.connect(m.core.port_n, m.gap.port_p, m.leakage.port_p)
m.connect(m.gap.port_n, m.leakage.port_n, m.coil.port_n, m.yoke.port)

m.armature = tr.Mass(m="30 g", initial={"s": "2 mm"})  # its position is the length of the gap
m.spring = tr.Spring(c=500, s_rel0="6 mm")
m.stops = tr.HardStop(s_min="0.3 mm", s_max="2 mm", restitution=0.3)
m.frame = tr.Fixed()
m.connect(m.gap.flange, m.armature.flange_a, m.spring.flange_b, m.stops.flange)
m.connect(m.spring.flange_a, m.frame.flange)

if __name__ == "__main__":
    result = ac.simulate(model, stop, times=801)
    for action, after in ("pull in", 0), ("drop out", OFF):
        event = next(each for each in result.events if each.source == "stops" and each.time > after)
        delay, current = event.time - after, event.after["coil.i"]
        print(f"It begins to {action} after {1e3 * delay:.2f} ms, at {current:.3f} A")
    print(f"The core reaches {result['core.B'].max():.2f} T")

    units = {"armature.s": "mm", "time": "ms"}
    result.plot("coil.i", "core.B", "armature.s", units=units, file="solenoid.png")
    print("Wrote solenoid.png")
