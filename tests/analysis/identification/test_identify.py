"""Black-box models, against systems that SciPy simulates."""

import pickle

import numpy as np
import pytest
from acausal.components import rotational as rot
from scipy import linalg, signal, stats

import acausal as ac

T = 0.02 * np.arange(1000)
U = np.repeat(np.random.default_rng(0).normal(size=100), 10)
NOISE = np.random.default_rng(1).normal(size=1000)


def response(zeros, poles, gain=1.0, u=U, t=T, held=False):
    return signal.lsim((zeros, poles, gain), u, t, interp=not held)[1]


def record(y, u=U, t=T, **options):
    return ac.Experiment(t, {"u": u}, {"y": y}, **options)


LAG = response([], [-1, -6], 12)


@pytest.mark.parametrize("method", ["linear", "previous"])
@pytest.mark.parametrize(
    ("zeros", "poles"),
    [
        ([], [0, -5]),
        ([], [0, 0]),
        ([], [-3, -3, -3]),
        ([2], [-0.01 + 9j, -0.01 - 9j]),
        ([-1, -9], [-2, -4]),
        ([-1], [-0.08, -4, -80]),
    ],
)
def test_exact_data_give_the_system(zeros, poles, method):
    y = response(zeros, poles, 2, held=method == "previous")
    test = record(y[55:] + 7, U[55:] + 3, T[55:], method=method)
    box = ac.identify(test, len(poles), zeros=len(zeros))
    s = 1j * np.geomspace(0.1, 50, 9)
    expected = signal.freqs_zpk(zeros, poles, 2, s.imag)[1]
    assert box.transfer_function()(s) == pytest.approx(expected, rel=1e-5)
    assert len(box.zeros()) == len(zeros)
    assert box.predict(test)["y"] == pytest.approx(y[55:] + 7, abs=1e-6)
    if poles[0] == 0:
        assert box.linear.u0 == pytest.approx([3])


@pytest.mark.parametrize("seed", range(8))
def test_random_systems_in_any_units_fit_at_least_as_well_as_the_truth(seed):
    random = np.random.default_rng(seed)
    m, p = random.integers(1, 3, 2)
    slow, swing, damping = 10 ** random.uniform([-0.7, 0.5, -2], [0.5, 1.7, -0.3])
    A = linalg.block_diag(-slow, swing * np.array([[-damping, 1], [-1, -damping]]))
    B, C = random.normal(size=(3, m)), random.normal(size=(p, 3))
    u = random.normal(size=(1000, m))
    y = signal.lsim((A, B, C, np.zeros((p, m))), u, T, X0=B[:, 0] / 9)[1].reshape(-1, p)
    noise = 0.02 * y.std(axis=0) * random.normal(size=y.shape)
    second, of_u, of_y = 10 ** random.uniform(-9, 9, 3)
    inputs = dict(zip("ab", of_u * (u.T + 4), strict=False))
    outputs = dict(zip("yz", of_y * (y + noise - 2).T, strict=False))
    box = ac.identify(ac.Experiment(T * second, inputs, outputs), 3)
    assert np.prod(list(box.rmse.values()) / (of_y * noise.std(axis=0))) < 1
    assert box.poles()[-1].imag * second == pytest.approx(-swing, rel=0.02)
    assert box.parameter_count == 3 * (m + p) + 3 + 2 * p


def test_uneven_times_gaps_and_several_records():
    fine, random = np.arange(8000) / 400, np.random.default_rng(2)
    tests = []
    for method in ("linear", "spline"):
        rows = np.r_[0, np.sort(random.choice(np.arange(1, 8000), 400, replace=False))]
        u = np.sin(fine[rows]) + np.sin(0.3 * fine[rows] ** 2)
        dense = ac.Table(fine[rows], u, method, "hold")(fine)
        y = response([], [-1, -6], 12, dense, fine)[rows]
        y[100:160] = np.nan
        tests.append(record(y[20:], u[20:], fine[rows][20:], method=method))
    box = ac.identify(tests, 2, zeros=0)
    assert box.poles() == pytest.approx([-1, -6], rel=1e-3)
    gaps = np.isnan(np.concatenate([each.measured["y"] for each in tests]))
    assert (np.isnan(box.residuals["y"]) == gaps).all()


@pytest.mark.parametrize("sigma", [None, np.where(T < 10, 0.01, 1.0)])
def test_the_criteria_use_the_full_likelihood(sigma):
    y = 1e3 * LAG + NOISE * (0.1 if sigma is None else sigma)
    y[::7] = np.nan
    box = ac.identify(record(y, sigma=sigma), 2, zeros=0)
    scale = box.rmse["y"] if sigma is None else sigma
    deviance = -2 * np.nansum(stats.norm.logpdf(box.residuals["y"], scale=scale))
    k = 3 + 1 + 2 + (sigma is None)
    assert box.aic == pytest.approx(deviance + 2 * k)
    assert box.bic == pytest.approx(deviance + k * np.log(np.isfinite(y).sum()))
    assert np.nanstd(box.residuals["y"][:500]) < (0.11 if sigma is None else 0.011)


