"""Vector and matrix quantities."""

import pickle

import numpy as np
import pytest
from helpers import assert_follows, assert_names, dae, message_of, system
from scipy.linalg import expm

import acausal as ac
from acausal import der
from acausal.simulation.model import programs_of


class SphericalPendulum(ac.Component):
    g = ac.Parameter("m/s^2", shape=3, default=[0, 0, -9.81])
    L = ac.Parameter("m", default=1)
    r = ac.Variable("m", shape=3, start=[0, 0, -1])
    v = ac.Variable("m/s", shape=3)
    pull = ac.Variable("1/s^2")

    def equations(self):
        yield der(self.r) == self.v
        yield der(self.v) == self.g - self.pull * self.r
        yield ac.dot(self.r, self.r) == self.L**2


class RigidBody(ac.Component):
    inertia = ac.Parameter("kg*m^2", shape=(3, 3), default=np.diag([1, 2, 3]))
    torque = ac.Input("N*m", shape=3, default=0)
    w = ac.Variable("rad/s", shape=3, start=[0.01, 2, 0])
    R = ac.Variable("1", shape=(3, 3), start=np.eye(3))
    momentum = ac.Output("kg*m^2/s", shape=3)

    def equations(self):
        x, y, z = self.w
        yield self.inertia @ der(self.w) + ac.cross(self.w, self.inertia @ self.w) == self.torque
        yield der(self.R) == self.R @ ac.transpose(ac.vector([0, z, -y], [-z, 0, x], [y, -x, 0]))
        yield self.momentum == self.R @ self.inertia @ self.w


def test_a_conical_pendulum():
    part, rate = SphericalPendulum(), np.sqrt(9.81 / 0.8)
    start = {"r": ["60 cm", 0, None], part.v: [0, 0.6 * rate, None]}
    result = ac.simulate(part, 5, initial=start, rtol=1e-8)
    assert_follows(
        result["r"][:2], 0.6 * np.array([np.cos(rate * result.t), np.sin(rate * result.t)])
    )
    assert_follows(result["r[2]"], -0.8)
    assert result.stats.steps < 1000
    np.testing.assert_array_equal(result[part.r], result["r[*]"])
    np.testing.assert_array_equal(result.final["der(r)"], result.final["v"])


def test_a_tumbling_body_keeps_its_angular_momentum(tmp_path):
    body = pickle.loads(pickle.dumps(RigidBody()))
    result = ac.simulate(body, 20, rtol=1e-9)
    assert result["w[1]"].min() < -1.9
    assert_follows(result["momentum"].T, [0.01, 4, 0], 1e-6)
    assert result["R"].shape == (3, 3, len(result.t))
    np.testing.assert_array_equal(result["R[0, 1]"], result[body.R[0, 1]])
    result.save(tmp_path / "run.csv")
    np.testing.assert_array_equal(ac.read(tmp_path / "run.csv")["R"], result["R"])


def test_values_for_vectors_and_matrices():
    body = RigidBody(inertia=2 * np.eye(3), torque=[ac.time, 0, "1 kN*m"], initial={"w": 0})
    assert ac.simulate(body, 2).final["w"] == pytest.approx([1, 0, 1000])
    body.torque = np.array([1, 2, 3])
    changes = {"inertia": np.eye(3), "inertia[2][2]": 3}
    assert ac.simulate(body, 1e-4, parameters=changes).final["w"] == pytest.approx(
        [1e-4, 2e-4, 1e-4]
    )
    run = ac.simulate(body, 2, inputs={"torque": ac.vector(0, 1, 0) * ac.time}, outputs="w")
    assert run.final["w"] == pytest.approx([0, 1, 0])


def test_a_shape_from_an_option():
    class Linear(ac.Component):
        n = ac.Option()
        A = ac.Parameter(shape=(n, n))
        x = ac.Variable(shape=n, start=1)

        def equations(self):
            yield der(self.x) == self.A @ self.x

    matrices = [np.random.default_rng(n).normal(size=(n, n)) for n in (2, 5)]
    result = ac.simulate(system(part=[Linear(n=len(A), A=A) for A in matrices]), 1, rtol=1e-9)
    for k, A in enumerate(matrices):
        assert_follows(result.final[f"part[{k}].x"], expm(A).sum(axis=1), 1e-6)


