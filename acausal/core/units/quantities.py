"""Converts quantities to SI. Every conversion goes through `read_unit` and then `conversion`.

Pint gives the sizes of the symbols that are not SI, and is imported only for them.
"""

import contextlib
import functools
import math
import numbers
import re
from typing import Any, NamedTuple

from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError
from acausal.core.units.dimensions import (
    BASE_UNITS,
    Dimension,
    Exponent,
    coherent_dimension,
    exact,
    product,
    unit_text,
)
from acausal.core.units.spellings import UNSTATED_REV, Factor, split_unit, standard_spelling

_NUMBER_AND_UNIT = re.compile(
    r"([-+−]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|nan\b|inf\b))\s*(?:\*\s*)?(.*)", re.DOTALL
)
_PINT_DIMENSIONS = "mass length time current temperature substance luminosity"
_BASE_UNIT_OF = dict(zip(_PINT_DIMENSIONS.split(), BASE_UNITS, strict=True))
_NOT_PEAK = re.compile(r"(?i)[VA][ _(]*(rms|eff|ac|p-?p)\b")
_TURNS = "rev", "turn", UNSTATED_REV
_TIMES = "s", "min", "h", "day"
_FORCES = "N", "lbf", "ozf", "kip", "kgf", "gf"
_VOLT, _JOULE = coherent_dimension("V"), coherent_dimension("J")


class Unit(NamedTuple):
    """The meaning of a unit. An SI value is `size` times the written value, plus `zero`."""

    size: float
    """Here a revolution counts as 1. `conversion` decides whether it is 2π instead."""
    zero: float
    dimension: Dimension
    angles: Exponent = 0
    """The power of radians, degrees and the like."""
    turns: Exponent = 0
    """The power of revolutions."""
    symbols: frozenset[str] = frozenset()

    @property
    def is_doubtful(self) -> bool:
        """True if the turns may be no angle: `1/min` may be a rate, and `turns` a winding's."""
        is_winding = "turn" in self.symbols and self.symbols.isdisjoint(_TIMES)
        return bool(self.turns) and (UNSTATED_REV in self.symbols or is_winding)

    @property
    def radians(self) -> Exponent:
        """The power of radians in the SI unit of a quantity that is declared in this unit."""
        return self.angles + (0 if self.is_doubtful else self.turns)

    @property
    def has_torque(self) -> bool:
        return not self.symbols.isdisjoint(_FORCES) and _has_energy(self.dimension)


class ImpliedUnit(str):
    """A unit that was derived from equations. Its dimension is right, but it omits radians."""

    __slots__ = ()


class Origin(NamedTuple):
    """The unit in which data were written. They became SI before their use was known."""

    unit: str = ""
    unread: str = ""
    """The message to show if the unit is unknown, so that the data are not in SI."""
    is_share: bool = False
    """True if the unknown unit looks like %, so that the data are not plain numbers either."""


@functools.lru_cache(maxsize=4_000)
def read_unit(text: str) -> Unit:
    """Return the meaning of a unit in any of its spellings, or raise a `ModelError`.

    °C and °F have a zero only where they stand alone. In a product they are differences.
    """
    spelling = split_unit(text)
    size, zero, decades, magnitude = spelling.number, 0.0, 0.0, 0.0
    dimension: Dimension = {}
    angles: Exponent = 0
    for symbol, power, prefix in spelling.factors:
        if (own := _read_symbol(symbol)) is None:
            raise ModelError(f"{text!r} is not a known unit")
        magnitude += (abs(math.log10(abs(own.size))) + abs(prefix)) * abs(float(power))
        if magnitude > 250:
            raise ModelError(f"the unit {text} is too large or too small for a number")
        size *= own.size ** float(power) if power > 0 else 1 / own.size ** float(-power)
        decades += (prefix - 3 * (symbol == "g")) * power
        dimension, angles = product(dimension, own.dimension, power), angles + own.angles * power
        zero = own.zero if len(spelling.factors) == 1 and power == 1 else 0.0
    size *= float(f"1e{decades:.0f}") if decades % 1 == 0 else 10.0**decades
    factors = [*spelling.factors, *_find_unstated_revs(spelling.factors, dimension)]
    symbols = frozenset(each.symbol for each in factors)
    turns = sum(each.power for each in factors if each.symbol in _TURNS)
    if "turn" in symbols and "A" in dimension and symbols.isdisjoint(_TIMES):
        turns = 0  # those of a winding, as in ampere-turns and nH/turn²
    return Unit(size, zero, dimension, angles, turns, symbols)


