"""Plots, pages, cards, summaries and files show a peak that lies between the even output times."""

import json
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from acausal.components import blocks
from acausal.components import electrical as el
from helpers import assert_follows, circuit, message_of, rc
from pages import saved
from pytest import approx
from scipy.integrate import solve_ivp

import acausal as ac
from acausal.cli import main
from acausal.plotting.plots import MAX_SAMPLES, draw_lines
from acausal.simulation.stepping.recording import Recording

MOTOR = str(Path(__file__).parents[2] / "examples" / "dc_motor.py")


@pytest.fixture(scope="module")
def inrush():
    """The peak current of the example's motor, from its equations written out."""

    def rates(t, x):
        i, w, warming = x
        R = 0.5 * (1 + 0.0039 * warming)
        torque = 0.05 * i - 0.05 * w / 10**2
        return (24 - R * i - 0.05 * w) / 1e-3, torque / 3e-4, (R * i**2 - warming / 2) / 150

    def peak(t, x):
        return rates(t, x)[0]

    found = solve_ivp(rates, (0, 0.02), [0, 0, 0], events=peak, rtol=1e-10, atol=1e-12)
    assert found.y_events[0][0, 0] == approx(43.95, abs=0.005)
    return found.y_events[0][0, 0]


@pytest.fixture(scope="module")
def motor():
    return ac.compile(runpy.run_path(MOTOR)["model"])


@pytest.fixture
def repetitions(monkeypatch):
    """A list that gets an entry whenever a run is repeated to survey it."""
    calls, repeat = [], Recording._repeat_with_survey
    monkeypatch.setattr(Recording, "_repeat_with_survey", lambda *a: calls.append(a) or repeat(*a))
    return calls


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # the command line adds to the path


def highest_drawn(figure, label):
    (line,) = [each for axis in figure.axes for each in axis.lines if each.get_label() == label]
    return line.get_ydata().max()


def test_a_plot_shows_the_inrush_clear_of_its_frame(motor, inrush):
    figure = ac.simulate(motor, 600).plot("coil.i")
    assert highest_drawn(figure, "coil.i") == approx(inrush, rel=1e-3)
    figure.canvas.draw()
    pixels, axis = np.asarray(figure.canvas.buffer_rgba())[::-1].astype(int), figure.axes[0]
    row = pixels[round(axis.transData.transform((0, 0.9 * inrush))[1])]
    assert (row[:, 2] - row[:, 0]).max() > 120  # the line's blue, not dimmed by the frame's black


def test_the_first_example_shows_the_inrush(inrush, capsys):
    example = runpy.run_path(MOTOR, run_name="__main__")
    assert f"{inrush:.2f} A" in capsys.readouterr().out
    assert highest_drawn(example["figure"], "coil.i") == approx(inrush, rel=1e-3)


@pytest.mark.parametrize("times", [None, 501])
def test_a_page_states_the_extremes_of_the_solution(motor, inrush, times, tmp_path, repetitions):
    page = saved(ac.simulate(motor, 600, times=times), tmp_path)
    entry = page.variables["coil.i"]
    assert entry["range"] == approx([0, inrush], abs=1e-3)
    assert page.variables["rotor.w"]["range"][0] == 0
    assert entry["missesPeaks"] == len(repetitions) == (times == 501)
    if times is None:
        assert page.curve("coil.i")[1].max() == approx(inrush, rel=1e-3)
        assert not any(each["missesPeaks"] for each in page.variables.values())


def test_a_page_converts_the_extremes_to_its_units(motor, inrush, tmp_path):
    ac.simulate(motor, 600, times=2).save("page.html", "coil.i", units=["mA"])
    stated = re.search(r'"range":(\[.*?\])', Path("page.html").read_text("utf-8"))[1]
    assert json.loads(stated) == approx([0, 1e3 * inrush], abs=1)


@pytest.mark.parametrize("times", [None, 501])
def test_a_card_states_the_extremes_of_the_solution(times, repetitions):
    """Each of the 501 even times falls on a zero of the current."""
    mains = el.VoltageSource(v=blocks.Sine(amplitude=325, f=50))
    m = circuit(source=(mains, 1, 0), r=(el.Resistor(R=100), 1, 0))
    result = ac.simulate(m, 10, times=times, outputs=["r.i"])
    assert result._repr_mimebundle_()["text/plain"].split()[-2:] == ["-3.25", "3.25"]
    assert ">3.25<" in result._repr_html_()
    assert len(repetitions) == (times == 501)


