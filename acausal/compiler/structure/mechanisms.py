"""Assembles a mechanism, and finds and removes its redundant loop constraints.

This works on the flat model, before index reduction, with the equations that relate poses.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from acausal.compiler.flat import batches as flat_batches
from acausal.compiler.flat.batches import Batch, find_incidence, merge_batches, select_rows
from acausal.compiler.flat.event_tables import Origins
from acausal.compiler.flat.flat_model import FlatModel, Redundancy
from acausal.compiler.structure.coefficients import Coefficients
from acausal.compiler.structure.equations import connect_variables
from acausal.core.arrays import Floats, Indices, Mask, distinct, floats, joined, mask_of, positions
from acausal.core.errors import ModelError, counted, listing
from acausal.ir.names import ONE_PARAMETER, ORDERS
from acausal.sparse.condensation import factor_with_superlu
from acausal.symbolic.nodes import DISCRETE, TIME_OR_FLAG, parameter, read_discrete, variable
from acausal.tables.parameter_array import ParameterArray

Values = Mapping[int, float]  # by slot

# The mobility of an unknown with a hard condition, a guess, a joint's default, or none of these.
_HARD, _GUESSED, _DEFAULT, _FREE = 0.0, 1e-2, 1.0, 1e4
_MAX_ITERATIONS, _PATIENCE = 80, 8
_MAX_MOVE = 0.5  # of a joint, in one iteration
_CLOSED_GAP = 1e-12
_PERTURBATIONS = (0.0, 0.01, 0.1, 0.1, 0.3, 0.3, 1.0, 1.0, 1.0, 2.0, 2.0, 3.0, 3.0)  # in turn
_ASIDE = 0.05, 0.3  # how far the joints are moved to leave a singular pose
_MIN_SINGULAR_VALUE = 1e-8


class Kinematics:
    """The equations of a mechanism's parts that contain no flow, derivative or event."""

    def __init__(self, flat: FlatModel, p: ParameterArray, hard: Values, guess: Values) -> None:
        self._flat, self._p, self._hard, mechanism = flat, p, hard, flat.mechanism
        self._values, mobility = _make_first_guess(flat, p, hard, guess)
        is_pose = mask_of(flat.variable_count, flat.node_of[mechanism.poses])
        batches = connect_variables(flat)
        self._is_row = _find_kinematic_rows(flat, batches, is_pose | (mobility < _FREE))
        kept = select_rows(batches, self._is_row)
        self._batches = [replace(b, slots=b.slots // ORDERS) for b in kept]
        self._entries = find_incidence(self._batches)
        self.variables = distinct(self._entries[1])
        self._mobility = mobility[self.variables]
        self._is_joint = ~is_pose[self.variables] & (self._mobility < _FREE)
        # A measure has a condition but is no joint's coordinate, such as the length of a damper.
        is_preferred = flat.names.collect_attribute("preferred", np.bool_)
        self._is_measure = self._is_joint & ~is_preferred[self.variables]
        self._is_constraint = mask_of(flat.row_count, mechanism.rows)[self._is_row]
        self._first = self._values[self.variables]
        self._rng = np.random.default_rng(0)
        self._least_gaps = np.full(len(mechanism.rows), np.inf)

    def assemble(self) -> Floats | None:
        """Solve for the `variables` nearest to their guesses. On failure, perturb the guesses."""
        can_move = self._is_joint & (self._mobility > _HARD)
        self._first = self._place_frames(self._first)
        for size in _PERTURBATIONS if can_move.any() else (0.0,):
            x = self._first.copy()
            x[can_move] += size * self._rng.uniform(-1, 1, np.count_nonzero(can_move))
            x = self._place_frames(x) if size else x
            if (pose := self._solve(x, self._mobility)) is not None:
                return pose
        return self._drive_to_conditions()

    def _place_frames(self, x: Floats) -> Floats:
        """Place the frames by the joints alone, so that no measure pulls at them yet."""
        if not self._is_measure.any():
            return x
        placed = self._solve(x, np.where(self._is_measure, _FREE**2, self._mobility))
        return x if placed is None else np.where(self._is_joint, x, placed)

    def find_redundancy(self, x: Floats) -> Redundancy:
        """Find the redundant constraints. A singular pose has too many, so try nearby ones too."""
        mobility = np.where(self._is_joint, _DEFAULT, _FREE)
        poses = [x]
        for distance in _ASIDE:
            moved = x + distance * self._is_joint * self._rng.uniform(-1, 1, len(x))
            if (pose := self._solve(moved, mobility)) is not None:
                poses.append(pose)
        partials = list(map(self.compute_constraint_partials, poses))
        loop_of = self._flat.mechanism.loop_of
        partials = [each for each in partials if _has_clear_rank(each)] or partials
        is_idle = np.linalg.norm(np.hstack(partials), axis=1) < _MIN_SINGULAR_VALUE
        nulls = min((_find_left_null_space(each[~is_idle]) for each in partials), key=len)
        is_open = is_idle.copy()
        is_open[~is_idle] = (abs(nulls) > 1e-6).any(axis=0)
        mixed = np.flatnonzero(np.isin(loop_of, loop_of[is_open & ~is_idle]) & ~is_idle)
        idle, opened = (tuple(np.flatnonzero(each).tolist()) for each in (is_idle, is_open))
        return Redundancy(idle, tuple(mixed.tolist()), len(mixed) - len(nulls), opened)

    def compute_constraint_partials(self, x: Floats) -> Floats:
        """Return the derivative of each gap along the motions of the open tree."""
        jacobian = self._linearise(x)[1]
        tree, constraints = jacobian[~self._is_constraint], jacobian[self._is_constraint].toarray()
        solve = _factor_least_change(tree, np.ones(len(x)), np.zeros(tree.shape[0]))
        return floats(constraints - solve(tree @ constraints.T).T)

    def explain_open_loops(self) -> ModelError:
        """Name the loops that stayed farthest from closing in a failed assembly."""
        flat, names = self._flat, self._flat.names
        is_open = self._least_gaps > 1e-3 * np.nan_to_num(self._least_gaps, posinf=0).max(initial=0)
        loops = [describe_loop(flat, k) for k in distinct(flat.mechanism.loop_of[is_open])]
        problem = f"In {names.title!r}, {listing(loops, 3)} cannot close"
        fixed = [slot // ORDERS for slot in self._hard if slot % ORDERS == 0]
        if paths := [names.variable_path(k) for k in fixed if flat.node_of[k] in self.variables]:
            return ModelError(
                f"{problem} with the initial values of {listing(paths)}. Fix only as many joints "
                "as it has degrees of freedom, and give the others a guess=."
            )
        return ModelError(
            f"{problem}. Check the lengths and the axes of its parts, or steer the assembly with "
            "guess=."
        )

    def _drive_to_conditions(self) -> Floats | None:
        """Assemble without the hard conditions, and then move their joints there in small steps."""
        is_hard, x = self._is_joint & (self._mobility == _HARD), self._first.copy()
        x[is_hard] = 0
        mobility = np.where(is_hard, _DEFAULT, self._mobility)
        if not is_hard.any() or (pose := self._solve(x, mobility)) is None:
            return None
        count = min(int(abs(self._first - pose)[is_hard].max() / 0.13) + 1, 100)
        change = 0 * pose
        for values in np.linspace(pose[is_hard], self._first[is_hard], count + 1)[1:]:
            x = pose + change  # extrapolating keeps to one branch
            x[is_hard] = values
            if (found := self._solve(x, self._mobility)) is None:
                return None
            pose, change = found, found - pose
        return pose

    def _solve(self, x: Floats, mobility: Floats) -> Floats | None:
        """Solve the open tree for its joints, and then close the loops by Levenberg-Marquardt."""
        x, is_tree = x.copy(), ~self._is_constraint
        held = np.where(self._is_joint, 1e-8 * mobility, mobility)
        for rows, moves in ((is_tree, held), (np.ones_like(is_tree), mobility)):
            if not self._iterate(x, rows, moves):
                gaps = abs(x[self.variables.searchsorted(self._flat.mechanism.gaps)])
                gaps += abs(self._linearise(x)[0][~is_tree])
                self._least_gaps = min(self._least_gaps, gaps, key=np.sum)
                return None
        return x

    def _iterate(self, x: Floats, rows: Mask, mobility: Floats) -> bool:
        """Iterate on x in place. Return false once the residual has stopped falling."""
        least, idle = np.inf, 0
        for _ in range(_MAX_ITERATIONS):
            residual, jacobian = self._linearise(x)
            size = abs(residual[rows]).max(initial=0)
            if size <= _CLOSED_GAP * max(1, abs(x).max(initial=0)):
                return True
            least, idle = (size, 0) if size < 0.9 * least else (least, idle + 1)
            if idle > _PATIENCE:
                break
            damping = 1e-3 * (residual @ residual) * self._is_constraint
            step = _factor_least_change(jacobian[rows], mobility, damping[rows])(residual[rows])
            x -= step / max(1, abs(step[self._is_joint]).max(initial=0) / _MAX_MOVE)
        return False

    def _linearise(self, x: Floats) -> tuple[Floats, Any]:
        values, p, count = self._values.copy(), self._p, len(self._is_row)
        values[self.variables] = x
        residual, partials = np.zeros(count), []
        for batch in self._batches:
            residual += np.bincount(batch.rows, batch.evaluate(batch.template, p, values), count)
            partials.append(batch.compute_partials(p, values).ravel())
        rows = positions(count, np.flatnonzero(self._is_row))[self._entries[0]]
        entries = np.nan_to_num(joined(partials, np.float64), posinf=0, neginf=0)
        places = rows, self.variables.searchsorted(self._entries[1])
        shape = len(self._is_constraint), len(x)
        return floats(residual[self._is_row]), sparse.csr_array((entries, places), shape=shape)


def _has_clear_rank(partials: Floats) -> bool:
    """Return false near a singular pose, which is found only to the root of the rounding error."""
    sizes = np.linalg.svd(partials, compute_uv=False)
    return not ((sizes > _MIN_SINGULAR_VALUE) & (sizes < 1e3 * _MIN_SINGULAR_VALUE)).any()


def _find_left_null_space(partials: Floats) -> Floats:
    vectors, sizes, _ = np.linalg.svd(partials, full_matrices=len(partials) > partials.shape[1])
    return floats(vectors.T[np.count_nonzero(sizes > _MIN_SINGULAR_VALUE) :])


def _factor_least_change(jacobian: Any, mobility: Floats, damping: Floats) -> Any:
    """Return a solver of `jacobian @ step = residual` with the least Σ step²/mobility."""
    root, entries, count = np.sqrt(mobility), jacobian.tocoo(), len(mobility)
    scaled, below = entries.data * root[entries.col], count + entries.row
    diagonal = np.arange(count + len(damping))
    values = joined([np.ones(count), -damping - 1e-16, scaled, scaled], np.float64)
    places = joined([diagonal, below, entries.col]), joined([diagonal, entries.col, below])
    is_entry = values != 0
    matrix = sparse.csc_array((values[is_entry], (places[0][is_entry], places[1][is_entry])))
    if (solve_augmented := factor_with_superlu(matrix)) is None:
        return lambda residual: np.full((count, *residual.shape[1:]), np.nan)

    def solve(residual: Floats) -> Floats:
        right_side = np.concatenate([np.zeros((count, *residual.shape[1:])), residual])
        return floats((root * solve_augmented(right_side)[:count].T).T)

    return solve


def _make_first_guess(
    flat: FlatModel, p: ParameterArray, hard: Values, guess: Values
) -> tuple[Floats, Floats]:
    """Return the start value and the mobility of each variable that represents its node."""
    values, mobility = np.zeros(flat.variable_count), np.full(flat.variable_count, _FREE)
    declared = np.flatnonzero(flat.start >= 0)
    values[flat.node_of[declared]] = p[flat.start[declared]]
    mobility[declared[flat.names.collect_attribute("preferred", np.bool_)[declared]]] = _DEFAULT
    for given, own in ((guess, _GUESSED), (hard, _HARD)):
        for slot, value in given.items():
            if slot % ORDERS == 0:
                values[flat.node_of[slot // ORDERS]] = value
                mobility[flat.node_of[slot // ORDERS]] = own
    return values, mobility


def _find_kinematic_rows(flat: FlatModel, batches: list[Any], matters: Mask) -> Mask:
    """Return the rows that relate poses, without those that only define an unneeded variable."""
    rows, slots = find_incidence(batches)
    variables, is_row = slots // ORDERS, np.isin(flat.row_part, flat.mechanism.parts)
    is_flow = flat.names.collect_attribute("role", object) == "through"
    is_row[rows[(slots % ORDERS > 0) | is_flow[variables]]] = False
    varying = [b.rows for b in batches if b.template.reads & (TIME_OR_FLAG | DISCRETE)]
    is_row[joined(varying)] = False
    while True:
        uses = np.bincount(variables[is_row[rows]], minlength=flat.variable_count)
        loose = rows[is_row[rows] & (uses[variables] == 1) & ~matters[variables]]
        if len(loose) == 0:
            return is_row
        is_row[loose] = False


def assemble(
    flat: FlatModel, p: ParameterArray, hard: Values, guess: Values
) -> tuple[Indices, Floats] | None:
    """Return variables and their values in a pose that meets the hard conditions, or None."""
    kinematics = Kinematics(flat, p, hard, guess)
    pose = kinematics.assemble()
    if pose is None and len(flat.mechanism.rows):
        raise kinematics.explain_open_loops()
    return None if pose is None else (kinematics.variables, pose)


def find_redundancy(flat: FlatModel, p: ParameterArray) -> Redundancy:
    if len(flat.mechanism.rows) == 0:
        return Redundancy()
    hard, guess = ({slot: p[k] for slot, k in own.items()} for own in (flat.initial, flat.guess))
    # A run may replace the hard conditions, so a second attempt takes them as guesses.
    attempts: list[Any] = [(hard, guess), ({}, guess | hard)] if hard else [(hard, guess)]
    for conditions in attempts:
        kinematics = Kinematics(flat, p, *conditions)
        if (pose := kinematics.assemble()) is not None:
            return kinematics.find_redundancy(pose)
    raise kinematics.explain_open_loops()


def remove_redundant_constraints(flat: FlatModel, redundancy: Redundancy) -> FlatModel:
    """Remove the redundant loop constraints.

    An idle constraint, such as one across the plane of a linkage, is dropped, and its reaction is
    zero. Others are redundant in a direction that turns with the mechanism, so no fixed choice
    lasts. They are *mixed* by an orthogonal matrix of discrete states, which a run renews. Its
    first rows combine their gaps, and its last rows, which span that direction, combine their
    reactions. The mixed rows stay empty until `build_mixing_terms` fills them.
    """
    if not redundancy.count:
        return flat
    mechanism, events, idle = flat.mechanism, flat.events, list(redundancy.idle)
    rows, mixed = mechanism.rows[idle], mechanism.rows[list(redundancy.mixed)]
    ones = np.full(len(rows), ONE_PARAMETER)
    zeros = flat_batches.build_linear_terms(rows, mechanism.reactions[idle] * ORDERS, ones, rows)
    kept = select_rows(flat.batches, ~mask_of(flat.row_count, joined([rows, mixed])))
    entries = np.repeat(mixed, len(mixed))
    origins = zip(events.origins, (flat.row_part[entries], flat.row_source[entries]), strict=True)
    positions = events.locate_new_states(np.arange(len(entries)))
    return replace(
        flat,
        batches=merge_batches([*kept, zeros]),
        events=replace(events, origins=Origins(*map(joined, origins))),
        mechanism=replace(mechanism, redundancy=redundancy, mixing=positions, whole=flat),
    )


def build_mixing_terms(flat: FlatModel, coefficients: Coefficients) -> list[Batch]:
    mechanism, mixed = flat.mechanism, list(flat.mechanism.redundancy.mixed)
    if not mixed:
        return []
    is_gap = np.arange(len(mixed))[:, None] < mechanism.redundancy.mixed_rank
    slots = np.where(is_gap, mechanism.gaps[mixed], mechanism.reactions[mixed]) * ORDERS
    rows, places = np.repeat(mechanism.rows[mixed], len(mixed)), floats(mechanism.mixing)
    columns = slots.reshape(-1, 1), coefficients.store_literals(places)[:, None]
    return [Batch(read_discrete(parameter(0)) * variable(0), *columns, rows, rows)]


def describe_loop(flat: FlatModel, loop: int) -> str:
    """Name a loop by its joints (the parts with a coordinate), or else by all its parts."""
    names, parts = flat.names, flat.mechanism.loops[loop]
    declared = names.get_declarations
    joints = [k for k in parts if any(info.preferred for info in declared(k).variables)]
    return f"the loop through {listing([names.paths[k] for k in joints or parts], 12)}"


def describe_redundancy(flat: FlatModel) -> str:
    mechanism, redundancy = flat.mechanism, flat.mechanism.redundancy
    loops = [describe_loop(flat, k) for k in distinct(mechanism.loop_of[redundancy.constraints])]
    reactions = [flat.names.variable_path(k) for k in mechanism.reactions[list(redundancy.open)]]
    return (
        f"{counted(redundancy.count, 'redundant constraint')} in {listing(loops, 3)}. The motion "
        f"is exact, but rigid parts leave the reactions {listing(reactions, 9)} undetermined, and "
        "with them those of the other joints there. The result shows one set that is in balance."
    )
