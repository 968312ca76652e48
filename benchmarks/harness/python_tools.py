"""The tools that run in Python, each through `worker.py`."""

import importlib.metadata
import importlib.util
import json
import os
import shutil
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np

from harness import processes
from harness.cases import MILLION_PARTS
from harness.tool import ColdRun, Solves, Tool

BENCHMARKS = str(Path(__file__).parents[1])
COMPILE_LIMIT = 600


class PythonTool(Tool):
    module: str
    remedy = "pip install '.[benchmark]'"

    def is_installed(self):
        return importlib.util.find_spec(self.name) is not None

    def version(self):
        return importlib.metadata.version(self.name)

    def cold_run(self, case, rtol):
        finished, build, [(seconds, values)] = self._work(self.module, case, [rtol], 0)
        return ColdRun(build, seconds[0], finished.seconds, finished.megabytes, values)

    def solves(self, case, rtols, budget):
        return self._work(self.module, case, rtols, budget)[2]

    def python(self, arguments, limit, **environment):
        path = os.pathsep.join(filter(None, [BENCHMARKS, os.environ.get("PYTHONPATH")]))
        # Bytecode is kept, as an installed package has it.
        environment |= {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""}
        return processes.run([sys.executable, "-P", *arguments], limit, environment=environment)

    def _work(self, module, case, rtols, budget):
        job, answer = self.folder / "job.json", self.folder / "answer.json"
        task = {"module": module, "case": case, "rtols": rtols, "budget": budget}
        job.write_text(json.dumps(task))
        limit = self.limit * len(rtols) * (5 if case.name == MILLION_PARTS else 1)
        finished = self.python(["-m", "harness.worker", job, answer], limit)
        found = json.loads(answer.read_text())
        solves = [Solves(seconds, np.array(values)) for seconds, values in found["solves"]]
        return finished, found["build"], solves


class Casadi(PythonTool):
    name, module = "casadi", "peers.casadi_idas"
    families = "motor", "line", "ladder", "plate", "chain"
    largest: ClassVar[dict] = {"ladder": 100_000}


class Scipy(PythonTool):
    name, module = "scipy", "peers.scipy_ivp"
    families = "motor", "line", "ladder", "plate"
    largest: ClassVar[dict] = {"ladder": 100_000}


class Acausal(PythonTool):
    """Each process gets a cache that holds the compiled solver, and no model of the benchmark."""

    name, module = "acausal", "harness.ours"

    def compile_solver(self, cache):
        """The figures of the first run after installing; none if `cache` already has its work."""
        self._solver_cache = cache
        cache.mkdir(parents=True, exist_ok=True)
        known = set(cache.rglob("*"))
        arguments = ["-m", "harness.first_run"]
        finished = super().python(arguments, COMPILE_LIMIT, ACAUSAL_CACHE_DIR=str(cache))
        is_announced = "compiling" in finished.text
        if known and not is_announced:
            return None
        return {"seconds": finished.seconds, "is_announced": is_announced}

    def python(self, arguments, limit):
        cache = self.folder / "cache"
        shutil.rmtree(cache, ignore_errors=True)
        shutil.copytree(self._solver_cache, cache)
        return super().python(arguments, limit, ACAUSAL_CACHE_DIR=str(cache))
