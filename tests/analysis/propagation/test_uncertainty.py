"""`ac.propagate`, against closed forms."""

import _thread
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from acausal.components import electrical as el
from helpers import assert_follows, assert_names, circuit, dae, message_of, rc
from scipy import stats

import acausal as ac
from acausal.analysis.propagation.monte_carlo import draw_scores
from acausal.analysis.propagation.uncertain_inputs import UncertainInputs
from acausal.analysis.runs import storage
from acausal.core.wording import format_uncertainty
from acausal.simulation.model import flat_of

MONTE_CARLO = {"method": "monte-carlo", "samples": 256}
BRIEF = {"stop": 1, "times": 2}
both_methods = pytest.mark.parametrize("method", [{}, MONTE_CARLO], ids=["linear", "monte-carlo"])


def formula(function, **defaults):
    """y as a function of parameters."""
    parameters = {name: ac.Parameter(default=value) for name, value in defaults.items()}
    return dae(
        lambda s: [s.y == function(*(getattr(s, name) for name in defaults))], y=None, **parameters
    )


def heater():
    members = {"V": ac.Parameter("V", default=1), "R": ac.Parameter("ohm", default=1)}
    return dae(lambda s: [s.P == s.V**2 / s.R], P=ac.Variable("W"), **members)


def sampled(m, uncertain, **options):
    return ac.propagate(m, uncertain=uncertain, **BRIEF | MONTE_CARLO | options).final


@both_methods
@pytest.mark.parametrize(
    ("V", "R", "text"),
    [((12, 0.2), (6, 0.1), "24.0 ± 0.9 W"), ((5, 0.05), (10, 0.2), "2.50 ± 0.07 W")],
)
def test_the_power_of_a_resistor(method, V, R, text):
    u = ac.propagate(heater(), "steady", {"V": ac.Normal(*V), "R": ac.Normal(*R)}, **method)
    assert u.text("P") == text and text in repr(u)
    assert u.t is None and type(u.mean["P"]) is float and type(u.std["P"]) is float


@both_methods
@pytest.mark.parametrize("correlation", [0.6, [[1, 0.6], [0.6, 1]], {("R", "V"): 0.6}])
def test_correlation_follows_the_covariance_formula(method, correlation):
    uncertain = {"V": ac.Normal(12, 0.2), "R": ac.Normal(6, 0.1)}
    u = ac.propagate(heater(), uncertain=uncertain, correlation=correlation, **BRIEF, **method)
    std = np.sqrt(0.8**2 + 0.4**2 - 2 * 0.6 * 0.8 * 0.4)
    assert u.final.std["P"] == pytest.approx(std, rel=0.02 if method else 1e-6)


def test_linear_shares_bands_and_probabilities():
    uncertain = {"V": ac.Normal(12, 0.2), "R": ac.Normal(6, 0.1)}
    u = ac.propagate(heater(), "steady", uncertain)
    normal = stats.norm(24, np.sqrt(0.8))
    assert dict(u.shares["P"]) == pytest.approx({"V": 0.8, "R": 0.2})
    assert u.band("P", 0.9) == pytest.approx(normal.interval(0.9))
    assert u.probability("P", above="0.032 kW") == pytest.approx(normal.sf(32), rel=1e-3, abs=0)
    assert u.probability("P", above=23, below=25) == pytest.approx(normal.cdf(25) - normal.cdf(23))
    assert "V 80 %, R 20 %" in repr(u)
    tied = ac.propagate(heater(), "steady", uncertain, correlation=1)
    assert dict(tied.shares["P"]) == pytest.approx({"V": 2, "R": -1})


@both_methods
def test_a_charging_capacitor(method, tmp_path):
    m = rc()
    uncertain = {m.r.R: ac.Normal("2 ohm", "20 mohm"), "initial(c.v)": ac.Uniform("90 mV", 0.11)}
    u = ac.propagate(m, 6, uncertain, outputs=["c.v", "r.v"], times=13, **method)
    decay = np.exp(-u.t / 2)
    assert_follows(u.mean[m.c.v], 1 - 0.9 * decay, 1e-4)
    std = decay * np.hypot(0.9 * u.t / 4 * 0.02, 0.02 / np.sqrt(12))
    assert_follows(u.std["*.v"], [std, std], 0.02 if method else 1e-4)
    assert u.quantile("*.v", [0.1, 0.5, 0.9]).shape == (3, 2, 13)
    assert (u.plot(file=tmp_path / "u.png").axes[0].lines[0].get_ydata() == u.mean["c.v"]).all()
    assert u.text("c.v") in [line.get_label() for line in u.final.plot().axes[0].lines]


