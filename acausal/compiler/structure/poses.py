"""Assembles a mechanism, and finds which of its closures follow from the others.

This works on the flat model, before any index reduction, with the equations that relate poses.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.compiler.flat.batches import find_incidence, select_rows
from acausal.compiler.flat.flat_model import FlatModel, Redundancy
from acausal.compiler.structure.closures import describe_loop
from acausal.compiler.structure.equations import on_nodes
from acausal.core.arrays import Floats, Indices, Mask, distinct, floats, joined, mask_of, positions
from acausal.core.errors import ModelError, listing
from acausal.ir.names import ORDERS
from acausal.symbolic.nodes import CLOCK, DISCRETE

# How readily an unknown moves: a hard condition, a guess, a joint's default, anything else.
_HARD, _GUESSED, _DEFAULT, _FREE = 0.0, 1e-2, 1.0, 1e4
_ITERATIONS, _PATIENCE = 80, 8
_LONGEST_MOVE = 0.5  # of a joint, in one iteration
_SHUT = 1e-12
_SHAKES = (0.0, 0.01, 0.1, 0.1, 0.3, 0.3, 1.0, 1.0, 1.0, 2.0, 2.0, 3.0, 3.0)
_ASIDE = 0.05, 0.3  # how far the joints are moved to leave a singular pose
_LEAST_SINGULAR = 1e-8


class Kinematics:
    """The equations of the mechanism's parts that hold no flow, derivative or event."""

    def __init__(
        self, flat: FlatModel, p: Floats, hard: Mapping[int, float], guess: Mapping[int, float]
    ) -> None:
        self._flat, self._p, mechanism = flat, p, flat.mechanism
        self._values, mobility = _first_guess(flat, p, hard, guess)
        is_pose = mask_of(flat.variable_count, flat.node_of[mechanism.poses])
        groups = on_nodes(flat)
        self._is_row = _kinematic_rows(flat, groups, is_pose | (mobility < _FREE))
        self._groups = [
            replace(g, slots=g.slots // ORDERS) for g in select_rows(groups, self._is_row)
        ]
        self._entries = find_incidence(self._groups)
        self.variables = distinct(self._entries[1])
        self._mobility = mobility[self.variables]
        self._is_joint = ~is_pose[self.variables] & (self._mobility < _FREE)
        self._is_measure = (
            self._is_joint & ~flat.names.collect_attribute("preferred", np.bool_)[self.variables]
        )
        """Those with a condition that are no joint's coordinate, such as the length of a damper."""
        self._is_closure = mask_of(flat.row_count, mechanism.rows)[self._is_row]
        self._first = self._values[self.variables]
        self._rng = np.random.default_rng(0)
        self._least_gaps = np.full(len(mechanism.rows), np.inf)

    def assembled(self) -> Floats | None:
        """The values of `variables` nearest to their guesses; or else from guesses shaken up."""
        can_move = self._is_joint & (self._mobility > _HARD)
        self._first = self._with_frames_placed(self._first)
        for shake in _SHAKES[: None if can_move.any() else 1]:
            x = self._first.copy()
            x[can_move] += shake * self._rng.uniform(-1, 1, np.count_nonzero(can_move))
            x = self._with_frames_placed(x) if shake else x
            if (pose := self._solved(x, self._mobility)) is not None:
                return pose
        return self._driven_to_conditions()

    def _with_frames_placed(self, x: Floats) -> Floats:
        """The frames follow the joints, before any measure pulls at them."""
        if not self._is_measure.any():
            return x
        placed = self._solved(x, np.where(self._is_measure, _FREE**2, self._mobility))
        return x if placed is None else np.where(self._is_joint, x, placed)

    def redundancy(self, x: Floats) -> Redundancy:
        """A singular pose would show too much of it, so poses beside it are tried too."""
        mobility = np.where(self._is_joint, _DEFAULT, _FREE)
        poses = [x]
        for distance in _ASIDE:
            moved = x + distance * self._is_joint * self._rng.uniform(-1, 1, len(x))
            poses += [pose for pose in [self._solved(moved, mobility)] if pose is not None]
        slopes, loop_of = list(map(self.closure_slopes, poses)), self._flat.mechanism.loop_of
        slopes = [each for each in slopes if _has_clear_rank(each)] or slopes
        is_idle = np.linalg.norm(np.hstack(slopes), axis=1) < _LEAST_SINGULAR
        nulls = min((_left_null_space(each[~is_idle]) for each in slopes), key=len)
        is_open = is_idle.copy()
        is_open[~is_idle] = (abs(nulls) > 1e-6).any(axis=0)
        mixed = np.flatnonzero(np.isin(loop_of, loop_of[is_open & ~is_idle]) & ~is_idle)
        idle, opened = (tuple(np.flatnonzero(each).tolist()) for each in (is_idle, is_open))
        return Redundancy(idle, tuple(mixed.tolist()), len(mixed) - len(nulls), opened)

    def closure_slopes(self, x: Floats) -> Floats:
        """A line for each closure: how its gap follows the ways in which the open tree can move."""
        jacobian = self._linearised(x)[1]
        tree, closures = jacobian[~self._is_closure], jacobian[self._is_closure].toarray()
        solve = _least_change(tree, np.ones(len(x)), np.zeros(tree.shape[0]))
        return floats(closures - solve(tree @ closures.T).T)

    def open_loops(self) -> list[int]:
        """After a failure: those that have stayed farthest from closing."""
        is_open = self._least_gaps > 1e-3 * np.nan_to_num(self._least_gaps, posinf=0).max(initial=0)
        return sorted(set(self._flat.mechanism.loop_of[is_open].tolist()))

    def _driven_to_conditions(self) -> Floats | None:
        """From a pose that ignores the hard conditions, by small moves of the joints they fix."""
        is_hard, x = self._is_joint & (self._mobility == _HARD), self._first.copy()
        x[is_hard] = 0
        pose = (
            self._solved(x, np.where(is_hard, _DEFAULT, self._mobility)) if is_hard.any() else None
        )
        if pose is None:
            return None
        count = min(int(abs(self._first - pose)[is_hard].max() / 0.13) + 1, 100)
        change = 0 * pose
        for values in np.linspace(pose[is_hard], self._first[is_hard], count + 1)[1:]:
            x = pose + change  # going straight on keeps to one branch
            x[is_hard] = values
            if (found := self._solved(x, self._mobility)) is None:
                return None
            pose, change = found, found - pose
        return pose

    def _solved(self, x: Floats, mobility: Floats) -> Floats | None:
        """The open tree follows its joints first. Then Levenberg and Marquardt shut the gaps."""
        x, is_tree = x.copy(), ~self._is_closure
        held = np.where(self._is_joint, 1e-8 * mobility, mobility)
        for rows, moves in ((is_tree, held), (is_tree | True, mobility)):
            if not self._converges(x, rows, moves):
                gaps = abs(x[self.variables.searchsorted(self._flat.mechanism.gaps)])
                self._least_gaps = min(
                    self._least_gaps, gaps + abs(self._linearised(x)[0][~is_tree]), key=np.sum
                )
                return None
        return x

    def _converges(self, x: Floats, rows: Mask, mobility: Floats) -> bool:
        """Moves x. It gives up once the residual has stopped falling."""
        least, idle = np.inf, 0
        for _ in range(_ITERATIONS):
            residual, jacobian = self._linearised(x)
            size = abs(residual[rows]).max(initial=0)
            if size <= _SHUT * max(1, abs(x).max(initial=0)):
                return True
            least, idle = (size, 0) if size < 0.9 * least else (least, idle + 1)
            if idle > _PATIENCE:
                break
            damping = 1e-3 * (residual @ residual) * self._is_closure
            step = _least_change(jacobian[rows], mobility, damping[rows])(residual[rows])
            x -= step / max(1, abs(step[self._is_joint]).max(initial=0) / _LONGEST_MOVE)
        return False

    def _linearised(self, x: Floats) -> tuple[Floats, Any]:
        values, p, count = self._values.copy(), self._p, len(self._is_row)
        values[self.variables] = x
        residual, slopes = np.zeros(count), []
        for group in self._groups:
            residual += np.bincount(group.rows, group.evaluate(group.template, p, values), count)
            slopes.append(group.compute_partials(p, values).ravel())
        rows = positions(count, np.flatnonzero(self._is_row))[self._entries[0]]
        entries = np.nan_to_num(joined(slopes, np.float64), posinf=0, neginf=0)
        places = rows, self.variables.searchsorted(self._entries[1])
        shape = len(self._is_closure), len(x)
        return floats(residual[self._is_row]), sparse.csr_array((entries, places), shape=shape)


def _has_clear_rank(slopes: Floats) -> bool:
    """A singular pose is found only to the root of the rounding error, which blurs its rank."""
    sizes = np.linalg.svd(slopes, compute_uv=False)
    return not ((sizes > _LEAST_SINGULAR) & (sizes < 1e3 * _LEAST_SINGULAR)).any()


def _left_null_space(slopes: Floats) -> Floats:
    vectors, sizes, _ = np.linalg.svd(slopes, full_matrices=len(slopes) > slopes.shape[1])
    return floats(vectors.T[np.count_nonzero(sizes > _LEAST_SINGULAR) :])


def _least_change(jacobian: Any, mobility: Floats, damping: Floats) -> Any:
    """A function that solves `jacobian @ step = residual` with the least Σ step²/mobility."""
    root, entries, count = np.sqrt(mobility), jacobian.tocoo(), len(mobility)
    scaled, below = entries.data * root[entries.col], count + entries.row
    diagonal = np.arange(count + len(damping))
    values = joined([np.ones(count), -damping - 1e-16, scaled, scaled], np.float64)
    places = joined([diagonal, below, entries.col]), joined([diagonal, entries.col, below])
    is_entry = values != 0
    try:
        factors = splu(
            sparse.csc_array((values[is_entry], (places[0][is_entry], places[1][is_entry])))
        )
    except RuntimeError:
        return lambda residual: np.full((count, *residual.shape[1:]), np.nan)

    def solve(residual: Floats) -> Floats:
        right_side = np.concatenate([np.zeros((count, *residual.shape[1:])), residual])
        return floats((root * factors.solve(right_side)[:count].T).T)

    return solve


def _first_guess(
    flat: FlatModel, p: Floats, hard: Mapping[int, float], guess: Mapping[int, float]
) -> tuple[Floats, Floats]:
    """For each variable that stands for its node: its value and its mobility."""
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


def _kinematic_rows(flat: FlatModel, groups: list[Any], matters: Mask) -> Mask:
    """Without those that only define a variable which does not matter, such as a spring's force."""
    rows, slots = find_incidence(groups)
    variables, is_row = slots // ORDERS, np.isin(flat.row_part, flat.mechanism.parts)
    is_flow = flat.names.collect_attribute("role", object) == "through"
    is_row[rows[(slots % ORDERS > 0) | is_flow[variables]]] = False
    is_row[joined([g.rows for g in groups if g.template.reads & (CLOCK | DISCRETE)])] = False
    while True:
        uses = np.bincount(variables[is_row[rows]], minlength=flat.variable_count)
        loose = rows[is_row[rows] & (uses[variables] == 1) & ~matters[variables]]
        if len(loose) == 0:
            return is_row
        is_row[loose] = False


def assemble(
    flat: FlatModel, p: Floats, hard: Mapping[int, float], guess: Mapping[int, float]
) -> tuple[Indices, Floats] | None:
    """Variables and their values in a pose that meets the hard conditions, if there is one."""
    kinematics = Kinematics(flat, p, hard, guess)
    pose = kinematics.assembled()
    if pose is None and len(flat.mechanism.rows):
        raise _cannot_close(flat, kinematics, hard)
    return None if pose is None else (kinematics.variables, pose)


def find_redundancy(flat: FlatModel, p: Floats) -> Redundancy:
    if len(flat.mechanism.rows) == 0:
        return Redundancy()
    hard, guess = ({slot: p[k] for slot, k in own.items()} for own in (flat.initial, flat.guess))
    attempts: list[Any] = [(hard, guess), ({}, guess | hard)]  # a run may replace the hard ones
    for conditions in attempts[: 1 + bool(hard)]:
        kinematics = Kinematics(flat, p, *conditions)
        if (pose := kinematics.assembled()) is not None:
            return kinematics.redundancy(pose)
    raise _cannot_close(flat, kinematics, {})


def _cannot_close(flat: FlatModel, kinematics: Kinematics, hard: Mapping[int, float]) -> ModelError:
    loops = listing([describe_loop(flat, k) for k in kinematics.open_loops()], 3)
    nodes = set(kinematics.variables.tolist())
    fixed = [s // ORDERS for s in hard if s % ORDERS == 0 and flat.node_of[s // ORDERS] in nodes]
    if fixed:
        paths = listing([flat.names.variable_path(each) for each in fixed])
        return ModelError(
            f"In {flat.names.title!r}, {loops} cannot close with the initial values of {paths}. "
            "Fix only as many joints as it has degrees of freedom, and give the others a guess=."
        )
    return ModelError(
        f"In {flat.names.title!r}, {loops} cannot close. Check the lengths and the axes of its "
        "parts, or steer the assembly with guess=."
    )
