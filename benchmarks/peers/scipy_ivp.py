"""SciPy's integrators, on the equations of `equations.py`."""

import functools

import numpy as np
from harness.cases import POINTS
from scipy.integrate import odeint, solve_ivp

from peers import equations

# Of BDF, Radau and LSODA, the last is quickest, with a dense or banded Jacobian. Only where the
# band is wider than this does BDF win, with a sparse one.
WIDEST_BAND = 80


def prepare(case):
    ode = getattr(equations, case.family)(*case.arguments)
    times = np.linspace(0, case.stop, POINTS)
    method = "BDF" if case.family == "plate" and case.size > WIDEST_BAND else "LSODA"
    return lambda rtol: functools.partial(solve, ode, times, method, rtol, rtol / 100)


def solve(ode, times, method, rtol, atol):
    """A line for each output."""
    matrix = ode.matrix.toarray() if len(ode.start) < 10 else ode.matrix.tocsr()

    def rates(t, x):
        return matrix @ x + ode.rest(t, x, np)

    def jacobian(t, x):
        return matrix + ode.rest_jacobian(x) if ode.rest_jacobian else matrix

    if method == "LSODA":  # through odeint, whose loop is native
        options = {"Dfun": jacobian} if len(ode.start) < 10 else _banded(ode)
        options |= {"rtol": rtol, "atol": atol, "mxstep": 10**7, "tfirst": True}
        return odeint(rates, ode.start, times, **options).T[ode.outputs]
    options = {"rtol": rtol, "atol": atol, "jac": jacobian if ode.rest_jacobian else matrix}
    return solve_ivp(rates, times[[0, -1]], ode.start, method, times, **options).y[ode.outputs]


def _banded(ode):
    """The Jacobian for LSODA. In the large models only the diagonal varies."""
    diagonals = ode.matrix.todia()
    width = int(diagonals.offsets.max())
    constant = np.zeros((2 * width + 1, len(ode.start)))
    constant[width - diagonals.offsets] = diagonals.data

    def jacobian(t, x):
        bands = constant.copy()
        if ode.rest_jacobian:
            bands[width] += ode.rest_jacobian(x).diagonal()
        return bands

    return {"Dfun": jacobian, "ml": width, "mu": width}
