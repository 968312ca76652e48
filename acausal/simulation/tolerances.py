"""Absolute tolerances, from the typical size of each unknown."""

from __future__ import annotations

import numpy as np

from acausal.arrays import Floats, Indices
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.solver.problem import Problem

_SHARE_OF_SIZE = 0.01  # below this share of its size, a variable's error is absolute
_POORLY_RESOLVED = 10.0  # times rtol
_NEGLIGIBLE_AMONG_LIKE = 1e-4
_NEGLIGIBLE_IN_UNIT = 1e-10


def assumed_sizes(program: Program) -> Floats:
    """The declared nominal sizes, and 1 for the rest."""
    nominal = program.system.unknowns.nominal
    return program.remember("sizes", lambda: np.where(np.isfinite(nominal), nominal, 1.0))


def set_tolerances(problem: Problem, settings: Settings, sizes: Floats) -> None:
    problem.rtol, problem.scale = settings.rtol, sizes
    if settings.atol is None:
        problem.atol = _SHARE_OF_SIZE * settings.rtol * sizes
    else:
        problem.atol = np.full(len(sizes), settings.atol)


def refined_sizes(
    program: Program, settings: Settings, sizes: Floats, peak: Floats, worst: Floats
) -> Floats | None:
    """Better sizes, if a run shows that a state is too small to be resolved with these.

    A state that is negligible beside others of its unit, like the far end of a long line or a
    current that cancels, is measured against those.
    """
    unknowns = program.system.unknowns
    is_judged = ((unknowns.rate >= 0) | unknowns.is_preferred) & ~np.isfinite(unknowns.nominal)
    limit = _POORLY_RESOLVED * settings.rtol
    if settings.atol is not None or not (is_judged & (worst > limit * peak)).any():
        return None
    unit = program.remember("unit groups", lambda: _unit_groups(program))
    like = 2 * unit + unknowns.is_preferred
    seen = np.maximum(peak, _NEGLIGIBLE_AMONG_LIKE * _largest_in_group(peak, like))
    seen = np.maximum(seen, _NEGLIGIBLE_IN_UNIT * _largest_in_group(peak, unit))
    is_judged &= (seen > 1e-200) & (seen < sizes)
    if not (is_judged & (worst > limit * seen)).any():
        return None
    return np.where(is_judged, seen, sizes)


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