def test_a_subclass_changes_the_shape_with_the_default_of_the_option():
    class Coarse(ac.Component):
        n = ac.Option(default=2)
        x = ac.Variable(shape=n)

    class Fine(Coarse):
        n = 10

    assert (Coarse().x.shape, Fine().x.shape, Fine(n=3).x.shape) == ((2,), (10,), (3,))


@pytest.mark.parametrize("divisor", [1, 300])
def test_a_sum_that_every_row_shares_is_computed_once(divisor):
    def equations(s):
        yield s.tau * der(s.x) == np.sum(s.x) / divisor - 300 / divisor * s.x

    x, tau = (
        ac.Variable("m", shape=300, start=np.arange(300)),
        ac.Parameter("s", default=300 / divisor),
    )
    model = ac.compile(dae(equations, x=x, tau=tau))
    assert len(programs_of(model).default[0].kernels.entry_rows) < 10 * 300
    result = ac.simulate(model, 1)
    assert_follows(result["x[0]"], 149.5 * (1 - np.exp(-result.t)))


def test_slices_and_numpy_functions():
    def equations(s):
        padded = np.concatenate([[0], s.T, [0]])
        yield der(s.T) == 400 * (padded[2:] - 2 * s.T + padded[:-2])
        yield s.total == np.sum(s.T) + np.linalg.norm(np.sin(s.T[:2])) + s.T.max()
        yield s.hot == ac.where(s.T[:2] > 10, 0, np.abs(-s.T[:2]))

    mode = np.sin(np.pi * np.arange(1, 20) / 20)
    part = dae(equations, T=ac.Variable(shape=19, start=mode), total=None, hot=ac.Variable(shape=2))
    result = ac.simulate(part, 0.1)
    T = mode[:, None] * np.exp(-1600 * np.sin(np.pi / 40) ** 2 * result.t)
    assert_follows(result["T"], T)
    assert_follows(result["total"], T.sum(axis=0) + np.hypot(*np.sin(T[:2])) + T[9])
    assert_follows(result["hot"], T[:2])


def test_ports_and_signals_with_vectors():
    class Point(ac.Port):
        r = ac.Across("m", shape=2)
        f = ac.Through("N", shape=2)

    def mass(s):
        yield s.port.f == s.m * der(der(s.port.r))

    def spring(s):
        yield s.a.f == s.c * (s.a.r - s.b.r) - s.push
        yield s.a.f + s.b.f == 0

    m = system(
        "mass.port spring.a",
        "wind.y spring.push",
        mass=dae(mass, port=Point(), m=ac.Parameter("kg", default=1)),
        spring=dae(
            spring,
            a=Point(),
            b=Point(unconnected={"r": [1, 2]}),
            c=ac.Parameter("N/m", default=1),
            push=ac.Input("N", shape=2),
        ),
        wind=dae(lambda s: s.y == [0, 1], y=ac.Output(shape=2)),
    )
    result = ac.simulate(m, 3)
    assert_follows(result["mass.port.r"], np.outer([1, 3], 1 - np.cos(result.t)))


@pytest.mark.parametrize(
    ("equations", "words"),
    [
        (lambda s: s.x == [1, 2], ["(3,)", "(2,)"]),
        (lambda s: s.x[:, None] == s.x, ["(3, 1)"]),
        (lambda s: s.x == np.ones((3, 2)) @ s.x, ["(3, 2)"]),
        (lambda s: s.x == ac.cross(s.x, [1, 2]), ["cross"]),
        (lambda s: s.x[:2] == 0, ["1 too few"]),
    ],
)
def test_shapes_that_do_not_fit(equations, words):
    m = system(part=dae(equations, x=ac.Variable(shape=3)))
    assert_names(message_of(lambda: ac.compile(m)), "part", *words)


def test_a_value_of_the_wrong_shape():
    assert_names(message_of(lambda: RigidBody(inertia=[1, 2, 3])), "inertia", "(3, 3)")
    assert_names(
        message_of(lambda: ac.simulate(RigidBody(), 1, initial={"w": [1, 2]})), "w", "(2,)"
    )
