"""The way back from SI: units in which a value may be shown."""

from __future__ import annotations

import math

from acausal.core.errors import ModelError
from acausal.core.units.dimensions import coherent_dimension
from acausal.core.units.quantities import array_to_si, conversion, dimension_of, read_unit

LOWEST_USUAL = 150.0
"""In K. A given value above it is taken for a temperature, and one below it is in doubt."""


def display_conversion(shown: str, unit: str | None) -> tuple[float, float]:
    """Return the size and the zero of the unit `shown`, for values that are in the SI `unit`."""
    dimension = read_unit(shown).dimension
    if unit is not None and dimension != read_unit(unit).dimension:
        raise ModelError(f"It is in {unit}, which has another dimension")
    if unit is None:
        return conversion(shown, None)
    if not math.isclose(read_unit(unit).size, 1):
        raise ModelError(f"It is in {unit}, as written. Give its unit in ac.read(..., units=)")
    try:
        return conversion(shown, unit)
    except ModelError:
        raise ModelError(f"It is in {unit}, and cycles and radians differ by 2π") from None


def is_same_kind(shown: str, unit: str) -> bool:
    """Stricter than dimensions: an angle is no share, a torque no energy, and rad/s is not Hz."""
    try:
        return bool(unit) and _kind(shown) == _kind(unit) and conversion(unit, None) == (1, 0)
    except ModelError:  # a file may name a unit that nobody knows
        return False


def is_temperature(unit: str | None) -> bool:
    return unit is not None and dimension_of(unit) == coherent_dimension("K")


def _kind(unit: str) -> tuple[object, ...]:
    own, is_torque = read_unit(unit), array_to_si([], unit)[1] == "N*m"
    return own.dimension, bool(own.angles + own.turns), "Hz" in own.symbols, is_torque
