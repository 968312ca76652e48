"""Textbook problems in trimming and linearising, against their closed forms."""

from itertools import pairwise

import numpy as np
import pytest
from acausal.components import blocks, planar
from acausal.components import electrical as el
from acausal.components import rotational as rot
from acausal.components import translational as tr
from helpers import assert_follows, c_function, circuit, dae, system
from numpy.testing import assert_allclose
from pytest import approx

import acausal as ac

G = 9.80665


def assert_matrices(lin, **expected):
    for name, matrix in expected.items():
        found = getattr(lin, name)
        assert_allclose(found, np.reshape(matrix, found.shape), rtol=1e-9, atol=1e-9, err_msg=name)


def test_series_rlc():
    R, L, C = 3, 2e-3, 5e-6
    m = circuit(
        source=(el.VoltageSource(v=1), 1, 0),
        r=(el.Resistor(R=R), 1, 2),
        coil=(el.Inductor(L=L), 2, 3),
        c=(el.Capacitor(C=C), 3, 0),
    )
    lin = ac.linearize(m, inputs=["source.v"], outputs=["c.v", "coil.v"], states=["coil.i", "c.v"])
    A = [[-R / L, -1 / L], [1 / C, 0]]
    assert_matrices(lin, A=A, B=[1 / L, 0], C=[[0, 1], [-R, -1]], D=[0, 1])
    across_coil = lin.transfer_function(output=m.coil.v)
    assert_allclose(across_coil.numerator, [1, 0, 0])
    assert_allclose(across_coil.denominator, [1, R / L, 1 / (L * C)])


def test_band_pass():
    R, L, C = 1e3, 1e-3, 1e-7
    m = circuit(
        source=(el.VoltageSource(v=0), 1, 0),
        r=(el.Resistor(R=R), 1, 2),
        coil=(el.Inductor(L=L), 2, 0),
        c=(el.Capacitor(C=C), 2, 0),
    )
    lin = ac.linearize(m, inputs=[m.source.v], outputs=[m.c.v], states=[m.c.v, m.coil.i])
    assert_matrices(lin, A=[[-1 / (R * C), -1 / C], [1 / L, 0]], B=[1 / (R * C), 0], C=[1, 0], D=0)
    assert list(lin.zeros()) == [0]
    centre = 1 / (2 * np.pi * np.sqrt(L * C))
    assert_allclose(ac.frequency_response(m, "source.v", "c.v", [centre]).values, [1])


def test_dc_motor():
    m = system(
        "supply.p winding.p", "winding.n coil.p", "coil.n emf.p", "emf.n supply.n ground.p",
        "emf.flange rotor.flange_a friction.flange_a", "friction.flange_b housing.flange",
        supply=el.VoltageSource(v=12), winding=el.Resistor(R=1), coil=el.Inductor(L="1 mH"),
        emf=el.RotationalEMF(k=0.05), ground=el.Ground(), rotor=rot.Inertia(J=0.01),
        friction=rot.Damper(d=0.1), housing=rot.Fixed(),
    )  # fmt: skip
    ends = {"inputs": ["supply.v"], "outputs": ["rotor.w"], "at": ac.steady_state(m)}
    lin = ac.linearize(m, **ends, states=["coil.i", "rotor.w"])
    assert_matrices(lin, A=[[-1000, -50], [5, -10]], B=[1000, 0], C=[0, 1], D=0)
    assert_matrices(lin, u0=12, y0=12 * 5000 / 10250)
    with_angle = ac.linearize(m, **ends).transfer_function()
    assert_allclose(with_angle.denominator, [1, 1010, 10250])


class Momentum(ac.Component):
    flange = tr.Flange()
    m = ac.Parameter("kg")
    p = ac.Variable("kg*m/s")

    def equations(self):
        yield self.p == self.m * ac.der(self.flange.s)
        yield ac.der(self.p) == self.flange.f


@pytest.mark.parametrize("uses_momentum", [False, True])
def test_mass_spring_and_damper_in_either_states(uses_momentum):
    mass, k, c = 2, 50, 3
    body, port = (Momentum(m=mass), "flange") if uses_momentum else (tr.Mass(m=mass), "flange_a")
    m = system(
        "wall.flange spring.flange_a damper.flange_a",
        f"spring.flange_b damper.flange_b push.flange body.{port}",
        wall=tr.Fixed(), spring=tr.Spring(c=k), damper=tr.Damper(d=c), push=tr.Force(f=0),
        body=body,
    )  # fmt: skip
    states = ["spring.s_rel", "body.p" if uses_momentum else "body.v"]
    lin = ac.linearize(m, inputs=["push.f"], outputs=["spring.s_rel"], states=states)
    if uses_momentum:
        assert_matrices(lin, A=[[0, 1 / mass], [-k, -c / mass]], B=[0, 1], C=[1, 0])
    else:
        assert_matrices(lin, A=[[0, 1], [-k / mass, -c / mass]], B=[0, 1 / mass], C=[1, 0])
    assert_allclose(np.sort_complex(lin.poles()), np.sort_complex(np.roots([mass, c, k])))
    assert_allclose(lin.transfer_function().numerator, [1 / mass])


