"""What the harness asks of a simulator."""

import time
from typing import ClassVar, NamedTuple

import numpy as np

from harness.cases import OUTPUTS


class Solves(NamedTuple):
    seconds: list
    values: np.ndarray
    """A line for each output."""


class ColdRun(NamedTuple):
    """From nothing to the answer. The times are in seconds."""

    build: float
    solve: float
    whole: float
    megabytes: float
    values: np.ndarray


class Tool:
    name: str
    remedy: str
    """How to get it."""
    families = tuple(OUTPUTS)
    largest: ClassVar[dict] = {}
    """By family, the size above which it takes too long for a run of all the workloads."""

    def __init__(self, folder, limit):
        self.folder, self.limit = folder, limit

    def is_installed(self):
        raise NotImplementedError

    def version(self):
        raise NotImplementedError

    def cold_run(self, case, rtol):
        raise NotImplementedError

    def solves(self, case, rtols, budget):
        """`Solves` of the compiled model for each tolerance, repeated for `budget` seconds."""
        raise NotImplementedError


def repeated(action, budget, most):
    """The results of calls until `budget` seconds are spent: at least one, and at most `most`."""
    deadline, results = time.perf_counter() + budget, [action()]
    while len(results) < most and time.perf_counter() < deadline:
        results.append(action())
    return results


def repeated_solves(solve, budget, most=200):
    """`solve` gives its seconds and its values."""
    seconds, values = zip(*repeated(solve, budget, most), strict=True)
    return Solves(list(seconds), values[-1])
