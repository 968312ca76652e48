"""The choices of levels that a comparison runs."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from acausal.compiler.flat.flat_model import FlatModel
from acausal.core.errors import ModelError, listing
from acausal.core.name_matching import compile_pattern
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.frontends.python.translation.selection import (
    LevelFinding,
    LevelSurvey,
    Rule,
    is_pattern_key,
    read_rules,
)
from acausal.ir.levels import mask_indices
from acausal.simulation.model import Model, as_model, family_of

_MAX_COMBINATIONS = 64
_NOTHING = "There is nothing to compare: no ac.Variants of the model is left to vary."

_Found = dict[str, LevelFinding]


class LevelChoices:
    """The choices of levels to run. Each names only the parts that exist at its levels."""

    def __init__(self, model: Component | Model, variants: Any, reference: Any) -> None:
        self._model, self._is_default = model, not reference
        self._given = [variants or {}, reference or {}]
        self._truth = read_rules(reference)
        self._fixed = tuple(r for r in read_rules(variants) if r[0] not in dict(self._truth))
        self._rules = _sort_rules(self._fixed + self._truth)
        self._system, self._own = _find_source(model)
        self._used: set[Rule] = set()

    def list_choices(self, candidates: Sequence[Mapping[Any, str]] | None) -> list[dict[str, str]]:
        """Return a dict for `variants=` for each distinct choice, with the reference first."""
        found = self._survey(())
        others = (
            map(self._survey_candidate, candidates) if candidates else self._survey_combinations({})
        )
        surveys = [(found, self._find_keys(found)), *others]
        truth = _make_variants(*surveys[0])
        given = [*self._given, *(candidates or ())]
        for entry in [{key: level} for variants in given for key, level in variants.items()]:
            if read_rules(entry)[0] not in self._used:
                as_model(self._model, truth | entry)  # this gives the error or warning for it
        if not candidates and not any(map(self._is_varied, found.values())):
            raise ModelError(_NOTHING)
        distinct: dict[object, dict[str, str]] = {}
        for each, keys in surveys:
            active = tuple((path, finding.active) for path, finding in each.items())
            distinct.setdefault(active, _make_variants(each, keys))
        return list(distinct.values())

    def _survey(self, rules: tuple[Rule, ...]) -> _Found:
        own = () if self._is_default else self._own
        survey = LevelSurvey(own + self._rules + rules, self._is_default)
        Hierarchy(FlatModel().names, survey).add(self._system, "")
        self._used |= survey.used
        return survey.found

    def _is_varied(self, finding: LevelFinding) -> bool:
        return finding.rule is None if self._is_default else finding.rule in self._truth

    def _find_keys(self, found: _Found) -> dict[str, str]:
        """Return, for each part whose level must be named, the pattern that may name it."""
        keys = {}
        for path, (_, _, rule) in found.items():
            if rule is None and self._is_default:
                keys[path] = mask_indices(path)
            elif rule is not None and (rule not in self._own or rule in self._rules):
                keys[path] = rule[0] if isinstance(rule[0], str) else path
        return keys

    def _survey_candidate(self, variants: Mapping[Any, str]) -> tuple[_Found, dict[str, str]]:
        """Apply a candidate over the reference. Its patterns spare the parts fixed by path."""
        by_path = [rule for rule in self._fixed if not is_pattern_key(rule[0])]
        rules = _sort_rules([*by_path, *read_rules(variants)])
        found = self._survey(rules)
        named = {path: path for path, finding in found.items() if finding.rule in rules}
        return found, named | self._find_keys(found)

    def _survey_combinations(
        self, chosen: dict[str, tuple[str, str]]
    ) -> list[tuple[_Found, dict[str, str]]]:
        """Combine all levels of the parts not yet in `chosen`, which has (key, level) by path.

        Parts with the same key and levels change together. Nested parts are varied by recursion.
        """
        found = self._survey(tuple((path, level) for path, (_, level) in chosen.items()))
        keys = self._find_keys(found) | {path: key for path, (key, _) in chosen.items()}
        varied = {path for path in found.keys() - chosen.keys() if self._is_varied(found[path])}
        groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        for path in [p for p in found if p in varied and varied.isdisjoint(_list_enclosing(p))]:
            groups.setdefault((keys[path], found[path].levels), []).append(path)
        if not groups:
            return [(found, keys)]
        names, runs = [key for key, _ in groups], list[tuple[_Found, dict[str, str]]]()
        _check_count(math.prod(len(levels) for _, levels in groups), names)
        for levels in itertools.product(*(levels for _, levels in groups)):
            picks = zip(names, levels, groups.values(), strict=True)
            more = {path: (key, level) for key, level, paths in picks for path in paths}
            runs += self._survey_combinations(chosen | more)
            _check_count(len(runs), names)
        return runs


def _sort_rules(rules: Sequence[Rule]) -> tuple[Rule, ...]:
    """Put the patterns first, so that paths override them."""
    return tuple(sorted(rules, key=lambda rule: not is_pattern_key(rule[0])))


def _find_source(model: Component | Model) -> tuple[Component, tuple[Rule, ...]]:
    """Return the system, and the levels that it was compiled with."""
    if isinstance(model, Component):
        return model, ()
    if (family := family_of(as_model(model, None))) is None:
        raise ModelError(_NOTHING)
    return family.load_system(), family.rules


def _list_enclosing(path: str) -> list[str]:
    return [path[:k] for k, letter in enumerate(path) if letter == "." or k == 0]


def _check_count(count: int, parts: list[str]) -> None:
    if count > _MAX_COMBINATIONS:
        raise ModelError(
            f"The levels of {listing(parts)} make {count:,} or more combinations. Name fewer "
            "parts in reference=, let a pattern change many at once, or give candidates=."
        )


def _make_variants(found: _Found, keys: dict[str, str]) -> dict[str, str]:
    """Return a dict for `variants=`, with a pattern wherever that matches no part wrongly."""
    groups: dict[tuple[str, str], list[str]] = {}
    for path in filter(keys.__contains__, found):
        groups.setdefault((keys[path], found[path].active), []).append(path)
    variants: dict[str, str] = {}
    for (key, level), paths in groups.items():
        is_shared = len(paths) > 1 and key not in variants
        matches = filter(compile_pattern(key).fullmatch, found) if is_shared else ()
        exposed = [found[p] for p in matches if keys.get(p) != p and level in found[p].levels]
        is_shared = is_shared and all(each.active == level for each in exposed)
        variants |= dict.fromkeys([key] if is_shared else paths, level)
    return variants
