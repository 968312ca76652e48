"""The project's targets for speed, held against the figures."""

from typing import NamedTuple

from harness.cases import MILLION_PARTS

PEERS = "openmodelica", "ngspice", "casadi", "scipy"
SOLVE_GAINS = {"motor": 5, "buck": 10, "line(100)": 2, "line(1000)": 2, "ladder(10000)": 2}
SOLVE_GAINS |= {"ladder(100000)": 2, "plate(30)": 2, "plate(100)": 2}
GAINS_OVER_ONE_PEER = [
    ("solve", "chain(20)", "openmodelica", 10),
    ("whole", "motor", "openmodelica", 2),
    ("whole", "buck", "openmodelica", 2),
    ("whole", "line(100)", "openmodelica", 2),
    ("whole", "line(1000)", "openmodelica", 10),
    ("whole", "plate(30)", "openmodelica", 10),
    ("whole", "plate(100)", "openmodelica", 50),
    ("whole", "ladder(100000)", "casadi", 1),
]
GROWTH, MILLION_PARTS_MEGABYTES, SWEEP_GAIN, COMPILE_SECONDS = 12, 3 * 2**10, 1.7, 30
MEASURES = {"solve": "Solve", "whole": "Whole process", "megabytes": "Memory"}


class Verdict(NamedTuple):
    measure: str
    target: str
    reached: str = ""
    is_met: bool | None = None
    """None if it was not measured."""


def verdicts(figures):
    workloads = figures["workloads"]
    for name, gain in SOLVE_GAINS.items():
        yield _gain(workloads, "solve", name, PEERS, gain)
    for key, name, peer, gain in GAINS_OVER_ONE_PEER:
        yield _gain(workloads, key, name, [peer], gain)
    for key in MEASURES:
        yield _growth(workloads, key)
    yield _million_parts(workloads)
    yield _sweep(figures.get("sweep"))
    yield _first_run(figures.get("first_run"))


def _gain(workloads, key, name, rivals, gain):
    """At matched accuracy, over the peer that comes closest."""
    rival = rivals[0] if len(rivals) == 1 else "every peer"
    verdict = Verdict(f"{MEASURES[key]}, {name}", f"{gain}× {rival}")
    peers = workloads.get(name, {}).get("peers", {})
    found = {peer: peers[peer] for peer in rivals if "matched" in peers.get(peer, {})}
    if not found:
        return verdict
    if unmatched := [peer for peer, each in found.items() if not each["matched"]]:
        return verdict._replace(reached=f"less accurate than {unmatched[0]}", is_met=False)
    ratio, peer = min((each[key] / each["matched"][key], peer) for peer, each in found.items())
    return verdict._replace(reached=f"{ratio:.2f}× {peer}", is_met=ratio >= gain)


def _growth(workloads, key):
    verdict = Verdict(f"{MEASURES[key]}, ladder(100000) over ladder(10000)", f"at most {GROWTH}×")
    small, large = (workloads.get(f"ladder({n})", {}).get("ours") for n in (10_000, 100_000))
    if not (small and large):
        return verdict
    ratio = large[key] / small[key]
    return verdict._replace(reached=f"{ratio:.2f}×", is_met=ratio <= GROWTH)


def _million_parts(workloads):
    verdict = Verdict(f"Memory, {MILLION_PARTS}", f"at most {MILLION_PARTS_MEGABYTES:,} MB")
    if not (found := workloads.get(MILLION_PARTS, {}).get("ours")):
        return verdict
    peak = found["megabytes"]
    return verdict._replace(reached=f"{peak:,.0f} MB", is_met=peak <= MILLION_PARTS_MEGABYTES)


def _sweep(seconds):
    verdict = Verdict("Sweep of 2,000 motor runs, on two cores", f"{SWEEP_GAIN}× one core")
    if not seconds:
        return verdict
    one, two = seconds
    reached = f"{one / two:.2f}× ({one:.2f} s and {two:.2f} s)"
    return verdict._replace(reached=reached, is_met=one / two >= SWEEP_GAIN)


def _first_run(found):
    verdict = Verdict("First run after installing", f"at most {COMPILE_SECONDS} s, announced")
    if not found:
        return verdict
    reached = f"{found['seconds']:.1f} s, {'announced' if found['is_announced'] else 'silent'}"
    is_met = found["seconds"] <= COMPILE_SECONDS and found["is_announced"]
    return verdict._replace(reached=reached, is_met=is_met)