@both_methods
def test_the_matches_of_a_pattern_vary_on_their_own(method):
    parts = {f"r{k}": (el.Resistor(R=1), k + 1, (k + 2) % 5) for k in range(4)}
    m = circuit(source=(el.CurrentSource(i=1), 0, 1), **parts)
    options = {"uncertain": {"*.R": ac.Normal(10, 0.1)}, "outputs": "source.v", **BRIEF, **method}
    assert ac.propagate(m, **options).final.std["source.v"] == pytest.approx(0.2, rel=0.03)
    tied = ac.propagate(m, correlation={("*.R", "*.R"): 1}, **options)
    assert tied.final.std["source.v"] == pytest.approx(0.4, rel=0.03)


def test_a_std_in_degrees_celsius_is_a_difference():
    m = dae(lambda s: [s.y == s.T], y=ac.Variable("K"), T=ac.Parameter("K", default=1))
    u = sampled(m, {"T": ac.Normal("20 degC", "2 degC")})
    assert u.text("y") in ("293.1 ± 2.0 K", "293.2 ± 2.0 K")
    assert u.probability("y", above="22 degC") == pytest.approx(stats.norm.sf(1), abs=0.005)


@pytest.mark.parametrize(
    ("function", "a", "b"),
    [
        (lambda a, b: a * (2 - a), ac.Normal(1, 0.01), None),
        (lambda a, b: ac.exp(a), ac.Normal(0, 0.5), None),
        (lambda a, b: ac.minimum(a, 1.1), ac.Normal(1, 0.1), None),
        (lambda a, b: ac.where(a > 1.15, 1, 0), ac.Normal(1, 0.1), None),
        (lambda a, b: a**3, ac.Uniform(-1, 1), None),
        (lambda a, b: a * b, ac.Normal(0, 1), ac.Normal(0, 1)),
        (lambda a, b: 0.1 * a + b**2, ac.Normal(0, 1), ac.Normal(0, 1)),
    ],
    ids=["optimum", "curvature", "kink", "jump", "inflection", "product", "hidden"],
)
@pytest.mark.parametrize("method", ["auto", "linear"])
def test_linear_warns_where_it_is_not_good_enough(function, a, b, method):
    model, uncertain = formula(function, a=1, b=1), {"a": a} | ({"b": b} if b else {})
    with pytest.warns(ac.ModelWarning, match="not good enough for y.*monte-carlo"):
        u = ac.propagate(model, "steady", uncertain, outputs="y", method=method, samples=16)
    assert "not good enough" in repr(u)
    assert ("(first order)" in repr(u)) == (method == "linear")


def test_by_default_an_optimum_gets_its_true_spread():
    model, uncertain = formula(lambda a: (a - 1) ** 2, a=1), {"a": ac.Normal(1, 0.1)}
    with pytest.warns(ac.ModelWarning, match="So this is the result of method='monte-carlo'"):
        u = ac.propagate(model, "steady", uncertain, outputs="y", samples=256)
    assert (u.mean["y"], u.std["y"]) == pytest.approx((0.01, 0.01 * np.sqrt(2)), rel=0.1)


@pytest.mark.parametrize(
    ("function", "a", "std"),
    [
        (lambda a: 1 / a, ac.Normal(1, 0.08), 0.08),
        (lambda a: ac.minimum(a, 1.5), ac.Normal(1, 0.1), 0.1),
        (lambda a: ac.minimum(a, 1.1), ac.Uniform(0.9, 1.1), 0.2 / np.sqrt(12)),
        (lambda a: a**2, ac.Normal(3, 0), 0),
        (lambda a: 2 * a, stats.gamma(4), 4),
    ],
)
def test_linear_is_quiet_where_it_serves(function, a, std):
    u = ac.propagate(formula(function, a=1), "steady", {"a": a}, outputs="y")
    assert u.std["y"] == pytest.approx(std)


def test_linear_serves_an_oscillation_until_its_phase_is_lost():
    m = dae(
        lambda s: [ac.der(s.x) == s.v, ac.der(s.v) == -(s.w**2) * s.x], x=1, v=0, w=ac.Parameter()
    )
    uncertain = {"w": ac.Normal(1, 0.005)}
    u = ac.propagate(m, 12, uncertain, outputs="x")
    assert_follows(u.std["x"], 0.005 * abs(u.t * np.sin(u.t)), 1e-3)
    with pytest.warns(ac.ModelWarning, match="not good enough for x at .* times"):
        ac.propagate(m, 200, uncertain, outputs="x", method="linear")


