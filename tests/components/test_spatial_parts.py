"""Each part in space against a closed form."""

import numpy as np
import pytest
from acausal.components import multibody as mb
from acausal.components import rotational as rot
from acausal.components import translational as tr
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from scipy.spatial.transform import Rotation

import acausal as ac

pytestmark = pytest.mark.filterwarnings("error")

G = 9.80665
X, Y, Z = np.eye(3)
ANGLES = 0.3, -0.5, 0.9
TURN = Rotation.from_euler("XYZ", ANGLES).as_matrix()


def run(*connections, stop=1, g=(0, -G, 0), solver="auto", **parts):
    m = system(*connections, world=mb.World(g=g), **parts)
    return ac.simulate(m, stop, rtol=1e-9, solver=solver)


def mass_properties(body, **options):
    """Measure the mass properties by the torque that accelerates the body about each axis."""
    m = system(
        "world.frame_b ball.frame_a",
        "ball.frame_b body.frame_a push.frame_b",
        world=mb.World(g=0),
        ball=mb.Spherical(),
        push=mb.WorldTorque(torque=X),
        body=body,
    )
    model = ac.compile(m)
    starts = [
        ac.simulate(model, 1e-6, times=2, parameters={"push.torque": axis, **options})
        for axis in (X, Y, Z)
    ]
    return np.linalg.inv([start["body.z_a"][:, 0] for start in starts])


def summed(points, weights):
    """The inertia about the origin."""
    spread = np.einsum("ik,jk,k->ij", points, points, weights)
    return np.trace(spread) * np.eye(3) - spread


def block(base, axes, length, width, height, density):
    """Two Gauss points along each edge integrate a square exactly."""
    corners = np.array(np.meshgrid(*[[-1, 1]] * 3)).reshape(3, -1) / np.sqrt(12)
    points = axes @ ((corners.T + X / 2) * (length, width, height)).T + np.c_[base]
    return summed(points, np.full(8, density * length * width * height / 8))


def test_a_box_works_out_its_inertia():
    base, (along, across, _) = np.array([0.1, 0, -0.2]), TURN.T
    sizes = {"width": 0.3, "height": 0.2, "inner_width": 0.1, "inner_height": 0.15}
    box = mb.BodyBox(r=base + along / 2, r_shape=base, width_direction=across + along, **sizes)
    expected = block(base, TURN, 0.5, 0.3, 0.2, 7700) - block(base, TURN, 0.5, 0.1, 0.15, 7700)
    assert_follows(mass_properties(box), expected, 1e-9)


def test_a_box_follows_the_sizes_of_a_run_and_may_lie_along_its_default_width():
    found = mass_properties(mb.BodyBox(r=X), **{"body.r": 2 * Y, "body.height": 0.3})
    assert_follows(found, block(0 * X, np.c_[Y, X, Z], 2, 0.1, 0.3, 7700), 1e-9)


def test_a_tube_works_out_its_inertia():
    tube = mb.BodyCylinder(r=0.5 * TURN[:, 0], diameter=0.2, inner_diameter=0.1, density=2700)
    nodes, weights = np.polynomial.legendre.leggauss(2)
    x, radius, angle = np.meshgrid(0.25 + 0.25 * nodes, 0.075 + 0.025 * nodes, np.arange(4.0))
    points = np.reshape(
        [x, radius * np.cos(angle * np.pi / 2), radius * np.sin(angle * np.pi / 2)], (3, -1)
    )
    masses = 2700 * 0.25 * 0.025 * radius.ravel() * np.pi / 2 * weights[0] * weights[1]
    assert_follows(mass_properties(tube), summed(TURN @ points, masses), 1e-9)


