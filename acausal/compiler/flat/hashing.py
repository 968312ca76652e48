"""What goes into the hash of a flat model.

Its title, its classes, its messages and the places of its source lines stay out.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.compiler.flat.events import TABLES, Events
from acausal.compiler.flat.groups import Group
from acausal.core.arrays import Floats
from acausal.ir.names import Layout, Names
from acausal.symbolic.digests import digest
from acausal.tables.piecewise import is_handle, table_of

if TYPE_CHECKING:
    from acausal.compiler.flat.model import FlatModel


def model_hash(flat: FlatModel, overrides: Mapping[int, float]) -> str:
    """Of the given values and the formulas for the others, which machines may round differently."""
    given = flat.parameters.given.copy()
    given[list(overrides)] = list(overrides.values())
    return digest(flat.structure_hash, _values(given))


def structure_hash(flat: FlatModel) -> str:
    return digest(
        _names(flat.names),
        [_terms(groups) for groups in (flat.groups, flat.parameters.bindings, *flat.energy.groups)],
        [flat.node_of, flat.start, _pairs(flat.initial), _pairs(flat.guess)],
        [(each.is_fatal, each.is_strict, each.margins) for each in flat.requirements],
        _events(flat.events),
        [flat.mechanism.rows, flat.mechanism.gaps, flat.mechanism.reactions],
    )


def _values(given: Floats) -> list[Any]:
    """A table counts by its data, since its handle depends on its name and on rounding."""
    places = np.flatnonzero(is_handle(given))
    tables = "".join(table_of(handle).facts.digest for handle in given[places].tolist())
    return [np.where(is_handle(given), 0.0, given), places, tables]


def _terms(groups: Iterable[Group]) -> list[Any]:
    return [(group.shape, group.slots, group.parameters, group.rows) for group in groups]


def _pairs(mapping: Mapping[int, int]) -> Any:
    return np.array(sorted(mapping.items()))


def _names(names: Names) -> list[Any]:
    """The path of a helper is a formula as text, with the names of tables and functions."""
    is_helper = [any(v.role == "helper" for v in layout.variables) for layout in names.layouts]
    kinds = zip(names.paths, names.layout_of.tolist(), strict=True)
    paths = "\n".join(path for path, kind in kinds if not is_helper[kind])
    levels = "\n".join(f"{path}={choice.active}" for path, choice in names.levels.choices.items())
    return [paths, levels, names.layout_of, list(map(_declarations, names.layouts))]


def _declarations(layout: Layout) -> str:
    variables = [(v.name, v.unit, v.role, float(v.nominal), v.preferred) for v in layout.variables]
    return ascii([variables, [(each.name, each.unit) for each in layout.parameters]])


def _events(events: Events) -> list[Any]:
    tables = [getattr(events, name) for name in TABLES if name != "origins"]
    return [tables, _terms(events.logic), _terms(events.values), _pairs(events.outside)]
