"""Tells temperatures from differences of temperature, which are both in K.

If the zero of the scale moved, a temperature would move with it and a difference would not. Those
at ports move, and the equations that only add and subtract temperatures pass that on.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from acausal.compiler.flat.groups import ORDERS, Group
from acausal.compiler.flat.model import FlatModel
from acausal.core.arrays import Floats, Mask, joined
from acausal.core.units.display import LOWEST_USUAL, is_temperature
from acausal.ir.names import Member
from acausal.symbolic import nodes
from acausal.symbolic.calculus import linear_coefficient

_LONGEST_CHAIN = 100  # equations


class Temperatures:
    def __init__(self, flat: FlatModel, p: Floats) -> None:
        self._flat, self._p = flat, p
        units = flat.names.per_variable("unit", object)
        kelvins = [unit for unit in set(units) if is_temperature(unit)]
        self._may_be_kelvin = np.isin(units, np.array([*kelvins, None]))  # as in a block
        self._parameter_shifts = self._shifts_of_parameters()
        is_at_port = np.isin(units, kelvins) & (flat.names.per_variable("role", object) == "across")
        is_declared = flat.names.per_variable("is_difference", bool)
        self._shifts = self._spread(np.select([is_at_port, is_declared], [1.0, 0.0], np.nan))

    def is_difference(self, member: Member) -> bool | None:
        """None if the equations do not show it."""
        if member.variable is None:
            shift = self._parameter_shifts[member.parameter]
        else:
            shift = self._shifts[member.variable]
        return {0.0: True, 1.0: False}.get(round(float(shift), 9))

    def _shifts_of_parameters(self) -> Floats:
        names, p = self._flat.names, self._p
        shifts: Floats = _shift_of_number(p)
        for kind, layout in enumerate(names.layouts):
            bases = names.parameter_base[names.layout_of == kind]
            for offset, info in enumerate(layout.parameters):
                may_move = (
                    info.unit is None or is_temperature(info.unit)
                ) and not info.is_difference
                shift = np.where(p[bases + offset] > LOWEST_USUAL, 1, np.nan) if may_move else 0
                shifts[bases + offset] = shift
        return shifts

    def _spread(self, shifts: Floats) -> Floats:
        matrix, offsets = self._sums()
        is_entry = abs(matrix).sign()
        for _ in range(_LONGEST_CHAIN):
            is_open = np.isnan(shifts)
            rows = np.flatnonzero((is_entry @ is_open == 1) & np.isfinite(offsets))
            if len(rows) == 0:
                break
            solved = (is_entry @ (is_open * np.arange(len(shifts))))[rows].astype(int)
            known = matrix @ np.nan_to_num(shifts) + offsets
            shifts[solved] = -known[rows] / (matrix @ is_open)[rows]
        return shifts

    def _sums(self) -> tuple[csr_array, Floats]:
        """The rows as a matrix and offsets, which are NaN for those that are no such sums."""
        flat, offsets = self._flat, np.zeros(self._flat.row_count)
        rows, columns, entries = [], [], []
        for group in flat.groups:
            slopes = [linear_coefficient(group.shape, nodes.variable(k)) for k in group.columns]
            fits = self._fitting(group) & (None not in slopes)
            offsets[group.rows[~fits]] = np.nan
            if len(own := group.take(fits)):
                np.add.at(offsets, own.rows, self._offsets(own))
                rows += [own.rows] * len(slopes)
                columns += list(own.slots.T // ORDERS)
                entries += [own.evaluate(slope, self._p) for slope in slopes if slope]
        places, size = (joined(rows), joined(columns)), (flat.row_count, flat.variable_count)
        return csr_array((joined(entries, np.float64), places), shape=size), offsets

    def _fitting(self, group: Group) -> Mask:
        is_plain = not group.shape.reads & ~(nodes.VARIABLES | nodes.PARAMETERS)
        variables, orders = np.divmod(group.slots, ORDERS)
        return np.asarray((self._may_be_kelvin[variables] & (orders == 0)).all(axis=1) & is_plain)

    def _offsets(self, group: Group) -> Floats:
        """How far the part of each term that has no variable would move."""
        zeros = {nodes.variable(k): nodes.ZERO for k in group.columns}
        fixed = nodes.substitute(group.shape, zeros)
        numbers = [node for node in nodes.walk(fixed) if node.op == "constant"]
        shifted = {n: nodes.constant(n.value + _shift_of_number(n.value)) for n in numbers}
        moved = group.evaluate(nodes.substitute(fixed, shifted), self._p + self._parameter_shifts)
        return moved - group.evaluate(fixed, self._p)


def _shift_of_number(value: Any) -> Any:
    return np.sign(value) * (abs(value) > LOWEST_USUAL)
