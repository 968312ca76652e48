"""Linear blocks against SciPy, and how they start."""

import pickle

import numpy as np
import pytest
from acausal.components import blocks
from helpers import assert_follows, assert_names, both_solvers, message_of, system
from scipy import signal

import acausal as ac

CORNERS, LEVELS = np.array([0, 0.2, 0.3, 0.6, 1]), [1, 1, -2, 0.5, 0]


def drive(stop):
    """A step at the start and then ramps, for which `lsim` is exact."""
    return ac.Table(stop * CORNERS, LEVELS)


def lsim(lti, t, **options):
    return signal.lsim(lti, drive(t[-1])(t), t, **options)[1]


def pid(k, Ti, Td, Nd):
    lag = Td / Nd
    return k * np.array([Ti * (lag + Td), Ti + lag, 1]), [Ti * lag, Ti, 0]


LAWS = [
    (blocks.Integrator, {"k": 3}, ([3], [1, 0])),
    (blocks.Derivative, {"k": 2, "T": 0.1}, ([2, 0], [0.1, 1])),
    (blocks.FirstOrder, {"k": 2, "T": 0.3}, ([2], [0.3, 1])),
    (blocks.FirstOrder, {"k": 2, "T": 0}, ([2], [1])),
    (blocks.SecondOrder, {"k": 2, "w": 5, "D": 0.2}, ([50], [1, 2, 25])),
    (blocks.PI, {"k": 2, "T": 0.5}, ([1, 2], [0.5, 0])),
    (blocks.PID, {"k": 2, "Ti": 0.7, "Td": 0.3, "Nd": 5}, pid(2, 0.7, 0.3, 5)),
    (blocks.PID, {"k": 2, "Ti": 0.5, "Td": 0}, ([1, 2], [0.5, 0])),
    (blocks.PID, {"Ti": np.inf, "Td": 1}, ([1.1, 1], [0.1, 1])),
    (blocks.TransferFunction, {"b": [2, 4], "a": [1, 3]}, ([2, 4], [1, 3])),
    (blocks.TransferFunction, {"b": [1, -2], "a": [-2, -3, -9, 0]}, ([1, -2], [-2, -3, -9, 0])),
    (blocks.TransferFunction, {"a": [3, 0, 0]}, ([1], [3, 0, 0])),
    (blocks.TransferFunction, {"b": [1, 1], "a": [0, 1, 2]}, ([1, 1], [1, 2])),
    (blocks.TransferFunction, {"b": 3, "a": 2}, ([3], [2])),
    (blocks.ZerosAndPoles, {"k": 3}, ([3], [1])),
    *[
        (blocks.ZerosAndPoles, {"z": z, "p": p, "k": 2}, (z, p, 2))
        for z, p in [
            ([-1 + 2j, -1 - 2j], [-1, -3, 0]),
            ([0, 4], [-1 - 5j, -1 + 5j]),
            ([3j, -3j, -1], [-2, -2 + 1j, -2 - 1j]),
        ]
    ],
]


@both_solvers
def test_blocks_follow_their_transfer_functions(solver):
    m = system(block=[kind(u=drive(5), **values) for kind, values, _ in LAWS])
    result = ac.simulate(m, 5, times=501, solver=solver, rtol=1e-8)
    for block, (_, _, lti) in zip(m.block, LAWS, strict=True):
        assert_follows(result[block.y], lsim(lti, result.t), 1e-6)


def by_partial_fractions(z, p, k, t):
    """Return the step response, which unlike `lsim` needs no polynomial."""
    rest = k * np.prod(-z) / np.prod(-p)
    weights = [k * np.prod(x - z) / np.prod(x - np.delete(p, i)) / x for i, x in enumerate(p)]
    return (rest + np.exp(np.outer(t, p)) @ weights).real


@both_solvers
def test_a_transfer_function_has_the_same_accuracy_and_cost_at_any_frequency(solver):
    steps = []
    for w in (1e-3, 1, 1e5):
        z, p, k = signal.cheby2(6, 40, w, analog=True, output="zpk")
        b, a = signal.zpk2tf(z, p, k)
        result = ac.simulate(blocks.TransferFunction(b=b, a=a, u=1), 60 / w, solver=solver)
        assert_follows(result["y"], by_partial_fractions(z, p, k, result.t))
        steps.append(result.stats.steps)
    assert max(steps) < 1.2 * min(steps)


