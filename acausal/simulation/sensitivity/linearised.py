"""The partial derivatives of a model at one point: by states, by parameters, and over frequency."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.core.arrays import Floats, Indices
from acausal.runtime import status
from acausal.runtime.nonlinear.square_system import factor_for_frequency
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.initialization.state_selection import choose_states
from acausal.simulation.program import Program
from acausal.simulation.sensitivity.point_sensitivity import (
    PointSensitivity,
    SparseRows,
    read_slots,
)
from acausal.sparse.complex_lu import ComplexLU, solve_complex_block
from acausal.tables.parameter_array import ParameterArray

_MAX_AT_ONCE = 2_000_000  # places times directions
_BACKWARD_ERROR = 1e-11


class Linearised:
    """The model at the point that `problem` holds, in the states that a run would choose there."""

    def __init__(self, program: Program, problem: Problem, p: ParameterArray) -> None:
        self.program, self.problem, self.p = program, problem, p
        self.states = choose_states(program, problem).free
        self.rates = program.system.unknowns.derivative[self.states]

    def differentiate_by_states(self, slots: Indices) -> tuple[Floats, Floats]:
        """Return the matrices A and C: for the states' time derivatives, and for these slots."""
        count, system = len(self.states), self.program.system_with_fixed(self.states)
        rates, values = np.empty((count, count)), np.empty((len(slots), count))
        width = max(1, _MAX_AT_ONCE // self.problem.z_size)
        for first in range(0, count, width):
            own = np.arange(first, min(first + width, count))
            dp = SparseRows.none(len(own))
            point = PointSensitivity(self.program, self.problem, self.p, dp, of_z=True)
            point.z[self.states[own], own - first] = 1
            point.solve(system)
            rates[:, own], values[:, own] = point.z[self.rates], read_slots(point, slots)[1]
        return rates, values

    def differentiate_by_parameters(
        self, dp: SparseRows, slots: Indices, positions: Indices, directions: Sequence[int]
    ) -> tuple[Floats, Floats]:
        """Return B and D along `dp`. The discrete states at `positions` change as well."""
        point = PointSensitivity(self.program, self.problem, self.p, dp)
        point.update_discrete_states()
        point.knowns[positions, list(directions)] = 1
        point.solve(self.program.system_with_fixed(self.states))
        return point.z[self.rates], read_slots(point, slots)[1]


class Pencil:
    """The Jacobian of G for a solution proportional to e^(s·t), which is `values + s * rates`."""

    def __init__(self, at: Linearised) -> None:
        problem, system = at.problem, at.program.step_system(at.states)
        self._problem, self._system = problem, system
        evaluate(problem)
        entries = problem.jacobian[:-1], (problem.entry_rows, problem.entry_places)
        whole: Any = sparse.csc_array(entries, shape=(problem.row_count, problem.z_size + 1))
        self.values = whole[:, system.unknowns].tocsr()[system.rows]
        self.rates = whole[:, system.derivatives].tocsr()[system.rows]
        self._sizes = abs(self.values), abs(self.rates)
        self._factors = ComplexLU(system.lu)

    def respond(self, s: complex, forcing: Any) -> Any:
        """Return a column of z for each column of terms in G's rows, or None if s is a pole."""
        system, right_side = self._system, -forcing[self._system.rows]
        if (solution := self._solve_with_known_pivots(s, right_side)) is None:
            try:
                factors = splu(sparse.csc_array(self.values + complex(s) * self.rates))
            except RuntimeError:
                return None
            solution = factors.solve(right_side)
        z = np.zeros((len(self._problem.z), forcing.shape[1]), dtype=complex)
        z[system.derivatives], z[system.unknowns] = s * solution, solution
        return z

    def _solve_with_known_pivots(self, s: complex, right_side: Any) -> Any:
        """Use the pivots of the real matrix for |s|. If they fail, as at a resonance, give None."""
        factors, system, width = self._factors, self._system, right_side.shape[1]
        arguments = factors, self._problem, system, s.real, s.imag
        while (outcome := factor_for_frequency(*arguments)) == status.NEEDS_MEMORY:
            system.grow()
            factors.grow(system.lu)
        if outcome != status.OK:
            return None
        solution, left = 0 * right_side, right_side
        sides, change = np.zeros((2, system.size, 2, width))
        for _ in range(3):
            sides[:, 0], sides[:, 1] = left.real, left.imag
            solve_complex_block(factors, system.lu, sides, change, width)
            solution = solution + (change[:, 0] + 1j * change[:, 1])
            left = right_side - self.values @ solution - s * (self.rates @ solution)
            size = abs(solution)
            terms = self._sizes[0] @ size + abs(s) * (self._sizes[1] @ size) + abs(right_side)
            if (abs(left) <= _BACKWARD_ERROR * terms + 1e-280).all():
                return solution
        return None
