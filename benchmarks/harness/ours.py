"""The workloads for acausal, with nothing but the tolerance set."""

import functools

import numpy as np
import workloads

import acausal as ac


def prepare(case):
    model, outputs = ac.compile(getattr(workloads, case.family)(*case.arguments)), case.outputs

    def solve(rtol):
        result = ac.simulate(model, case.stop, outputs=outputs, rtol=rtol)
        return np.array([result[path] for path in outputs])

    return lambda rtol: functools.partial(solve, rtol)
