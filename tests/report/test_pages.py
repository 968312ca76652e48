"""What a saved page holds. `test_pages_in_browser` looks at how it behaves."""

import json
import math
import os
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import assert_names, circuit, dae, message_of, rc
from pages import ODD, SavedPage, gappy_data, heater, heating, ladder, odd_run, saved
from pytest import approx

import acausal as ac
from acausal.cli import main
from acausal.core.errors import collect_warnings, note_warnings, warn
from acausal.plotting import decimation as thinning
from acausal.report.run_sections import sort_by_priority
from acausal.simulation.energy_audit.ledger import Ledger

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def charging():
    return ac.simulate(rc(v=10, R=2, C=0.5), 3, parameters={"r.R": 4})


def so_far(*arguments, **options):
    with pytest.raises(ac.SimulationError) as caught:
        ac.simulate(*arguments, **options)
    return caught.value.result


def test_the_page_of_a_run(charging, tmp_path):
    page = saved(charging, tmp_path)
    assert ("meta", {"name": "acausal_format", "content": "1"}) in page.tags
    assert_names(page.text[""], "circuit", "completed")
    assert_names(page.text["diagram"], "source", "Capacitor")
    assert list(page.variables) == charging.names
    for name in charging.names:
        assert np.array_equal(page.curve(name), [charging.t, charging[name]])
        assert page.variables[name]["unit"] == charging.units[name]
    row = page.row("parameters", "r.R")
    assert (row["Value"], row["Unit"], row["Note"]) == ("4", "ohm", "set for this run")
    volts = 10 * (1 - math.exp(-1.5))
    assert float(page.row("energy", "c")["Stored"]) == approx(0.25 * volts**2, rel=1e-4)
    assert float(page.row("energy", "source")["Supplied"]) == approx(5 * volts, rel=1e-4)
    assert json.loads(page.text["provenance"].partition("as JSON")[2]) == charging.provenance
    links = [a[key] for _, a in page.tags for key in ("src", "href", "xlink:href") if key in a]
    assert links and all(link.startswith("#") for link in links)


def test_names_and_outputs_choose_the_variables(charging, tmp_path):
    page = saved(charging, tmp_path, "c.v", "r.*.i", "r.R")
    assert list(page.variables) == ["c.v", "r.p.i", "r.n.i", "r.R"]
    assert "c.w" in message_of(lambda: charging.save(tmp_path / "page.html", "c.w"))
    page = saved(ac.simulate(rc(), 1, outputs=["r.i"]), tmp_path)
    assert list(page.variables) == ["r.i"] and "outputs=" in page.text["plots"]
    assert float(page.row("energy", "source")["Supplied"]) == approx(1 - math.exp(-1), rel=1e-4)


def test_a_file_of_measurements_makes_a_page(tmp_path):
    (tmp_path / "log.csv").write_text("time [s],Case [degC]\n0,20\n1,\n2,22\n")
    data = ac.read(tmp_path / "log.csv")
    page = saved(data, tmp_path)
    np.testing.assert_array_equal(page.curve("Case"), [[0, 1, 2], [293.15, np.nan, 295.15]])
    assert data.sha256 in page.text["provenance"]


def test_texts_stay_text(tmp_path):
    page = saved(odd_run(), tmp_path)
    assert page.text[""].count(ODD) == 2  # the title and the heading
    assert_names(page.text["warnings"], f"high {ODD}", f"terminated at t = 0.75 s: end {ODD}")
    assert page.row("parameters", f"part[{ODD}].rate")["Value"] == "1"
    assert page.row("events", f"part[{ODD}]")["First [s]"] == "0.25"
    assert f"part[{ODD}].x" in page.variables
    assert "b" not in [tag for tag, _ in page.tags]


def test_a_page_is_utf_8_in_any_locale(tmp_path):
    script = (
        "import acausal as ac; from acausal.components import blocks; m = ac.System('\\u03a9');"
        "m.lag = blocks.FirstOrder(T=1, u=1); ac.simulate(m, 1).save('run.html')"
    )
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | plain, check=True)
    assert "Ω" in SavedPage(tmp_path / "run.html").text[""]


