"""An electric car follows a speed cycle. How good a model of its motor does each question need?

The motor has three levels behind the same ports: a constant efficiency, an efficiency map, and a
circuit with a current controller and a winding that warms up. All data are synthetic.

Run it with `python electric_vehicle.py`, or `acausal run electric_vehicle.py --variant motor=map`.
"""

import numpy as np
from acausal.components import electrical as el
from acausal.components import machines
from acausal.components import rotational as rot
from acausal.components import thermal as th
from acausal.components import translational as tr

import acausal as ac

AMBIENT = 293.15  # K

# Town, country road and motorway, with a halt after each.
cycle = ac.Table(
    [0, 5, 20, 70, 85, 100, 125, 200, 215, 270, 295, 310, 340, 360, 520, 550, 580, 600],
    [0, 0, 50, 50, 0, 0, 80, 80, 60, 60, 0, 0, 100, 120, 120, 60, 0, 0],
    units=("s", "km/h"),
)


class Driver(ac.Component):
    """Asks for torque in proportion to the speed that is missing. The motor does all braking."""

    wanted = ac.Input("m/s")
    v = ac.Input("m/s")
    gain = ac.Parameter("N*s", default=150)
    y = ac.Output("N*m")

    def equations(self):
        yield self.y == self.gain * (self.wanted - self.v)


# The motor: its constant, the resistance at 20 °C, and the drag of its iron and bearings.
K, R, D = 0.3, 0.012, 1e-3
LIMIT = ac.Table([0, 350, 500, 700, 1100], [250, 250, 175, 125, 80], units=("rad/s", "N*m"))


class CircuitMotor(el.OnePort):
    """The DC equivalent of the machine, behind a lossless inverter that controls its current."""

    flange = rot.Flange()
    heat_port = th.HeatPort(unconnected={"T": AMBIENT})
    tau_ref = ac.Input("N*m")
    gain = ac.Parameter("ohm", default=0.1, doc="of the current controller")
    tau_max = ac.Parameter("N*m", default=LIMIT)
    v = ac.Variable("V", start=400)

    def build(self):
        self.winding = el.Resistor(R=R, alpha=0.0039, T_ref="20 degC")
        self.coil = el.Inductor(L="0.2 mH")
        self.emf = el.RotationalEMF(k=K)
        self.iron = rot.Damper(d=D)
        self.housing = rot.Fixed()
        self.ground = el.Ground()

        limit = self.tau_max(abs(self.emf.w))
        wanted = (ac.clip(self.tau_ref, -limit, limit) + self.iron.tau) / self.emf.k
        correction = self.gain * (wanted - self.coil.i)
        self.inverter = el.VoltageSource(v=self.emf.v + self.winding.R * wanted + correction)

        self.connect(self.inverter.p, self.winding.p)
        self.connect(self.winding.n, self.coil.p)
        self.connect(self.coil.n, self.emf.p)
        self.connect(self.emf.n, self.inverter.n, self.ground.p)
        self.connect(self.emf.flange, self.iron.flange_b, self.flange)
        self.connect(self.iron.flange_a, self.housing.flange)
        self.connect(self.winding.heat_port, self.iron.heat_port, self.heat_port)

    def equations(self):
        yield from super().equations()
        yield self.v * self.i == self.inverter.v * self.coil.i


def efficiency_map():
    """What a test bench would measure on that machine at 20 °C."""
    axes = np.geomspace(2, 1100, 25), np.geomspace(0.5, 250, 25)
    w, tau = np.meshgrid(*axes, indexing="ij")
    loss = R * ((tau + D * w) / K) ** 2 + D * w**2
    return ac.Table(axes, w * tau / (w * tau + loss), "spline", "hold")


model = m = ac.System("electric vehicle")
stop = 600  # seconds

soc, celsius = [0, 0.1, 0.5, 0.9, 1], [0, 20, 50]
milliohms = np.outer([1.6, 1.2, 1, 1, 1.1], [3, 1.5, 1])
m.battery = el.BatteryCell(
    Ns=96,
    Np=2,
    capacity="33 A*h",
    ocv=ac.Table(soc, [3.0, 3.6, 3.9, 4.1, 4.2], "pchip"),
    R0=ac.Table([soc, celsius], milliohms, units=("1", "degC", "mohm")),
    R=["1 mohm"],
    C=["30 kF"],
    initial={"soc": 0.8},
)
m.motor = ac.Variants(
    {
        "constant": machines.MapMotor(efficiency=0.93, tau_max=LIMIT),
        "map": machines.MapMotor(efficiency=efficiency_map(), tau_max=LIMIT),
        "circuit": CircuitMotor(),
    },
    default="map",
)
m.ground = el.Ground()
m.rotor = rot.Inertia(J=0.05)
m.gear = rot.IdealGear(ratio=8)
m.car = tr.Vehicle(m=1600, R=0.31, A=2, Cd=1 / 3, cr=0.01, g=10)
m.driver = Driver(wanted=cycle, v=m.car.v)

m.connect(m.driver.y, m.motor.tau_ref)
m.connect(m.battery.p, m.motor.p)
m.connect(m.battery.n, m.motor.n, m.ground.p)
m.connect(m.motor.flange, m.rotor.flange_a)
m.connect(m.rotor.flange_b, m.gear.flange_a)
m.connect(m.gear.flange_b, m.car.flange_r)

m.cells = th.HeatCapacitor(C="150 kJ/K")
m.stator = th.HeatCapacitor(C="10 kJ/K")
m.cell_cooling = th.ThermalConductor(G=20)
m.stator_cooling = th.ThermalConductor(G=30)
m.air = th.TemperatureSource(T=AMBIENT)
m.connect(m.battery.heat_port, m.cells.port, m.cell_cooling.port_a)
m.connect(m.motor.heat_port, m.stator.port, m.stator_cooling.port_a)
m.connect(m.cell_cooling.port_b, m.stator_cooling.port_b, m.air.port)

if __name__ == "__main__":
    options = {"reference": {"motor": "circuit"}, "solver": "radau"}  # one solver, for fair costs
    outputs = ["car.v", "battery.soc", "cells.T", "stator.T"]
    report = ac.compare(model, stop, outputs=outputs, **options)
    print(report, end="\n\n")

    for question, output in {"the charge": "battery.soc", "the motor's heat": "stator.T"}.items():
        choice = ac.compare(model, stop, outputs=[output], **options).cheapest(tol=0.05)
        print(f"For {question} within 5 %, the cheapest level is {choice['motor']!r}.")

    report.plot(file="electric_vehicle.png")
    print("Wrote electric_vehicle.png")
