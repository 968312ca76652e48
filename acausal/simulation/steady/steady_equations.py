"""The conditions of a steady state, in one mode.

Mostly all derivatives are zero. But a shaft may keep turning, and a closed system keeps its charge
or heat; then the Jacobian is singular. With A the state matrix, the general conditions are

    A·x′ = 0                    the rates are constant
    x − x₀ = A·u for some u     what is conserved keeps its value

Neither needs A itself: each is one more copy of the sparse Jacobian of G, in unknowns of its own.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import numpy as np
from scipy import sparse

from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.equations import GenericPoint
from acausal.core.arrays import Floats, Indices, Mask, floats, indices, joined, mask_of
from acausal.core.errors import StartError
from acausal.core.units.quantities import dimension_of
from acausal.ir.declarations import Declarations, VariableInfo
from acausal.runtime import status
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.initialization.event_setup import update_modes
from acausal.simulation.initialization.nonlinear_search import (
    solve_by_newton,
    solve_from_guess,
    try_with_exponent_limits,
)
from acausal.simulation.initialization.state_selection import choose_states
from acausal.simulation.program import Program
from acausal.sparse.basic import BasicSolver

_RESOLVED = 1e-6  # a residual against the terms of its row
_VANISHED = 1e-4  # of what a value was when it was first asked about
_TINY = 1e-9  # of its assumed size


class RelativeResidualTest:
    """Ask it after each further step of Newton's method."""

    def __init__(self) -> None:
        self._floor: Floats | None = None

    def holds(self, problem: Problem) -> bool:
        sizes = abs(problem.z[:-1])
        self._floor = _VANISHED * sizes if self._floor is None else self._floor
        return _is_balanced(problem, sizes + self._floor)

    def holds_at_zero(self, problem: Problem) -> bool:
        """The last resort: what is tiny may be only the rounding of a zero. If so, it is made 0."""
        z, before = problem.z[:-1], problem.z[:-1].copy()
        z[abs(z) < _TINY * problem.nominal] = 0
        if self._floor is not None and _is_balanced(problem, abs(z)):
            return True
        z[:] = before
        return False


def _is_balanced(problem: Problem, sizes: Floats) -> bool:
    evaluate(problem)
    return bool(np.all(abs(problem.residual) <= _RESOLVED * problem.estimate_row_ranges(sizes)))


_ITERATIONS = 60
_BALANCED = 1e-9  # a residual against the terms of its row
_NEAR = 1e-3
_ENERGY = {"kg": 1, "m": 2, "s": -2}