@pytest.mark.parametrize(
    ("zpk", "stop"),
    [
        (signal.cheby1(60, 1, 1e4, analog=True, output="zpk"), 0.01),
        (signal.ellip(8, 1, 80, [900, 1100], "bandpass", analog=True, output="zpk"), 0.1),
        (signal.butter(15, 1e-2, "highpass", analog=True, output="zpk"), 3000),
        ((-np.logspace(-2.5, 4.5, 8), -np.logspace(-3, 5, 9), 1e5), 100),
    ],
    ids=["lowpass", "bandpass", "highpass", "eight decades"],
)
def test_zeros_and_poles_of_high_order(zpk, stop):
    z, p, k = zpk
    result = ac.simulate(blocks.ZerosAndPoles(z=z, p=p, k=k, u=1), stop, rtol=1e-8)
    assert_follows(result["y"], by_partial_fractions(z, p, k, result.t), 5e-6)


A, B = [[-1.0, 2, 0], [-2, -1, 1], [0, 0, -3]], [[1, 0], [0, 0], [1, 2]]
C, D = [[1, 0, 1], [0, 2, 0]], [[0, 0.5], [0, 0]]


@both_solvers
def test_state_space_with_several_inputs_and_outputs(solver):
    block = blocks.StateSpace(A=A, B=B, C=C, D=D, x_start=[1, 0, -1], u=[drive(5), ac.time])
    result = ac.simulate(block, 5, solver=solver, rtol=1e-8)
    u = np.column_stack([drive(5)(result.t), result.t])
    _, y, x = signal.lsim((A, B, C, D), u, result.t, X0=[1, 0, -1])
    assert_follows(result["y"], y.T, 1e-6)
    assert_follows(result["x"], x.T, 1e-6)


def test_a_run_overrides_coefficients():
    m = system(
        tf=blocks.TransferFunction(b=[0, 1], a=[1, 2, 0], u=drive(5)),
        zp=blocks.ZerosAndPoles(z=[-1], p=[-1 + 1j, -2, -1 - 1j], u=drive(5)),
        ss=blocks.StateSpace(A=[[0, 1], [0, -1]], B=[0, 1], C=[1, 0], D=[0], u=drive(5)),
    )
    changes = {"tf.b": [2, 1], "tf.a[2]": 9, "ss.A[1][0]": -4, "ss.D": 1}
    changes |= {"zp.z_real[0]": 0, "zp.p_pairs[0]": [-0.5, 3], "zp.k": 4}
    result = ac.simulate(pickle.loads(pickle.dumps(m)), 5, parameters=changes, rtol=1e-8)
    assert_follows(result["tf.y"], lsim(([2, 1], [1, 2, 9]), result.t), 1e-6)
    assert_follows(result["zp.y"], lsim(([0], [-0.5 + 3j, -0.5 - 3j, -2], 4), result.t), 1e-6)
    assert_follows(result["ss.y[0]"], lsim(([1, 1, 5], [1, 1, 4]), result.t), 1e-6)


def test_coefficients_stay_tied_to_the_parameters_of_a_parent():
    class Lags(ac.Component):
        T = ac.Parameter("s", default=1)

        def build(self):
            self.tf = blocks.TransferFunction(a=[self.T, 1], u=1)
            self.zp = blocks.ZerosAndPoles(p=[-1 / self.T], k=1 / self.T, u=1)
            self.ss = blocks.StateSpace(A=-1 / self.T, B=1 / self.T, C=1, u=1)

    result = ac.simulate(Lags(), 1, parameters={"T": 0.2})
    for name in ("tf.y", "zp.y", "ss.y[0]"):
        assert_follows(result[name], 1 - np.exp(-5 * result.t))


