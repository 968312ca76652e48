"""The conditions of a steady state, in one mode.

Mostly all derivatives are zero. But a shaft may keep turning, and a closed system keeps its charge
or heat; then the Jacobian is singular. With A the state matrix, the general conditions are

    A·x′ = 0                    the derivatives are constant; they are the drift
    x − x₀ = A·u for some u     what is conserved keeps its value

Neither needs A itself: each is one more copy of the sparse Jacobian of G, in unknowns of its own.
"""

import functools
from typing import Any

import numpy as np
from scipy import sparse

from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.equations import GenericPoint
from acausal.core.arrays import Floats, Indices, Mask, floats, indices, joined, mask_of
from acausal.core.errors import StartError
from acausal.core.units.quantities import dimension_of
from acausal.ir.quantities import Declarations, VariableInfo
from acausal.runtime import status
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.initialization import nonlinear_search
from acausal.simulation.initialization.event_setup import update_modes
from acausal.simulation.initialization.nonlinear_search import solve_from_guess, try_newton
from acausal.simulation.initialization.state_selection import choose_states
from acausal.simulation.program import Program
from acausal.sparse.direct import BasicSolver

_ITERATIONS = 60
_BALANCED, _RESOLVED = 1e-9, 1e-6  # a residual, relative to the terms of its row
_NEAR = 1e-3  # of a state's size
_ENERGY = {"kg": 1, "m": 2, "s": -2}


class RelativeResidualTest:
    """Tests, after each step of Newton's method, whether G holds at the size of its own solution.

    The tolerances assume a size of 1 where none is declared, so they cannot resolve picocoulombs.
    """

    def __init__(self) -> None:
        self._floor: Floats | None = None  # a value below this has vanished since the first test

    def holds(self, problem: Problem) -> bool:
        sizes = abs(problem.z[:-1])
        self._floor = 1e-4 * sizes if self._floor is None else self._floor
        return _is_met(problem, sizes + self._floor, _RESOLVED)

    def holds_at_zero(self, problem: Problem) -> bool:
        """As a last resort, set tiny values to zero, and keep that if G then holds."""
        z, before = problem.z[:-1], problem.z[:-1].copy()
        z[abs(z) < 1e-9 * problem.nominal] = 0
        if self._floor is not None and _is_met(problem, abs(z), _RESOLVED):
            return True
        z[:] = before
        return False


def _is_met(problem: Problem, sizes: Floats, share: float, residual: Floats | None = None) -> bool:
    """Return whether each row's residual, by default that at z, is below a share of its terms."""
    evaluate(problem)
    misses = abs(problem.residual if residual is None else residual)
    return bool((misses <= share * problem.estimate_row_ranges(sizes)).all())


