"""The command line, and the example."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import acausal as ac
from acausal.cli import main

MOTOR = str(Path(__file__).parents[1] / "examples" / "dc_motor.py")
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
