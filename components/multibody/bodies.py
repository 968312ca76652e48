"""Rigid bodies in space."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from acausal.components._shared.mechanisms import find_gravity
from acausal.components._shared.parameters import is_list
from acausal.components.multibody import quaternions as quat
from acausal.components.multibody.interfaces import Frame, World, act_on_point, require_direction

import acausal as ac

_ENTRIES = {f"I_{i + 1}{j + 1}": (i, j) for i in range(3) for j in range(i + 1)}
_STEEL = 7700  # density in kg/m³
_SLENDERNESS = 20  # default length over width


class _SpatialMass(ac.Component):
    frame_a = Frame(doc="the frame in whose axes the part's vectors are given")
    m = ac.Parameter("kg", min=0, doc="mass")
    r_0 = ac.Variable("m", shape=3, doc="position of frame_a in the world's axes")
    v_0 = ac.Variable("m/s", shape=3, doc="time derivative of r_0")
    a_0 = ac.Variable("m/s^2", shape=3, doc="time derivative of v_0")

    def equations(self) -> Iterator[Any]:
        yield self.r_0 == self.frame_a.r_0
        yield self.v_0 == ac.der(self.r_0)
        yield self.a_0 == ac.der(self.v_0)


class PointMass(_SpatialMass):
    """A point mass. m·(a_0 − g) is the force at `frame_a`.

    If no joint or body sets its orientation, it has the world's axes and three degrees of freedom.
    """

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        frame, g = self.frame_a, find_gravity(World)
        yield frame.f == self.m * quat.to_local(frame.q, self.a_0 - g)
        yield from act_on_point(frame)
        yield ac.stores(self.m * ac.dot(self.v_0, self.v_0) / 2 - self.m * ac.dot(g, self.r_0))
        yield ac.draws("mass", self.r_0)


class Body(_SpatialMass):
    """A rigid body in space, with Newton's and Euler's laws. With I = 0 it is a point mass.

    The keyword `I` takes a matrix, its diagonal, or one number for all axes. Or give the entries
    `I_11`, `I_22`, `I_33`, `I_21`, `I_31` and `I_32`; those left out are 0.

    A body that no joint holds is free. Start it with `initial=` on `r_0`, `v_0` and `w_a`, and with
    `angles_start=(a, b, c)` for the orientation Rx(a)·Ry(b)·Rz(c). No orientation is singular.
    """

    I = ac.Parameter("kg*m^2", shape=(3, 3), default=0, doc="inertia about the centre of mass")  # noqa: E741
    r_CM = ac.Parameter(
        "m", shape=3, directed=True, default=0, doc="from frame_a to the centre of mass"
    )
    w_a = ac.Variable("rad/s", shape=3, doc="angular velocity in the body's axes")
    z_a = ac.Variable("rad/s^2", shape=3, doc="time derivative of w_a")
    R = ac.Variable("1", shape=(3, 3), doc="rotation matrix from the body's axes to the world's")

    def __init__(self, /, *positional: Any, angles_start: Any = None, **values: Any) -> None:
        values = quat.add_start_angles(angles_start, "frame_a.q", _expand_inertia(values))
        super().__init__(*positional, **values)

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        frame, w, z, r, g = self.frame_a, self.w_a, self.z_a, self.r_CM, find_gravity(World)
        yield w == quat.compute_local_omega(frame.q)
        yield z == ac.der(w)
        yield quat.to_matrix(frame.q) == self.R
        yield from _require_inertia(self.I)

        inertia = self.I
        if ac.leads(frame, rank=1):  # a dummy inertia keeps a free point mass from rotating
            is_point = (sum(abs(self.I).flat) == 0) & (ac.dot(r, r) == 0)
            inertia = inertia + np.eye(3) * ac.where(is_point, ac.quantity("1 kg*m^2"), 0)
            yield ac.require(
                abs(w) * is_point < 1e-9, "a free point mass takes no torque; give it I"
            )
        force, torque = self._sum_loads()
        swing = ac.cross(z, r) + ac.cross(w, ac.cross(w, r))
        yield force == self.m * (quat.to_local(frame.q, self.a_0 - g) + swing)
        yield torque == inertia @ z + ac.cross(w, inertia @ w) + ac.cross(r, force)

        speed = quat.to_local(frame.q, self.v_0) + ac.cross(w, r)
        centre = self.r_0 + quat.to_outer(frame.q, r)
        height = -ac.dot(g, centre)
        yield from self._draw(centre)
        yield ac.stores(
            self.m * height + (self.m * ac.dot(speed, speed) + ac.dot(w, self.I @ w)) / 2
        )

    def _sum_loads(self) -> tuple[Any, Any]:
        """Return the sum of the forces from all frames, and their torque about `frame_a`."""
        return self.frame_a.f, self.frame_a.t

    def _draw(self, centre: Any) -> Iterator[Any]:
        yield ac.draws("line", self.r_0, centre)
        yield ac.draws("mass", centre)


def _expand_inertia(values: dict[str, Any]) -> dict[str, Any]:
    """Return a body's keywords, with the short forms of its inertia expanded to a matrix."""
    entries = {place: values[name] for name, place in _ENTRIES.items() if name in values}
    if "I" in values:
        if entries:
            raise ac.ModelError("A body takes either I or the entries I_11 to I_33, not both.")
        given = values["I"]
        diagonal = given if is_list(given) else [given] * 3
        if len(diagonal) == 3 and not any(map(is_list, diagonal)):
            entries = {(k, k): own for k, own in enumerate(diagonal)}
    if not entries:
        return values
    matrix = [[entries.get((max(i, j), min(i, j)), 0) for j in range(3)] for i in range(3)]
    return {name: own for name, own in values.items() if name not in _ENTRIES} | {"I": matrix}


