"""What editors and type checkers make of the installed package."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import jedi
import pytest

ROOT = Path(__file__).parents[2]
HEAD = """\
import acausal as ac
from acausal.components import blocks, electrical as el, machines, multibody

class Hull(ac.Component):
    M = ac.Parameter("kg")
    V = ac.Variable("m/s")
    p = el.Pin()

r = el.Resistor(R="1 kohm")
"""
SCRIPT = """
class Heavy(Hull):
    M = 100

    def build(self):
        self.x = ac.Variable("m", shape=2)
        self.r = [el.Resistor(R=self.M / 3) for _ in range(3)]

    def equations(self):
        yield self.M * ac.der(self.V) == self.x[0] - self.r[0].p.v * abs(self.V)
        yield ac.when((self.V < 0) & (ac.time > 1), ac.assign(self.V, -self.V))

class Warm(el.Resistor):
    R = 5
    extra = ac.Parameter()

m = ac.System("drive")
m.r = el.Resistor(R="1 kohm")
m.r.R = r.R = 0.6
m.source = el.VoltageSource(v=blocks.Sine(amplitude=5, f=50))
m.warm = Warm(extra=3, initial={"v": 0})
m.connect(m.source.p, r.p)
result = ac.simulate(m, "1 s", parameters={r.R: 3})
result.plot(r.p.v, units={"r.v": "mV"})
print(result[r.v].max() + result.final["r.v"], m.graph().nodes)
el.Resistr()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, skipped = tmp_path_factory.mktemp("site"), shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "acausal", folder / "acausal", ignore=skipped)
    shutil.copytree(ROOT / "components", folder / "acausal" / "components", ignore=skipped)
    return folder


def test_the_stubs_are_current():
    stubs = runpy.run_path(str(ROOT / "scripts" / "make_stubs.py"))["stubs"]()
    files = ROOT.glob("components/**/*.pyi")
    written = {f"{file.parent.name}/{file.name}": file.read_text("utf-8") for file in files}
    assert written == stubs, "run python scripts/make_stubs.py"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("el.Resistor(", {"R=", "alpha=", "T_ref=", "initial="}),
        ("multibody.Body(", {"m=", "r_CM=", "angles_start="}),
        ("r.", {"p", "n", "heat_port", "R", "v"}),
        ("r.p.", {"v", "i"}),
        ("machines.DC_PermanentMagnet().flange.", {"phi", "tau"}),
        ("Hull().", {"M", "V", "p"}),
        ("Hull().p.", {"v", "i"}),
    ],
)
def test_jedi_completes(site, typed, expected):
    project, environment = jedi.Project(site), jedi.InterpreterEnvironment()
    script = jedi.Script(HEAD + typed, project=project, environment=environment)
    assert expected <= {each.name for each in script.complete()}


def test_jedi_goes_to_the_source_of_a_part(site):
    project, environment = jedi.Project(site), jedi.InterpreterEnvironment()
    script = jedi.Script(HEAD + "el.Resistor", project=project, environment=environment)
    assert [each.module_path.name for each in script.goto(follow_imports=True)] == ["basic.py"]


def test_mypy_finds_the_one_fault_of_a_script(site, tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(HEAD + SCRIPT, "utf-8")
    # Other libraries are left out, since reading them would take most of a minute.
    skipped = "numba,llvmlite,scipy,matplotlib,pandas,pint,networkx,control,IPython,plotly"
    modules = ",".join(f"{name}.*" for name in skipped.split(","))
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\ncheck_untyped_defs = True\n"
        f"[mypy-{modules}]\nfollow_imports = skip\nfollow_imports_for_stubs = True\n"
    )
    found = subprocess.run(
        [sys.executable, "-m", "mypy", "user.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    errors = [line for line in found.stdout.splitlines() if "error:" in line]
    assert len(errors) == 1 and "Resistr" in errors[0], found.stdout
