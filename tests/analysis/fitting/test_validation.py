"""Validation on synthetic records, saved fits, and their commands."""

import hashlib
import pickle
import tomllib

import numpy as np
import pytest
from acausal.components import electrical as el
from helpers import assert_names, circuit, dae, message_of
from pytest import approx
from scipy.signal import lfilter
from test_experiments import TRUTH, logged, write_log
from test_fit import BOTH, T, controller, gain, heated, warming

import acausal as ac
from acausal import der
from acausal.analysis.fitting import fit_history
from acausal.cli import main

LIMITS = {"case.T": {"rmse": "0.5 degC", "max_abs_error": 1}}


@pytest.fixture(scope="module")
def fit():
    return ac.fit(controller(), heated(), BOTH)


def test_another_power_passes(fit):
    test = heated(15, seed=1)
    check = ac.validate(controller(), [test], parameters=fit.parameters, limits=LIMITS)
    errors = test.measured["case.T"] - warming(T, *fit.parameters.values(), 15)
    assert check.residuals["case.T"] == approx(errors, abs=1e-4)
    expected = np.sqrt(np.mean(errors**2)), abs(errors).mean(), abs(errors).max()
    found = check.rmse["case.T"], check.mae["case.T"], check.max_abs_error["case.T"]
    assert found == approx(expected, abs=1e-4)
    assert (check.passed, check.findings, check.violations) == (True, [], [])
    assert_names(repr(check), "PASSED", "0.5 K")


def test_restricted_airflow_fails_and_shows_its_bias(fit):
    tests = [heated(15, seed=1), heated(15, seed=2, R=3.6, name="blocked")]
    check = ac.validate(controller(), tests, fit.parameters, limits=LIMITS)
    assert check.passed is False
    assert [verdict.passed for verdict in check.verdicts] == [True, True, False, False]
    assert {(f.kind, f.experiment) for f in check.findings} >= {("bias", 1), ("trend", 1)}
    assert_names(repr(check), "FAILED", "'blocked'", "above the model")
    assert len(check.plot().axes) == 4


def test_without_limits_there_is_no_verdict(fit):
    assert ac.validate(controller(), heated(15, seed=1), fit.parameters).passed is None


@pytest.mark.parametrize("rows", [slice(None), slice(100), slice(None, None, 3)])
def test_data_that_were_fitted_are_recognised(fit, rows):
    again = ac.Experiment(
        T[rows], {"loss.Q_flow": 20}, {"case.T": heated().measured["case.T"][rows]}
    )
    with pytest.warns(ac.ModelWarning, match="were fitted to"):
        assert "does not validate" in repr(ac.validate(controller(), again, dict(fit.parameters)))


def test_estimates_are_plain_floats_and_are_recognised_by_value(fit):
    assert {type(value) for value in fit.parameters.values()} == {float}
    m, retyped = controller(), float(repr(fit.parameters["sink.R"]))
    with pytest.warns(ac.ModelWarning, match="were fitted to"):
        ac.validate(m, heated(), {m.sink.R: retyped})
    assert "were fitted to" not in repr(ac.validate(m, heated(), {m.sink.R: 3.0}))


def test_a_pickled_fit_brings_its_data_to_a_new_process(fit, monkeypatch):
    monkeypatch.setattr(fit_history, "_history", [])
    copy = pickle.loads(pickle.dumps(fit))
    with pytest.warns(ac.ModelWarning, match="were fitted to"):
        ac.validate(controller(), heated(), copy)


def test_a_full_history_still_recognises_whole_series(monkeypatch):
    monkeypatch.setattr(fit_history, "_history", [])
    monkeypatch.setattr(fit_history, "_MAX_HASHES", 600)
    first, _ = (ac.fit(controller(), heated(seed=seed), BOTH) for seed in (7, 8))
    assert sum(len(data.hashes) for data, _, _ in fit_history._history) <= 600
    with pytest.warns(ac.ModelWarning, match="were fitted to"):
        ac.validate(controller(), heated(seed=7), first.parameters)


