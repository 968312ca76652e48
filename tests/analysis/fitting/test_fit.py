"""Fits to synthetic data, against closed forms and the values that made the data."""

import pickle
import warnings

import numpy as np
import pytest
import workloads
from acausal.components import blocks
from acausal.components import electrical as el
from acausal.components import thermal as th
from helpers import assert_follows, assert_names, circuit, dae, message_of, rc, system
from numpy.testing import assert_allclose
from pytest import approx
from scipy.optimize import curve_fit
from scipy.signal import lfilter

import acausal as ac
from acausal import der

T = np.linspace(0, 2400, 241)


def controller():
    return system(
        "loss.port case.port sink.port_a", "sink.port_b air.port",
        loss=th.HeatSource(Q_flow=0), case=th.HeatCapacitor(C=100, initial={"T": "25 degC"}),
        sink=th.ThermalResistor(R=1), air=th.TemperatureSource(T="25 degC"),
    )  # fmt: skip


def warming(t, R=3, C=160, power=20, first=298.15):
    return 298.15 + power * R + (first - 298.15 - power * R) * np.exp(-t / (R * C))


def heated(power=20, noise=0.2, seed=0, R=3, first=298.15, **options):
    values = warming(T, R, 160, power, first) + np.random.default_rng(seed).normal(0, noise, len(T))
    return ac.Experiment(T, {"loss.Q_flow": power}, {"case.T": values}, **options)


def gain():
    return dae(lambda s: [s.y == s.a * s.x + s.b], y=0, x=ac.Input(default=0),
               a=ac.Parameter(default=1), b=ac.Parameter(default=0))  # fmt: skip


BOTH = {"sink.R": 1, "case.C": 100}


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_gain_is_that_of_the_normal_equations(is_weighted):
    random = np.random.default_rng(1)
    x, sigma = random.normal(size=60), random.uniform(0.05, 0.5, 60) if is_weighted else 0.2
    y, w = 2.5 * x + random.normal(0, sigma, 60), np.ones(60) / sigma**2
    test = ac.Experiment(np.arange(60), {"x": x}, {"y": y}, sigma=sigma if is_weighted else None)
    fit = ac.fit(gain(), [test], {"a": 1})
    a = (w * y) @ x / ((w * x) @ x)
    variance = 1 if is_weighted else (w * (y - a * x) ** 2).sum() / 59
    assert fit.parameters == {"a": approx(a, rel=1e-10)}
    assert fit.std["a"] == approx(np.sqrt(variance / ((w * x) @ x)), rel=1e-8)
    assert_allclose(fit.residuals["y"], y - a * x, atol=1e-9)
    spread = sigma if is_weighted else np.sqrt(np.mean((y - a * x) ** 2))
    deviance = np.sum(((y - a * x) / spread) ** 2 + np.log(2 * np.pi * spread**2))
    count = 1 if is_weighted else 2
    assert [fit.aic, fit.bic] == approx([deviance + 2 * count, deviance + count * np.log(60)])


def test_the_controller_from_exact_data():
    fit = ac.fit(controller(), heated(noise=0), BOTH)
    assert fit.parameters == approx({"sink.R": 3, "case.C": 160}, rel=1e-6)
    assert (fit.converged, fit.unidentifiable, fit.findings) == (True, [], [])


def test_estimates_and_covariance_are_those_of_the_closed_form():
    m, test = controller(), heated()
    fit = ac.fit(m, test, {m.sink.R: "1 K/W", m.case.C: (100, 10, "1 kJ/K")})
    values, covariance = curve_fit(
        lambda t, R, C: warming(t, R, C), T, test.measured["case.T"], [1, 100]
    )
    assert [fit.parameters[m.sink.R], fit.parameters["case.C"]] == approx(values, rel=1e-6)
    assert_allclose(fit.covariance, covariance, rtol=1e-3)
    assert fit.correlation["sink.R", "case.C"] == fit.correlation[0, 1]
    assert_names(repr(fit), "converged", "sink.R", "K/W", "±", "RMSE", "no pattern")
    copy = pickle.loads(pickle.dumps(fit))
    assert (copy.parameters, repr(copy)) == (fit.parameters, repr(fit))


