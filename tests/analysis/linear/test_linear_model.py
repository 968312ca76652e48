"""Linear models given by their matrices, against closed forms and python-control."""

import pickle
import sys

import control
import numpy as np
import pytest
from helpers import assert_names, message_of
from numpy.testing import assert_allclose
from scipy import io, linalg, signal

import acausal as ac
from acausal.analysis.dynamics.poles import compute_poles, judge_stability

pytestmark = pytest.mark.quick


def linear(A, B, C, D=None, **options):
    A = np.array(A, float)
    B, C = np.reshape(B, (len(A), -1)), np.reshape(C, (-1, len(A)))
    n, m, p = len(A), B.shape[1], len(C)
    sizes = {"states": ("x", n), "inputs": ("u", m), "outputs": ("y", p)}
    names = {key: [f"part.{s}[{k}]" for k in range(count)] for key, (s, count) in sizes.items()}
    point = {"x0": np.zeros(n), "u0": np.zeros(m), "y0": np.zeros(p), "units": {}}
    return ac.LinearModel(A, B, C, np.zeros((p, m)) if D is None else D, **names | point | options)


def motor():
    """With the shaft's angle, which the speed does not see."""
    units = {"coil.i": "A", "rotor.w": "rad/s", "rotor.phi": "rad", "supply.v": "V"}
    return linear(
        [[-1000, -50, 0], [5, -10, 0], [0, 1, 0]], [1000, 0, 0], [0, 1, 0],
        states=list(units)[:3], inputs=["supply.v"], outputs=["rotor.w"], units=units,
        title="motor",
    )  # fmt: skip


def geared_shaft(J1=0.013, J2=0.7, k=3e4, d=0.37, ratio=3.7):
    """A and B in absolute angles and speeds, so that rounding splits the double zero."""
    twist = np.array([1 / ratio, -1])
    coupling = -np.outer(twist / [J1, J2], twist)
    A = np.block([[np.zeros((2, 2)), np.eye(2)], [k * coupling, d * coupling]])
    return A, np.array([0, 0, 1 / J1, 0])


def ladder(n, rate=1e6):
    A = rate * (np.eye(n, k=1) + np.eye(n, k=-1) - 2 * np.eye(n))
    A[-1, -1] = -rate
    return linear(A, rate * np.eye(n)[0], np.eye(n)[-1])


def in_other_units(A, B, C, rng):
    scales = 10 ** rng.uniform(-7, 7, len(A))
    return A * scales / scales[:, None], B / scales[:, None], C * scales


def assert_same_roots(found, expected, rtol=1e-7):
    assert len(found) == len(expected), (found, expected)
    for one, other in ((found, expected), (expected, found)):
        for root in one:
            assert abs(np.array(other) - root).min() <= rtol * abs(root), (found, expected)


def test_the_unseen_angle_is_a_pole_but_not_in_the_transfer_function():
    lin = motor()
    assert_allclose(lin.poles(), [0, *np.roots([1, 1010, 10250])[::-1]], rtol=1e-13)
    G = lin.transfer_function()
    assert_allclose(G.numerator, [5000], rtol=1e-14)
    assert_allclose(G.denominator, [1, 1010, 10250], rtol=1e-14)
    assert_allclose(lin.frequency_response([0, 3]).values, G(2j * np.pi * np.array([0, 3])))
    assert_names(repr(G), "s^2 + 1010 s + 10250", "0.487805 (rad/s)/V")
    assert_names(repr(pickle.loads(pickle.dumps(lin))), "motor", "0 rad/s", "marginal", "-1000")


def test_modes_have_frequency_and_damping():
    (mode,) = linear([[0, 1], [-25, -3]], [0, 1], [1, 0]).modes()
    assert_allclose([mode.natural_frequency, mode.damping, mode.time_constant], [5, 0.3, 2 / 3])


