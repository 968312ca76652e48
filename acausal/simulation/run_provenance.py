"""Builds `result.provenance`: what a run was made from, as a dict of plain values."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.flat.hashing import hash_model
from acausal.core.arrays import Indices, indices, joined, mask_of
from acausal.core.version import VERSION
from acausal.ir.names import REPLACED, Names
from acausal.simulation.settings import Settings
from acausal.tables.parameter_array import ParameterArray
from acausal.tables.piecewise import Piecewise

MAX_ENTRIES = 1_000


def describe_provenance(flat: FlatModel, p: ParameterArray, settings: Settings) -> dict[str, Any]:
    flat = flat.mechanism.whole or flat
    names, overrides, choices = flat.names, settings.overrides, flat.names.levels.choices
    used = find_used_parameters(flat)
    if len(used) > MAX_ENTRIES:  # those of the outer parts come first
        depths = np.array([path.count(".") + path.count("[") for path in names.paths])
        used = used[np.argsort(depths[names.find_parameter_owners(used)], kind="stable")]
    inputs = {k for k in overrides if names.parameter(k)[1].is_input}
    sources = flat.rewiring.sources if flat.rewiring else {}
    texts = {names.find_input_parameter(variable): text for variable, text in sources.items()}

    def describe(chosen: Any, texts: Mapping[int, str | None]) -> dict[str, Any]:
        entries = (
            (names.parameter_path(k), texts.get(k) or to_json_value(p.get(k))) for k in chosen
        )
        return _truncate(entries, len(chosen))

    original = flat.rewiring.original if flat.rewiring else flat
    return {
        "version": VERSION,
        "model": {"name": names.title, "hash": hash_model(original, {})},
        "parameters": {
            "overridden": describe(sorted(overrides.keys() - inputs), {}),
            "values": describe(used, {}),
            "hash": hash_model(flat, overrides),
        },
        "inputs": describe(sorted(texts.keys() | inputs), texts),
        "initial": _describe_initial(flat, settings),
        "variants": _truncate(
            ((path, each.active) for path, each in choices.items()), len(choices)
        ),
        "solver": _describe_solver(flat, settings),
        "files": list_file_hashes(find_tables_read(flat, p)),
    }


def to_json_value(value: float | Piecewise) -> Any:
    if isinstance(value, Piecewise):
        facts = value.facts
        origin = {"file": facts.file.name, "sha256": facts.file.sha256} if facts.file else {}
        return {"table": facts.name, "hash": facts.digest, **origin}
    return float(value) if math.isfinite(value) else str(float(value))


def find_tables_read(flat: FlatModel, p: ParameterArray) -> tuple[Piecewise, ...]:
    """Return the tables in use. That leaves out those of an input that has got another source."""
    used = joined([find_used_parameters(flat), *(lookup.tables for lookup in flat.lookups)])
    return tuple(table for table, _ in p.group_by_table(used))


def list_file_hashes(tables: Iterable[Piecewise]) -> dict[str, str]:
    """Return the hash of each table's file by name. Different files of one name are numbered."""
    files = sorted({table.facts.file._replace(path="") for table in tables if table.facts.file})
    return {
        f"{name} ({number})" if number > 1 else name: file.sha256
        for name, alike in itertools.groupby(files, lambda file: file.name)
        for number, file in enumerate(alike, 1)
    }


def find_used_parameters(flat: FlatModel) -> Indices:
    """Return the named parameters, but not those of a replaced block or of a driven input."""
    names, named = flat.names, np.sort(flat.parameters.named)
    is_replaced = np.array([path.startswith(REPLACED) for path in names.paths])
    driven = {names.find_input_parameter(variable) for variable in flat.driven_inputs}
    is_idle = mask_of(len(flat.parameters.given), list(driven - flat.tabled_inputs))
    return indices(named[~is_replaced[names.find_parameter_owners(named)] & ~is_idle[named]])


def _truncate(entries: Iterable[tuple[str, Any]], count: int) -> dict[str, Any]:
    more = {"(more)": count - MAX_ENTRIES} if count > MAX_ENTRIES else {}
    return dict(itertools.islice(entries, MAX_ENTRIES)) | more


def _describe_slots(names: Names, values: Mapping[int, float | None]) -> dict[str, Any]:
    plain = (None if value is None else to_json_value(value) for value in values.values())
    return _truncate(zip(map(names.slot_path, values), plain, strict=True), len(values))


def _find_changed(
    own: Mapping[int, int], merged: Mapping[int, float], replaced: frozenset[int]
) -> dict[int, float | None]:
    """Return the conditions that a run has added or changed, and None for those it has removed."""
    return {slot: merged.get(slot) for slot in sorted(merged.keys() - own.keys() | replaced)}


def _describe_initial(flat: FlatModel, settings: Settings) -> dict[str, Any]:
    given = _find_changed(flat.initial, settings.initial, settings.replaced_initial)
    if settings.carried is None:
        return _describe_slots(flat.names, given)
    if settings.steady_point is not None:
        origin = {"steady": _describe_initial(flat, settings.steady_point.settings)}
    else:
        slots, values = (array.tolist() for array in settings.carried)
        origin = {"result": _describe_slots(flat.names, dict(zip(slots, values, strict=True)))}
    since = {slot: value for slot, value in given.items() if value is not None}
    return {"(from)": origin} | _describe_slots(flat.names, since)


def _describe_solver(flat: FlatModel, settings: Settings) -> dict[str, Any]:
    guess = _find_changed(flat.guess, settings.guess, settings.replaced_guess)
    method = (settings.solver_used or settings.solver) if settings.frozen_at is None else "steady"
    usual = {name: getattr(settings, name) for name in ("rtol", "atol", "max_step")}
    span = {"start": to_json_value(settings.start), "stop": to_json_value(settings.stop)}
    rare = {"fixed_step": settings.fixed_step, "guess": _describe_slots(flat.names, guess)}
    return {"method": method} | usual | span | {k: value for k, value in rare.items() if value}
