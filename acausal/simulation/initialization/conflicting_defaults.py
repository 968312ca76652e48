"""Decides which default values give way when they cannot all hold.

*Release.* A capacitor with `initial={"i": 0}` across a battery could meet that by changing its own
voltage, or that of the battery's RC pair. The modeller means the former. So each such condition
releases a state of its own part if it depends on one, and otherwise one of the nearest subsystem
around that part. If there is none, the ranks of the defaults decide.

*Ties.* Defaults of equal rank may conflict. Two uncharged capacitors in series across a battery are
an example, or the currents of a perfect transformer. If one of them gave way, the result would
depend on the order of the parts. Instead all give way as they would to a sudden impulse, which
conserves charge, flux and momentum. That takes a solve with Pryce's system Jacobian for each level
of constraints, positions first.
"""

from collections import deque
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.batches import find_incidence
from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.reduction import Unreduced, build_unreduced
from acausal.core.arrays import Floats, Indices, Mask, indices, joined, mask_of, positions
from acausal.core.knowns import TIME
from acausal.core.name_matching import list_prefixes
from acausal.ir.names import ORDERS
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.initialization.start_values import GUESSED, HARD, StartValues
from acausal.simulation.initialization.state_selection import choose_free
from acausal.simulation.program import Program, read_point
from acausal.simulation.settings import Settings
from acausal.sparse.direct import BasicSolver
from acausal.sparse.matching import match
from acausal.sparse.pattern import compress, label_components
from acausal.tables.parameter_array import ParameterArray

# With these merits, `choose_free` solves for the released states before all other free ones.
_FIRST_CHOICE, _ALTERNATIVE, _KEPT = 1.0, 2.0, 3.0
_MAX_COMPARED_STATES = 32  # each costs a search; a scope with more is a network, not one body
_ITERATIONS = 30
_ROUNDING = 1e-15  # of a variable's size


class Release(NamedTuple):
    """The states that the conditions may release. All numbers are places in z."""

    claims: dict[int, tuple[list[int], list[int]]]
    """For each condition, its states in the order of giving way, and those of the first rank."""
    merit: Floats

    @property
    def first_choices(self) -> Indices:
        return indices([states[0] for states, _ in self.claims.values()])

    def find_outcome(self, dependent: Indices) -> tuple[Indices, Indices, Indices]:
        """Return the conditions that have released a state, those states, and the shared ones."""
        taken, met, released, shared = set(dependent.tolist()), [], set[int](), set[int]()
        for condition, (states, equals) in self.claims.items():
            if own := taken.intersection(states):
                met.append(condition)
                released |= own
                if not taken.issuperset(equals):  # states of equal rank share the change
                    shared.update(equals)
        return indices(met), indices(sorted(released | shared)), indices(sorted(shared))


def plan_release(
    program: Program,
    problem: Problem,
    settings: Settings,
    given: StartValues,
    fixed: Indices,
    merit: Floats,
) -> Release | None:
    """Return what the conditions release, or None if none of them has a state nearby."""
    slots, kernels = indices(list(settings.initial)), program.kernels
    scopes = program.remember("scopes", lambda: _Scopes(program, slots), slots.tobytes())
    if not scopes.states:
        return None
    # Constraints among the states are met first, so a released default still counts in them.
    fixed_states = fixed[program.system.unknowns.derivative[fixed] >= 0]
    free = choose_free(program, problem, fixed_states, merit + 0.25 * scopes.is_nearby).free
    evaluate(problem)
    is_read = kernels.entry_varies | (problem.jacobian[: len(kernels.entry_rows)] != 0)

    def plan() -> Release:
        graph = _Dependencies(program, is_read, free, fixed_states)
        claims = graph.claim_states(scopes, merit, given.merit == GUESSED)
        ranked = np.zeros(len(merit))
        ranked[free] = _KEPT + merit[free]
        ranked[[state for states, _ in claims.values() for state in states]] = _ALTERNATIVE
        ranked[[states[0] for states, _ in claims.values()]] = _FIRST_CHOICE
        return Release(claims, ranked)

    key = (each.tobytes() for each in (slots, fixed, merit, free, is_read))
    release = program.remember("release", plan, *key)
    return release if release.claims else None


