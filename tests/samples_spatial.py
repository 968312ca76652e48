"""Parts in space, each in a rig in which its frames move and turn about all axes."""

from acausal.components import multibody as mb
from helpers import add

import acausal as ac

ARM = 0.3, -0.2, 0.1


def wave(size):
    return [size * ac.sin((3 + k) * ac.time + k) for k in range(3)]


def shaken(m, frame, **start):
    """A body on the frame, with a force and a torque."""
    body = add(m, mb.Body(m=1, I=(0.2, 0.3, 0.4), r_CM=(0.1, 0.05, -0.1), **start))
    force, torque = add(m, mb.WorldForce(force=wave(2))), add(m, mb.WorldTorque(torque=wave(0.5)))
    m.connect(frame, body.frame_a, force.frame_b, torque.frame_b)


def rig(part, *frames, apart=False):
    """Frames that the part does not hold together start 1 m apart."""
    m = ac.System("rig")
    m.part, m.others = part, []
    m.world = mb.World(g=(0, -1, 0))
    for k, name in enumerate(frames):
        shaken(m, getattr(part, name), initial={"r_0": (k, 0, 0)} if apart else {})
    return m


def carrying(part):
    m = ac.System("rig")
    m.part, m.others = part, []
    if not isinstance(part, mb.World):
        m.world = mb.World()
    m.connect(part.frame_b, add(m, hinge := mb.Revolute()).frame_a)
    shaken(m, hinge.frame_b)
    return m


def on_a(part):
    return rig(part, "frame_a")


def holding(part):
    return rig(part, "frame_a", "frame_b")


def between(part):
    return rig(part, "frame_a", "frame_b", apart=True)


SAMPLES = [
    lambda: carrying(mb.World()),
    lambda: carrying(mb.Fixed(r=ARM)),
    lambda: on_a(mb.Body(m=2, I_11=0.3, I_22=0.2, I_33=0.4, I_21=0.05, r_CM=ARM)),
    lambda: on_a(mb.PointMass(m=2)),
    lambda: on_a(mb.GroundContact(c=50, d=2, mu=0.3, radius=0.1, v_small=0.01)),
    lambda: on_a(mb.AbsolutePosition()),
    lambda: on_a(mb.AbsoluteVelocity()),
    lambda: on_a(mb.AbsoluteAngularVelocity()),
    lambda: rig(mb.WorldForce(force=wave(1), resolve_in_frame="frame_b"), "frame_b"),
    lambda: rig(mb.WorldTorque(torque=wave(1)), "frame_b"),
    lambda: holding(mb.BodyShape(m=1, I=0.1, r=ARM, r_CM=(0.1, 0, 0))),
    lambda: holding(mb.BodyBox(r=ARM, width=0.02)),
    lambda: holding(mb.BodyCylinder(r=ARM, diameter=0.02)),
    lambda: holding(mb.FixedTranslation(r=ARM)),
    lambda: holding(mb.FixedRotation(r=ARM, n=(1, 2, 3), angle=1)),
    lambda: holding(mb.Revolute(n=ARM)),
    lambda: holding(mb.Prismatic(n=ARM)),
    lambda: holding(mb.Cylindrical(n=ARM)),
    lambda: holding(mb.Universal()),
    lambda: holding(mb.Spherical()),
    lambda: holding(mb.CutForce()),
    lambda: holding(mb.CutTorque()),
    lambda: between(mb.SphericalSpherical(rod_length=1, m=0.5)),
    lambda: between(mb.Spring(c=5, s_unstretched=0.8)),
    lambda: between(mb.Damper(d=1)),
    lambda: between(mb.SpringDamperParallel(c=5, d=1, s_unstretched=0.8)),
    lambda: between(mb.Force(force=wave(1))),
    lambda: between(mb.Torque(torque=wave(1))),
    lambda: between(mb.Distance()),
    lambda: between(mb.RelativePosition()),
    lambda: between(mb.RelativeVelocity()),
    lambda: between(mb.RelativeAngularVelocity()),
]
ACTIVE = [mb.WorldForce, mb.WorldTorque, mb.Force, mb.Torque]
