"""Matches the names of parameters and variables: against a pattern, or despite a misspelling."""

import difflib
import itertools
import re
from collections.abc import Collection, Iterable
from typing import Any

_PIECE = re.compile(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])[0-9]*")  # between underscores or capitals
_MIN_WORD_LENGTH = 4
_MIN_LIKENESS = 0.6


def find_respellings(name: str, choices: Iterable[str]) -> list[str]:
    """Return up to three of the choices that are the same name, spelt differently.

    Names are mostly symbols, in which one letter carries the meaning: RS is no misspelling of R. So
    only case, underscores, a doubled last letter and typing errors within whole words count.
    """
    known = list(dict.fromkeys(choices))
    same = [choice for choice in known if _fold(choice) == _fold(name)]
    return (same or [choice for choice in known if _is_typing_error(name, choice)])[:3]


def _fold(name: str) -> str:
    return name.replace("_", "").lower()


def _is_typing_error(name: str, choice: str) -> bool:
    if name.partition("[")[0] == choice.partition("[")[0] or name == choice + choice[-1:]:
        return True
    typed, meant = _PIECE.findall(name), _PIECE.findall(choice)
    return len(typed) == len(meant) > 0 and all(map(_is_same_word, typed, meant))


def _is_same_word(typed: str, meant: str) -> bool:
    typed = typed.lower()
    if not (meant.isalpha() and meant.islower() and len(meant) >= _MIN_WORD_LENGTH):
        return typed == meant.lower()
    is_near = typed.isalpha() and typed[0] == meant[0] and abs(len(typed) - len(meant)) <= 2
    return is_near and difflib.SequenceMatcher(None, typed, meant).ratio() >= _MIN_LIKENESS


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a pattern of paths. Only `*` is special; brackets and dots match themselves."""
    return re.compile(".*".join(map(re.escape, pattern.split("*"))))


def match_paths(pattern: str, paths: Collection[str]) -> list[str]:
    """Return the paths that match a pattern, or else the entries of the vectors that match it."""
    matches = list(filter(compile_pattern(pattern).fullmatch, paths))
    return matches or list(filter(compile_pattern(pattern + "[*]").fullmatch, paths))


def list_prefixes(path: str) -> list[str]:
    """Return "a", "a.b" and "a.b.c" for "a.b.c". The empty path of the whole model has none."""
    return list(itertools.accumulate(path.split("."), "{}.{}".format)) if path else []


def flatten_names(names: Iterable[Any]) -> list[Any]:
    """Return the arguments of a call such as `plot("a", ["b", "c"])` as one list."""
    return [n for name in names for n in (name if isinstance(name, list | tuple) else [name])]