class _Scopes:
    """The parts and subsystems around the conditions that are on no state.

    Attributes:
        around: For the place of each such condition, the paths around it, the innermost first.
        states: For each of those paths, the candidates for states that it holds at any depth.
    """

    def __init__(self, program: Program, slots: Indices) -> None:
        names, system = program.flat.names, program.system
        self.around: dict[int, list[str]] = {}
        for slot, place in zip(slots.tolist(), system.find_places(slots).tolist(), strict=True):
            if place > GROUND and system.unknowns.derivative[place] < 0:
                path = names.paths[names.variable(slot // ORDERS)[0]]
                self.around.setdefault(place, list_prefixes(path)[::-1])
        self.states: dict[str, set[int]] = {}
        self.is_nearby = mask_of(len(system.unknowns), [])
        if scopes := {scope for around in self.around.values() for scope in around}:
            for part, place in _list_candidates(program):
                for scope in scopes.intersection(list_prefixes(names.paths[part])):
                    self.states.setdefault(scope, set()).add(place)
                    self.is_nearby[place] = True


def _list_candidates(program: Program) -> Iterator[tuple[int, int]]:
    """Return the part and the place of each candidate for a state."""
    flat, system = program.flat, program.system
    variables = np.union1d(program.differentiated, np.flatnonzero(flat.start >= 0))
    variables = variables[flat.balance_row[variables] < 0]  # a connection belongs to no one part
    owners = np.arange(flat.variable_count)
    for batch in flat.auxiliaries:  # the state of der(m * v) belongs to the part of its factors
        if batch.slots.shape[1]:
            owners[batch.rows] = owners[batch.slots[:, 0] // ORDERS]
    places = system.find_places(variables * ORDERS)
    is_candidate = (places > GROUND) & (system.unknowns.derivative[places] >= 0)
    parts = flat.names.find_variable_owners(owners[variables])
    return zip(parts[is_candidate].tolist(), places[is_candidate].tolist(), strict=True)


class _Dependencies:
    """The graph of how each unknown is computed from the free states, while others are fixed."""

    def __init__(self, program: Program, is_read: Mask, free: Indices, fixed: Indices) -> None:
        kernels = program.kernels
        size, row_count = len(program.system.unknowns), program.system.row_count
        rows, places = kernels.entry_rows[is_read], kernels.entry_slots[is_read]
        is_solved = mask_of(size, program.find_other_places(free, fixed))[places]
        self._row_of = match(rows[is_solved], places[is_solved], (row_count, size)).row_of
        self._starts, order = compress(rows, row_count)
        self._places, self._free = places[order], set(free.tolist())
        self._derivative_of = program.system.unknowns.derivative

    def claim_states(
        self, scopes: _Scopes, merit: Floats, has_guess: Mask
    ) -> dict[int, tuple[list[int], list[int]]]:
        """Give each condition a state of its own, in the innermost scope that has one left."""
        # A state that a constraint determines is released through the free ones that it follows.
        offered = {
            scope: self._find_sources(places, self._free) if places - self._free else places
            for scope, places in scopes.states.items()
        }
        claims, taken = dict[int, tuple[list[int], list[int]]](), set[int]()
        for depth in range(max(map(len, scopes.around.values()))):
            options = {
                place: self._find_sources([place], offered[around[depth]])
                for place, around in scopes.around.items()
                if place not in claims and depth < len(around) and around[depth] in offered
            }
            for place in sorted(options, key=lambda place: len(options[place])):
                # A guess for another part is kept for as long as any default can give way.
                states = {s for s in options[place] - taken if depth == 0 or not has_guess[s]}
                own, speeds = scopes.states[scopes.around[place][depth]], self._find_speeds(states)
                rank = {s: (s not in own, merit[s], s in speeds) for s in states}
                if ordered := sorted(states, key=lambda s: (rank[s], s)):
                    claims[place] = ordered, [s for s in ordered if rank[s] == rank[ordered[0]]]
                    taken.add(ordered[0])
        return claims

    def _find_sources(self, places: Collection[int], among: set[int]) -> set[int]:
        """Return those of the free states `among` on which any of the places depends."""
        waiting, seen, found = deque(places), set(places), set[int]()
        while waiting and len(found) < len(among):
            if (place := waiting.popleft()) in among:
                found.add(place)
            elif (row := self._row_of[place]) >= 0:
                new = set(self._places[self._starts[row] : self._starts[row + 1]].tolist()) - seen
                seen |= new
                waiting += new
        return found

    def _find_speeds(self, states: set[int]) -> set[int]:
        """Return the states that are the derivative of another, which gives way before them."""
        if not 1 < len(states) <= _MAX_COMPARED_STATES:
            return set()
        sources = {s: self._find_sources([int(self._derivative_of[s])], states) for s in states}
        return {min(own) for state, own in sources.items() if len(own) == 1 and state not in own}


class TiedDefaults:
    """The defaults that have given way in the start which `problem` holds.

    `free` are the candidates that kept theirs. Most arrays are by differentiated variable.
    """

    def __init__(
        self,
        program: Program,
        problem: Problem,
        p: ParameterArray,
        given: StartValues,
        free: Indices,
    ) -> None:
        self._program, self._problem = program, problem
        self._p, self._given, self._free = p, given, free
        elimination = program.system.elimination
        slots = program.system.slots.first[program.differentiated]
        places, aliases = elimination.find_places(slots), elimination.aliases
        scales, offsets = p[aliases.scale[slots]], p[aliases.offset[slots]]
        self._places, self._scales, self._offsets = places, scales, offsets
        self._found = scales * problem.z[places] + offsets
        # A released variable counts as a hard condition at the value that it took.
        is_released = mask_of(problem.z_size + 1, given.released)[places]
        self._values = np.where(is_released, self._found, given.values)
        self._ranks = np.where(is_released, HARD, given.ranks)
        rounding = _ROUNDING * abs(self._scales) * problem.nominal[places]
        self._has_given_way = _is_different(self._found, self._values) & (places > GROUND)
        self._has_given_way &= abs(self._found - self._values) > rounding

    def share(self, own_constraints: Indices, constraints: Indices, system: SquareSystem) -> bool:
        """Move the free candidates in z that are tied, and return whether there are any.

        `constraints` also has the rows that become constraints through hard conditions.
        """
        if not (self._has_given_way.any() or len(self._given.shared)):
            return False
        by_impulse = self._share_by_impulse(own_constraints)
        return self._share_evenly(constraints, system) or by_impulse

    def has_ties(self, constraints: Indices, would_give_way: Mask) -> bool:
        """Return whether a free candidate ranks no higher than a default that may give way."""
        self._has_given_way |= would_give_way & (self._places > GROUND)
        _, top_dropped, rank = self._rank_groups(constraints)
        return bool(((rank <= top_dropped) & (top_dropped >= 0))[self._free].any())

    def _rank_groups(self, constraints: Indices) -> tuple[Indices, Indices, Indices]:
        """Group the places in z that constraints link.

        Return for each place its group, the best rank that gave way there, and its own rank.
        """
        problem, size, dropped = self._problem, self._problem.z_size, self._has_given_way
        label = np.arange(size)
        if len(constraints):
            chosen = mask_of(problem.row_count, constraints)[problem.entry_rows]
            edges = problem.entry_places[chosen], size + problem.entry_rows[chosen]
            label = label_components(*edges, size + problem.row_count)
        top_dropped, rank = np.full((2, len(label)), -1)
        np.maximum.at(top_dropped, label[self._places[dropped]], self._ranks[dropped])
        np.maximum.at(rank, self._places, self._ranks)
        return label, top_dropped[label], rank

    def _share_by_impulse(self, constraints: Indices) -> bool:
        (label, top_dropped, rank), free = self._rank_groups(constraints), self._free
        group = label[self._places]
        is_tied = mask_of(len(label), label[free[rank[free] <= top_dropped[free]]])[group]
        if not is_tied.any():
            return False
        after = self._compute_after_impulse(is_tied)
        # An impulse must not move a value that ranks above all those that gave way.
        is_wrong = (self._ranks > top_dropped[self._places]) & _is_different(after, self._found)
        is_shared = is_tied & ~mask_of(len(label), group[is_wrong | np.isnan(after)])[group]
        is_moved = is_shared & mask_of(len(label), free)[self._places]
        self._problem.z[self._places[is_moved]] = self._convert_to_z(after, is_moved)
        self._has_given_way &= ~is_shared
        return bool(is_shared.any())

    def _convert_to_z(self, values: Floats, chosen: Mask) -> Floats:
        return np.asarray((values - self._offsets)[chosen] / self._scales[chosen])

    def _compute_after_impulse(self, is_reset: Mask) -> Floats:
        """Reset some variables to their defaults, and return all once they meet the constraints."""
        program, problem, p, flat = self._program, self._problem, self._p, self._program.flat
        given, compiled = slice(len(flat.parameters.given)), program.system.recipe.values
        whole = program.remember("unreduced", lambda: build_unreduced(flat, compiled.take(given)))
        if (coefficients := whole.recipe.apply(p.take(given))) is None:
            whole = build_unreduced(flat, p.take(given))
            coefficients = whole.recipe.values
        # Read every slot of the unreduced model at the present point.
        counts = whole.slots.highest_order[whole.unknowns] + 1
        orders = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        own = program.system.slots.find(np.repeat(whole.unknowns, counts) * ORDERS + orders)
        reader = program.system.elimination.make_reader(np.maximum(own, GROUND), p)
        z = np.append(0.0, read_point(reader, p, problem.knowns[TIME], problem.point))
        slots = whole.slots.first[program.differentiated]
        z[slots[is_reset]] = self._values[is_reset]
        for level in range(whole.differentiations.max(), 0, -1):
            if not _meet_constraints(whole, coefficients, z, problem.knowns, level):
                return np.full(len(slots), np.nan)
        return z[slots]

    def _share_evenly(self, constraints: Indices, system: SquareSystem) -> bool:
        """Stay nearest to the tied defaults, since no impulse respects a hard condition."""
        _, top_dropped, rank = self._rank_groups(constraints)
        is_shared = mask_of(len(rank), self._given.shared)
        moved = self._free[((rank == top_dropped) | is_shared)[self._free]]
        counted = (self._ranks == top_dropped[self._places]) & (self._places > GROUND)
        counted |= is_shared[self._places]
        if not ((top_dropped >= 0) | is_shared)[moved].any():
            return False
        before = self._problem.z.copy()
        if not self._minimise_distance(system, moved, counted):
            self._problem.z[:] = before
        return True

    def _minimise_distance(self, system: SquareSystem, moved: Indices, counted: Mask) -> bool:
        """Bring the counted variables nearest to their defaults on G = 0, by Gauss-Newton."""
        problem, unknowns = self._problem, joined([system.unknowns, moved])
        places, targets = self._places[counted], self._convert_to_z(self._given.values, counted)
        count, columns = len(unknowns), positions(problem.z_size, unknowns)[places]
        entries, row, column = problem.select_entries(system.rows, unknowns)
        row += count  # the Lagrange multipliers follow the unknowns
        own, weights = np.maximum(columns, 0), self._scales[counted] ** 2 * (columns >= 0)
        pattern = joined([own, row, column]), joined([own, column, row])
        for _ in range(_ITERATIONS):
            evaluate(problem)
            values = joined([weights, problem.jacobian[entries], problem.jacobian[entries]], float)
            solver = BasicSolver(*pattern, values, count + system.size)
            gradient = np.bincount(own, weights * (problem.z[places] - targets), count)
            change = solver.solve(np.append(gradient, problem.residual[system.rows]))[:count]
            problem.z[unknowns] -= change
            sizes = abs(problem.z[unknowns]) + problem.nominal[unknowns]
            if not (abs(change) > 1e-10 * sizes).any():
                return bool(np.isfinite(change).all())
        return False


def _is_different(a: Floats, b: Floats) -> Mask:
    return np.greater(abs(a - b), 1e-9 * (abs(a) + abs(b)) + 1e-300)


def _meet_constraints(
    whole: Unreduced, p: ParameterArray, z: Floats, knowns: Floats, level: int
) -> bool:
    """Solve the rows that lie `level` derivatives below their highest, by Newton's method."""
    highest = whole.slots.highest_order[whole.unknowns]
    columns = whole.slots.first[whole.unknowns] + highest
    is_constraint, is_moved = whole.differentiations >= level, highest >= level
    constraints = whole.find_rows(np.maximum(whole.differentiations - level, 0))
    rows, slots = find_incidence(whole.batches)
    row = positions(whole.row_count, whole.find_rows(whole.differentiations))[rows]
    column = positions(len(z), columns)[slots]
    inside = (row >= 0) & (column >= 0)  # the entries of the system Jacobian
    pattern = row[inside], column[inside]
    for _ in range(_ITERATIONS):
        residual = np.zeros(whole.row_count)
        for batch in whole.batches:
            np.add.at(residual, batch.rows, batch.evaluate(batch.template, p, z, knowns))
        partials = [batch.compute_partials(p, z, knowns).ravel() for batch in whole.batches]
        solver = BasicSolver(*pattern, joined(partials, float)[inside], len(columns))
        if solver.nullity:
            return False
        change = solver.solve(np.where(is_constraint, residual[constraints], 0))[is_moved]
        z[columns[is_moved] - level] -= change
        if not abs(change).max() > 1e-12 * abs(z[columns[is_moved] - level]).max():
            return bool(np.isfinite(change).all())
    return False
