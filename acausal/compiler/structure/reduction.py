"""Runs the structural passes: index reduction, alias elimination and stamping."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from acausal.compiler.flat.batches import Batch, merge_batches, select_rows
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure import aliases as alias_elimination
from acausal.compiler.structure import table_terms, terms
from acausal.compiler.structure.aliases import GROUND, Aliases, substitute_aliases
from acausal.compiler.structure.coefficients import Coefficients, Recipe
from acausal.compiler.structure.diagnostics import explain_missing_derivative
from acausal.compiler.structure.equations import EquationSet, connect_variables, find_factors
from acausal.compiler.structure.index_reduction import Offsets, regularise
from acausal.compiler.structure.mechanisms import build_mixing_terms
from acausal.compiler.structure.nodal import Elimination, NodalSystem, Slots, Unknowns
from acausal.compiler.structure.stamping import Stamper, find_implicit_slots
from acausal.core.arrays import (
    Floats,
    Indices,
    Mask,
    distinct,
    indices,
    joined,
    mask_of,
    narrow,
    positions,
)
from acausal.core.errors import ModelError
from acausal.ir.names import ORDERS
from acausal.symbolic.calculus import NotDifferentiable
from acausal.tables.parameter_array import ParameterArray


def reduce(flat: FlatModel, parameters: ParameterArray, pinned: Collection[int]) -> NodalSystem:
    """Return the nodal system for these parameter values.

    The `pinned` slots of the flat model stay readable from z, so that initialisation can fix them.
    """
    try:
        return _reduce(flat, parameters, pinned)
    except NotDifferentiable as error:
        raise explain_missing_derivative(flat, *error.args) from None


def _reduce(flat: FlatModel, parameters: ParameterArray, pinned: Collection[int]) -> NodalSystem:
    coefficients = Coefficients(parameters)
    equations, read = _build_equations(flat, coefficients), flat.events.slots
    _assume_factors_stay_nonzero(equations.batches, coefficients)
    equations = replace(equations, wanted=[*pinned, *read[read % ORDERS > 0]])
    equations, offsets, islands = regularise(equations)
    batches, combined = equations.batches, equations.combined
    index, differentiations = offsets.index, narrow(offsets.differentiations, np.int8)
    switching = _find_differentiated_switches(batches, differentiations)
    table_derivatives = table_terms.find_table_derivatives(batches, offsets.differentiations)
    roles = _find_roles(equations, offsets)
    del equations, offsets  # their incidence is the largest thing in memory
    batches, row_count = _add_derivatives(batches, differentiations, roles.slots)

    holder = table_terms.PieceHolder(flat, roles.variable * ORDERS + roles.order, coefficients)
    batches = holder.hold(batches)
    flat = replace(flat, events=holder.build_events())
    watched = _find_watched(flat, parameters, roles.slots)
    required = joined([_find_required(flat, parameters, pinned, roles), watched])
    aliases, candidates, stamper = _eliminate(batches, row_count, roles, required, coefficients)
    kept = stamper.kept
    del batches
    if not (differentiations.any() or flat.events):  # constraints and impulses need their rows
        stamper.condense(mask_of(len(kept), candidates + 1))

    uses = stamper.count_uses()
    alive = np.flatnonzero(kept | (uses > 0))
    is_watched = mask_of(len(kept), aliases.root[watched]) & ~mask_of(len(kept), candidates + 1)
    place = positions(len(kept), alive)
    rows = distinct(joined([batch.rows for batch in stamper.batches]))
    if len(alive) - len(rows) != len(kept) - row_count:  # all the terms of a row have cancelled
        raise ModelError(
            f"The model {flat.names.title!r} is singular: an equation cancels to 0 == 0 once the "
            "others are put into it. Look for two equations that say the same."
        )
    batches = [
        replace(b, slots=place[b.slots], rows=rows.searchsorted(b.rows)) for b in stamper.batches
    ]
    batches = [terms.hoist_constants(batch, coefficients) for batch in batches]
    values = [replace(b, slots=roles.slots.find(b.slots)) for b in flat.events.values]
    values = [replace(b, slots=place[b.slots]) for b in substitute_aliases(values, aliases)]
    # The slots that others depend on, or that could jump to another solution.
    followed = (uses > 1) | find_implicit_slots(stamper.batches, len(uses))
    unknowns = _describe_unknowns(roles, alive, candidates, followed, aliases, coefficients.values)
    return NodalSystem(
        batches=merge_batches(batches),
        values=values,
        row_count=len(rows),
        unknowns=replace(unknowns, is_controlled=unknowns.is_controlled | is_watched[alive]),
        slots=roles.slots,
        elimination=Elimination(aliases, stamper.definitions, place),
        recipe=coefficients.make_recipe(),
        index=index,
        differentiations=differentiations,
        combined_rows=len(combined),
        islands=islands,
        differentiated_switches=switching,
        table_derivatives=table_derivatives,
        events=flat.events,
    )


@dataclass(frozen=True)
class Unreduced:
    """All equations with their derivatives, and nothing eliminated."""

    batches: list[Batch]
    row_count: int
    slots: Slots
    unknowns: Indices  # the variables that represent their connection sets
    differentiations: Indices
    recipe: Recipe

    def find_rows(self, orders: Indices) -> Indices:
        """Return for each flat row the row that is its derivative of the given order."""
        rows, first = np.arange(len(orders)), len(orders)
        for order in range(1, orders.max(initial=0) + 1):
            layer = np.flatnonzero(self.differentiations >= order)
            rows[orders == order] = first + layer.searchsorted(np.flatnonzero(orders == order))
            first += len(layer)
        return rows


def build_unreduced(
    flat: FlatModel, parameters: ParameterArray, wanted: Collection[int] = ()
) -> Unreduced:
    coefficients = Coefficients(parameters)
    equations, offsets, _ = regularise(replace(_build_equations(flat, coefficients), wanted=wanted))
    slots, counts = _find_roles(equations, offsets).slots, offsets.differentiations
    batches, row_count = _add_derivatives(equations.batches, counts, slots)
    recipe = coefficients.make_recipe()
    return Unreduced(batches, row_count, slots, equations.unknowns, counts, recipe)


def _build_equations(flat: FlatModel, coefficients: Coefficients) -> EquationSet:
    batches = table_terms.remove_constant_lookups(flat, connect_variables(flat), coefficients)
    return EquationSet(flat, coefficients, batches + build_mixing_terms(flat, coefficients))


def _assume_factors_stay_nonzero(batches: list[Batch], coefficients: Coefficients) -> None:
    for batch in batches:
        factors = batch.parameters[:, list(find_factors(batch.template))].ravel()
        values = coefficients.values[factors]
        coefficients.assume_nonzero(factors[(values != 0) & np.isfinite(values)])


def _find_differentiated_switches(batches: list[Batch], differentiations: Indices) -> Indices:
    batches = [batch for batch in batches if terms.find_unlocated_switches(batch.template)]
    return joined([batch.origins[differentiations[batch.rows] > 0] for batch in batches])


@dataclass(frozen=True)
class _Roles:
    """The properties of each slot after index reduction."""

    flat: FlatModel
    slots: Slots
    variable: Indices
    order: Indices
    is_candidate: Mask
    is_preferred: Mask
    has_start: Mask
    is_potential: Mask
    is_reaction: Mask  # a constraint force: algebraic, and determined by differentiated equations
    nominal: Floats


def _find_roles(equations: EquationSet, offsets: Offsets) -> _Roles:
    flat, unknowns = equations.flat, equations.unknowns
    column = positions(flat.variable_count, unknowns)[flat.node_of]
    counts = offsets.highest_order + 1
    first = 1 + np.cumsum(counts) - counts
    size, slot_of = 1 + int(counts.sum()), first[column]
    _, columns, orders = equations.entries
    downstream = offsets.matching.find_downstream_columns(np.flatnonzero(offsets.differentiations))
    nominal = np.full(size, np.inf)
    np.fmin.at(nominal, slot_of, flat.names.collect_attribute("nominal", np.float64))
    return _Roles(
        flat=flat,
        slots=Slots(slot_of, narrow(offsets.highest_order[column], np.int8)),
        variable=joined([[0], np.repeat(unknowns, counts)]),
        order=narrow(np.arange(size) - joined([[0], np.repeat(first, counts)]), np.int8),
        is_candidate=mask_of(size, first[columns[orders > 0]]),
        is_preferred=mask_of(size, slot_of[flat.names.collect_attribute("preferred", np.bool_)]),
        has_start=mask_of(size, slot_of[flat.start >= 0]),
        is_potential=mask_of(size, slot_of[flat.balance_row >= 0]),
        is_reaction=mask_of(size, first[downstream & (counts == 1)]),
        nominal=nominal,
    )


def _add_derivatives(
    written: list[Batch], differentiations: Indices, slots: Slots
) -> tuple[list[Batch], int]:
    """Return all equations and their derivatives, and the row count. The constraints stay in."""
    layer = [
        replace(batch, slots=slots.first[batch.slots // ORDERS] + batch.slots % ORDERS)
        for batch in written
    ]
    batches, remaining = list(layer), differentiations
    row_count = len(remaining)
    while (again := remaining > 0).any():
        number, remaining = np.cumsum(again) - 1, remaining[again] - 1
        layer = merge_batches(
            replace(part, rows=number[part.rows])
            for batch in select_rows(layer, again)
            for part in terms.differentiate_terms(batch)
        )
        batches += [replace(batch, rows=batch.rows + row_count) for batch in layer]
        row_count += len(remaining)
    return merge_batches(batches), row_count


def _eliminate(
    batches: list[Batch],
    row_count: int,
    roles: _Roles,
    required: Indices,
    coefficients: Coefficients,
) -> tuple[Aliases, Indices, Stamper]:
    """Eliminate aliases and explicit variables. Also return the remaining state candidates.

    Newton's method judges a time derivative by its state, which hardly moves in a short step. So if
    a derivative is read nonlinearly, this is repeated with one of its aliases as an unknown.
    """
    size, last = len(roles.order), indices([])
    is_derivative = mask_of(size, np.flatnonzero(roles.is_candidate) + 1) & ~roles.is_candidate
    while True:
        left, aliases, candidates = _remove_aliases(batches, row_count, roles, coefficients, last)
        kept = mask_of(size, joined([[GROUND], candidates, candidates + 1]))
        kept[aliases.root[joined([required, last])]] = True
        stamper = Stamper(left, kept, roles.flat.row_part, coefficients)
        stamper.run()
        is_nonlinear = mask_of(size, terms.find_nonlinear_slots(stamper.batches)) & is_derivative
        is_nonlinear &= mask_of(size, aliases.root[roles.order == 0])
        if len(last) or not is_nonlinear.any():
            return aliases, candidates, stamper
        last = np.flatnonzero(is_derivative & is_nonlinear[aliases.root])


def _remove_aliases(
    batches: list[Batch], row_count: int, roles: _Roles, coefficients: Coefficients, last: Indices
) -> tuple[list[Batch], Aliases, Indices]:
    """Return the terms without aliases, the aliases, and the remaining state candidates.

    Each candidate keeps its own derivative slot. The slots in `last` are the least likely roots.
    """
    priority = np.where(roles.is_potential, 7.0, 8.0)
    priority[np.flatnonzero(roles.is_candidate) + 1] = 6
    priority[last] = 9
    priority[roles.is_preferred] = 5
    states = roles.is_candidate
    priority[states] = 4 - 2 * roles.is_preferred[states] - roles.has_start[states]
    priority[GROUND] = 0
    aliases, used = alias_elimination.find_aliases(batches, row_count, priority, coefficients)
    candidates = np.flatnonzero(roles.is_candidate & (aliases.root == np.arange(len(priority))))
    derivatives = candidates[aliases.root[candidates + 1] != candidates + 1] + 1
    origin_of = np.zeros(len(priority), dtype=np.int64)
    for batch in batches:
        origin_of[batch.slots] = batch.origins[:, None]
    rows = row_count + np.arange(len(derivatives))
    ties = alias_elimination.build_alias_rows(aliases, derivatives, rows, origin_of[derivatives])
    left = substitute_aliases(select_rows(batches, ~used), aliases)
    return merge_batches(left + ties), aliases, candidates


def _find_required(
    flat: FlatModel, parameters: ParameterArray, pinned: Collection[int], roles: _Roles
) -> Indices:
    """Return the slots that must stay in z: pinned, started, preferred or needed by events."""
    given = roles.slots.find(list(pinned))
    has_start = (flat.start >= 0) & (parameters[flat.start] != 0)
    has_start[flat.events.discretes.variable] = False
    started, read = roles.slots.first[has_start], roles.slots.find(flat.events.slots)
    return joined([given[given >= 0], started, np.flatnonzero(roles.is_preferred), read])


def _find_watched(flat: FlatModel, parameters: ParameterArray, slots: Slots) -> Indices:
    """Return the slots that requirements, state events, delays and tables follow within a step."""
    margins = joined([r.margins for r in flat.requirements if not r.is_fixed])
    arguments = table_terms.find_watched_arguments(flat, parameters)
    gaps = flat.mechanism.gaps[flat.mechanism.redundancy.constraints] * ORDERS
    return slots.find(joined([margins * ORDERS, flat.events.watched_slots, arguments, gaps]))


def _describe_unknowns(
    roles: _Roles,
    alive: Indices,
    candidates: Indices,
    followed: Mask,
    aliases: Aliases,
    p: ParameterArray,
) -> Unknowns:
    size = len(roles.order)
    derivative = np.full(size, -1)
    derivative[candidates] = np.searchsorted(alive, candidates + 1)
    is_preferred = mask_of(size, aliases.root[roles.is_preferred])
    is_coupled = (roles.order == 0) & ~roles.is_reaction & followed
    sized = np.flatnonzero(np.isfinite(roles.nominal) & (aliases.root != GROUND))
    nominal = np.full(size, np.inf)
    np.minimum.at(nominal, aliases.root[sized], roles.nominal[sized] / abs(p[aliases.scale[sized]]))
    variable, order = roles.variable[alive], roles.order[alive]
    return Unknowns(
        variable=variable,
        order=order,
        level=roles.slots.highest_order[variable] - order if len(alive) > 1 else order,
        derivative=derivative[alive],
        is_preferred=is_preferred[alive],
        is_controlled=((derivative >= 0) | is_preferred | is_coupled)[alive],
        nominal=nominal[alive],
    )
