"""How far each workload is from what memory traffic and the LU's arithmetic alone would take.

A step must read and write the six vectors of the history. A residual reads a value and an index for
each entry of the Jacobian, and its solve does so for each entry of the factors. A factorisation
reads the one and writes the other. The rates are this machine's, on one core: copying arrays as
large as the workload's, and a dense matrix product.
"""

import os
import timeit

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from workloads import WORKLOADS

import acausal as ac
from acausal.simulation.result import recording_of
from acausal.simulation.stepping.integration import Integration

HISTORY_BYTES, ENTRY_BYTES = 6 * 2 * 8, 8 + 4
SMALLEST_COPY = 2**17  # bytes; below this the call would be timed


def best_seconds(work, repeats):
    return min(timeit.repeat(work, number=1, repeat=repeats))


def bytes_per_second(size):
    source, target = np.ones((2, max(size, SMALLEST_COPY) // 16))
    return 2 * source.nbytes / best_seconds(lambda: np.copyto(target, source), 50)


def multiplications_per_second():
    matrix = np.ones((600, 600))
    return 600**3 / best_seconds(lambda: matrix @ matrix, 10)


def factors_of(result):
    record = recording_of(result)
    run = Integration(record.program, record.p, record.settings, record.kept)
    run.complete()
    return run.run.integrator.corrector.system.lu


def row(name, workload, arithmetic_rate):
    model, outputs = ac.compile(workload.system()), list(workload.final)
    runs = [ac.simulate(model, workload.stop, times=501, outputs=outputs) for _ in range(5)]
    stats, lu = min((run.stats for run in runs), key=lambda s: s.seconds), factors_of(runs[0])
    filled = int(lu.size + lu.lower_starts[lu.size] + lu.upper_starts[lu.size])
    history, matrices = HISTORY_BYTES * lu.size, ENTRY_BYTES * (len(lu.rows) + filled)
    traffic = stats.steps * history + (stats.residuals + stats.factorizations) * matrices
    memory = traffic / bytes_per_second(history // 2 + matrices)
    arithmetic = (stats.residuals * filled + stats.factorizations * lu.operations) / arithmetic_rate
    times = 1e9 * np.array([stats.seconds, memory, arithmetic]) / (lu.size * stats.steps)
    cells = [f"{lu.size:,}", f"{stats.steps:,}", *(f"{each:.3g}" for each in times)]
    return " | ".join(["", name, *cells, f"{times[0] / times[1:].max():.1f}", ""]).strip()


def main():
    print("| Workload | Unknowns | Steps | Ours, ns | Memory, ns | LU, ns | Above the floor |")
    print("| --- |" + " --: |" * 6)
    arithmetic_rate = multiplications_per_second()
    for name, workload in WORKLOADS.items():
        print(row(name, workload, arithmetic_rate), flush=True)


if __name__ == "__main__":
    main()
