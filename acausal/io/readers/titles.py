"""Reads the title of a column: splits it into name and unit, and decides what the unit means."""

import re
import unicodedata
from collections.abc import Sequence

from acausal.core.errors import DataError
from acausal.core.units.quantities import Origin, conversion
from acausal.core.units.spellings import explain_refusal, is_common_unit, standard_spelling

_SQUARE = re.compile(r"(.*?)([ _]*)\[([^\[\]]*)\]")
_ROUND = re.compile(r"(.*?)([ _]*)\(((?:[^()]|\([^()]*\))*)\)")
_SET_APART = re.compile(r"(.+?)(?: / |, | in )(.+)|(.+?) +(\S{2,}|%)")
# Before these words, "in" is the inch.
_PREPOSITION = re.compile(r"(?i)^in (?!H2O|Hg|W\.?[CGS]|lb|oz|s(ec)?\W*-|per |[/*])")
_TIME_NAME = re.compile(
    r"(elapsed|test|total|rel(ative)?|sim(ulation)?|run|date|mess)?"
    r"(time|zeit|temps|tiempo|tijd)(stamp|stempel|elapsed)?|date|datum|uhrzeit|elapsed|tout"
    r"|seconds?"
)
_OPPOSITE = {"min": "max", "in": "out", "a": "b", "c": "b", "l": "r"}

_TIME = r"time|zeit|dur|elapsed|delay|period|latency|^t$"
_TEMPERATURE = r"temp|therm|^(?-i:[TΔd]?T)(?![a-z]{4})|^t([\W_\d]|$)|ambient|coolant|°"
_TEMPERATURE += r"|bulb|\bdew|delta[ _]?t\b"
_ACCELERATION = r"acc(?!u)|vib|shock|^a[ _]?[xyz]$"
_CURRENT = r"curr|strom|^i(?![a-z]{4})"
_BY_QUANTITY = {
    "c": [(r"charge(?!.*(rate|temp))|capa|^q|[._]q$", "C"), (_TEMPERATURE, "degC")],
    "f": [(r"capa|^c(?![a-z])|[._]c$", "F"), (_TEMPERATURE, "degF")],
    "g": [(_ACCELERATION + "|^[ag][ _]?[xyz]?$", "standard_gravity"), (r"mass|weigh|^m$", "g")],
    "m": [(r"^(time|zeit)$", "min")],
    "d": [(_TIME, "day")],
    "mg": [(_ACCELERATION, "standard_gravity/1000")],
    "kn": [(r"^(wind |air |boat )?(speed|velocity)$|^wind$", "knot")],
    **{word: [(r"speed|veloc|wind", "m/s")] for word in ("ms-1", "ms^-1", "ms⁻¹")},
    **{word: [(_ACCELERATION, "m/s^2")] for word in ("ms-2", "ms^-2", "ms⁻²")},
    "ph": [(r"induct|indukt|^L(?![a-z]{3})", "picohenry")],
    "adc": [(_CURRENT, "A")],
    "v/ma": [("^control$", "")],  # BioLogic's set point is in either, by the step
    "c/w": [("", "K/W")],
    "c/s": [(_TEMPERATURE + "|dT/dt", "K/s")],
    "c/min": [(_TEMPERATURE + "|rate|ramp", "K/min")],
    **{word: [(r"(?<![a-z])tor|torq|trq|moment|tau", "Nm")] for word in ("nm", "n-m", "n.m")},
    **{symbol: [(_TIME, symbol)] for symbol in ("s", "ms", "us", "ns", "h")},
    **{word: [(r"temp|therm", "")] for word in ("°", "deg", "degree", "degrees")},
    "grad": [(r"temp|therm", ""), (r"winkel", "deg")],
}
"""For each ambiguous symbol in lower case: patterns of column names, and the meaning for each."""
_AMBIGUOUS = {"C": "'degC' or 'C'", "F": "'degF' or 'F'", "g": "'g' or 'standard_gravity'"}

