"""Reads `along=`, `targets=` and `free=`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis import naming
from acausal.compiler.flat.model import FlatModel
from acausal.core.arrays import Floats, Indices, floats, indices
from acausal.core.errors import ModelError, listing
from acausal.frontends.python.lookup import assignments, paths_of, start_value
from acausal.ir.names import Member, Names
from acausal.simulation.settings import parameter_value


class Along:
    """Parameters and inputs, each with a series of values."""

    def __init__(self, names: Names, along: Any) -> None:
        if along is not None and not (isinstance(along, Mapping) and along):
            raise ModelError(
                f"along= takes a dict from parameters or inputs to series, not {along!r}."
            )
        self._indices, self.paths, values = [], [], []
        for name, given in (along or {}).items():
            naming.settable_for(names, name, "along")
            for path, entries in _by_entry(names, name, given)[0].items():
                for member in naming.settable_for(names, path, "along"):
                    self._indices.append(index := naming.index_of(member))
                    self.paths.append(member.path)
                    values.append(floats([parameter_value(names, index, v) for v in entries]))
        self.values = of_one_length(values)
        self.first = {path: line[0] for path, line in zip(self.paths, values, strict=True)}

    def changes(self, line: Floats) -> dict[int, float]:
        """The line begins with a value for each."""
        return dict(zip(self._indices, line.tolist(), strict=False))


class Targets:
    """`values` has a line for each slot, and `varied` the paths of those with a series."""

    def __init__(self, flat: FlatModel, targets: Any) -> None:
        if not isinstance(targets, Mapping | None):
            raise ModelError(f"targets= takes a dict from variables to values, not {targets!r}.")
        self._flat, self._lines, self.varied = flat, dict[int, Floats](), list[str]()
        for name, given in (targets or {}).items():
            naming.slots_for(flat.names, name, "targets")
            entries, is_series = _by_entry(flat.names, name, given)
            for path, values in entries.items():
                if values[0] is not None:
                    self._add(path, values, is_series)
        self.slots, self.values = indices(list(self._lines)), of_one_length([*self._lines.values()])
        self.paths = [flat.names.slot_path(slot) for slot in self._lines]

    def _add(self, path: str, values: list[Any], is_series: bool) -> None:
        names = self._flat.names
        for slot in naming.slots_for(names, path, "targets"):
            if self._flat.events.holds(slot):
                raise ModelError(f"In targets=: {path} is discrete, and no steady state sets it.")
            self._lines[slot] = floats([start_value(names, slot, v, "target") for v in values])
            self.varied += [names.slot_path(slot)] * is_series


class Free(NamedTuple):
    members: list[Member]
    low: Floats
    high: Floats
    fallbacks: dict[str, float]
    """First values for those that have no number in the model."""
    guesses: dict[str, Any]

    @property
    def indices(self) -> Indices:
        return indices(list(map(naming.index_of, self.members)))

    @classmethod
    def of(cls, flat: FlatModel, free: Any) -> Free:
        is_dict = isinstance(free, Mapping)
        bounds, fallbacks, guesses = {}, {}, {}
        entries = free.items() if is_dict else [(name, None) for name in naming.listed(free)]
        naming.settable_for(flat.names, [name for name, _ in entries], "free")
        for path, given in [
            e for entry in entries for e in naming.guess_for_each(flat.names, *entry)
        ]:
            for member in naming.settable_for(flat.names, path, "free"):
                info = flat.names.parameter(naming.index_of(member))[1]
                first, low, high = naming.guess_and_bounds(member.path, info, given, "free")
                bounds[member] = low, high
                if first is not None:
                    guesses[member.path] = first
                elif member.variable in flat.driven_inputs or naming.lacks_value(flat, member):
                    fallbacks[member.path] = min(max(0.0 if info.is_input else 1.0, low), high)
        lows, highs = floats(list(bounds.values())).reshape(-1, 2).T
        return cls(list(bounds), lows, highs, fallbacks, guesses)


def of_one_length(series: list[Floats]) -> list[Floats]:
    lengths = sorted({len(each) for each in series} - {1})
    if len(lengths) > 1:
        raise ModelError(
            f"The series have {listing(list(map(str, lengths)))} values. They are followed side by "
            "side, so give them one length; for a grid use ac.sweep."
        )
    return [np.broadcast_to(each, max(lengths, default=1)) for each in series]


def _by_entry(names: Names, name: Any, given: Any) -> tuple[dict[str, list[Any]], bool]:
    """The values for each entry of what is named, and whether they are a series."""
    is_series, entries = _depth(given) > len(paths_of(names, name)[1]), dict[str, list[Any]]()
    if is_series and len(given) == 0:
        raise ModelError(f"The series of values for {name} is empty.")
    for each in given if is_series else [given]:
        for path, value in assignments(names, name, each):
            entries.setdefault(path, []).append(value)
    return entries, is_series


def _depth(given: Any) -> int:
    given = getattr(given, "magnitude", given)
    if isinstance(given, list | tuple | range):
        return 1 + (_depth(given[0]) if len(given) else 0)
    return len(getattr(given, "shape", ()))
