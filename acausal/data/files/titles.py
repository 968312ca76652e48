"""Column titles: which part is the name, which the unit, and what a doubtful unit means."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from acausal.errors import DataError
from acausal.symbolic.spellings import is_common_unit, standard_spelling

_SQUARE = re.compile(r"(.*?)([ _]*)\[([^\[\]]*)\]")
_ROUND = re.compile(r"(.*?)([ _]*)\(((?:[^()]|\([^()]*\))*)\)")
_SET_APART = re.compile(r"(.+?)(?: / |, | in )(.+)|(.+?) +(\S{2,}|%)")
_PROBE = re.compile(r"(v)[dbmpri]{0,2}|i[xbcedgs]?", re.IGNORECASE)
_TIME_NAME = re.compile(
    r"(elapsed|test|total|rel(ative)?|sim(ulation)?|run|date|mess)?"
    r"(time|zeit|temps|tiempo|tijd)(stamp|stempel|elapsed)?|date|datum|uhrzeit|elapsed|tout"
    r"|seconds?"
)
_SECONDS = re.compile("[pnum]?s|min|h|day")

_TIME = r"time|zeit|dur|elapsed|^t$"
_TEMPERATURE = r"temp|therm|^(?-i:[TΔd]?T)(?![a-z]{4})|^t([\W_\d]|$)|ambient|coolant|°"
_DIFFERENCE = r"delta|Δ|\brise|diff|^dT"
# What a symbol means depends on the quantity. The first match counts.
_BY_QUANTITY = {
    "c": [(r"charge(?!.*(rate|temp))|capa|^q|[._]q$", "C"), (_TEMPERATURE, "degC")],
    "f": [(r"capa|^c(?![a-z])|[._]c$", "F"), (_TEMPERATURE, "degF")],
    "g": [(r"acc|vib|shock|^[ag][ _]?[xyz]?$", "standard_gravity"), (r"mass|weigh|^m$", "g")],
    "s": [(_TIME, "s")],
    "ms": [(_TIME, "ms")],
    "h": [(_TIME, "h")],
    "m": [(r"^(time|zeit)$", "min")],
    "d": [(_TIME, "day")],
    "nm": [(r"tor|trq|moment|tau", "Nm")],
}
_AMBIGUOUS = {"C": "'degC' or 'C'", "F": "'degF' or 'F'", "g": "'g' or 'standard_gravity'"}
# Exports that change the case of a whole header spoil these.
_CASELESS = "V mV kV A mA Ah mAh W kW Wh kWh J kJ N kN kHz Pa kPa hPa MPa mbar K kg m mm cm km"
_CASELESS += " ms us m/s m/s^2 rad/s km/h L/min kg/s mOhm kOhm"
_RECASED = {unit.lower(): unit for unit in _CASELESS.split()}
_OPPOSITE = {"min": "max", "in": "out", "a": "b", "c": "b", "l": "r"}


def folded(name: str) -> str:
    """What is left of a name without its case, spaces and brackets."""
    return re.sub(r"[\s_()\[\]]", "", unicodedata.normalize("NFKC", name).casefold())


def is_time_name(name: str) -> bool:
    """A capital T is a temperature."""
    return name == "t" or bool(_TIME_NAME.fullmatch(re.sub(r"[-/.]", "", folded(name))))


def is_time_unit(unit: str) -> bool:
    return bool(_SECONDS.fullmatch(standard_spelling(unit)))


def unbracketed(cell: str) -> str:
    parts = re.fullmatch(r"\[(.*)\]|\((.*)\)|in (.+)", cell)
    return parts[parts.lastindex or 0].strip() if parts else cell


def split_titles(titles: Sequence[str]) -> list[tuple[str, str]]:
    """The name and the unit of each column. Some spellings are judged by their neighbours."""
    all_titles = {folded(title) for title in titles}
    stroked = [_split_at_stroke(title) for title in titles]
    strokes_are_units = any(unit and is_time_name(name) for name, unit in stroked)
    strokes_are_units |= all(unit for _, unit in stroked)
    parts = []
    for title, at_stroke in zip(titles, stroked, strict=True):
        name, unit = split_title(title)
        opposite = _OPPOSITE.get(unit.lower())
        if opposite and folded(name + opposite) in all_titles:  # T (in) beside T (out)
            name, unit = title, ""
        parts.append(at_stroke if strokes_are_units and not unit else (name, unit))
    return parts


def split_title(title: str) -> tuple[str, str]:
    if parts := _SQUARE.fullmatch(title) or _ROUND.fullmatch(title):
        name, gap, unit = parts[1], parts[2], parts[3].strip()
        if name and not gap and _is_probe(name, unit):
            return title, ""
        is_declared = title.endswith("]") and bool(gap) and (unit == "1" or not unit.isdigit())
        is_index = title.endswith("]") and not gap and unit in ("a", "c", "k", "n")
        if not is_index and (is_declared or unit == "-" or _is_unit_of(name, unit)):
            return name or title, unit
    elif parts := _SET_APART.fullmatch(title):
        name, unit = parts[1] or parts[3], parts[2] or parts[4]
        is_word = not parts[1] and unit.lower() in ("in", "min", "as", "arm", "arms", "rev", "day")
        is_amount = not parts[1] and re.search(r"(?<![^\W_])\d+$", name)  # Power at 25 °C
        if is_common_unit(unit) and not is_amount and (not is_word or is_time_name(name)):
            return name, unit
    elif (parts := re.fullmatch(r"(.+)_(\w+)", title)) and is_time_name(parts[1]):
        # A suffix is part of the name, but the time axis has to be in seconds.
        return title, parts[2] if is_time_unit(parts[2].lower()) else ""
    return title, ""


def meaning(name: str, unit: str) -> str:
    """The unit that a header's author meant, where the symbol alone does not say."""
    for quantity, meant in _BY_QUANTITY.get(unit.lower(), []):
        if re.search(quantity, name, re.IGNORECASE):
            unit = meant
            break
    else:
        if unit in _AMBIGUOUS:
            raise DataError(
                f"the unit {unit!r} of {name!r} is ambiguous; say in units= whether it is "
                f"{_AMBIGUOUS[unit]}"
            )
        unit = recased(name, unit)
    spelling = standard_spelling(unit)
    is_difference = spelling in ("degC", "degF") and re.search(_DIFFERENCE, name, re.IGNORECASE)
    return f"delta_{spelling}" if is_difference else unit


