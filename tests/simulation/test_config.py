"""`--config` and `--variant`, on an RC circuit whose answers are known."""

import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import assert_follows, assert_names

import acausal as ac
from acausal.cli import main

MODEL = """
import acausal as ac
from acausal.components import electrical as el

class Probe(ac.Component):
    x = ac.Parameter(default=0)
    y = ac.Parameter(default=0)
    weights = ac.Parameter(shape=2, default=[1, 1])
    root = ac.Variable(start=1)
    total = ac.Variable()
    def equations(self):
        yield self.root**2 == 4
        yield self.total == self.x + self.y + self.weights[0] + 10 * self.weights[1]

def levels():
    curve = ac.Table([-9, 9], [-3, 3])
    return {"one": el.Resistor(R=1), "two": el.Resistor(R=2), "map": el.TableResistor(i_of_v=curve)}

stop = 3
model = m = ac.System("rc")
m.source, m.c, m.ground, m.probe = el.VoltageSource(v=1), el.Capacitor(C=1), el.Ground(), Probe()
m.r = [ac.Variants(levels()) for _ in range(2)]
m.connect(m.source.p, m.r[0].p)
m.connect(m.r[0].n, m.r[1].p)
m.connect(m.r[1].n, m.c.p)
m.connect(m.c.n, m.source.n, m.ground.p)
compiled = ac.compile(m)
"""


@pytest.fixture(autouse=True)
def beside_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("m.py").write_text(MODEL)
    Path("cases").mkdir()


def command(name, text, *flags, model="m.py", encoding="utf-8"):
    Path("cases/a.toml").write_text(text, encoding, newline="")
    return main([name, model, "--config", "cases/a.toml", *flags])


def run(text, *flags, **options):
    assert command("run", text, "--out", "run.csv", *flags, **options) == 0
    return ac.read("run.csv")


def assert_charges(data, tau, final=1, first=0):
    assert_follows(data["c.v"], final + (first - final) * np.exp((data.t[0] - data.t) / tau))


@pytest.mark.parametrize(
    "heading", ["solver = 'radau'", "[solver]\nmethod = 'radau'", "[run]", "[simulation.solver]"]
)
def test_options_stand_at_the_top_or_under_a_heading(heading):
    text = f"""format = 1
        {heading}
        start = 1
        stop = "0.1 min"
        rtol = 1e-10
        atol = 1e-12
        max_step = "500 ms"
        times = 11
        outputs = ["c.v"]
        out = "own.csv"
        plot = "own.svg"
    """
    assert command("run", text) == 0
    data = ac.read("cases/own.csv")
    assert list(data.t) == list(np.linspace(1, 6, 11))
    assert "c.i" not in data.names and Path("cases/own.svg").exists()
    assert_follows(data["c.v"], 1 - np.exp((1 - data.t) / 2), 1e-8)


@pytest.mark.parametrize(
    "text",
    [
        '[parameters]\n"c.C" = 0.25',
        '[parameters]\nc.C = "250 mF"',
        "[parameters.c]\nC = 0.25",
        "parameters = {c = {C = 0.25}}",
        '[parameters]\n"r[*].R" = 0.25',
        '[parameters]\nr.0.R = 0.1\n"r[*].R" = 0.4',
    ],
)
def test_the_ways_to_write_a_path(text):
    assert_charges(run(text), 0.5)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding):
    assert_charges(run('[initial]\r\nc.v = "500000 µV"', encoding=encoding), 2, first=0.5)


def test_vectors_guesses_and_parameters_that_are_named_like_a_table():
    data = run("[parameters]\nprobe = {x = 1, y = 2, weights = [3, 4]}\n[guess]\nprobe.root = -1")
    assert (data["probe.total"][0], data["probe.root"][0]) == pytest.approx((46, -2))


@pytest.mark.parametrize(
    ("text", "flags", "first"),
    [
        ('initial = "steady"', [], 1),
        ('[run]\ninitial = "steady"\n[initial]\nc.v = 3', [], 3),
        ("steady = true\n[initial]\nc.v = 3", ["--initial", "c.v=4"], 4),
        ('initial = ["steady", {c.v = 3}]', [], 3),
        ("[initial]\nc.v = 3", ["--steady"], 1),
        ('[initial.c]\n"der(v)" = 1', [], -1),
    ],
)
def test_starts(text, flags, first):
    assert_charges(run(text, *flags), 2, first=first)


@pytest.mark.parametrize("model", ["m.py", "m.py:compiled"])
@pytest.mark.parametrize(
    ("text", "flags", "ohms"),
    [
        ('"r[*]" = "two"', [], 4),
        ('"r[0]" = "map"\n"r[*]" = "two"', [], 5),
        ('"r[0]" = "map"', ["--variant", "r[*]=two"], 4),
        ("", ["--variant", "r[1]=map", "--variant", "r[*]=two"], 5),
    ],
)
def test_variants(model, text, flags, ohms):
    assert_charges(run("[variants]\n" + text, *flags, model=model), ohms)


def test_tables_from_a_file_beside_it_and_inline():
    Path("cases/iv.csv").write_text("I (mA),U (V)\n-9000,-9\n9000,9\n")
    data = run("""
        variants = {"r[0]" = "map"}
        [parameters]
        "r[0].i_of_v" = {file = "iv.csv", x = "U", y = "I", method = "pchip"}
        [inputs.source.v]
        x = [0, 3000]
        y = [0, 3]
        units = ["ms", "V"]
    """)
    assert_follows(data["c.v"], data.t - 2 * (1 - np.exp(-data.t / 2)))