def test_fixed_parts_place_a_body_and_carry_it():
    sensors = {"force": mb.CutForce(), "torque": mb.CutTorque(resolve_in_frame="world")}
    final = run(
        "fixed.frame_b turn.frame_a",
        "turn.frame_b force.frame_a",
        "force.frame_b torque.frame_a",
        "torque.frame_b body.frame_a",
        fixed=mb.Fixed(r=(1, 2, 3)),
        turn=mb.FixedRotation(r=X, n=2 * Z, angle="90 deg", angles=ANGLES),
        body=mb.Body(m=2, r_CM=Y),
        **sensors,
    ).final
    axes = np.c_[Y, -X, Z] @ TURN
    assert_follows(final["body.r_0"], (2, 2, 3), 1e-12)
    assert_follows(final["body.R"], axes, 1e-12)
    assert_follows(final["force.y"], axes.T @ (2 * G * Y), 1e-12)
    assert_follows(final["torque.y"], np.cross(axes @ Y, 2 * G * Y), 1e-12)


def test_a_free_point_mass_on_a_spring_and_damper():
    result = run(
        "world.frame_b spring.frame_a",
        "spring.frame_b bob.frame_a",
        spring=mb.SpringDamperParallel(c=52, d=4, s_unstretched=1),
        bob=mb.PointMass(m=2, initial={"r_0": -Y}),
        stop=3,
    )
    t = result.t
    sag = 2 * G / 52 * (1 - np.exp(-t) * (np.cos(5 * t) + np.sin(5 * t) / 5))
    assert_follows(result["bob.r_0"].T, -np.outer(1 + sag, Y), 1e-7)


@both_solvers
@pytest.mark.parametrize("bob", [mb.PointMass, mb.Body])
def test_a_conical_pendulum_on_a_rod(bob, solver):
    w = np.sqrt(G / 0.8)
    result = run(
        "world.frame_b rod.frame_a",
        "rod.frame_b bob.frame_a",
        rod=mb.SphericalSpherical(rod_length=1),
        bob=bob(m=2, initial={"r_0": (0.6, -0.8, 0), "v_0": (0, 0, 0.6 * w)}),
        stop=10,
        solver=solver,
    )
    x, y, z = result["bob.r_0"]
    assert_follows([x, z], 0.6 * np.array([np.cos(w * result.t), np.sin(w * result.t)]), 2e-6)
    assert_follows(y, -0.8, 1e-6)
    assert_follows(result["rod.f"], 2 * G / 0.8, 1e-6)


def test_a_cylindrical_joint_falls_and_takes_a_drive():
    m = system(
        "world.frame_b joint.frame_a",
        "joint.frame_b body.frame_a",
        world=mb.World(),
        joint=mb.Cylindrical(n=3 * Y, initial={"s": 1, "w": 2}),
        body=mb.Body(m=2, I=(1, 0.5, 1), r_CM=X / 2),
        motor=rot.Torque(tau=3),
        lift=tr.Force(f=4),
    )
    m.connect(m.motor.flange, m.joint.revolute.axis)
    m.connect(m.lift.flange, m.joint.prismatic.axis)
    result = ac.simulate(m, 2, rtol=1e-9)
    t = result.t
    assert_follows(result["joint.s"], 1 + (2 - G) * t**2 / 2, 1e-7)
    assert_follows(result["joint.phi"], 2 * t + 1.5 * t**2, 1e-7)
    assert_follows([result["joint.a"], result["joint.wd"]], [[2 - G], [3]], 1e-7)


def test_a_universal_joint_carries_a_conical_pendulum():
    w = np.sqrt(G / 0.8)
    result = run(
        "world.frame_b joint.frame_a",
        "joint.frame_b body.frame_a",
        joint=mb.Universal(n_b=Z, initial={"phi_b": np.arcsin(0.6), "w_a": -0.75 * w}),
        body=mb.Body(m=2, r_CM=-Y),
        stop=5,
    )
    assert_follows(np.sin(result["joint.phi_b"]), 0.6 * np.cos(w * result.t), 1e-6)
    assert_follows(np.tan(result["joint.phi_a"]), -0.75 * np.sin(w * result.t), 1e-6)


