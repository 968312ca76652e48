"""Takes the redundant closures out of a mechanism.

One that no motion bears on, as across the plane of a linkage, is dropped, and its reaction is zero.
Others are redundant in a direction that turns with the mechanism, so no fixed choice of them lasts.
They are *mixed* by an orthogonal matrix of held values: its first rows combine their gaps, and
its last, which span that direction, their reactions. A run renews it as the mechanism turns.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from acausal.compiler.flat.batches import Batch, build_linear_terms, merge_batches, select_rows
from acausal.compiler.flat.event_tables import Origins
from acausal.compiler.flat.flat_model import FlatModel, Redundancy
from acausal.compiler.structure.coefficients import Coefficients
from acausal.core.arrays import distinct, floats, joined, mask_of
from acausal.core.errors import counted, listing
from acausal.ir.names import ONE_PARAMETER, ORDERS
from acausal.symbolic.nodes import held, parameter, variable


def without_closures(flat: FlatModel, redundancy: Redundancy) -> FlatModel:
    """The mixed closures are left without terms, until `mixing_terms` gives them theirs."""
    if not redundancy.count:
        return flat
    mechanism, events, idle = flat.mechanism, flat.events, list(redundancy.idle)
    rows, mixed = mechanism.rows[idle], mechanism.rows[list(redundancy.mixed)]
    zeros = build_linear_terms(
        rows, mechanism.reactions[idle] * ORDERS, np.full(len(rows), ONE_PARAMETER), rows
    )
    groups = merge_batches(
        [*select_rows(flat.batches, ~mask_of(flat.row_count, joined([rows, mixed]))), zeros]
    )
    entries = np.repeat(mixed, len(mixed))
    origins = zip(events.origins, (flat.row_part[entries], flat.row_source[entries]), strict=True)
    positions = events.clock_size + 2 * np.arange(len(entries))
    return replace(
        flat,
        batches=groups,
        events=replace(events, origins=Origins(*map(joined, origins))),
        mechanism=replace(mechanism, redundancy=redundancy, mixing=positions, whole=flat),
    )


def mixing_terms(flat: FlatModel, coefficients: Coefficients) -> list[Batch]:
    mechanism, mixed = flat.mechanism, list(flat.mechanism.redundancy.mixed)
    if not mixed:
        return []
    is_gap = np.arange(len(mixed))[:, None] < mechanism.redundancy.mixed_rank
    slots = np.where(is_gap, mechanism.gaps[mixed], mechanism.reactions[mixed]) * ORDERS
    rows, places = np.repeat(mechanism.rows[mixed], len(mixed)), floats(mechanism.mixing)
    columns = slots.reshape(-1, 1), coefficients.literals(places)[:, None]
    return [Batch(held(parameter(0)) * variable(0), *columns, rows, rows)]


def describe_loop(flat: FlatModel, loop: int) -> str:
    """By its joints: the parts that have a coordinate. A loop without any is named in full."""
    names, parts = flat.names, flat.mechanism.loops[loop]
    joints = [
        k for k in parts if any(info.preferred for info in names.get_declarations(k).variables)
    ]
    return f"the loop through {listing([names.paths[k] for k in joints or parts], 12)}"


def describe_redundancy(flat: FlatModel) -> str:
    mechanism, redundancy = flat.mechanism, flat.mechanism.redundancy
    loops = [describe_loop(flat, k) for k in distinct(mechanism.loop_of[redundancy.constraints])]
    reactions = [flat.names.variable_path(k) for k in mechanism.reactions[list(redundancy.open)]]
    return (
        f"{counted(redundancy.count, 'redundant constraint')} in {listing(loops, 3)}. The motion "
        f"is exact, but rigid parts leave the reactions {listing(reactions, 9)} undetermined, and "
        "with them those of the other joints there. The result shows one set that is in balance."
    )
