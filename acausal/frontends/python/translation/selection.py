"""Chooses the level of each `Variants` while the tree of parts is walked."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from acausal.core.errors import ModelError, did_you_mean, listing, warn
from acausal.core.name_matching import compile_pattern
from acausal.frontends.python.language.component_base import ComponentBase
from acausal.frontends.python.language.declarations import Declaration, is_part, list_attributes
from acausal.frontends.python.language.ports import Port
from acausal.frontends.python.language.variants_base import LevelView, VariantsBase
from acausal.ir.levels import InactiveError, LevelChoice, Levels, mask_indices

Key = str | int | tuple[int, str]
"""A path, a pattern, the serial number of a `Variants`, or that and a path within it."""
Rule = tuple[Key, str]
"""A key and a level. Later rules win."""


def read_rules(variants: Any) -> tuple[Rule, ...]:
    """Return the entries of `variants=` as rules. A path wins over a pattern."""
    if variants is not None and not isinstance(variants, Mapping):
        raise ModelError(
            f"variants= takes a dict such as {{'motor': 'thermal'}}, not {variants!r}."
        )
    rules: list[Rule] = []
    for key, level in (variants or {}).items():
        if not isinstance(key, str | VariantsBase | LevelView) or not isinstance(level, str):
            raise ModelError(
                f"variants= maps the path of an ac.Variants to the name of a level, not {key!r} "
                f"to {level!r}."
            )
        rules.append((_make_key(key), level))
    return tuple(sorted(rules, key=lambda rule: not is_pattern_key(rule[0])))


def _make_key(name: str | VariantsBase | LevelView) -> Key:
    if isinstance(name, LevelView):
        return name._variants._identity, name._prefix[:-1]
    return name if isinstance(name, str) else name._identity


def is_pattern_key(key: Key) -> bool:
    return isinstance(key, str) and "*" in key


class LevelSelection:
    """Applies the rules, and records the choices and which rules were used."""

    def __init__(self, rules: Sequence[Rule] = ()) -> None:
        self._rules = rules
        self._exact: dict[Key, list[int]] = {}
        for k in [k for k, (key, _) in enumerate(rules) if not is_pattern_key(key)]:
            self._exact.setdefault(rules[k][0], []).append(k)
        self._patterns = [
            (k, compile_pattern(str(key)).fullmatch)
            for k, (key, _) in enumerate(rules)
            if is_pattern_key(key)
        ]
        self._inner: dict[int, list[tuple[int, str]]] = {}
        for key in [key for key in self._exact if isinstance(key, tuple)]:
            self._inner.setdefault(key[0], []).append(key)
        self._paths: dict[Key, str] = {}
        """The full path of each key in `_inner`, once its outer `Variants` is reached."""
        self._met: set[Key] = set()
        self._choices: dict[str, LevelChoice] = {}
        self._inactive: dict[int, tuple[str, str]] = {}
        self._shared: dict[object, frozenset[str]] = {}

    def choose_level(self, variants: VariantsBase, path: str) -> ComponentBase:
        levels = variants._levels
        fitting = self._find_rules(variants, path)
        self._met.update(self._rules[k][0] for k in fitting)
        active = self._rules[max(fitting)][1] if fitting else variants._settings["_default"]
        if active not in levels:
            raise ModelError(
                f"In variants=: {path or 'the model'} has no level {active!r}. Its levels are "
                f"{listing(list(map(repr, levels)), 20)}."
            )
        if isinstance(levels[active], VariantsBase):  # ac.replace can put one there
            raise ModelError(
                f"The level {active!r} of {path} is a Variants; list its levels there."
            )
        others = {name: level for name, level in levels.items() if level is not levels[active]}
        self._inactive |= {level._identity: (path, name) for name, level in others.items()}
        paths = {name: self._collect_paths(level) for name, level in others.items()}
        self._choices[path] = LevelChoice(active, tuple(levels), paths)
        return levels[active]

    def _find_rules(self, variants: VariantsBase, path: str) -> list[int]:
        """Return the positions of the rules that apply."""
        for key in self._inner.get(variants._identity, ()):
            self._paths[key] = inner = ".".join(filter(None, (path, key[1])))
            self._exact.setdefault(inner, []).extend(self._exact[key])
        exact = [k for key in (path, variants._identity) for k in self._exact.get(key, ())]
        levels = variants._levels
        return exact + [
            k for k, fits in self._patterns if fits(path) and self._rules[k][1] in levels
        ]

    def build_levels(self, dropped: Sequence[str]) -> Levels:
        return Levels(self._choices, self._inactive, tuple(dropped))

    def check_all_met(self, paths: Sequence[str]) -> None:
        """Explain a rule that has chosen nothing. `paths` are those of all parts."""
        for given, level in [rule for rule in self._rules if rule[0] not in self._met]:
            if not isinstance(key := self._paths.get(given, given), str):
                raise ModelError(
                    f"In variants=: the Variants for {level!r} is not in the model, or lies in a "
                    "level that is not active."
                )
            if any(map(compile_pattern(key).fullmatch, self._choices)):
                known = [name for choice in self._choices.values() for name in choice.levels]
                raise ModelError(
                    f"In variants=: nothing that matches {key!r} has a level {level!r}."
                    + did_you_mean(level, known)
                )
            try:
                self.build_levels([]).check_active(key)
            except InactiveError as error:
                warn(f"In variants=, an entry has no effect. {error}")
                continue
            fault = "is a part without levels" if key in paths else "names no ac.Variants"
            hint = did_you_mean(key, self._choices) or " The model has no variants."
            raise ModelError(f"In variants=: {key!r} {fault}.{hint}")

    def _collect_paths(self, level: ComponentBase) -> frozenset[str]:
        """Return the paths within a level. Equal sets are one object, since there may be many."""
        is_plain = not vars(level) and not any(map(is_part, level._settings.values()))
        if is_plain and type(level) in self._shared:
            return self._shared[type(level)]
        paths = frozenset(_list_paths(level, "", set()))
        paths = self._shared.setdefault(paths, paths)
        if is_plain:  # its class alone decides
            self._shared[type(level)] = paths
        return paths


class LevelFinding(NamedTuple):
    levels: tuple[str, ...]
    active: str
    rule: Rule | None
    """The rule that decided, if any."""


class LevelSurvey(LevelSelection):
    """Records the outcome of the rules, and skips one that names a level which a part lacks."""

    def __init__(self, rules: Sequence[Rule], prefers_last: bool) -> None:
        super().__init__(rules)
        self._prefers_last = prefers_last
        self.found: dict[str, LevelFinding] = {}
        """What was found for each `Variants`, by its path. The outer ones come first."""
        self.used: set[Rule] = set()

    def choose_level(self, variants: VariantsBase, path: str) -> ComponentBase:
        levels = tuple(variants._levels)
        rules = [self._rules[k] for k in sorted(self._find_rules(variants, path))]
        rules = [rule for rule in rules if rule[1] in levels]
        self.used.update(rules)
        usual = levels[-1] if self._prefers_last else variants._settings["_default"]
        active, rule = (rules[-1][1], rules[-1]) if rules else (usual, None)
        self.found[path] = LevelFinding(levels, active, rule)
        return variants._levels[active]


def _list_paths(part: ComponentBase, prefix: str, seen: set[object]) -> Iterator[str]:
    """Yield the paths within a part. Of the parts in a list, one of each class is enough."""
    if isinstance(part, VariantsBase):
        for level in part._levels.values():
            yield from _list_paths(level, prefix, seen)
        return
    held = [pair for pair in list_attributes(part) if not pair[0].startswith("_")]
    blocks = [pair for pair in part._settings.items() if is_part(pair[1])]
    for name, item in [*part._declared.items(), *held, *blocks]:
        path = mask_indices(prefix + name)
        if isinstance(item, ComponentBase) and not {(path, type(item)), id(item)} & seen:
            seen.update([(path, type(item)), id(item)])
            yield from [path, *_list_paths(item, path + ".", seen)]
        elif isinstance(item, Port):
            yield from (f"{path}.{member}" for member in item._members)
        elif isinstance(item, Declaration):
            yield from (path, path.partition("[*]")[0] if "." not in path else path)
