"""What the default settings cost: the default times, and the choice of method.

python benchmarks/defaults.py
"""

import runpy
import time
from pathlib import Path

from workloads import buck, chain, ladder, line, motor, plate

import acausal as ac

WORKLOADS = {
    "motor": (motor, 600),
    "buck": (buck, 0.04),
    "line(100)": (lambda: line(100), 5),
    "ladder(10000)": (lambda: ladder(10_000), 1),
    "plate(30)": (lambda: plate(30), 2000),
    "chain(20)": (lambda: chain(20), 2),
}


def milliseconds(model, stop, **options):
    """The best of at least three runs, and the last result."""
    taken = []
    while len(taken) < 3 or sum(taken) < 0.5:
        began = time.process_time()
        result = ac.simulate(model, stop, **options)
        taken.append(time.process_time() - began)
    return 1e3 * min(taken), result


def compare_times():
    print("| Workload | `times=501`, ms | Default, ms | Times | Default with one output, ms |")
    print("| --- | --: | --: | --: | --: |")
    for name, (build, stop) in WORKLOADS.items():
        model = ac.compile(build())
        even, _ = milliseconds(model, stop, times=501)
        default, result = milliseconds(model, stop)
        one, _ = milliseconds(model, stop, outputs=model.states[-1])
        print(
            f"| {name} | {even:.3g} | {default:.4g} | {len(result.t):,} | {one:.3g} |", flush=True
        )


def compare_methods():
    print("\n| Example | `auto` over the faster method |\n| --- | --: |")
    for file in sorted((Path(__file__).parents[1] / "examples").glob("*.py")):
        example = runpy.run_path(str(file))
        model, stop = ac.compile(example["model"]), example["stop"]
        auto, *others = (
            milliseconds(model, stop, times=501, solver=each)[0]
            for each in ("auto", "bdf", "radau")
        )
        print(f"| {file.stem} | {auto / min(others):.2f} |", flush=True)


if __name__ == "__main__":
    compare_times()
    compare_methods()