@pytest.mark.parametrize("guesses", [(1, 1e-9, 1e-4), (1e4, 1e-6, 1e-3), (3, 1e-7, 0.1)])
def test_parameters_of_very_different_sizes(guesses):
    m = circuit(
        source=(el.VoltageSource(v=1), 1, 0), r=(el.Resistor(R=200), 1, 2),
        coil=(el.Inductor(L=1e-4), 2, 3), c=(el.Capacitor(C=3e-8), 3, 0),
    )  # fmt: skip
    run = ac.simulate(m, 3e-5, times=150, rtol=1e-10)
    test = ac.Experiment(run.t, measured={name: run[name] for name in ("c.v", "coil.i")})
    fit = ac.fit(m, test, dict(zip(["r.R", "c.C", "coil.L"], guesses, strict=True)))
    assert list(fit.parameters.values()) == approx([200, 3e-8, 1e-4], rel=1e-5)


def test_each_output_is_weighed_by_its_own_noise():
    m, random = workloads.motor(), np.random.default_rng(2)
    run, noise = ac.simulate(m, 600, times=300), {"load.w": 0.002, "copper.T": 0.5}
    measured = {name: run[name] + random.normal(0, size, 300) for name, size in noise.items()}
    estimate = {"winding.R": 1, "cooling.R": 1, "copper.C": 50}
    fit = ac.fit(m, ac.Experiment(run.t, measured=measured), estimate)
    told = ac.fit(m, ac.Experiment(run.t, measured=measured, sigma=noise), estimate)
    assert fit.sigma == approx(noise, rel=0.1)
    assert fit.std == approx(told.std, rel=0.1)
    for name, truth in zip(estimate, (0.5, 2, 150), strict=True):
        assert fit.parameters[name] == approx(truth, abs=3 * fit.std[name])


def test_experiments_have_their_own_conditions_and_unknowns():
    tests = [
        heated(first=330, estimate={"initial(case.T)": "30 degC"}),
        heated(10, seed=1, first=280, estimate=["initial(case.T)"]),
        heated(5, seed=2, first=310, initial={"case.T": 310}),
    ]
    fit = ac.fit(controller(), tests, BOTH, initial={"case.T": 200})
    assert fit.parameters == approx({"sink.R": 3, "case.C": 160}, rel=3e-3)
    assert [own.get("initial(case.T)") for own in fit.own_parameters] == [
        approx(330, abs=0.2),
        approx(280, abs=0.2),
        None,
    ]
    assert (len(fit.residuals["case.T"]), len(fit.residuals[1]["case.T"])) == (3 * 241, 241)
    assert len(fit.plot().axes) == 6


def test_gaps_are_skipped_or_bridged():
    values, power = warming(T), np.full(len(T), 20.0)
    values[30:90], power[100:104] = np.nan, np.nan
    with pytest.warns(ac.ModelWarning, match="loss.Q_flow has gaps: 4 samples"):
        test = ac.Experiment(T, {"loss.Q_flow": power}, {"case.T": values})
    fit = ac.fit(controller(), test, BOTH)
    assert fit.parameters == approx({"sink.R": 3, "case.C": 160}, rel=1e-6)
    assert np.isnan(fit.residuals["case.T"]).sum() == 60


def test_a_held_input_from_a_late_start():
    t, u = 100 + 0.1 * np.arange(80), np.random.default_rng(3).choice([0.0, 1.0], 80)
    y = lfilter([0, 1 - np.exp(-0.2)], [1, -np.exp(-0.2)], u)
    test = ac.Experiment(t, {"source.v": u}, {"c.v": y}, method="previous")
    assert ac.fit(rc(), test, ["c.C"]).parameters["c.C"] == approx(0.5, rel=1e-6)


def test_a_parameter_of_the_block_that_an_experiment_applies():
    t = np.linspace(0, 5, 50)
    test = ac.Experiment(
        t,
        {"source.v": blocks.Step(start_time=1)},
        {"c.v": 2 * (1 - np.exp(-np.maximum(t - 1.23, 0)))},
    )
    fit = ac.fit(rc(), test, ["source.v.height", "source.v.start_time"])
    assert list(fit.parameters.values()) == approx([2, 1.23], rel=1e-6)