# Some exports change the case of a whole header. These units get their case back.
_CASELESS = "V mV kV A mA Ah mAh W kW Wh kWh J kJ N kN kHz Pa kPa hPa MPa mbar K kg m mm cm km"
_CASELESS += " ms us msec usec m/s m/s^2 rad/s km/h L/min kg/s mOhm kOhm"
_RECASED = {unit.lower(): unit for unit in _CASELESS.split()}

_WORD = re.compile(r"Δ|[dD]T(?![A-Z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")
_DIFFERENCE = re.compile(
    r"(?<!high )\b(t|temp)?(rise|diff)( (temp\w*|t))?$|\brise (above|over|of|at|in)\b|^dtemp"
    r"|\b(δ|dt|delta ?(t|temp\w*)|(temp\w*)?differen(ce|z))\b|\bdelta$"
    r"|\b(drop|increase|error|deviation|spread|superheat|subcooling|uncertainty|anomaly)$"
    r"|\b(hysteres(is|e)|lmtd|rmse|std ?dev|del t|temp\w* change)$"
    r"|(erhöhung|anstieg|spreizung|abweichung)$|^(erwärmung|überhitzung|unterkühlung)$"
)
_MAYBE_DIFFERENCE = re.compile(r"(?<!high )\b(rise|delta|diff|differential)\b|\w diff temp")
_SUBTRACTION = re.compile(r"T_?(\d+|in|out) ?- ?T_?(\d+|in|out)")

_QUALIFIERS = re.compile(
    r"(?i)[\d\s,.:#+-]*|[abclrxz]|[a-z]\d+|rms|[ad]c|min|max|peak|avg|average|mean"
    r"|(ch|channel|cell|sensor|probe|phase) ?(\d+|[a-z])?|abs|rel(ative)?"
    r"|model|motor|battery|pack|load|supply|ambient|electrical|mechanical"
    r"|in(let|put)?|out(let|put)?|left|right|front|rear|top|bottom|ref|set(point)?|actual|total"
    r"|meas(ured)?|sim(ulated)?|calc(ulated)?|filt(ered)?|elapsed|utc|gmt|local|soll|ist|si"
)
# In the middle of a name most symbols are something else, as in FT_101 and bar_force.
_UNMISTAKABLE = re.compile(
    r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
    r"((?i:rpm|kwh?|mah|[hkm]pa|mbar|km[_p]?h|mph|[lg]pm|deg_?[cf]|(m?l|m3|kg)_(per_)?(min|hr?))"
    r"|m[AV]|kN|[AW]h|(?<=[_ ])mm)(?![a-z])|°[CF]?|%"
)
_TEMPERATURE_SCALE = re.compile(r"(?i:temp(?:eratur.?)?)\d*[\W_]*([CF])(?![A-Za-z])")
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_INDEX = re.compile(r"(?<=\w)\[[i-kn]\]")
_CALL = re.compile(
    r"(der|pre|previous|initial|abs|sqrt|exp|log|sin|cos|tan|sum|mean|min|max)\(.*\)|\w\([txy]\)"
    r"|(G[bd]?|IR)\([hn]\)"  # irradiance on a horizontal or a normal plane
)
_PROBE = re.compile(r"(?i:(v)[dbmpri]{0,2}|i[xbcedgs]?)\((\w+)\)")
_PLAIN_WORDS = re.compile("in|min|as|at|arms?|rev|day|mi|ps|pu|dec|oct")
"""Without brackets, these words are more likely part of a name than its unit."""
_NOUNS = re.compile(r"(?i)(turn|year|month|week|mile|pound|knot|mole|mil|kip)s?|foot|feet|cc|molar")
"""Without brackets, these words may be part of a name or its unit."""


def fold_name(name: str) -> str:
    """Return a name in lower case, without spaces, underscores and brackets."""
    return re.sub(r"[\s_()\[\]]", "", unicodedata.normalize("NFKC", name).casefold())


def is_time_name(name: str) -> bool:
    """Return whether a name says that its column is the time. A capital T is a temperature."""
    return name == "t" or bool(_TIME_NAME.fullmatch(re.sub(r"[-/.]", "", fold_name(name))))