class SteadyEquations:
    def __init__(
        self, program: Program, problem: Problem, first: Floats, states: Indices | None = None
    ) -> None:
        self.program, self.problem, self.first = program, problem, first
        self.origin = problem.z.copy()
        self.states = choose_states(program, problem).free if states is None else states
        self.rates = program.system.unknowns.rate[self.states]
        self.others = np.flatnonzero(
            ~mask_of(problem.z_size, joined([[GROUND], self.states, self.rates]))
        )
        self.drift = np.zeros(problem.z_size)

    def find(self, must_be_near: bool) -> bool:
        problem, z = self.problem, self.problem.z
        if len(self.states) != self.program.system.state_count:
            return False
        z[self.rates] = 0
        at_rest, is_isolated = z.copy(), self.is_isolated(0)
        if is_isolated or (not problem.is_linear and self.is_isolated(1e-3)):
            if self._comes_to_rest(must_be_near):
                return True
            z[:] = at_rest
        return not is_isolated and self._drifts_or_conserves(must_be_near)

    def _comes_to_rest(self, must_be_near: bool) -> bool:
        solve = (
            solve_by_newton if must_be_near else functools.partial(solve_from_guess, self.program)
        )
        is_solved = solve(self.problem, self.program.system_with_fixed(self.rates)) == status.OK
        return (
            is_solved and self._is_resolved() and (not must_be_near or self._is_near(self.states))
        )

    def _drifts_or_conserves(self, must_be_near: bool) -> bool:
        if not self._by_newton():
            return False
        is_drifting = self.find_drifting()
        # The conditions of conservation are linearised, and so hold only nearby.
        if not (must_be_near or self.problem.is_linear or is_drifting.any()):
            return False
        if not self._take_back(is_drifting) or (is_drifting.any() and not self._drift_lasts()):
            return False
        if must_be_near and not self._is_near(self.states[~is_drifting[self.states]]):
            return False
        refuse_endless_growth(self.program, self.drift * is_drifting)
        return True

    def _take_back(self, is_drifting: Mask) -> bool:
        """What drifts gets its first value. If that moves a state at rest, only the states do."""
        problem, z = self.problem, self.problem.z[:-1]
        z[is_drifting] = self.first[:-1][is_drifting]
        reset, resting = z.copy(), self.states[~is_drifting[self.states]]
        is_solved = self._newton(conserves=False)
        change = abs(z - reset)[resting] / (abs(reset) + problem.nominal)[resting]
        if not is_drifting.any() or (is_solved and (change <= _NEAR).all()):
            return is_solved
        z[:] = reset
        is_solved = (
            solve_by_newton(problem, self.program.system_with_fixed(self.states)) == status.OK
        )
        return is_solved and self._newton(conserves=False)

    def _is_resolved(self) -> bool:
        """At rest, after further steps if its own size asks for them."""
        problem, resolution = self.problem, RelativeResidualTest()
        places = joined([self.states, self.others])
        for _ in range(_ITERATIONS):
            if resolution.holds(problem):
                return True
            problem.z[places] -= factorize(self.jacobian()[:, places]).solve(problem.residual)
        return resolution.holds_at_zero(problem)

    def lasts_with(self, drift: Floats) -> bool:
        """Whether z, which another search has found, is steady with this drift."""
        self.drift = drift
        evaluate(self.problem)
        if not self._is_balanced(self.problem.residual.copy(), self.problem.z[:-1]):
            return False
        is_drifting = self.find_drifting()
        if not is_drifting.any():
            return True
        with contextlib.suppress(StartError):
            refuse_endless_growth(self.program, drift * is_drifting)
            return self._drift_is_consistent() and self._drift_lasts()
        return False

    def drift_ends(self, last: Floats) -> bool:
        """Whether what drifts here has stopped by the end of the transient, as at a limit."""
        is_drifting = self.find_drifting()[self.states]
        rates, later = self.drift[self.states][is_drifting], last[self.rates][is_drifting]
        has_set_off = abs(last[self.states] - self.first[self.states])[is_drifting] > 0
        return bool((has_set_off & (abs(later) < 1e-3 * abs(rates))).any())

    def _is_near(self, places: Indices) -> bool:
        origin = self.origin[places]
        size = abs(origin) + self.problem.nominal[places]
        return bool((abs(self.problem.z[places] - origin) <= _NEAR * size).all())

    def jacobian(self) -> Any:
        problem = self.problem
        evaluate(problem)
        entries = problem.jacobian[:-1], (problem.entry_rows, problem.entry_places)
        return sparse.csc_array(entries, shape=(problem.row_count, problem.z_size))

    def is_isolated(self, shift: float) -> bool:
        """Whether zero rates determine everything, here or at a point of no significance."""
        z, here = self.problem.z, self.problem.z.copy()
        places = joined([self.states, self.others])
        z[places] += (
            shift * (abs(z[places]) + self.problem.nominal[places]) * GenericPoint()[places]
        )
        nullity = factorize(self.jacobian()[:, places]).nullity
        z[:] = here
        return nullity == 0

    def _by_newton(self) -> bool:
        before, attempt = self.problem.z.copy(), functools.partial(self._newton, conserves=True)
        if attempt():
            return True
        self.problem.z[:] = before
        return self.program.kernels.has_exponentials and try_with_exponent_limits(
            self.problem, attempt
        )

    def _newton(self, conserves: bool) -> bool:
        z, scale = self.problem.z[:-1], self.problem.nominal
        moved, resolution = joined([self.states, self.rates, self.others]), RelativeResidualTest()
        for _ in range(_ITERATIONS):
            jacobian = self.jacobian()
            matrix = self.matrix(jacobian, conserves)
            solver, right_side = factorize(matrix), self.right_side(jacobian, conserves)
            step = solver.solve(right_side)
            change, anchor = step[: len(moved)], z[moved]
            size = abs(anchor) + scale[moved]
            length = abs(change / size).max(initial=0)
            for damping in 0.5 ** np.arange(40):
                z[moved] = anchor + damping * change
                evaluate(self.problem)
                left = solver.solve(self.right_side(jacobian, conserves))[: len(moved)]
                if abs(left / size).max(initial=0) <= max((1 - damping / 4) * length, 1e-10):
                    break
            else:
                return False
            if length < 1e-9 and resolution.holds(self.problem):
                break
        else:
            if not (length < 1e-9 and resolution.holds_at_zero(self.problem)):
                return False
        self.drift[self.states] = z[self.rates]
        self.drift[self.others] = step[len(moved) : len(moved) + len(self.others)]
        return self._is_balanced(self.problem.residual, z) and self._drift_is_consistent()

    def matrix(self, jacobian: Any, conserves: bool) -> Any:
        """Columns: the changes of states, rates and others; the others' drift; u and its others."""
        x, rate, y = (jacobian[:, places] for places in (self.states, self.rates, self.others))
        blocks = [[x, rate, y, None, None, None], [None, x, None, y, None, None]]
        blocks.append([rate, None, None, None, x, y])
        return sparse.block_array(blocks if conserves else [row[:4] for row in blocks[:2]])

    def right_side(self, jacobian: Any, conserves: bool) -> Floats:
        z, states, rates = self.problem.z, self.states, self.rates
        parts = [self.problem.residual, jacobian[:, states] @ z[rates]]
        if conserves:
            parts.append(jacobian[:, rates] @ (z[states] - self.origin[states]))
        return floats(-np.concatenate(parts))

    def _is_balanced(self, residual: Floats, z: Floats) -> bool:
        reach = self._reach(z)
        return bool((abs(residual) <= _BALANCED * reach).all())

    def _reach(self, z: Floats) -> Floats:
        evaluate(self.problem)
        return self.problem.estimate_row_ranges(abs(z) + 1e-3 * self.problem.nominal)

    def _drift_is_consistent(self) -> bool:
        return self._is_balanced(self.jacobian() @ self.drift, self.drift)

    def _drift_lasts(self) -> bool:
        """A slope can be zero only hereabouts, as in quadratic drag at rest or a wound-up limit."""
        z, here = self.problem.z[:-1], self.problem.z[:-1].copy()
        drift = self.drift * self.find_drifting()
        direction, lasts = (
            drift / abs(drift / (abs(z) + self.problem.nominal)).max(initial=1e-300),
            True,
        )
        for distance in (0.618, -618):
            z[:] = here + distance * direction
            evaluate(self.problem)
            lasts = lasts and (
                self._is_balanced(self.problem.residual, z) or self.keeps_rates(here)
            )
        z[:] = here
        return lasts

    def keeps_rates(self, before: Floats) -> bool:
        """Once the others have followed, which may go with the sine of an angle that drifts."""
        problem, z = self.problem, self.problem.z[:-1]
        z[self.others] = before[self.others]
        if solve_by_newton(problem, self.program.system_with_fixed(self.states)) != status.OK:
            return False
        z[self.rates] = before[self.rates]
        evaluate(problem)
        return self._is_balanced(problem.residual, z)

    def find_drifting(self) -> Mask:
        moving = find_moving_states(self.problem, self.states, self.rates)
        fastest = abs(self.drift[moving]).max(initial=0)
        is_drifting: Mask = (abs(self.drift) > 1e-9 * fastest) & (fastest > 0)
        is_drifting[self.states] &= np.isin(self.states, moving)
        return is_drifting


