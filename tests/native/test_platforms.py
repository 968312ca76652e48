"""What differs between operating systems: the C library, encodings, open files, memory."""

import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
from helpers import dae, message_of, rc

import acausal as ac
from acausal.native import objects, routines
from acausal.simulation import memory
from acausal.symbolic.operations import UFUNCS

_INLINED = {"add", "sub", "mul", "div", "neg", "abs", "sign", "min", "max"}

MODEL = """
import acausal as ac
from acausal.components import electrical as el

model = m = ac.System("Ω at 20 °C ± 1 µK, 電")
m.supply, m.r, m.ground = el.VoltageSource(v=6), el.Resistor(R="2 kΩ"), el.Ground()
m.connect(m.supply.p, m.r.p)
m.connect(m.supply.n, m.r.n, m.ground.p)
"""


def python(*arguments, **variables):
    environment = os.environ | {"PYTHONUTF8": "0"} | variables
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True)


def test_every_function_of_the_c_library_gives_numpys_values():
    functions = {name: f for name, f in UFUNCS.items() if name not in _INLINED}
    assert set(functions) <= set(objects.MATHS)

    def value(name, x):
        return functions[name](*[x + (name == "acosh")] * functions[name].nin)

    def equations(s):
        yield ac.der(s.x) == 0.5
        for name in functions:
            yield ac.der(getattr(s, name)) == value(name, s.x)

    part = dae(equations, x=0.25, **dict.fromkeys(functions, 0))
    result = ac.simulate(part, 1, times=3)
    for name in functions:
        np.testing.assert_allclose(result[f"der({name})"], value(name, result["x"]), rtol=1e-6)


@pytest.mark.parametrize(
    ("encoding", "title"),
    [
        ("utf-8", "Ω at 20 °C ± 1 µK, 電"),
        ("cp1252", r"\u03a9 at 20 °C ± 1 µK, \u96fb"),
        ("ascii", r"\u03a9 at 20 \xb0C \xb1 1 \xb5K, \u96fb"),
        ("ascii:replace", "? at 20 ?C ? 1 ?K, ?"),
    ],
)
def test_the_command_line_prints_in_any_encoding(tmp_path, encoding, title):
    script = tmp_path / "model.py"
    script.write_text(MODEL, "utf-8")
    done = python("-m", "acausal", "check", script, PYTHONIOENCODING=encoding)
    assert done.returncode == 0, done.stderr
    assert title in done.stdout.decode(encoding.partition(":")[0])


def test_importing_leaves_the_standard_output_alone():
    done = python("-c", "import sys, acausal; print(sys.stdout.errors)", PYTHONIOENCODING="cp1252")
    assert done.stdout.split() == [b"strict"]


def test_the_command_line_in_the_c_locale_and_a_folder_with_accents(tmp_path):
    folder = tmp_path / os.fsdecode("Jürgen's 模型".encode())
    folder.mkdir()
    (folder / "model.py").write_text(MODEL, "utf-8")
    command = "-m", "acausal", "run", folder / "model.py", "--out", folder / "run.csv"
    done = python(*command, LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONIOENCODING="")
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(ac.read(folder / "run.csv")["r.i"], 0.003)


@pytest.mark.parametrize("settings", [{"frozen": True}, {"executable": "host.exe"}])
def test_an_application_that_embeds_python_is_not_started_again(monkeypatch, settings):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("a process was started"))
    for name, value in settings.items():
        monkeypatch.setattr(sys, name, value, raising=False)
    assert routines._translate_in_processes() is None


def test_a_result_may_take_half_of_the_memory():
    assert 0 < memory._find_limit() <= psutil.virtual_memory().total / 2


@pytest.mark.skipif(os.name != "nt", reason="only Windows refuses to replace it")
def test_a_file_that_is_open_is_kept(tmp_path):
    result, path = ac.simulate(rc(), 1), tmp_path / "run.csv"
    path.write_bytes(b"old")
    with path.open("rb"):
        assert "another program" in message_of(lambda: result.save(path), ac.DataError)
    assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, b"old")]
