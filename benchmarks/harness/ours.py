"""The workloads for acausal, with only the tolerance set, and the output times of the peers."""

import functools

import numpy as np
import workloads

import acausal as ac
from harness.cases import POINTS


def prepare(case):
    model, outputs = ac.compile(getattr(workloads, case.family)(*case.arguments)), case.outputs

    def solve(rtol):
        result = ac.simulate(model, case.stop, times=POINTS, outputs=outputs, rtol=rtol)
        return np.array([result[path] for path in outputs])

    return lambda rtol: functools.partial(solve, rtol)
