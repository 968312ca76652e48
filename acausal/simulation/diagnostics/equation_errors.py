"""Explains numerical failures in terms of the equations that the modeller wrote."""

from collections.abc import Mapping

import numpy as np

from acausal.compiler.flat.batches import find_incidence, select_rows
from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.diagnostics import describe_parameters, describe_rows
from acausal.compiler.structure.reduction import build_unreduced
from acausal.core.arrays import Floats, Indices, indices, joined, mask_of, positions
from acausal.core.errors import ModelError, StartError, listing
from acausal.core.knowns import TIME
from acausal.core.wording import format_amount
from acausal.ir.names import ORDERS
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import Problem, evaluate
from acausal.simulation.program import Program
from acausal.sparse.matching import match
from acausal.sparse.pattern import label_components
from acausal.symbolic.callees import Fault, find_fault
from acausal.symbolic.nodes import VARIABLES, walk
from acausal.tables.parameter_array import ParameterArray

_MAX_DENSE = 400  # rows of a block whose singular values are computed
_BLOCKING_EXPONENT = -5.0


class SingularError(ModelError):
    """The Jacobian is singular at the start. Other parameter values may need another structure."""


def explain_contradiction(
    program: Program,
    p: ParameterArray,
    initial: Mapping[int, float],
    *,
    required: tuple[int, float] | None = None,
    row: int | None = None,
) -> ModelError:
    """Return the error for initial conditions that contradict the equations.

    Give either a slot and the value that the model requires for it, or a row of G that is not met.
    """
    flat, given = program.flat, list(initial)
    whole = build_unreduced(flat, p.take(slice(len(flat.parameters.given))), given)
    batches, row_count = whole.batches, whole.row_count
    rows, columns = find_incidence(batches)
    rows = joined([rows, row_count + np.arange(len(given))])  # each condition is one more row
    columns = joined([columns, whole.slots.find(given)])
    shape = row_count + len(given), int(columns.max()) + 1
    is_surplus = match(rows, columns, shape).find_overdetermined_rows()
    inside = is_surplus[rows]
    label = label_components(rows[inside], shape[0] + columns[inside], sum(shape))[: shape[0]]
    if required:
        seeds = indices([row_count + given.index(required[0])])
    else:
        origins = _find_origins(program, indices([row]))
        seeds = joined([b.rows[np.isin(b.origins, origins) & is_surplus[b.rows]] for b in batches])
    is_involved = np.isin(label, label[seeds])
    involved = [given[k] for k in np.flatnonzero(is_involved[row_count:])] or given
    stated = [_describe_value(program, slot, initial[slot]) for slot in involved[:8]]
    lines = [
        f"The initial conditions contradict the equations: {listing(stated, total=len(involved))}."
    ]
    if required:
        lines[0] += f" The model requires {_describe_value(program, *required)}."
    origins = joined([batch.origins for batch in select_rows(batches, is_involved)])
    if len(origins):
        lines += ["The equations that tie them down:", *describe_rows(flat, origins)]
    lines += _list_parameters(program, p, origins)
    lines.append("Change or remove a condition, or make it a guess=, which gives way.")
    return ModelError("\n".join(lines))


def explain_singularity(
    program: Program, problem: Problem, p: ParameterArray, rows: Indices, places: Indices
) -> SingularError:
    """Return the error for rows of G that do not determine these places in z."""
    evaluate(problem)
    problem.jacobian[program.find_cancelled_entries(p)] = 0.0
    rows, places = _find_singular_block(problem, rows, places)
    origins = _find_origins(program, rows)
    lines = [
        f"The equations of {program.flat.names.title!r} are singular at the start: they do not "
        f"determine {program.list_paths(places) or 'the states'}.",
        *describe_rows(program.flat, origins),
        *_list_parameters(program, p, origins),
        "Look for values that make two of them say the same, or start elsewhere with guess=.",
    ]
    return SingularError(
        "\n".join(lines) + describe_blocking(program, problem.z, p, problem.knowns)
    )


def explain_failed_start(
    program: Program, problem: Problem, p: ParameterArray, system: SquareSystem
) -> StartError:
    cause, fault = describe_undefined_equations(program, problem, p)
    if not cause:
        unsolved = describe_unsolved_equations(program, problem, system, problem.z)
        cause = f"The search did not converge.\n{unsolved}"
        cause += describe_blocking(program, problem.z, p, problem.knowns)
    remedy = "Check the initial conditions and parameters, or steer the search with guess=."
    error = new_start_error(program, problem, f"{cause}\n{remedy}")
    error.__cause__ = fault and fault.error
    return error


def new_start_error(program: Program, problem: Problem, cause: str) -> StartError:
    time, title = float(problem.knowns[TIME]), program.flat.names.title
    opening = f"No consistent start was found for {title!r} at t = {time:g} s."
    return StartError(f"{opening} {cause}", time=time)