def _require_inertia(matrix: Any) -> Iterator[Any]:
    """Require that a matrix is a valid inertia tensor."""
    size = sum(abs(matrix.diagonal()))
    pairs, slack = ((1, 0), (2, 0), (2, 1)), 1e-6 * size
    skew = sum(abs(matrix[i, j] - matrix[j, i]) for i, j in pairs)
    yield ac.require(skew <= slack, "its inertia I must be symmetric")
    yield ac.require(matrix.diagonal() >= -slack, "the diagonal of I must not be negative")
    minors = [matrix[i, i] * matrix[j, j] - matrix[i, j] ** 2 for i, j in pairs]
    volume = ac.dot(matrix[0], ac.cross(matrix[1], matrix[2]))
    yield ac.require(
        (sum(minors) >= -slack * size) & (volume >= -slack * size**2),
        "I has a negative principal moment; check its entries off the diagonal",
    )
    yield ac.require(
        (sum(abs(matrix - matrix[0, 0]).flat) > 0) | (slack == 0),
        "no body has nine equal entries in I; give the whole matrix",
    )


class BodyShape(Body):
    """A `Body` with a second frame. `frame_b` lies at `r` from `frame_a`, with parallel axes."""

    frame_b = Frame(doc="lies at r")
    r = ac.Parameter("m", shape=3, directed=True, doc="from frame_a to frame_b")

    def equations(self) -> Iterator[Any]:
        yield from super().equations()
        a, b = self.frame_a, self.frame_b
        yield b.r_0 == a.r_0 + quat.to_outer(a.q, self.r)
        yield b.q == a.q
        yield ac.link(a, b)

    def _draw(self, centre: Any) -> Iterator[Any]:
        yield from super()._draw(centre)
        yield ac.draws("rod", self.r_0, self.frame_b.r_0)

    def _sum_loads(self) -> tuple[Any, Any]:
        a, b = self.frame_a, self.frame_b
        return a.f + b.f, a.t + b.t + ac.cross(self.r, b.f)


def _normalize_or_zero(vector: Any) -> Any:
    """Return the unit vector. A zero vector stays zero, so that a requirement can report it."""
    size = ac.sqrt(ac.dot(vector, vector))
    return ac.vector(vector) / ac.where(size > 0, size, 1)


def _make_projector(direction: Any) -> Any:
    """Return the matrix that projects on a direction."""
    return np.outer(axis := _normalize_or_zero(direction), axis)


class _UniformSolid(BodyShape):
    r_shape = ac.Parameter(
        "m", shape=3, directed=True, default=0, doc="from frame_a to the middle of its base"
    )
    length_direction = ac.Parameter(
        "m",
        shape=3,
        directed=True,
        default=BodyShape.r - r_shape,
        doc="from its base to its other end",
    )
    length = ac.Parameter(
        "m",
        default=ac.sqrt(ac.dot(BodyShape.r - r_shape, BodyShape.r - r_shape)),
        min=0,
        doc="size along length_direction",
    )
    density = ac.Parameter("kg/m^3", default=_STEEL, min=0, doc="density; by default of steel")
    r_CM = ac.Parameter(
        "m",
        shape=3,
        directed=True,
        default=r_shape + _normalize_or_zero(length_direction) * length / 2,
        doc="from frame_a to the centre of mass",
    )

    def equations(self) -> Iterator[Any]:
        yield require_direction(self.length_direction, "length_direction, by default r − r_shape,")
        yield from super().equations()

    def _draw(self, centre: Any) -> Iterator[Any]:
        base = self.r_0 + quat.to_outer(self.frame_a.q, self.r_shape)
        yield ac.draws("rod", base, 2 * centre - base)
        yield ac.draws("line", self.r_0, self.frame_b.r_0)


