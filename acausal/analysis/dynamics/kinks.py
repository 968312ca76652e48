"""Detecting that a point lies on a kink, where a linear model can show only one side."""

from collections.abc import Iterator

import numpy as np

from acausal.compiler.structure.diagnostics import describe_rows
from acausal.compiler.structure.equations import GenericPoint
from acausal.core.arrays import Floats, Indices, indices, joined
from acausal.core.errors import warn
from acausal.core.knowns import AT_LEAST
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.program import Program
from acausal.symbolic.nodes import walk

_BESIDE, _FURTHER = 1e-11, 1e-8  # of each unknown's size
_KINKED = "abs", "min", "max", "lookup", "where", "discrete"
_JUMP = 1e-3  # of an entry of the Jacobian


def warn_of_kinks(program: Program, problem: Problem) -> list[str]:
    """Warn if the point lies on a kink, and return a note for the report."""
    if problem.is_linear and not problem.has_modes:
        return []
    entries = _find_jumping_entries(problem, _find_relations_at_threshold(program, problem))
    if len(entries) == 0:
        return []
    rows = program.kernels.entry_rows[entries]
    kinked = [b for b in program.system.batches if any(n.op in _KINKED for n in walk(b.template))]
    origins = joined([batch.origins[np.isin(batch.rows, rows)] for batch in kinked])
    note = "The point lies on a kink, and the linear model has the slopes of one side only"
    lines = describe_rows(program.flat, origins)[:3]
    warn("\n".join([f"{note}:", *lines, "Choose a point beside it, or smooth the law."]))
    return [f"{note}."]


def visit_sides_of_kink(program: Program, problem: Problem) -> Iterator[bool]:
    """Move the problem just to each side of a kink that its point lies on, and then back.

    Yield for each side whether the residual jumps there. Without a kink, yield nothing.
    """
    if problem.is_linear and not (problem.has_modes or len(program.flat.events.state_events.slot)):
        return
    point, relations = problem.point.copy(), _find_relations_at_threshold(program, problem)
    if not (len(relations) or len(_find_jumping_entries(problem, relations))):
        return
    evaluate(problem)
    allowed = _FURTHER * problem.estimate_row_ranges(abs(problem.z[:-1]) + problem.nominal)
    try:
        for shift in (_BESIDE, -_BESIDE):
            _move_beside(problem, point, relations, shift)
            yield bool((abs(problem.residual) > allowed).any())
    finally:
        _move_beside(problem, point, relations, 0)


def _move_beside(problem: Problem, point: Floats, relations: Indices, shift: float) -> None:
    """Shift all unknowns a little. A negative shift also flips these relations."""
    size = problem.z_size
    direction = (abs(point[:size]) + problem.nominal) * GenericPoint()[np.arange(size)]
    problem.point[:] = point
    problem.z[1:size] += shift * direction[1:]
    if shift < 0:
        problem.knowns[relations] = problem.knowns[relations] == 0
    problem.has_jacobian = 0
    evaluate(problem)


def _find_jumping_entries(problem: Problem, relations: Indices) -> Indices:
    """Return the entries of the Jacobian that jump: a shorter move changes them just as much."""
    point = problem.point.copy()

    def evaluate_jacobian(shift: float) -> Floats:
        _move_beside(problem, point, relations, shift)
        return problem.jacobian[:-1].copy()

    with np.errstate(all="ignore"):
        above, below = evaluate_jacobian(_BESIDE), evaluate_jacobian(-_BESIDE)
        near = abs(above - below)
        far = abs(evaluate_jacobian(_FURTHER) - evaluate_jacobian(-_FURTHER))
        is_jump = (near > _JUMP * (abs(above) + abs(below))) & (abs(near - far) < 0.1 * far)
    evaluate_jacobian(0)
    return np.flatnonzero(is_jump)


def _find_relations_at_threshold(program: Program, problem: Problem) -> Indices:
    """Return the positions of the discrete states of the relations whose two sides are equal."""
    if problem.iteration is None:
        return indices([])
    table, sides = program.flat.events.state_events, problem.iteration.state_events
    chosen = np.flatnonzero(table.kind <= AT_LEAST)
    chosen = chosen[sides.places[chosen] < problem.z_size]
    places, scales = sides.places[chosen], sides.scales[chosen]
    levels = problem.iteration.logic.formulas.values[table.level[chosen]]
    gaps = scales * problem.z[places] + sides.offsets[chosen] - levels
    sizes = abs(levels) + abs(scales) * problem.nominal[places]
    return indices(table.position[chosen[abs(gaps) <= _BESIDE * sizes]])