@pytest.mark.parametrize("seed", range(40))
def test_free_shafts_are_marginal_and_their_twist_is_of_second_order(seed):
    rng = np.random.default_rng(seed)
    J1, J2, k, ratio = 10 ** rng.uniform([-5, -3, 1, 0], [0, 2, 8, 2])
    d = seed % 2 * 1e-4 * k
    A, B = geared_shaft(J1, J2, k, d, ratio)
    assert np.count_nonzero(compute_poles(A)) == 2
    assert judge_stability(compute_poles(A)) == "marginal"
    lin = linear(A, B, [[1 / ratio, -1, 0, 0], [0, 0, 0, 1]])
    G, mobility = lin.transfer_function(output=0), 1 / (J1 * ratio**2) + 1 / J2
    assert_allclose(G.numerator, [1 / (J1 * ratio)], rtol=1e-9)
    assert_allclose(G.denominator, [1, d * mobility, k * mobility], rtol=1e-9)
    assert_same_roots(lin.zeros(output=1), [-k / d] if d else [])
    assert len(lin.zeros()) == 0
    assert_allclose(lin.frequency_response(0).values[:, 0, 0], [G(0), np.inf])


@pytest.mark.parametrize(
    ("A", "expected"),
    [
        (np.zeros((0, 0)), "stable"),
        ([[0, 1], [-1, -2]], "stable"),
        ([[0, 1, 0], [0, 0, 1], [-1, -3, -3]], "stable"),
        ([[-1e9, 1e9], [1e9, -1e9 - 2e-4]], "stable"),
        ([[-1e9, 1e9], [1e9, -1e9 + 2e-4]], "unstable"),
        ([[-1e9 / 3, 1e9 / 3], [1e9 / 7, -1e9 / 7]], "marginal"),
        ([[0, 1, 0], [1, 0, 1], [0, -1, -1e9]], "unstable"),
        ([[0, 1], [-1e12, -1e-2]], "stable"),
        ([[-1e-3, 1e12], [-1e-9, 0]], "stable"),
        ([[0, 1], [-1, 1e-7]], "unstable"),
        ([[0, 1, 0, 0], [1e-16, 0, 3, 0], [0, 0, 0, 1], [0, 0, -9, -1]], "marginal"),
    ],
)
def test_verdict(A, expected):
    assert judge_stability(compute_poles(A)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_undamped_chains_lie_on_the_axis(seed):
    rng = np.random.default_rng(seed)
    stretch = np.eye(8) - np.eye(8, k=-1)
    K = stretch.T * 10 ** rng.uniform(0, 7, 8) @ stretch / 10 ** rng.uniform(-3, 2, (8, 1))
    poles = compute_poles(np.block([[0 * K, np.eye(8)], [-K, 0 * K]]))
    assert not poles.real.any() and poles.imag.all()


@pytest.mark.parametrize("seed", range(60))
def test_chosen_zeros_are_found_in_any_units(seed):
    rng = np.random.default_rng(seed)
    poles = -(10 ** rng.uniform(-3, 7, rng.integers(2, 7)))
    zeros = rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 6, rng.integers(min(3, len(poles))))
    series = control.ss([], [], [], 2.5)
    for k, pole in enumerate(poles):
        series *= control.ss(pole, 1, *((pole - zeros[k], 1) if k < len(zeros) else (1, 0)))
    G = linear(*in_other_units(series.A, series.B, series.C, rng)).transfer_function()
    assert_same_roots(G.zeros, zeros, 1e-6)
    assert_same_roots(G.poles, poles)
    assert G.gain == pytest.approx(2.5)