def test_a_step_test_starts_at_rest():
    step = 1.0 * (T > 0)
    y = 5 + response([], [-1, -6], 12, step, held=True)
    test = record(y, step + 2, method="previous")
    with pytest.warns(ac.ModelWarning, match="at_rest"):
        ac.identify(test, 2, zeros=0)
    box = ac.identify(test, 2, zeros=0, at_rest=True)
    assert box.transfer_function().numerator == pytest.approx([12])
    planned = ac.Experiment(T, {"u": step + 3}, ["y"], method="previous")
    assert box.predict(planned)["y"] == pytest.approx(y + 2)


@pytest.mark.parametrize("size", [1e-9, 1e6])
def test_the_block_runs_in_a_system(size):
    test = record(size * (LAG + 5), U - U[0] + 1, units={"u": "V", "y": "m"})
    box = pickle.loads(pickle.dumps(ac.identify(test, 2)))
    m = ac.System("plant")
    m.box = box.block(u=3, initial={"der(x)": 0})
    settled = size * (5 + 2 * (2 + U[0]))
    assert ac.simulate(m, 1).final["box.y"] == pytest.approx(settled)
    m.box.u = ac.Table(T, U + 3 - U[0])
    expected = settled + size * response([], [-1, -6], 12, U - U[0])
    assert ac.simulate(m, T[-1], times=T)["box.y"] / size == pytest.approx(expected / size, 1e-4)


def test_objects_as_names_and_several_channels(tmp_path):
    a, b = rot.Inertia(J=1), rot.Inertia(J=1)
    other = response([], [-1], 1, NOISE) + U
    test = ac.Experiment(T, {"u": U, "v": NOISE}, {a.w: LAG, b.w: other})
    box = ac.identify(test, 3, feedthrough=True)
    assert box.transfer_function("v", b.w)(0) == pytest.approx(1)
    assert box.predict(test)[b.w] == pytest.approx(other, abs=1e-6)
    assert box.rmse[a.w] == box.rmse["w"] < 1e-8
    assert "order 3" in repr(box)
    box.plot(file=tmp_path / "box.png")
    m = ac.System("plant")
    m.box = box.block()
    result = ac.simulate(m, 30, inputs={"box.u[0]": 1, "box.u[1]": 2})
    assert result.final["box.y[1]"] == pytest.approx(3, rel=1e-4)


def test_doubtful_models_warn():
    with pytest.warns(ac.ModelWarning, match="did not converge"):
        box = ac.identify(record(LAG**2 + LAG), 2, max_evaluations=1)
    assert not box.converged
    with pytest.warns(ac.ModelWarning, match="unstable"):
        assert ac.identify(record(response([], [0.3])), 1).poles() == pytest.approx([0.3])
    with pytest.warns(ac.ModelWarning, match="too few frequencies"):
        ac.identify(record(np.cos(T) + 0.01 * NOISE, np.sin(T)), 2)
    with pytest.warns(ac.ModelWarning, match="integrator"):
        ac.identify(record(response([], [0])), 1).predict(record(LAG), at_rest=True)


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        (record(LAG), {"order": 0}, "whole number"),
        (record(LAG), {"zeros": 3}, "at most 2 zeros"),
        (record(LAG), {"outputs": "Y"}, "Did you mean 'y'"),
        (record(LAG, 1.0), {}, "u is constant"),
        (record(0 * LAG), {}, "y is constant"),
        (record(LAG, ac.Table(T, U)), {}, "as samples"),
        (record(LAG[:5], NOISE[:5], T[:5]), {}, "Lower the order"),
        (ac.Experiment(T, {"u": U}, ["y"]), {}, "only names"),
        ([record(LAG, units={"y": unit}) for unit in "mV"], {}, "y is in V"),
    ],
)
def test_bad_input(test, options, message):
    with pytest.raises(ac.AcausalError, match=message):
        ac.identify(test, **{"order": 2} | options)


def test_the_cascaded_tanks(reference):
    file = reference / "measured" / "dynamic" / "cascaded_tanks.csv"
    data, t = np.genfromtxt(file, delimiter=",", names=True), 4.0 * np.arange(1024)
    box = ac.identify(record(data["yEst"], data["uEst"], t, method="previous"), 2)
    y = box.predict(record(data["yVal"], data["uVal"], t, method="previous"))["y"]
    assert np.sqrt(np.mean((y - data["yVal"]) ** 2)) == pytest.approx(0.59, abs=0.01)