def _find_unstated_revs(factors: tuple[Factor, ...], dimension: Dimension) -> list[Factor]:
    """Return the revolutions that data sheets leave out of `1/min`, `min⁻¹/V` and `mV·min`."""
    minutes = sum(each.power for each in factors if each.symbol == "min")
    others = [each for each in factors if each.symbol != "min"]
    if not minutes or any(each.symbol in (*_TURNS, "rad", "deg", "count") for each in others):
        return []
    if minutes < 0 and all(each.power < 0 for each in others):
        return [Factor(UNSTATED_REV)]
    is_per_speed = minutes > 0 and product(dimension, {"s": minutes}, -1) in (_VOLT, _JOULE)
    return [Factor(UNSTATED_REV, -minutes)] if is_per_speed else []


@functools.lru_cache(maxsize=1_000)
def _read_symbol(symbol: str) -> Unit | None:
    """Return the meaning of a symbol, or None if it is no unit. Grams count as kilograms here."""
    if symbol in (*_TURNS, "count"):
        return Unit(1.0, 0.0, {})
    if (dimension := coherent_dimension("kg" if symbol == "g" else symbol)) is not None:
        return Unit(1.0, 0.0, dimension, int(symbol == "rad"))
    if not _is_pint_name(symbol):
        return None
    registry = _load_registry()
    zero, one = registry.Quantity(0.0, symbol), registry.Quantity(1.0, symbol)
    powers = {key.strip("[]"): exact(power) for key, power in one.dimensionality.items()}
    step = (one - zero).to_base_units()
    return Unit(
        float(step.magnitude),
        float(zero.to_base_units().magnitude),
        {_BASE_UNIT_OF.get(key, key): power for key, power in powers.items()},
        int(dict(step.unit_items()).get("radian") == 1),
    )


def _is_pint_name(word: str) -> bool:
    """Return whether pint's reading of a word is sensible. It takes `cfm` for centifermi."""
    if word in ("c", "e", "k", "u", "G", "R", "U"):
        return False
    if word in ("mmHg", "cmHg", "mmH2O", "cmH2O", "cP", "cSt"):
        return True
    return any(
        word.removesuffix("s") == prefix + name
        or not (prefix or (word.endswith("s") and len(word) < 5))
        for prefix, name, _ in _load_registry().parse_unit_name(word)
    )


@functools.cache
def _load_registry() -> Any:
    import pint

    return pint.UnitRegistry()


@functools.lru_cache(maxsize=4_000, typed=True)
def conversion(given: str, unit: str | None, is_difference: bool = False) -> tuple[float, float]:
    """Return the size and the zero of the unit `given`, for a quantity declared in `unit`.

    The declaration decides what the text leaves open: whether °C is a difference, and whether a
    revolution is 2π radians or counts as 1. Without one, a revolution is an angle.
    """
    own = read_unit(given)
    # `oz*in` and `lb*ft` are torques, but they are masses times a length in an unbalance.
    masses = re.sub(r"\boz\b", "ounce", re.sub(r"\blb\b", "pound", given))
    if unit and own.dimension != read_unit(unit).dimension and masses != given:
        with contextlib.suppress(ModelError):
            return conversion(masses, unit, is_difference)
    if given == "pH" and unit is None:
        raise ModelError("pH may be an acidity, which is a plain number; else write 'picohenry'")
    is_angle = unit is None or _are_turns_angles(given, unit)
    size = own.size * math.tau ** float(own.turns) if is_angle else own.size
    return size, 0.0 if is_difference else own.zero


