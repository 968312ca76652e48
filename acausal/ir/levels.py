"""The fidelity levels that a model was made with.

The paths in the inactive levels are kept too, so that an error can say where a name belongs.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from acausal.core.errors import ModelError, listing
from acausal.core.name_matching import compile_pattern

_INDEX = re.compile(r"\[(\d+|\*)\]")


class InactiveError(ModelError):
    """A name belongs to a level that is not the active one."""


class LevelChoice(NamedTuple):
    """The levels of one `Variants`."""

    active: str
    levels: tuple[str, ...]
    others: Mapping[str, frozenset[str]]
    """For each inactive level, the paths within it, with * for each index."""


def mask_indices(path: str) -> str:
    return _INDEX.sub("[*]", path)


@dataclass(frozen=True)
class Levels:
    choices: dict[str, LevelChoice] = field(default_factory=dict)
    """The choice of level for each `Variants`, by its path."""
    inactive: dict[int, tuple[str, str]] = field(default_factory=dict)
    """For the serial number of each inactive part: the path of its `Variants`, and its level."""
    dropped: tuple[str, ...] = ()
    """The ports whose connections were left out."""

    def join(self, other: Levels) -> Levels:
        choices, inactive = self.choices | other.choices, self.inactive | other.inactive
        return Levels(choices, inactive, self.dropped + other.dropped)

    def check_active(self, name: str) -> None:
        """Raise an `InactiveError` if a path or a pattern names something in an inactive level."""
        fits = compile_pattern(mask_indices(name).replace("[*]", "[]")).fullmatch
        for path, choice in self.choices.items():
            if "*" not in name and not name.startswith(path):
                continue
            prefix = f"{mask_indices(path)}." if path else ""
            for level, paths in choice.others.items():
                if any(fits((prefix + inner).replace("[*]", "[]")) for inner in paths):
                    raise self.explain_inactive(name, path, level)

    def explain_inactive(self, name: str, path: str, level: str) -> InactiveError:
        return InactiveError(
            f"{name} belongs to the level {level!r} of {path or 'the model'}, and the active one "
            f"is {self.choices[path].active!r}. Choose it with variants={{{path!r}: {level!r}}}."
        )

    def __str__(self) -> str:
        alike: dict[tuple[str, str], list[str]] = {}
        for path, choice in self.choices.items():
            alike.setdefault((mask_indices(path), choice.active), []).append(path)
        entries = [
            f"{paths[0]} = {level}" if len(paths) == 1 else f"{len(paths):,} of {pattern} = {level}"
            for (pattern, level), paths in alike.items()
        ]
        return listing(entries, 12)