def recased(name: str, unit: str) -> str:
    """`ma`, and `MA` in a title of capitals, mean mA."""
    if re.fullmatch("[kKmM] [VAW]", unit):  # a prefix, split off like a word
        return _RECASED.get(unit.replace(" ", "").lower(), unit)
    is_shouted = len(name) > 2 and (name + unit).isupper()
    if is_shouted or not is_common_unit(unit):
        return _RECASED.get(unit.lower(), unit)
    return unit


def _is_unit_of(name: str, unit: str) -> bool:
    if unit in ("min", "in") and re.search(r"temp|volt|curr|press|flow|^[TPU]$", name, re.I):
        return False
    known = _BY_QUANTITY.get(unit.lower(), [])
    return is_common_unit(recased(name, unit)) or any(re.search(q, name, re.I) for q, _ in known)


def _is_probe(name: str, inside: str) -> bool:
    """SPICE's `V(in)` and `I(L)` name a node and a part, while `V(mV)` and `V(m/s)` have units."""
    probe = _PROBE.fullmatch(name)
    if not probe or not re.fullmatch(r"\w+", inside):
        return False
    return not re.fullmatch("[umk]?V|m?L" if probe[1] else "[pnumk]?A", standard_spelling(inside))


def _split_at_stroke(title: str) -> tuple[str, str]:
    name, _, unit = title.partition("/")
    return (name.strip(), unit.strip()) if name and is_common_unit(unit) else (title, "")
