"""Which of the parameters that a modeller sets the equations depend on."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from acausal.compiler.flat.groups import ORDERS, Group, incidence
from acausal.compiler.flat.model import FlatModel
from acausal.core.arrays import Floats, Indices, Mask, equal_rows, joined, mask_of
from acausal.symbolic.nodes import ZERO, parameter, substitute, walk


def independent_parameters(flat: FlatModel, p: Floats, overridden: Collection[int]) -> Indices:
    """Those that the equations read. One that follows from others is replaced by those."""
    events, size = flat.events, len(p)
    is_live = ~_idle_rows(flat)
    groups = [group.take(is_live[group.rows]) for group in flat.groups]
    reads = [_reads(group, p)[1] for group in [*groups, *events.logic, *events.values]]
    is_read = mask_of(size, joined([*reads, events.delays.seconds]))
    is_cut, is_named = mask_of(size, list(overridden)), mask_of(size, flat.parameters.named)
    bindings = [_reads(group.take(~is_cut[group.rows]), p) for group in flat.parameters.bindings]
    targets, sources = (joined([pair[side] for pair in bindings]) for side in (0, 1))
    is_derived = mask_of(size, targets[_spread(is_named, sources, targets)[sources]])
    return np.flatnonzero(_spread(is_read, targets, sources) & is_named & ~is_derived)


def _spread(marks: Mask, tails: Indices, heads: Indices) -> Mask:
    marks = marks.copy()
    while not marks[reached := heads[marks[tails]]].all():
        marks[reached] = True
    return marks


def _reads(group: Group, p: Floats) -> tuple[Indices, Indices]:
    """Pairs of a row and a parameter, without the parameters that a zero multiplies away."""
    rows, parameters = [], []
    for is_zero, members in equal_rows(p[group.parameters] == 0) if group.parameters.size else ():
        zeros = {parameter(k): ZERO for k in np.flatnonzero(is_zero).tolist()}
        left = [
            node.value for node in walk(substitute(group.shape, zeros)) if node.op == "parameter"
        ]
        columns = [*left, *np.flatnonzero(is_zero)]
        rows.append(np.repeat(group.rows[members], len(columns)))
        parameters.append(group.parameters[members][:, columns].ravel())
    return joined(rows), joined(parameters)


def _idle_rows(flat: FlatModel) -> Mask:
    """Those that only give a value to a port that nothing reads, such as an open heat port."""
    rows, slots = incidence(flat.groups)
    variables = slots // ORDERS
    nodes = flat.node_of[variables]
    is_across = flat.names.per_variable("role", str)[variables] == "across"
    is_alone = (np.bincount(rows)[rows] == 1) & (np.bincount(nodes)[nodes] == 1)
    return mask_of(flat.row_count, rows[is_across & is_alone & (slots % ORDERS == 0)])
