"""Pages, and the plots of fits, in other units than SI."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import thermal as th
from pages import SavedPage
from pytest import approx

import acausal as ac
from acausal.cli import main

pytestmark = pytest.mark.quick

MOTOR = str(Path(__file__).parents[2] / "examples" / "dc_motor.py")


def box():
    m = ac.System("box")
    m.loss = th.HeatSource(Q_flow=blocks.Step(height=10, start_time=1800))
    m.air = th.TemperatureSource(T="20 degC")
    m.case, m.sink = th.HeatCapacitor(C=100, initial={"T": "20 degC"}), th.ThermalResistor(R=2)
    m.connect(m.loss.port, m.case.port, m.sink.port_a)
    m.connect(m.sink.port_b, m.air.port)
    return m


@pytest.fixture(scope="module")
def result():
    return ac.simulate(box(), "2 h")


@pytest.mark.parametrize(
    "units", [["degC", "h", "Wh"], {"*.T": "degC", "sink.dT": "degC", "time": "h", "energy": "Wh"}]
)
def test_a_run_s_page(result, tmp_path, units):
    result.save(tmp_path / "run.html", units=units)
    page = SavedPage(tmp_path / "run.html")
    t, celsius = page.curve("case.T")
    assert (t[-1], celsius[0], celsius[-1], page.curve("sink.dT")[1][-1]) == approx((2, 20, 40, 20))
    assert [page.variables[path]["unit"] for path in ("case.T", "sink.dT")] == ["°C", "Δ°C"]
    assert ("body", {"data-time-unit": "h"}) in page.tags and "0 to 2 h" in page.text[""]
    assert page.rows["events"][0][-1] == "Last [h]" and page.rows["events"][1][-1] == "0.5"
    assert page.data[0]["events"][0][0] == 0.5
    assert float(page.row("energy", "loss")["Supplied"]) == approx(15)


def test_data_files_stay_in_si(result, tmp_path):
    with pytest.raises(ac.DataError, match="always in SI"):
        result.save(tmp_path / "run.csv", units=["degC"])
    with pytest.raises(ac.ModelError, match="cannot be shown in rpm"):
        result.save(tmp_path / "run.html", units={"case.T": "rpm"})
    assert not list(tmp_path.iterdir())


def test_a_validation_s_page_and_plot(tmp_path):
    test = ac.Experiment(np.linspace(0, 600, 11), measured={"case.T": np.full(11, 294.15)})
    check = ac.validate(box(), test, limits={"case.T": {"max_abs_error": 2}})
    check.save(tmp_path / "check.html", units=["degF", "min"])
    page = SavedPage(tmp_path / "check.html")
    limit = page.row("limits", "passed")
    assert (limit["Is"], limit["May be"], limit["Unit"]) == ("1.8", "3.6", "Δ°F")
    assert page.row("errors", "case.T")["RMSE"] == "1.8"
    above, below = check.plot(units=["degF", "min"]).axes
    ends = [line.get_xydata()[-1] for line in (*above.lines, below.lines[0])]
    assert np.array(ends) == approx(np.array([[10, 69.8], [10, 68], [10, 1.8]]))
    assert (below.get_xlabel(), below.get_ylabel()) == ("time [min]", "residual [Δ°F]")
    plt.close("all")


def test_the_flag(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    run = ["run", MOTOR, "--stop", "60", "--units", "copper.T=degC,time=min"]
    assert not main([*run, "--out", "run.html", "--plot", "run.png"])
    assert SavedPage(tmp_path / "run.html").curve("copper.T")[0][-1] == 1
    assert plt.gcf().axes[-1].get_xlabel() == "time [min]"
    plt.close("all")
    assert main([*run, "--out", "run.csv"]) == 1
    assert "--units needs --plot" in capsys.readouterr().err


def test_a_table_s_file_is_named_once(tmp_path):
    (tmp_path / "w.csv").write_text("x,y\n0,0\n1,1\n", "utf-8")

    class Reader(ac.Component):
        curve = ac.Parameter(default=ac.Table.read(tmp_path / "w.csv"))
        y = ac.Variable()

        def equations(self):
            yield self.y == self.curve(ac.time)

    ac.simulate(Reader(), 1).save(tmp_path / "run.html")
    assert (
        SavedPage(tmp_path / "run.html").row("parameters", "curve")["Value"] == "table from w.csv"
    )
