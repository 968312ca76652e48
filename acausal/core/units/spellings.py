"""Splits the text of a unit, as data sheets and loggers spell it, into symbols and their powers."""

from __future__ import annotations

import functools
import re
import unicodedata
from typing import NamedTuple

from acausal.core.errors import ModelError
from acausal.core.units import vocabulary
from acausal.core.units.dimensions import Exponent, exact, write_product

MAX_LENGTH = 200
MAX_POWER = 24

UNSTATED_REV = "(rev)"
"""The symbol for the revolutions that `1/min` may mean without saying so."""

_ENTRIES = [*vocabulary.SYMBOLS.items(), *vocabulary.ABBREVIATIONS.items()]
_REFUSED = [
    (re.compile(rf"(?<!\w)(?:{words})(?!\w)"), reason)
    for words, reason in vocabulary.REFUSED.items()
]
_REWRITES = [
    (r"μ[εϵ]", "ustrain"),
    (r"μ", "u"),
    (r"[−–]", "-"),
    (r"Ω", "ohm"),
    (r"[·⋅×∙•]", "."),
    (r"(?:√|sqrt(?=\())(\w+|\([^()]+\))", r"(\1^0.5)"),
    (r"\b(?:(square)|cubic) (\w+)", lambda found: f"{found[2]}^{2 if found[1] else 3}"),
    (r" (?:(squared)|cubed)\b", lambda found: f"^{2 if found[1] else 3}"),
    (r"(/\(?(?:[cm]?m|k?g|lb|ft))(?=°)", r"\1."),
    (r"(?i)\b(deg|sec|hr|min|rev|in|ft|lb)(s?)\.(?![a-z])", r"\1\2"),
    (r"(?i)(?:Δ|\bdelta[ _])(?:°|deg)? ?([cf])\b", r"delta_deg\1"),
    # A degree sign often arrives as the letters of another encoding.
    (
        r"(?i)(?:\bdeg(?:ree)?s?[ _.]*|\bgrad |[^\x00-\x7f]+ ?|\bo)"
        r"(c|f|k)(?:elsius|entigrade|ahrenheit|elvin)?\b",
        r"deg\1",
    ),
    (r"(?i)delta_deg([cf])\b", lambda found: "delta_deg" + found[1].upper()),
    (r"°", "deg"),
    (r"(?i)(?:(?:vol|wt)\.?[ -]?)?%(?: ?(?:rh|soc))?", "percent"),
    (r"‰", "permille"),
    (r"^t(?=/(h|m\^?3))", "tonne"),
    # How a value was measured does not change the size of its unit.
    (
        r"\b(?!ADC\b|App\b)([numkM]?[VA])[ _]?(?i:(\()?(?:dc|ac|rms|eff|pk|peak|p-?p)(?(2)\)|\b))",
        r"\1",
    ),
    (r"(?i)\b(psi|m?bar|[hkM]Pa)[ _]?(\()?(?:abs|a|d)(?(2)\)|\b)", r"\1"),
    (r"(?i)(?:^| |-)(?:per|pro)[ -]", "/"),
    (r"\b(?:[rRUu]|tr)(?= ?/ ?(?i:min|s)| ?[ .*]min)|(?<=/)[rU]$", "rev"),
    (r"(?i)\b(mm|cm|m|in|ft) (Hg|H2O|WC|WS)\b", r"\1\2"),
    (r"\b(sq|cu)\.? ?(in|ft|[cm]?m)\b", lambda found: f"{found[2]}^{2 + (found[1] == 'cu')}"),
    (r"([WJ]/\(?(?:[cm]?m|k?g|mol))K\b", r"\1.K"),
    (r"\b(k?g)([cm]?m)(?=\^?2)", r"\1.\2"),
    # Pounds and ounces times a length are forces (a torque); times its square they are masses.
    (r"(?i)\b(lb|oz)[fs]?[-.* ]?(ft|in)\b(?!\^|\*\*)", lambda m: f"{m[1]}f.{m[2]}".lower()),
    (r"(?i)\b(ft|in)[-.* ]?(lb|oz)[fs]?\b", lambda m: f"{m[2]}f.{m[1]}".lower()),
    (r"/ ?1 ?/ ?min\b", "/(1/min)"),
    (r"^/(?! ?\d)", "1/"),
]
_NUMBER = r"\d+(?:\.\d+)?"
_TOKEN = re.compile(
    rf" *(?:(?:\^|\*\*) *(?P<open>\()?(?P<power>[-+]?{_NUMBER})(?(open)(?:/(?P<root>[1-9]))?\))"
    r"|(?P<word>(?:[^\W\d]*H2O_?|g0|[^\W\d]+)(?:(?<=_)\d+[CF]?)?)(?P<glued>-?[1-4](?!\d))?"
    rf"|(?P<number>{_NUMBER})|(?P<mark>[*/()])|[.-](?= *[^\W\d]|\())"
)
_TAKES_GLUED_POWER = re.compile(r"([cmkd]?m|s|ft|in)[234]|(min|s|h)-1")