@pytest.mark.parametrize("seed", range(40))
def test_hidden_modes_of_dense_models_are_no_zeros(seed):
    rng = np.random.default_rng(seed)
    width = 1 + seed % 3
    A, B, C = rng.normal(size=(5, 5)), rng.normal(size=(5, width)), rng.normal(size=(width, 5))
    pencil = np.block([[A, B], [C, np.zeros((width, width))]])
    expected = linalg.eigvals(pencil, np.diag([1.0] * 5 + [0] * width))
    A = linalg.block_diag(A, [[-1, 2], [-2, -1]], -0.7)
    A[5:7, :5], A[:5, 7] = rng.normal(size=(2, 5)), rng.normal(size=5)
    B = np.vstack([B, rng.normal(size=(2, width)), np.zeros(width)])
    C = np.hstack([C, np.zeros((width, 2)), rng.normal(size=(width, 1))])
    Q = np.linalg.qr(rng.normal(size=(8, 8)))[0]
    lin = linear(*in_other_units(Q.T @ A @ Q, Q.T @ B, C @ Q, rng))
    assert_same_roots(lin.zeros(), expected[abs(expected) < 1e8])


def test_a_zero_may_share_its_place_with_a_pole_of_another_channel():
    lin = linear(np.diag([-1, -2]), np.eye(2), np.diag([1, -1]), np.diag([0, 1]))
    assert_same_roots(lin.zeros(), [-1])


def test_outputs_have_only_their_common_zeros():
    A, B, C, D = signal.tf2ss([np.poly([-2, -5]), np.poly([-2, -7])], np.poly([-1, -3, -4]))
    assert_same_roots(linear(A, B, C, D).zeros(), [-2])
    assert_same_roots(linear(A.T, C.T, B.T, D.T).zeros(), [-2])


def test_residues_of_rounding_make_no_huge_zeros():
    G = linear([[0, 1], [-4, -1]], [3e-17, 1], [1, 2e-17], [[1e-17]]).transfer_function()
    assert_allclose(G.numerator, [1])


def test_zeros_far_beyond_the_poles_are_kept():
    """Each damped spring between the two ends of a chain gives a zero at -k/d."""
    stretch = np.eye(5) - np.eye(5, k=-1)
    K = stretch.T @ stretch
    lin = linear(np.block([[0 * K, np.eye(5)], [-K, -1e-5 * K]]), np.eye(10)[5], np.eye(10)[4])
    assert_allclose(np.poly(lin.zeros() / 1e5), [1, 4, 6, 4, 1], rtol=1e-9)


def test_a_balanced_bridge_has_no_response():
    G = linear(np.diag([-3, -3]), [0.1 * 3, 0.3], [1, -1]).transfer_function()
    assert (list(G.numerator), list(G.denominator), G(2j)) == ([0], [1], 0)


def test_many_states():
    lin = ladder(300)
    assert len(repr(lin)) < 2000
    G = lin.transfer_function()
    assert (len(G.zeros), len(G.poles)) == (0, 300)
    assert_names(message_of(lambda: G.numerator), "order 300", "frequency response")
    hertz = np.array([1, 1e2, 1e4])
    decay = np.arccosh(1 + 1j * np.pi * hertz / 1e6)
    exact = np.cosh(decay / 2) / np.cosh(300.5 * decay)
    assert_allclose(lin.frequency_response(hertz).values, exact, rtol=1e-8)


def test_responses_and_exports_agree_with_python_control():
    rng = np.random.default_rng(1)
    lin = linear(
        *(rng.normal(size=shape) for shape in [(4, 4), (4, 2), (3, 4), (3, 2)]), title="a.b"
    )
    H, exported = lin.frequency_response(["0.1 Hz", 2, "1 kHz"]), lin.to_control()
    assert_allclose(H.values, exported(2j * np.pi * np.array([0.1, 2, 1000])))
    assert_allclose(H["part.y[2]", "part.u[0]"].values, H.values[2, 0])
    assert exported.input_labels == ["part_u_0", "part_u_1"]
    assert_allclose(lin.to_scipy().B, lin.B)


