"""Times acausal beside CasADi's IDAS and SciPy's BDF, and checks every answer.

    python benchmarks/run.py                      # all workloads
    python benchmarks/run.py motor "line(100)"    # some

Each tool runs in a process of its own, one after the other. The error is the largest over all
output points, as a share of that output's range, against a run at a far tighter tolerance.
"""

import argparse
import importlib.util
import multiprocessing
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np
import peers
from workloads import WORKLOADS

import acausal as ac

RTOL, PEER_ATOL = 1e-6, 1e-8  # this atol is acausal's default for a variable of size 1
REFERENCE_RTOL = 1e-9
FINAL_TOLERANCE = 1e-4
POINTS = 501
TIMING_SECONDS, LEAST_REPEATS = 2.0, 3


@dataclass
class Measurement:
    build: float
    solve: float
    build_megabytes: float
    values: np.ndarray


def build_acausal(workload, rtol=RTOL):
    model = ac.compile(workload.system())

    def solve():
        result = ac.simulate(model, workload.stop, outputs=list(workload.final), rtol=rtol)
        return np.array([result[name] for name in workload.final])

    return solve


def build_peer(workload, prepare):
    ode = getattr(peers, workload.build.__name__)(*workload.arguments)
    return prepare(ode, np.linspace(0, workload.stop, POINTS), RTOL, PEER_ATOL)


TOOLS = {
    "acausal": build_acausal,
    "casadi": lambda workload: build_peer(workload, peers.casadi_idas),
    "scipy": lambda workload: build_peer(workload, peers.scipy_bdf),
}


def measure(tool, name):
    began = time.perf_counter()
    solve = TOOLS[tool](WORKLOADS[name])
    build = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 2**20 if sys.platform == "darwin" else peak / 2**10
    seconds = []
    while sum(seconds) < TIMING_SECONDS or len(seconds) < LEAST_REPEATS:
        began = time.perf_counter()
        values = solve()
        seconds.append(time.perf_counter() - began)
    return Measurement(build, statistics.median(seconds), megabytes, values)


def reference(name):
    return build_acausal(WORKLOADS[name], REFERENCE_RTOL)()


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def report(name, tools):
    """Prints a line for each tool, and returns whether all gave the known final values."""
    exact, known = in_new_process(reference, name), list(WORKLOADS[name].final.values())
    all_right, ours = True, None
    has_peers = hasattr(peers, WORKLOADS[name].build.__name__)  # they have no events or joints
    for tool in tools if has_peers else tools[:1]:
        found = in_new_process(measure, tool, name)
        ours = ours or found
        error = (abs(found.values - exact).max(axis=1) / np.ptp(exact, axis=1)).max()
        is_right = np.allclose(found.values[:, -1], known, rtol=FINAL_TOLERANCE, atol=0)
        all_right &= is_right
        print(
            f"| {name} | {tool} | {found.build:.3g} | {found.build_megabytes:.0f} "
            f"| {found.solve:.3g} | {found.solve / ours.solve:.1f} | {error:.1e} "
            f"|{'' if is_right else ' WRONG FINAL VALUE'}",
            flush=True,
        )
    return all_right


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", help=", ".join(WORKLOADS))
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    arguments = parser.parse_args()
    if unknown := set(arguments.workloads) - set(WORKLOADS):
        parser.error(f"unknown workloads {sorted(unknown)}; there are {list(WORKLOADS)}")
    tools = ["acausal"] if arguments.alone else list(TOOLS)
    for missing in [tool for tool in tools if not importlib.util.find_spec(tool)]:
        print(f"{missing} is not installed, and is left out: pip install '.[benchmark]'")
        tools.remove(missing)
    print("| Workload | Tool | Build, s | Memory, MB | Solve, s | Times ours | Error |")
    print("| --- | --- | --: | --: | --: | --: | --: |")
    outcomes = [report(name, tools) for name in arguments.workloads or WORKLOADS]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
