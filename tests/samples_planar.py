"""Each planar part, between bodies that move in all three ways."""

from acausal.components import planar as pl
from acausal.components import rotational as rot
from acausal.components import translational as tr
from helpers import add

import acausal as ac

WAVE = ac.sin(5 * ac.time)


def shaken(part, *frames, apart=False):
    """A driven body on each of these frames. Those that `part` does not join start `apart`."""
    m = ac.System("rig")
    m.part, m.others = part, []
    if not isinstance(part, pl.World):
        m.world = pl.World(g=(0.3, -1))
    for k, name in enumerate(frames or ("frame_a", "frame_b")):
        start = {"r_0": (2 * k, 0.3 + k)} if apart else {}
        body = add(m, pl.Body(m=1 + k, I=0.5, r_CM=(0.1, 0.2), initial=start))
        push = add(m, pl.WorldForce(force=(WAVE + 0.2, -k * WAVE)))
        twist = add(m, pl.WorldTorque(torque=0.3 - k * WAVE))
        m.connect(getattr(part, name), body.frame_a, push.frame_b, twist.frame_b)
    return m


def held(part):
    """A fixed frame passes no power, so a pendulum on it does the moving."""
    m = ac.System("rig")
    m.part, m.joint, m.body = part, pl.Revolute(), pl.Body(m=1, r_CM=(1, 0))
    m.drive = rot.Torque(tau=WAVE)
    if not isinstance(part, pl.World):
        m.world = pl.World()
    m.connect(part.frame_b, m.joint.frame_a)
    m.connect(m.joint.frame_b, m.body.frame_a)
    m.connect(m.drive.flange, m.joint.axis)
    return m


def driven(part, source, *frames):
    m = shaken(part, *frames)
    m.connect(add(m, source).flange, part.axis)
    return m


ON_ONE = pl.AbsoluteAngle, pl.AbsoluteAngularVelocity, pl.AbsolutePosition, pl.AbsoluteVelocity
ON_TWO = pl.RelativeAngle, pl.RelativeAngularVelocity, pl.RelativePosition, pl.RelativeVelocity
SAMPLES = [
    lambda: held(pl.World()),
    lambda: held(pl.Fixed(r=(1, 2), angle=0.3)),
    lambda: shaken(pl.Body(m=2, I=0.1, r_CM=(0.3, -0.2)), "frame_a"),
    lambda: shaken(pl.BodyShape(m=2, I=0.1, r_CM=(0.3, -0.2), r=(1, 0.5))),
    lambda: shaken(pl.FixedTranslation(r=(1, 0.5))),
    lambda: shaken(pl.FixedRotation(r=(1, 0.5), angle=0.7)),
    lambda: driven(pl.Revolute(), rot.Torque(tau=WAVE)),
    lambda: driven(pl.Prismatic(n=(1, 2)), tr.Force(f=WAVE)),
    lambda: driven(
        pl.RollingWheel(m=5, I=0.2, r_CM=(0.1, 0), radius=0.5, slope=0.2),
        rot.Torque(tau=WAVE),
        "frame_a",
    ),
    lambda: shaken(
        pl.GroundContact(c=50, d=2, mu=0.3, radius=0.2, slope=0.1), "frame_a", apart=True
    ),
    lambda: shaken(pl.Spring(c=2, s_unstretched=1.5), apart=True),
    lambda: shaken(pl.Damper(d=2), apart=True),
    lambda: shaken(pl.SpringDamper(c=2, d=1, s_unstretched=1.5), apart=True),
    lambda: shaken(pl.WorldForce(force=(1, WAVE), resolve_in_frame="frame_b"), "frame_b"),
    lambda: shaken(pl.WorldTorque(torque=WAVE), "frame_b"),
    lambda: shaken(pl.Force(force=(1, WAVE)), apart=True),
    lambda: shaken(pl.Torque(torque=WAVE), apart=True),
    *[lambda cls=cls: shaken(cls(), "frame_a") for cls in ON_ONE],
    *[lambda cls=cls: shaken(cls(), apart=True) for cls in (*ON_TWO, pl.Distance)],
    *[lambda cls=cls: shaken(cls()) for cls in (pl.CutForce, pl.CutTorque)],
]
ACTIVE = pl.WorldForce, pl.WorldTorque, pl.Force, pl.Torque
