"""Errors for what goes wrong in numbers, traced back to the modeller's equations."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from acausal.compiler.flat.groups import ORDERS, in_rows, incidence
from acausal.compiler.structure.diagnostics import describe_parameters, describe_rows
from acausal.compiler.structure.reduction import unreduced
from acausal.core.arrays import Floats, Indices, indices, joined, mask_of, positions
from acausal.core.errors import ModelError, StartError, listing
from acausal.frontends.python.translation.paths import slot_unit
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import TIME, Problem, evaluate
from acausal.simulation.program import Program
from acausal.sparse.matching import match
from acausal.sparse.pattern import components
from acausal.symbolic.external import Fault, fault_in
from acausal.symbolic.nodes import VARIABLES, walk

_LARGEST_DENSE = 400
_DIED_AWAY = -5.0


class SingularError(ModelError):
    """The Jacobian is singular at the start. Other parameter values may need another structure."""


def explain_contradiction(
    program: Program,
    p: Floats,
    initial: Mapping[int, float],
    *,
    slot: int = -1,
    implied: float | None = None,
    row: int = -1,
) -> ModelError:
    """For a violated condition on `slot`, or a `row` of G that the conditions violate."""
    flat, given = program.flat, list(initial)
    whole = unreduced(flat, p[: len(flat.parameters.given)], given)
    groups, row_count, slots = whole.groups, whole.row_count, whole.slots
    rows, columns = incidence(groups)
    rows, columns = (
        joined([rows, row_count + np.arange(len(given))]),
        joined([columns, slots.of(given)]),
    )
    shape = row_count + len(given), int(columns.max()) + 1
    is_surplus = match(rows, columns, shape).overdetermined_rows()
    inside = is_surplus[rows]
    label = components(rows[inside], shape[0] + columns[inside], sum(shape))[: shape[0]]
    if row < 0:
        seeds = indices([row_count + given.index(slot)])
    else:
        origins = _origins(program, indices([row]))
        seeds = joined([g.rows[np.isin(g.origins, origins) & is_surplus[g.rows]] for g in groups])
    is_involved = np.isin(label, label[seeds])
    involved = [given[k] for k in np.flatnonzero(is_involved[row_count:])] or given
    stated = listing([_stated(program, s, initial[s]) for s in involved[:8]], total=len(involved))
    lines = [f"The initial conditions contradict the equations: {stated}."]
    if implied is not None:
        lines[0] += f" The model requires {_stated(program, slot, implied)}."
    origins = joined([group.origins for group in in_rows(groups, is_involved)])
    if len(origins):
        lines += ["The equations that tie them down:", *describe_rows(flat, origins)]
    if values := describe_parameters(flat, p, origins):
        lines.append(f"Their parameters: {values}.")
    lines.append("Change or remove a condition, or make it a guess=, which gives way.")
    return ModelError("\n".join(lines))


def explain_singularity(
    program: Program, problem: Problem, p: Floats, rows: Indices, slots: Indices
) -> SingularError:
    evaluate(problem)
    problem.jacobian[program.cancelled_entries(p)] = 0.0
    rows, slots = _singular_part(problem, rows, slots)
    origins = _origins(program, rows)
    lines = [
        f"The equations of {program.flat.names.title!r} are singular at the start: they do not "
        f"determine {_paths(program, slots) or 'the states'}.",
        *describe_rows(program.flat, origins),
    ]
    if values := describe_parameters(program.flat, p, origins):
        lines.append(f"Their parameters: {values}.")
    lines.append(
        "Look for values that make two of them say the same, or start elsewhere with guess=."
    )
    return SingularError(
        "\n".join(lines) + describe_blocking_equations(program, problem.z, p, problem.clock)
    )


def explain_failed_start(
    program: Program, problem: Problem, p: Floats, closure: SquareSystem
) -> StartError:
    time = float(problem.clock[TIME])
    cause = describe_undefined_equations(program, problem, p)
    if not cause:
        cause = "The search did not converge.\n" + describe_unsolved_equations(
            program, problem, closure, problem.z
        )
        cause += describe_blocking_equations(program, problem.z, p, problem.clock)
    error = StartError(
        f"No consistent start was found for {program.flat.names.title!r} at t = {time:g} s. "
        f"{cause}\nCheck the initial conditions and parameters, or steer the search with guess=.",
        time=time,
    )
    error.__cause__ = (fault := find_external_fault(program, problem, p)) and fault.error
    return error


def find_external_fault(program: Program, problem: Problem, p: Floats) -> Fault | None:
    """The exception in an external function that makes an equation undefined at this point."""
    origins = _undefined_terms(program, problem, p)[0]
    groups = in_rows(program.flat.groups, mask_of(program.flat.row_count, origins))
    return fault_in(group.shape for group in groups)


def _undefined_terms(program: Program, problem: Problem, p: Floats) -> tuple[Indices, Indices]:
    """Their origins, and the places in z that they read."""
    origins, slots = [], []
    for group in program.system.groups:
        is_bad = ~np.isfinite(group.evaluate(group.shape, p, problem.z, problem.clock))
        origins.append(group.origins[is_bad])
        slots.append(group.slots[is_bad].ravel())
    return joined(origins), np.setdiff1d(joined(slots), [0])


def describe_undefined_equations(program: Program, problem: Problem, p: Floats) -> str:
    """The equations that give NaN or infinity at the present point; empty if there are none."""
    origins, read = _undefined_terms(program, problem, p)
    if len(origins) == 0:
        return ""
    lines = ["These equations give NaN or infinity:", *describe_rows(program.flat, origins)]
    if fault := find_external_fault(program, problem, p):
        lines.append(f"{fault}.")
    if len(read):
        lines.append(f"There, {describe_values(program, problem.z, read)}.")
    if values := describe_parameters(program.flat, p, origins):
        lines.append(f"Their parameters: {values}.")
    return "\n".join(lines)


def describe_blocking_equations(program: Program, z: Floats, p: Floats, clock: Floats) -> str:
    """A note on exponentials that have died away, after a line break; empty if there are none."""
    origins = [
        group.origins[~(group.evaluate(node.args[0], p, z, clock) > _DIED_AWAY)]
        for group in program.system.groups
        for node in walk(group.shape)
        if node.op in ("exp", "expm1") and node.reads & VARIABLES
    ]
    if len(np.unique(joined(origins))) < 2:
        return ""
    lines = ["", "These parts block so well that a node between them may be held by nothing:"]
    lines += describe_rows(program.flat, joined(origins))
    lines.append("If so, give that node a leakage path, such as 1 Gohm to ground or across each.")
    return "\n".join(lines)


def describe_unsolved_equations(
    program: Program, problem: Problem, closure: SquareSystem, z: Floats
) -> str:
    """Those that are not met where `problem` is, with the values of their unknowns in `z`."""
    evaluate(problem)
    reach = problem.estimate_row_ranges(abs(problem.z[:-1]) + problem.nominal)
    with np.errstate(all="ignore"):
        misfit = np.nan_to_num(abs(problem.residual) / (reach + 1e-300), nan=np.inf)[closure.rows]
    rows = indices(closure.rows[misfit >= 0.01 * misfit.max(initial=0)])
    slots = np.intersect1d(
        problem.entry_places[np.isin(problem.entry_rows, rows)], closure.unknowns
    )
    lines = [f"These equations are not met, at {describe_values(program, z, indices(slots))}:"]
    return "\n".join(lines + describe_rows(program.flat, _origins(program, rows)))


def describe_values(program: Program, z: Floats, places: Indices, limit: int = 6) -> str:
    unknowns = program.system.unknowns
    slots = (unknowns.variable[places[:limit]] * ORDERS + unknowns.order[places[:limit]]).tolist()
    stated = [_stated(program, slot, z[place]) for slot, place in zip(slots, places, strict=False)]
    return listing(stated, total=len(places))


def _stated(program: Program, slot: int, value: float) -> str:
    names = program.flat.names
    unit = slot_unit(names, slot)
    text = f"{names.slot_path(slot)} = {value + 0.0:.7g}"
    return f"{text} {unit}" if unit not in (None, "1") else text


def _paths(program: Program, places: Indices) -> str:
    return listing([program.path(place) for place in places[:8]], total=len(places))


def _origins(program: Program, rows: Indices) -> Indices:
    chosen = mask_of(program.system.row_count, rows)
    return np.unique(joined([group.origins for group in in_rows(program.system.groups, chosen)]))


def _singular_part(problem: Problem, rows: Indices, slots: Indices) -> tuple[Indices, Indices]:
    """The rows that repeat each other, and the places in z that they leave open."""
    entries, row, column = problem.select_entries(rows, slots)
    values = problem.jacobian[entries]
    row, column, values = row[values != 0], column[values != 0], values[values != 0]
    matching = match(row, column, (len(rows), len(slots)))
    if not matching.is_perfect:
        return rows[matching.overdetermined_rows()], slots[matching.underdetermined_columns()]
    block = matching.blocks()
    sizes = np.bincount(block)
    worst = np.inf, rows, slots
    for label in np.flatnonzero((sizes > 1) & (sizes <= _LARGEST_DENSE))[:1_000]:
        own_rows = np.flatnonzero(block == label)
        own_columns = matching.column_of[own_rows]
        i, j = positions(len(rows), own_rows)[row], positions(len(slots), own_columns)[column]
        matrix = np.zeros((len(own_rows),) * 2)
        matrix[i[(i >= 0) & (j >= 0)], j[(i >= 0) & (j >= 0)]] = values[(i >= 0) & (j >= 0)]
        matrix /= abs(matrix).max(axis=1, keepdims=True)
        left, spectrum, right = np.linalg.svd(matrix / abs(matrix).max(axis=0))
        if spectrum[-1] < min(worst[0], 1e-8):
            in_left, in_right = abs(left[:, -1]) > 1e-6, abs(right[-1]) > 1e-6
            worst = spectrum[-1], rows[own_rows[in_left]], slots[own_columns[in_right]]
    return worst[1], worst[2]
