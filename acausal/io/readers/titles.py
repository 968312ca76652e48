"""Splits the title of a column into its name and its unit."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from acausal.core.units.spellings import is_common_unit, standard_spelling
from acausal.io.header_units import NOUNS, PLAIN_WORDS, is_formula, is_unit_of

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


def folded(name: str) -> str:
    """Return a name without its case, spaces and brackets."""
    return re.sub(r"[\s_()\[\]]", "", unicodedata.normalize("NFKC", name).casefold())


def is_time_name(name: str) -> bool:
    """Return whether a name says that its column is the time. A capital T is a temperature."""
    return name == "t" or bool(_TIME_NAME.fullmatch(re.sub(r"[-/.]", "", folded(name))))


def is_time_unit(unit: str) -> bool:
    return bool(re.fullmatch("[pnum]?s|min|h|day|week", standard_spelling(unit)))


def unbracketed(cell: str) -> str:
    parts = re.fullmatch(r"\[(.*)\]|\((.*)\)|in ([^\[(].*)", cell)
    return parts[parts.lastindex or 0].strip() if parts else cell


def split_titles(titles: Sequence[str]) -> list[tuple[str, str]]:
    """Return the name and the unit of each column. Some are judged by their neighbours."""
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
        is_word = not parts[1] and (unit.lower() in PLAIN_WORDS or NOUNS.fullmatch(unit))
        is_amount = not parts[1] and re.search(r"(?<![^\W_])\d+$", name)  # Power at 25 °C
        if is_common_unit(unit) and not is_amount and (not is_word or is_time_name(name)):
            return name, unit
    elif (parts := re.fullmatch(r"(.+)_(\w+)", title)) and is_time_name(parts[1]):
        # A suffix is part of the name, but the time axis has to be in seconds.
        return title, parts[2] if is_time_unit(parts[2].lower()) else ""
    return title, ""


def _split_at_stroke(title: str) -> tuple[str, str]:
    name, _, unit = title.partition("/")
    return (name.strip(), unit.strip()) if name and is_common_unit(unit) else (title, "")
