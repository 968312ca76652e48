"""A hydraulic cylinder lifts 1.5 tonnes, holds them, and lowers them again.

Each stop makes the load ring on its column of oil. While it is held, the pump's whole flow goes
over the relief valve. The energy audit shows what that costs. The figures are synthetic.
"""

from acausal.components import hydraulic
from acausal.components import rotational as rot
from acausal.components import translational as tr

import acausal as ac

OIL = 860  # kg/m³
seconds = [0, 0.5, 0.7, 3.5, 3.7, 5, 5.2, 7.5, 7.7]
lever = ac.Table(seconds, [0, 0, 1, 1, 0, 0, -0.6, -0.6, 0], outside="hold")

model = m = ac.System("hydraulic lift")
stop = 9  # seconds

m.motor = rot.Speed(w="1500 rpm")
m.pump = hydraulic.DisplacementPump(D="12 cm^3/revolution")
m.line = hydraulic.Volume(V="1 L", beta="1 GPa")
m.relief = hydraulic.ReliefValve(A="10 mm^2", dp_crack="140 bar", rho=OIL)
m.valve = hydraulic.DirectionalValve(A="6 mm^2", overlap=0.1, spool=lever, rho=OIL)
m.cylinder = hydraulic.Cylinder(A_a="20 cm^2", A_b="14 cm^2", stroke=0.6, beta="1 GPa", d=8000)
m.tank = hydraulic.Reservoir()
m.connect(m.motor.flange, m.pump.flange)
m.connect(m.pump.port_b, m.line.port, m.relief.port_a, m.valve.port_p)
m.connect(m.valve.port_a, m.cylinder.port_a)
m.connect(m.valve.port_b, m.cylinder.port_b)
m.connect(m.valve.port_t, m.relief.port_b, m.pump.port_a, m.tank.port)

m.load = tr.Mass(m=1500)
m.gravity = tr.Force(f=-9.81 * m.load.m)
m.connect(m.cylinder.flange, m.load.flange_a, m.gravity.flange)

# The load starts at rest and in balance, which sets the pressure below the piston.
m.initial = {"cylinder.s": 0.05, "cylinder.p_b": "10 bar", "load.v": 0, "der(load.v)": 0}

if __name__ == "__main__":
    result = ac.simulate(model, stop, times=1801)
    rising, holding = result.at(3), result.at(4.9)
    print(f"It rises at {rising['load.v']:.3f} m/s, with {rising['line.p'] / 1e5:.0f} bar.")
    print(f"It holds at {holding['load.s']:.3f} m, with {holding['line.p'] / 1e5:.0f} bar.")
    print(result.energy())

    pressures = "line.p", "cylinder.p_a", "cylinder.p_b"
    units = ["bar", "L/min"]
    result.plot("cylinder.s", *pressures, "relief.q", units=units, file="hydraulic_lift.png")
    print("Wrote hydraulic_lift.png")
