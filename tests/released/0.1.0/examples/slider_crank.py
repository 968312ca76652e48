"""A geared DC motor drives a piston through a crank. Its winding warms up, and the crank slows.

The linkage is a closed loop of ordinary joints, and the energy audit spans all four domains.
Run it with `python slider_crank.py`, or with `acausal run slider_crank.py --set load.d=300`.
"""

import math

from acausal.components import electrical as el
from acausal.components import machines, planar
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr

import acausal as ac

model = m = ac.System("slider-crank")
stop = 30  # seconds

# Four ordinary joints close the loop. The guess puts the piston to the right of the crank.
m.world = planar.World()
m.bearing = planar.Revolute(initial={"phi": 0, "w": 0})
m.crank = planar.BodyShape(r=(0.1, 0), r_CM=(0.05, 0), m=0.5, I=5e-4)
m.crank_pin = planar.Revolute()
m.rod = planar.BodyShape(r=(0.3, 0), r_CM=(0.15, 0), m=0.4, I=3e-3)
m.wrist_pin = planar.Revolute()
m.piston = planar.Body(m=1)
m.slide = planar.Prismatic(n=(1, 0), guess={"s": 0.4})
m.connect(m.world.frame_b, m.bearing.frame_a, m.slide.frame_a)
m.connect(m.bearing.frame_b, m.crank.frame_a)
m.connect(m.crank.frame_b, m.crank_pin.frame_a)
m.connect(m.crank_pin.frame_b, m.rod.frame_a)
m.connect(m.rod.frame_b, m.wrist_pin.frame_a)
m.connect(m.wrist_pin.frame_b, m.piston.frame_a, m.slide.frame_b)

m.load = tr.Damper(d=400)
m.connect(m.slide.support, m.load.flange_a)
m.connect(m.slide.axis, m.load.flange_b)

m.supply = el.VoltageSource(v=24)
m.ground = el.Ground()
m.motor = machines.DC_PermanentMagnet(k=0.05, Ra=1, La="1 mH", Jr=5e-5, alpha20a=0.0039)
m.gear = rot.IdealGear(ratio=50)
m.connect(m.supply.p, m.motor.pin_ap)
m.connect(m.supply.n, m.motor.pin_an, m.ground.p)
m.connect(m.motor.flange, m.gear.flange_a)
m.connect(m.gear.flange_b, m.bearing.axis)

m.copper = th.HeatCapacitor(C=10, initial={"T": "20 degC"})
m.cooling = th.ThermalResistor(R=2)
m.air = th.TemperatureSource(T="20 degC")
m.connect(m.motor.heat_port, m.copper.port, m.cooling.port_a)
m.connect(m.cooling.port_b, m.air.port)

if __name__ == "__main__":
    compiled = ac.compile(model)
    result = ac.simulate(compiled, stop, times=3001)
    turns, temperature = result.final["bearing.phi"] / math.tau, result.final["copper.T"]
    print(f"After {stop} s: {turns:.2f} turns, winding temperature {temperature:.2f} K")
    print(result.energy())

    result.plot("bearing.w", "motor.ia", "copper.T", units=["rpm", "degC"], file="slider_crank.png")
    ac.simulate(compiled, 0.9).animate("slider_crank.gif", duration=2, fps=15)  # about one turn
    print("Wrote slider_crank.png and slider_crank.gif")
