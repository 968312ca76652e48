"""Operations on groups of terms that several passes need."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.compiler.structure.jumps import impulse_of, is_impulse
from acausal.core.arrays import Indices, joined
from acausal.symbolic.caching import cached_by_shape
from acausal.symbolic.calculus import (
    NotDifferentiable,
    linear_coefficient,
    partial,
    time_derivative,
)
from acausal.symbolic.nodes import DOUBLET, IMPULSE, KICK, ZERO, Node, substitute, variable, walk


@cached_by_shape(20_000)
def linear_split(shape: Node, columns: int) -> tuple[tuple[Node | None, ...], Node]:
    """Each column's fixed coefficient, or None where it is not linear; and the rest."""
    slopes = tuple(linear_coefficient(shape, variable(column)) for column in range(columns))
    zeros = {variable(column): ZERO for column, slope in enumerate(slopes) if slope is not None}
    return slopes, substitute(shape, zeros)


def split(group: Batch) -> tuple[tuple[Node | None, ...], Node]:
    return linear_split(group.template, len(group.columns))


def nonlinear_slots(groups: list[Batch]) -> Indices:
    """Those by which a slope depends on the slot itself."""
    return joined(
        [group.slots[:, k] for group in groups for k in group.columns if _bends(group.template, k)]
    )


@cached_by_shape(20_000)
def _bends(shape: Node, column: int) -> bool:
    return variable(column) in walk(partial(shape, variable(column)))


def differentiated(group: Batch) -> list[Batch]:
    """The time derivative of the terms. The slot after a variable's holds its derivative."""
    if is_impulse(group.template):
        return [replace(group, template=substitute(group.template, {IMPULSE: DOUBLET}))]
    wide = replace(group, slots=np.hstack([group.slots, group.slots + 1]))
    shape = substitute(group.template, {KICK: ZERO})
    try:
        shapes = time_derivative(shape, len(group.columns)), impulse_of(shape)
    except NotDifferentiable as error:
        raise NotDifferentiable(error.args[0], group.origins) from None
    return [wide.with_template(each) for each in shapes if each is not ZERO]


def scaled(group: Batch, shape: Node, factors: Indices, rows: Indices) -> Batch:
    """Terms `p[factor] * shape` over the group's columns, in other rows."""
    group, factor = replace(group, rows=rows).add_parameter(factors)
    return group.with_template(factor * shape)
