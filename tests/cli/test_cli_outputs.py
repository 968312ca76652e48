"""The command line drops no flag, and overwrites no input. All data are synthetic."""

import os
import sys
from pathlib import Path

import pytest

import acausal as ac
from acausal.cli import main

MODEL = """
import acausal as ac
from acausal.components import blocks
model = blocks.FirstOrder(T=2, u=1)
"""
LOG = "time,u,y\n0,1,0\n1,1,0.39\n2,1,0.64\n3,1,0.78\n"
DATA = "--data log.csv --measured y=y"
COMMANDS = {
    "run": ".csv .npz .html",
    "sweep --vary T=1,2": ".csv .mat",
    "verify": ".csv .npz",
    "linearize --input u": ".npz .mat",
    f"fit {DATA} --estimate T=1": ".toml .html",
    f"validate {DATA} --limit y=0.1": ".html .htm",
}


@pytest.fixture(autouse=True)
def in_a_folder_with_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lag.py").write_text(MODEL)
    Path("log.csv").write_text(LOG)


def call(line):
    command, *flags = line.split()
    try:
        return main([command, "lag.py", *flags])
    except SystemExit as refusal:
        return refusal.code


def assert_refused(line, words, capsys):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    assert call(line) in (1, 2)
    assert words in capsys.readouterr().err
    assert files() == before


def link(name, target, make=os.symlink):
    try:
        make(target, name)
    except OSError:
        pytest.skip("this system makes no links")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_out_and_plot_is_written(command):
    outs = [f"out{suffix}" for suffix in COMMANDS[command].split()]
    assert call(f"{command} --out {' --out '.join(outs)} --plot a.svg --plot b.svg") == 0
    assert all(Path(name).stat().st_size > 200 for name in [*outs, "a.svg", "b.svg"])


def test_each_diagram_is_written():
    assert call("check --diagram a.svg --diagram b.svg") == 0
    assert sorted(path.name for path in Path().glob("*.svg")) == ["a.svg", "b.svg"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run --stop 1 --stop 2", "give --stop once"),
        ("sweep --vary T=1,2 --solver bdf --solver radau", "give --solver once"),
        (f"fit {DATA} --loss linear --loss huber", "give --loss once"),
        ("run --set T=1 --set T=2", "--set names T twice"),
        ("run --initial y=1 --initial y=2", "--initial names y twice"),
        ("run --variant a=b --variant a=c", "--variant names a twice"),
        ("run --plot a.svg --units time=h --units time=min", "--units names time twice"),
        ("linearize --free u --target y=1 --target y=2", "--target names y twice"),
        (f"fit {DATA} --measured y=u --estimate T", "--measured names y twice"),
        (f"fit {DATA} --estimate T=1 --estimate T=2", "--estimate names T twice"),
        (f"validate {DATA} --limit y=1 --limit y:rmse=2", "--limit names y:rmse twice"),
    ],
)
def test_a_repeat_that_would_be_dropped_is_refused(line, words, capsys):
    assert_refused(line, words, capsys)


@pytest.mark.parametrize("command", ["check", "run", "sweep --vary T=1,2", "verify"])
def test_a_toml_file_may_not_write_over_its_table(command, capsys):
    Path("sub").mkdir()
    table = 'u = { file = "../log.csv", x = "time", y = "u" }'
    Path("sub/run.toml").write_text(f'out = "../sub/../log.csv"\n[inputs]\n{table}')
    assert_refused(f"{command} --config sub/run.toml", "log.csv, which is an input", capsys)


@pytest.mark.parametrize(
    "reading",
    [
        "ac.Table.read('log.csv', 'time', 'u')",
        "import numpy; numpy.loadtxt('log.csv', delimiter=',', skiprows=1)",
        "import pandas; pandas.read_csv('log.csv')",
    ],
)
def test_what_the_model_reads_is_an_input(reading, capsys):
    Path("lag.py").write_text(MODEL + reading)
    assert_refused("run --out log.csv", "which is an input", capsys)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("make", [os.symlink, os.link])
def test_a_link_to_the_model_is_no_output(command, make, capsys):
    link(out := "out" + COMMANDS[command].split()[0], "lag.py", make)
    link("plot.svg", "lag.py", make)
    assert_refused(f"{command} --out {out}", "lag.py, which is an input", capsys)
    assert_refused(f"{command} --plot plot.svg", "lag.py, which is an input", capsys)
    assert_refused("check --diagram plot.svg", "lag.py, which is an input", capsys)


def test_a_fit_writes_over_neither_its_options_nor_its_data(capsys):
    Path("run.toml").write_text("rtol = 1e-7")
    fit = f"fit {DATA} --estimate T=1 --config run.toml"
    assert_refused(f"{fit} --out ./run.toml", "run.toml, which is an input", capsys)
    link("page.html", "log.csv")
    assert_refused(f"{fit} --out page.html", "log.csv, which is an input", capsys)


def test_two_outputs_may_not_be_one_file(capsys):
    assert_refused(f"run --out a.csv --out {Path('a.csv').absolute()}", "the same file", capsys)
    link("b.svg", "a.npz")
    assert_refused("run --out a.npz --plot b.svg", "the same file", capsys)


def test_a_hopeless_plot_is_refused_before_the_run(capsys):
    assert_refused("run --out a.csv --plot a.txt", "the name of a plot", capsys)
    assert_refused("run --out a.csv --plot none/a.png", "there is no folder", capsys)


def test_an_earlier_output_is_replaced():
    assert (call("run --out a.csv"), call("run --out a.csv --stop 2")) == (0, 0)
    assert ac.read("a.csv").t[-1] == 2


def test_one_failed_file_does_not_stop_the_others(capsys):
    assert call("run --out a.html --out a.npz --units nothing=mV") == 1
    assert "nothing" in capsys.readouterr().err
    assert ac.read("a.npz").t[-1] == 1


def test_the_files_are_written_although_the_output_is_closed(monkeypatch):
    with open(os.devnull, "w") as closed:
        monkeypatch.setattr(sys, "stdout", closed)
    assert call("run --out a.csv --out b.csv") == 1
    assert (ac.read("a.csv").t[-1], ac.read("b.csv").t[-1]) == (1, 1)


def test_a_failed_run_goes_to_each_partial_file_but_not_over_an_input(capsys):
    Path("a.partial.csv").write_text(LOG)
    failing = "m = model = ac.System('x'); m.lag = blocks.FirstOrder(T=2, u=ac.sqrt(0.5 - ac.time))"
    Path("lag.py").write_text(f"{MODEL}ac.read('a.partial.csv')\n{failing}")
    assert call("run --out a.csv --out b.csv --out c.npz") == 1
    assert "which is an input" in capsys.readouterr().err
    assert Path("a.partial.csv").read_text() == LOG
    assert 0.4 < ac.read("b.partial.csv").t[-1] == ac.read("c.partial.npz").t[-1] <= 0.5
