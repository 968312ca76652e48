"""Finds aliases: slots that a linear equation ties to one other slot, or to a constant."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from acausal.compiler.flat import batches as flat_batches
from acausal.compiler.flat.batches import Batch, build_linear_terms, merge_batches, select_rows
from acausal.compiler.structure.coefficients import Coefficients, is_usable
from acausal.compiler.structure.terms import split
from acausal.core.arrays import Floats, Indices, Mask, best_of_each, joined, mask_of
from acausal.ir.names import MINUS_ONE_PARAMETER, ONE_PARAMETER, ZERO_PARAMETER
from acausal.sparse.pattern import label_components, search
from acausal.symbolic.nodes import ZERO, substitute, variable
from acausal.tables.parameter_array import ParameterArray

GROUND = 0
"""The slot that always holds zero. A constant is an alias of it."""

_MAX_ROW_WIDTH = 4  # a wider row hardly ever shrinks to two variables
_MAX_ROUNDS = 6
_MAX_SCALE, _MAX_SHIFTED_SCALE = 1e60, 1e7


@dataclass(frozen=True)
class Aliases:
    """The alias of each slot: `z[slot] == p[scale[slot]] * z[root[slot]] + p[offset[slot]]`."""

    root: Indices
    scale: Indices
    offset: Indices

    @classmethod
    def make_identity(cls, size: int) -> Aliases:
        # The types are narrow because several of these exist at the peak of memory.
        scale, offset = (np.full(size, k, np.int32) for k in (ONE_PARAMETER, ZERO_PARAMETER))
        return cls(np.arange(size), cast("Any", scale), cast("Any", offset))

    def compose(self, other: Aliases, coefficients: Coefficients) -> Aliases:
        """Return these aliases with their roots replaced through `other`."""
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
    """Rows of the form `sum(p[factors] * z[slots]) + p[constant] == 0`, padded with `GROUND`."""

    rows: Indices
    slots: Indices
    factors: Indices
    constant: Indices

    def take(self, chosen: Any) -> _LinearRows:
        return _LinearRows(*(array[chosen] for array in vars(self).values()))


def find_aliases(
    batches: list[Batch], row_count: int, priority: Floats, coefficients: Coefficients
) -> tuple[Aliases, Mask]:
    """Return the aliases and the rows that they use up. The lowest `priority` becomes the root."""
    aliases, used = Aliases.make_identity(len(priority)), np.zeros(row_count, dtype=bool)
    waiting = _find_linear_rows(batches, row_count, coefficients)
    for _ in range(_MAX_ROUNDS):
        is_short = (aliases.root != GROUND)[waiting.slots].sum(axis=1) <= 2
        edges, waiting = waiting.take(is_short), waiting.take(~is_short)
        edges = _make_edges(edges, aliases, coefficients)
        if len(edges.rows) == 0:
            break
        for steepest in (np.inf, 1e3, 1):
            edges = _drop_steep_edges(edges, steepest, coefficients.values)
            forest, rows = _build_spanning_forest(edges, priority, coefficients)
            if _is_accurate(together := aliases.compose(forest, coefficients), coefficients.values):
                break
        aliases, used[rows] = together, True
        del edges, forest
    return aliases, used


def _drop_steep_edges(edges: _LinearRows, steepest: float, p: ParameterArray) -> _LinearRows:
    weights = np.abs(p[edges.factors])
    is_steep = edges.slots.all(axis=1) & (weights.max(axis=1) > steepest * weights.min(axis=1))
    return edges.take(~is_steep) if is_steep.any() else edges


def _is_accurate(aliases: Aliases, p: ParameterArray) -> bool:
    """Return false if a chain of gains could overflow, or magnify the rounding of an offset."""
    scaled = np.flatnonzero((aliases.scale > MINUS_ONE_PARAMETER) & (aliases.root != GROUND))
    sizes, has_offset = np.abs(p[aliases.scale[scaled]]), aliases.offset[scaled] != ZERO_PARAMETER
    largest = np.where(has_offset, _MAX_SHIFTED_SCALE, _MAX_SCALE)
    return bool(((sizes < largest) & (sizes > 1 / _MAX_SCALE)).all())


def substitute_aliases(batches: list[Batch], aliases: Aliases) -> list[Batch]:
    """Return the terms with each slot replaced by its expression in its root."""
    parts = []
    for batch in batches:
        if len(batch.columns) == 1:  # here constants can be split off without multiplying templates
            is_constant = aliases.root[batch.slots[:, 0]] == GROUND
            is_zero = is_constant & (aliases.offset[batch.slots[:, 0]] == ZERO_PARAMETER)
            parts += [batch.take(m) for m in (~is_constant, is_zero, is_constant & ~is_zero)]
        else:
            parts.append(batch)
    return merge_batches(_substitute_roots(batch, aliases) for batch in parts if len(batch))


def build_alias_rows(
    aliases: Aliases, slots: Indices, rows: Indices, origins: Indices
) -> list[Batch]:
    """Return rows that tie these slots to their roots, for slots that must stay unknowns."""
    root, offset = aliases.root[slots], aliases.offset[slots]
    return [
        build_linear_terms(rows, slots, np.full(len(slots), MINUS_ONE_PARAMETER), origins),
        build_linear_terms(rows, root, aliases.scale[slots], origins).take(root != GROUND),
        flat_batches.build_constant_terms(rows, offset, origins).take(offset != ZERO_PARAMETER),
    ]


def _substitute_roots(batch: Batch, aliases: Aliases) -> Batch:
    old, replacements = batch.slots, {}
    batch = replace(batch, slots=aliases.root[old])
    for column, slots in enumerate(old.T):
        value, scale = variable(column), aliases.scale[slots]
        is_live = aliases.root[slots] != GROUND
        if not is_live.any():
            value = ZERO
        elif (scale[is_live] == MINUS_ONE_PARAMETER).all():
            value = -value
        elif (scale[is_live] != ONE_PARAMETER).any():
            batch, factor = batch.add_parameter(scale)
            value = factor * value
        if (aliases.offset[slots] != ZERO_PARAMETER).any():
            batch, shift = batch.add_parameter(aliases.offset[slots])
            value = value + shift
        replacements[variable(column)] = value
    return batch.with_template(substitute(batch.template, replacements))


def _find_linear_rows(
    batches: list[Batch], row_count: int, coefficients: Coefficients
) -> _LinearRows:
    widths = np.bincount(flat_batches.find_incidence(batches)[0], minlength=row_count)
    is_chosen = (widths > 0) & (widths <= _MAX_ROW_WIDTH)
    is_chosen &= np.bincount(joined([b.rows for b in batches]), minlength=row_count) <= widths + 2
    for batch in batches:
        if not split(batch)[1].is_fixed:
            is_chosen[batch.rows] = False
    rows, line = np.flatnonzero(is_chosen), np.cumsum(is_chosen) - 1
    slots: Any = np.full((len(rows), _MAX_ROW_WIDTH), GROUND, dtype=np.int32)  # memory peaks here
    factors, constant = np.full_like(slots, ZERO_PARAMETER), np.full_like(rows, ZERO_PARAMETER)
    filled = np.zeros_like(rows)
    for batch in select_rows(batches, is_chosen):
        partials, rest = split(batch)
        while len(batch):  # at most one term of each row at a time
            is_next = mask_of(len(batch), np.unique(batch.rows, return_index=True)[1])
            part, batch = batch.take(is_next), batch.take(~is_next)
            lines = line[part.rows]
            for column, partial in enumerate(partials):
                slots[lines, filled[lines]] = part.slots[:, column]
                factors[lines, filled[lines]] = coefficients.derive(part, partial or ZERO)
                filled[lines] += 1
            if rest is not ZERO:
                added = coefficients.derive(part, rest)
                constant[lines] = coefficients.plus(constant[lines], added)
    return _LinearRows(rows, slots, factors, constant)


def _make_edges(rows: _LinearRows, aliases: Aliases, coefficients: Coefficients) -> _LinearRows:
    """Rewrite the rows in terms of two roots, and drop those that cannot be solved for both."""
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


def _choose_roots(edges: _LinearRows, priority: Floats, p: ParameterArray) -> Indices:
    """Choose the root of each set of aliases.

    Among equal priorities, it is the variable that is least often the smaller one of a pair. The
    others then follow from it without cancellation.
    """
    size, (x, y) = len(priority), edges.slots.T
    touched = np.flatnonzero(mask_of(size, edges.slots))
    labels = label_components(x, y, size)[touched]
    balance = np.abs(p[edges.factors[:, 0]]) - np.abs(p[edges.factors[:, 1]])
    handicap = np.bincount(joined([x[balance > 0], y[balance < 0]]), minlength=size)[touched]
    return touched[best_of_each(labels, priority[touched] + handicap / (handicap + 1.0))]


def _build_spanning_forest(
    edges: _LinearRows, priority: Floats, coefficients: Coefficients
) -> tuple[Aliases, Indices]:
    size, (x, y) = len(priority), edges.slots.T
    roots = _choose_roots(edges, priority, coefficients.values)
    parent = search(joined([x, y], np.int32), joined([y, x], np.int32), size, roots)[1]
    side = (parent[y] == x).astype(np.int8)
    tree = np.flatnonzero((parent[x] == y) | (parent[y] == x))
    children, first = np.unique(edges.slots[tree, side[tree]], return_index=True)
    tree = tree[first]
    del first
    own, other = edges.factors[tree, side[tree]], edges.factors[tree, 1 - side[tree]]
    coefficients.assume_nonzero(joined([own, other]))
    forest = Aliases.make_identity(size)
    forest.root[children] = parent[children]
    forest.scale[children] = coefficients.minus_ratio(other, own)
    forest.offset[children] = coefficients.minus_ratio(edges.constant[tree], own)
    rows = edges.rows[tree]
    del parent, side, tree, children, own, other
    while (forest.root[forest.root] != forest.root).any():  # each pass halves the depth
        forest = forest.compose(forest, coefficients)
    return forest, rows