class SteadyEquations:
    """The conditions around the point that `problem` holds.

    Attributes:
        first: The z from which the search began. What drifts is taken back to it.
        origin: The z whose conserved quantities are kept.
        states, rates, others: The places of the states, of their derivatives, and of the rest.
    """

    def __init__(
        self, program: Program, problem: Problem, first: Floats, states: Indices | None = None
    ) -> None:
        self.program, self.problem = program, problem
        self.first, self.origin = first, problem.z.copy()
        self.states = choose_states(program, problem).free if states is None else states
        self.rates = program.system.unknowns.derivative[self.states]
        self.others = program.find_other_places(self.states, self.rates)
        self.drift, self._values = np.zeros(problem.z_size), joined([self.states, self.others])

    def solve(self, must_be_near: bool) -> bool:
        """Move z to a steady state, and return whether one was found."""
        problem, z = self.problem, self.problem.z
        if len(self.states) != self.program.system.state_count:
            return False
        z[self.rates] = 0
        at_rest, is_isolated = z.copy(), self.is_isolated()
        if is_isolated or (not problem.is_linear and self.is_isolated(1e-3)):
            system = self.program.system_with_fixed(self.rates)
            if must_be_near:
                is_solved = try_newton(problem, system)
            else:
                is_solved = solve_from_guess(self.program, problem, system) == status.OK
            if is_solved and self._refine() and (not must_be_near or self._is_near(self.states)):
                return True
            z[:] = at_rest
        return not is_isolated and self._solve_with_drift(must_be_near)

    def is_isolated(self, shift: float = 0.0) -> bool:
        """Return whether zero derivatives determine all of z, here or at a point nearby."""
        z, here, places = self.problem.z, self.problem.z.copy(), self._values
        sizes = abs(z[places]) + self.problem.nominal[places]
        z[places] += shift * sizes * GenericPoint()[places]
        nullity = factorize(self.compute_jacobian()[:, places]).nullity
        z[:] = here
        return nullity == 0

    def lasts_with(self, drift: Floats) -> bool:
        """Return whether z, which another search has found, is steady with this drift."""
        self.drift = drift
        if not self._is_balanced(self.problem.z[:-1]):
            return False
        if not (is_drifting := self.find_drifting()).any():
            return True
        is_harmless = not self._find_growing(is_drifting)
        return is_harmless and self._is_drift_balanced() and self._is_drift_lasting()

    def has_drift_ended(self, last: Floats) -> bool:
        """Return whether what drifts here has stopped by the end of the transient."""
        is_drifting = self.find_drifting()[self.states]
        rates, later = self.drift[self.states][is_drifting], last[self.rates][is_drifting]
        has_moved = abs(last[self.states] - self.first[self.states])[is_drifting] > 0
        return bool((has_moved & (abs(later) < 1e-3 * abs(rates))).any())

    def find_drifting(self) -> Mask:
        moving = find_moving_states(self.problem, self.states, self.rates)
        fastest = abs(self.drift[moving]).max(initial=0)
        is_drifting: Mask = (abs(self.drift) > 1e-9 * fastest) & (fastest > 0)
        is_drifting[self.states] &= np.isin(self.states, moving)
        return is_drifting

    def compute_jacobian(self) -> Any:
        evaluate(problem := self.problem)
        entries = problem.jacobian[:-1], (problem.entry_rows, problem.entry_places)
        return sparse.csc_array(entries, shape=(problem.row_count, problem.z_size))

    def factorize_conditions(self, jacobian: Any, conserves: bool) -> BasicSolver:
        """Factorize the linearised conditions, with or without those of conservation.

        The columns are the changes of the states, derivatives and others, the drift of the others,
        and then u with its others.
        """
        x, rate, y = (jacobian[:, places] for places in (self.states, self.rates, self.others))
        blocks = [[x, rate, y, None, None, None], [None, x, None, y, None, None]]
        blocks.append([rate, None, None, None, x, y])
        chosen = blocks if conserves else [row[:4] for row in blocks[:2]]
        return factorize(sparse.block_array(chosen))

    def compute_right_side(self, jacobian: Any, conserves: bool) -> Floats:
        z, states, rates = self.problem.z, self.states, self.rates
        parts = [self.problem.residual, jacobian[:, states] @ z[rates]]
        if conserves:
            parts.append(jacobian[:, rates] @ (z[states] - self.origin[states]))
        return floats(-np.concatenate(parts))

    def reset_idle_states(self) -> None:
        """Reset the states that only the transient has moved, such as heat left by an inrush.

        Such a state is one that the linearised conditions conserve all by itself.
        """
        program, problem, states = self.program, self.problem, self.states
        if len(states) != program.system.state_count or self.is_isolated():
            return
        self.origin, jacobian, found = self.first, self.compute_jacobian(), problem.point.copy()
        solver = self.factorize_conditions(jacobian, True)
        step = solver.solve(self.compute_right_side(jacobian, True))
        distance = self.first[states] - found[states]
        is_idle = abs(step[: len(states)] - distance) < 1e-6 * abs(distance)
        if is_idle.any() and self._keeps_totals(distance * is_idle):
            problem.z[states[is_idle]] = self.first[states[is_idle]]
            if not self._keeps_derivatives(found) or update_modes(program, problem, None):
                problem.move_to(found)

    def _refine(self) -> bool:
        """Take further Newton steps at rest, until G holds at the size of its own solution."""
        problem, test, places = self.problem, RelativeResidualTest(), self._values
        for _ in range(_ITERATIONS):
            if test.holds(problem):
                return True
            solver = factorize(self.compute_jacobian()[:, places])
            problem.z[places] -= solver.solve(problem.residual)
        return test.holds_at_zero(problem)

    def _solve_with_drift(self, must_be_near: bool) -> bool:
        problem, attempt = self.problem, functools.partial(self._solve_by_newton, conserves=True)
        before = problem.z.copy()
        if not attempt():
            problem.z[:] = before
            if not nonlinear_search.try_with_exponent_limits(self.program, problem, attempt):
                return False
        is_drifting = self.find_drifting()
        # The conditions of conservation are linearised, and so hold only nearby.
        if not (must_be_near or problem.is_linear or is_drifting.any()):
            return False
        if not self._undo_drift(is_drifting):
            return False
        if is_drifting.any() and not self._is_drift_lasting():
            return False
        if must_be_near and not self._is_near(self.states[~is_drifting[self.states]]):
            return False
        if growing := self._find_growing(is_drifting):
            raise StartError(
                f"{self.program.flat.names.title!r} has no steady state: {growing} would change "
                "without end, as a source fills a store that has no loss. Add a loss, such as a "
                "resistance or cooling, or start from initial values."
            )
        return True

    def _undo_drift(self, is_drifting: Mask) -> bool:
        """Reset all that drifts to its first value. If that disturbs others, reset only states."""
        problem, z = self.problem, self.problem.z[:-1]
        z[is_drifting] = self.first[:-1][is_drifting]
        reset, resting = z.copy(), self.states[~is_drifting[self.states]]
        is_solved = self._solve_by_newton(conserves=False)
        change = abs(z - reset)[resting] / (abs(reset) + problem.nominal)[resting]
        if not is_drifting.any() or (is_solved and (change <= _NEAR).all()):
            return is_solved
        z[:] = reset
        return self._solve_for_states_fixed() and self._solve_by_newton(conserves=False)

    def _solve_for_states_fixed(self) -> bool:
        return try_newton(self.problem, self.program.system_with_fixed(self.states))

    def _solve_by_newton(self, conserves: bool) -> bool:
        problem, z = self.problem, self.problem.z[:-1]
        moved, test = joined([self.states, self.rates, self.others]), RelativeResidualTest()
        for _ in range(_ITERATIONS):
            solver = self.factorize_conditions(jacobian := self.compute_jacobian(), conserves)
            step = solver.solve(self.compute_right_side(jacobian, conserves))
            change = step[: len(moved)]
            anchor, size = z[moved], abs(z[moved]) + problem.nominal[moved]
            length = abs(change / size).max(initial=0)
            for damping in 0.5 ** np.arange(40):
                z[moved] = anchor + damping * change
                evaluate(problem)
                left = solver.solve(self.compute_right_side(jacobian, conserves))[: len(moved)]
                if abs(left / size).max(initial=0) <= max((1 - damping / 4) * length, 1e-10):
                    break
            else:
                return False
            if length < 1e-9 and test.holds(problem):
                break
        else:
            if not (length < 1e-9 and test.holds_at_zero(problem)):
                return False
        self.drift[self.states] = z[self.rates]
        self.drift[self.others] = step[len(moved) : len(moved) + len(self.others)]
        return self._is_balanced(z) and self._is_drift_balanced()

    def _is_near(self, places: Indices) -> bool:
        origin = self.origin[places]
        size = abs(origin) + self.problem.nominal[places]
        return bool((abs(self.problem.z[places] - origin) <= _NEAR * size).all())

    def _is_balanced(self, z: Floats, residual: Floats | None = None) -> bool:
        return _is_met(self.problem, abs(z) + 1e-3 * self.problem.nominal, _BALANCED, residual)

    def _is_drift_balanced(self) -> bool:
        return self._is_balanced(self.drift, self.compute_jacobian() @ self.drift)

    def _is_drift_lasting(self) -> bool:
        """Test the drift far away too. A stiffness may be zero only here, as in quadratic drag."""
        z = self.problem.z[:-1]
        here, drift = self.problem.z[:-1].copy(), self.drift * self.find_drifting()
        direction = drift / abs(drift / (abs(z) + self.problem.nominal)).max(initial=1e-300)
        lasts = True
        for distance in (0.618, -618):
            z[:] = here + distance * direction
            lasts = lasts and (self._is_balanced(z) or self._keeps_derivatives(here))
        z[:] = here
        return lasts

    def _keeps_derivatives(self, before: Floats) -> bool:
        """Return whether the derivatives are as before, once the others follow the states."""
        z = self.problem.z[:-1]
        z[self.others] = before[self.others]
        if not self._solve_for_states_fixed():
            return False
        z[self.rates] = before[self.rates]
        return self._is_balanced(z)

    def _keeps_totals(self, change: Floats) -> bool:
        """Return whether a change is A₁·u₁ + A₂·u₂ at two points, and so keeps all totals."""
        problem, here = self.problem, self.problem.z.copy()
        moved, blocks = self._values, list[Any]()
        sizes = abs(here[moved]) + problem.nominal[moved]
        for shift in (0.03, 0.1):
            problem.z[moved] += shift * sizes * GenericPoint()[moved + len(blocks)]
            jacobian = self.compute_jacobian()
            blocks += [jacobian[:, self.rates], jacobian[:, moved]]
        problem.z[:] = here
        matrix = sparse.block_array([[*blocks[:2], None], [-blocks[2], None, blocks[3]]])
        matrix.resize(2 * matrix.shape[1:])  # square, with empty rows
        right_side = np.zeros(matrix.shape[0])
        right_side[problem.row_count : 2 * problem.row_count] = -blocks[2] @ change
        solution = factorize(matrix).solve(right_side)
        terms = abs(matrix) @ abs(solution) + abs(right_side)
        return bool((abs(matrix @ solution - right_side) <= _BALANCED * terms).all())

    def _find_growing(self, is_drifting: Mask) -> str | None:
        """Return the path of a port variable that drifts, unless it is only a position."""
        flat, system, drift = self.program.flat, self.program.system, self.drift * is_drifting
        places = system.elimination.find_places(system.slots.first)
        for variable in np.flatnonzero((places > GROUND) & (drift[places] != 0)).tolist():
            part, info = flat.names.variable(variable)
            if part in flat.mechanism.parts:  # a reaction may grow with its lever
                continue
            declarations = flat.names.get_declarations(part)
            is_potential = info.role == "across" and not _is_position(declarations, info)
            if info.role == "through" or is_potential:
                return flat.names.variable_path(variable)
        return None


def _is_position(own: Declarations, across: VariableInfo) -> bool:
    """Return whether a port's potential times its flow may be an energy, and not a power."""
    port = across.name.rpartition(".")[0] + "."
    flows = [v.unit for v in own.variables if v.role == "through" and v.name.startswith(port)]
    if not across.unit or not flows or not all(flows):
        return True
    return any(dimension_of(f"({across.unit})*({flow})") == _ENERGY for flow in flows)


def find_moving_states(problem: Problem, states: Indices, rates: Indices) -> Indices:
    """Return the states whose derivative is large enough for some equation to notice it."""
    evaluate(problem)
    z = problem.z[:-1]
    terms = problem.estimate_row_ranges(abs(z) + 1e-3 * problem.nominal)[problem.entry_rows]
    matters = abs(problem.jacobian[:-1] * z[problem.entry_places]) > _BALANCED * terms
    return states[mask_of(len(z), problem.entry_places[matters])[rates]]


def factorize(matrix: Any) -> BasicSolver:
    entries = sparse.coo_array(matrix)
    return BasicSolver(indices(entries.row), indices(entries.col), entries.data, matrix.shape[0])