def return_idle_states(steady: SteadyEquations) -> None:
    """Give its first value to what only the transient has moved, as inrush warms a winding.

    Such a state is one that the linearised conditions conserve all by itself.
    """
    program, problem, states = steady.program, steady.problem, steady.states
    if len(states) != program.system.state_count or steady.is_isolated(0):
        return
    steady.origin, jacobian, found = steady.first, steady.jacobian(), problem.point.copy()
    step = factorize(steady.matrix(jacobian, True)).solve(steady.right_side(jacobian, True))
    way = steady.first[states] - found[states]
    is_idle = abs(step[: len(states)] - way) < 1e-6 * abs(way)
    if is_idle.any() and _conserves_totals(steady, way * is_idle):
        problem.z[states[is_idle]] = steady.first[states[is_idle]]
        if not steady.keeps_rates(found) or update_modes(program, problem, None):
            problem.move_to(found)


def _conserves_totals(steady: SteadyEquations, change: Floats) -> bool:
    """No conserved sum sees a change that is A₁·u₁ + A₂·u₂, at two points of no significance."""
    problem, here = steady.problem, steady.problem.z.copy()
    blocks: list[Any] = []
    moved = joined([steady.states, steady.others])
    sizes = abs(here[moved]) + problem.nominal[moved]
    for shift in (0.03, 0.1):
        problem.z[moved] += shift * sizes * GenericPoint()[moved + len(blocks)]
        jacobian = steady.jacobian()
        blocks += [jacobian[:, steady.rates], jacobian[:, moved]]
    problem.z[:] = here
    matrix = sparse.block_array([[*blocks[:2], None], [-blocks[2], None, blocks[3]]])
    matrix.resize(2 * matrix.shape[1:])  # square, with empty rows
    right_side = np.zeros(matrix.shape[0])
    right_side[problem.row_count : 2 * problem.row_count] = -blocks[2] @ change
    solution = factorize(matrix).solve(right_side)
    reach = abs(matrix) @ abs(solution) + abs(right_side)
    return bool((abs(matrix @ solution - right_side) <= _BALANCED * reach).all())


