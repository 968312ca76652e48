"""Finds the consistent values from which a run starts.

The hard conditions are fixed first. Default values then fix as many states as are left to choose,
and Newton's method solves for the rest.
"""

import contextlib
from typing import NamedTuple

import numpy as np

from acausal.compiler.structure.equations import GenericPoint
from acausal.compiler.structure.mechanisms import Kinematics
from acausal.core.arrays import Floats, Indices, indices, joined, mask_of
from acausal.core.errors import ModelError
from acausal.core.knowns import TIME
from acausal.runtime import status
from acausal.runtime.nonlinear.square_system import SquareSystem, solve_linearised
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.diagnostics import equation_errors
from acausal.simulation.diagnostics.equation_errors import explain_singularity
from acausal.simulation.initialization import event_setup, state_selection
from acausal.simulation.initialization.conflicting_defaults import (
    Release,
    TiedDefaults,
    plan_release,
)
from acausal.simulation.initialization.nonlinear_search import solve_from_guess
from acausal.simulation.initialization.start_values import AGREEMENT, StartValues, find_start_values
from acausal.simulation.initialization.state_selection import StateChoice, choose_free
from acausal.simulation.program import Program, read_point
from acausal.simulation.settings import Settings
from acausal.tables.parameter_array import ParameterArray

_RELEASE_THRESHOLD = 1e-14  # a part's own state gives way even if its units make its pivot small
_NOTABLE_TURN = 0.3  # the sine of the angle by which the redundant directions of a loop have turned


class Start(NamedTuple):
    states: StateChoice
    defaulted: Indices
    """The places in z that took their default values."""
    consistency: SquareSystem
    """The system that fixes the states, and solves for the rest."""
    system: SquareSystem
    """The system that gave this start, from the hard conditions and those defaults."""
    given: StartValues
    constraints: Indices
    """The rows that tie candidates to each other, or to hard conditions that released no state."""


def find_start(program: Program, problem: Problem, p: ParameterArray, settings: Settings) -> Start:
    """Leave a consistent start in `problem.z`, and return how it was found."""
    if program.flat.events:
        settings = event_setup.attach_events(program, problem, p, settings)
    search = _StartSearch(program, problem, p, settings)
    preferred = search.find_preferred_algebraics()
    if len(preferred) and (start := search.try_fixing(preferred)):
        return start
    start = search.solve(search.given.fixed)
    if len(zeroed := search.find_zeroed_algebraics(start)):
        return search.try_fixing(zeroed) or search.solve(search.given.fixed)
    return start


