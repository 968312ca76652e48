"""Parameter values: given numbers, and bindings that compute one parameter from others."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from acausal.compiler.flat.groups import Group
from acausal.core.arrays import Floats, Indices, mask_of
from acausal.core.errors import ModelError, listing
from acausal.core.units.quantities import check_origin, dimension_of
from acausal.ir.names import Names, ParameterInfo
from acausal.symbolic.external import fault_in
from acausal.tables.piecewise import Piecewise, is_handle, table_of

# Every parameter table begins with these three constants.
ZERO_SLOT, ONE_SLOT, MINUS_ONE_SLOT = 0, 1, 2
RESERVED_VALUES = (0.0, 1.0, -1.0)


@dataclass(frozen=True)
class Parameters:
    given: Floats
    """NaN where there is no value yet."""
    bindings: list[Group]
    """Each term's row is the parameter that it computes."""
    named: Indices
    """The parameters that have a path. The others are constants and start values."""
    low: Floats
    high: Floats
    tables: tuple[Piecewise, ...] = ()
    """Those whose handles are given."""

    def values(
        self, overrides: Mapping[int, float], names: Names, check: Callable[[Floats], None]
    ) -> Floats:
        """An override cuts that parameter's binding. `check` comes before the check of ranges."""
        values = self.given.copy()
        values[list(overrides)] = list(overrides.values())
        cut = mask_of(len(values), list(overrides))
        waiting = [group.take(~cut[group.rows]) for group in self.bindings]
        pending = mask_of(len(values), [])
        for group in waiting:
            pending[group.rows] = True
        self._check_given(self.named[np.isnan(values[self.named]) & ~pending[self.named]], names)
        while waiting := [group for group in waiting if len(group)]:
            before = pending.sum()
            for index, group in enumerate(waiting):
                is_ready = ~pending[group.parameters].any(axis=1)
                ready, waiting[index] = group.take(is_ready), group.take(~is_ready)
                values[ready.rows] = ready.evaluate(ready.shape, values)
                pending[ready.rows] = False
            if pending.sum() == before:
                circle = self.named[pending[self.named]]
                raise ModelError(
                    f"These parameters are defined by each other: {_paths(circle, names)}. "
                    "Give one of them a number."
                )
        check(values)
        self._check_ranges(values[self.named], names)
        return values

    def _check_given(self, missing: Indices, names: Names) -> None:
        if len(missing) == 0:
            return
        part, info = names.parameter(missing[0])
        path, unit = names.path(part, info.name), f" in {info.unit}" if info.unit else ""
        remedy = ", or connect it to an output" if info.is_input else ""
        others = f" Also missing: {_paths(missing[1:], names)}." if len(missing) > 1 else ""
        raise ModelError(
            f"{path} has no value. Give {names.describe_part(part)} its "
            f"{'input' if info.is_input else 'parameter'} {info.name}{unit}{remedy}.{others}"
        )

    def _check_ranges(self, values: Floats, names: Names) -> None:
        lowest, highest = values.copy(), values.copy()
        for k in np.flatnonzero(is_handle(values)).tolist():
            facts = table_of(values[k]).facts
            lowest[k], highest[k] = facts.lowest, facts.highest
        wrong = np.flatnonzero(~((lowest >= self.low) & (highest <= self.high)))
        if len(wrong):
            part, info = names.parameter(self.named[wrong[0]])
            fault = fault_in(g.shape for g in self.bindings if self.named[wrong[0]] in g.rows)
            raise ModelError(
                f"{names.path(part, info.name)}, a parameter of {names.describe_part(part)}: "
                f"{fault or range_fault(values[wrong[0]], info)}."
            ) from (fault.error if fault else None)


def range_fault(value: float, info: ParameterInfo) -> str | None:
    """What is wrong with this value for this parameter, if anything."""
    if is_handle(value):
        return table_fault(table_of(value), info)
    unit = f" {info.unit}" if info.unit not in (None, "1") else ""
    if math.isnan(value):
        return "the value is NaN"
    if value < info.low:
        return f"{value:g}{unit} is below the minimum of {info.low:g}{unit}"
    if value > info.high:
        return f"{value:g}{unit} is above the maximum of {info.high:g}{unit}"
    return None


def table_fault(table: Piecewise, info: ParameterInfo) -> str | None:
    """The same for a table."""
    if misfit := table_unit_fault(table, info):
        return misfit
    fault = range_fault(table.facts.lowest, info) or range_fault(table.facts.highest, info)
    return fault and f"in the table, {fault}"


def table_unit_fault(table: Piecewise, info: ParameterInfo) -> str | None:
    """Return why the unit of a table's values does not suit this parameter, if it does not."""
    unit = table.facts.units[-1]
    if unit and info.unit and dimension_of(unit) != dimension_of(info.unit):
        return f"the table has values in {unit}, where {info.unit} is needed"
    try:
        for origin in table.facts.origins[-1:]:
            check_origin(origin, info.unit, info.is_difference)
    except ModelError as error:
        return f"in the table, {error}"
    return None


def _paths(parameters: Indices, names: Names) -> str:
    return listing([names.parameter_path(p) for p in parameters[:8]], total=len(parameters))