@pytest.mark.parametrize("noise", [0.005, 0.02])
def test_a_quantised_repeat_is_other_data(noise):
    def record(seed):
        rounded = heated(noise=noise, seed=seed).measured["case.T"].round(2)
        return ac.Experiment(T, {"loss.Q_flow": 20}, {"case.T": rounded, "air.T": 298.15 + 0 * T})

    parameters = ac.fit(controller(), record(0), BOTH).parameters
    assert all(
        ac.validate(controller(), record(k), parameters, limits=LIMITS).passed for k in (1, 2, 3)
    )


def test_so_they_are_when_the_estimates_have_gone_into_the_model():
    m, first, second = controller(), heated(), heated(15, seed=1)
    ac.fit(m, second, BOTH)
    m.sink.R, m.case.C = ac.fit(m, first, BOTH).parameters.values()
    with pytest.warns(ac.ModelWarning, match="were fitted to"):
        ac.validate(m, first)
    assert ac.validate(m, second, limits=LIMITS).passed


def test_only_an_experiments_own_unknowns_are_adjusted(fit):
    test = heated(15, seed=1, first=340, estimate=["initial(case.T)"])
    check = ac.validate(controller(), test, fit.parameters, limits=LIMITS)
    assert check.passed
    assert check.own_parameters == [{"initial(case.T)": approx(340, abs=0.2)}]
    assert "Adjusted to these data: initial(case.T)" in repr(check)


@pytest.mark.parametrize("outside", ["linear", "hold"])
def test_where_a_run_left_a_table_or_a_requirement(outside, recwarn):
    def equations(s):
        yield der(s.x) == 1
        yield s.y == s.curve(s.x)
        yield ac.require(s.x < 3, "too far", level="warning")

    m = dae(
        equations, x=0, y=0, curve=ac.Parameter(default=ac.Table([0, 2], [0, 1], outside=outside))
    )
    t = np.linspace(0, 4, 401)
    check = ac.validate(m, ac.Experiment(t, measured={"y": t / 2}))
    assert sorted(each.time for each in check.violations) == approx([2, 3], abs=0.011)
    assert_names(repr(check), "outside its range", "curve", "too far")


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"air.T": 1}, ["air.T", "not measured"]),
        ({"case.T": "1 V"}, ["limits=", "K"]),
        ({"case.T": {"rms": 1}}, ["rmse'"]),
        (0.5, ["limits= takes a dict"]),
    ],
)
def test_limits_that_make_no_sense(limits, words):
    assert_names(message_of(lambda: ac.validate(controller(), heated(), limits=limits)), *words)


@pytest.mark.parametrize("kind", ["bias", "trend", "autocorrelation", "variance", "input", None])
def test_each_pattern_in_the_residuals_is_told_from_noise(kind):
    m, random, t, counts = ac.compile(gain()), np.random.default_rng(5), np.linspace(-1, 1, 400), []
    for _ in range(20):
        x, noise = random.normal(size=(2, 400))
        residuals = {
            "bias": noise + 0.35,
            "trend": noise + 0.6 * t,
            "autocorrelation": lfilter([1], [1, -0.5], noise),
            "variance": noise * (1.6 + t),
            "input": noise + 0.4 * np.roll(x, 3),
        }.get(kind, noise)
        check = ac.validate(m, ac.Experiment(t, {"x": x}, {"y": x + residuals}))
        kinds = {each.kind for each in check.findings}
        counts.append([kind in kinds, len(kinds - {kind, "autocorrelation" if kind else ""})])
    found, false = np.sum(counts, axis=0)
    assert (found >= 19 * bool(kind), false <= 1) == (True, True)


def test_a_saved_fit_tells_its_origin_and_opens_again(tmp_path):
    m, log = controller(), write_log(tmp_path / "log.csv", noise=0.1)
    estimate = BOTH | {"initial(case.T)": 300}
    fit = ac.fit(m, logged(log), estimate, parameters={m.air.T: "25 degC"}, max_step="100 s")
    fit.save(tmp_path / "fit.toml")
    saved = tomllib.loads((tmp_path / "fit.toml").read_text("utf-8"))
    assert saved["format"] == 1
    assert saved["fit"]["files"] == {"log.csv": hashlib.sha256(log.read_bytes()).hexdigest()}
    assert (saved["fit"]["version"], saved["fit"]["model"]["hash"]) == (
        ac.__version__,
        ac.compile(m).hash,
    )
    assert (saved["fit"]["std"], saved["solver"]["max_step"]) == (fit.std, 100)
    options = ac.read_config(tmp_path / "fit.toml")
    assert options["parameters"] == {"air.T": "25 degC", **fit.parameters}
    with pytest.warns(ac.ModelWarning, match="were fitted to"):
        assert ac.validate(m, logged(log), **options).rmse["case.T"] == approx(fit.rmse["case.T"])


