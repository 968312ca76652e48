# Written by scripts/make_stubs.py. Edit the classes, not this file.
# fmt: off
# ruff: noqa
from typing import Any

import acausal as ac
from acausal.components import rotational as _rotational
from acausal.components import thermal as _thermal
from acausal.components import translational as _translational

class AbsoluteAngle(ac.Component):
    frame_a: Frame
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class AbsoluteAngularVelocity(ac.Component):
    frame_a: Frame
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class AbsolutePosition(ac.Component):
    frame_a: Frame
    y: Any
    resolve_in_frame: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class AbsoluteVelocity(ac.Component):
    frame_a: Frame
    y: Any
    resolve_in_frame: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Body(ac.Component):
    frame_a: Frame
    m: Any
    I: Any
    r_CM: Any
    r_0: Any
    v_0: Any
    a_0: Any
    phi: Any
    w: Any
    z: Any
    def __init__(self, /, *, m: Any = ..., I: Any = 0, r_CM: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class BodyShape(ac.Component):
    frame_a: Frame
    m: Any
    I: Any
    r_CM: Any
    r_0: Any
    v_0: Any
    a_0: Any
    phi: Any
    w: Any
    z: Any
    frame_b: Frame
    r: Any
    def __init__(self, /, *, m: Any = ..., I: Any = 0, r: Any = ..., r_CM: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class CutForce(ac.Component):
    frame_a: Frame
    frame_b: Frame
    y: Any
    resolve_in_frame: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class CutTorque(ac.Component):
    frame_a: Frame
    frame_b: Frame
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Damper(_thermal.Dissipative, LineForce):
    d: Any
    def __init__(self, /, *, s_small: Any = 1e-10, T_ref: Any = 293.15, d: Any = ...,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class Distance(ac.Component):
    frame_a: Frame
    frame_b: Frame
    y: Any
    s_small: Any
    def __init__(self, /, *, s_small: Any = 1e-10, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Fixed(ac.Component):
    frame_b: Frame
    r: Any
    angle: Any
    def __init__(self, /, *, angle: Any = 0, r: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class FixedRotation(Link):
    angle: Any
    r: Any
    def __init__(self, /, *, angle: Any = 0, r: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class FixedTranslation(Link):
    r: Any
    def __init__(self, /, *, r: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Force(ac.Component):
    frame_a: Frame
    frame_b: Frame
    force: Any
    resolve_in_frame: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., force: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class Frame(ac.Port):
    r_0: Any
    phi: Any
    f: Any
    t: Any
    def residual(self, other: Any) -> Any: ...

class GroundContact(_thermal.Dissipative):
    slope: Any
    r_ground: Any
    f_n: Any
    f_t: Any
    frame_a: Frame
    c: Any
    d: Any
    mu: Any
    radius: Any
    v_small: Any
    s: Any
    depth: Any
    v_n: Any
    slip: Any
    contact: Any
    def __init__(self, /, *, slope: Any = 0, T_ref: Any = 293.15, c: Any = ..., d: Any = 0,
        mu: Any = 0, radius: Any = 0, v_small: Any = 0.0001, r_ground: Any = ...,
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
    def placing(self, shift: Any = ..., turn: Any = 0) -> Any: ...
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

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

class RelativeAngle(ac.Component):
    frame_a: Frame
    frame_b: Frame
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class RelativeAngularVelocity(ac.Component):
    frame_a: Frame
    frame_b: Frame
    y: Any
    def __init__(self, /, *, initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class RelativePosition(ac.Component):
    frame_a: Frame
    frame_b: Frame
    y: Any
    resolve_in_frame: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class RelativeVelocity(ac.Component):
    frame_a: Frame
    frame_b: Frame
    y: Any
    resolve_in_frame: Any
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

class RollingWheel(ac.Component):
    frame_a: Frame
    m: Any
    I: Any
    r_CM: Any
    r_0: Any
    v_0: Any
    a_0: Any
    phi: Any
    w: Any
    z: Any
    slope: Any
    r_ground: Any
    f_n: Any
    f_t: Any
    axis: _rotational.Flange
    radius: Any
    s0: Any
    s: Any
    v: Any
    def __init__(self, /, *, m: Any = ..., I: Any = 0, slope: Any = 0, radius: Any = ...,
        s0: Any = 0, r_CM: Any = ..., r_ground: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class Spring(LineForce):
    c: Any
    s_unstretched: Any
    def __init__(self, /, *, s_small: Any = 1e-10, c: Any = ..., s_unstretched: Any = 0,
        initial: Any = ..., guess: Any = ..., **values: Any) -> None: ...

class SpringDamper(_thermal.Dissipative, LineForce):
    c: Any
    s_unstretched: Any
    d: Any
    def __init__(self, /, *, s_small: Any = 1e-10, T_ref: Any = 293.15, c: Any = ...,
        s_unstretched: Any = 0, d: Any = 0, initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

SpringDamperParallel = SpringDamper

class Torque(ac.Component):
    frame_a: Frame
    frame_b: Frame
    torque: Any
    def __init__(self, /, *, torque: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class World(ac.Component):
    frame_b: Frame
    g: Any
    def __init__(self, /, *, g: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...

class WorldForce(ac.Component):
    frame_b: Frame
    force: Any
    resolve_in_frame: Any
    def __init__(self, /, *, resolve_in_frame: Any = ..., force: Any = ..., initial: Any = ...,
        guess: Any = ..., **values: Any) -> None: ...

class WorldTorque(ac.Component):
    frame_b: Frame
    torque: Any
    def __init__(self, /, *, torque: Any = ..., initial: Any = ..., guess: Any = ...,
        **values: Any) -> None: ...
