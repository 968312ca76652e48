"""Times models of awkward shape at two sizes. Linear growth gives a ratio near ten."""

import time

import workloads

import acausal as ac

SIZES = {
    workloads.long_sum: (10_000, 100_000),
    workloads.hub: (10_000, 100_000),
    workloads.nest: (5, 50),
}


def seconds(build, size):
    began = time.perf_counter()
    ac.simulate(build(size), 1, times=501, outputs=[])
    return time.perf_counter() - began


if __name__ == "__main__":
    print("| Model | Build and solve, s | At ten times the size, s |\n| --- | --: | --: |")
    for build, (small, large) in SIZES.items():
        seconds(build, 30)  # compiles the kernels
        times = seconds(build, small), seconds(build, large)
        print(f"| {build.__name__}({small}) | {times[0]:.2g} | {times[1]:.2g} |", flush=True)