def _are_turns_angles(given: str, unit: str) -> bool:
    """Return whether the revolutions in `given` are angles. Raise if it does not fit `unit`."""
    own, wanted = read_unit(given), read_unit(unit)
    if own.dimension != wanted.dimension:
        raise ModelError(f"the unit {given} does not fit; give a value in {unit}")
    is_matched = own.angles + own.turns == wanted.radians
    if "Hz" in wanted.symbols:
        is_clash = bool(own.radians)
    elif "Hz" in own.symbols:
        is_clash = not is_matched or (wanted.has_torque and not own.radians)
    else:
        counts_events = not own.symbols.isdisjoint(("count", "min", "h", "day"))
        is_clash = counts_events and bool(wanted.radians) and not is_matched
    if is_clash:
        raise ModelError(
            f"the unit {given} does not fit {unit}: cycles and radians differ by a factor of 2π; "
            f"give a value in {unit}"
        )
    if not own.turns or is_matched:
        return True
    is_speed, is_implied = not own.symbols.isdisjoint(_TIMES), isinstance(unit, ImpliedUnit)
    if own.angles == wanted.radians:
        # Torque times speed is a power only in rad/s, so a motor's N*m/A is V*s/rad.
        if is_speed and (_has_energy(own.dimension) or (is_implied and not own.is_doubtful)):
            return True
        if not is_implied and (own.is_doubtful if is_speed else not own.has_torque):
            return False
    raise ModelError(
        f"the unit {given} has revolutions, and {unit} does not say whether one is 1 or 2π; "
        f"give a value in {unit}, or declare the quantity in {_write_si_unit(given)}"
    )


def _has_energy(dimension: Dimension) -> bool:
    """Return whether mass and length occur only as in a joule, as they do in N*m/A and in V."""
    return dimension.get("m") == 2 * dimension.get("kg", 0)


def find_reconversion(
    given: str, unit: str | None, is_difference: bool
) -> tuple[float, float] | None:
    """Return the conversion for this declaration, or None if it fails or is the default one."""
    try:
        found = conversion(given, unit, is_difference)
    except ModelError:
        return None
    return None if found == conversion(given, None) else found


def check_fit(given: str, unit: str | None, is_difference: bool = False) -> None:
    """Raise a ModelError if the default conversion from `given` is wrong for this declaration."""
    zero = conversion(given, None)[1]
    if unit and not _are_turns_angles(given, unit):
        raise ModelError(
            f"the revolutions in {given} were taken for 2π radians, but in {unit} they count "
            "as 1; write the unit without them, and 1/min as count/min"
        )
    if is_difference and zero:
        scale = standard_spelling(given)
        remedy = f"delta_{scale}" if scale in ("degC", "degF") else "K"
        raise ModelError(
            f"{given} was taken for a temperature, but a difference is needed; write {remedy!r}"
        )


def check_origin(origin: Origin, unit: str | None, is_difference: bool = False) -> None:
    """Raise a ModelError if data of this origin do not suit a quantity declared in `unit`."""
    if origin.unread and (has_dimension(unit) or (unit and origin.is_share)):
        raise ModelError(origin.unread)
    if origin.unit and unit:
        check_fit(origin.unit, unit, is_difference)


def has_dimension(unit: str | None) -> bool:
    """Return whether a quantity in this unit is more than a plain number. An angle counts."""
    return bool(unit and (read_unit(unit).dimension or read_unit(unit).radians))


def check_is_plain(given: str) -> None:
    """Raise a ModelError if this unit is ambiguous without a declared unit to compare it with."""
    if read_unit(given).is_doubtful:
        raise ModelError(
            f"{given} may be an angle, with 2π to a turn, or a count, and no declared unit says "
            "which; write rev or rpm for an angle, and count or count/min for a count"
        )


def check_amplitude(name: str, value: object) -> None:
    """Raise a ModelError if an amplitude is given as an rms or a peak-to-peak value."""
    if name.endswith("amplitude") and _NOT_PEAK.search(given := unit_of(value) or ""):
        raise ModelError(f"an amplitude is a peak value, which {given} is not; give the peak")


def to_si(value: object, unit: str | None, is_difference: bool = False) -> float:
    """Return a number, a text such as `"1 mH"` or a pint quantity as an SI number in `unit`."""
    if type(value) is float:
        return value
    if unit is None and (given := split_quantity(value)[1]):
        check_is_plain(given)
    return to_si_unchecked(value, unit, is_difference)