def test_flags_override_the_file():
    text = """stop = 9
        times = [0, "1 s"]
        out = "own.csv"
        inputs = {source.v = {x = [0, 9], y = [0, 9]}}
        parameters = {"r[0].R" = 7, c.C = 2}
    """
    data = run(text, "--stop", "2", "--times", "5", "--set", "r[*].R=3", "--set", "source.v=5")
    assert list(data.t) == [0, 0.5, 1, 1.5, 2] and not Path("cases/own.csv").exists()
    assert_charges(data, 12, final=5)


def test_check_summarises_what_would_run(capsys):
    assert command("check", 'out = "own.csv"\n[variants]\n"r[*]" = "two"\n[initial]\nc.v = 3') == 0
    printed = capsys.readouterr().out
    assert "r[*] = two" in printed and "c.v = 0" not in printed
    assert not Path("cases/own.csv").exists()


@pytest.mark.parametrize("name", ["run", "check"])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("stopp = 1", ["stopp", "Did you mean 'stop'"]),
        ("[solver]\nrtoll = 1", ["[solver] rtoll", "'rtol'"]),
        ("[parameter]\nc.C = 1", ["'parameters'"]),
        ("c.C = 1", ["[parameters]"]),
        ("format = 2\nnovelty = 1", ["format 2", "Upgrade"]),
        ("format = true", ["format", "whole number"]),
        ("stop = true", ["stop", "number", "true"]),
        ("stop = 12:00:00", ["stop", "number"]),
        ('stop = "1 m"', ["stop", "does not fit"]),
        ("rtol = 2", ["rtol", "between"]),
        ("times = 0.1", ["times", "count"]),
        ("outputs = [1]", ["outputs", "text"]),
        ('outputs = "c.V"', ["outputs", "'c.v'"]),
        ('solver = "radua"', ["'radau'"]),
        ('initial = "stedy"', ['"steady"']),
        ("parameters = 1", ["[parameters]"]),
        ("stop = 1\n[run]\nstop = 2", ["[run] stop", "twice"]),
        ('[solver]\nmethod = "bdf"\nsolver = "bdf"', ["twice", "method"]),
        ('[parameters]\nc.C = 1\n"c.C" = 2', ["c.C", "twice"]),
        ("[parameters]\nsource.v = 1\n[inputs]\nsource.v = 2", ["twice", "[parameters] source.v"]),
        ("stop = 1\nstop = 2", ["stop = 2", "once"]),
        ('initial = "steady"\n[initial]\nc.v = 1', ["steady = true"]),
        ("[parameters]\nc.C = 2 mF", ["line 2", "quotes"]),
        ("[parameters]\nc.c = 1", ["[parameters] c.c", "'c.C'"]),
        ('[parameters]\nc.C = "1 V"', ["[parameters] c.C", "does not fit"]),
        ("[parameters]\nc.C = -1", ["[parameters] c.C"]),
        ("[parameters]\nc.C = true", ["[parameters] c.C", "number"]),
        ("[parameters]\nc.C = [1, 2]", ["[parameters] c.C"]),
        ("[parameters]\nstop = 1", ["above the first"]),
        ("[inputs]\nc.C = 1", ["[inputs] c.C", "parameter"]),
        ("[initial]\nc.V = 1", ["[initial] c.V", "'c.v'"]),
        ("[guess]\nc.v = {}", ["[guess] c.v"]),
        ('[variants]\n"r[0]" = 2', ["r[0]", "level"]),
        ('[variants]\n"r[*]" = "twoo"', ["[variants] r[*]", "'two'"]),
        ('[inputs]\nsource.v = {file = "no.csv"}', ["source.v", "no.csv"]),
        ('[inputs]\nsource.v = {fiel = "a.csv", x = "t"}', ["'file'"]),
        ("[inputs]\nsource.v = {x = [0, 1], y = [0, 1], metod = 1}", ["'method'"]),
        ("[inputs]\nsource.v = {x = [0, 1], y = [0, 1], method = 1}", ["its method"]),
        ("[inputs]\nsource.v = {x = [0, 1], y = [0]}", ["source.v", "table"]),
    ],
)
def test_mistakes_name_the_file_and_the_key(capsys, name, text, words):
    assert command(name, text) == 1
    printed = capsys.readouterr().err
    assert_names(printed, "a.toml", *words)
    assert "traceback" not in printed.lower()


def test_a_wrong_flag_is_not_blamed_on_the_file(capsys):
    assert command("run", "[parameters]\nc.C = 2", "--set", "c.c=1") == 1
    assert "a.toml" not in capsys.readouterr().err


def test_the_file_in_the_manual_runs():
    root = Path(__file__).parents[2]
    page = (root / "docs" / "command-line.md").read_text("utf-8")
    text = page.split("```toml")[1].split("```")[0]
    assert command("run", text, model=str(root / "examples" / "electric_vehicle.py")) == 0
    data = ac.read("cases/cold.csv")
    assert (data.t[-1], data["stator.T"][0]) == pytest.approx((300, 278.15))


def test_a_missing_file_and_two_files(capsys):
    Path("fast.toml").touch()
    assert main(["run", "m.py", "--config", "fats.toml"]) == 1
    assert_names(capsys.readouterr().err, "fats.toml", "Did you mean 'fast.toml'")
    with pytest.raises(SystemExit):
        main(["run", "m.py", "--config", "fast.toml", "--config", "fast.toml"])
