"""Bodies and closed loops in space, against closed forms, invariants and SciPy."""

import numpy as np
import pytest
from acausal.components import multibody as mb
from acausal.components import planar
from acausal.components import rotational as rot
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from scipy.integrate import solve_ivp
from scipy.spatial.transform import Rotation

import acausal as ac

pytestmark = pytest.mark.filterwarnings("error", "ignore:The mechanism has 3 redundant")

G = 9.80665
X, Y, Z = np.eye(3)


def row(m, *parts, first=None, last=None):
    """Connect parts end to end, from the world or from `first`."""
    frame = first or m.world.frame_b
    for part in parts:
        m.connect(frame, part.frame_a)
        frame = getattr(part, "frame_b", None)
    if last:
        m.connect(frame, last)


@both_solvers
def test_a_tumbling_body_keeps_its_energy_and_its_angular_momentum(solver):
    inertia, w0 = np.array([1, 2, 3]), np.array([0.01, 5, 0])
    m = system(world=mb.World(), body=mb.Body(m=1, I=inertia, initial={"w_a": w0}))
    result = ac.simulate(m, 100, times=2001, rtol=1e-9, solver=solver)
    w = result["body.w_a"]
    assert np.count_nonzero(np.diff(np.sign(w[1]))) >= 18
    assert_follows(inertia @ w**2, inertia @ w0**2, 1e-6)
    assert_follows(np.einsum("ijt,j,jt->ti", result["body.R"], inertia, w), inertia * w0, 2e-6)
    assert_follows(np.linalg.norm(result["body.frame_a.q"], axis=0), 1, 1e-8)
    assert_follows(result["body.r_0[1]"], -G / 2 * result.t**2, 1e-8)


@both_solvers
@pytest.mark.parametrize(
    ("angles", "w0"),
    [((0.4, 0.2, -0.3), (0, 40, 0)), ((0, np.pi / 2, 0), (12, 1, 0))],
    ids=["precessing", "over the top"],
)
def test_a_heavy_top(solver, angles, w0):
    inertia = np.array([[0.03, 0.002, -0.001], [0.002, 0.02, 0.003], [-0.001, 0.003, 0.04]])
    r, products = np.array([0.01, 0.2, 0]), {"I_21": 0.002, "I_31": -0.001, "I_32": 0.003}
    m = system(
        world=mb.World(),
        ball=mb.Spherical(angles_start=angles, initial={"w_rel": w0}),
        top=mb.Body(m=2, r_CM=r, I_11=0.03, I_22=0.02, I_33=0.04, **products),
    )
    row(m, m.ball, m.top)
    result = ac.simulate(m, 3, rtol=1e-9, solver=solver)
    at_tip = inertia + 2 * (r @ r * np.eye(3) - np.outer(r, r))

    def rates(t, y):
        turn, w = y[:9].reshape(3, 3), y[9:]
        torque = np.cross(r, -2 * G * turn[1]) - np.cross(w, at_tip @ w)
        return [*np.cross(turn, w).flat, *np.linalg.solve(at_tip, torque)]

    start = [*Rotation.from_euler("XYZ", angles).as_matrix().flat, *w0]
    y = solve_ivp(rates, (0, 3), start, "DOP853", result.t, rtol=1e-11, atol=1e-12).y
    assert_follows(result["top.R"].reshape(9, -1), y[:9], 5e-6)
    assert_follows(result["ball.w_rel"], y[9:], 5e-6)


def test_a_parallelogram_of_four_parallel_hinges():
    m = system(world=mb.World(g=(0, -9.81, 0)), base=mb.FixedTranslation(r=X))
    m.j = [mb.Revolute(initial={"phi": 1e-3, "w": 0}), *(mb.Revolute() for _ in range(3))]
    m.rod = [mb.BodyCylinder(r=r, m=1, diameter=0) for r in (-Y, X, Y)]
    row(m, m.base)
    row(m, m.j[0], m.rod[0], m.j[1], m.rod[1], m.j[2], m.rod[2], m.j[3], last=m.base.frame_b)
    with pytest.warns(ac.ModelWarning, match="3 redundant constraints"):
        model = ac.compile(m)
        result = ac.simulate(model, 10, rtol=1e-9)
    assert len(model.states) == 2
    assert_follows(result["j[0].phi"], 1e-3 * np.cos(2 * np.pi * result.t / 1.831280), 5e-5)


