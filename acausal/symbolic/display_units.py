"""The way back from SI: units in which a value may be shown."""

from __future__ import annotations

import functools

from acausal.errors import ModelError
from acausal.symbolic.dimensions import coherent_dimension
from acausal.symbolic.spellings import standard_spelling
from acausal.symbolic.units import array_to_si, check_fit, dimension_of, si_unit


def display_conversion(shown: str, unit: str | None) -> tuple[float, float]:
    """The size and the zero of the unit `shown`, for values that are in the SI `unit`."""
    zero, one = array_to_si([0.0, 1.0], shown)[0].tolist()
    if unit is not None:
        spelling = standard_spelling(shown)
        if dimension_of(spelling) != dimension_of(unit):
            raise ModelError(f"It is in {unit}, which has another dimension")
        try:
            check_fit(spelling, unit)
        except ModelError:
            raise ModelError(f"It is in {unit}, and cycles and radians differ by 2π") from None
    return one - zero, zero


@functools.cache
def is_same_kind(shown: str, unit: str) -> bool:
    """Stricter than dimensions: an angle is no share, a torque no energy, and rad/s is not Hz."""
    try:
        return bool(unit) and _kind(shown) == _kind(unit)
    except ModelError:  # a file may name a unit that nobody knows
        return False


def is_temperature(unit: str | None) -> bool:
    return unit is not None and dimension_of(unit) == coherent_dimension("K")


def _kind(unit: str) -> tuple[object, ...]:
    spelling, is_torque = standard_spelling(unit), array_to_si([], unit)[1] == "N*m"
    return dimension_of(spelling), "rad" in si_unit(spelling), "Hz" in spelling, is_torque
