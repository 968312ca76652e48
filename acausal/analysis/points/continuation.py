"""Following a steady state along a series of values, and noticing where its branch ends."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from acausal.analysis.points.operating_point import (
    OperatingPoint,
    OperatingSeries,
    can_continue_from,
    check_validity,
    get_solution,
)
from acausal.core.arrays import Floats
from acausal.core.errors import SimulationError, StartError, collected_warnings, listing, warn
from acausal.simulation.initialization.nominal_tolerances import find_nominal_sizes

_MIN_STEP = 1e-5  # of the way between two points
_SMALL_CHANGE = 0.03  # of a state's size

Solve = Callable[[Floats, OperatingPoint | None], OperatingPoint]
"""Finds the point for some values, from another point or else from the model's start."""
Step = Callable[[Floats, OperatingPoint], OperatingPoint | None]
"""Takes one short step by Newton's method, and gives None if that fails."""


def follow_branch(
    paths: list[str], values: Floats, solve: Solve, step: Step, varied: list[str]
) -> OperatingSeries:
    """Find a point for each row of `values`. Where a branch ends, go on along another.

    Conserved quantities depend on the model's start, and short steps would hold sampled parts
    fixed. So in such models each point is solved from the model's start.
    """
    points: list[OperatingPoint] = []
    jumps: list[int] = []

    def continue_to(first: Floats, wanted: Floats) -> OperatingPoint:
        last, share = _walk(points[-1], first, wanted, step)
        if share == 1:
            return last
        # Newton's method may be stuck at a mere kink. Then the way back leads to the same place.
        point, end = solve(wanted, last), first + share * (wanted - first)
        back, reached = _walk(point, wanted, end, step)
        if not (reached > 0.99 and abs(_measure_change(last, back)).max(initial=0) < _SMALL_CHANGE):
            jumps.append(len(points))
            warn(
                f"The branch of steady states ends near {_describe(paths, end)}. The series goes "
                "on along another."
            )
        return point

    for k, wanted in enumerate(values):
        try:
            is_continued = k > 0 and can_continue_from(points[-1])
            point = continue_to(values[k - 1], wanted) if is_continued else solve(wanted, None)
            points.append(check_validity(point))
        except SimulationError as error:
            cause = str(error).removesuffix(" `.result` holds that state.")
            message = (
                f"At point {k} of the series, {_describe(paths, wanted)}: {cause} `.result` holds "
                "the series so far."
            )
            raise StartError(message, OperatingSeries(paths, points, jumps), error.time) from None
    return OperatingSeries(varied, points, jumps)


def _describe(varied: list[str], values: Floats) -> str:
    return listing([f"{path} = {value:.5g}" for path, value in zip(varied, values, strict=True)])


def _walk(
    point: OperatingPoint, first: Floats, last: Floats, step: Step
) -> tuple[OperatingPoint, float]:
    """Follow the branch as far as it goes. Return the last point and its share of the way.

    A step stays on the branch if it changes little, or if its two halves change alike.
    """
    done, length = 0.0, 1.0
    while done < 1 and length > _MIN_STEP:
        share = min(done + length, 1.0)
        there = last if share == 1 else first + share * (last - first)
        with collected_warnings():
            middle = step(first + (done + share) / 2 * (last - first), point)
            end = None if middle is None else step(there, middle)
        if middle is not None and end is not None and _is_smooth(point, middle, end):
            point, done, length = end, share, 2 * length
        else:
            length /= 2
    return point, done


def _is_smooth(first: OperatingPoint, middle: OperatingPoint, last: OperatingPoint) -> bool:
    a, b = _measure_change(first, middle), _measure_change(middle, last)
    return bool((abs(a - b) <= np.maximum(_SMALL_CHANGE, 0.25 * abs(a + b))).all())


def _measure_change(first: OperatingPoint, second: OperatingPoint) -> Floats:
    """Return the change of each unknown, relative to its size."""
    old, new = get_solution(first), get_solution(second)
    if old.program.system.unknowns is not new.program.system.unknowns:
        return np.zeros(1)
    count, scale = len(old.program.system.unknowns), find_nominal_sizes(old.program).nominal
    a, b = old.point[:count], new.point[:count]
    return np.asarray((b - a) / (np.maximum(abs(a), abs(b)) + 0.01 * scale))
