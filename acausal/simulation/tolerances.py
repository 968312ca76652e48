"""Tolerances, from the typical size of each unknown."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.arrays import Floats, Indices, Mask, joined
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.solver.problem import Problem
from acausal.sparse.pattern import components
from acausal.symbolic.piecewise import per_table

_SHARE_OF_SIZE = 0.01  # below this share of its size, a variable's error is absolute
_POORLY_RESOLVED = 10.0  # times rtol
_MANY_STEPS = 10_000
_NEGLIGIBLE_AMONG_LIKE = 1e-6
_NEGLIGIBLE_IN_UNIT = 1e-12
_SMALL_STARTS = 1e-14, 1e-4  # anything smaller is taken for the rounding error of a zero
_TIGHTEST_SHARE, _TIGHTEST_RTOL = 1e-4, 1e-12


class Sizes(NamedTuple):
    """Per place in z."""

    typical: Floats
    share: Floats
    """Of its value that matters: little for a temperature of 300 K that changes by 1 mK."""
    floor: Floats
    """The share of its size below which its error is absolute."""


class Extent(NamedTuple):
    """What a pass saw at each place in z."""

    lowest: Floats
    highest: Floats
    worst_error: Floats
    """NaN where it is not to be judged."""
    noise: Floats

    @classmethod
    def nothing(cls, size: int) -> Extent:
        return cls(*np.repeat([[np.inf], [-np.inf], [0], [0]], size, axis=1))


def assumed_sizes(program: Program) -> Sizes:
    """The declared nominal sizes, and 1 for the rest."""
    nominal = program.system.unknowns.nominal

    def sizes() -> Sizes:
        # An entry of a vector in space may be zero, but it has the errors of the others.
        labels = _vectors(program)
        is_entry = _in_mechanism(program) & ~program.system.unknowns.is_preferred
        is_entry |= np.bincount(labels)[labels] > 1
        floor = np.where(is_entry, 1.0, _SHARE_OF_SIZE)
        return Sizes(np.where(np.isfinite(nominal), nominal, 1.0), np.ones(len(nominal)), floor)

    return program.remember("sizes", sizes)


def _owners(program: Program) -> Indices:
    variables = program.system.unknowns.variable
    return np.searchsorted(program.flat.names.variable_base, variables, side="right") - 1


def _in_mechanism(program: Program) -> Mask:
    return np.isin(_owners(program), program.flat.mechanism.parts)


def set_tolerances(problem: Problem, settings: Settings, sizes: Sizes) -> None:
    problem.rtol, problem.scale = settings.rtol * sizes.share, sizes.typical
    if settings.atol is None:
        problem.atol = sizes.floor * problem.rtol * sizes.typical
    else:
        problem.atol = np.full(len(sizes.typical), settings.atol)


def resolve_small_starts(
    program: Program, problem: Problem, p: Floats, states: Indices, settings: Settings
) -> None:
    """What grows from a seed of 1e-9 is as wrong in the end as the seed was."""
    starts = abs(problem.z[states])
    is_small = (starts > _SMALL_STARTS[0]) & (starts < _SMALL_STARTS[1])
    if settings.atol is None and is_small.any():
        is_small &= ~np.isfinite(program.system.unknowns.nominal[states])
        is_small &= starts > _rounding_of_tables(program, p)[states]
        places = states[is_small]
        problem.atol[places] = np.minimum(problem.atol[places], settings.rtol * starts[is_small])


def _rounding_of_tables(program: Program, p: Floats) -> Floats:
    """Per place in z. Between two breakpoints, a table misses zero by this much."""
    (rows, _, tables), kernels = program.argument_entries, program.kernels
    sizes = per_table(p[tables], lambda table: max(table.facts.highest, -table.facts.lowest), 0.0)
    of_rows, rounding = np.zeros(program.system.row_count), np.zeros(len(program.system.unknowns))
    np.maximum.at(of_rows, rows, 1e-14 * sizes)
    np.maximum.at(rounding, kernels.entry_slots, of_rows[kernels.entry_rows])
    return rounding


def refined_sizes(
    program: Program, settings: Settings, sizes: Sizes, seen: Extent, steps: int
) -> Sizes | None:
    """Better sizes, if a pass shows that the course of a state is too small for these."""
    unknowns, worst, swing = program.system.unknowns, seen.worst_error, seen.highest - seen.lowest
    is_judged = worst > seen.noise
    # Errors add up over the steps, so a long run is forgiven less.
    limit = settings.rtol * min(_POORLY_RESOLVED, max(1.0, _MANY_STEPS / (steps + 1)))
    if settings.atol is not None or not (is_judged & (worst > limit * swing)).any():
        return None
    peak = np.where(swing >= 0, np.maximum(seen.highest, -seen.lowest), 0.0)
    vectors = program.remember("vectors", lambda: _vectors(program))
    swing, peak = (_largest_in_group(each, vectors) for each in (swing, peak))
    # A preferred or watched variable may be a difference of states, and show only their errors.
    is_derived = unknowns.is_preferred | (program.is_sized & (unknowns.rate < 0))
    is_judged &= ~is_derived | (peak >= _not_negligible(program, peak))
    finest = seen.noise / settings.rtol + 1e-200  # no size may ask for more than rounding allows
    swing, peak = (np.maximum(_not_negligible(program, each), finest) for each in (swing, peak))
    is_small = (
        is_judged
        & ~np.isfinite(unknowns.nominal)
        & (peak < np.minimum(sizes.floor, 0.1) * sizes.typical)
    )
    share = np.maximum(10 * swing / peak, max(_TIGHTEST_SHARE, _TIGHTEST_RTOL / settings.rtol))
    is_flat = is_judged & (unknowns.rate >= 0) & (share < 0.1 * sizes.share)
    is_poor = is_flat & (worst > _POORLY_RESOLVED * settings.rtol * share * peak)
    if not (is_poor | (is_small & (worst > limit * peak))).any():
        return None
    typical, share = np.where(is_small, peak, sizes.typical), np.where(is_flat, share, sizes.share)
    return sizes._replace(typical=typical, share=share)


def _not_negligible(program: Program, values: Floats) -> Floats:
    """What is negligible beside its like, as the far end of a line is, is measured by those."""
    unit, like = program.remember("like", lambda: _groups(program))
    values = np.maximum(values, _NEGLIGIBLE_AMONG_LIKE * _largest_in_group(values, like))
    return np.maximum(values, _NEGLIGIBLE_IN_UNIT * _largest_in_group(values, unit))


def _groups(program: Program) -> tuple[Indices, Indices]:
    """Labels for the unknowns of one unit, and for those of them that are also coupled."""
    unit, kernels, count = _unit_groups(program), program.kernels, len(program.system.unknowns)
    candidates = program.candidates
    tails = joined([kernels.entry_slots, candidates])
    heads = joined([count + kernels.entry_rows, program.system.unknowns.rate[candidates]])
    network = components(tails, heads, count + program.system.row_count)[:count]
    labels = 2 * (unit * (network.max() + 1) + network) + program.system.unknowns.is_preferred
    return unit, np.unique(labels, return_inverse=True)[1]


def _vectors(program: Program) -> Indices:
    """Labels that the entries of a vector in space share: one that stays zero shows only errors."""
    names, unknowns = program.flat.names, program.system.unknowns
    labels = np.arange(len(unknowns))
    if program.flat.mechanism:
        own, parts = names.per_variable("name", object)[unknowns.variable], _owners(program)
        first: dict[object, int] = {}
        for k in np.flatnonzero(_in_mechanism(program) & (labels > 0)).tolist():
            vector = own[k].rpartition("[")[0] or k
            labels[k] = first.setdefault((parts[k], vector, unknowns.order[k]), k)
    return labels


def _largest_in_group(values: Floats, groups: Indices) -> Floats:
    largest = np.zeros(groups.max() + 1)
    np.maximum.at(largest, groups, values)
    return largest[groups]


def _unit_groups(program: Program) -> Indices:
    """Unknowns of one unit share a number; without a unit, those of one declaration do."""
    names, unknowns = program.flat.names, program.system.unknowns
    units = names.per_variable("unit", object)[unknowns.variable]
    labels = names.per_variable("name", object)[unknowns.variable]
    numbers: dict[object, int] = {}
    keys = [
        (unit or label.partition("[")[0] + "?", order)
        for unit, label, order in zip(units, labels, unknowns.order.tolist(), strict=True)
    ]
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.int64)
