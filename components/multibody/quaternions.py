"""Rotations as unit quaternions (x, y, z, w): the axis times sin(angle/2), then cos(angle/2)."""

from typing import Any

import acausal as ac

IDENTITY = (0, 0, 0, 1)


def from_axis_angle(axis: Any, angle: Any) -> Any:
    """Return the right-handed rotation by `angle` about the unit vector `axis`."""
    return ac.vector(*(ac.vector(axis) * ac.sin(angle / 2)), ac.cos(angle / 2))


def multiply(a: Any, b: Any) -> Any:
    """Return the rotation `a`, followed by `b` about the rotated axes."""
    vector = a[3] * b[:3] + b[3] * a[:3] + ac.cross(a[:3], b[:3])
    return ac.vector(*vector, a[3] * b[3] - ac.dot(a[:3], b[:3]))


def invert(q: Any) -> Any:
    return ac.vector(*-q[:3], q[3])


def to_outer(q: Any, vector: Any) -> Any:
    """Convert a vector from the axes that `q` has rotated to the outer axes."""
    twice = 2 * ac.cross(q[:3], vector)
    return vector + q[3] * twice + ac.cross(q[:3], twice)


def to_local(q: Any, vector: Any) -> Any:
    """Convert a vector from the outer axes to the axes that `q` has rotated."""
    return to_outer(invert(q), vector)


def compute_local_omega(q: Any) -> Any:
    """Return the angular velocity in the rotated axes."""
    return 2 * multiply(invert(q), ac.der(q))[:3]


def compute_outer_omega(q: Any) -> Any:
    """Return the angular velocity in the outer axes."""
    return 2 * multiply(ac.der(q), invert(q))[:3]


def from_angles(angles: Any) -> Any:
    """Return the rotation Rx(a)·Ry(b)·Rz(c), given the three angles."""
    x, y, z = (from_axis_angle([k == 0, k == 1, k == 2], angle) for k, angle in enumerate(angles))
    return multiply(multiply(x, y), z)


def to_matrix(q: Any) -> Any:
    """Return the rotation matrix, whose columns are the rotated axes."""
    x, y, z, w = q
    return [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]


class _Orientation(ac.Component):
    angles_start = ac.Parameter("rad", shape=3)


def add_start_angles(angles: Any, name: str, values: dict[str, Any]) -> dict[str, Any]:
    """Return a part's keywords, with `angles` as the initial value of the quaternion `name`."""
    if angles is None:
        return values
    if not hasattr(angles, "__len__") or len(angles) != 3:
        raise ac.ModelError("angles_start takes three angles: about x, the new y and the new z.")
    _Orientation(angles_start=angles)  # checks the units
    radians = [ac.quantity(a) if isinstance(a, str) or hasattr(a, "units") else a for a in angles]
    return values | {"initial": {name: from_angles(radians)} | (values.get("initial") or {})}