@pytest.mark.parametrize(("axes", "turn"), [("world", np.eye(3)), ("frame_b", TURN)])
def test_sources_from_the_world(axes, turn):
    along = np.array([1, 2, -2]) / 3  # it spins about the force, which so keeps its direction
    result = run(
        "body.frame_a force.frame_b torque.frame_b",
        body=mb.Body(m=2, I=0.5, angles_start=ANGLES),
        force=mb.WorldForce(force=[6 * ac.time * each for each in along], resolve_in_frame=axes),
        torque=mb.WorldTorque(torque=4 * along, resolve_in_frame=axes),
        g=0,
    )
    assert_follows(result["body.r_0"], np.outer(turn @ along, result.t**3 / 2), 1e-6)
    assert_follows(result["body.w_a"], np.outer(TURN.T @ turn @ along, 8 * result.t), 1e-6)


@pytest.mark.parametrize("axes", ["world", "frame_a", "frame_b"])
def test_sources_between_bodies_keep_the_momenta(axes):
    result = run(
        "a.frame_a force.frame_a torque.frame_a",
        "b.frame_a force.frame_b torque.frame_b",
        a=mb.Body(m=1, I=1, angles_start=ANGLES),
        b=mb.Body(m=1, I=1, angles_start=(1, 0, 0), initial={"r_0": X}),
        force=mb.Force(force=(1, 2, 3), resolve_in_frame=axes),
        torque=mb.Torque(torque=(-2, 0, 1), resolve_in_frame=axes),
        g=0,
    )

    def turned(name, vector):
        return (
            vector if name == "world" else np.einsum("ijt,jt->it", result[f"{name[-1]}.R"], vector)
        )

    ones = np.ones(len(result.t))
    assert_follows(result["b.a_0"], turned(axes, np.outer((1, 2, 3), ones)), 1e-7)
    assert_follows(turned("b", result["b.z_a"]), turned(axes, np.outer((-2, 0, 1), ones)), 1e-7)
    assert_follows(result["a.v_0"], -result["b.v_0"], 1e-7)
    a, b = (
        turned(k, result[f"{k}.w_a"]) + np.cross(result[f"{k}.r_0"], result[f"{k}.v_0"], axis=0)
        for k in "ab"
    )
    assert_follows(a, -b, 1e-6)


@both_solvers
def test_a_ball_slides_until_it_rolls_at_five_sevenths_of_its_speed(solver):
    heading, start = np.array([0.6, 0, 0.8]), (1.1 - G / 1e5) * Y
    result = run(
        "ball.frame_a ground.frame_a",
        ball=mb.Body(m=1, I=0.4 * 0.1**2, initial={"r_0": start, "v_0": 7 * heading}),
        ground=mb.GroundContact(c=1e5, d=100, mu=0.3, radius=0.1, r_ground=X + Y),
        stop=1.5,
        solver=solver,
    )
    speed = np.maximum(7 - 0.3 * G * result.t, 5)
    assert_follows(result["ball.v_0"], np.outer(heading, speed), 2e-5)
    assert_follows(result.final["ball.w_a"], np.cross(Y, 50 * heading), 1e-6)


@pytest.mark.parametrize("mu", [0.2, 1])
def test_a_point_on_a_slope_slides_or_creeps(mu):
    up, down = np.array([0.6, 0.8, 0]), np.array([0.8, -0.6, 0])
    result = run(
        "point.frame_a ground.frame_a",
        point=mb.PointMass(m=1, initial={"r_0": -0.8 * G / 1e5 * up}),
        ground=mb.GroundContact(c=1e5, d=100, mu=mu, n=5 * up),
    )
    speed = G * (0.6 - 0.8 * mu) if mu < 0.75 else 1e-4 * 0.75 / np.sqrt(1 - 0.75**2)
    assert_follows(result.final["point.v_0"], speed * down, 1e-4)


