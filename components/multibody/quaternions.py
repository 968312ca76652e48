"""Rotations as unit quaternions (x, y, z, w): the axis times sin(angle/2), then cos(angle/2)."""

from typing import Any

import acausal as ac

IDENTITY = (0, 0, 0, 1)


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


def spin(q: Any) -> Any:
    """The angular velocity in the outer axes."""
    return 2 * product(ac.der(q), inverse(q))[:3]


def from_angles(angles: Any) -> Any:
    """Rx(a)·Ry(b)·Rz(c)."""
    x, y, z = (about([k == 0, k == 1, k == 2], angle) for k, angle in enumerate(angles))
    return product(product(x, y), z)


def matrix(q: Any) -> Any:
    """Its columns are the turned axes."""
    x, y, z, w = q
    return [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]


class _Orientation(ac.Component):
    angles_start = ac.Parameter("rad", shape=3)


def starting_at(angles: Any, name: str, values: dict[str, Any]) -> dict[str, Any]:
    """A part's keywords, with its `angles_start` as an initial condition on a quaternion."""
    if angles is None:
        return values
    if not hasattr(angles, "__len__") or len(angles) != 3:
        raise ac.ModelError("angles_start takes three angles: about x, the new y and the new z.")
    _Orientation(angles_start=angles)  # checks the units
    radians = [ac.quantity(a) if isinstance(a, str) or hasattr(a, "units") else a for a in angles]
    return values | {"initial": {name: from_angles(radians)} | (values.get("initial") or {})}