def to_si_unchecked(value: object, unit: str | None, is_difference: bool = False) -> float:
    """Return the value in SI like `to_si`, but leave it to the caller to check a missing `unit`."""
    magnitude, given = split_quantity(value)
    if given is None:
        return magnitude
    size, zero = conversion(given, unit, is_difference)
    return magnitude * size + zero


def array_to_si(values: Any, unit: str) -> tuple[Floats, str]:
    """Return values that are in `unit` as SI numbers, and their SI unit."""
    size, zero = conversion(unit, None)
    converted = floats(values) if (size, zero) == (1, 0) else floats(floats(values) * size + zero)
    return converted, _write_si_unit(unit)


def split_quantity(value: Any) -> tuple[float, str | None]:
    """Return the number as it is written, and the text of its unit if it has one."""
    if isinstance(value, str):
        return _split_text(value)
    if is_quantity(value):
        return split_quantity(value.magnitude)[0], unit_of(value)
    is_scalar_array = getattr(value, "shape", None) == () and value.dtype.kind in "biuf"
    if isinstance(value, numbers.Real) or is_scalar_array:
        return float(value), None
    shown = repr(value) if len(repr(value)) <= 40 else f"a {type(value).__name__}"
    raise ModelError(f"{shown} is not a number or a quantity such as '1.5 mH'")


@functools.lru_cache(maxsize=1_000)
def _split_text(text: str) -> tuple[float, str | None]:
    parts = _NUMBER_AND_UNIT.fullmatch(text.strip())
    if parts is None or re.match(r"[,.]|(?!1 ?/)\d", parts[2]):
        raise ModelError(f"{text!r} is not a number with a unit, such as '1.5 mH'")
    return float(parts[1].replace("−", "-")), parts[2] or None


def is_quantity(value: object) -> bool:
    """Return whether the value is a pint quantity, of any registry."""
    return hasattr(type(value), "magnitude") and hasattr(type(value), "to_base_units")


def unit_of(value: Any) -> str | None:
    """Return the unit of a text such as `"1 mH"` or of a pint quantity. A number has none."""
    if isinstance(value, str) and (parts := _NUMBER_AND_UNIT.fullmatch(value.strip())):
        return parts[2] or None
    return format(value.units, "D") if is_quantity(value) else None


@functools.lru_cache(maxsize=4_000, typed=True)
def si_unit(unit: str) -> str:
    """Return a declared unit itself if it is coherent SI, or else the SI unit of its dimension."""
    if coherent_dimension(unit) is not None:
        return unit
    own = read_unit(unit)
    if abs(own.size - 1) < 1e-12 and not own.zero and own.radians == own.angles:
        return unit
    return unit_text(own.dimension) if own.is_doubtful else _write_si_unit(unit)


@functools.lru_cache(maxsize=4_000)
def dimension_of(unit: str | None) -> Dimension | None:
    """Return the dimension, or None if there is no unit or SI cannot express it."""
    if unit is None:
        return None
    if (dimension := coherent_dimension(unit)) is not None:
        return dimension
    dimension = read_unit(unit).dimension
    return dimension if dimension.keys() <= set(BASE_UNITS) else None


@functools.lru_cache(maxsize=4_000)
def _write_si_unit(unit: str) -> str:
    """Return the SI unit. It keeps Hz apart from rad/s, and N*m from J."""
    own = read_unit(unit)
    in_kelvin = re.sub(r"\bdegC\b", "K", standard_spelling(unit))
    for text in (unit, in_kelvin):
        if text and coherent_dimension(text) is not None:
            return text
    if dimension_of(unit) is None:
        return unit
    text, radians = unit_text(own.dimension), own.angles + own.turns
    text = "N*m" if text == "J" and own.has_torque else text
    if not radians:
        return "Hz" if text == "1/s" and own.symbols & {"Hz", "count"} else text
    angle = "rad" if abs(radians) == 1 else f"rad^{abs(float(radians)):g}"
    if radians < 0:
        return f"{text}/{angle}"
    if (inverse := unit_text(product({}, own.dimension, -1))).isalpha():
        return f"{angle}/{inverse}"
    return angle + text[1:] if text.startswith("1") else f"{angle}*{text}"