def is_time_unit(unit: str) -> bool:
    return bool(re.fullmatch("[pnum]?s|min|h|day|week", standard_spelling(unit)))


def strip_brackets(cell: str) -> str:
    parts = re.fullmatch(r"\[(.*)\]|\((.*)\)|in ([^\[(].*)", cell)
    return parts[parts.lastindex or 0].strip() if parts else cell


def split_titles(titles: Sequence[str]) -> list[tuple[str, str]]:
    """Return the name and the unit of each column. Some are judged by their neighbours."""
    all_titles = {fold_name(title) for title in titles}
    slashed = [_split_at_slash(title) for title in titles]
    slashes_mark_units = any(unit and is_time_name(name) for name, unit in slashed)
    slashes_mark_units |= all(unit for _, unit in slashed)
    parts = []
    for title, at_slash in zip(titles, slashed, strict=True):
        name, unit = split_title(title)
        opposite = _OPPOSITE.get(unit.lower())
        if opposite and fold_name(name + opposite) in all_titles:  # T (in) beside T (out)
            name, unit = title, ""
        parts.append(at_slash if slashes_mark_units and not unit else (name, unit))
    return parts


def split_title(title: str) -> tuple[str, str]:
    """Return the name and the unit in a title. The unit is empty if there is none."""
    if parts := _SQUARE.fullmatch(title) or _ROUND.fullmatch(title):
        name, gap, unit = parts[1], parts[2], _PREPOSITION.sub("", parts[3].strip())
        is_declared = title.endswith("]") and bool(gap) and (unit == "1" or not unit.isdigit())
        is_index = title.endswith("]") and not gap and unit in ("a", "c", "k", "n")
        is_argument = not gap and is_formula(f"{name}({unit})")
        if not (is_index or is_argument) and (is_declared or unit == "-" or is_unit_of(name, unit)):
            return name or title, unit
    elif title.startswith("in ") and is_time_unit(title[3:]):  # Rohde & Schwarz give no name
        return "time", title[3:]
    elif parts := _SET_APART.fullmatch(title):
        name, unit = parts[1] or parts[3], parts[2] or parts[4]
        is_word = not parts[1] and (_PLAIN_WORDS.fullmatch(unit.lower()) or _NOUNS.fullmatch(unit))
        is_amount = not parts[1] and re.search(r"(?<![^\W_])\d+$", name)  # Power at 25 °C
        if is_common_unit(unit) and not is_amount and (not is_word or is_time_name(name)):
            return name, unit
    elif (parts := re.fullmatch(r"(.+)_(\w+)", title)) and is_time_name(parts[1]):
        # A suffix is part of the name, but the time axis has to be in seconds.
        return title, parts[2] if is_time_unit(parts[2].lower()) else ""
    return title, ""


def _split_at_slash(title: str) -> tuple[str, str]:
    name, _, unit = title.partition("/")
    return (name.strip(), unit.strip()) if name and is_common_unit(unit) else (title, "")


def is_formula(title: str) -> bool:
    """Return whether brackets hold an argument, as in `der(h)` and SPICE's `V(in)` and `I(L)`."""
    if probe := _PROBE.fullmatch(title):
        own_units = "[umk]?V|m?L" if probe[1] else "[pnumk]?A"  # but V(mV) has a unit
        return not re.fullmatch(own_units, standard_spelling(probe[2]))
    return bool(_CALL.fullmatch(title))


def is_unit_of(name: str, unit: str) -> bool:
    """Return whether a word beside this name is a unit, even one that cannot be converted."""
    if unit in ("min", "in") and re.search(r"temp|volt|curr|press|flow|^[TPU]$", name, re.I):
        own = _TIME if unit == "min" else "position|length|depth|height|level|head$|diam"
        return len(name) > 1 and bool(re.search(own, name, re.I))
    is_refused = unit == "pH" or (" " not in unit.replace(" g", "") and explain_refusal(unit))
    is_common = is_common_unit(restore_case(name, unit))
    return bool(is_refused or _resolve_by_name(name, unit) or is_common)