@pytest.mark.parametrize("flags", [[], ["--config", "run.toml"], ["--times", "501"]])
def test_the_command_line_shows_the_inrush(flags, inrush, capsys, repetitions):
    Path("run.toml").write_text("stop = 600\n")
    files = ["--plot", "run.png", "--out", "run.html", "--out", "run.csv"]
    assert main(["run", MOTOR, *files, *flags]) == 0
    (row,) = [line for line in capsys.readouterr().out.splitlines() if "coil.i" in line]
    assert float(row.split()[-2]) == approx(inrush, rel=1e-5)
    assert len(repetitions) == ("--times" in flags)
    if "--times" not in flags:
        assert highest_drawn(plt.gcf(), "coil.i") == approx(inrush, rel=1e-3)
        assert ac.read("run.csv").max("coil.i") == approx(inrush, rel=1e-3)


def test_the_course_of_an_audit_keeps_a_fast_swing():
    """The energy swings once in each thousandth of the run."""
    mains = el.VoltageSource(v=blocks.Sine(amplitude=10, f=50))
    m = circuit(source=(mains, 1, 0), c=(el.Capacitor(C=1e-3), 1, 0))
    course = ac.simulate(m, 10, times=2).energy().plot().axes[1]
    (stored,) = [line for line in course.lines if line.get_label() == "stored"]
    t, joules = stored.get_data()
    for second in range(10):
        assert np.ptp(joules[t // 1 == second]) == approx(1e-3 * 10**2 / 2, rel=0.05)


def test_a_long_line_keeps_its_peaks_and_shows_its_samples_in_a_zoom():
    t = np.geomspace(1e-6, 100, 10 * MAX_SAMPLES)
    y = np.random.default_rng(0).normal(size=len(t))
    y[[1234, 456_789]] = 9, -8
    figure, axis = plt.subplots()
    (line,) = draw_lines(axis, t, y[None])
    assert axis.get_ylim()[0] < -8 and axis.get_ylim()[1] > 9
    figure.canvas.draw()
    assert len(line.get_xdata()) < 20_000 and {9, -8} <= set(line.get_ydata())

    axis.set_xscale("log")
    axis.set_xlim(t[0], t[-1])
    figure.canvas.draw()
    assert np.diff(np.log10(line.get_xdata())).max() < 8 / 2000

    axis.set_xlim(t[1000], t[2000])
    figure.canvas.draw()
    assert set(y[1000:2001]) <= set(line.get_ydata())


@pytest.mark.parametrize("suffix", ["csv", "npz", "mat"])
def test_a_saved_run_keeps_its_jumps_and_drives_a_model(suffix):
    pulse = blocks.Pulse(amplitude=5, period=0.7, duty=1e-3, start_time=0.1234)
    result = ac.simulate(rc(v=pulse, R=2), 3)
    assert (np.nextafter(result.t[:-1], np.inf) == result.t[1:]).any()
    file = f"run.{suffix}"
    result.save(file)
    data = ac.read(file)
    assert np.array_equal(data.t, result.t) and (np.diff(data.t) > 0).all()
    assert data.integral("source.v") == approx(5 * 5 * 0.7e-3, rel=1e-9)

    table = ac.Table.read(file, "time", "source.v")
    again = ac.simulate(rc(v=0, R=2), 3, inputs={"source.v": table})
    ends = 0.1234 + 0.7 * np.arange(5) + 0.7e-3
    exact = np.sum(5 * -np.expm1(-0.7e-3 / 2) * np.exp(-(3 - ends) / 2))
    assert again.final["c.v"] == approx(exact, rel=1e-4)

    test = ac.Experiment.read(file, inputs={"source.v": "source.v"}, measured={"r.i": "r.i"})
    assert ac.fit(rc(v=0), [test], ["r.R"]).parameters["r.R"] == approx(2, rel=1e-4)


@pytest.mark.parametrize("solver", ["bdf", "radau"])
def test_the_times_of_a_run_give_both_sides_of_its_jumps_again(solver):
    """One source jumps at set times, and the other where a sine crosses a level."""
    for v in blocks.Pulse(period=0.7, duty=0.3), ac.where(ac.sin(5 * ac.time) > 0.3, 1, 0):
        model = ac.compile(rc(v=v))
        result = ac.simulate(model, 3, solver=solver)
        again = ac.simulate(model, 3, times=result.t, solver=solver)
        assert np.count_nonzero(np.diff(again["source.v"])) >= 5
        assert_follows(again["r.i"], result["r.i"], 1e-9)


@pytest.mark.parametrize("method", ["spline", "periodic_spline"])
def test_a_spline_through_the_jump_of_a_run_is_refused(method):
    result = ac.simulate(blocks.Pulse(period=2, duty=0.25, start_time=0.25), 1)
    message = message_of(lambda: ac.Table(result.t, result["y"], method), ac.DataError)
    assert "jump at 0.25" in message and "pchip" in message
