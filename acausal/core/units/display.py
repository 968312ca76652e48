"""Converts from SI to the units in which a value may be shown."""

import math

from acausal.core.errors import ModelError
from acausal.core.units.dimensions import coherent_dimension
from acausal.core.units.quantities import array_to_si, conversion, dimension_of, read_unit

LOWEST_USUAL = 150.0
"""In K. A value above it is taken for a temperature. One below it may be a difference."""


def display_conversion(shown: str, unit: str | None) -> tuple[float, float]:
    """Return the size and the zero of the unit `shown`, for values that are in the SI `unit`."""
    if unit is None:
        return conversion(shown, None)
    if read_unit(shown).dimension != read_unit(unit).dimension:
        raise ModelError(f"It is in {unit}, which has another dimension")
    if not math.isclose(read_unit(unit).size, 1):
        raise ModelError(f"It is in {unit}, as written. Give its unit in ac.read(..., units=)")
    try:
        return conversion(shown, unit)
    except ModelError:
        raise ModelError(f"It is in {unit}, and cycles and radians differ by 2π") from None


def is_same_kind(shown: str, unit: str) -> bool:
    """Compare units more strictly than by dimension: rad is not %, N*m not J, and rad/s not Hz."""
    try:
        is_same = bool(unit) and _classify(shown) == _classify(unit)
        return is_same and conversion(unit, None) == (1, 0)
    except ModelError:  # a file may name a unit that nobody knows
        return False


def is_temperature(unit: str | None) -> bool:
    return unit is not None and dimension_of(unit) == coherent_dimension("K")


def _classify(unit: str) -> tuple[object, ...]:
    own, is_torque = read_unit(unit), array_to_si([], unit)[1] == "N*m"
    return own.dimension, bool(own.angles + own.turns), "Hz" in own.symbols, is_torque
