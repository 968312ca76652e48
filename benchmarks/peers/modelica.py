"""OpenModelica, which builds the models of `Workloads.mo` from components."""

import os
import re
import shutil
from pathlib import Path
from typing import ClassVar

import numpy as np
from harness import processes
from harness.cases import POINTS
from harness.tool import ColdRun, Tool, repeated_solves

# The quickest of dassl, ida (with KLU) and cvode, and the size from which the new back end is
# used. It halves the build of a large model, which dominates, though it solves 1.5 times as long.
SETTINGS = {
    "motor": ("dassl", None),
    "buck": ("cvode", None),
    "line": ("ida", 300),
    "ladder": ("ida", 300),
    "plate": ("ida", 15),
    "chain": ("ida", None),
}

BUILD_ALLOWANCE = 10  # times the limit of a run
SCRIPT = """
setCommandLineOptions("{flags}");
loadFile("{library}");
loadString("model Run extends Workloads.{model}; end Run;");
buildModel(Run, stopTime={stop}, numberOfIntervals={intervals}, outputFormat="csv",
  variableFilter="out[0-9]");
getErrorString();
"""


class OpenModelica(Tool):
    name = "openmodelica"
    remedy = (
        "micromamba create -p FOLDER -c conda-forge omcompiler, "
        "then put FOLDER/bin on PATH or set OMC=FOLDER/bin/omc"
    )
    largest: ClassVar[dict] = {"ladder": 10_000}

    def is_installed(self):
        return _compiler() is not None

    def version(self):
        return re.search(r"\d+\.\d+[.\d]*", self._run([_compiler(), "--version"]).text)[0]

    def cold_run(self, case, rtol):
        build = self._build(case)
        run, solve, values = self._simulate(case, rtol)
        megabytes = max(build.megabytes, run.megabytes)
        return ColdRun(build.seconds, solve, build.seconds + run.seconds, megabytes, values)

    def solves(self, case, rtols, budget):
        if not (self.folder / case.folder_name / "Run").exists():
            self._build(case)
        return [repeated_solves(lambda r=r: self._simulate(case, r)[1:], budget) for r in rtols]

    def _build(self, case):
        folder = self.folder / case.folder_name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        (folder / "build.mos").write_text(_script(case))
        finished = self._run([_compiler(), "build.mos"], folder, BUILD_ALLOWANCE)
        if not (folder / "Run").exists():
            raise processes.failure(finished.text)
        return finished

    def _simulate(self, case, rtol):
        """Its own timer leaves out the start of the process, and reading the model's files."""
        folder = self.folder / case.folder_name
        flags = [f"-tolerance={rtol}", "-lv=LOG_STATS", f"-s={_solver(case, rtol)}"]
        finished = self._run([folder / "Run", *flags], folder)
        seconds = float(re.search(r"(\S+)s +\[ *100\.0%\] total", finished.text)[1])
        return finished, seconds, _read(folder / "Run_res.csv", case)

    def _run(self, command, folder=None, allowance=1):
        return processes.run(
            command, allowance * self.limit, folder, _environment(), deep_stack=True
        )


def _compiler():
    found = shutil.which(os.environ.get("OMC", "omc"))
    return Path(found).absolute() if found else None


def _environment():
    """What activating a conda environment would set: its C compilers lie beside omc."""
    programs = _compiler().parent
    environment = {"PATH": os.pathsep.join([str(programs), os.environ["PATH"]])}
    for variable, pattern in {"CC": "*-conda-*-cc", "CXX": "*-conda-*-c++"}.items():
        if path := next(programs.glob(pattern), None):
            environment[variable] = str(path)
    return environment


def _solver(case, rtol):
    """Cvode fails at the tolerance of a cross-check."""
    solver, _ = SETTINGS[case.family]
    return "dassl" if solver == "cvode" and rtol < 1e-8 else solver


def _script(case):
    _, large = SETTINGS[case.family]
    return SCRIPT.format(
        flags="--newBackend" if large and case.size >= large else "",
        library=Path(__file__).with_name("Workloads.mo"),
        model=case.family.title() + (f"(N = {case.size})" if case.size else ""),
        stop=case.stop,
        intervals=POINTS - 1,
    )


def _read(path, case):
    """Events add rows, and take the place of the output points that they meet."""
    table = np.genfromtxt(path, delimiter=",", names=True)
    times = np.linspace(0, case.stop, POINTS)
    columns = [table[f"out{k + 1}"] for k in range(len(case.outputs))]
    return np.array([np.interp(times, table["time"], column) for column in columns])
