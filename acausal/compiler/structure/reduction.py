"""Runs the structural passes: exact elimination, index reduction, aliases, stamping."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from acausal.compiler.flat.batches import Batch, merge_batches, select_rows
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure import hidden
from acausal.compiler.structure.aliases import (
    GROUND,
    Aliases,
    alias_rows,
    find_aliases,
    through_aliases,
)
from acausal.compiler.structure.closures import mixing_terms
from acausal.compiler.structure.coefficients import Coefficients, Recipe
from acausal.compiler.structure.diagnostics import explain_missing_derivative, explain_singularity
from acausal.compiler.structure.equations import Equations, factors_of, on_nodes
from acausal.compiler.structure.hoisting import hoisted
from acausal.compiler.structure.islands import Island, grounded
from acausal.compiler.structure.jumps import has_free_switch
from acausal.compiler.structure.nodal import Elimination, NodalSystem, Slots, Unknowns
from acausal.compiler.structure.pantelides import Offsets, find_offsets
from acausal.compiler.structure.pieces import PieceHolder
from acausal.compiler.structure.stamping import Stamper, implicit_slots
from acausal.compiler.structure.tables import (
    needed_slopes,
    watched_arguments,
    without_constant_lookups,
)
from acausal.compiler.structure.terms import differentiated, nonlinear_slots
from acausal.core.arrays import (
    Floats,
    Indices,
    Mask,
    distinct,
    joined,
    mask_of,
    narrowed,
    positions,
)
from acausal.core.errors import ModelError
from acausal.ir.names import ORDERS
from acausal.symbolic.calculus import NotDifferentiable

_REPAIR_ROUNDS = 50


def reduce(flat: FlatModel, parameters: Floats, pinned: Collection[int]) -> NodalSystem:
    """The nodal system for these parameter values.

    The `pinned` slots of the flat model stay readable from z, so that a start can fix them.
    """
    try:
        return _reduce(flat, parameters, pinned)
    except NotDifferentiable as error:
        raise explain_missing_derivative(flat, *error.args) from None


def _reduce(flat: FlatModel, parameters: Floats, pinned: Collection[int]) -> NodalSystem:
    coefficients = Coefficients(parameters)
    groups, read = _terms(flat, coefficients), flat.events.slots
    _assume_factors_stay_nonzero(groups, coefficients)
    equations, offsets, islands = _made_regular(
        Equations(flat, coefficients, groups, wanted=[*pinned, *read[read % ORDERS > 0]])
    )
    switching = _differentiated_switches(equations, offsets)
    table_slopes = needed_slopes(equations.groups, offsets.differentiations)
    roles = _roles(equations, offsets)
    index, differentiations = offsets.index, narrowed(offsets.differentiations, np.int8)
    groups, combined = equations.groups, equations.combined
    del equations, offsets  # their incidence is the largest thing in memory
    groups, row_count = _with_derivatives(groups, differentiations, roles.slots)

    holder = PieceHolder(flat, roles.variable * ORDERS + roles.order, coefficients)
    groups = holder.hold(groups)
    flat = replace(flat, events=holder.events())
    steered = _steered(flat, parameters, pinned, roles)
    aliases, candidates, kept, stamper = _eliminated(
        groups, row_count, roles, steered, flat, coefficients
    )
    del groups
    if not (differentiations.any() or flat.events):  # constraints and impulses need their rows
        stamper.condense(mask_of(len(kept), candidates + 1))

    alive = np.flatnonzero(kept | (stamper.uses() > 0))
    watched = mask_of(len(kept), aliases.root[_watched(flat, parameters, roles.slots)])
    place = positions(len(kept), alive)
    rows = distinct(joined([group.rows for group in stamper.groups]))
    if len(alive) - len(rows) != len(kept) - row_count:  # all the terms of a row have cancelled
        raise ModelError(
            f"The model {flat.names.title!r} is singular: an equation cancels to 0 == 0 once the "
            "others are put into it. Look for two equations that say the same."
        )
    groups = [
        hoisted(replace(g, slots=place[g.slots], rows=np.searchsorted(rows, g.rows)), coefficients)
        for g in stamper.groups
    ]
    values = [replace(g, slots=roles.slots.of(g.slots)) for g in flat.events.values]
    values = [replace(g, slots=place[g.slots]) for g in through_aliases(values, aliases)]
    unknowns = _unknowns(roles, alive, candidates, _followed(stamper), aliases, coefficients.values)
    is_controlled = unknowns.is_controlled | (watched & ~mask_of(len(kept), candidates + 1))[alive]
    return NodalSystem(
        groups=merge_batches(groups),
        values=values,
        row_count=len(rows),
        unknowns=replace(unknowns, is_controlled=is_controlled),
        slots=roles.slots,
        elimination=Elimination(aliases, stamper.definitions, place),
        recipe=coefficients.recipe(),
        index=index,
        differentiations=differentiations,
        combined_rows=len(combined),
        islands=islands,
        differentiated_switches=switching,
        table_slopes=table_slopes,
        events=flat.events,
    )


@dataclass(frozen=True)
class Unreduced:
    """All equations with their derivatives, and nothing eliminated."""

    groups: list[Batch]
    row_count: int
    slots: Slots
    unknowns: Indices
    """The variables that stand for the others."""
    differentiations: Indices
    recipe: Recipe

    def rows_at(self, orders: Indices) -> Indices:
        """For each row of the flat model, the row that is its derivative of the given order."""
        rows, first = np.arange(len(orders)), len(orders)
        for order in range(1, orders.max(initial=0) + 1):
            layer = np.flatnonzero(self.differentiations >= order)
            rows[orders == order] = first + layer.searchsorted(np.flatnonzero(orders == order))
            first += len(layer)
        return rows


def unreduced(flat: FlatModel, parameters: Floats, wanted: Collection[int] = ()) -> Unreduced:
    coefficients = Coefficients(parameters)
    groups = _terms(flat, coefficients)
    equations, offsets, _ = _made_regular(Equations(flat, coefficients, groups, wanted=wanted))
    slots = _roles(equations, offsets).slots
    groups, row_count = _with_derivatives(equations.groups, offsets.differentiations, slots)
    recipe = coefficients.recipe()
    return Unreduced(groups, row_count, slots, equations.unknowns, offsets.differentiations, recipe)


def _terms(flat: FlatModel, coefficients: Coefficients) -> list[Batch]:
    groups = without_constant_lookups(flat, on_nodes(flat), coefficients)
    return groups + mixing_terms(flat, coefficients)


def _assume_factors_stay_nonzero(groups: list[Batch], coefficients: Coefficients) -> None:
    for group in groups:
        factors = group.parameters[:, list(factors_of(group.template))].ravel()
        values = coefficients.values[factors]
        coefficients.assume_nonzero(factors[(values != 0) & np.isfinite(values)])


def _differentiated_switches(equations: Equations, offsets: Offsets) -> Indices:
    groups = [group for group in equations.groups if has_free_switch(group.template)]
    return joined([group.origins[offsets.differentiations[group.rows] > 0] for group in groups])


def _made_regular(equations: Equations) -> tuple[Equations, Offsets, list[Island]]:
    """Rewrite the equations until their structure tells the truth."""
    islands: list[Island] | None = None
    for remaining in reversed(range(_REPAIR_ROUNDS)):
        offsets = find_offsets(equations)
        dependent, in_block = hidden.dependent_rows(equations, offsets) if offsets else (None, None)
        if offsets and dependent is not None and not (dependent.any() and remaining):
            return equations, offsets, islands or []
        if islands is None:
            equations, islands = grounded(equations)
            if islands:
                continue
        if offsets is None or dependent is None or in_block is None:
            break
        repaired = hidden.without_zeros(equations, dependent) or hidden.with_combinations(
            equations, offsets, dependent, in_block
        )
        if repaired is None:  # nonlinear rows: the rank check at the start has the last word
            return equations, offsets, islands
        equations = repaired
    raise explain_singularity(equations)


@dataclass(frozen=True)
class _Roles:
    """What each slot is, once the index is reduced."""

    slots: Slots
    variable: Indices
    order: Indices
    is_candidate: Mask
    is_preferred: Mask
    has_start: Mask
    is_potential: Mask
    is_reaction: Mask
    """Algebraic, and determined by differentiated equations: a constraint force."""
    nominal: Floats


def _roles(equations: Equations, offsets: Offsets) -> _Roles:
    flat, unknowns = equations.flat, equations.unknowns
    column = positions(flat.variable_count, unknowns)[flat.node_of]
    counts = offsets.highest_order + 1
    first = 1 + np.cumsum(counts) - counts
    size, slot_of = 1 + int(counts.sum()), first[column]
    _, columns, orders = equations.entries
    downstream = offsets.matching.downstream_columns(np.flatnonzero(offsets.differentiations))
    nominal = np.full(size, np.inf)
    np.fmin.at(nominal, slot_of, flat.names.collect_attribute("nominal", np.float64))
    return _Roles(
        slots=Slots(slot_of, narrowed(offsets.highest_order[column], np.int8)),
        variable=joined([[0], np.repeat(unknowns, counts)]),
        order=narrowed(np.arange(size) - joined([[0], np.repeat(first, counts)]), np.int8),
        is_candidate=mask_of(size, first[columns[orders > 0]]),
        is_preferred=mask_of(size, slot_of[flat.names.collect_attribute("preferred", np.bool_)]),
        has_start=mask_of(size, slot_of[flat.start >= 0]),
        is_potential=mask_of(size, slot_of[flat.balance_row >= 0]),
        is_reaction=mask_of(size, first[downstream & (counts == 1)]),
        nominal=nominal,
    )


def _with_derivatives(
    written: list[Batch], differentiations: Indices, slots: Slots
) -> tuple[list[Batch], int]:
    """Every equation with all its derivatives, and their number. The constraints stay in."""
    layer = [
        replace(group, slots=slots.first[group.slots // ORDERS] + group.slots % ORDERS)
        for group in written
    ]
    groups, remaining = list(layer), differentiations
    row_count = len(remaining)
    while (again := remaining > 0).any():
        number, remaining = np.cumsum(again) - 1, remaining[again] - 1
        layer = merge_batches(
            replace(part, rows=number[part.rows])
            for group in select_rows(layer, again)
            for part in differentiated(group)
        )
        groups += [replace(group, rows=group.rows + row_count) for group in layer]
        row_count += len(remaining)
    return merge_batches(groups), row_count


def _eliminated(
    groups: list[Batch],
    row_count: int,
    roles: _Roles,
    steered: Indices,
    flat: FlatModel,
    coefficients: Coefficients,
) -> tuple[Aliases, Indices, Mask, Stamper]:
    """The aliases, the state candidates, the slots that must stay, and the stamped terms.

    Newton's method judges a rate by its state, which it hardly moves in a short step. So where a
    rate proves to be read nonlinearly, this is done again with one of its aliases as an unknown.
    """
    bent = steered[:0]
    while True:
        left, aliases, candidates = _without_aliases(groups, row_count, roles, coefficients, bent)
        kept = mask_of(len(roles.order), joined([[GROUND], candidates, candidates + 1]))
        kept[aliases.root[joined([steered, bent])]] = True
        stamper = Stamper(left, kept, flat.row_part, coefficients)
        stamper.run()
        is_rate = mask_of(len(kept), np.flatnonzero(roles.is_candidate) + 1) & ~roles.is_candidate
        is_bent = mask_of(len(kept), nonlinear_slots(stamper.groups)) & is_rate
        is_bent &= mask_of(len(kept), aliases.root[roles.order == 0])
        if len(bent) or not is_bent.any():
            return aliases, candidates, kept, stamper
        bent = np.flatnonzero(is_rate & is_bent[aliases.root])


def _without_aliases(
    groups: list[Batch], row_count: int, roles: _Roles, coefficients: Coefficients, last: Indices
) -> tuple[list[Batch], Aliases, Indices]:
    """Also returns the state candidates that are left. Each keeps its own derivative slot.

    The slots in `last` are the last to stand for their aliases.
    """
    priority = np.where(roles.is_potential, 7.0, 8.0)
    priority[np.flatnonzero(roles.is_candidate) + 1] = 6
    priority[last] = 9
    priority[roles.is_preferred] = 5
    priority[roles.is_candidate] = (4 - 2 * roles.is_preferred - roles.has_start)[
        roles.is_candidate
    ]
    priority[GROUND] = 0
    aliases, used = find_aliases(groups, row_count, priority, coefficients)
    candidates = np.flatnonzero(roles.is_candidate & (aliases.root == np.arange(len(priority))))
    rates = candidates[aliases.root[candidates + 1] != candidates + 1] + 1
    origin_of = np.zeros(len(priority), dtype=np.int64)
    for group in groups:
        origin_of[group.slots] = group.origins[:, None]
    ties = alias_rows(aliases, rates, row_count + np.arange(len(rates)), origin_of[rates])
    return (
        merge_batches(through_aliases(select_rows(groups, ~used), aliases) + ties),
        aliases,
        candidates,
    )


def _steered(
    flat: FlatModel, parameters: Floats, pinned: Collection[int], roles: _Roles
) -> Indices:
    """The slots of which the modeller has said where they start or that their error matters,
    and those that events need."""
    given = roles.slots.of(list(pinned))
    has_start = (flat.start >= 0) & (parameters[flat.start] != 0)
    has_start[flat.events.discretes.variable] = False
    started, read = roles.slots.first[has_start], roles.slots.of(flat.events.slots)
    preferred = np.flatnonzero(roles.is_preferred)
    return joined(
        [given[given >= 0], started, preferred, read, _watched(flat, parameters, roles.slots)]
    )


def _watched(flat: FlatModel, parameters: Floats, slots: Slots) -> Indices:
    """The slots that requirements, switches, delays and tables follow within each step."""
    margins = joined([r.margins for r in flat.requirements if not r.is_fixed])
    arguments = watched_arguments(flat, parameters)
    gaps = flat.mechanism.gaps[flat.mechanism.redundancy.constraints] * ORDERS
    return slots.of(joined([margins * ORDERS, flat.events.watched_slots, arguments, gaps]))


def _followed(stamper: Stamper) -> Mask:
    """Slots that others depend on, or that could stray to another root."""
    uses = stamper.uses()
    return (uses > 1) | implicit_slots(stamper.groups, len(uses))


def _unknowns(
    roles: _Roles, alive: Indices, candidates: Indices, followed: Mask, aliases: Aliases, p: Floats
) -> Unknowns:
    size = len(roles.order)
    rate = np.full(size, -1)
    rate[candidates] = np.searchsorted(alive, candidates + 1)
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
        rate=rate[alive],
        is_preferred=is_preferred[alive],
        is_controlled=((rate >= 0) | is_preferred | is_coupled)[alive],
        nominal=nominal[alive],
    )
