"""Times runs that are mostly events, and steps from Python.

python benchmarks/events.py
"""

import resource
import statistics
import time

from workloads import buck, inverter, motor

import acausal as ac

STEPS, REPEATS = 20_000, 5


def megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10


def run(build, stop, solver, output):
    stats = ac.simulate(build(), stop, times=501, solver=solver, outputs=[output]).stats
    print(
        f"| {build.__name__}, {stop:g} s | {stats.solver} | {stats.events:,} | {stats.steps:,} "
        f"| {stats.seconds:.3g} | {megabytes():.0f} |",
        flush=True,
    )


def microseconds_per_step(is_controlled, **options):
    """A step of 1 ms. Under control it reads the speed and sets a voltage that never rests."""
    stepper = ac.Stepper(motor(), inputs={"supply.v": 24}, **options)
    stepper.step(1)
    began = time.perf_counter()
    for k in range(STEPS):
        if is_controlled:
            stepper.step(1e-3, {"supply.v": 24 + 0.1 * (40 + k % 2 - stepper["load.w"])})
        else:
            stepper.step(1e-3)
    return (time.perf_counter() - began) / STEPS * 1e6


if __name__ == "__main__":
    print("| Stepper on motor | Left alone, µs | Under control, µs |\n| --- | --: | --: |")
    for label, options in {"error control": {}, "`fixed_step=1e-3`": {"fixed_step": 1e-3}}.items():
        medians = [
            statistics.median(microseconds_per_step(each, **options) for _ in range(REPEATS))
            for each in (False, True)
        ]
        print(f"| {label} | {medians[0]:.1f} | {medians[1]:.1f} |", flush=True)
    print("\n| Run | Solver | Events | Steps | Solve, s | Peak memory so far, MB |")
    print("| --- | --- | --: | --: | --: | --: |")
    for solver in ("radau", "bdf"):
        run(buck, 0.04, solver, "load.v")
    for stop, solver in (0.2, "radau"), (0.2, "bdf"), (2, "radau"):
        run(inverter, stop, solver, "coil[*].i")