def test_a_variable_that_is_never_differentiated_can_be_a_state():
    def equations(s):
        yield ac.der(s.x) == s.v
        yield 2 * ac.der(s.v) == -50 * s.x - 3 * s.v
        yield s.p == 2 * s.v

    lin = ac.linearize(dae(equations, x=0, v=0, p=None), states=["x", "p"])
    assert_matrices(lin, A=[[0, 0.5], [-50, -1.5]])


MASS, DRAG = 5000, 1025 * 2.5 * 0.3 / 2


def submarine(form):
    """The model, and the paths of its thrust and its speed."""
    if form == "blocks":
        m = ac.System("submarine")
        m.net, m.speed, m.square = (
            blocks.Feedback(u1=100),
            blocks.Integrator(k=1 / MASS),
            blocks.Product(),
        )
        m.drag = blocks.Gain(k=DRAG)
        m.connect(m.net.y, m.speed.u)
        m.connect(m.speed.y, m.square.u1, m.square.u2)
        m.connect(m.square.y, m.drag.u)
        m.connect(m.drag.y, m.net.u2)
        return m, "net.u1", "speed.y"
    if form == "C":
        power = ac.external(c_function("pow", 2))
    else:
        power = pow if form == "equations" else ac.external(lambda x, n: x**n)

    def equations(s):
        yield MASS * ac.der(s.V) == s.F - DRAG * power(s.V, 2)

    return dae(equations, V=0, F=ac.Input(default=100)), "F", "V"


@pytest.mark.parametrize("form", ["equations", "blocks", "Python", "C"])
def test_submarine(form):
    m, thrust, speed = submarine(form)
    result, top = ac.simulate(m, 60), np.sqrt(100 / DRAG)
    assert_follows(result[speed], top * np.tanh(DRAG * top / MASS * result.t))
    op = ac.trim(m, targets={speed: 1.0}, free=[thrust])
    assert (op[thrust], op.stability) == (approx(DRAG, rel=1e-9), "stable")
    lin = ac.linearize(m, inputs=[thrust], outputs=[speed], at=op)
    assert_allclose([lin.A.item(), lin.B.item()], [-2 * DRAG / MASS, 1 / MASS], rtol=1e-6)
    assert_matrices(lin, x0=1, u0=DRAG)


@pytest.mark.parametrize(
    ("guess", "x", "stability"), [(-1.3, -1, "stable"), (0.2, 0, "unstable"), (0.8, 1, "stable")]
)
def test_three_equilibria(guess, x, stability):
    first = dae(lambda s: [ac.der(s.x) == s.x - s.x**3], x=0)
    well = dae(lambda s: [ac.der(s.x) == s.v, ac.der(s.v) == s.x - s.x**3 - s.v], x=0, v=0)
    for m, polynomial in ((first, [1, 3 * x**2 - 1]), (well, [1, 1, 3 * x**2 - 1])):
        op = ac.steady_state(m, guess={"x": guess})
        assert (op["x"], op.stability) == (approx(x, abs=1e-9), stability)
        assert_allclose(np.poly(op.poles()), polynomial, atol=1e-8)


def test_a_vehicle_that_burns_its_mass_is_time_varying():
    def equations(s):
        yield ac.der(s.m) == -s.flow
        yield s.m * ac.der(s.v) == 2000 * s.flow - 0.3 * s.v**2

    m = dae(equations, m=100, v=0, flow=ac.Input(default=2))
    result = ac.simulate(m, 30)
    for t in (0, 7.77, 30):
        now = result.at(t)
        mass, v = 100 - 2 * t, now["v"]
        lin = ac.linearize(m, inputs=["flow"], outputs=["v"], at=now, states=["m", "v"])
        acceleration = (4000 - 0.3 * v**2) / mass
        A = [[0, 0], [-acceleration / mass, -0.6 * v / mass]]
        assert_matrices(lin, A=A, B=[-1, 2000 / mass], rates=[-2, acceleration], x0=[mass, v])
        assert lin.t == t


def test_a_thrown_ball_along_its_flight():
    def equations(s):
        drag = 0.02 * ac.sqrt(s.u**2 + s.w**2)
        yield from (ac.der(s.h) == s.w, ac.der(s.u) == -drag * s.u, ac.der(s.w) == -G - drag * s.w)
        yield ac.when(s.h < 0, ac.terminate("landed"))

    m = dae(equations, h=1, u=20, w=15)
    result = ac.simulate(m, 10)
    for point in (result.at(1), result.final):
        v = np.array([point["u"], point["w"]])
        speed = np.hypot(*v)
        lin = ac.linearize(m, at=point, states=["u", "w"])
        assert_matrices(lin, A=-0.02 * (speed * np.eye(2) + np.outer(v, v) / speed))


