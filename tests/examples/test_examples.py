"""Every example runs on its own and is in the gallery. Its physics is held to a closed form.

The motors, the mechanisms and the controllers have their physics in other files.
"""

import ast
import contextlib
import io
import re
import runpy
import shutil
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from helpers import assert_follows, assert_names
from PIL import Image
from pytest import approx
from scipy import fft, linalg, optimize

import acausal as ac

EXAMPLES = Path(__file__).parents[2] / "examples"
DOCS = EXAMPLES.parent / "docs"
NAMES = sorted(file.stem for file in EXAMPLES.glob("*.py"))
LEVELS = "constant", "map", "circuit"


@pytest.mark.parametrize("name", NAMES)
def test_an_example_runs_under_a_stepper_as_it_does_at_once(name):
    example = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    model = ac.compile(example["model"])
    result, stepper = ac.simulate(model, example["stop"], outputs=model.states), ac.Stepper(model)
    stepper.step(min(0.001, example["stop"] / 100))
    for end in np.linspace(0, example["stop"], 11)[1:]:
        if not stepper.terminated:
            stepper.step(end - stepper.t)
    for state in model.states:
        tolerance = 1e-3 * result.peak_to_peak(state) + 1e-7
        assert stepper[state] == approx(result.final[state], abs=tolerance), state


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """Runs a copy of an example alone in a folder, once, and gives its globals and its output."""

    @cache
    def run(name):
        folder, printed = tmp_path_factory.mktemp(name), io.StringIO()
        script = shutil.copy(EXAMPLES / f"{name}.py", folder)
        with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(printed):
            patch.chdir(folder)
            patch.setattr(sys, "argv", [script])
            found = runpy.run_path(script, run_name="__main__")
        plt.close("all")
        return SimpleNamespace(**found | {"folder": folder, "printed": printed.getvalue()})

    return run


@pytest.mark.parametrize("name", NAMES)
def test_an_example_runs_alone_and_is_in_the_gallery(ran, name):
    example = ran(name)
    assert 2 <= len(example.printed.splitlines()) <= 30
    assert f"Wrote {name}.png" in example.printed
    assert {file.stem for file in example.folder.iterdir()} == {name}
    with Image.open(example.folder / f"{name}.png") as picture:
        assert min(picture.size) >= 300 and np.asarray(picture.convert("L")).std() > 10

    gallery = (DOCS / "gallery.md").read_text("utf-8")
    assert f"](../examples/{name}.py)" in gallery
    (shown,) = re.findall(rf"!\[.+\]\((gallery/{name}\.\w+)\)", gallery)
    assert (DOCS / shown).stat().st_size < 150_000


def test_the_gallery_has_no_picture_without_an_example():
    assert sorted(file.stem for file in (DOCS / "gallery").iterdir()) == NAMES


