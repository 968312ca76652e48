"""A cart balances a pole. The model is trimmed upright, linearised, and given an LQR gain.

The gain then rights the pole from 25° in the nonlinear model. The figures are synthetic.
"""

import numpy as np
from acausal.components import planar
from acausal.components import translational as tr
from scipy.linalg import solve_continuous_are

import acausal as ac

model = m = ac.System("cart-pole")
stop = 6  # seconds

m.world = planar.World()
m.rail = planar.Prismatic(n=(1, 0))
m.cart = planar.Body(m=1)
m.hinge = planar.Revolute(guess={"phi": 1.4})  # the angle counts from the rail
m.pole = planar.Body(m=0.2, I=0.2 / 12, r_CM=(0.5, 0))  # a uniform rod of 1 m
m.drive = tr.Force(f=0)
m.connect(m.world.frame_b, m.rail.frame_a)
m.connect(m.rail.frame_b, m.cart.frame_a, m.hinge.frame_a)
m.connect(m.hinge.frame_b, m.pole.frame_a)
m.connect(m.drive.flange, m.rail.axis)

STATES = {"rail.s": m.rail.s, "hinge.phi": m.hinge.phi, "rail.v": m.rail.v, "hinge.w": m.hinge.w}
TOLERATED = np.array([0.5, 0.2, 2, 2])  # of each state, for Bryson's rule
TOLERATED_FORCE = 5  # N


def linearised():
    upright = ac.trim(model, targets={"der(rail.s)": 0}, free=["drive.f"])
    return ac.linearize(model, inputs=["drive.f"], outputs=["rail.s"], at=upright, states=[*STATES])


def lqr_gain(lin):
    Q, R = np.diag(TOLERATED**-2.0), TOLERATED_FORCE**-2.0
    return (lin.B.T @ solve_continuous_are(lin.A, lin.B, Q, R) / R)[0]


def feedback(lin, gain):
    """The force, as an expression of the model's variables."""
    terms = zip(gain, STATES.values(), lin.x0, strict=True)
    return lin.u0[0] - sum(k * (state - rest) for k, state, rest in terms)


def balanced(force, tilt):
    start = {"rail.s": 0, "rail.v": 0, "hinge.phi": np.pi / 2 + tilt, "hinge.w": 0}
    return ac.simulate(model, stop, inputs={"drive.f": force}, initial=start)


if __name__ == "__main__":
    lin = linearised()
    print(f"Upright it is {lin.stability}, with the poles", lin.poles().real.round(3))
    gain = lqr_gain(lin)
    print("Gain:", gain.round(3))

    result = balanced(feedback(lin, gain), np.radians(25))
    tilt = np.degrees(result.final["hinge.phi"]) - 90
    force, travel = (max(result.max(name), -result.min(name)) for name in ("drive.f", "rail.s"))
    print(
        f"The cart needs up to {force:.1f} N and {travel:.2f} m. "
        f"After {stop} s the pole is {abs(tilt):.3f} deg off."
    )
    result.plot("hinge.phi", "rail.s", "drive.f", units={"hinge.phi": "deg"}, file="cart_pole.png")
    print("Wrote cart_pole.png")
