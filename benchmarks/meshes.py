"""Times the built-in LU against CHOLMOD, KLU and AMD on thermal meshes. It needs [suitesparse]."""

import statistics

import numpy as np
import workloads

import acausal as ac
from acausal.sparse import suitesparse

MESHES = ("plate", 100), ("plate", 300), ("cube", 12), ("cube", 16), ("cube", 22), ("cube", 30)
BUDGET = 6  # seconds for the repeats of one solve


def timed(model, name):
    runs = []
    while len(runs) < 5 and sum(run.stats.seconds for run in runs) < BUDGET:
        runs.append(
            ac.simulate(model, 2000, times=501, outputs=model.states[0], linear_solver=name)
        )
    return statistics.median(run.stats.seconds for run in runs), runs[0][model.states[0]]


def main():
    others = [name for name in ("cholmod", "klu", "amd") if suitesparse.module(name)]
    print("| Mesh | Unknowns | Chosen | builtin, s |", *(f"{name}, s |" for name in others))
    print("| --- | --: | --- | --: |" + " --: |" * len(others))
    for family, size in MESHES:
        model = ac.compile(getattr(workloads, family)(size))
        chosen = ac.simulate(model, 1e-9, times=2).stats.linear_solver
        seconds, values = zip(*(timed(model, name) for name in ("builtin", *others)), strict=True)
        for other in values[1:]:
            np.testing.assert_allclose(other, values[0], rtol=1e-5)
        cells = f"{family}({size})", f"{len(model.states):,}", chosen
        print("|", " | ".join([*cells, *(f"{each:.3g}" for each in seconds)]), "|", flush=True)


if __name__ == "__main__":
    main()