class Factor(NamedTuple):
    """A symbol with its power, and its prefix as a power of ten."""

    symbol: str
    power: Exponent = 1
    prefix: int = 0


class Spelling(NamedTuple):
    """The text of a unit, as a product of factors."""

    factors: tuple[Factor, ...] = ()
    number: float = 1.0
    """A plain factor, such as the 1/100 of `L/100km`."""
    is_common: bool = True
    """True if engineers write the unit so. Other spellings may be ordinary words."""

    def times(self, other: Spelling, power: Exponent = 1) -> Spelling:
        """Return self · other^power."""
        factors = [each._replace(power=each.power * power) for each in other.factors]
        if any(abs(float(each)) > MAX_POWER for each in (power, *(f.power for f in factors))):
            raise ValueError("the power is too high")
        number = self.number * other.number ** float(power)
        return Spelling((*self.factors, *factors), number, self.is_common and other.is_common)


@functools.lru_cache(maxsize=4_000)
def split_unit(unit: str) -> Spelling:
    """Return the factors of a unit: `kNm/rad` has kN, m and 1/rad. Unknown words stay as they are.

    Raise a ModelError if the text is not a product of words, or if no factor can convert it.
    """
    if len(unit) > MAX_LENGTH:
        raise ModelError(f"{unit[:20] + '…'!r} is too long for a unit")
    if reason := explain_refusal(unit):
        raise ModelError(f"the unit {unit} {reason}")
    text = " ".join(unicodedata.normalize("NFKC", re.sub("[º˚]", "°", unit)).split())
    if text in ("", "-", "--", "–"):
        return Spelling()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)  # type: ignore[call-overload]
    try:
        return _Parser(text).parse()
    except (ValueError, ArithmeticError):
        raise ModelError(f"{unit!r} is not a known unit") from None


def explain_refusal(unit: str) -> str:
    """Return why no factor converts this unit, such as dB or psig; otherwise an empty text."""
    text = unicodedata.normalize("NFKC", unit[:MAX_LENGTH])
    text = re.sub(r"(?i)\bgrad(?= [cf])", "deg", text)
    return next((reason for words, reason in _REFUSED if words.search(text)), "")


@functools.lru_cache(maxsize=4_000)
def is_common_unit(unit: str) -> bool:
    """Return whether text is surely a unit. Pint would take `rms`, `act` and `pH` for units."""
    try:
        spelling = split_unit(unit)
    except ModelError:
        return False
    return spelling.is_common and bool(spelling.factors)


def standard_spelling(unit: str) -> str:
    """Return one text for all spellings of a unit, such as `N*m`. Other text stays as it is."""
    try:
        spelling = split_unit(unit)
    except ModelError:
        return unit
    letters = {0: "", **{power: letter for letter, power in vocabulary.PREFIXES.items()}, 3: "k"}
    factors = [(letters[prefix] + symbol, power) for symbol, power, prefix in spelling.factors]
    if spelling.number != 1:
        factors.insert(0, (f"{spelling.number:g}", 1))
    return write_product(factors)


