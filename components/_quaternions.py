"""Orientations as unit quaternions (x, y, z, w): the axis times sin(angle/2), then cos(angle/2)."""

from __future__ import annotations

from typing import Any

import acausal as ac

IDENTITY = (0, 0, 0, 1)


def unit(vector: Any) -> Any:
    return ac.vector(vector) / ac.sqrt(ac.dot(vector, vector))


def about(axis: Any, angle: Any) -> Any:
    """A right-handed turn about a unit vector."""
    return ac.vector(*(ac.vector(axis) * ac.sin(angle / 2)), ac.cos(angle / 2))


def product(a: Any, b: Any) -> Any:
    """The turn `a`, and then `b` about the axes that `a` has left."""
    vector = a[3] * b[:3] + b[3] * a[:3] + ac.cross(a[:3], b[:3])
    return ac.vector(*vector, a[3] * b[3] - ac.dot(a[:3], b[:3]))


def inverse(q: Any) -> Any:
    return ac.vector(*-q[:3], q[3])


def outward(q: Any, vector: Any) -> Any:
    """A vector's components in the outer axes, from those in the axes that `q` has turned."""
    twice = 2 * ac.cross(q[:3], vector)
    return vector + q[3] * twice + ac.cross(q[:3], twice)


def inward(q: Any, vector: Any) -> Any:
    """The reverse of `outward`."""
    return outward(inverse(q), vector)


def angular_velocity(q: Any) -> Any:
    """In the turned axes."""
    return 2 * product(inverse(q), ac.der(q))[:3]


def from_angles(angles: Any) -> Any:
    """Rx(a)·Ry(b)·Rz(c)."""
    x, y, z = (about([k == 0, k == 1, k == 2], angle) for k, angle in enumerate(angles))
    return product(product(x, y), z)