def test_a_saved_fit_keeps_tables_and_levels(tmp_path):
    curve = ac.Table([0, 1, 2], [0, 1, 2], "spline", units=("V", "A"))
    load = ac.Variants(
        {"plain": el.Resistor(R=1), "curved": el.TableResistor(i_of_v=curve)}, default="plain"
    )
    m = circuit(source=(el.VoltageSource(v=0), 1, 0), load=(load, 1, 0))
    t = np.linspace(0, 2, 21)
    test = ac.Experiment(t, {"source.v": t}, {"load.i": t**2})
    ac.fit(m, test, {curve: None}, variants={"load": "curved"}).save(tmp_path / "fit.toml")
    result = ac.simulate(
        m, 2, times=t, inputs={"source.v": ac.time}, **ac.read_config(tmp_path / "fit.toml")
    )
    assert result["load.i"] == approx(t**2, abs=1e-6)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    (path := tmp_path / "fit.toml").write_text("old")
    fit = ac.fit(
        controller(),
        heated(),
        BOTH,
        inputs={"air.T": 298.15 + 0 * ac.sin(ac.time) + 1e-9 * ac.time},
    )
    assert "air.T" in message_of(lambda: fit.save(path), ac.DataError)
    assert ".toml" in message_of(lambda: fit.save(tmp_path / "fit.csv"), ac.DataError)
    assert path.read_text() == "old"


COLUMNS = ["--input", "loss.Q_flow=Power", "--measured", "case.T=Case"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text("from test_fit import controller as model\n")
    for name, power, R in (("a.csv", 20, 3), ("b.csv", 15, 3), ("blocked.csv", 15, 3.6)):
        write_log(tmp_path / name, power, R, 0.1)
    return tmp_path


@pytest.mark.filterwarnings("always::acausal.ModelWarning")
def test_from_the_command_line(folder, capsys):
    estimates = ["--estimate", "sink.R", "--estimate", "case.C=100:10:1 kJ/K"]
    assert main(["fit", "m.py", "--data", "a.csv", *COLUMNS, *estimates, "--out", "fit.toml"]) == 0
    assert ac.read_config("fit.toml")["parameters"] == approx(TRUTH, rel=0.01)
    assert main(["run", "m.py", "--config", "fit.toml"]) == 0

    def validate(name, *more):
        capsys.readouterr()
        return main(["validate", "m.py", "--config", "fit.toml", "--data", name, *COLUMNS, *more])

    assert validate("b.csv", "--limit", "case.T=0.3 degC", "--plot", "b.png") == 0
    assert (capsys.readouterr().err, (folder / "b.png").exists()) == ("", True)
    assert validate("b.csv", "--limit", "case.T:max_abs_error=0.1") == 1
    assert validate("blocked.csv", "--limit", "case.T=0.3") == 1
    assert "FAILED" in capsys.readouterr().out
    assert validate("b.csv") == 1
    assert "--limit" in capsys.readouterr().err
    validate("a.csv", "--limit", "case.T=0.3")
    assert "were fitted to" in capsys.readouterr().err


@pytest.mark.filterwarnings("always::acausal.ModelWarning")
def test_the_models_file_may_define_all_that(folder):
    lines = "experiments, validation = [heated()], [heated(15, seed=1)]", "limits = {'case.T': 0.5}"
    imports = "from test_fit import controller as model, heated, BOTH as estimate"
    (folder / "m.py").write_text("\n".join([imports, *lines]))
    assert main(["fit", "m.py", "--out", "fit.toml"]) == 0
    assert (main(["validate", "m.py", "--config", "fit.toml"]), main(["validate", "m.py"])) == (
        0,
        1,
    )
    before = (folder / "fit.toml").read_text()
    assert main(["fit", "m.py", "--out", "fit.toml", "--max-iterations", "1"]) == 1
    assert (folder / "fit.toml").read_text() == before
    assert (folder / "fit.partial.toml").exists()
