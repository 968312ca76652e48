"""Finds whether a point lies on a kink, where a linear model can show only one side."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from acausal.compiler.flat.events import AT_LEAST
from acausal.compiler.flat.groups import Group
from acausal.compiler.structure.diagnostics import describe_rows
from acausal.compiler.structure.equations import GenericPoint
from acausal.core.arrays import Floats, Indices, indices, joined
from acausal.core.errors import warn
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.program import Program
from acausal.symbolic.nodes import walk

_BESIDE, _FURTHER = 1e-11, 1e-8  # of each unknown's size
_KINKED = "abs", "min", "max", "lookup", "where", "held"
_JUMP = 1e-3  # of the slope


def warn_of_kinks(program: Program, problem: Problem) -> list[str]:
    """Returns the same as a note for the report."""
    if problem.is_linear and not problem.has_modes:
        return []
    entries = _jumping_entries(program, problem)
    if len(entries) == 0:
        return []
    rows = program.kernels.entry_rows[entries]
    origins = joined([g.origins[np.isin(g.rows, rows)] for g in _bent(program)])
    note = "The point lies on a kink, and the linear model has the slopes of one side only"
    lines = describe_rows(program.flat, origins)[:3]
    warn("\n".join([f"{note}:", *lines, "Choose a point beside it, or smooth the law."]))
    return [f"{note}."]


def sides_of_kink(program: Program, problem: Problem) -> Iterator[bool]:
    """Move the problem just to each side of a kink that its point lies on, and then back.

    Yields for each side whether the equations jump there, and nothing if there is no kink.
    """
    if problem.is_linear and not (problem.has_modes or len(program.flat.events.switches.slot)):
        return
    point, balanced = problem.point.copy(), _balanced_switches(program, problem)
    if not (len(balanced) or len(_jumping_entries(program, problem))):
        return
    evaluate(problem)
    allowed = _FURTHER * problem.estimate_row_ranges(abs(problem.z[:-1]) + problem.nominal)
    try:
        for shift in (_BESIDE, -_BESIDE):
            _move_beside(problem, point, balanced, shift)
            yield bool((abs(problem.residual) > allowed).any())
    finally:
        _move_beside(problem, point, balanced, 0)


def _move_beside(problem: Problem, point: Floats, balanced: Indices, shift: float) -> None:
    """Shift all unknowns a little. A negative shift also flips the switches that are balanced."""
    size = problem.z_size
    way = (abs(point[:size]) + problem.nominal) * GenericPoint()[np.arange(size)]
    problem.point[:] = point
    problem.z[1:size] += shift * way[1:]
    if shift < 0:
        problem.clock[balanced] = problem.clock[balanced] == 0
    problem.has_jacobian = 0
    evaluate(problem)


def _bent(program: Program) -> list[Group]:
    return [g for g in program.system.groups if any(n.op in _KINKED for n in walk(g.shape))]


def _jumping_entries(program: Program, problem: Problem) -> Indices:
    """A jump in the Jacobian stays as large when the two sides come closer. A curve's does not."""
    point, balanced = problem.point.copy(), _balanced_switches(program, problem)

    def slopes(shift: float) -> Floats:
        _move_beside(problem, point, balanced, shift)
        return problem.jacobian[:-1].copy()

    with np.errstate(all="ignore"):
        above, below = slopes(_BESIDE), slopes(-_BESIDE)
        near, far = abs(above - below), abs(slopes(_FURTHER) - slopes(-_FURTHER))
        is_jump = (near > _JUMP * (abs(above) + abs(below))) & (abs(near - far) < 0.1 * far)
    slopes(0)
    return np.flatnonzero(is_jump)


def _balanced_switches(program: Program, problem: Problem) -> Indices:
    """The positions in the clock of the comparisons whose two sides are equal."""
    if problem.iteration is None:
        return indices([])
    table, switches = program.flat.events.switches, problem.iteration.state_events
    chosen = np.flatnonzero(table.kind <= AT_LEAST)
    chosen = chosen[switches.places[chosen] < problem.z_size]
    places, scales = switches.places[chosen], switches.scales[chosen]
    levels = problem.iteration.logic.formulas.values[table.level[chosen]]
    gaps = scales * problem.z[places] + switches.offsets[chosen] - levels
    sizes = abs(levels) + abs(scales) * problem.nominal[places]
    return indices(table.position[chosen[abs(gaps) <= _BESIDE * sizes]])
