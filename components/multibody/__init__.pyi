# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac
from acausal.components import rotational as _rotational
from acausal.components import thermal as _thermal
from acausal.components import translational as _translational

class AbsoluteAngularVelocity(ac.Component):
    frame_a: Frame
    resolve_in_frame: Any
    y: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class AbsolutePosition(ac.Component):
    frame_a: Frame
    resolve_in_frame: Any
    y: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class AbsoluteVelocity(ac.Component):
    frame_a: Frame
    resolve_in_frame: Any
    y: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Body(ac.Component):
    frame_a: Frame
    m: Any
    r_0: Any
    v_0: Any
    a_0: Any
    I: Any
    r_CM: Any
    w_a: Any
    z_a: Any
    R: Any
    def __init__(self, /, *, angles_start: Any = ..., m: Any = ..., I: Any = ..., r_CM: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class BodyBox(BodyShape):
    r_shape: Any
    length_direction: Any
    length: Any
    density: Any
    width_direction: Any
    width: Any
    height: Any
    inner_width: Any
    inner_height: Any
    def __init__(self, /, *, angles_start: Any = ..., m: Any = ..., length: Any = ...,
        density: Any = 7700, width: Any = ..., height: Any = ..., inner_width: Any = 0,
        inner_height: Any = ..., I: Any = ..., length_direction: Any = ..., r: Any = ...,
        r_CM: Any = ..., r_shape: Any = ..., width_direction: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class BodyCylinder(BodyShape):
    r_shape: Any
    length_direction: Any
    length: Any
    density: Any
    diameter: Any
    inner_diameter: Any
    def __init__(self, /, *, angles_start: Any = ..., m: Any = ..., length: Any = ...,
        density: Any = 7700, diameter: Any = ..., inner_diameter: Any = 0, I: Any = ...,
        length_direction: Any = ..., r: Any = ..., r_CM: Any = ..., r_shape: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class BodyShape(Body):
    frame_b: Frame
    r: Any
    def __init__(self, /, *, angles_start: Any = ..., m: Any = ..., I: Any = ..., r: Any = ...,
        r_CM: Any = ..., initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class CutForce(Link):
    resolve_in_frame: Any
    y: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class CutTorque(Link):
    resolve_in_frame: Any
    y: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Cylindrical(ac.Component):
    frame_a: Frame
    frame_b: Frame
    n: Any
    s: Any
    v: Any
    a: Any
    phi: Any
    w: Any
    wd: Any
    prismatic: Prismatic
    revolute: Revolute
    def __init__(self, /, *, n: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Damper(_thermal.Dissipative, LineForce):
    d: Any
    def __init__(self, /, *, s_small: Any = 1e-10, T_ref: Any = 293.15, d: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Distance(LineForce):
    y: Any
    def __init__(self, /, *, s_small: Any = 1e-10, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Fixed(ac.Component):
    frame_b: Frame
    r: Any
    def __init__(self, /, *, r: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class FixedRotation(Link):
    r: Any
    n: Any
    angle: Any
    angles: Any
    def __init__(self, /, *, angle: Any = 0, angles: Any = ..., n: Any = ..., r: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class FixedTranslation(Link):
    r: Any
    def __init__(self, /, *, r: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Force(ac.Component):
    frame_a: Frame
    frame_b: Frame
    resolve_in_frame: Any
    force: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., force: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Frame(ac.Port):
    r_0: Any
    q: Any
    f: Any
    t: Any
    def residual(self, other: Any) -> Any: ...
    def constraints(self) -> Any: ...
    def power(self) -> Any: ...

class GroundContact(_thermal.Dissipative):
    frame_a: Frame
    c: Any
    d: Any
    mu: Any
    v_small: Any
    n: Any
    r_ground: Any
    radius: Any
    depth: Any
    slip: Any
    f_n: Any
    f_t: Any
    contact: Any
    def __init__(self, /, *, T_ref: Any = 293.15, c: Any = ..., d: Any = 0, mu: Any = 0,
        v_small: Any = 0.0001, radius: Any = 0, n: Any = ..., r_ground: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class LineForce(ac.Component):
    frame_a: Frame
    frame_b: Frame
    s_small: Any
    s: Any
    f: Any
    def __init__(self, /, *, s_small: Any = 1e-10, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Link(ac.Component):
    frame_a: Frame
    frame_b: Frame
    def placing(self, shift: Any = ..., turn: Any = ...) -> Any: ...
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class PointMass(ac.Component):
    frame_a: Frame
    m: Any
    r_0: Any
    v_0: Any
    a_0: Any
    def __init__(self, /, *, m: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Prismatic(Link):
    axis: _translational.Flange
    support: _translational.Flange
    s: Any
    v: Any
    a: Any
    f: Any
    n: Any
    def __init__(self, /, *, n: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class RelativeAngularVelocity(ac.Component):
    frame_a: Frame
    frame_b: Frame
    resolve_in_frame: Any
    y: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class RelativePosition(ac.Component):
    frame_a: Frame
    frame_b: Frame
    resolve_in_frame: Any
    y: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class RelativeVelocity(ac.Component):
    frame_a: Frame
    frame_b: Frame
    resolve_in_frame: Any
    y: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Revolute(Link):
    axis: _rotational.Flange
    support: _rotational.Flange
    phi: Any
    w: Any
    a: Any
    tau: Any
    n: Any
    def __init__(self, /, *, n: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Spherical(Link):
    q: Any
    w_rel: Any
    def __init__(self, /, *, angles_start: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class SphericalSpherical(LineForce):
    rod_length: Any
    m: Any
    v_CM_0: Any
    def __init__(self, /, *, s_small: Any = 1e-10, rod_length: Any = ..., m: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Spring(LineForce):
    c: Any
    s_unstretched: Any
    def __init__(self, /, *, s_small: Any = 1e-10, c: Any = ..., s_unstretched: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class SpringDamperParallel(_thermal.Dissipative, LineForce):
    c: Any
    s_unstretched: Any
    d: Any
    def __init__(self, /, *, s_small: Any = 1e-10, T_ref: Any = 293.15, c: Any = ...,
        s_unstretched: Any = 0, d: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Torque(ac.Component):
    frame_a: Frame
    frame_b: Frame
    resolve_in_frame: Any
    torque: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., torque: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Universal(ac.Component):
    frame_a: Frame
    frame_b: Frame
    n_a: Any
    n_b: Any
    phi_a: Any
    w_a: Any
    a_a: Any
    phi_b: Any
    w_b: Any
    a_b: Any
    revolute_a: Revolute
    revolute_b: Revolute
    def __init__(self, /, *, n_a: Any = ..., n_b: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class World(ac.Component):
    frame_b: Frame
    g: Any
    def __init__(self, /, *, g: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class WorldForce(ac.Component):
    frame_b: Frame
    resolve_in_frame: Any
    force: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., force: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class WorldTorque(ac.Component):
    frame_b: Frame
    resolve_in_frame: Any
    torque: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., torque: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...
