"""Aliases: slots that a linear equation ties to one other slot, or to a constant."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from acausal.compiler.flat.batches import (
    Batch,
    build_constant_terms,
    build_linear_terms,
    find_incidence,
    merge_batches,
    select_rows,
)
from acausal.compiler.structure.coefficients import Coefficients, is_usable
from acausal.compiler.structure.terms import split
from acausal.core.arrays import Floats, Indices, Mask, best_of_each, joined, mask_of
from acausal.ir.names import MINUS_ONE_PARAMETER, ONE_PARAMETER, ZERO_PARAMETER
from acausal.sparse.pattern import components, search
from acausal.symbolic.nodes import ZERO, substitute, variable

GROUND = 0
"""The slot that always holds zero. A constant is an alias of it."""

_WIDEST_ROW = 4  # a wider row hardly ever shrinks to two variables
_ROUNDS = 6
_EXTREME_SCALE, _LARGEST_SHIFTED_SCALE = 1e60, 1e7


@dataclass(frozen=True)
class Aliases:
    """`z[slot] == p[scale[slot]] * z[root[slot]] + p[offset[slot]]`."""

    root: Indices
    scale: Indices
    offset: Indices

    @classmethod
    def none(cls, size: int) -> Aliases:
        narrow: Any = np.int32  # several of these are alive where memory peaks
        return cls(
            np.arange(size), *(np.full(size, k, narrow) for k in (ONE_PARAMETER, ZERO_PARAMETER))
        )

    def then(self, other: Aliases, coefficients: Coefficients) -> Aliases:
        """These aliases, with their roots replaced through `other`."""
        moved = np.flatnonzero(other.root[self.root] != self.root)
        via, factor = self.root[moved], self.scale[moved]
        root, scale, offset = self.root.copy(), self.scale.copy(), self.offset.copy()
        root[moved] = other.root[via]
        scale[moved] = coefficients.times(factor, other.scale[via])
        shift = coefficients.times(factor, other.offset[via])
        offset[moved] = coefficients.plus(offset[moved], shift)
        return Aliases(root, scale, offset)


@dataclass(frozen=True)
class _LinearRows:
    """`sum(p[factors] * z[slots]) + p[constant] == 0`, padded with `GROUND`."""

    rows: Indices
    slots: Indices
    factors: Indices
    constant: Indices

    def take(self, chosen: Any) -> _LinearRows:
        return _LinearRows(*(array[chosen] for array in vars(self).values()))


def find_aliases(
    groups: list[Batch], row_count: int, priority: Floats, coefficients: Coefficients
) -> tuple[Aliases, Mask]:
    """The aliases, and the rows that they use up. The lowest `priority` in a set is its root."""
    aliases, used = Aliases.none(len(priority)), np.zeros(row_count, dtype=bool)
    waiting = _linear_rows(groups, row_count, coefficients)
    for _ in range(_ROUNDS):
        is_short = (aliases.root != GROUND)[waiting.slots].sum(axis=1) <= 2
        edges, waiting = waiting.take(is_short), waiting.take(~is_short)
        edges = _as_edges(edges, aliases, coefficients)
        if len(edges.rows) == 0:
            break
        for steepest in (np.inf, 1e3, 1):
            edges = _without_steep(edges, steepest, coefficients.values)
            forest, rows = _spanning_forest(edges, priority, coefficients)
            if _is_accurate(together := aliases.then(forest, coefficients), coefficients.values):
                break
        aliases, used[rows] = together, True
        del edges, forest
    return aliases, used


def _without_steep(edges: _LinearRows, steepest: float, p: Floats) -> _LinearRows:
    weights = np.abs(p[edges.factors])
    is_steep = edges.slots.all(axis=1) & (weights.max(axis=1) > steepest * weights.min(axis=1))
    return edges.take(~is_steep) if is_steep.any() else edges


def _is_accurate(aliases: Aliases, p: Floats) -> bool:
    """A chain of gains could overflow, and a large gain magnifies the rounding of an offset."""
    scaled = np.flatnonzero((aliases.scale > MINUS_ONE_PARAMETER) & (aliases.root != GROUND))
    sizes, has_offset = np.abs(p[aliases.scale[scaled]]), aliases.offset[scaled] != ZERO_PARAMETER
    largest = np.where(has_offset, _LARGEST_SHIFTED_SCALE, _EXTREME_SCALE)
    return bool(((sizes < largest) & (sizes > 1 / _EXTREME_SCALE)).all())


def through_aliases(groups: list[Batch], aliases: Aliases) -> list[Batch]:
    """The terms, reading only roots."""
    parts = []
    for group in groups:
        if len(group.columns) == 1:  # constants part from the others at no cost in shapes
            is_constant = aliases.root[group.slots[:, 0]] == GROUND
            is_zero = is_constant & (aliases.offset[group.slots[:, 0]] == ZERO_PARAMETER)
            parts += [group.take(m) for m in (~is_constant, is_zero, is_constant & ~is_zero)]
        else:
            parts.append(group)
    return merge_batches(_reading_roots(group, aliases) for group in parts if len(group))


def alias_rows(aliases: Aliases, slots: Indices, rows: Indices, origins: Indices) -> list[Batch]:
    """Rows that tie these slots to their roots, for slots that must stay unknowns."""
    root, offset = aliases.root[slots], aliases.offset[slots]
    return [
        build_linear_terms(rows, slots, np.full(len(slots), MINUS_ONE_PARAMETER), origins),
        build_linear_terms(rows, root, aliases.scale[slots], origins).take(root != GROUND),
        build_constant_terms(rows, offset, origins).take(offset != ZERO_PARAMETER),
    ]


def _reading_roots(group: Batch, aliases: Aliases) -> Batch:
    old, replacements = group.slots, {}
    group = replace(group, slots=aliases.root[old])
    for column, slots in enumerate(old.T):
        value, scale = variable(column), aliases.scale[slots]
        is_live = aliases.root[slots] != GROUND
        if not is_live.any():
            value = ZERO
        elif (scale[is_live] == MINUS_ONE_PARAMETER).all():
            value = -value
        elif (scale[is_live] != ONE_PARAMETER).any():
            group, factor = group.add_parameter(scale)
            value = factor * value
        if (aliases.offset[slots] != ZERO_PARAMETER).any():
            group, shift = group.add_parameter(aliases.offset[slots])
            value = value + shift
        replacements[variable(column)] = value
    return group.with_template(substitute(group.template, replacements))


def _linear_rows(groups: list[Batch], row_count: int, coefficients: Coefficients) -> _LinearRows:
    widths = np.bincount(find_incidence(groups)[0], minlength=row_count)
    is_chosen = (widths > 0) & (widths <= _WIDEST_ROW)
    is_chosen &= np.bincount(joined([g.rows for g in groups]), minlength=row_count) <= widths + 2
    for group in groups:
        if not split(group)[1].is_fixed:
            is_chosen[group.rows] = False
    rows, line = np.flatnonzero(is_chosen), np.cumsum(is_chosen) - 1
    slots: Any = np.full((len(rows), _WIDEST_ROW), GROUND, dtype=np.int32)  # memory peaks here
    factors, constant = np.full_like(slots, ZERO_PARAMETER), np.full_like(rows, ZERO_PARAMETER)
    filled = np.zeros_like(rows)
    for group in select_rows(groups, is_chosen):
        slopes, rest = split(group)
        while len(group):  # at most one term of each row at a time
            is_next = mask_of(len(group), np.unique(group.rows, return_index=True)[1])
            part, group = group.take(is_next), group.take(~is_next)
            lines = line[part.rows]
            for column, slope in enumerate(slopes):
                slots[lines, filled[lines]] = part.slots[:, column]
                factors[lines, filled[lines]] = coefficients.derive(part, slope or ZERO)
                filled[lines] += 1
            if rest is not ZERO:
                constant[lines] = coefficients.plus(
                    constant[lines], coefficients.derive(part, rest)
                )
    return _LinearRows(rows, slots, factors, constant)


def _as_edges(rows: _LinearRows, aliases: Aliases, coefficients: Coefficients) -> _LinearRows:
    """The rows in terms of two roots, without those that cannot be solved for either."""
    constant = rows.constant
    for slots, factors in zip(rows.slots.T, rows.factors.T, strict=True):
        if (offsets := aliases.offset[slots]).any():
            constant = coefficients.plus(constant, coefficients.times(factors, offsets))
    is_ground = (aliases.root == GROUND)[rows.slots]
    live_first = np.argsort(is_ground, axis=1, kind="stable")[:, :2].astype(np.int8)
    slots, factors = (np.take_along_axis(a, live_first, 1) for a in (rows.slots, rows.factors))
    roots = aliases.root[slots]
    factors = coefficients.times(factors.ravel(), aliases.scale[slots.ravel()]).reshape(-1, 2)
    factors[roots == GROUND] = ONE_PARAMETER
    is_solvable = is_usable(coefficients.values[factors]).all(axis=1)
    is_solvable &= np.isfinite(coefficients.values[constant]) & (roots[:, 0] != roots[:, 1])
    edges = _LinearRows(rows.rows, roots, factors, constant)
    return edges if is_solvable.all() else edges.take(is_solvable)


def _roots(edges: _LinearRows, priority: Floats, p: Floats) -> Indices:
    """Among equals the root is the variable that is least often the small one of a pair.

    The others then follow from it without cancellation.
    """
    size, (x, y) = len(priority), edges.slots.T
    touched = np.flatnonzero(mask_of(size, edges.slots))
    labels = components(x, y, size)[touched]
    balance = np.abs(p[edges.factors[:, 0]]) - np.abs(p[edges.factors[:, 1]])
    handicap = np.bincount(joined([x[balance > 0], y[balance < 0]]), minlength=size)[touched]
    return touched[best_of_each(labels, priority[touched] + handicap / (handicap + 1.0))]


def _spanning_forest(
    edges: _LinearRows, priority: Floats, coefficients: Coefficients
) -> tuple[Aliases, Indices]:
    size, (x, y) = len(priority), edges.slots.T
    roots = _roots(edges, priority, coefficients.values)
    parent = search(joined([x, y], np.int32), joined([y, x], np.int32), size, roots)[1]
    side = (parent[y] == x).astype(np.int8)
    tree = np.flatnonzero((parent[x] == y) | (parent[y] == x))
    children, first = np.unique(edges.slots[tree, side[tree]], return_index=True)
    tree = tree[first]
    del first
    own, other = edges.factors[tree, side[tree]], edges.factors[tree, 1 - side[tree]]
    coefficients.assume_nonzero(joined([own, other]))
    forest = Aliases.none(size)
    forest.root[children] = parent[children]
    forest.scale[children] = coefficients.minus_ratio(other, own)
    forest.offset[children] = coefficients.minus_ratio(edges.constant[tree], own)
    rows = edges.rows[tree]
    del parent, side, tree, children, own, other
    while (forest.root[forest.root] != forest.root).any():  # each pass halves the depth
        forest = forest.then(forest, coefficients)
    return forest, rows