def is_unknown_unit(name: str, unit: str) -> bool:
    """Return whether a header gives a unit that converts nothing because it is not known."""
    try:
        return bool(unit) and not interpret_unit(name, unit)
    except DataError:
        return False


def restore_case(name: str, unit: str) -> str:
    """Return the unit in its proper case: `ma`, and `MA` in a title of capitals, mean mA."""
    if re.fullmatch("[kKmM] [VAW]", unit):  # a prefix, split off like a word
        return _RECASED.get(unit.replace(" ", "").lower(), unit)
    is_upper_case = len(name) > 2 and (name + unit).isupper()
    return _RECASED.get(unit.lower(), unit) if is_upper_case or not is_common_unit(unit) else unit


def interpret_unit(name: str, unit: str) -> str:
    """Return the unit that a header's author meant, or an empty text if that is not known."""
    if (meant := _resolve_by_name(name, unit)) is None:
        if unit in _AMBIGUOUS:
            raise _make_ambiguity_error(name, unit, _AMBIGUOUS[unit])
        meant = restore_case(name, unit)
        if not (is_common_unit(meant) or meant in ("-", "1", "dimensionless")):
            return ""
    if (scale := standard_spelling(meant)) not in ("degC", "degF"):
        return meant
    words = " ".join(_WORD.findall(name)).lower()
    doubt = _MAYBE_DIFFERENCE.search(words)
    is_difference = _DIFFERENCE.search(words) or _SUBTRACTION.fullmatch(name)
    if is_difference and not (doubt and "temp" in doubt[0]):
        return f"delta_{scale}"
    if doubt:  # a gearbox has a diff, and a motor runs in delta
        raise _make_ambiguity_error(name, unit, f"{scale!r} or the difference 'delta_{scale}'")
    return meant


def find_origin(name: str, unit: str) -> Origin:
    """Return the unit that a column is converted from, or the message that it is not known."""
    if unit and (meant := interpret_unit(name, unit)):
        return Origin(meant)
    if not (word := unit or _find_unit_in_name(name)):
        return Origin()
    reason = explain_refusal(word) or ("is not known" if unit else "was read as part of its name")
    return Origin(
        unread=f"the column {name!r} is not converted, since its unit {word!r} {reason}. Give the "
        f"unit when the file is read, as in units={{{name!r}: ...}}, or '' if the numbers are SI",
        is_share=standard_spelling(word) in ("percent", "permille", "ppm"),
    )


def _find_unit_in_name(name: str) -> str:
    """Return what may be a unit in a name such as `Flow (slph)`, `speed_rpm` or `RPM`."""
    if is_formula(name):
        return ""
    for inside in map(str.strip, _BRACKETED.findall(_INDEX.sub("", name))):
        if not _QUALIFIERS.fullmatch(inside):
            return inside
    if found := _UNMISTAKABLE.search(name) or _TEMPERATURE_SCALE.search(name):
        return found[1] or found[0]
    parts = re.fullmatch(r"(.*?\D)[_/ ]([^_\s]+)|(.*\d)_([^_\s]+)", name[-100:])
    stem, word = (parts[1] or parts[3], parts[2] or parts[4]) if parts else ("", name)
    if word in ("C", "F"):
        return word if re.search("(?i)temp", stem) else ""
    if len(word) < 2 or _PLAIN_WORDS.fullmatch(word.lower()) or " " in word or word[0] in "([":
        return ""
    unit = restore_case(stem, word)
    converts = is_common_unit(unit) and conversion(unit, None) != (1, 0)
    return word if converts or explain_refusal(word) else ""


def _resolve_by_name(name: str, unit: str) -> str | None:
    known = _BY_QUANTITY.get(unit.lower(), [])
    return next((meant for names, meant in known if re.search(names, name, re.IGNORECASE)), None)


def _make_ambiguity_error(name: str, unit: str, choices: str) -> DataError:
    return DataError(
        f"the unit {unit!r} of {name!r} is ambiguous; say in units= whether it is {choices}"
    )