@pytest.mark.parametrize(("x", "A"), [(1, -5), (0.5, -1.75)])
def test_an_algebraic_variable_follows_the_state_that_is_given(x, A):
    def equations(s):
        yield from (ac.der(s.x) == -(s.x**3) + s.u - s.z, s.z == s.x**2, s.y == s.x)

    m = dae(equations, x=0, z=0, y=0, u=ac.Input(default=0))
    assert_matrices(ac.linearize(m, inputs=["u"], outputs=["y"], at={"x": x}), A=A, B=1, C=1, D=0)


@pytest.mark.parametrize(("force", "s", "stiffness"), [(5, 0.5, 10), (25, 1.5, 30)])
def test_a_table_gives_the_slope_of_its_piece(force, s, stiffness):
    m = system(
        "wall.flange spring.flange_a", "spring.flange_b body.flange_a push.flange",
        wall=tr.Fixed(), spring=tr.TableSpring(f_of_s=ac.Table([-1, 1, 2], [-10, 10, 40])),
        body=tr.Mass(m=2), push=tr.Force(f=force),
    )  # fmt: skip
    op = ac.steady_state(m)
    assert (op["body.s"], op.stability) == (approx(s), "marginal")
    lin = ac.linearize(m, inputs=["push.f"], outputs=["body.s"], at=op, states=["body.s", "body.v"])
    assert_matrices(lin, A=[[0, 1], [-stiffness / 2, 0]], B=[0, 0.5])


@pytest.mark.parametrize(("y", "stability"), [(-2, "marginal"), (2, "unstable")])
def test_a_cartesian_pendulum_has_two_states(y, stability):
    def equations(s):
        yield from (ac.der(s.x) == s.u, ac.der(s.y) == s.w, s.x**2 + s.y**2 == 4)
        yield from (ac.der(s.u) == s.f - s.pull * s.x, ac.der(s.w) == -G - s.pull * s.y)

    m = dae(equations, x=0.3, y=y, u=0, w=0, pull=None, f=ac.Input(default=0))
    op = ac.steady_state(m, guess={"x": 0.1, "y": y})
    assert (op["y"], op.stability) == (approx(y), stability)
    lin = ac.linearize(m, inputs=["f"], outputs=["x"], at=op, states=["x", "u"])
    assert_matrices(lin, A=[[0, 1], [G / y, 0]], B=[0, 1])


def test_geared_inertias_have_one_speed():
    m = system(
        "drive.flange motor.flange_a", "motor.flange_b gear.flange_a",
        "gear.flange_b load.flange_a",
        drive=rot.Torque(tau=0), motor=rot.Inertia(J=0.1), gear=rot.IdealGear(ratio=5),
        load=rot.Inertia(J=10),
    )  # fmt: skip
    lin = ac.linearize(
        m, inputs=["drive.tau"], outputs=["load.flange_a.tau"], states=["load.phi", "motor.w"]
    )
    assert_matrices(lin, A=[[0, 0.2], [0, 0]], B=[0, 2], C=[0, 0], D=4)


def parallelogram():
    """Two uniform cranks of 1 kg and 1 m carry a level bar of 2 kg."""
    m = ac.System("parallelogram")
    m.world, m.bar, m.drive = planar.World(), planar.Body(m=2, I=1), rot.Torque(tau=0)
    m.top = [planar.Fixed(r=(k, 0)) for k in range(2)]
    m.upper, m.lower = ([planar.Revolute() for _ in range(2)] for _ in range(2))
    m.crank = [planar.BodyShape(m=1, I=1 / 12, r=(0, -1), r_CM=(0, -0.5)) for _ in range(2)]
    m.offset = [planar.FixedTranslation(r=(-k, 0)) for k in range(2)]
    for chain in zip(m.top, m.upper, m.crank, m.lower, m.offset, [m.bar] * 2, strict=True):
        for one, following in pairwise(chain):
            m.connect(one.frame_b, following.frame_a)
    m.connect(m.drive.flange, m.upper[0].axis)
    return m


@pytest.mark.parametrize("angle", [0, 0.6])
def test_a_loop_of_joints_that_is_held_at_an_angle(angle):
    m, inertia, weight = parallelogram(), 2 / 3 + 2, 3 * G
    op = ac.trim(m, targets={"upper[0].phi": angle}, free=["drive.tau"])
    assert (op["drive.tau"], op.stability) == (approx(weight * np.sin(angle), abs=1e-9), "marginal")
    ends = {"inputs": ["drive.tau"], "outputs": ["upper[1].phi"], "at": op}
    lin = ac.linearize(m, **ends, states=["upper[1].phi", "upper[1].w"])
    stiffness = weight * np.cos(angle)
    assert_matrices(lin, A=[[0, 1], [-stiffness / inertia, 0]], B=[0, 1 / inertia])
    hertz = np.array([0, 0.1, 3, 1000])
    H = ac.frequency_response(m, "drive.tau", "upper[1].phi", hertz, at=op)
    assert_allclose(H.values, 1 / (stiffness - inertia * (2 * np.pi * hertz) ** 2), rtol=1e-8)
