"""Times a step of a chain of growing length, in the plane and in space.

python benchmarks/chains.py
"""

from acausal.components import multibody, planar
from workloads import chain

import acausal as ac


def microseconds_per_step_and_link(links, library):
    model = ac.compile(chain(links, library))
    runs = [
        ac.simulate(model, 4 / links**0.5, times=501, solver="bdf", outputs=[]) for _ in range(2)
    ]
    return min(run.stats.seconds / run.stats.steps for run in runs) / links * 1e6


if __name__ == "__main__":
    sizes = 20, 50, 100, 200
    print(f"| Links | {' | '.join(map(str, sizes))} |\n| --- |{' --: |' * len(sizes)}")
    for library in (planar, multibody):
        times = " | ".join(f"{microseconds_per_step_and_link(n, library):.1f}" for n in sizes)
        print(f"| `{library.__name__.rpartition('.')[2]}` | {times} |", flush=True)
