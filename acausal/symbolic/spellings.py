"""Units as data sheets and loggers spell them, rewritten so that pint reads what was meant."""

from __future__ import annotations

import functools
import re
import unicodedata

_PREFIX = "[pnumcdhkMG]?"
_PREFIXES = {"nano": "n", "micro": "u", "milli": "m", "centi": "c", "kilo": "k", "mega": "M"}

# In any letter case, and also after a prefix that is written out.
_WORDS = {
    "s": "sec|secs|seconds?|sek|sekunden?",
    "min": "mins?|minutes?|minuten",
    "h": "hrs?|hours?|stunden?",
    "day": "days?",
    "V": "volts?|vdc|vac|vrms",
    "A": "amps?|amperes?|arms",
    "W": "watts?",
    "J": "joules?",
    "N": "newtons?",
    "ohm": "ohms?",
    "F": "farads?",
    "H": "henry",
    "C": "coulombs?",
    "Hz": "hz|hertz",
    "Pa": "pascals?",
    "K": "kelvins?|degk",
    "m": "meters?|metres?",
    "g": "grams?",
    "L": "liters?|litres?",
    "rad": "rad|radians?",
    "deg": "deg|degrees?",
    "degC": "degc|celsius|centigrade",
    "degF": "degf|fahrenheit",
    "percent": "percent|pct",
    "rpm": "rpm|upm",
    "rps": "rps",
    "turn": "revs?|revolutions?",
    "km/h": "kph|kmh",
    "mph": "mph",
    "bar": "bar",
    "psi": "psia?",
    "inch": "inch|inches",
    "A*h": "ahrs?",
    "W*h": "whrs?",
}

_REWRITES = [
    (r"[μµ]", "u"),
    (r"[−–]", "-"),
    (r"(?<=\w)\s*[·⋅×]\s*|(?<=[A-Za-z])[-.](?=[A-Za-z])", "*"),
    (r"(?i)\b(deg|sec|hr)(s?)\.", r"\1\2"),
    (r"Ω|(?<=[umkM])Ohms?\b", "ohm"),
    # A degree sign often arrives as the letters of another encoding.
    (
        r"(?i)(?:\bdeg(?:ree)?s?[ _*]*|\bgrad |[^\x00-\x7f]+ ?|\bo)"
        r"(c|f|k)(?:elsius|entigrade|ahrenheit|elvin)?\b",
        r"deg\1",
    ),
    (r"°", "deg"),
    (r"%(?: ?(?i:rh|soc))?", "percent"),
    (r"(?i)^(?:(?:1|u|r|tr)? ?/ ?min|min\^?-1)$", "rpm"),
    (rf"\b({_PREFIX}N)ms\b", r"\1*m*s"),
    (rf"\b({_PREFIX}N)m\b", r"\1*m"),
    (r"([WJ]/\(?(?:m\^?2?|kg))K\b", r"\1*K"),
    (rf"\b({_PREFIX}(?:[AVWN]|Pa))([sh])\b", r"\1*\2"),
    (r"\bkgm(?=\^?2)", "kg*m"),
    (r"\b(?:lbf?[* ]?(ft|in)|(ft|in)[* ]?lb[fs]?)\b", r"lbf*\1\2"),
    (r"\b((?:[cmkd]?m|s|ft|in))(-?[1-4])\b", r"\1^\2"),
    (r"(?<=[\w)]) +(?=[A-Za-z])", "*"),
]

_COMMON = re.compile(
    rf"{_PREFIX}(?:[mgsAVWJNKFHCSTLl]|Hz|Pa|Wb|ohm|bar|rad|mol)|min|h|day|deg[CF]?|percent|ppm"
    "|rpm|rps|turn|mph|psi|atm|Torr|mmHg|in|inch|ft|lb|lbf|kgf|hp|gal|k?cal|cP|cSt"
)


@functools.lru_cache(maxsize=1_000)
def standard_spelling(unit: str) -> str:
    """`"Nm"` gives `"N*m"`. As on a motor's plate, `"1/min"` counts revolutions."""
    text = unicodedata.normalize("NFKC", unit.replace("º", "°").replace("˚", "°")).strip()
    if text in ("", "-", "--", "–"):
        return "1"
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    text = re.sub(r"[A-Za-z]{2,}", lambda word: _symbol(word[0]), text).replace("*per*", "/")
    if "*" not in unit:  # in g/kWh and J/kg K, all that follows the stroke divides
        text = re.sub(r"/([^/()]*\*[^/()]*)", r"/(\1)", text)
    return re.sub(r"\bdegC\b", "K", text) if re.search("[*/]", text) else text


def is_common_unit(unit: str) -> bool:
    """Whether text is surely a unit. Pint alone would take `rms`, `act` and `a` for units."""
    spelling = standard_spelling(unit)
    symbols = re.split(r"[*/]", re.sub(r"(\^|\*\*)-?[\d.]+|^1(?=/)|[() ]", "", spelling))
    return spelling.count("(") == spelling.count(")") and all(map(_COMMON.fullmatch, symbols))


def _symbol(word: str) -> str:
    rest, prefix = word.lower(), ""
    for name, letter in _PREFIXES.items():
        if rest.startswith(name):
            rest, prefix = rest.removeprefix(name), letter
    for symbol, spellings in _WORDS.items():
        if re.fullmatch(spellings, rest):
            return prefix + symbol
    return word[0] + "s" if re.fullmatch("[mun]secs?", word) else word
