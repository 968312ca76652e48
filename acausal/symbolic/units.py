"""Quantities with units, converted to SI numbers. Pint is imported only when it is needed."""

from __future__ import annotations

import functools
import numbers
import re
from typing import Any

from acausal.arrays import Floats, floats
from acausal.errors import ModelError
from acausal.symbolic.dimensions import BASE_UNITS, Dimension, coherent_dimension, exact, unit_text
from acausal.symbolic.spellings import standard_spelling

_NUMBER_AND_UNIT = re.compile(
    r"\s*([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan\b|inf\b))\s*\*?\s*(.*?)\s*", re.DOTALL
)
_PINT_DIMENSIONS = "mass length time current temperature substance luminosity"
_BASE_UNIT_OF = dict(zip(_PINT_DIMENSIONS.split(), BASE_UNITS, strict=True))


def is_quantity(value: object) -> bool:
    """Whether it is a pint quantity, of any registry."""
    return hasattr(type(value), "magnitude") and hasattr(type(value), "to_base_units")


class Measured(float):
    """An SI number that remembers the unit in which it was given."""

    unit: str
    has_offset: bool


def measured(value: object, unit: str | None, is_difference: bool = False) -> float:
    """As `to_si`. It keeps its unit for later checks if it has none to fit, or has an offset."""
    number = to_si(value, unit, is_difference)
    if unit in (None, "K") and (given := unit_of(value)):
        number = Measured(number)
        number.unit, number.has_offset = (
            given,
            not is_difference and _conversion(given, unit)[1] != 0,
        )
    return number


def to_si(value: object, unit: str | None, is_difference: bool = False) -> float:
    """A number, a string such as `"1 mH"` or a pint quantity, as an SI number that fits `unit`.

    As a difference, 5 degC is 5 K.
    """
    if is_difference and (given := unit_of(value)):
        return to_si(value, unit) - to_si(f"0 {given}", unit)
    if isinstance(value, str):
        return _text_to_si(value, unit)
    magnitude: Any = value
    if is_quantity(value):
        return _convert(to_si(magnitude.magnitude, None), format(magnitude.units, "D"), unit)
    if isinstance(value, numbers.Real) or (
        getattr(value, "shape", None) == () and magnitude.dtype.kind in "biuf"
    ):
        return float(magnitude)
    raise ModelError(f"{_brief(value)} is not a number or a quantity such as '1.5 mH'")


@functools.cache
def si_unit(unit: str) -> str:
    """The declared unit itself if it is coherent SI, or else the SI unit of its dimension."""
    if coherent_dimension(unit) is not None:
        return unit
    one = _registry().Quantity(1.0, _parse(unit)).to_base_units()
    return unit if abs(one.magnitude - 1) < 1e-12 else format(one.units, "~C") or "1"


@functools.cache
def dimension_of(unit: str | None) -> Dimension | None:
    """None without a unit, or for one that SI cannot express."""
    if unit is None or (dimension := coherent_dimension(unit)) is not None:
        return None if unit is None else dimension
    powers = {key.strip("[]"): power for key, power in _parse(unit).dimensionality.items()}
    if not powers.keys() <= _BASE_UNIT_OF.keys():
        return None
    return {_BASE_UNIT_OF[key]: exact(power) for key, power in powers.items()}


def unit_of(value: Any) -> str | None:
    """The unit of a text such as `"1 mH"` or of a pint quantity. A plain number has none."""
    if isinstance(value, str) and (parts := _NUMBER_AND_UNIT.fullmatch(value)):
        return parts[2] or None
    return format(value.units, "D") if is_quantity(value) else None


@functools.lru_cache(maxsize=1_000)
def _text_to_si(text: str, unit: str | None) -> float:
    parts = _NUMBER_AND_UNIT.fullmatch(text)
    if parts is None or re.match(r"[,.]|\d(?!/)", parts[2]):
        raise ModelError(f"{text!r} is not a number with a unit, such as '1.5 mH'")
    return _convert(float(parts[1]), parts[2], unit) if parts[2] else float(parts[1])


def check_fit(given: str, unit: str | None) -> None:
    """Raises a `ModelError` unless a value in the one unit can stand for one in the other."""
    _conversion(given, unit)


def _convert(magnitude: float, given: str, unit: str | None) -> float:
    scale, offset = _conversion(given, unit)
    return magnitude * scale + offset


@functools.cache
def _conversion(given: str, unit: str | None) -> tuple[float, float]:
    if unit in (None, given) and coherent_dimension(given) is not None:
        return 1.0, 0.0
    registry, parsed = _registry(), _parse(given)
    if unit is not None:
        wanted = _parse(unit)
        if parsed.dimensionality != wanted.dimensionality:
            raise ModelError(f"the unit {given} does not fit; give a value in {unit}")
        if (_counts_cycles(parsed) and _is_angular(wanted)) or (
            _is_angular(parsed) and _is_hertz(wanted)
        ):
            raise ModelError(
                f"the unit {given} does not fit {unit}: cycles and radians differ by a factor "
                f"of 2π; give a value in {unit}"
            )
    zero, one = registry.Quantity(0.0, parsed), registry.Quantity(1.0, parsed)
    if any(name.startswith(("decibel", "neper")) for name, _ in one.unit_items()):
        raise ModelError(f"the unit {given} is logarithmic; give the plain value")
    return float((one - zero).to_base_units().magnitude), float(zero.to_base_units().magnitude)


def _is_hertz(unit: Any) -> bool:
    return "hertz" in format(unit, "D")


def _counts_cycles(unit: Any) -> bool:
    """Data sheets write 1/min for revolutions, whereas 1/s may well be an angular rate."""
    return _is_hertz(unit) or format(unit, "D") == "1 / minute"


def _is_angular(unit: Any) -> bool:
    return "radian" in format(_registry().get_root_units(unit)[1], "D")


def _parse(unit: str) -> Any:
    text = re.sub(r"(Ohm|Ω)s?\b", "ohm", unit)
    try:
        return _registry().parse_units("1" + text if text.startswith("/") else text)
    except Exception as error:  # pint's parser raises many kinds
        raise ModelError(f"{unit!r} is not a known unit") from error


@functools.cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


def _brief(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 40 else f"a {type(value).__name__}"


def array_to_si(values: Any, unit: str) -> tuple[Floats, str]:
    """Values in a unit as people spell it (`"deg C"`, `"Nm"`), as SI numbers and their SI unit."""
    spelling = standard_spelling(unit)
    if coherent_dimension(spelling) is not None:
        return floats(values), spelling
    try:
        _parse(spelling)
    except ModelError:
        raise ModelError(f"{unit!r} is not a known unit") from None
    scale, offset = _conversion(spelling, None)
    return floats(floats(values) * scale + offset), _readable_si_unit(spelling)


@functools.cache
def _readable_si_unit(unit: str) -> str:
    """Keeps apart what dimensions do not: Hz from rad/s, and N*m from J."""
    dimension, parsed = dimension_of(unit), _parse(unit)
    if dimension is None:
        return si_unit(unit)
    text = unit_text(dimension)
    if text == "1/s" and _is_hertz(parsed):
        return "Hz"
    if text == "J" and re.search("newton|force", format(parsed, "D")):
        return "N*m"
    root = _registry().Quantity(1.0, parsed).to_root_units()
    if dict(root.unit_items()).get("radian") == 1 and text.startswith("1"):
        return "rad" + text[1:]
    return text