@pytest.mark.parametrize("name", NAMES)
def test_importing_an_example_only_builds_its_model(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for function in "compile", "simulate":
        monkeypatch.delattr(ac, function)
    example = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert isinstance(example["model"], ac.Component) and example["stop"] > 0
    assert (capsys.readouterr().out, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize("name", NAMES)
def test_an_example_needs_no_extra(name):
    source = (EXAMPLES / f"{name}.py").read_text("utf-8")
    nodes = list(ast.walk(ast.parse(source)))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    packages = {module.split(".")[0] for module in modules} - sys.stdlib_module_names
    assert packages <= {"acausal", "matplotlib", "numpy", "scipy"}
    assert not re.search(r"to_pandas|to_control|\.show\(", source)


def test_the_ball_bounces_in_a_geometric_series(ran):
    result, speed = ran("bouncing_ball").result, np.sqrt(2**2 + 2 * 9.81)
    rebounds = speed * 0.8 ** np.arange(1, 30)
    flights = 2 * rebounds[rebounds**2 / (2 * 9.81) >= 1e-3] / 9.81
    impacts = np.cumsum([(2 + speed) / 9.81, *flights])
    assert [event.time for event in result.events] == approx(impacts, rel=1e-5)
    assert (result.terminated, result.t[-1]) == ("at rest", approx(impacts[-1], rel=1e-5))


def test_the_converter_has_the_losses_of_a_triangular_current(ran):
    example, duty = ran("buck_converter"), 0.52
    mean = (duty * 24 - (1 - duty) * 0.5) / (3 + 0.05 + duty * 0.04 + (1 - duty) * 0.02)
    ripple = (24 - mean * (3 + 0.05 + 0.04)) * duty * 10e-6 / 47e-6
    square = mean**2 + ripple**2 / 12
    watts = {
        "switch": duty * 0.04 * square + (1 - duty) * 1e-5 * 24.5**2,  # the last term is its leak
        "diode": (1 - duty) * (0.5 * mean + 0.02 * square) + duty * 1e-5 * 24**2,
        "winding": 0.05 * square,
        "load": 3 * mean**2,
    }
    assert {part: 1e3 * example.audit.dissipated[part] for part in watts} == approx(watts, rel=1e-3)
    assert example.efficiency == approx(watts["load"] / sum(watts.values()), rel=1e-4)


def test_the_plate_warms_as_the_sum_of_its_cosine_modes(ran):
    example, heat = ran("heat_spreader"), np.zeros((50, 80))
    heat[28:38, 15:25], heat[10:15, 55:60] = 25 / 100, 10 / 25
    down, across = (2 - 2 * np.cos(np.pi * np.arange(count) / count) for count in heat.shape)
    G = 60 * 4e-6 + 200 * 2e-3 * np.add.outer(down, across)  # of each mode
    for t, field in zip(example.result.t, example.celsius, strict=True):
        rise = fft.idctn(fft.dctn(heat) / G * -np.expm1(-t * G / (2.4e6 * 8e-9)))
        assert field == approx(25 + rise, abs=1e-3)


def test_the_lift_rises_with_the_pump_s_flow_and_holds_at_the_relief_pressure(ran):
    result, flow = ran("hydraulic_lift").result, 12e-6 * 1500 / 60

    def drop(q, area):
        return 860 / 2 * (q / (0.61 * area)) ** 2

    v, rising = flow / 20e-4, result.at(3)
    below_piston = (1500 * 9.81 + 8000 * v + 14e-4 * drop(14e-4 * v, 6e-6)) / 20e-4
    assert rising["load.v"] == approx(v, rel=1e-4)
    assert rising["line.p"] == approx(below_piston + drop(flow, 6e-6), rel=1e-4)
    relief = optimize.brentq(lambda p: p - drop(flow, 1e-5 * (p - 140e5) / 14e5), 141e5, 154e5)
    assert result.at(4.9)["line.p"] == approx(relief, rel=1e-4)
    assert result.energy().relative_error < 1e-5


def test_the_armature_leaves_each_stop_where_the_pull_equals_the_spring(ran):
    example, mu_0 = ran("solenoid"), 4e-7 * np.pi
    result = example.result
    for gap, after in (2e-3, 0), (0.3e-3, example.OFF):
        flux = np.sqrt(2 * mu_0 * 60e-6 * 500 * (6e-3 - gap))
        across_gap = flux * gap / (mu_0 * 60e-6)
        B = (flux + 20e-9 * across_gap) / 60e-6
        H = optimize.brentq(lambda H, B=B: example.steel(H) - B, 0, 1e5)
        event = next(e for e in result.events if e.source == "stops" and e.time > after)
        assert event.after["coil.i"] == approx((across_gap + 0.08 * H) / 800, rel=1e-4)
    assert result.at(0.039)["coil.i"] == approx(1, rel=1e-4)
    assert result.energy().relative_error < 1e-4


def test_each_filter_has_the_step_response_of_its_own_parts(ran):
    boards = ran("filter_tolerances").boards
    R1, R2, C1, C2 = (boards.samples[name][:, None] for name in ("r1.R", "r2.R", "c1.C", "c2.C"))
    decay = (R1 + R2) / (2 * R1 * R2 * C1)
    omega, t = np.sqrt(1 / (R1 * R2 * C1 * C2) - decay**2), boards.t
    steps = 1 - np.exp(-decay * t) * (np.cos(omega * t) + decay / omega * np.sin(omega * t))
    assert_follows(boards.samples["buffer.out.v"], steps)
    too_high = 1 + np.exp(-np.pi * decay / omega) > 1.23
    assert 0 < ran("filter_tolerances").failing == approx(too_high.mean(), abs=1.5 / 512)


def test_the_doses_add_up_as_matrix_exponentials(ran):
    runs = ran("drug_doses").runs
    for k, clearance in enumerate([2, 4, 8]):
        A = np.array([[-6 - clearance, 6], [6, -6]]) / [[12], [30]]  # in litres and hours
        last = sum(linalg.expm(A * (95 - dosed))[:, 0] * 100 / 12 for dosed in range(0, 95, 8))
        assert 1e3 * runs.final["blood.c"][k] == approx(last[0], rel=2e-5)
        assert 1e3 * runs.final["tissue.c"][k] == approx(last[1], rel=2e-5)


def test_the_synthetic_cell_is_found_again():
    example = SimpleNamespace(**runpy.run_path(str(EXAMPLES / "battery_cell.py")))
    pulse_test, (discharge,) = example.synthetic_records()
    found = example.identify(*pulse_test)
    assert found["capacity"] == approx(30 * 3600, rel=2e-3)
    assert found["ocv"](np.array([0.1, 0.5, 0.9])) == approx([3.6, 3.9, 4.1], abs=3e-3)
    error = example.replay(example.cycler(found), discharge) - discharge.v[1:]
    assert discharge[1:].rms(error) < 2.5e-3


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
    assert lag == approx(force * 0.31 / 8 / 150, rel=0.01)
    road = integral(run, 0.4 * abs(v) ** 3 + 160 * abs(v))
    heat = 1e4 * warmth[-1] + integral(run, 30 * warmth)
    given = -integral(run, run["battery.v"] * run["battery.i"])
    assert given - road == approx(heat, rel=1e-3)


def test_cruising_losses_are_those_of_each_level_s_law(drives):
    for level, run in drives[1].items():
        now = run.at(500)
        v = now["car.v"]
        w, tau = v * 8 / 0.31, (0.4 * v**2 + 160) * 0.31 / 8
        warmth = now["stator.T"] - 293.15 if level == "circuit" else 0
        machine = 0.012 * (1 + 0.0039 * warmth) * ((tau + 1e-3 * w) / 0.3) ** 2 + 1e-3 * w**2
        loss = w * tau * (1 / 0.93 - 1) if level == "constant" else machine
        assert now["motor.v"] * now["motor.i"] - w * tau == approx(loss, rel=1e-3)


def test_the_map_lacks_only_the_warming_of_the_copper(drives):
    example, runs = drives
    assert 0 < runs["circuit"].final["stator.T"] - runs["map"].final["stator.T"] < 0.2
    cold = {"variants": {"motor": "circuit"}, "parameters": {"motor.winding.alpha": 0}}
    run = ac.simulate(example["model"], 600, times=60_001, **cold)
    assert_follows(run["stator.T"] - 293.15, runs["map"]["stator.T"] - 293.15, 2e-3)


def test_the_vehicle_prints_its_comparison(ran):
    assert_names(ran("electric_vehicle").printed, *LEVELS, "reference", "stator.T", "cheapest")


def test_the_leaf_cell_predicts_discharges_that_it_was_not_fitted_to(reference):
    """The bounds are the figures of docs/performance.md."""
    example = runpy.run_path(str(EXAMPLES / "battery_cell.py"))
    folder = reference / "measured" / "battery"
    test, rows, volts = example["read_pulse_test"](folder)
    rests = ac.read(folder / "leaf_cell_ocv_25C.csv", time="time_s")
    assert (list(test.t[rows]), list(volts)) == (list(rests.t), list(rests["voltage_V"]))
    parameters = example["identify"](test, rows, volts)
    model = ac.compile(example["cycler"](parameters))
    discharges = example["read_discharges"](folder)
    assert len(discharges) == 4
    for record in discharges:
        error = example["replay"](model, record) - record.v[1:]
        assert record[1:].rms(error) < 0.0067 and abs(error).max() < 0.022
        charge = example["charge_to_cut_off"](model, 30.6, parameters["capacity"])
        assert charge == approx(-record.charge()[-1], rel=1e-3)
