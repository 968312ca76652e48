"""Measures one workload with all the tools. The figures are plain data, as JSON holds them."""

import contextlib
import statistics
import sys
from typing import NamedTuple

from harness import answers
from harness.cases import MILLION_PARTS
from harness.processes import NoAnswer
from harness.tool import repeated

RTOL, REFERENCE_RTOL, CROSS_CHECK_RTOL = 1e-6, 1e-10, 1e-10
RTOL_LADDER = [float(f"{10 ** (-k / 2):.3g}") for k in range(8, 19)]  # 1e-4 to 1e-9
FIRST_RUNGS = 7  # the tighter ones are tried only where a peer is more accurate than these
CROSS_CHECKERS = "casadi", "openmodelica", "scipy"
REFERENCE_MARGIN = 0.1  # of the smallest error among the peers
SLOW_SOLVE = 1.5  # seconds; the first solve of a process is then as good as a later one
SLOWEST_CURVE = 3  # seconds; a slower peer runs at one tolerance only
MOST_COLD_RUNS = 3


class Effort(NamedTuple):
    cold_seconds: float
    """Spent on repeats of the whole process."""
    solve_seconds: float
    peer_rtols: tuple
    """For the work-precision plot."""


FULL, QUICK = Effort(3, 0.4, (1e-4, 1e-8)), Effort(0, 0.2, ())


def compare(case, ours, peers, effort, is_named=False):
    """A peer skips what is too large for it, unless the workload was asked for by name."""
    figures = {"family": case.family, "size": case.size, "peers": {}, "faults": []}
    peers = [peer for peer in peers if case.family in peer.families]
    for peer in peers:
        if not is_named and (case.size or 0) > peer.largest.get(case.family, float("inf")):
            figures["peers"][peer.name] = {"failure": "too large; name the workload to try it"}
    peers = [peer for peer in peers if peer.name not in figures["peers"]]
    comparison = _Comparison(case, effort, figures)
    try:
        if case.name == MILLION_PARTS and not peers:  # there for its memory
            figures["ours"] = comparison.measure(ours, RTOL, answers.OUR_FINAL_TOLERANCE)
        else:
            comparison.run(ours, peers)
    except NoAnswer as reason:
        figures["faults"].append(f"acausal {reason}")
    return figures


def matched_rtol(rungs, error):
    """The loosest at which our answer is right, and our error no larger."""
    good = [rung["rtol"] for rung in rungs if rung["error"] <= error and not rung["fault"]]
    return max(good, default=None)


class _Comparison:
    def __init__(self, case, effort, figures):
        self.case, self.effort, self.figures, self.reference = case, effort, figures, None

    def run(self, ours, peers):
        self._make_reference(ours)
        self.figures["ours"] = self.measure(ours, RTOL, answers.OUR_FINAL_TOLERANCE)
        for peer in peers:
            self.figures["peers"][peer.name] = self._measure_peer(peer)
        answered = {p: found for p in peers if "error" in (found := self.figures["peers"][p.name])}
        least_error = min((found["error"] for found in answered.values()), default=float("inf"))
        self._cross_check(answered, least_error)
        self._match(ours, answered.values(), least_error)

    def measure(self, tool, rtol, tolerance=answers.FINAL_TOLERANCE):
        print(f"{self.case.name}: {tool.name} at rtol {rtol:g}", file=sys.stderr, flush=True)
        budget = self.effort.cold_seconds
        runs = repeated(lambda: tool.cold_run(self.case, rtol), budget, MOST_COLD_RUNS)
        keys = "build", "solve", "whole", "megabytes"
        samples = {key: [getattr(run, key) for run in runs] for key in keys}
        values = [run.values for run in runs]
        if min(samples["solve"]) < SLOW_SOLVE:
            [warm] = tool.solves(self.case, [rtol], self.effort.solve_seconds)
            samples["solve"], values = warm.seconds, [*values, warm.values]
        faults = [
            answers.fault(each, self.case.final, self.reference, tolerance) for each in values
        ]
        if fault := next(filter(None, faults), None):
            self.figures["faults"].append(f"{tool.name} at rtol {rtol:g} {fault}")
        error = None if self.reference is None else answers.error(values[-1], self.reference)
        medians = {key: statistics.median(each) for key, each in samples.items()}
        return {"rtol": rtol, "error": error, "fault": fault, **medians, "samples": samples}

    def _make_reference(self, ours):
        self.reference = ours.solves(self.case, [REFERENCE_RTOL], 0)[0].values
        tolerance = answers.REFERENCE_FINAL_TOLERANCE
        if fault := answers.fault(self.reference, self.case.final, tolerance=tolerance):
            self.figures["faults"].append(f"the reference {fault}")

    def _cross_check(self, peers, least_error):
        """The reference is our own, so a peer must confirm it."""
        named = {peer.name: peer for peer in peers}
        for name in filter(named.get, CROSS_CHECKERS):
            with contextlib.suppress(NoAnswer):
                [tight] = named[name].solves(self.case, [CROSS_CHECK_RTOL], 0)
                difference = answers.error(tight.values, self.reference)
                self.figures["cross_check"] = {"tool": name, "difference": difference}
                if difference > REFERENCE_MARGIN * least_error:
                    fault = f"the reference differs from {name}'s by {difference:.1e}"
                    self.figures["faults"].append(fault)
                return

    def _measure_peer(self, peer):
        try:
            found = self.measure(peer, RTOL)
        except NoAnswer as reason:
            return {"failure": str(reason)}
        found["curve"] = [{key: found[key] for key in ("rtol", "solve", "error", "fault")}]
        for rtol in self.effort.peer_rtols if found["solve"] < SLOWEST_CURVE else ():
            with contextlib.suppress(NoAnswer):
                found["curve"] += self._curve(peer, [rtol], found["solve"])
        return found

    def _curve(self, tool, rtols, usual_seconds):
        """Solve times and errors. Only quick solves are warmed up and repeated."""
        budget = self.effort.solve_seconds / 5
        solves = tool.solves(self.case, rtols, budget if usual_seconds < 2 * budget else 0)
        return [
            {
                "rtol": rtol,
                "solve": statistics.median(seconds),
                "error": answers.error(values, self.reference),
                "fault": answers.fault(values, self.case.final, self.reference),
            }
            for rtol, (seconds, values) in zip(rtols, solves, strict=True)
        ]

    def _match(self, ours, peers, least_error):
        default = self.figures["ours"]
        rungs = default["curve"] = self._curve(ours, RTOL_LADDER[:FIRST_RUNGS], default["solve"])
        if matched_rtol(rungs, least_error) is None:
            rungs += self._curve(ours, RTOL_LADDER[FIRST_RUNGS:], default["solve"])
        measured = {None: None, RTOL: {k: v for k, v in default.items() if k != "curve"}}
        for peer in peers:
            rtol = matched_rtol(rungs, peer["error"])
            if rtol not in measured:
                measured[rtol] = self.measure(ours, rtol)
            peer["matched"] = measured[rtol]