def test_linear_warns_of_a_failure_or_an_end_nearby():
    def moving(limit):
        return dae(lambda s: [ac.der(s.x) == s.k, limit(s.x)], x=0, k=ac.Parameter())

    uncertain = {"k": ac.Normal(1, 0.1)}
    with pytest.warns(ac.ModelWarning, match="fails for likely values"):
        ac.propagate(moving(lambda x: ac.require(x < 1.1, "too far")), 1, uncertain)
    with pytest.warns(ac.ModelWarning, match="monte-carlo"):
        ac.propagate(moving(lambda x: ac.when(x > 1.19, ac.terminate("there"))), 1, uncertain)


@pytest.mark.parametrize(
    ("sampling", "error"), [("sobol", 0.005), ("latin-hypercube", 0.005), ("random", 0.06)]
)
def test_quantiles_and_probabilities_of_a_skewed_output(sampling, error):
    u = sampled(formula(ac.exp, a=0), {"a": stats.norm(0, 0.5)}, sampling=sampling, samples=300)
    exact, levels = stats.lognorm(0.5), [0.1, 0.5, 0.9]
    assert exact.cdf(u.quantile("y", levels)) == pytest.approx(levels, abs=error)
    assert u.probability("y", above=2) == pytest.approx(exact.sf(2), abs=error)
    assert u.samples["y"] == pytest.approx(np.exp(u.samples["a"]))


def test_samples_that_are_not_normal_have_the_correlation_asked_for():

    names = flat_of(ac.compile(formula(lambda a, b: a + b, a=1, b=1))).names
    inputs = UncertainInputs(names, {"a": ac.Uniform(0, 1), "b": stats.expon()}, 0.7)
    values = inputs.values(draw_scores("sobol", 2**15, 2, 0))
    assert np.corrcoef(values)[0, 1] == pytest.approx(0.7, abs=2e-3)
    assert values.std(axis=1) == pytest.approx([12**-0.5, 1], rel=2e-3)


def test_a_seed_gives_the_same_on_any_number_of_workers():
    def std(workers, seed):
        with ThreadPoolExecutor(workers) as pool:
            u = sampled(rc(), {"r.R": ac.Normal(1, 0.1)}, samples=50, seed=seed, executor=pool)
        return u.std["c.v"]

    assert std(1, 3) == std(5, 3) != std(5, 4)


def test_failed_samples_are_told_and_left_out():
    m = dae(lambda s: [s.y == s.a], y=None, a=ac.Parameter(min=0))
    with pytest.warns(ac.ModelWarning, match="16 of 64 samples failed.*biased"):
        u = sampled(m, {"a": ac.Uniform(-1, 3)}, samples=64)
    assert u.mean["y"] == pytest.approx(1.5, abs=0.01) and "biased" in repr(u)
    assert list(u.failures) == list(np.flatnonzero(u.samples["a"] < 0))
    assert "minimum" in message_of(lambda: sampled(m, {"a": ac.Uniform(-2, -1)}, samples=4))


def test_samples_that_terminate_and_limits_that_are_ever_passed():
    def equations(self):
        yield ac.der(self.h) == self.v
        yield ac.der(self.v) == -2
        yield ac.when(self.h < -1, ac.terminate("landed"))

    uncertain = {"initial(v)": ac.Uniform(0, 4)}
    with pytest.warns(ac.ModelWarning, match="64 of 64 samples terminated"):
        u = ac.propagate(dae(equations, h=0, v=0), 5, uncertain, method="monte-carlo", samples=64)
    assert u.final.samples["v"] == pytest.approx(-np.hypot(2, u.samples["initial(v)"]), rel=1e-5)
    assert u.probability("h", above=2.25, ever=True) == pytest.approx(0.25, abs=1 / 64)
    assert np.isnan(u.mean["h"][-1])


def test_many_samples_go_to_a_file(monkeypatch):
    options = {"outputs": ["c.v", "r.v"], "times": 4001, "method": "monte-carlo", "samples": 200}
    model, uncertain = ac.compile(rc()), {"r.R": ac.Normal(1, 0.1)}
    held = ac.propagate(model, 1, uncertain, **options)
    monkeypatch.setattr(storage, "_MAX_IN_MEMORY", 1)
    monkeypatch.setattr(storage, "_STRIP_BYTES", 300_000)
    monkeypatch.setattr("acausal.analysis.runs.workers._MAX_TASK_BYTES", 1)
    with ThreadPoolExecutor(2) as pool:
        tracemalloc.start()
        filed = ac.propagate(model, 1, uncertain, executor=pool, **options)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 0.3 * 2 * 4001 * 200 * 8
    assert np.array_equal(pickle.loads(pickle.dumps(filed)).samples["*.v"], held.samples["*.v"])
    exact = np.exp(-held.t / held.samples["r.R"][:, None])
    assert_follows(filed.std["r.v"], exact.std(axis=0, ddof=1), 1e-3)