def find_moving_states(problem: Problem, states: Indices, rates: Indices) -> Indices:
    """A rate counts if an equation would notice its absence."""
    evaluate(problem)
    z = problem.z[:-1]
    reach = problem.estimate_row_ranges(abs(z) + 1e-3 * problem.nominal)[problem.entry_rows]
    matters = abs(problem.jacobian[:-1] * z[problem.entry_places]) > _BALANCED * reach
    return states[mask_of(len(z), problem.entry_places[matters])[rates]]


def factorize(matrix: Any) -> BasicSolver:
    entries = sparse.coo_array(matrix)
    return BasicSolver(indices(entries.row), indices(entries.col), entries.data, matrix.shape[0])


def refuse_endless_growth(program: Program, drift: Floats) -> None:
    """A port's position may drift, but not its voltage or its current: energy would pile up."""
    names, system = program.flat.names, program.system
    if not drift.any():
        return
    places = system.elimination.place_of(system.slots.first)
    for variable in np.flatnonzero((places > GROUND) & (drift[places] != 0)).tolist():
        part, info = names.variable(variable)
        if part in program.flat.mechanism.parts:  # a reaction may grow with its lever
            continue
        if info.role == "through" or (
            info.role == "across" and not _is_position(names.get_declarations(part), info)
        ):
            raise StartError(
                f"{names.title!r} has no steady state: {names.variable_path(variable)} would "
                "change without end, as a source fills a store that has no loss. Add a loss, such "
                "as a resistance or cooling, or start from initial values."
            )


def _is_position(layout: Declarations, across: VariableInfo) -> bool:
    """Times its flow it is an energy, where a voltage gives a power. Without units it may be."""
    port = across.name.rpartition(".")[0] + "."
    flows = [v.unit for v in layout.variables if v.role == "through" and v.name.startswith(port)]
    if not across.unit or not flows or not all(flows):
        return True
    return any(dimension_of(f"({across.unit})*({flow})") == _ENERGY for flow in flows)
