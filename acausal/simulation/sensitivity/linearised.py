"""The slopes of a model at one point: by its states, by parameters, and over frequency."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.core.arrays import Floats, Indices
from acausal.runtime import status
from acausal.runtime.nonlinear.square_system import ComplexSystem, solve_shifted
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.initialization.state_selection import choose_states
from acausal.simulation.program import Program
from acausal.simulation.sensitivity.directions import SparseRows
from acausal.simulation.sensitivity.point_sensitivity import PointSensitivity, read_slots

_MOST_AT_ONCE = 2_000_000  # places times directions
_BACKWARD_ERROR = 1e-11


class Linearised:
    """At the point that `problem` holds, in the states that the solver would choose there."""

    def __init__(self, program: Program, problem: Problem, p: Floats) -> None:
        self.program, self.problem, self.p = program, problem, p
        self.states = choose_states(program, problem).free
        self.rates = program.system.unknowns.rate[self.states]

    def differentiate_by_states(self, slots: Indices) -> tuple[Floats, Floats]:
        """The slopes of the states' rates, and of these slots of the flat model."""
        count, closure = len(self.states), self.program.system_with_fixed(self.states)
        rates, values = np.empty((count, count)), np.empty((len(slots), count))
        width = max(1, _MOST_AT_ONCE // self.problem.z_size)
        for first in range(0, count, width):
            own = np.arange(first, min(first + width, count))
            tangent = PointSensitivity(
                self.program, self.problem, self.p, SparseRows.none(len(own)), of_z=True
            )
            tangent.z[self.states[own], own - first] = 1
            tangent.solve(closure)
            rates[:, own], values[:, own] = tangent.z[self.rates], read_slots(tangent, slots)[1]
        return rates, values

    def differentiate_by_parameters(
        self, dp: SparseRows, slots: Indices, held: Indices, directions: Sequence[int]
    ) -> tuple[Floats, Floats]:
        """The same along `dp`, and by each `held` position of the clock in its own direction."""
        tangent = PointSensitivity(self.program, self.problem, self.p, dp)
        tangent.update_discrete_states()
        tangent.clock[held, list(directions)] = 1
        tangent.solve(self.program.system_with_fixed(self.states))
        return tangent.z[self.rates], read_slots(tangent, slots)[1]


class Pencil:
    """G's Jacobian for a solution that goes with e^(s·t): each rate is s times its state."""

    def __init__(self, at: Linearised) -> None:
        self._problem = problem = at.problem
        self._closure = closure = at.program.step_system(at.states)
        evaluate(problem)
        entries = problem.jacobian[:-1], (problem.entry_rows, problem.entry_places)
        whole: Any = sparse.csc_array(entries, shape=(problem.row_count, problem.z_size + 1))
        self.values, self.rates = (
            whole[:, places].tocsr()[closure.rows]
            for places in (closure.unknowns, closure.derivatives)
        )
        self._sizes = abs(self.values), abs(self.rates)
        self._native: ComplexSystem | None = None

    def respond(self, s: complex, forcing: Any) -> Any:
        """For a column of terms in G's rows, a column of z. None if s is a pole."""
        closure, right_side = self._closure, -forcing[self._closure.rows]
        solution = self._by_known_pivots(s, right_side)
        if solution is None:
            try:
                solution = splu(sparse.csc_array(self.values + complex(s) * self.rates)).solve(
                    right_side
                )
            except RuntimeError:
                return None
        z = np.zeros((len(self._problem.z), forcing.shape[1]), dtype=complex)
        z[closure.derivatives], z[closure.unknowns] = s * solution, solution
        return z

    def _by_known_pivots(self, s: complex, right_side: Any) -> Any:
        """Those of the real matrix for |s|. They may fail at a resonance, hence the check."""
        closure, problem = self._closure, self._problem
        native = self._native = self._native or ComplexSystem(closure, right_side.shape[1])
        solution, left = 0 * right_side, right_side
        for attempt in range(3):
            native.sides[:, 0], native.sides[:, 1] = left.real, left.imag
            while (
                outcome := solve_shifted(native, problem, closure, s.real, s.imag, attempt == 0)
            ) == status.NEEDS_MEMORY:
                closure.grow()
                native.factors.make_room(closure.lu)
            if outcome != status.OK:
                return None
            solution = solution + (native.solutions[:, 0] + 1j * native.solutions[:, 1])
            left = right_side - self.values @ solution - s * (self.rates @ solution)
            size = abs(solution)
            terms = self._sizes[0] @ size + abs(s) * (self._sizes[1] @ size) + abs(right_side)
            if (abs(left) <= _BACKWARD_ERROR * terms + 1e-280).all():
                return solution
        return None
