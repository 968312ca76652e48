"""The same workloads as equations prepared by hand, for CasADi's IDAS and SciPy's BDF.

Each peer gets the smallest system there is, an explicit ODE, with its exact sparse Jacobian.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sparse
from scipy.integrate import solve_ivp

STEFAN_BOLTZMANN = 5.670374419e-8


@dataclass(frozen=True)
class Ode:
    """x' = matrix·x + rest(t, x). `rest` takes the functions of NumPy or CasADi."""

    matrix: sparse.csc_array
    rest: Callable
    rest_jacobian: Callable | None
    start: np.ndarray
    outputs: list


def motor():
    """The states are the current, the speed of the load and the temperature."""
    inertia, k, inductance = 0.02 + 100 * 1e-4, 10 * 0.05, 1e-3
    matrix = [[0, -k / inductance, 0], [k / inertia, -0.05 / inertia, 0]]
    matrix = sparse.csc_array([*matrix, [0, 0, -1 / (2 * 150)]])

    def resistance(x):
        return 0.5 * (1 + 0.0039 * (x[2] - 293.15))

    def rest(t, x, library):
        drop = resistance(x) * x[0]
        rates = (24 - drop) / inductance, 0, (drop * x[0] + 293.15 / 2) / 150
        return np.array(rates) if library is np else library.vertcat(*rates)

    def rest_jacobian(x):
        slope = 0.5 * 0.0039 * x[0]
        heating = [2 * resistance(x) * x[0] / 150, 0, slope * x[0] / 150]
        return np.array([[-resistance(x) / inductance, 0, -slope / inductance], [0, 0, 0], heating])

    return Ode(matrix, rest, rest_jacobian, np.array([0, 0, 293.15]), [1, 2])


def _driven(matrix, gain):
    inlet = np.zeros(matrix.shape[0])
    inlet[0] = gain

    def rest(t, x, library):
        column = inlet if library is np else library.sparsify(library.DM(inlet))
        return column * (1 - library.exp(-t / 0.05))

    return Ode(sparse.csc_array(matrix), rest, None, 0 * inlet, [len(inlet) - 1])


def line(sections):
    """Currents and voltages alternate."""
    diagonal = np.tile([-0.5, 0.0], sections)
    diagonal[-1] = -sections
    side = np.full(2 * sections - 1, float(sections))
    return _driven(sparse.diags_array([side, diagonal, -side], offsets=[-1, 0, 1]), sections)


def _laplacian(count):
    diagonal = np.full(count, -2.0)
    diagonal[[0, -1]] = -1
    return sparse.diags_array(
        [np.ones(count - 1), diagonal, np.ones(count - 1)], offsets=[-1, 0, 1]
    )


def ladder(sections):
    matrix = _laplacian(sections).tolil()
    matrix[0, 0] = -2
    return _driven(matrix * float(sections) ** 2, float(sections) ** 2)


def plate(n):
    capacity, radiation = 1000 / n**2, 0.1 / n**2 * STEFAN_BOLTZMANN
    heat = np.zeros(n * n)
    heat[0] = 200

    def rest(t, x, library):
        return (heat - radiation * (x**4 - 300.0**4)) / capacity

    def rest_jacobian(x):
        return sparse.diags_array(-4 * radiation * x**3 / capacity)

    matrix = sparse.csc_array(2 / capacity * sparse.kronsum(_laplacian(n), _laplacian(n)))
    return Ode(matrix, rest, rest_jacobian, np.full(n * n, 300.0), [0, n * n - 1])


def scipy_bdf(ode, times, rtol, atol):
    """Returns a function that solves, and gives a line for each output."""
    matrix = ode.matrix.toarray() if len(ode.start) < 10 else ode.matrix.tocsr()
    jacobian = matrix if ode.rest_jacobian is None else lambda t, x: matrix + ode.rest_jacobian(x)

    def solve():
        solution = solve_ivp(
            lambda t, x: matrix @ x + ode.rest(t, x, np),
            (times[0], times[-1]),
            ode.start,
            method="BDF",
            t_eval=times,
            jac=jacobian,
            rtol=rtol,
            atol=atol,
        )
        return solution.y[ode.outputs]

    return solve


def casadi_idas(ode, times, rtol, atol):
    """Returns a function that solves, and gives a line for each output."""
    import casadi

    t, x = casadi.SX.sym("t"), casadi.SX.sym("x", len(ode.start))
    rates = casadi.mtimes(casadi.DM(sparse.csc_matrix(ode.matrix)), x) + ode.rest(t, x, casadi)
    slope = casadi.Function("slope", [t, x], [rates])(times[0], ode.start).full().ravel()
    options = {"reltol": rtol, "abstol": atol, "max_num_steps": 10**7, "calc_ic": False}
    options |= {"init_xdot": list(slope), "linear_solver": "csparse" if len(slope) > 10 else "qr"}
    problem = {"t": t, "x": x, "ode": rates}
    integrator = casadi.integrator("idas", "idas", problem, times[0], times[1:], options)

    def solve():
        later = integrator(x0=ode.start)["xf"][ode.outputs, :].full()
        return np.column_stack([ode.start[ode.outputs], later])

    return solve