def _compute_box_inertia(across: Any, outer: Any, inner: Any) -> Any:
    """Return the inertia of a hollow box of unit mass, given its outer and inner width and height.

    If the direction `across` is parallel to the length, the y axis replaces it, or else the x axis.
    """
    along, length = _normalize_or_zero(_UniformSolid.length_direction), _UniformSolid.length
    normal = ac.cross(along, _normalize_or_zero(across))
    spare = ac.where(abs(along[0]) > 1e-6, ac.cross(along, (0, 1, 0)), ac.cross(along, (1, 0, 0)))
    normal = ac.where(ac.dot(normal, normal) > 1e-6, normal, spare)
    whole, hole = outer[0] * outer[1], inner[0] * inner[1]
    area = ac.where(whole > hole, whole - hole, ac.quantity("1 m^2"))
    wide, high = ((whole * a**2 - hole * b**2) / area for a, b in zip(outer, inner, strict=True))
    spread = _make_projector(along) * length**2 + _make_projector(ac.cross(normal, along)) * wide
    return (np.eye(3) * (length**2 + wide + high) - spread - _make_projector(normal) * high) / 12


class BodyBox(_UniformSolid):
    """A uniform box, or a rectangular tube, that by default runs from `frame_a` to `frame_b`.

    It computes `m`, `r_CM` and `I`. If `m` is given, the density is ignored. When solid:

        m = density·length·width·height
        I = m·(width² + height²)/12 about its length, and likewise about its other edges
    """

    width_direction = ac.Parameter(
        "1", shape=3, directed=True, default=(0, 1, 0), doc="only its part across the length counts"
    )
    width = ac.Parameter(
        "m", default=_UniformSolid.length / _SLENDERNESS, min=0, doc="size along width_direction"
    )
    height = ac.Parameter("m", default=width, min=0, doc="size across length and width")
    inner_width = ac.Parameter("m", default=0, min=0, doc="width of the hollow")
    inner_height = ac.Parameter("m", default=inner_width, min=0, doc="height of the hollow")
    m = ac.Parameter(
        "kg",
        default=_UniformSolid.density
        * _UniformSolid.length
        * abs(width * height - inner_width * inner_height),
        doc="mass",
        min=0,
    )
    I = ac.Parameter(  # noqa: E741
        "kg*m^2",
        shape=(3, 3),
        default=m
        * _compute_box_inertia(width_direction, (width, height), (inner_width, inner_height)),
        doc="inertia about the centre of mass",
    )

    def equations(self) -> Iterator[Any]:
        fits = (self.inner_width <= self.width) & (self.inner_height <= self.height)
        yield ac.require(fits, "inner_width and inner_height must not exceed width and height")
        yield from super().equations()


def _compute_tube_inertia(squares: Any) -> Any:
    """Return the inertia of a tube of unit mass, given the sum of the squares of its diameters."""
    axial = _make_projector(_UniformSolid.length_direction)
    return (np.eye(3) + axial) * squares / 16 + (np.eye(3) - axial) * _UniformSolid.length**2 / 12


class BodyCylinder(_UniformSolid):
    """A uniform cylinder, or a tube, that by default runs from `frame_a` to `frame_b`.

    It computes `m`, `r_CM` and `I`. If `m` is given, the density is ignored. With D and d for
    the diameters:

        m = density·length·π·(D² − d²)/4
        I = m·(D² + d²)/8 about its axis, and m·(D² + d²)/16 + m·length²/12 across it
    """

    diameter = ac.Parameter(
        "m", default=_UniformSolid.length / _SLENDERNESS, min=0, doc="outer diameter"
    )
    inner_diameter = ac.Parameter("m", default=0, min=0, doc="diameter of the hollow")
    m = ac.Parameter(
        "kg",
        default=_UniformSolid.density
        * _UniformSolid.length
        * np.pi
        * abs(diameter**2 - inner_diameter**2)
        / 4,
        min=0,
        doc="mass",
    )
    I = ac.Parameter(  # noqa: E741
        "kg*m^2",
        shape=(3, 3),
        default=m * _compute_tube_inertia(diameter**2 + inner_diameter**2),
        doc="inertia about the centre of mass",
    )

    def equations(self) -> Iterator[Any]:
        yield ac.require(
            self.inner_diameter <= self.diameter, "inner_diameter must not exceed diameter"
        )
        yield from super().equations()
