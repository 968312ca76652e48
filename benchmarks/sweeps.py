"""Times a sweep on one thread, by default, and in threads. Each figure is the best of three."""

import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import acausal as ac
from acausal.analysis.runs.workers import count_cores

RUNS = {10: 1_000, 1_000: 200, 20_000: 20}  # by stop time


class VanDerPol(ac.Component):
    mu = ac.Parameter(default=1)
    x = ac.Variable(start=2)
    v = ac.Variable(start=0)

    def equations(self):
        yield ac.der(self.x) == self.v
        yield ac.der(self.v) == self.mu * (1 - self.x**2) * self.v - self.x


def seconds(model, stop, threads):
    """Each pool ends with its sweep, since a sweep does not fork beside other threads."""
    values = {"mu": np.linspace(1, 2, RUNS[stop])}
    began = time.perf_counter()
    with ThreadPoolExecutor(threads) if threads else contextlib.nullcontext() as executor:
        ac.sweep(
            model,
            stop,
            values,
            times=501,
            outputs="x",
            solver="bdf",
            executor=executor,
            progress=False,
        )
    return time.perf_counter() - began


if __name__ == "__main__":
    model = ac.compile(VanDerPol())
    print(f"| One run, ms | Speed-up by default | With {count_cores()} threads |")
    print("| --: | --: | --: |")
    for stop, count in RUNS.items():
        rounds = [
            [seconds(model, stop, each) for each in (1, None, count_cores())] for _ in range(3)
        ]
        alone, default, threaded = np.min(rounds, axis=0)
        print(f"| {1e3 * alone / count:.3g} | {alone / default:.2f} | {alone / threaded:.2f} |")