def test_start_values():
    m = system(
        integrator=blocks.Integrator(u=1, y_start=2),
        lag=blocks.FirstOrder(T=1, u=0, y_start="20 degC"),
        swing=blocks.SecondOrder(w=2, D=0, u=0, y_start=1, yd_start=2),
        slope=blocks.Derivative(T=1, u=0, x_start=3),
        pi=blocks.PI(k=2, T=1, u=0, x_start=3),
        pid=blocks.PID(Td=1, Nd=1, u=0, xi_start=2, xd_start=1),
        tf=blocks.TransferFunction(b=[1, 5], a=[1, 3, 40], x_start=[1, 2], u=drive(2)),
    )
    result = ac.simulate(m, 2, rtol=1e-8)
    t, decay = result.t, np.exp(-result.t)
    expected = [2 + t, 293.15 * decay, np.cos(2 * t) + np.sin(2 * t), -3 * decay, 6, 2 - decay]
    for name, y in zip(["integrator", "lag", "swing", "slope", "pi", "pid"], expected, strict=True):
        assert_follows(result[f"{name}.y"], y, 1e-6)
    assert_follows(result["tf.y"], lsim(([1, 5], [1, 3, 40]), t, X0=[1, 2]), 1e-6)
    assert_follows(result["tf.x"][:, 0], [1, 2], 1e-12)


def settling():
    """Return blocks, the conditions of their steady starts, and their steady outputs."""
    return [
        (blocks.FirstOrder(k=2, T=1, u=3, y_start=1), {"der(y)": 0}, 6),
        (blocks.SecondOrder(k=2, w=1, D=0.1, u=3), {"yd": 0, "der(yd)": 0}, 6),
        (blocks.Derivative(u=3), {"y": 0}, 0),
        (blocks.TransferFunction(b=[1, 4], a=[1, 3, 2], u=3), {"der(x)": 0}, 6),
        (blocks.StateSpace(A=[[0, 1], [-2, -3]], B=[0, 1], C=[4, 1], u=3), {"der(x)": 0}, 6),
    ]


@pytest.mark.parametrize("initial", [None, "steady"])
def test_settled_starts(initial):
    cases = settling()
    for block, conditions, _ in [] if initial else cases:
        block.initial = conditions
    result = ac.simulate(system(block=[case[0] for case in cases]), 1, initial=initial)
    for block, _, y in cases:
        assert_follows(result[block.y], y, 1e-9)


def test_a_given_output_sets_the_state():
    m = system(
        pi=blocks.PI(k=2, T=1, u=1, initial={"y": 5}),
        pid=blocks.PID(k=2, Ti=1, u=1, initial={"y": 5, "D.y": 0}),
        integrator=blocks.Integrator(u=2, y_start=1, initial={"y": 5}),
    )
    result = ac.simulate(m, 1)
    for name in ("pi.y", "pid.y", "integrator.y"):
        assert_follows(result[name], 5 + 2 * result.t)


@pytest.mark.filterwarnings("error")
def test_a_controller_without_derivative_action_takes_a_step():
    model = ac.compile(blocks.PID(Ti=2, u=blocks.Step(start_time=1)))
    result = ac.simulate(model, 3, parameters={"Td": 0})
    assert_follows(result["y"], (result.t >= 1) * (1 + result.t) / 2)


def test_exact_derivatives():
    m = system(lag=blocks.FirstOrder(T=0.5, u=1), der=blocks.Der(u=blocks.Sine(f=1)))
    m.ideal = blocks.Derivative(k=3, T=0, u=m.lag.y)
    result = ac.simulate(m, 2)
    assert_follows(result["der.y"], 2 * np.pi * np.cos(2 * np.pi * result.t), 1e-12)
    assert_follows(result["ideal.y"], 6 * np.exp(-2 * result.t))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: blocks.TransferFunction(b=[1, 0], a=[1]), ["differentiate", "fast pole"]),
        (lambda: blocks.TransferFunction(b=[1]), ["needs a", "a=[1, 2]"]),
        (lambda: blocks.TransferFunction([1], [1, 2]), ["keywords only"]),
        (lambda: blocks.TransferFunction(a=[0, 0], u=1), ["all zero"]),
        (lambda: blocks.ZerosAndPoles(z=[1, 2], p=[-1]), ["more zeros than poles"]),
        (lambda: blocks.ZerosAndPoles(p=[-1 + 2j]), ["Add (-1-2j) to p"]),
        (lambda: blocks.StateSpace(A=A, B=B[:2], C=C), ["B of", "(3, 2)", "(2, 2)"]),
        (lambda: blocks.PI(T=0, u=1), ["T must be above 0"]),
        (lambda: blocks.PID(Ti=0, u=1), ["Ti must be above 0"]),
        (lambda: blocks.SecondOrder(w="5 Hz", D=1, u=1), ["Hz", "rad/s"]),
    ],
)
def test_bad_values_are_named(make, words):
    assert_names(message_of(lambda: ac.simulate(make(), 1)), *words)
