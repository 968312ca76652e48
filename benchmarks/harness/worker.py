"""Builds and solves with one Python tool: `python -m harness.worker job.json answer.json`.

In the tool's module, `prepare(case)(rtol)` builds the model and gives a function that solves it.
"""

import functools
import importlib
import json
import sys
import time
from pathlib import Path

from harness.cases import Case
from harness.tool import repeated_solves


def timed(action):
    began = time.perf_counter()
    result = action()
    return time.perf_counter() - began, result


def work(module, case, rtols, budget):
    """With a budget the solves are warm: an untimed one goes before them."""
    prepare = importlib.import_module(module).prepare
    began = time.perf_counter()
    solver_at = prepare(Case(*case))
    solvers = [solver_at(rtol) for rtol in rtols]
    build = time.perf_counter() - began
    if budget:
        solvers[0]()
    found = [repeated_solves(functools.partial(timed, solve), budget) for solve in solvers]
    return {"build": build, "solves": [(seconds, values.tolist()) for seconds, values in found]}


if __name__ == "__main__":
    job, answer = map(Path, sys.argv[1:])
    answer.write_text(json.dumps(work(**json.loads(job.read_text()))))
