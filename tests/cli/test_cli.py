"""The command line, and the example."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import acausal as ac
from acausal.cli import main

pytestmark = pytest.mark.quick

MOTOR = str(Path(__file__).parents[2] / "examples" / "dc_motor.py")
BLOWS_UP = """
import acausal as ac
class Runaway(ac.Component):
    x = ac.Variable(start=1)
    def equations(self):
        yield ac.der(self.x) == self.x**2
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_the_example_prints_a_summary_and_writes_a_plot(capsys):
    runpy.run_path(MOTOR, run_name="__main__")
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("states", "43.3718 rad/s", "310.354 K"))
    assert Path("dc_motor.png").stat().st_size > 10_000


def test_run_with_options(capsys):
    options = ["--stop", "2 s", "--set", "winding.R=600 mohm", "--initial", "copper.T=50 degC"]
    assert main(["run", MOTOR, *options, "--out", "run.csv", "--plot", "run.svg"]) == 0
    data = ac.read("run.csv")
    assert (data.t[-1], data["copper.T"][0]) == (2, 323.15)
    assert data["winding.R_actual"][0] == pytest.approx(0.6 * (1 + 0.0039 * 30))
    assert "rotor.w" in capsys.readouterr().out
    assert Path("run.svg").exists()


def test_run_from_the_steady_state(capsys):
    assert main(["run", MOTOR, "--steady", "--stop", "1", "--keep", "copper.T"]) == 0
    assert "copper.T  313.4" in capsys.readouterr().out


def test_check_as_a_module():
    printed = subprocess.check_output([sys.executable, "-m", "acausal", "check", MOTOR], text=True)
    assert "coil.i" in printed


@pytest.mark.parametrize(
    ("source", "arguments", "words"),
    [
        ("", ["run", MOTOR, "--set", "winding.r=1"], "Did you mean 'winding.R'"),
        ("", ["run", MOTOR, "--out", "run.xlsx"], ".csv"),
        ("", ["run", MOTOR, "--variant", "motor=hot"], "variants"),
        ("", ["check", "absent.py"], "no file absent.py"),
        ("x = 1", ["check", "m.py"], "defines no 'model'"),
        ("model = 1", ["check", "m.py"], "not a System"),
        ("model = (", ["check", "m.py"], "SyntaxError"),
        ("\nmodel = undefined", ["run", "m.py"], "m.py:2"),
        (BLOWS_UP.replace("yield", "1 / 0; yield"), ["check", "m.py:Runaway"], "m.py:6"),
    ],
)
def test_errors_come_without_a_traceback(capsys, source, arguments, words):
    Path("m.py").write_text(source)
    assert main(arguments) == 1
    printed = capsys.readouterr().err
    assert words in printed
    assert "Traceback" not in printed


def test_a_failed_run_saves_its_part_beside_the_old_file(capsys):
    Path("m.py").write_text(BLOWS_UP)
    Path("run.csv").write_text("old")
    assert main(["run", "m.py:Runaway", "--stop", "2", "--out", "run.csv"]) == 1
    assert "blows up" in capsys.readouterr().err
    assert Path("run.csv").read_text() == "old"
    assert 0.99 < ac.read("run.partial.csv").t[-1] < 1


def test_a_run_that_terminates_says_so(tmp_path, capsys):
    file = tmp_path / "timer.py"
    file.write_text(
        "import acausal as ac\n"
        "class Timer(ac.Component):\n"
        "    def equations(self):\n"
        "        yield ac.when(ac.time >= 0.25, ac.terminate('rung'))\n"
    )
    assert main(["run", f"{file}:Timer", "--solver", "bdf"]) == 0
    assert "to t = 0.25 s (rung)" in capsys.readouterr().out


RC = """
from helpers import rc
model = rc()
"""


def test_sweep_over_lists_and_ranges(capsys):
    Path("m.py").write_text(RC)
    Path("run.toml").write_text('stop = "2 s"\ntimes = 3\n[parameters]\nsource.v = 5\n')
    vary = ["--vary", "r.R=1 ohm:0.1 kohm:3:log", "--vary", "initial(c.v)=0, 1000 mV"]
    files = ["--config", "run.toml", "--out", "runs.npz", "--plot", "runs.png"]
    assert main(["sweep", "m.py", *vary, "--set", "c.C=2", "--workers", "3", *files]) == 0
    data = ac.read("runs.npz")
    assert list(data["r.R"][::3]) == pytest.approx([1, 1, 10, 10, 100, 100])
    exact = 5 + (data["initial(c.v)"] - 5) * np.exp(-data.t / (2 * data["r.R"]))
    assert data["c.v"] == pytest.approx(exact, abs=1e-4)
    assert "6 runs" in capsys.readouterr().out and Path("runs.png").exists()


@pytest.mark.filterwarnings("default::acausal.ModelWarning")
def test_sweep_with_a_failed_steady_state_still_saves_the_others(capsys):
    flags = ["--stop", "steady", "--vary", "winding.R=-0.5:0.5:3", "--out", "runs.csv"]
    assert main(["sweep", MOTOR, *flags, "--keep", "rotor.w"]) == 1
    assert "1 run of 3 failed" in capsys.readouterr().err
    data = ac.read("runs.csv")
    assert list(data["ok"]) == [0, 1, 1] and data["rotor.w"][1] == pytest.approx(24 / 0.05)


def test_linearize_at_a_trimmed_point(capsys):
    Path("m.py").write_text(
        "import acausal as ac\n"
        "class Hull(ac.Component):\n"
        "    F = ac.Input('N', default=9)\n"
        "    M = ac.Parameter('kg', default=1)\n"
        "    V = ac.Variable('m/s', start=1)\n"
        "    def equations(self):\n"
        "        yield self.M * ac.der(self.V) == self.F - ac.quantity('1 kg/m') * self.V**2\n"
    )
    flags = ["linearize", "m.py:Hull", "--input", "F", "--output", "V", "--set", "M=4"]
    for point, V in ([], 1), (["--steady"], 3), (["--target", "V=18 km/h", "--free", "F"], 5):
        assert main([*flags, *point, "--out", "hull.npz"]) == 0
        with np.load("hull.npz") as saved:
            assert (saved["A"].item(), saved["B"].item()) == pytest.approx((-2 * V / 4, 1 / 4))
    assert main([*flags, "--plot", "hull.png"]) == 0 and Path("hull.png").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sweep", MOTOR], "--vary winding.R="),
        (["sweep", MOTOR, "--vary", "winding.r=1,2"], "Did you mean 'winding.R'"),
        (["sweep", MOTOR, "--vary", "winding.R=1:2"], "FROM:TO:COUNT"),
        (["sweep", MOTOR, "--vary", "winding.R=1:2:0.1"], "FROM:TO:COUNT"),
        (["sweep", MOTOR, "--vary", "winding.R=0:2:3:log"], "not 0"),
        (["sweep", MOTOR, "--vary", "winding.R=1", "--vary", "winding.R=2"], "twice"),
        (["linearize", MOTOR, "--target", "load.w=1"], "--free"),
        (["linearize", MOTOR, "--out", "a.csv"], ".npz or .mat"),
    ],
)
def test_studies_refuse_bad_flags(capsys, arguments, words):
    assert main(arguments) == 1
    assert words in capsys.readouterr().err