def test_ctrl_c_keeps_the_samples_so_far():
    seen = set()

    @ac.external
    def noted(a):
        if a not in seen and len(seen) == 60:
            _thread.interrupt_main()
        seen.add(a)
        return a

    with pytest.raises(ac.Interrupted) as stop, ThreadPoolExecutor(1) as pool:
        sampled(formula(noted, a=5), {"a": ac.Uniform(4, 6)}, samples=5000, executor=pool)
    u = stop.value.result.final
    assert u.mean["y"] == pytest.approx(np.nanmean(u.samples["y"])) == pytest.approx(5, abs=0.3)


@pytest.mark.parametrize(
    ("value", "std", "text"),
    [
        (1.23456, 0.0123, "1.235 ± 0.012"),
        (1.23456, 0.097, "1.23 ± 0.10"),
        (12345.6, 678, "12300 ± 700"),
        (-0.001, 0.5, "0.0 ± 0.5"),
        (4.7123e-9, 5e-11, "(4.71 ± 0.05)e-9"),
        (2.1e11, 4e9, "(2.10 ± 0.04)e11"),
        (3.5, 0, "3.5 ± 0"),
    ],
)
def test_digits_match_the_uncertainty(value, std, text):
    assert format_uncertainty(value, std, "") == text


N = ac.Normal(1, 0.1)
THREE = dict.fromkeys(["r.R", "c.C", "source.v"], N)


@pytest.mark.parametrize(
    ("uncertain", "options", "words"),
    [
        ({"r.r": N}, {}, "Did you mean 'r.R'"),
        ({"r.R": (1, 0.1)}, {}, "no distribution"),
        ({"r.R": stats.norm}, {}, "frozen"),
        ({"r.R": stats.norm(1, -1)}, {}, "valid parameters"),
        ({"r.R": ac.Normal(1, "1 kg")}, {}, "does not fit"),
        ({"r.R": stats.cauchy(1)}, {}, "no finite variance"),
        ({}, {}, "what is uncertain"),
        (THREE, {"method": "mc"}, "'monte-carlo'"),
        (THREE, {"correlation": 0.5}, "only for two"),
        (THREE, {"correlation": np.eye(2)}, "3 × 3"),
        (THREE, {"correlation": np.triu(np.ones((3, 3)))}, "symmetric"),
        (THREE, {"correlation": 0.01 * np.eye(3)}, "ones on its diagonal"),
        (THREE, {"correlation": {("r.R", "c.C"): 1.5}}, "-1 to 1"),
        (THREE, {"correlation": {("r.R", "r.R"): 0.5}}, "different inputs"),
        (THREE, {"correlation": {("r.R", "r.alpha"): 0.5}}, "not among the uncertain"),
        (THREE, {"correlation": {("r.R", "c.C"): 0.9, ("r.R", "source.v"): 0.9}}, "contradict"),
        ({"r.R": stats.expon(), "c.C": stats.expon()}, {"correlation": -0.9}, "only -0.645"),
        (THREE, {"method": "monte-carlo", "samples": 1}, "samples="),
        (THREE, {"method": "monte-carlo", "sampling": "sobel"}, "'sobol'"),
        (THREE, {"method": "monte-carlo", "seed": -1}, "seed="),
    ],
)
def test_bad_input(uncertain, options, words):
    assert words in message_of(lambda: ac.propagate(rc(), 1, uncertain, **options))


def test_bad_distributions_and_questions():
    assert_names(message_of(lambda: ac.Normal(1, -1)), "negative")
    assert_names(message_of(lambda: ac.Uniform(2, 1)), "lower end first")
    u = sampled(rc(), {"r.R": N}, samples=4)
    assert_names(message_of(lambda: u.quantile("c.v", 95)), "from 0 to 1")
    assert_names(message_of(lambda: u.probability("c.v")), "Give a limit")
    assert_names(message_of(lambda: u.probability("c.v", above="1 A")), "does not fit")
    assert_names(message_of(lambda: u.shares), "method='linear'")
