"""A DC motor drives a damped load through a gear. Its winding warms up, and the motor slows.

One run spans three domains, and time scales from the inrush of milliseconds to the heating of
minutes. Run it with `python dc_motor.py`, or with `acausal run dc_motor.py --set winding.R=0.6`.
"""

from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import thermal as th

import acausal as ac

model = m = ac.System("DC motor")
stop = 600  # seconds

m.supply = el.VoltageSource(v=24)
m.winding = el.Resistor(R=0.5, alpha=0.0039, T_ref="20 degC")
m.coil = el.Inductor(L="1 mH")
m.emf = el.RotationalEMF(k=0.05)
m.ground = el.Ground()
m.connect(m.supply.p, m.winding.p)
m.connect(m.winding.n, m.coil.p)
m.connect(m.coil.n, m.emf.p)
m.connect(m.emf.n, m.supply.n, m.ground.p)

m.rotor = rot.Inertia(J=1e-4)
m.gear = rot.IdealGear(ratio=10)
m.load = rot.Inertia(J=0.02)
m.friction = rot.Damper(d=0.05)
m.housing = rot.Fixed()
m.connect(m.emf.flange, m.rotor.flange_a)
m.connect(m.rotor.flange_b, m.gear.flange_a)
m.connect(m.gear.flange_b, m.load.flange_a)
m.connect(m.load.flange_b, m.friction.flange_a)
m.connect(m.friction.flange_b, m.housing.flange)

m.copper = th.HeatCapacitor(C=150, initial={"T": "20 degC"})
m.cooling = th.ThermalResistor(R=2)
m.air = th.TemperatureSource(T="20 degC")
m.connect(m.winding.heat_port, m.copper.port, m.cooling.port_a)
m.connect(m.cooling.port_b, m.air.port)

if __name__ == "__main__":
    compiled = ac.compile(model)
    print(compiled.summary())

    result = ac.simulate(compiled, stop, times="steps")  # the solver's steps show the inrush too
    speed, temperature = result.final["load.w"], result.final["copper.T"]
    print(f"After {stop} s: load speed {speed:.4f} rad/s, winding temperature {temperature:.3f} K")

    figure = result.plot("coil.i", "load.w", "copper.T", units=["rpm", "degC"])
    figure.axes[0].set(xscale="log", xlim=(1e-4, stop))
    figure.savefig("dc_motor.png")
    print("Wrote dc_motor.png")
