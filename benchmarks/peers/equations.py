"""The workloads as equations prepared by hand, for CasADi and SciPy.

Each peer gets the smallest system there is, an explicit ODE, with its exact sparse Jacobian.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sparse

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
    matrix = _laplacian(sections).tocsc()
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