def test_phase_is_unwrapped_in_any_order_of_frequencies():
    hertz = np.random.default_rng(0).permutation(np.geomspace(0.001, 100, 80))
    H = linear(np.eye(5, k=-1) - np.eye(5), np.eye(5)[0], np.eye(5)[4]).frequency_response(hertz)
    assert_allclose(H.phase, -5 * np.arctan(2 * np.pi * hertz))
    assert_allclose(H.decibels, -50 * np.log10(1 + (2 * np.pi * hertz) ** 2))


def test_reports_give_peak_and_band():
    w = 2 * np.pi * 100
    assert "up to 100 Hz" in repr(linear([[-w]], [w], [1]).frequency_response())
    assert "from 100 Hz" in repr(linear([[-w]], [w], [-1], [[1]]).frequency_response())
    band = linear([[-w / 10, -w], [w, 0]], [w / 10, 0], [1, 0]).frequency_response()
    assert_names(repr(band), "1 near 100 Hz", "95.1 to 105 Hz")
    assert "3 dB" not in repr(linear([[0]], [1], [1]).frequency_response())


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_save(tmp_path, suffix):
    file = tmp_path / f"motor{suffix}"
    motor().save(file)
    found = dict(np.load(file)) if suffix == ".npz" else io.loadmat(file, squeeze_me=True)
    assert_allclose(found["A"], motor().A)
    assert list(found["state_units"]) == ["A", "rad/s", "rad"]
    assert found["acausal_linear_format"] == 1


def test_plots(tmp_path):
    import matplotlib.pyplot as plt

    lin = motor()
    gain = lin.plot_bode(hertz=[0, 1, 10]).axes[0].lines[0].get_ydata()
    assert_allclose(gain, lin.frequency_response([1, 10]).decibels)
    assert_allclose(
        lin.plot(file=tmp_path / "a.png").axes[0].lines[0].get_xdata(), lin.poles().real
    )
    assert (tmp_path / "a.png").stat().st_size > 5000
    plt.close("all")


def test_a_gain_without_states_and_states_without_channels():
    empty = {"x0": [], "u0": [0], "y0": [0], "units": {}}
    gain = ac.LinearModel([], [], [], [[2]], states=[], inputs=["u"], outputs=["y"], **empty)
    assert list(gain.transfer_function().numerator) == [2]
    assert list(gain.frequency_response([0, 1]).values) == [2, 2]
    assert gain.to_control().dcgain() == gain.to_scipy().D == 2
    assert "0 states" in repr(gain)
    free = ac.LinearModel(
        [[-1]], [], [], [], states=["x"], inputs=[], outputs=[], **empty | {"x0": [0]}
    )
    assert "stable" in repr(free)
    assert_names(message_of(free.zeros), "no input", "inputs=")


def test_bad_requests(monkeypatch, tmp_path):
    lin, two = motor(), linear([[-1]], [1, 2], [1])
    assert_names(message_of(two.transfer_function), "input=", "part.u[1]")
    assert_names(message_of(lambda: lin.zeros(output="rotor.W")), "Did you mean 'rotor.w'")
    assert_names(message_of(lambda: lin.frequency_response("5 rad/s")), "2π")
    for hertz in ([], [-1], [np.nan], [[1, 2]], [1j]):
        assert_names(message_of(lambda h=hertz: lin.frequency_response(h)), "frequencies")
    assert_names(message_of(lambda: lin.frequency_response(1)[0]), "H[output, input]")
    assert_names(message_of(lambda: lin.save(tmp_path / "a.csv"), ac.DataError), ".npz")
    assert_names(message_of(lambda: linear([[np.inf]], [1], [1])), "part.x[0]", "not finite")
    monkeypatch.setitem(sys.modules, "control", None)
    assert_names(message_of(lin.to_control, ac.AcausalError), "acausal[control]")


def test_the_export_stays_continuous_whatever_python_control_defaults_to(monkeypatch):
    monkeypatch.setitem(control.config.defaults, "control.default_dt", True)
    lag = linear([[-2]], [2], [1]).to_control()
    assert lag.isctime(strict=True)
    assert lag.dcgain() == pytest.approx(1)