class _StartSearch:
    def __init__(
        self, program: Program, problem: Problem, p: ParameterArray, settings: Settings
    ) -> None:
        self.program, self.problem, self.p, self.settings = program, problem, p, settings
        self.given = find_start_values(program, p, settings, problem.knowns)

    def find_preferred_algebraics(self) -> Indices:
        """Return the preferred variables that have a start value but cannot be states."""
        unknowns, fixed = self.program.system.unknowns, self.given.fixed
        is_found = unknowns.is_preferred & (unknowns.derivative < 0) & self.given.is_declared
        return np.setdiff1d(np.flatnonzero(is_found), fixed) if is_found.any() else fixed[:0]

    def find_zeroed_algebraics(self, start: Start) -> Indices:
        """Return algebraic variables with a nonzero start value that were solved to zero.

        That happens if a state has no start value: without gas, a vessel has no pressure.
        """
        given, is_algebraic = self.given, self.program.system.unknowns.derivative < 0
        if given.merit[start.defaulted].all():
            return start.defaulted[:0]
        is_zero = abs(self.problem.z[:-1]) < 1e-9 * abs(given.z)
        return np.flatnonzero(is_zero & given.is_declared & is_algebraic)

    def try_fixing(self, more: Indices) -> Start | None:
        """Solve with these places fixed too. Give up if a state leaves its start value."""
        given, problem = self.given, self.problem
        with contextlib.suppress(ModelError):
            start = self.solve(joined([given.fixed, more]))
            states = np.setdiff1d(start.states.free, given.fixed)
            has_moved = abs(problem.z[states] - given.z[states]) > problem.atol[states]
            return None if (has_moved & (given.merit[states] > 0)).any() else start
        return None

    def solve(self, fixed: Indices) -> Start:
        """Find a start in which these places keep their given values."""
        program, problem, p, given = self.program, self.problem, self.p, self.given
        problem.z[:-1] = given.z
        if program.flat.events:
            event_setup.reset_discrete_states(program, problem)
        renew_mixing(program, problem, p)
        unknowns, candidates = program.system.unknowns, program.candidates
        fixes_only_states = not program.has_constraints and (unknowns.derivative[fixed] >= 0).all()
        if fixes_only_states:
            free, surplus = candidates[~mask_of(len(unknowns), fixed)[candidates]], fixed[:0]
            system, constraints = program.system_with_fixed(candidates), fixed[:0]
            self._solve_system(system)
        else:
            merit = given.merit + 0.5 * unknowns.is_preferred
            release = plan_release(program, problem, self.settings, given, fixed, merit)
            choice, system = self._solve_with_choice(fixed, merit, release)
            free, surplus, constraints = choice.free, choice.surplus, choice.constraints
            if release:
                met, released, shared = release.find_outcome(choice.dependent)
                given = given._replace(released=released, shared=shared)
                unmet = np.setdiff1d(fixed, met)
                constraints = np.flatnonzero(state_selection.find_constraints(program, unmet))
        if renew_mixing(program, problem, p):  # a drive has moved the mechanism elsewhere
            self._solve_system(system)
        states = state_selection.choose_states(program, problem)
        if program.system.index > 1 or not fixes_only_states:
            ties = TiedDefaults(program, problem, p, given, free)
            if ties.share(states.constraints, constraints, system):
                self._solve_system(system)
                states = state_selection.choose_states(program, problem)
        if len(surplus):
            self._check_surplus(surplus)
        if len(states.free) != program.system.state_count or len(states.surplus):
            raise explain_singularity(program, problem, p, states.constraints, states.dependent)
        if fixes_only_states:
            return Start(states, free, system, system, given, states.constraints)
        consistency = program.system_with_fixed(states.free)
        return Start(states, free, consistency, system, given, constraints)

    def _solve_with_choice(
        self, fixed: Indices, merit: Floats, release: Release | None
    ) -> tuple[StateChoice, SquareSystem]:
        """Choose the defaults that hold, and solve. Repeat that while surplus conditions get fewer.

        A condition may be surplus only in the modes that were guessed, as at a limit.
        """
        program, problem = self.program, self.problem
        choice = self._choose_defaults(fixed, merit, release)
        while True:
            rows = np.flatnonzero(~mask_of(problem.row_count, choice.surplus))
            places = program.find_other_places(fixed, choice.free)
            if len(rows) != len(places):
                every = np.arange(problem.row_count)
                raise explain_singularity(program, problem, self.p, every, places)
            system = program.square_system(rows, places)
            problem.z[choice.free] = self.given.z[choice.free]
            self._solve_system(system)
            better = self._choose_defaults(fixed, merit, release) if len(choice.surplus) else choice
            if len(better.surplus) >= len(choice.surplus):
                return choice, system
            choice = better

    def _choose_defaults(
        self, fixed: Indices, merit: Floats, release: Release | None
    ) -> StateChoice:
        program, problem = self.program, self.problem
        threshold = _RELEASE_THRESHOLD if release else state_selection.MIN_PIVOT
        rule = release.merit if release else merit, threshold

        def count_misses(choice: StateChoice) -> tuple[int, int]:
            """Count the surplus conditions, and the states that should have been released."""
            kept = np.isin(release.first_choices, choice.free).sum() if release else 0
            return len(choice.surplus), int(kept)

        choice = choose_free(program, problem, fixed, *rule)
        if not any(count_misses(choice)) or not choice.can_change or program.flat.mechanism:
            return choice
        # A partial derivative may be zero only at the guess, as that of y² is at 0, so look beside
        # it. But the conditions of an assembled pose repeat each other only where its loops close.
        guess, moved = problem.z.copy(), program.find_other_places(fixed)
        problem.z[moved] += 0.1 * problem.nominal[moved] * GenericPoint()[moved]
        beside = choose_free(program, problem, fixed, *rule)
        problem.z[:] = guess
        return min(choice, beside, key=count_misses)

    def _solve_system(self, system: SquareSystem) -> None:
        """Solve until the modes agree with the solution. Raise if that fails."""
        program, problem, p = self.program, self.problem, self.p
        outcome = solve_from_guess(program, problem, system)
        while outcome == status.OK and event_setup.update_modes(program, problem, system):
            outcome = solve_from_guess(program, problem, system)
        if outcome == status.OK and len(cancelled := program.find_cancelled_entries(p)):
            evaluate(problem)
            problem.jacobian[cancelled] = 0.0  # their rounding could hide a singularity
            outcome = system.call_with_memory(lambda: solve_linearised(problem, system))
        if outcome == status.SINGULAR:
            rows, places = indices(system.rows), indices(system.unknowns)
            raise explain_singularity(program, problem, p, rows, places)
        if outcome != status.OK:
            raise equation_errors.explain_failed_start(program, problem, p, system)

    def _check_surplus(self, rows: Indices) -> None:
        """Raise unless the constraints that the conditions repeat are met."""
        problem = self.problem
        evaluate(problem)
        ranges = problem.estimate_row_ranges(abs(problem.z[:-1]) + AGREEMENT * problem.nominal)
        if len(unmet := rows[~(abs(problem.residual[rows]) <= AGREEMENT * ranges[rows])]):
            initial = self.settings.initial
            raise equation_errors.explain_contradiction(self.program, self.p, initial, row=unmet[0])


def renew_mixing(program: Program, problem: Problem, p: ParameterArray) -> bool:
    """Renew the matrix that combines redundant loop constraints into independent ones.

    The redundant directions turn with the pose in z. Return whether the matrix has changed.
    """
    mechanism, system = program.flat.mechanism, program.system
    whole, mixed = mechanism.whole, list(mechanism.redundancy.mixed)
    if whole is None or not mixed:
        return False
    kinematics = program.remember_for(p, "kinematics", lambda: Kinematics(whole, p, {}, {}))
    slots = system.slots.first[kinematics.variables]
    reader = program.remember("pose", lambda: system.elimination.make_reader(slots, p))
    pose = read_point(reader, p, problem.knowns[TIME], problem.point)
    jacobian = np.nan_to_num(kinematics.compute_constraint_partials(pose)[mixed])
    new = np.linalg.svd(jacobian, full_matrices=len(mixed) > jacobian.shape[1])[0].T
    old, rank = problem.knowns[mechanism.mixing].reshape(new.shape), mechanism.redundancy.mixed_rank
    if old.any() and np.linalg.norm(old[:rank] @ new[rank:].T) < _NOTABLE_TURN:
        return False
    problem.knowns[mechanism.mixing] = problem.knowns[mechanism.mixing + 1] = new.ravel()
    problem.move_to(problem.point)
    return True