@both_solvers
def test_a_cardan_joint_of_four_hinges_coasts_through_many_turns(solver):
    bend = 0.6
    m = system(
        world=mb.World(),
        drive=mb.Revolute(n=X, initial={"phi": 0, "w": 20}),
        pin_a=mb.Revolute(n=Z),
        pin_b=mb.Revolute(n=Y),
        bearing=mb.FixedRotation(n=Z, angle=bend),
        driven=mb.Revolute(n=X),
        first=mb.Body(m=1, I=1),
        second=mb.Body(m=1, I=2),
    )
    row(m, m.drive, m.first)
    row(m, m.bearing, m.driven, m.second)
    row(m, m.pin_a, m.pin_b, first=m.drive.frame_b, last=m.driven.frame_b)
    result = ac.simulate(m, 10, times=2001, rtol=1e-9, solver=solver)
    phi, c = result["drive.phi"], np.cos(bend)
    assert phi[-1] > 25 * 2 * np.pi
    expected = np.unwrap(np.arctan2(c * np.sin(phi), np.cos(phi)))
    assert abs(result["driven.phi"] - expected).max() < 1e-6
    ratio = c / (1 - (np.sin(bend) * np.sin(phi)) ** 2)
    assert_follows(result["drive.w"], 20 * np.sqrt((1 + 2 * c**2) / (1 + 2 * ratio**2)), 2e-5)


def bennett(error=0.0):
    twists = 0.5, 1.2, 0.5, 1.2
    m = system(world=mb.World())
    m.j = [mb.Revolute(initial={"phi": 1, "w": 15}), *(mb.Revolute() for _ in range(3))]
    m.bar = [mb.FixedRotation(r=X * np.sin(twist), angle=twist) for twist in twists]
    m.bar[3].angle = twists[3] + error
    m.body = [mb.Body(m=1, I=0.1, r_CM=X * np.sin(twist) / 2) for twist in twists[:3]]
    row(m, *(part for pair in zip(m.j, m.bar, strict=True) for part in pair), last=m.world.frame_b)
    for joint, body in zip(m.j, m.body, strict=False):
        m.connect(joint.frame_b, body.frame_a)
    return m


@both_solvers
def test_bennett_s_linkage_moves_although_counting_forbids_it(solver):
    result = ac.simulate(bennett(), 5, times=1001, rtol=1e-9, solver=solver)
    a, b, c, d = result["j[*].phi"] / 2
    assert 2 * a[-1] > 9 * 2 * np.pi
    ratio = np.sin((1.2 + 0.5) / 2) / np.sin((1.2 - 0.5) / 2)
    assert_follows(np.sin(a) * np.sin(b), ratio * np.cos(a) * np.cos(b), 1e-6)
    assert_follows(np.sin([a + c, b + d]), 0, 1e-6)
    energy = 0
    for k, twist in enumerate((0.5, 1.2, 0.5)):
        r, v, w, axes = (result[f"body[{k}].{name}"] for name in ("r_0", "v_0", "w_a", "R"))
        arm = X * np.sin(twist) / 2
        v = v + np.einsum("ijt,tj->it", axes, np.cross(w.T, arm))
        energy += (v**2 + 0.1 * w**2).sum(0) / 2 + G * (r[1] + arm @ axes[1])
    assert_follows(energy, energy[0], 2e-5)


def slider_crank(rod):
    """The crank turns about a parallel to the slide."""
    m = system(
        world=mb.World(),
        stand=mb.Fixed(r=0.15 * Y),
        hinge=mb.Revolute(n=X, initial={"phi": 0, "w": 30}),
        crank=mb.BodyShape(r=0.1 * Y, m=1, I=0.01),
        slide=mb.Prismatic(guess={"s": 0.4}),
        piston=mb.PointMass(m=2),
    )
    m.rod = rod
    row(m, m.slide, m.piston)
    row(m, m.hinge, m.crank, *rod, first=m.stand.frame_b, last=m.slide.frame_b)
    return m


