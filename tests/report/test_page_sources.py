"""What reaches a page from the model's declarations, the compiler and the command line."""

import pickle
from pathlib import Path

import pytest
from helpers import assert_names, dae, message_of, rc
from pages import ODD, SavedPage, odd_run, saved

import acausal as ac
from acausal.cli import main


def test_parameters_are_described(tmp_path):
    assert saved(odd_run(), tmp_path).row("parameters", "part[plain].rate")["Description"] == (
        f"rate {ODD}"
    )


def test_warnings_of_an_earlier_compilation_reach_the_page(tmp_path):
    part = dae(
        lambda self: [ac.der(self.x) == self.u], x=ac.Variable("mm", start=0), u=ac.Input("m/s")
    )
    part.u = 1
    with pytest.warns(ac.ModelWarning, match="declared in mm"):
        model = pickle.loads(pickle.dumps(ac.compile(part)))
    for inputs in (None, {"u": ac.Table([0, 1], [0, 1])}):
        page = saved(ac.simulate(model, 1, inputs=inputs), tmp_path)
        assert page.text["warnings"].count("declared in mm") == 1


def test_a_page_cannot_be_read(tmp_path):
    ac.simulate(rc(), 1).save(tmp_path / "run.html")
    message = message_of(lambda: ac.read(tmp_path / "run.html"), ac.DataError)
    assert_names(message, "run.html", "report", ".csv")


def test_the_flags_for_pages(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("heater.py").write_text(
        "from pages import heater, heating\n"
        "model, experiments, estimate = heater(), [heating(20, 0)], ['sink.R', 'case.C']\n"
        "validation = [heating(12, 1)]\n"
    )
    assert main(["fit", "heater.py", "--out", "fit.toml", "--out", "fit.html"]) == 0
    assert "converged" in SavedPage(Path("fit.html")).text[""]
    check = ["validate", "heater.py", "--limit", "case.T=0.3", "--out", "check.html"]
    for more, status, verdict in ((["--config", "fit.toml"], 0, "passed"), ([], 1, "failed")):
        assert main([*check, *more]) == status
        assert verdict in SavedPage(Path("check.html")).text[""]
    capsys.readouterr()
    assert main(["sweep", "heater.py", "--vary", "sink.R=1,2", "--out", "runs.html"]) == 1
    printed = capsys.readouterr()
    assert printed.out == "" and ".csv" in printed.err
