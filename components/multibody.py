"""Rigid bodies and joints in space.

Vectors and inertias of a part are given in the axes of its `frame_a`. A model needs one `World`.
Any joint may close a loop.
"""

from acausal.components._spatial import Frame, LineForce, Link, World
from acausal.components._spatial_bodies import Body, BodyBox, BodyCylinder, BodyShape, PointMass
from acausal.components._spatial_forces import (
    Damper,
    Force,
    GroundContact,
    Spring,
    SpringDamperParallel,
    Torque,
    WorldForce,
    WorldTorque,
)
from acausal.components._spatial_joints import (
    Cylindrical,
    Fixed,
    FixedRotation,
    FixedTranslation,
    Prismatic,
    Revolute,
    Spherical,
    SphericalSpherical,
    Universal,
)
from acausal.components._spatial_sensors import (
    AbsoluteAngularVelocity,
    AbsolutePosition,
    AbsoluteVelocity,
    CutForce,
    CutTorque,
    Distance,
    RelativeAngularVelocity,
    RelativePosition,
    RelativeVelocity,
)

__all__ = [
    "AbsoluteAngularVelocity",
    "AbsolutePosition",
    "AbsoluteVelocity",
    "Body",
    "BodyBox",
    "BodyCylinder",
    "BodyShape",
    "CutForce",
    "CutTorque",
    "Cylindrical",
    "Damper",
    "Distance",
    "Fixed",
    "FixedRotation",
    "FixedTranslation",
    "Force",
    "Frame",
    "GroundContact",
    "LineForce",
    "Link",
    "PointMass",
    "Prismatic",
    "RelativeAngularVelocity",
    "RelativePosition",
    "RelativeVelocity",
    "Revolute",
    "Spherical",
    "SphericalSpherical",
    "Spring",
    "SpringDamperParallel",
    "Torque",
    "Universal",
    "World",
    "WorldForce",
    "WorldTorque",
]
__dir__ = __all__.copy