RODS = {
    "without spin": lambda: [mb.SphericalSpherical(rod_length=0.5, m=0.3)],
    "ball last": lambda: [mb.Universal(n_a=Y, n_b=Z), rod_with_a_point_mass(), mb.Spherical()],
    "ball first": lambda: [mb.Spherical(), rod_with_a_point_mass(), mb.Universal(n_a=Y, n_b=Z)],
}


def rod_with_a_point_mass():
    return mb.BodyShape(r=0.5 * X, r_CM=0.25 * X, m=0.3)


@both_solvers
@pytest.mark.parametrize("rod", RODS)
def test_a_spatial_slider_crank_coasts_through_many_turns(rod, solver):
    result = ac.simulate(slider_crank(RODS[rod]()), 8, times=2001, rtol=1e-9, solver=solver)
    phi, w = result["hinge.phi"], result["hinge.w"]
    assert phi[-1] > 30 * 2 * np.pi
    s = np.sqrt(0.5**2 - 0.15**2 - 0.1**2 - 0.03 * np.cos(phi))
    assert_follows(result["slide.s"], s, 1e-7)
    slope = 0.015 * np.sin(phi) / s
    inertia = 0.01 + 2 * slope**2 + 0.3 * (0.1**2 + slope**2) / 4
    energy = inertia * w**2 / 2 + 0.3 * G * 0.05 * np.cos(phi)
    assert_follows(energy, energy[0], 2e-5)


def test_a_change_of_states_survives_rounding_at_any_speed():
    model = ac.compile(slider_crank(RODS["ball last"]()))
    for speed in (28, 29, 31):
        result = ac.simulate(model, 3.7, rtol=1e-9, initial={"hinge.w": speed})
        s = np.sqrt(0.5**2 - 0.15**2 - 0.1**2 - 0.03 * np.cos(result["hinge.phi"]))
        assert_follows(result["slide.s"], s, 1e-7)


@pytest.mark.parametrize("rod", ["without spin", "ball last"])
def test_a_rod_that_is_too_short_is_an_error_that_names_it(rod):
    m = slider_crank(RODS[rod]())
    m.stand.r = 2 * Y
    assert_names(message_of(lambda: ac.simulate(m, 1)), "rod[0]")


def test_a_bennett_linkage_with_a_wrong_twist_is_refused():
    assert_names(message_of(lambda: ac.simulate(bennett(0.1), 1)), "j[0]", "j[3]", "cannot close")


def driven_slider_crank(library, vector, inertia):
    m = system(
        "hinge.axis motor.flange",
        world=library.World(),
        motor=rot.Torque(tau=2),
        hinge=library.Revolute(initial={"phi": 0.5, "w": 0}),
        crank=library.FixedTranslation(r=vector(0.1, 0)),
        pin=library.Revolute(),
        rod=library.FixedTranslation(r=vector(0.4, 0.05)),
        wrist=library.Revolute(),
        slide=library.Prismatic(n=vector(1, 0.2), guess={"s": 0.5}),
        piston=library.Body(m=2),
        mass=library.Body(m=1, I=inertia(0.02), r_CM=vector(0.15, 0.03)),
    )
    row(m, m.slide, m.piston)
    row(m, m.hinge, m.crank, m.pin, m.rod, m.wrist, last=m.slide.frame_b)
    m.connect(m.pin.frame_b, m.mass.frame_a)
    return ac.simulate(m, 1, times=501, rtol=1e-9)


def test_planar_and_spatial_versions_agree():
    flat = driven_slider_crank(planar, lambda x, y: (x, y), lambda own: own)
    full = driven_slider_crank(mb, lambda x, y: (x, y, 0), lambda own: (0.01, 0.015, own))
    assert flat.final["hinge.phi"] > 4 * np.pi
    for name in ("hinge.phi", "pin.w", "slide.s", "hinge.frame_a.f[0]", "hinge.frame_a.f[1]"):
        assert_follows(full[name], flat[name], 1e-5)
