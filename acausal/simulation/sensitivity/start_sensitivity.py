"""The tangents of a start: each held place follows the condition or default that gave its value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from acausal.compiler.structure.aliases import GROUND
from acausal.core.arrays import Floats, Indices, distinct, floats, indices, joined, mask_of
from acausal.core.errors import ModelError, listing
from acausal.ir.names import ORDERS
from acausal.runtime.problem import Problem
from acausal.simulation.initialization.consistent_start import Start, find_start
from acausal.simulation.initialization.start_values import helper_values
from acausal.simulation.initialization.tied_defaults import Ties
from acausal.simulation.program import Program
from acausal.simulation.sensitivity.directions import (
    SparseRows,
    evaluate_partial,
    find_parameter_partials,
)
from acausal.simulation.sensitivity.point_sensitivity import PointSensitivity, read_slots
from acausal.simulation.settings import Settings
from acausal.symbolic import nodes
from acausal.symbolic.calculus import partial

_STEP = 1e-5  # of a direction, which is about as large as its parameter
_AGREEMENT = 1e-6


class StartSensitivity:
    """`initial` and `carried` are the tangents of those settings, beyond what parameters give."""

    def __init__(
        self,
        program: Program,
        p: Floats,
        settings: Settings,
        dp: SparseRows,
        initial: SparseRows,
        carried: SparseRows,
    ) -> None:
        self._program, self._p, self._settings, self.dp = program, p, settings, dp
        flat, self.carried = program.flat, carried
        self._hard = self._own(flat.initial, settings.initial, settings.restated[0])
        self._hard = self._hard.plus(initial.keys, initial.table)
        self._guessed = self._own(flat.guess, settings.guess, settings.restated[1])

    def solve(self, problem: Problem, start: Start) -> PointSensitivity:
        """For the start that `problem` holds."""
        program, settings = self._program, self._settings
        tangent, offered = (
            PointSensitivity(program, problem, self._p, self.dp),
            self._offered(problem),
        )
        discretes = program.flat.events.discretes
        tangent.clock[discretes.position] = self._by_slot(discretes.variable * ORDERS)
        tangent.update_discrete_states()
        held = np.flatnonzero(~mask_of(problem.z_size, joined([[GROUND], start.closure.unknowns])))
        aliases, slots = program.system.elimination.aliases, start.given.slots[held]
        moved = (
            self.dp[aliases.scale[slots]] * problem.z[held, None] + self.dp[aliases.offset[slots]]
        )
        tangent.z[held] = (offered[slots] - moved) / self._p[aliases.scale[slots], None]
        tangent.solve(start.closure)
        if self._is_negotiated(tangent, start, offered):
            tangent.z[held] = self._differences(problem)[held]
            tangent.solve(start.closure)
        if settings.initial:
            self._check_conditions(tangent, start)
        return tangent

    def _own(
        self, own: Mapping[int, int], given: Mapping[int, float], restated: frozenset[int]
    ) -> SparseRows:
        """The model's own conditions may be formulas of parameters."""
        slots = [slot for slot in own if slot in given and slot not in restated]
        return SparseRows.none(self.dp.width).plus(
            indices(slots), self.dp[indices([own[s] for s in slots])]
        )

    def _by_slot(self, slots: Indices, carries: bool = True) -> Floats:
        """The tangent of the value that each slot of the flat model was offered."""
        settings, start = self._settings, self._program.flat.start[slots // ORDERS]
        values = self.dp[np.where(slots % ORDERS == 0, start, -1)]
        carried = settings.carried[0] if settings.carried and carries else ()
        for given, lines in (
            (list(settings.guess), self._guessed),
            (carried, self.carried),
            (list(settings.initial), self._hard),
        ):
            is_given = np.isin(slots, given)
            values[is_given] = lines[slots[is_given]]
        return values

    def _offered(self, problem: Problem) -> SparseRows:
        """By the numbered slots. Connected variables share one, and the best offer counts."""
        flat, system, settings = self._program.flat, self._program.system, self._settings
        declared = np.flatnonzero(self.dp.find(flat.start) >= 0)
        layers = [(declared * ORDERS, self.dp[flat.start[declared]]), self._helpers(problem)]
        for given, lines in (
            (list(settings.guess), self._guessed),
            (settings.carried[0] if settings.carried else (), self.carried),
            (list(settings.initial), self._hard),
        ):
            layers.append((indices(given), lines[indices(given)]))
        slots = system.slots.of(joined([slots for slots, _ in layers]))[::-1]
        keys, last = np.unique(slots, return_index=True)
        return SparseRows(keys, np.vstack([values for _, values in layers])[::-1][last])

    def _helpers(self, problem: Problem) -> tuple[Indices, Floats]:
        """The state of `der(m * v)` starts where its factors do."""
        flat, settings, p = self._program.flat, self._settings, self._p
        if not flat.auxiliaries:
            return indices([]), np.zeros((0, self.dp.width))
        values = helper_values(self._program, p, settings, problem.clock)[1]
        steered = indices([s for s in (*settings.guess, *settings.initial) if s % ORDERS == 0])
        given = joined([np.flatnonzero(flat.start >= 0) * ORDERS, steered])
        lines = np.zeros((flat.variable_count, self.dp.width))
        lines[flat.node_of[given // ORDERS]] = self._by_slot(given, carries=False)
        for group in flat.auxiliaries:
            lines[group.rows] = 0
            for column, slots in enumerate(group.slots.T):
                slope = partial(group.template, nodes.variable(column))
                slopes = evaluate_partial(group, slope, p, values, problem.clock) * (
                    slots % ORDERS == 0
                )
                lines[group.rows] += slopes[:, None] * lines[flat.node_of[slots // ORDERS]]
            for terms, slope, own in find_parameter_partials(group, self.dp):
                slopes = evaluate_partial(group.take(terms), slope, p, values, problem.clock)
                lines[group.rows[terms]] += slopes[:, None] * self.dp.table[own]
        helpers = joined([group.rows for group in flat.auxiliaries])
        return helpers * ORDERS, lines[helpers]

    def _is_negotiated(self, tangent: PointSensitivity, start: Start, offered: SparseRows) -> bool:
        """Whether defaults give way to each other, here or once the parameters have changed."""
        program, problem, free, given = self._program, tangent.problem, start.defaulted, start.given
        if len(given.shared):
            return True
        if len(free) == 0 or (program.system.index <= 1 and not len(start.constraints)):
            return False
        is_assembled = np.isin(free, given.assembled).any()
        if is_assembled and (program.flat.mechanism.loops or given.has_moved_joints):
            return True
        slots = given.variables * ORDERS
        found, wanted = read_slots(tangent, slots)[1], offered[program.system.slots.of(slots)]
        parts = np.asarray(
            (abs(found - wanted) > 1e-9 * (abs(found) + abs(wanted)) + 1e-14).any(axis=1)
        )
        return Ties(program, problem, self._p, given, free).has_ties(start.constraints, parts)

    def _differences(self, problem: Problem) -> Floats:
        """Such a start is the outcome of a search, so it is repeated on both sides."""
        differences = np.zeros((len(problem.z), self.dp.width))
        for k in range(self.dp.width):
            ahead, behind = (self._start_beside(problem, k, h) for h in (_STEP, -_STEP))
            differences[:, k] = (ahead - behind) / (2 * _STEP)
        return differences

    def _start_beside(self, like: Problem, direction: int, h: float) -> Floats:
        def moved(values: Mapping[int, float], lines: SparseRows) -> dict[int, float]:
            changes = h * lines[indices(list(values))][:, direction]
            return dict(
                zip(values, (floats(list(values.values())) + changes).tolist(), strict=True)
            )

        p, old = self._p.copy(), self._settings
        p[self.dp.keys] += h * self.dp.table[:, direction]
        settings = replace(
            old, initial=moved(old.initial, self._hard), guess=moved(old.guess, self._guessed)
        )
        if old.carried is not None:
            slots, values = old.carried
            settings = settings.replace(
                carried=(slots, values + h * self.carried[slots][:, direction])
            )
        problem = self._program.problem(p, float(like.clock[0]))
        problem.rtol, problem.atol, problem.nominal = like.rtol, like.atol, like.nominal
        find_start(self._program, problem, p, settings)
        return problem.z

    def _check_conditions(self, tangent: PointSensitivity, start: Start) -> None:
        """Conditions that repeat each other must go on agreeing."""
        program, problem, events = self._program, tangent.problem, self._program.flat.events
        slots = indices([slot for slot in self._settings.initial if not events.is_discrete(slot)])
        places = program.system.place_of(slots)
        surplus = np.flatnonzero(~mask_of(problem.row_count, start.closure.rows))
        if len(surplus) == 0 and len(distinct(places[places > GROUND])) == len(slots):
            return
        (values, found), wanted = read_slots(tangent, slots), self._hard[slots]
        slack = _AGREEMENT * (abs(found) + abs(wanted) + 1e-3 * abs(values)[:, None]) + 1e-14
        is_torn = (abs(found - wanted) > slack).any(axis=1)
        reach = problem.estimate_row_ranges(
            abs(tangent.z[:-1]).max(axis=1) + abs(problem.z[:-1]) + 1e-9
        )
        misses = abs(tangent.residual()).max(axis=1) > _AGREEMENT * reach
        is_torn |= misses[surplus].any() | np.isin(places, places[is_torn])
        if is_torn.any():
            paths = [program.flat.names.slot_path(s) for s in slots[is_torn]]
            raise ModelError(
                f"The initial values of {listing(paths)} agree with the equations only as they "
                "stand, so no derivative exists by what is in wrt=. Fix only as many of them as "
                "can change by themselves, and make the others a guess=."
            )
