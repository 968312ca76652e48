"""Times a look-up within the native residual, and a run with many tables.

python benchmarks/tables.py
"""

import ctypes
import time

import numpy as np

import acausal as ac
from acausal.simulation.model import programs_of

PARTS, CALLS = 2_000, 300


def model_with(table):
    count = len(table.axes)

    class Cell(ac.Component):
        x = ac.Variable(shape=count, start=0.5)

        def equations(self):
            yield ac.der(self.x[0]) == -table(*self.x)
            for k in range(1, count):
                yield ac.der(self.x[k]) == 0

    m = ac.System("cells")
    m.cell = [Cell() for _ in range(PARTS)]
    return ac.compile(m)


def nanoseconds(table, is_jumping):
    """For each part's equations. Arguments move a little between calls, or else anywhere."""
    program, p = programs_of(model_with(table)).default
    problem, rng = program.problem(p, 0.0), np.random.default_rng(0)
    kernel = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 4)(problem.residual_kernel)
    addresses = problem.knowns.ctypes.data, problem.z.ctypes.data, problem.table
    residual, first, times = problem.residual.ctypes.data, rng.uniform(0, 0.9, len(problem.z)), []
    for call in range(CALLS):
        problem.z[:] = rng.random(len(first)) if is_jumping else first + 1e-5 * call
        began = time.perf_counter()
        kernel(*addresses, residual)
        times.append(time.perf_counter() - began)
    return np.median(times) / PARTS * 1e9


def table_of(count, points, method, is_equal):
    x = np.linspace(0, 1, points) ** (1 if is_equal else 1.5)
    return ac.Table([x] * count, np.random.default_rng(0).random([points] * count), method)


if __name__ == "__main__":
    print("| Axes × points | Method | Equal, ns | Unequal, ns | Unequal and at random, ns |")
    print("| --- | --- | --: | --: | --: |")
    for count, points in (1, 1000), (2, 30), (5, 8):
        for method in ("linear", "spline"):
            equal, unequal = (table_of(count, points, method, each) for each in (True, False))
            cases = (equal, False), (unequal, False), (unequal, True)
            times = " | ".join(f"{nanoseconds(*case):,.1f}" for case in cases)
            print(f"| {count} × {points:,} | {method} | {times} |", flush=True)
