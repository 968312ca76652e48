"""Which fidelity levels a flat model was made with, and what the others would have had."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from acausal.core.errors import ModelError, listing
from acausal.core.names import pattern_expression

_INDEX = re.compile(r"\[(\d+|\*)\]")


class InactiveError(ModelError):
    """A name belongs to a level that is not the active one."""


class Choice(NamedTuple):
    active: str
    levels: tuple[str, ...]
    others: Mapping[str, frozenset[str]]
    """For each inactive level, the paths within it, `without_indices`."""


def without_indices(path: str) -> str:
    return _INDEX.sub("[*]", path)


@dataclass(frozen=True)
class Levels:
    choices: dict[str, Choice] = field(default_factory=dict)
    """By the path of each `Variants`."""
    inactive: dict[int, tuple[str, str]] = field(default_factory=dict)
    """By serial number: the path and the level of each inactive part."""
    dropped: tuple[str, ...] = ()
    """The ports whose connections were left out."""

    def joined(self, other: Levels) -> Levels:
        choices, inactive = self.choices | other.choices, self.inactive | other.inactive
        return Levels(choices, inactive, self.dropped + other.dropped)

    def check_active(self, name: str) -> None:
        """Call this for a path or a pattern that names nothing."""
        fits = pattern_expression(without_indices(name).replace("[*]", "[]")).fullmatch
        for path, choice in self.choices.items():
            if "*" not in name and not name.startswith(path):
                continue
            prefix = without_indices(path) + "." * bool(path)
            for level, paths in choice.others.items():
                if any(fits((prefix + inner).replace("[*]", "[]")) for inner in paths):
                    raise self.inactive_error(name, path, level)

    def inactive_error(self, name: str, path: str, level: str) -> InactiveError:
        return InactiveError(
            f"{name} belongs to the level {level!r} of {path or 'the model'}, and the active one "
            f"is {self.choices[path].active!r}. Choose it with variants={{{path!r}: {level!r}}}."
        )

    def __str__(self) -> str:
        alike: dict[tuple[str, str], list[str]] = {}
        for path, choice in self.choices.items():
            alike.setdefault((without_indices(path), choice.active), []).append(path)
        entries = [
            f"{paths[0]} = {level}" if len(paths) == 1 else f"{len(paths):,} of {pattern} = {level}"
            for (pattern, level), paths in alike.items()
        ]
        return listing(entries, 12)
