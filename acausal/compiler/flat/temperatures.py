"""Tells temperatures from differences of temperature, which are both in K.

If the zero of the scale moved by 1, a temperature would shift by 1 and a difference by 0. Across
variables in K shift by 1, and equations that only add and subtract temperatures pass shifts on.
"""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from acausal.compiler.flat.batches import Batch
from acausal.compiler.flat.flat_model import FlatModel
from acausal.core.arrays import Floats, Mask, joined
from acausal.core.units.display import LOWEST_USUAL, is_temperature
from acausal.ir.names import ORDERS, Member
from acausal.symbolic import nodes
from acausal.symbolic.calculus import find_linear_coefficient
from acausal.tables.parameter_array import ParameterArray

_MAX_CHAIN = 100  # equations


class Temperatures:
    def __init__(self, flat: FlatModel, p: ParameterArray) -> None:
        self._flat, self._p = flat, p
        units = flat.names.collect_attribute("unit", object)
        kelvins = [unit for unit in set(units) if is_temperature(unit)]
        self._may_be_kelvin = np.isin(units, np.array([*kelvins, None]))  # as in a block
        self._parameter_shifts = self._compute_parameter_shifts()
        is_at_port = np.isin(units, kelvins) & (
            flat.names.collect_attribute("role", object) == "across"
        )
        is_declared = flat.names.collect_attribute("is_difference", bool)
        self._shifts = self._propagate(np.select([is_at_port, is_declared], [1.0, 0.0], np.nan))

    def is_difference(self, member: Member) -> bool | None:
        """Return whether a quantity is a difference, or None if the equations do not show it."""
        if member.variable is None:
            shift = self._parameter_shifts[member.parameter]
        else:
            shift = self._shifts[member.variable]
        return {0.0: True, 1.0: False}.get(round(float(shift), 9))

    def _compute_parameter_shifts(self) -> Floats:
        names, p = self._flat.names, self._p
        shifts: Floats = _guess_shift(p.numbers)
        for index, own in enumerate(names.declarations):
            bases = names.parameter_base[names.declarations_of == index]
            for offset, info in enumerate(own.parameters):
                may_move = (
                    info.unit is None or is_temperature(info.unit)
                ) and not info.is_difference
                shift = np.where(p[bases + offset] > LOWEST_USUAL, 1, np.nan) if may_move else 0
                shifts[bases + offset] = shift
        return shifts

    def _propagate(self, shifts: Floats) -> Floats:
        matrix, offsets = self._build_sums()
        is_entry = abs(matrix).sign()
        for _ in range(_MAX_CHAIN):
            is_open = np.isnan(shifts)
            rows = np.flatnonzero((is_entry @ is_open == 1) & np.isfinite(offsets))
            if len(rows) == 0:
                break
            solved = (is_entry @ (is_open * np.arange(len(shifts))))[rows].astype(int)
            known = matrix @ np.nan_to_num(shifts) + offsets
            shifts[solved] = -known[rows] / (matrix @ is_open)[rows]
        return shifts

    def _build_sums(self) -> tuple[csr_array, Floats]:
        """Return the equations as a matrix and offsets. One that is no sum has a NaN offset."""
        flat, offsets = self._flat, np.zeros(self._flat.row_count)
        rows, columns, entries = [], [], []
        for batch in flat.batches:
            coefficients = [
                find_linear_coefficient(batch.template, nodes.variable(k)) for k in batch.columns
            ]
            fits = self._find_temperature_terms(batch) & (None not in coefficients)
            offsets[batch.rows[~fits]] = np.nan
            if len(own := batch.take(fits)):
                np.add.at(offsets, own.rows, self._compute_offsets(own))
                rows += [own.rows] * len(coefficients)
                columns += list(own.slots.T // ORDERS)
                entries += [
                    own.evaluate(coefficient, self._p)
                    for coefficient in coefficients
                    if coefficient
                ]
        places, size = (joined(rows), joined(columns)), (flat.row_count, flat.variable_count)
        return csr_array((joined(entries, np.float64), places), shape=size), offsets

    def _find_temperature_terms(self, batch: Batch) -> Mask:
        is_plain = not batch.template.reads & ~(nodes.VARIABLES | nodes.PARAMETERS)
        variables, orders = np.divmod(batch.slots, ORDERS)
        return np.asarray((self._may_be_kelvin[variables] & (orders == 0)).all(axis=1) & is_plain)

    def _compute_offsets(self, batch: Batch) -> Floats:
        """Return how far the constant part of each term would shift."""
        zeros = {nodes.variable(k): nodes.ZERO for k in batch.columns}
        fixed = nodes.substitute(batch.template, zeros)
        numbers = [node for node in nodes.walk(fixed) if node.op == "constant"]
        shifted = {n: nodes.constant(n.value + _guess_shift(n.value)) for n in numbers}
        p = self._p.with_numbers(self._p.numbers + self._parameter_shifts)
        moved = batch.evaluate(nodes.substitute(fixed, shifted), p)
        return moved - batch.evaluate(fixed, self._p)


def _guess_shift(value: Any) -> Any:
    return np.sign(value) * (abs(value) > LOWEST_USUAL)