@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy"])
def test_a_robust_loss_ignores_outliers(loss):
    values = heated().measured["case.T"].copy()
    values[100::12] += 40
    test = ac.Experiment(T, {"loss.Q_flow": 20}, {"case.T": values})
    fit, clean = ac.fit(controller(), test, BOTH, loss=loss), ac.fit(controller(), heated(), BOTH)
    assert fit.parameters == approx(clean.parameters, rel=1e-3)
    assert fit.std == approx(clean.std, rel=0.4)
    assert ac.fit(controller(), test, BOTH).parameters["sink.R"] > 3.1


def test_several_starts_leave_a_local_minimum():
    m = dae(
        lambda s: [der(s.x) == s.v, der(s.v) == -(s.w**2) * s.x],
        x=1,
        v=0,
        w=ac.Parameter(default=1),
    )
    t = np.linspace(0, 6, 100)
    test = ac.Experiment(t, measured={"x": np.cos(7 * t)})
    assert ac.fit(m, test, {"w": (2, 1, 10)}).rmse["x"] > 0.5
    fit = ac.fit(m, test, {"w": (2, 1, 10)}, starts=10)
    assert fit.parameters["w"] == approx(7)
    assert "of 10 starts" in repr(fit)


def test_a_trial_that_fails_only_shortens_the_step():
    m = dae(lambda s: [der(s.x) == s.k * s.x**2], x=1, k=ac.Parameter(default=0))
    t = np.linspace(0, 1, 30)
    test = ac.Experiment(t, measured={"x": 1 / (1 - 0.95 * t)})
    assert ac.fit(m, test, {"k": 0.4}).parameters["k"] == approx(0.95)
    message = message_of(lambda: ac.fit(m, test, {"k": 2}), ac.SimulationError)
    assert_names(message, "cannot set out from its guesses", "blows up")


def test_a_bound_holds_and_is_pointed_out():
    with pytest.warns(ac.ModelWarning, match="bound of sink.R"):
        fit = ac.fit(controller(), heated(), {"sink.R": (1, 0, 2.9), "case.C": 100})
    alone = ac.fit(controller(), heated(), {"case.C": 100}, parameters={"sink.R": 2.9})
    assert fit.parameters == approx({"sink.R": 2.9, **alone.parameters}, rel=1e-4)
    assert fit.converged


def test_what_the_data_cannot_determine_is_named():
    m, t = rc(), np.linspace(0, 3, 100)
    values = 2 * (1 - np.exp(-t / 0.5)) + np.random.default_rng(0).normal(0, 0.01, 100)
    test = ac.Experiment(t, measured={"c.v": values})
    with pytest.warns(ac.ModelWarning, match=r"r.R \+1 % with c.C -1 % changes nothing") as told:
        fit = ac.fit(m, test, ["r.R", "c.C", "source.v", "r.T_ref"])
    assert "r.T_ref: no effect" in str(told[0].message)
    assert fit.unidentifiable == ["r.R", "c.C", "r.T_ref"]
    assert fit.correlation["r.R", "c.C"] == approx(-1)
    reduced = ac.fit(m, test, ["c.C", "source.v"])
    assert fit.parameters["r.R"] * fit.parameters["c.C"] == approx(
        reduced.parameters["c.C"], rel=1e-4
    )
    assert [fit.std["r.R"], fit.std["source.v"]] == [
        np.inf,
        approx(reduced.std["source.v"], rel=1e-3),
    ]
    assert fit.aic == approx(reduced.aic)
    assert "r.R" in message_of(lambda: ac.propagate(m, 1, fit))


def test_an_effect_that_drowns_in_the_noise():
    m = workloads.motor()
    run = ac.simulate(m, 600, times=100)
    speed = run["load.w"] + np.random.default_rng(0).normal(0, 0.05, 100)
    with pytest.warns(ac.ModelWarning, match="coil.L"):
        fit = ac.fit(
            m,
            ac.Experiment(run.t, measured={"load.w": speed}),
            {"winding.R": 1, "coil.L": (1e-3, 1e-4, 1e-2)},
        )
    assert fit.unidentifiable == ["coil.L"]
    assert fit.parameters["winding.R"] == approx(0.5, rel=0.01)