def test_without_damping_a_point_bounces_back_to_its_height():
    w, v = 100, np.sqrt(2 * G)
    period = 2 * v / G + 2 * (np.pi - np.arctan(v * w / G)) / w
    result = run(
        "point.frame_a ground.frame_a",
        point=mb.PointMass(m=1, initial={"r_0": Y}),
        ground=mb.GroundContact(c=w**2),
        stop=3 * period,
    )
    assert_follows([result.final["point.r_0"], result.final["point.v_0"]], [Y, 0 * Y], 1e-5)
    assert len(result.events) == 6


@pytest.mark.parametrize("axes", ["world", "frame_a"])
def test_sensors_on_a_turntable(axes):
    """The sensors ride at X from the axis. The relative ones watch a point at rest at 2·X."""
    absolute = {"r": mb.AbsolutePosition, "v": mb.AbsoluteVelocity, "w": mb.AbsoluteAngularVelocity}
    relative = {"R": mb.RelativePosition, "V": mb.RelativeVelocity, "W": mb.RelativeAngularVelocity}
    result = run(
        "world.frame_b hinge.frame_a",
        "hinge.axis motor.flange",
        "hinge.frame_b arm.frame_a",
        "arm.frame_b " + " ".join(f"{name}.frame_a" for name in [*absolute, *relative, "gap"]),
        "mark.frame_b " + " ".join(f"{name}.frame_b" for name in [*relative, "gap"]),
        hinge=mb.Revolute(),
        motor=rot.Position(phi=5 * ac.time),
        arm=mb.FixedRotation(r=X, angles=ANGLES),
        mark=mb.Fixed(r=2 * X),
        gap=mb.Distance(),
        **{name: cls(resolve_in_frame=axes) for name, cls in (absolute | relative).items()},
    )
    table = Rotation.from_rotvec(np.outer(5 * result.t, Z))
    r = table.apply(X)
    expected = r, np.cross(5 * Z, r), 5 * Z, 2 * X - r, -10 * Y, -5 * Z
    for name, y in zip(absolute | relative, expected, strict=True):
        seen = y if axes == "world" else table.inv().apply(y) @ TURN
        assert_follows(result[f"{name}.y"].T, seen, 1e-7)
    assert_follows(result["gap.y"], np.linalg.norm(2 * X - r, axis=1), 1e-7)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: mb.Body(m=1, I=1, I_11=2), ["either I or"]),
        (lambda: mb.Body(m=1, I=[[1, 0.1, 0], [0, 1, 0], [0, 0, 1]]), ["part", "symmetric"]),
        (lambda: mb.Body(m=1, I=(1, -1, 1)), ["part", "negative"]),
        (lambda: mb.Body(m=1, I=np.ones((3, 3))), ["part", "nine equal"]),
        (lambda: mb.Body(m=1, angles_start=1), ["angles_start", "three"]),
        (lambda: mb.Spherical(angles_start=("1 m", 0, 0)), ["angles_start", "rad"]),
        (lambda: mb.Body(m=1, I=[[1, 2], [1]]), ["I of Body"]),
        (lambda: mb.BodyBox(r=0), ["part", "length_direction"]),
        (lambda: mb.BodyBox(r=X, inner_width=0.06, inner_height=0.01), ["part", "inner_width"]),
        (lambda: mb.BodyCylinder(r=X, inner_diameter=1), ["part", "inner_diameter"]),
        (lambda: mb.FixedRotation(n=0), ["part", "axis n"]),
        (lambda: mb.AbsolutePosition(resolve_in_frame="frame_b"), ["'world' or 'frame_a'"]),
        (lambda: mb.GroundContact(c=1, n=0), ["part", "normal n"]),
    ],
)
def test_bad_values_are_named(make, words):
    assert_names(message_of(lambda: run("world.frame_b part.frame_a", part=make())), *words)
