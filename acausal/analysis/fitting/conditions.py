"""The options that a fit brings to a later run, beneath those of that run."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from acausal.analysis.arguments import Target, make_key
from acausal.core.errors import ModelError
from acausal.ir.names import Names
from acausal.simulation.overrides import parse_initial_name
from acausal.simulation.preparation import list_entries

if TYPE_CHECKING:
    from acausal.analysis.fitting.fit_report import Fit

_METHOD = "solver", "rtol", "atol", "max_step"


def options_after(fit: Fit, given: Mapping[str, Any]) -> dict[str, Any]:
    """What the saved fit would hold, with `given` above it as flags lie above a file."""
    names, own = fit._names, fit._options
    given = {name: value for name, value in given.items() if value is not None}
    parameters = _by_path(names, own.parameters) | fit.parameters
    inputs = {k: v for k, v in _by_path(names, own.inputs).items() if k not in parameters}
    taken = paths_set_by(names, given)
    options: dict[str, Any] = {name: getattr(own, name) for name in _METHOD} | given
    options["initial"] = [*starts_of(fit), *list_entries(given.get("initial"))] or None
    options["guess"] = [*_entries(names, own.guess), *list_entries(given.get("guess"))] or None
    sections: dict[str, dict[Any, Any]] = {
        "variants": {path: choice.active for path, choice in names.levels.choices.items()},
        "parameters": _without(names, parameters, taken),
        "inputs": _without(names, inputs, taken),
    }
    for name, entries in sections.items():
        if isinstance(above := given.get(name, {}), Mapping):  # else the run explains it
            options[name] = {k: v for k, v in entries.items() if k not in above} | dict(above)
    return options


def starts_of(fit: Fit) -> list[Any]:
    """Its `initial=`. The starts that it estimated follow, since they would give way to that."""
    entries = _entries(fit._names, fit._options.initial)
    estimated = {
        path: v for name, v in fit.parameters.items() if (path := parse_initial_name(name))
    }
    return [*entries, estimated] if entries and estimated else entries


def paths_set_by(names: Names, options: Mapping[str, Any]) -> set[str]:
    """Those of the scalars that `parameters=` and `inputs=` give a value."""
    sections = [options.get("parameters"), options.get("inputs")]
    return _scalars(names, [key for each in sections if isinstance(each, Mapping) for key in each])


def _scalars(names: Names, keys: Iterable[Any]) -> set[str]:
    paths: set[str] = set()
    for key in keys:
        with contextlib.suppress(ModelError):  # the run explains it
            paths |= {scalar.path for scalar in Target(names, key).scalars}
    return paths


def _without(names: Names, entries: dict[Any, Any], taken: set[str]) -> dict[Any, Any]:
    if not taken:
        return entries
    return {k: v for k, v in entries.items() if not set() < _scalars(names, [k]) <= taken}


def _entries(names: Names, given: Any) -> list[Any]:
    return [_by_path(names, e) if isinstance(e, dict) else e for e in list_entries(given)]


def _by_path(names: Names, entries: Mapping[Any, Any] | None) -> dict[Any, Any]:
    """So that they suit another copy of the model too."""
    keyed = {}
    for name, value in (entries or {}).items():
        with contextlib.suppress(ModelError):
            name = name if isinstance(name, str) else make_key(names, name)
        keyed[name] = value
    return keyed