@pytest.mark.parametrize("method", ["linear", "spline"])
def test_the_values_of_a_table(method):
    volts, truth = [0, 1, 2, 3, 9], [0, 0.5, 2, 4.5, 30]
    m = circuit(
        source=(el.CurrentSource(i=0), 0, 1), c=(el.Capacitor(C=1), 1, 0),
        load=(el.TableResistor(i_of_v=ac.Table(volts, volts, method)), 1, 0),
    )  # fmt: skip
    t = np.linspace(0, 6, 60)
    drive = ac.Table([0, 6], [0.2, 3])
    made = {"load.i_of_v": ac.Table(volts, truth, method)}
    run = ac.simulate(m, 6, times=t, inputs={"source.i": drive}, parameters=made, rtol=1e-10)
    test = ac.Experiment(t, {"source.i": drive}, {"c.v": run["c.v"]})
    with warnings.catch_warnings(action="ignore", category=ac.ModelWarning):
        fit = ac.fit(m, test, ["load.i_of_v"])
    assert_allclose(fit.parameters["load.i_of_v"].values[:3], truth[:3], atol=1e-4)
    assert ("load.i_of_v[4]" in fit.unidentifiable) == (method == "linear")
    assert_follows(
        ac.simulate(m, 6, times=t, inputs={"source.i": drive}, parameters=fit.parameters)["c.v"],
        run["c.v"],
    )


@pytest.mark.parametrize(("memory", "white"), [(0, 0), (0.8, 0), (0.9, 2)])
def test_the_intervals_cover_the_truth(memory, white):
    """Of 300 intervals, 95 % ± 1.3 % are expected to."""
    m, random, covered = ac.compile(controller()), np.random.default_rng(4), []
    for _ in range(150):
        noise = lfilter([1], [1, -memory], random.normal(size=2 * len(T)))[len(T) :]
        values = warming(T) + 0.1 * (noise + white * random.normal(size=len(T)))
        fit = ac.fit(
            m,
            ac.Experiment(T, {"loss.Q_flow": 20}, {"case.T": values}),
            {"sink.R": 2.9, "case.C": 150},
        )
        for name, truth in (("sink.R", 3), ("case.C", 160)):
            covered.append(fit.interval(name)[0] < truth < fit.interval(name)[1])
    assert 0.91 < np.mean(covered) < 0.99


def test_a_sigma_that_is_too_small_is_not_believed():
    fit = ac.fit(controller(), heated(sigma="0.02 degC"), BOTH)
    assert fit.std == approx(ac.fit(controller(), heated(), BOTH).std)
    assert "times its sigma" in repr(fit)


def test_prediction_bands_follow_the_covariance():
    m, fit = controller(), ac.fit(controller(), heated(), BOTH)
    u = ac.propagate(m, 2400, fit, outputs=["case.T"], inputs={"loss.Q_flow": 15}, times=T)
    values = np.array(list(fit.parameters.values()))
    slopes = (
        np.array(
            [
                warming(T, *(values + h), 15) - warming(T, *(values - h), 15)
                for h in 1e-4 * np.eye(2)
            ]
        )
        / 2e-4
    )
    assert_follows(
        u.std["case.T"], np.sqrt(np.einsum("it,ij,jt->t", slopes, fit.covariance, slopes)), 1e-3
    )


def test_a_fit_that_does_not_converge_says_so():
    with pytest.warns(ac.ModelWarning, match="did not converge.*max_iterations"):
        fit = ac.fit(controller(), heated(), {"sink.R": 0.01, "case.C": 1e4}, max_iterations=2)
    assert not fit.converged
    assert "NOT CONVERGED" in repr(fit)


@pytest.mark.parametrize(
    ("estimate", "options", "words"),
    [
        ({"sink.RR": 1}, {}, ["estimate=", "sink.RR", "sink.R'"]),
        ({"case.T": 300}, {}, ["initial(case.T)"]),
        ({"sink.R": (5, 0, 2)}, {}, ["sink.R", "outside its bounds", "0 to 2"]),
        ({"case.C": -1}, {}, ["case.C", "outside its bounds"]),
        ({"sink.R": "3 V"}, {}, ["sink.R", "K/W"]),
        ({"sink.R": np.nan}, {}, ["sink.R", "finite"]),
        ({"loss.Q_flow": 5}, {}, ["loss.Q_flow", "also in the fit's estimate="]),
        ({}, {}, ["names nothing"]),
        (BOTH, {"loss": "hubert"}, ["huber'"]),
        (BOTH, {"starts": 0}, ["starts="]),
    ],
)
def test_bad_arguments_are_explained(estimate, options, words):
    assert_names(message_of(lambda: ac.fit(controller(), heated(), estimate, **options)), *words)


