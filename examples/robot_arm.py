"""A six-joint arm swings a load across. Each joint has a geared DC motor and a sampled controller.

Every 2 ms a position loop sets the speed that a PI loop asks of the motor's voltage. The arm's
figures are synthetic.
"""

import numpy as np
from acausal.components import blocks, multibody
from acausal.components import electrical as el
from acausal.components import rotational as rot

import acausal as ac


class Servo(ac.Component):
    """Turns its flange to the angle `target`."""

    flange = rot.Flange()
    target = ac.Input("rad")
    ratio = ac.Parameter("1", default=100)
    gain = ac.Parameter("1/s", default=30, doc="of the position loop")
    k = ac.Parameter("V*s/rad", default=0.08, doc="motor constant")

    def build(self):
        self.rotor, self.gear = rot.Inertia(J=1e-4), rot.IdealGear(ratio=self.ratio)
        speed = self.gain * (self.ratio * self.target - self.rotor.phi)
        self.control = blocks.DiscretePI(
            u=speed - self.rotor.w, k=0.3, T=0.03, sample_period="2 ms", y_min=-48, y_max=48
        )
        self.supply, self.ground = el.VoltageSource(v=self.control), el.Ground()
        self.winding, self.emf = el.Resistor(R=1), el.RotationalEMF(k=self.k)
        self.connect(self.supply.p, self.winding.p)
        self.connect(self.winding.n, self.emf.p)
        self.connect(self.emf.n, self.supply.n, self.ground.p)
        self.connect(self.emf.flange, self.rotor.flange_a)
        self.connect(self.rotor.flange_b, self.gear.flange_a)
        self.connect(self.gear.flange_b, self.flange)


X, Y, Z = np.eye(3)
AXES = Y, Z, Z, X, Z, X  # waist, shoulder, elbow, and three in the wrist
LINKS = 0.4 * Y, 0.5 * X, 0.25 * X, 0.2 * X, 0.1 * X, 0.08 * X + 0.06 * Y
DIAMETERS = 0.12, 0.06, 0.05, 0.04, 0.04, 0.03
FIRST = np.radians([0, 20, -70, 0, -40, 0])
LAST = np.radians([110, 70, -90, 90, 45, -120])

share = ac.clip((ac.time - 0.3) / 1.7, 0, 1)
progress = share**3 * (10 - 15 * share + 6 * share**2)  # with the least jerk

model = m = ac.System("robot arm")
stop = 2.5  # seconds

m.world = multibody.World()
m.joint, m.link, m.servo = [], [], []
frame = m.world.frame_b
for n, r, diameter, first, last in zip(AXES, LINKS, DIAMETERS, FIRST, LAST, strict=True):
    m.joint.append(joint := multibody.Revolute(n=n, initial={"phi": first, "w": 0}))
    m.link.append(link := multibody.BodyCylinder(r=r, diameter=diameter, density=2700))
    m.servo.append(servo := Servo(target=first + (last - first) * progress))
    m.connect(frame, joint.frame_a)
    m.connect(joint.frame_b, link.frame_a)
    m.connect(servo.flange, joint.axis)
    frame = link.frame_b
m.load = multibody.PointMass(m=2)
m.connect(frame, m.load.frame_a)

if __name__ == "__main__":
    result = ac.simulate(model, stop)
    errors = np.degrees(result["servo[*].target"] - result["joint[*].phi"])
    torques = np.maximum(result.max("joint[*].tau"), -result.min("joint[*].tau"))
    for k, (error, torque) in enumerate(zip(errors, torques, strict=True)):
        print(
            f"Joint {k}: up to {torque:5.1f} N*m, lags by up to "
            f"{abs(error).max():.2f} deg, ends {abs(error[-1]):.4f} deg off"
        )
    print("The load ends at", result.final["load.r_0"].round(4), "m")

    result.plot("joint[*].phi", "joint[*].tau", "servo[*].supply.v", file="robot_arm.png")
    result.animate("robot_arm.gif", duration=stop, fps=12)
    print("Wrote robot_arm.png and robot_arm.gif")