def describe_undefined_equations(
    program: Program, problem: Problem, p: ParameterArray
) -> tuple[str, Fault | None]:
    """Return a text on the equations that give NaN or infinity, which is empty if there are none.

    Also return the exception in an external function that has caused that.
    """
    flat, bad_origins, bad_places = program.flat, [], []
    for batch in program.system.batches:
        is_bad = ~np.isfinite(batch.evaluate(batch.template, p, problem.z, problem.knowns))
        bad_origins.append(batch.origins[is_bad])
        bad_places.append(batch.slots[is_bad].ravel())
    if len(origins := joined(bad_origins)) == 0:
        return "", None
    lines = ["These equations give NaN or infinity:", *describe_rows(flat, origins)]
    written = select_rows(flat.batches, mask_of(flat.row_count, origins))
    if fault := find_fault(batch.template for batch in written):
        lines.append(f"{fault}.")
    if len(read := np.setdiff1d(joined(bad_places), [GROUND])):
        lines.append(f"There, {describe_values(program, problem.z, read)}.")
    return "\n".join(lines + _list_parameters(program, p, origins)), fault


def describe_blocking(program: Program, z: Floats, p: ParameterArray, knowns: Floats) -> str:
    """Return further lines on exponentials that have died away, as in blocking diodes, if any."""
    origins = [
        batch.origins[~(batch.evaluate(node.args[0], p, z, knowns) > _BLOCKING_EXPONENT)]
        for batch in program.system.batches
        for node in walk(batch.template)
        if node.op in ("exp", "expm1") and node.reads & VARIABLES
    ]
    if len(np.unique(joined(origins))) < 2:
        return ""
    lines = ["", "These parts block so well that a node between them may be held by nothing:"]
    lines += describe_rows(program.flat, joined(origins))
    lines.append("If so, give that node a leakage path, such as 1 Gohm to ground or across each.")
    return "\n".join(lines)


def describe_unsolved_equations(
    program: Program, problem: Problem, system: SquareSystem, z: Floats
) -> str:
    """Describe the equations that `problem` meets worst, with their unknowns' values in `z`."""
    evaluate(problem)
    ranges = problem.estimate_row_ranges(abs(problem.z[:-1]) + problem.nominal)
    with np.errstate(all="ignore"):
        misfit = np.nan_to_num(abs(problem.residual) / (ranges + 1e-300), nan=np.inf)[system.rows]
    rows = indices(system.rows[misfit >= 0.01 * misfit.max(initial=0)])
    read = problem.entry_places[np.isin(problem.entry_rows, rows)]
    values = describe_values(program, z, indices(np.intersect1d(read, system.unknowns)))
    lines = describe_rows(program.flat, _find_origins(program, rows))
    return "\n".join([f"These equations are not met, at {values}:", *lines])


def describe_values(program: Program, z: Floats, places: Indices, limit: int = 6) -> str:
    unknowns, shown = program.system.unknowns, places[:limit]
    slots = (unknowns.variable[shown] * ORDERS + unknowns.order[shown]).tolist()
    stated = [_describe_value(program, *each) for each in zip(slots, z[shown], strict=True)]
    return listing(stated, total=len(places))


def _describe_value(program: Program, slot: int, value: float) -> str:
    names = program.flat.names
    return f"{names.slot_path(slot)} = {format_amount(value, names.slot_unit(slot) or '', 7)}"


def _list_parameters(program: Program, p: ParameterArray, origins: Indices) -> list[str]:
    values = describe_parameters(program.flat, p, origins)
    return [f"Their parameters: {values}."] if values else []


def _find_origins(program: Program, rows: Indices) -> Indices:
    """Return the rows of the flat model from which these rows of G were made."""
    chosen = select_rows(program.system.batches, mask_of(program.system.row_count, rows))
    return np.unique(joined([batch.origins for batch in chosen]))


def _find_singular_block(
    problem: Problem, rows: Indices, places: Indices
) -> tuple[Indices, Indices]:
    """Return the rows that depend on each other, and the places that they leave undetermined."""
    entries, row, column = problem.select_entries(rows, places)
    values = problem.jacobian[entries]
    row, column, values = row[values != 0], column[values != 0], values[values != 0]
    matching = match(row, column, (len(rows), len(places)))
    if not matching.is_perfect:
        surplus = matching.find_overdetermined_rows()
        return rows[surplus], places[matching.find_underdetermined_columns()]
    block = matching.label_blocks()
    sizes, smallest, worst = np.bincount(block), 1e-8, (rows, places)
    for label in np.flatnonzero((sizes > 1) & (sizes <= _MAX_DENSE))[:1_000]:
        own_rows = np.flatnonzero(block == label)
        own_columns = matching.column_of[own_rows]
        i, j = positions(len(rows), own_rows)[row], positions(len(places), own_columns)[column]
        matrix, inside = np.zeros((len(own_rows),) * 2), (i >= 0) & (j >= 0)
        matrix[i[inside], j[inside]] = values[inside]
        matrix /= abs(matrix).max(axis=1, keepdims=True)
        left, spectrum, right = np.linalg.svd(matrix / abs(matrix).max(axis=0))
        if spectrum[-1] < smallest:
            in_left, in_right = abs(left[:, -1]) > 1e-6, abs(right[-1]) > 1e-6
            smallest, worst = spectrum[-1], (rows[own_rows[in_left]], places[own_columns[in_right]])
    return worst