def test_a_failed_save_keeps_the_old_file(charging, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(28, "No space left on device")

    file = tmp_path / "run.html"
    file.write_text("old")
    monkeypatch.setattr(os, "replace", refuse)
    assert "No space" in message_of(lambda: charging.save(file), ac.DataError)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
    assert "no folder" in message_of(lambda: charging.save(tmp_path / "a/b.html"), ac.DataError)


# Warnings and failures


def test_notes_are_of_the_warnings_that_pass():
    with collect_warnings() as taken, note_warnings([]) as outer:
        with collect_warnings(), note_warnings([]) as trial:
            warn("of a trial")
        with note_warnings([]) as inner:
            warn("inner")
        warn("outer")
    assert (trial, inner) == (["of a trial"], ["inner"])
    assert outer == taken == ["inner", "outer"]


def test_a_page_tells_the_warnings_of_its_own_run(tmp_path):
    curve = ac.Table([0, 1], [0, 1])
    m = circuit(source=(el.VoltageSource(v=2), 1, 2), r=(el.TableResistor(i_of_v=curve), 1, 2))
    with pytest.warns(ac.ModelWarning) as of_compiler:
        model = ac.compile(m)
    with pytest.warns(ac.ModelWarning) as of_run:
        outside = ac.simulate(model, 1)
    inside = ac.simulate(model, 1, parameters={"source.v": 0.5})
    floating, left = (str(caught[0].message) for caught in (of_compiler, of_run))
    page = saved(pickle.loads(pickle.dumps(outside)), tmp_path)
    assert_names(page.text["warnings"], floating, left)
    assert "completed with 2 warnings" in page.text[""]
    text = saved(inside, tmp_path).text["warnings"]
    assert floating in text and left not in text


def test_each_part_that_fails_a_requirement_is_named_once(tmp_path):
    def equations(self):
        yield ac.der(self.x) == 1
        yield ac.require(self.size < 1, "too large", level="warning")

    m = ac.System("pair")
    m.ab = dae(equations, x=0.0, size=ac.Parameter(default=2))
    m.b = type(m.ab)()
    with pytest.warns(ac.ModelWarning, match="ab .*too large"):
        text = saved(ac.simulate(m, 1), tmp_path).text["warnings"]
    assert text.count(": too large") == 2 and "in b: too large" in text


def test_a_table_that_holds_its_end_is_mentioned(tmp_path):
    curve = ac.Table([0, 1], [0, 1], outside="hold")
    m = circuit(source=(el.VoltageSource(v=2), 1, 0), r=(el.TableResistor(i_of_v=curve), 1, 0))
    assert "holds its end value" in saved(ac.simulate(m, 1), tmp_path).text["warnings"]


def test_the_run_so_far(tmp_path):
    m = rc()
    m.watch = dae(
        lambda self: [
            ac.require(self.v < 0.25, "warm", level="warning"),
            ac.require(self.v < 0.5, "too hot"),
        ],
        v=ac.Input("V"),
    )
    m.watch.v = m.c.v
    result = so_far(m, 2)
    page = saved(result, tmp_path)
    assert "stopped early" in page.text[""]
    assert [page.text["warnings"].count(text) for text in (": warm", ": too hot")] == [1, 1]
    assert np.array_equal(page.curve("c.v"), [result.t, result["c.v"]])
    assert float(page.row("energy", "c")["Stored"]) == approx(result["c.v"][-1] ** 2 / 2, rel=1e-4)
    page = saved(so_far(m, 2, times=[1.5, 2]), tmp_path)
    assert "too hot" in page.text["warnings"] and "nothing to plot" in page.text["plots"]


def test_a_run_that_found_no_start(tmp_path):
    result = so_far(dae(lambda self: [self.x**2 == -1 - ac.time], x=1.0), 1)
    page = saved(result, tmp_path)
    assert "stopped early" in page.text[""] and "nothing to plot" in page.text["plots"]


def test_values_that_are_not_finite(tmp_path):
    page = saved(gappy_data(tmp_path), tmp_path)
    assert [page.variables[name]["gaps"] for name in ("root", "inverse")] == [40, 1]
    assert page.curve("inverse")[1][40] == np.inf
    part = dae(lambda self: [ac.der(self.x) == 1], x=0.0, most=ac.Parameter(default=np.inf))
    page = saved(ac.simulate(part, 1), tmp_path, "most")
    assert page.row("parameters", "most")["Value"] == "inf"
    assert (page.curve("most")[1] == np.inf).all()
    assert "no balance" in page.text["energy"]


def test_an_audit_that_fails_is_left_out(charging, tmp_path, monkeypatch):
    def fail(*_):
        raise ac.SimulationError("the replay broke down")

    monkeypatch.setattr(Ledger, "__init__", fail)
    assert_names(saved(charging, tmp_path).text["energy"], "left out", "the replay broke down")


def test_an_audit_and_extremes_that_would_be_slow_are_left_out(tmp_path, monkeypatch):
    """The run has no state and takes few steps, but its power swings 10¹⁰ times."""
    source = el.VoltageSource(v=ac.sin(1e9 * ac.time))
    result = ac.simulate(circuit(source=(source, 1, 0), r=(el.Resistor(R=1), 1, 0)), 30, times=501)
    monkeypatch.setattr("acausal.simulation.result._SUMMARY_SECONDS", 0)
    page = saved(result, tmp_path)
    assert_names(page.text["energy"], "left out", "result.energy()")
    assert_names(page.text["plots"], "lowest and highest values are left out", "result.max")
    assert page.variables["r.i"]["range"] == [None, None]
    assert "last" in result._repr_html_() and "greatest" not in result._repr_html_()


# What is too large


@pytest.mark.parametrize("is_even", [True, False])
def test_thinning_keeps_the_extremes_and_gaps_of_each_stretch(is_even):
    random = np.random.default_rng(0)
    t = np.linspace(0, 1, 20_000) if is_even else np.geomspace(1e-9, 1, 20_000)
    y = random.normal(size=len(t))
    y[5000:5300], y[[17, 12_345]] = np.nan, (np.inf, -np.inf)
    edges = thinning.split_times(t, 200)
    is_kept = np.isin(np.arange(len(t)), thinning.select_extremes(y, edges))
    assert is_kept[[0, -1, 17, 12_345]].all() and is_kept.sum() < 420
    for times, own, kept in zip(*(np.split(a, edges[1:-1]) for a in (t, y, is_kept)), strict=True):
        finite = own[np.isfinite(own)].tolist()
        assert {*sorted(finite)[:1], *sorted(finite)[-1:]} <= set(own[kept])
        assert np.isfinite(own).all() == np.isfinite(own[kept]).all()
        assert len(own) <= 200 and np.ptp(times) <= 0.0101


def test_many_times_are_thinned_and_a_spike_survives(tmp_path):
    spike = blocks.Pulse(amplitude=7, period=1, duty=1e-6, start_time=0.3000005, count=1)
    result = ac.simulate(rc(v=spike), 1, times=1_000_001, outputs=["source.v", "c.v"])
    assert np.count_nonzero(result["source.v"]) == 1
    page = saved(result, tmp_path)
    t, volts = page.curve("source.v")
    assert (t[volts.argmax()], volts.max()) == (approx(0.300001, abs=1e-9), 7)
    t, volts = page.curve("c.v")
    assert len(t) < 130_000 and np.array_equal(volts, result["c.v"][result.t.searchsorted(t)])
    assert_names(page.text["plots"], "1,000,001 times are thinned", ".npz")


def test_a_large_model_is_sampled_and_says_so(tmp_path):
    result = ac.simulate(ladder(1000), 0.1, parameters={"r[333].R": 2})
    page = saved(result, tmp_path)
    assert (tmp_path / "page.html").stat().st_size < 25e6
    held = page.variables
    assert {"source.i", "c[0].v", "c[512].v", "c[999].v"} <= held.keys()
    assert f"{len(held):,} of {len(result.names):,} variables" in page.text["plots"]
    assert np.array_equal(page.curve("c[512].v")[1], result["c[512].v"])
    assert "2,000 of 4,001 parameters" in page.text["parameters"]
    assert [page.row("parameters", path)["Value"] for path in ("r[333].R", "source.v")] == [
        "2",
        "1",
    ]


def test_single_parts_come_before_lists():
    paths = [*(f"a[{k}]" for k in range(9)), "motor.rotor", "motor"]
    ordered = [paths[k] for k in sort_by_priority(paths)]
    assert ordered[:7] == ["motor", "motor.rotor", "a[0]", "a[8]", "a[4]", "a[2]", "a[6]"]


def test_very_many_events(tmp_path):
    def equations(self):
        yield ac.when(ac.sample(1e-5, offset=5e-6), ac.assign(self.n, self.n + 1))

    page = saved(ac.simulate(dae(equations, n=ac.Discrete()), 1.5), tmp_path)
    assert_names(page.text["events"][:500], "Of 150,000 events", "the last 50,000")
    assert len(page.rows["events"]) == 503
    numbered = {row[0]: row[1] for row in page.rows["events"]}
    assert [numbered[k] for k in ("250", "149,751", "150,000")] == [
        "0.002495",
        "1.497505",
        "1.499995",
    ]


# Fits and validations


@pytest.fixture(scope="module")
def fit():
    tests = [heating(20, 0, "hot"), heating(10, 1, "warm")]
    return ac.fit(heater(), tests, estimate={"sink.R": 1, "case.C": 100})


def test_the_page_of_a_fit(fit, tmp_path):
    page = saved(fit, tmp_path)
    assert_names(page.text[""], "converged", "2 experiments", "240 samples")
    row = page.row("estimates", "sink.R")
    assert float(row["Value"]) == approx(fit.parameters["sink.R"], rel=1e-6)
    assert float(row["Standard error"]) == approx(fit.std["sink.R"], rel=5e-3)
    interval = [float(end) for end in row["95 % interval"].split(" to ")]
    assert interval == approx(fit.interval("sink.R"), abs=1e-4)
    assert float(page.rows["correlations"][1][2]) == approx(fit.correlation[0, 1], abs=5e-4)
    rmse = np.sqrt(np.nanmean(fit.residuals[1]["case.T"] ** 2))
    assert float(page.row("errors", "case.T in experiment 1 'warm'")["RMSE"]) == approx(rmse, 1e-3)
    assert np.array_equal(page.curve("sink.dT in experiment 1")[1], fit.runs[1]["sink.dT"])
    assert [row[1] for row in page.rows["energy"] if row[0] == "loss"] == ["48000", "24000"]
    assert json.loads(page.text["provenance"].partition("as JSON")[2]) == fit.provenance


def test_a_doubtful_fit_says_so(tmp_path):
    with pytest.warns(ac.ModelWarning) as caught:
        fit = ac.fit(heater(), heating(20, 0), estimate=["sink.R", "case.C", "air.T"])
    page = saved(fit, tmp_path)
    assert_names(page.text["warnings"], *(str(each.message) for each in caught))
    assert "not all is determined" in page.text[""]
    assert page.row("estimates", "sink.R")["Note"] == "not determined"


def test_the_page_of_a_validation(fit, tmp_path):
    test = heating(15, 2, estimate={"initial(case.T)": 301})
    limits = {"case.T": {"rmse": 0.3, "max_abs_error": 0.1}}
    check = ac.validate(heater(), test, fit.parameters, limits=limits)
    page = saved(check, tmp_path)
    assert "failed" in page.text[""]
    assert float(page.row("limits", "passed")["Is"]) == approx(check.rmse["case.T"], rel=1e-3)
    assert page.row("limits", "failed")["May be"] == "0.1"
    assert float(page.rows["estimates"][1][1]) == approx(300, abs=0.2)
    assert check.provenance["limits"] == limits
    assert ".html" in message_of(lambda: check.save(tmp_path / "check.csv"), ac.DataError)


def test_a_validation_on_the_fitted_data_is_not_simply_passed(fit, tmp_path):
    with warnings.catch_warnings(action="ignore"):
        check = ac.validate(heater(), heating(20, 0), fit.parameters, limits={"case.T": 1})
    page = saved(check, tmp_path)
    assert "but see the warnings" in page.text[""]
    assert "does not validate the model" in page.text["warnings"]


@pytest.mark.filterwarnings("ignore:The fit did not converge")
def test_the_commands_write_pages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("heater.py").write_text(
        "from pages import heater, heating\n"
        "model, experiments, estimate = heater(), [heating(20, 0)], ['sink.R', 'case.C']\n"
    )
    assert main(["run", "heater.py", "--keep", "case.T", "--out", "run.html"]) == 0
    assert list(SavedPage(Path("run.html")).variables) == ["case.T"]
    assert main(["fit", "heater.py", "--out", "fit.html"]) == 0
    assert main(["fit", "heater.py", "--out", "fit.html", "--max-iterations", "1"]) == 1
    assert "not converged" in SavedPage(Path("fit.partial.html")).text[""]
    row = SavedPage(Path("fit.html")).row("estimates", "sink.R")
    assert float(row["Value"]) == approx(3, rel=0.01)
