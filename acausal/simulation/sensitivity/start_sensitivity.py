"""The sensitivities of a start: each fixed place follows the condition or default that set it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from acausal.compiler.structure.aliases import GROUND
from acausal.core.arrays import Floats, Indices, distinct, floats, indices, joined, mask_of
from acausal.core.errors import ModelError, listing
from acausal.core.knowns import TIME
from acausal.ir.names import ORDERS
from acausal.runtime.problem import Problem
from acausal.simulation.initialization.conflicting_defaults import TiedDefaults
from acausal.simulation.initialization.consistent_start import Start, find_start
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.initialization.start_values import AGREEMENT, StartOffers
from acausal.simulation.program import Program
from acausal.simulation.sensitivity.point_sensitivity import (
    PointSensitivity,
    SparseRows,
    evaluate_partial,
    find_parameter_partials,
    read_slots,
)
from acausal.simulation.settings import Settings
from acausal.symbolic import nodes
from acausal.symbolic.calculus import differentiate
from acausal.tables.parameter_array import ParameterArray

_STEP = 1e-5  # of a direction, which is about as large as its parameter


@dataclass
class StartSensitivity:
    """Finds the sensitivities of a start along the directions of `dp`.

    `initial` and `carried` are the changes of those two settings that no parameter causes.
    """

    program: Program
    p: ParameterArray
    settings: Settings
    dp: SparseRows
    initial: SparseRows
    carried: SparseRows

    def __post_init__(self) -> None:
        flat, settings, carried = self.program.flat, self.settings, self.settings.carried
        hard = self._follow(flat.initial, settings.initial.keys() - settings.replaced_initial)
        self._hard = hard.plus(self.initial.keys, self.initial.table)
        self._guessed = self._follow(flat.guess, settings.guess.keys() - settings.replaced_guess)
        self._layers = [  # each overrides those before it
            (indices(list(settings.guess)), self._guessed),
            (carried[0] if carried else indices([]), self.carried),
            (indices(list(settings.initial)), self._hard),
        ]

    def _follow(self, own: Mapping[int, int], kept: set[int]) -> SparseRows:
        """Return the changes of the model's own conditions, which may be formulas."""
        slots = [slot for slot in own if slot in kept]
        changes = self.dp[indices([own[slot] for slot in slots])]
        return SparseRows.none(self.dp.width).plus(indices(slots), changes)

    def solve_anew(self) -> PointSensitivity:
        problem = new_problem(self.program, self.p, self.settings)
        return self.solve(problem, find_start(self.program, problem, self.p, self.settings))

    def solve(self, problem: Problem, start: Start) -> PointSensitivity:
        """Return the sensitivities of the start that `problem` holds."""
        program, dp, discretes = self.program, self.dp, self.program.flat.events.discretes
        point = PointSensitivity(program, problem, self.p, dp)
        changes = self._find_changes_by_slot(problem)
        point.knowns[discretes.position] = self._find_start_changes(discretes.variable * ORDERS)
        point.update_discrete_states()
        fixed = program.find_other_places(start.system.unknowns)
        aliases, slots = program.system.elimination.aliases, start.given.slots[fixed]
        moved = dp[aliases.scale[slots]] * problem.z[fixed, None] + dp[aliases.offset[slots]]
        point.z[fixed] = (changes[slots] - moved) / self.p[aliases.scale[slots], None]
        point.solve(start.system)
        if self._has_ties(point, start, changes):
            # Such a start is the outcome of a search, so that is repeated on both sides.
            for k in range(dp.width):
                ahead, behind = (self._find_start_beside(problem, k, h) for h in (_STEP, -_STEP))
                point.z[fixed, k] = (ahead - behind)[fixed] / (2 * _STEP)
            point.solve(start.system)
        if self.settings.initial:
            self._check_conditions(point, start)
        return point

    def _find_start_changes(self, slots: Indices, carries: bool = True) -> Floats:
        """Return the change of the start value of each of these slots of the flat model."""
        declared = self.program.flat.start[slots // ORDERS]
        values = self.dp[np.where(slots % ORDERS == 0, declared, -1)]
        for given, changes in self._layers if carries else (self._layers[0], self._layers[2]):
            is_given = np.isin(slots, given)
            values[is_given] = changes[slots[is_given]]
        return values

    def _find_changes_by_slot(self, problem: Problem) -> SparseRows:
        """Return the changes of the start values, by slot of the nodal system."""
        flat = self.program.flat
        declared = np.flatnonzero(self.dp.find(flat.start) >= 0)
        layers = [(declared * ORDERS, self.dp[flat.start[declared]])]
        if flat.auxiliaries:
            layers.append(self._differentiate_auxiliaries(problem))
        layers += [(given, changes[given]) for given, changes in self._layers]
        slots = self.program.system.slots.find(joined([slots for slots, _ in layers]))[::-1]
        keys, last = np.unique(slots, return_index=True)
        return SparseRows(keys, np.vstack([values for _, values in layers])[::-1][last])

    def _differentiate_auxiliaries(self, problem: Problem) -> tuple[Indices, Floats]:
        """Return the slots of the auxiliary variables, and the changes of their start values."""
        flat, settings, p, knowns = self.program.flat, self.settings, self.p, problem.knowns
        _, batches, values = StartOffers(self.program, p, settings, knowns).evaluate_auxiliaries()
        in_run = indices([s for s in (*settings.guess, *settings.initial) if s % ORDERS == 0])
        given = joined([np.flatnonzero(flat.start >= 0) * ORDERS, in_run])
        changes = np.zeros((len(values), self.dp.width))
        changes[flat.node_of[given // ORDERS]] = self._find_start_changes(given, carries=False)
        for batch in batches:
            changes[batch.rows] = 0
            for column, read in enumerate(batch.slots.T):
                derivative = differentiate(batch.template, nodes.variable(column))
                factors = evaluate_partial(batch, derivative, p, values, knowns)
                changes[batch.rows] += factors[:, None] * changes[read]
            for terms, derivative, own in find_parameter_partials(batch, self.dp):
                factors = evaluate_partial(batch.take(terms), derivative, p, values, knowns)
                changes[batch.rows[terms]] += factors[:, None] * self.dp.table[own]
        variables = joined([batch.rows for batch in flat.auxiliaries])
        return variables * ORDERS, changes[variables]

    def _has_ties(self, point: PointSensitivity, start: Start, changes: SparseRows) -> bool:
        """Return whether defaults give way to each other, here or with other parameters."""
        program, free, given = self.program, start.defaulted, start.given
        if len(given.shared):
            return True
        if len(free) == 0 or (program.system.index <= 1 and not len(start.constraints)):
            return False
        is_assembled = np.isin(free, given.assembled).any()
        if is_assembled and (program.flat.mechanism.loops or given.has_moved_joints):
            return True
        slots = program.differentiated * ORDERS
        found, wanted = read_slots(point, slots)[1], changes[program.system.slots.find(slots)]
        differs = abs(found - wanted) > 1e-9 * (abs(found) + abs(wanted)) + 1e-14
        ties = TiedDefaults(program, point.problem, self.p, given, free)
        return ties.has_ties(start.constraints, np.asarray(differs.any(axis=1)))

    def _find_start_beside(self, like: Problem, direction: int, h: float) -> Floats:
        def move(values: Mapping[int, float], changes: SparseRows) -> dict[int, float]:
            moved = floats(list(values.values())) + h * changes[indices(list(values))][:, direction]
            return dict(zip(values, moved.tolist(), strict=True))

        p, old = self.p.take(...), self.settings
        p.numbers[self.dp.keys] += h * self.dp.table[:, direction]
        initial, guess = move(old.initial, self._hard), move(old.guess, self._guessed)
        carried = old.carried
        if carried is not None:
            carried = carried[0], carried[1] + h * self.carried[carried[0]][:, direction]
        problem = self.program.problem(p, float(like.knowns[TIME]))
        problem.rtol, problem.atol, problem.nominal = like.rtol, like.atol, like.nominal
        settings = old.replace(initial=initial, guess=guess, carried=carried)
        find_start(self.program, problem, p, settings)
        return problem.z

    def _check_conditions(self, point: PointSensitivity, start: Start) -> None:
        """Raise unless the conditions that repeat each other still agree along each direction."""
        program, problem, events = self.program, point.problem, self.program.flat.events
        slots = indices([slot for slot in self.settings.initial if not events.is_discrete(slot)])
        places = program.system.find_places(slots)
        surplus = np.flatnonzero(~mask_of(problem.row_count, start.system.rows))
        if len(surplus) == 0 and len(distinct(places[places > GROUND])) == len(slots):
            return
        (values, found), wanted = read_slots(point, slots), self._hard[slots]
        allowed = AGREEMENT * (abs(found) + abs(wanted) + 1e-3 * abs(values)[:, None]) + 1e-14
        disagrees = (abs(found - wanted) > allowed).any(axis=1)
        sizes = abs(point.z[:-1]).max(axis=1) + abs(problem.z[:-1]) + 1e-9
        residuals = abs(point.compute_residual()).max(axis=1)
        misses = residuals > AGREEMENT * problem.estimate_row_ranges(sizes)
        disagrees |= misses[surplus].any() | np.isin(places, places[disagrees])
        if disagrees.any():
            paths = [program.flat.names.slot_path(s) for s in slots[disagrees]]
            raise ModelError(
                f"The initial values of {listing(paths)} agree with the equations only as they "
                "stand, so no derivative exists by what is in wrt=. Fix only as many of them as "
                "can change by themselves, and make the others a guess=."
            )
