"""The electric vehicle against its energy balance, and the Leaf cell against measurements."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_follows, assert_names

import acausal as ac

EXAMPLES = Path(__file__).parents[1] / "examples"
LEVELS = "constant", "map", "circuit"


@pytest.fixture(scope="module")
def drives():
    """One compiled system, run at each level."""
    example = runpy.run_path(str(EXAMPLES / "electric_vehicle.py"))
    model, options = ac.compile(example["model"]), {"times": 60_001, "rtol": 1e-8}
    runs = {name: ac.simulate(model, 600, variants={"motor": name}, **options) for name in LEVELS}
    return example, runs


def integral(run, values):
    return np.trapezoid(values, run.t)


@pytest.mark.parametrize("level", LEVELS)
def test_what_the_battery_gives_goes_to_the_road_and_to_heat(drives, level):
    example, run = drives[0], drives[1][level]
    v, warmth = run["car.v"], run["stator.T"] - 293.15
    # The lag is largest where most torque is needed: on reaching 100 km/h in 30 s.
    force = (1600 + 0.05 * (8 / 0.31) ** 2) * 100 / 3.6 / 30 + 160 + 0.4 * v[34_000] ** 2
    lag = abs(v - example["cycle"](run.t)).max()
    assert lag == pytest.approx(force * 0.31 / 8 / 150, rel=0.01)
    road = integral(run, 0.4 * abs(v) ** 3 + 160 * abs(v))
    heat = 1e4 * warmth[-1] + integral(run, 30 * warmth)
    given = -integral(run, run["battery.v"] * run["battery.i"])
    assert given - road == pytest.approx(heat, rel=1e-3)


def test_cruising_losses_are_those_of_each_level_s_law(drives):
    for level, run in drives[1].items():
        now = run.at(500)
        v = now["car.v"]
        w, tau = v * 8 / 0.31, (0.4 * v**2 + 160) * 0.31 / 8
        warmth = now["stator.T"] - 293.15 if level == "circuit" else 0
        machine = 0.012 * (1 + 0.0039 * warmth) * ((tau + 1e-3 * w) / 0.3) ** 2 + 1e-3 * w**2
        loss = w * tau * (1 / 0.93 - 1) if level == "constant" else machine
        assert now["motor.v"] * now["motor.i"] - w * tau == pytest.approx(loss, rel=1e-3)


def test_the_map_lacks_only_the_warming_of_the_copper(drives):
    example, runs = drives
    assert 0 < runs["circuit"].final["stator.T"] - runs["map"].final["stator.T"] < 0.2
    cold = {"variants": {"motor": "circuit"}, "parameters": {"motor.winding.alpha": 0}}
    run = ac.simulate(example["model"], 600, times=60_001, **cold)
    assert_follows(run["stator.T"] - 293.15, runs["map"]["stator.T"] - 293.15, 2e-3)


def test_the_vehicle_prints_its_comparison(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "electric_vehicle.py"), run_name="__main__")
    assert_names(capsys.readouterr().out, *LEVELS, "reference", "stator.T", "cheapest")
    assert Path("electric_vehicle.png").stat().st_size > 10_000


def test_the_leaf_cell_predicts_discharges_that_it_was_not_fitted_to(reference):
    """The bounds are the figures of docs/battery.md."""
    example = runpy.run_path(str(EXAMPLES / "battery_cell.py"))
    folder = reference / "measured" / "battery"
    test, rows, volts = example["read_pulse_test"](folder)
    rests = ac.read(folder / "leaf_cell_ocv_25C.csv", time="time_s")
    assert (list(test.t[rows]), list(volts)) == (list(rests.t), list(rests["voltage_V"]))
    parameters = example["identify"](test, rows, volts)
    model, discharges = example["cycler"](parameters), example["read_discharges"](folder)
    assert len(discharges) == 4
    for record in discharges:
        error = example["replay"](model, record) - record.v[1:]
        assert record[1:].rms(error) < 0.0067 and abs(error).max() < 0.022
        charge = example["charge_to_cut_off"](model, 30.6, parameters["capacity"])
        assert charge == pytest.approx(-record.charge()[-1], rel=1e-3)