def test_a_planned_test_is_judged_before_it_is_made():
    m = controller()
    plan = ac.Experiment(T, {"loss.Q_flow": 20}, ["case.T"], sigma=0.2)
    expected = ac.excitation(m, plan, {"sink.R": 3, "case.C": 160})
    assert expected.std == approx(ac.fit(m, heated(sigma=0.2), BOTH).std, rel=0.01)
    assert (expected.unidentifiable, len(expected.plot().axes)) == ([], 1)
    settled = ac.Experiment(T, {"loss.Q_flow": 20}, ["case.T"], initial="steady")
    poor = ac.excitation(m, settled, ["sink.R", "case.C"])
    assert poor.unidentifiable == ["case.C"]
    assert_names(repr(poor), "cannot determine", "case.C", "assumes a noise")
    assert "only names" in message_of(lambda: ac.fit(m, plan, BOTH), ac.DataError)


def test_an_output_that_is_matched_exactly_does_not_end_the_search():
    measured = {"case.T": heated().measured["case.T"], "air.port.T": np.full(len(T), 298.15)}
    fit = ac.fit(controller(), ac.Experiment(T, {"loss.Q_flow": 20}, measured), BOTH)
    assert fit.parameters == approx(ac.fit(controller(), heated(), BOTH).parameters, rel=1e-4)


@pytest.mark.parametrize("loss", ["huber", "cauchy"])
def test_a_quantised_record_that_mostly_rests(loss):
    t, m = np.linspace(0, 20, 401), blocks.FirstOrder(T=0.3, u=blocks.Step(start_time=12))
    y = np.round(2 * (1 - np.exp(-np.maximum(t - 12, 0) / 1.5)), 2)
    fit = ac.fit(m, ac.Experiment(t, measured={"y": y}), ["k", "T"], loss=loss)
    assert fit.parameters == approx({"k": 2, "T": 1.5}, rel=2e-3)
    assert 1e-4 < fit.std["T"] < 1e-2


def test_an_experiment_keeps_its_own_values_against_shared_unknowns():
    own = {"initial": {"case.T": 330}, "parameters": {"sink.*R": 2}}
    tests = [heated(noise=0, first=310), heated(noise=0, R=2, first=330, **own)]
    fit = ac.fit(controller(), tests, BOTH | {"initial(case.T)": 300})
    assert list(fit.parameters.values()) == approx([3, 160, 310])
    start = {"case.T": 280}
    run = ac.simulate(controller(), 1, parameters=fit.parameters, initial=start)
    band = ac.propagate(controller(), 1, fit, outputs="case.T", initial=start)
    assert (run["case.T"][0], band.mean["case.T"][0]) == (280, 280)


def test_records_with_different_noise():
    noisy = {"noise": 1, "first": 320, "estimate": ["initial(case.T)"]}
    tests = [heated(noise=0.02, seed=k) for k in range(8)] + [heated(seed=9, **noisy)]
    fit = ac.fit(controller(), tests, BOTH)
    expected = 1 / np.linalg.norm(np.exp(-T / 480))
    assert fit.own_std[8]["initial(case.T)"] == approx(expected, rel=0.3)


def test_a_parameter_without_a_value_and_a_guess_of_next_to_nothing():
    t = np.linspace(0, 3, 30)
    m = circuit(
        source=(el.VoltageSource(), 1, 0), r=(el.Resistor(), 1, 2), c=(el.Capacitor(C=1), 2, 0)
    )
    test = ac.Experiment(t, measured={"c.v": 2 * (1 - np.exp(-t / 0.5))})
    fit = ac.fit(m, test, {"r.R": 1, "source.v": 1e-13})
    assert fit.parameters == approx({"r.R": 0.5, "source.v": 2})
    assert fit.provenance["parameters"]["values"]["r.R"] == approx(0.5)