class _Parser:
    """A parser of units. `*` and `/` go from left to right. A space, dot or hyphen binds first."""

    def __init__(self, text: str) -> None:
        self._tokens: list[re.Match[str]] = []
        position = 0
        while position < len(text):
            if not (token := _TOKEN.match(text, position)):
                raise ValueError("unexpected character")
            position = token.end()
            if token.lastgroup:
                self._tokens.append(token)
        self._is_single = len(self._tokens) == 1
        self._tokens.reverse()

    def parse(self) -> Spelling:
        spelling = self._read_quotient()
        if self._tokens:
            raise ValueError("unbalanced brackets")
        return spelling

    def _read_quotient(self, is_divisor: bool = False) -> Spelling:
        result = self._read_product(is_divisor)
        while mark := self._take("*") or self._take("/"):
            operand = self._read_product(is_divisor=mark == "/")
            if mark == "/" and operand.factors == (Factor("min", -1),):  # as in V/(1/min)
                operand = operand.times(Spelling((Factor(UNSTATED_REV),)))
            result = result.times(operand, -1 if mark == "/" else 1)
        return result

    def _read_product(self, is_divisor: bool) -> Spelling:
        result = self._read_power(is_divisor)
        while self._tokens and self._tokens[-1]["mark"] in (None, "("):
            result = result.times(self._read_power(is_divisor=False))
        return result

    def _read_power(self, is_divisor: bool) -> Spelling:
        base = self._read_operand(is_divisor)
        if not (self._tokens and self._tokens[-1]["power"]):
            return base
        token = self._tokens.pop()
        return Spelling().times(base, exact(float(token["power"]) / int(token["root"] or 1)))

    def _read_operand(self, is_divisor: bool) -> Spelling:
        if self._take("("):
            inside = self._read_quotient(is_divisor)
            if not self._take(")"):
                raise ValueError("unbalanced brackets")
            return inside
        token = self._tokens.pop() if self._tokens else None
        if token and token["number"] and (is_divisor or token["number"] == "1"):
            return Spelling((), float(token["number"]))
        if not (token and token["word"]):
            raise ValueError("a word is missing")
        word = _read_word(token["word"])
        if not (glued := token["glued"]):
            return word
        # T1, N2 and A-1 are names, while m2 and the K-1 of a product are powers.
        is_usual = _TAKES_GLUED_POWER.fullmatch(token[0].strip())
        is_common = bool(is_usual) or (glued[0] == "-" and not self._is_single)
        return Spelling(is_common=is_common).times(word, int(glued))

    def _take(self, mark: str) -> str:
        is_next = self._tokens and self._tokens[-1]["mark"] == mark
        return self._tokens.pop()["mark"] if is_next else ""


@functools.lru_cache(maxsize=4_000)
def _read_word(word: str) -> Spelling:
    """Read a word as it is, or else with a prefix in common use, or else with any prefix."""
    splits = [("", word)] + [(p, word[len(p) :]) for p in vocabulary.PREFIXES if word.startswith(p)]
    written_out = [
        (letter, word[len(name) :])
        for name, letter in vocabulary.PREFIX_NAMES.items()
        if word.lower().startswith(name) and len(word) > len(name) + 2
    ]
    for prefix, rest in splits + written_out:
        if found := _look_up(rest):
            usual, spelling = found
            is_written_out = (prefix, rest) in written_out and spelling.factors
            if prefix.replace("K", "k") in ("", *usual) or is_written_out:
                return _add_prefix(spelling, prefix)
    for prefix, rest in splits[1:]:
        if vocabulary.SYMBOLS.get(rest, ("",))[0] or rest in vocabulary.RARE_WITH_PREFIX:
            return _add_prefix(Spelling((Factor(rest),), is_common=False), prefix)
    # Pint's long names, such as kilometer_per_hour, are no ordinary words.
    return Spelling((Factor(word),), is_common="_per_" in word)


def _look_up(word: str) -> tuple[str, Spelling] | None:
    """Return the usual prefixes and the meaning of a word without a prefix, or None if unknown."""
    if not (found := _compile_vocabulary().fullmatch(word)):
        return None
    meaning, (usual, _) = _ENTRIES[int(str(found.lastgroup)[1:])]
    if meaning == "count":  # a header does not say what it counts
        return usual, Spelling((Factor(meaning),), is_common=False)
    is_symbol = meaning in vocabulary.SYMBOLS
    return usual, Spelling((Factor(meaning),)) if is_symbol else _Parser(meaning).parse()


@functools.cache
def _compile_vocabulary() -> re.Pattern[str]:
    """Return a pattern for all known words. Its group `_k` matches the words of `_ENTRIES[k]`."""
    known = [f"{symbol}|(?i:{names})" for symbol, (_, names) in vocabulary.SYMBOLS.items()]
    known += [words for _, words in vocabulary.ABBREVIATIONS.values()]
    return re.compile("|".join(f"(?P<_{k}>{words})" for k, words in enumerate(known)))


def _add_prefix(spelling: Spelling, prefix: str) -> Spelling:
    if not prefix:
        return spelling
    first, *rest = spelling.factors
    scaled = first._replace(prefix=first.prefix + vocabulary.PREFIXES[prefix])
    return spelling._replace(factors=(scaled, *rest))
