"""Times a sweep on one thread, on all cores, and in processes. Each figure is the best of three."""

import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np

import acausal as ac
from acausal.analysis.runs.pools import cores

RUNS = {10: 1_000, 1_000: 200, 20_000: 20}  # by stop time


class VanDerPol(ac.Component):
    mu = ac.Parameter(default=1)
    x = ac.Variable(start=2)
    v = ac.Variable(start=0)

    def equations(self):
        yield ac.der(self.x) == self.v
        yield ac.der(self.v) == self.mu * (1 - self.x**2) * self.v - self.x


def seconds(model, stop, executor):
    values = {"mu": np.linspace(1, 2, RUNS[stop])}
    began = time.perf_counter()
    ac.sweep(model, stop, values, outputs="x", solver="bdf", executor=executor, progress=False)
    return time.perf_counter() - began


if __name__ == "__main__":
    model = ac.compile(VanDerPol())
    print(f"| One run, ms | Speed-up with {cores()} threads | With {cores()} processes |")
    print("| --: | --: | --: |")
    with ProcessPoolExecutor(cores()) as processes, ThreadPoolExecutor(1) as one:
        for stop, count in RUNS.items():
            rounds = [[seconds(model, stop, e) for e in (one, None, processes)] for _ in range(3)]
            alone, threaded, spread = np.min(rounds, axis=0)
            print(f"| {1e3 * alone / count:.3g} | {alone / threaded:.2f} | {alone / spread:.2f} |")
