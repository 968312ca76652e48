"""`result.provenance`: what a run was made from, as a dict of plain values."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.flat.hashing import hash_model
from acausal.core.arrays import Floats, Indices, indices, joined, mask_of
from acausal.core.version import VERSION
from acausal.ir.names import REPLACED, Names
from acausal.simulation.settings import Settings
from acausal.tables.piecewise import Piecewise, is_handle, table_of, tables_in

MAX_ENTRIES = 1_000


def describe_provenance(flat: FlatModel, p: Floats, settings: Settings) -> dict[str, Any]:
    """`p` begins with the parameters of the flat model."""
    flat = flat.mechanism.whole or flat
    original = flat.rewiring.original if flat.rewiring else flat
    choices = flat.names.levels.choices
    return {
        "version": VERSION,
        "model": {"name": flat.names.title, "hash": hash_model(original, {})},
        "parameters": _parameters(flat, p, settings.overrides),
        "inputs": _inputs(flat, p, settings.overrides),
        "initial": _initial(flat, settings),
        "variants": _bounded(((path, each.active) for path, each in choices.items()), len(choices)),
        "solver": _solver(flat, settings),
        "files": list_file_hashes(find_tables_read(flat, p)),
    }


def to_json_value(value: float) -> Any:
    """A parameter's value as JSON can hold it."""
    if is_handle(value):
        facts = table_of(value).facts
        origin = {"file": facts.file.name, "sha256": facts.file.sha256} if facts.file else {}
        return {"table": facts.name, "hash": facts.digest, **origin}
    return float(value) if math.isfinite(value) else str(float(value))


def find_tables_read(flat: FlatModel, p: Floats) -> tuple[Piecewise, ...]:
    """Without those that a run has put out of use, by giving an input another source."""
    return tables_in(
        p[joined([find_used_parameters(flat), *(lookup.tables for lookup in flat.lookups)])]
    )


def list_file_hashes(tables: Iterable[Piecewise]) -> dict[str, str]:
    """Different files of one name are numbered."""
    files = sorted({table.facts.file._replace(path="") for table in tables if table.facts.file})
    return {
        name + f" ({number})" * (number > 1): file.sha256
        for name, alike in itertools.groupby(files, lambda file: file.name)
        for number, file in enumerate(alike, 1)
    }


def _bounded(entries: Iterable[tuple[str, Any]], count: int) -> dict[str, Any]:
    more = {"(more)": count - MAX_ENTRIES} if count > MAX_ENTRIES else {}
    return dict(itertools.islice(entries, MAX_ENTRIES)) | more


def _by_path(names: Names, p: Floats, places: Any) -> dict[str, Any]:
    return _bounded(((names.parameter_path(k), to_json_value(p[k])) for k in places), len(places))


def _by_slot(names: Names, values: Mapping[int, float | None]) -> dict[str, Any]:
    entries = (
        (names.slot_path(slot), None if value is None else to_json_value(value))
        for slot, value in values.items()
    )
    return _bounded(entries, len(values))


def _owners(names: Names, parameters: Indices) -> Indices:
    return indices(np.searchsorted(names.parameter_base, parameters, side="right") - 1)


def _own_parameter(names: Names, variable: int) -> int:
    """That of an input."""
    part, info = names.variable(variable)
    return (
        int(names.parameter_base[part]) + names.get_declarations(part).parameter_offsets[info.name]
    )


def find_used_parameters(flat: FlatModel) -> Indices:
    """The named parameters, but not those of a replaced block or of an input that is driven."""
    names, named = flat.names, np.sort(flat.parameters.named)
    is_replaced = np.array([path.startswith(REPLACED) for path in names.paths])
    driven = {_own_parameter(names, variable) for variable in flat.driven_inputs}
    is_idle = mask_of(len(flat.parameters.given), list(driven - flat.tabled_inputs))
    return indices(named[~is_replaced[_owners(names, named)] & ~is_idle[named]])


def _parameters(flat: FlatModel, p: Floats, overrides: Mapping[int, float]) -> dict[str, Any]:
    names, used = flat.names, find_used_parameters(flat)
    if len(used) > MAX_ENTRIES:  # those of the outer parts say most
        depths = np.array([path.count(".") + path.count("[") for path in names.paths])
        used = used[np.argsort(depths[_owners(names, used)], kind="stable")]
    overridden = [k for k in sorted(overrides) if not names.parameter(k)[1].is_input]
    return {
        "overridden": _by_path(names, p, overridden),
        "values": _by_path(names, p, used),
        "hash": hash_model(flat, overrides),
    }


def _inputs(flat: FlatModel, p: Floats, overrides: Mapping[int, float]) -> dict[str, Any]:
    names = flat.names
    sources = flat.rewiring.sources if flat.rewiring else {}
    texts = {_own_parameter(names, variable): text for variable, text in sources.items()}
    places = sorted({*texts, *(k for k in overrides if names.parameter(k)[1].is_input)})
    entries = ((names.parameter_path(k), texts.get(k) or to_json_value(p[k])) for k in places)
    return _bounded(entries, len(places))


def _initial(flat: FlatModel, settings: Settings) -> dict[str, Any]:
    given = _changed(flat.initial, settings.initial, settings.restated[0])
    if settings.carried is None:
        return _by_slot(flat.names, given)
    if settings.steady_point is not None:
        origin = {"steady": _initial(flat, settings.steady_point.settings)}
    else:
        slots, values = (array.tolist() for array in settings.carried)
        origin = {"result": _by_slot(flat.names, dict(zip(slots, values, strict=True)))}
    since = {slot: value for slot, value in given.items() if value is not None}
    return {"(from)": origin} | _by_slot(flat.names, since)


def _changed(
    own: Mapping[int, int], merged: Mapping[int, float], restated: frozenset[int]
) -> dict[int, float | None]:
    """The conditions that a run has added or changed, and None for those that it has released."""
    return {slot: merged.get(slot) for slot in sorted(merged.keys() - own.keys() | restated)}


def _solver(flat: FlatModel, settings: Settings) -> dict[str, Any]:
    guess = _changed(flat.guess, settings.guess, settings.restated[1])
    rare = {"fixed_step": settings.fixed_step, "guess": _by_slot(flat.names, guess)}
    return {
        "method": (settings.solver_used or settings.solver)
        if settings.frozen_at is None
        else "steady",
        "rtol": settings.rtol,
        "atol": settings.atol,
        "max_step": settings.max_step,
        "start": to_json_value(settings.start),
        "stop": to_json_value(settings.stop),
    } | {name: value for name, value in rare.items() if value}
