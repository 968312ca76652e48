"""The hash of a flat model. Titles, class names, messages and source positions stay out of it."""

import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.compiler.flat.event_tables import TABLES
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.flat.parameter_values import Changes, override_given
from acausal.ir.names import Names
from acausal.ir.quantities import Declarations
from acausal.symbolic.digests import digest

_structure_hashes = weakref.WeakKeyDictionary[FlatModel, str]()


def hash_model(flat: FlatModel, overrides: Changes) -> str:
    """Hash the structure and the given values.

    A bound parameter counts by its formula, since machines may round its value differently. For the
    same reason a table counts by the data that it was made from.
    """
    if flat not in _structure_hashes:
        _structure_hashes[flat] = _hash_structure(flat)
    given = override_given(flat, overrides)
    places = np.flatnonzero(given.is_table())
    tables = "".join(given.get_table(place).facts.digest for place in places)
    given.numbers[places] = 0.0
    return digest(_structure_hashes[flat], [given.numbers, places, tables])


def _hash_structure(flat: FlatModel) -> str:
    events = flat.events
    tables = [getattr(events, name) for name in TABLES if name != "origins"]
    return digest(
        _list_names(flat.names),
        list(map(_list_terms, (flat.batches, flat.parameters.bindings, *flat.energy.batches))),
        [flat.node_of, flat.start, _sort_pairs(flat.initial), _sort_pairs(flat.guess)],
        [(each.is_fatal, each.is_strict, each.margins) for each in flat.requirements],
        [
            tables,
            _list_terms(events.logic),
            _list_terms(events.values),
            _sort_pairs(events.outside),
        ],
        [flat.mechanism.rows, flat.mechanism.gaps, flat.mechanism.reactions],
    )


def _list_terms(batches: Iterable[Batch]) -> list[Any]:
    return [(batch.template, batch.slots, batch.parameters, batch.rows) for batch in batches]


def _sort_pairs(mapping: Mapping[int, int]) -> Any:
    return np.array(sorted(mapping.items()))


def _list_names(names: Names) -> list[Any]:
    """Leave out the paths of auxiliary variables, which hold the names of tables and functions."""
    is_auxiliary = [any(v.role == "auxiliary" for v in own.variables) for own in names.declarations]
    parts = zip(names.paths, names.declarations_of.tolist(), strict=True)
    paths = "\n".join(path for path, index in parts if not is_auxiliary[index])
    levels = "\n".join(f"{path}={choice.active}" for path, choice in names.levels.choices.items())
    return [
        paths,
        levels,
        names.declarations_of,
        list(map(_write_declarations, names.declarations)),
    ]


def _write_declarations(own: Declarations) -> str:
    variables = [(v.name, v.unit, v.role, float(v.nominal), v.preferred) for v in own.variables]
    return ascii([variables, [(each.name, each.unit) for each in own.parameters]])
