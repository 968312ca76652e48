"""Keywords that take either a list or one value also take a parameter of the enclosing part."""

import numpy as np
import pytest
from acausal.components import blocks, multibody, thermal
from acausal.components import electrical as el

import acausal as ac


class Wall(ac.Component):
    k = ac.Parameter("W/(m*K)", default=2)

    def build(self):
        self.wall = thermal.LayeredWall(A=3, thickness=0.5, k=self.k, rho=1, cp=1, cells=1)
        self.hot, self.cold = thermal.TemperatureSource(T=310), thermal.TemperatureSource(T=300)
        self.connect(self.hot.port, self.wall.port_a)
        self.connect(self.cold.port, self.wall.port_b)


class Cell(ac.Component):
    R = ac.Parameter("ohm", default=2)

    def build(self):
        self.cell = el.BatteryCell(capacity=1e3, ocv=4, R=self.R, C=1)
        self.load, self.ground = el.CurrentSource(i=1), el.Ground()
        self.connect(self.cell.p, self.load.p)
        self.connect(self.cell.n, self.load.n, self.ground.p)


class Rotor(ac.Component):
    J = ac.Parameter("kg*m^2", default=2)

    def build(self):
        self.world, self.joint = multibody.World(), multibody.Revolute()
        self.body = multibody.Body(m=1, I=self.J)
        self.drive = multibody.WorldTorque(torque=(0, 0, 1))
        self.connect(self.world.frame_b, self.joint.frame_a)
        self.connect(self.joint.frame_b, self.body.frame_a, self.drive.frame_b)


@pytest.mark.parametrize(
    ("cls", "name", "expected"),
    [
        (Wall, "wall.port_a.Q_flow", 2 * 3 * 10 / 0.5),
        (Cell, "cell.v", 4 - 2 * (1 - np.exp(-1 / 2))),
        (Rotor, "joint.w", 1 / 2),
    ],
)
def test_a_parameter_counts_as_one_value(cls, name, expected):
    assert ac.simulate(cls(), 1, rtol=1e-8).final[name] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("u", [ac.time, blocks.Sine(f=1), ac.Table([0, 1], [0, 1]), "2 V"])
def test_a_signal_counts_as_one_value(u):
    assert blocks.Sum(u=u).nin == 1
