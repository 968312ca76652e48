"""Prints the median seconds of a sweep of motor runs: `python -m harness.motor_sweep CORES`.

The process is held to that many cores, and the sweep keeps its defaults.
"""

import os
import statistics
import sys
import time

import numpy as np
import workloads

import acausal as ac
from harness.cases import case_named

RUNS, REPEATS = 2_000, 3


def seconds(model, case):
    began = time.perf_counter()
    voltages = {"supply.v": np.linspace(12, 24, RUNS)}
    runs = ac.sweep(model, case.stop, voltages, outputs=case.outputs, progress=False)
    spent = time.perf_counter() - began
    np.testing.assert_allclose([runs[path][-1][-1] for path in case.outputs], case.final, rtol=1e-4)
    return spent


if __name__ == "__main__":
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
    model, case = ac.compile(workloads.motor()), case_named("motor")
    print(statistics.median(seconds(model, case) for _ in range(REPEATS)))
