"""A fit as the TOML file of a run, and such a file as options."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.analysis.arguments import make_key
from acausal.analysis.fitting.conditions import starts_of
from acausal.analysis.fitting.reuse import FittedData, marked
from acausal.compiler.flat.model import FlatModel
from acausal.core.errors import DataError
from acausal.core.files import check_folder, write_whole
from acausal.core.units.quantities import is_quantity, unit_of
from acausal.io.pages import is_page
from acausal.results.dataset import Dataset
from acausal.simulation.config import config_file as reading
from acausal.simulation.config.run_config import Config
from acausal.simulation.preparation import list_entries
from acausal.simulation.result import recording_of
from acausal.tables.table import Table, get_degrees

if TYPE_CHECKING:
    from acausal.analysis.fitting.fit_report import Fit
    from acausal.analysis.fitting.validation import Validation

_HEADER = (
    "# Estimates in SI units, for `--config` or ac.read_config. [fit] only tells their origin.\n"
)


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """A `--config` file as keywords for `simulate`. Those of a saved fit suit `validate` too."""
    config = reading.read_config(Path(path))
    options = config.arguments(Config()) | {"variants": config.variants}
    options["parameters"] = with_origin(options["parameters"], config)
    is_empty = {key: isinstance(each, dict | list) and not each for key, each in options.items()}
    return {k: v for k, v in options.items() if k not in ("out", "plot") and not is_empty[k]}


def with_origin(parameters: Mapping[str, Any], config: Config) -> dict[str, Any]:
    """Those that the file has from a fit remember its data."""
    estimated, digests = config.fit.get("std"), config.fit.get("series")
    if not (isinstance(estimated, dict) and isinstance(digests, list)):
        return dict(parameters)
    data = FittedData(frozenset(map(str, digests)))
    return {
        path: marked(value, data)
        if path in estimated and isinstance(value, float | Table)
        else value
        for path, value in parameters.items()
    }


def provenance_of(found: Fit | Validation) -> dict[str, Any]:
    of_runs = [run.provenance for run in found.runs]
    files = {name: digest for each in of_runs for name, digest in each["files"].items()}
    experiments = []
    for experiment, own, estimates in zip(
        found.experiments, of_runs, found.own_parameters, strict=True
    ):
        read = {s._title: s.sha256 for s in experiment._sources if isinstance(s, Dataset)}
        files |= {n if files.get(n, d) == d else f"{n} ({d[:8]})": d for n, d in read.items()}
        experiments.append({
            "name": experiment.name,
            "samples": len(experiment.t),
            "files": read,
            "estimates": {k: float(v) for k, v in estimates.items() if not isinstance(v, Table)},
            "overridden": own["parameters"]["overridden"],
            **{key: own[key] for key in ("inputs", "initial", "solver")},
        })  # fmt: skip
    shared = {key: of_runs[0][key] for key in ("version", "model", "parameters", "variants")}
    solver = {key: of_runs[0]["solver"][key] for key in ("method", "rtol", "atol", "max_step")}
    data = {"files": files, "series": sorted(FittedData.of(found.experiments).digests)}
    return shared | {"solver": solver} | data | {"experiments": experiments}


def save_fit(fit: Fit, path: str | os.PathLike[str]) -> None:
    import tomli_w

    flat, options, record = recording_of(fit.runs[0]).program.flat, fit._options, fit.provenance
    fixed = _section(flat, options.parameters)
    solver = record["solver"] | {"method": options.solver}
    document: dict[str, Any] = {
        "format": reading.FORMAT,
        "solver": solver,
        "variants": {key: each.active for key, each in flat.names.levels.choices.items()},
        "parameters": fixed | _section(flat, fit.parameters),
        "inputs": _section(flat, options.inputs),
        "initial": [e if isinstance(e, str) else _section(flat, e) for e in starts_of(fit)],
        "guess": {k: v for e in list_entries(options.guess) for k, v in _section(flat, e).items()},
        "fit": {
            "converged": fit.converged,
            "aic": fit.aic,
            "bic": fit.bic,
            "unidentifiable": fit.unidentifiable,
            "correlation": fit.correlation.tolist(),
            "std": _section(flat, fit.std),
            "rmse": dict(fit.rmse),
            **record,
        },
    }
    document["inputs"] = {
        k: v for k, v in document["inputs"].items() if k not in document["parameters"]
    }
    text = _HEADER + tomli_w.dumps(_without_blanks(document))
    write_whole(path, lambda file: file.write(text.encode()))


def check_fit_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() != ".toml" and not is_page(path):
        raise DataError(f"A fit is saved as a .toml file or an .html report, not as {path}.")
    check_folder(path)


def check_validation_name(path: str | os.PathLike[str]) -> None:
    if not is_page(path):
        raise DataError(f"A validation is saved as an .html report, not as {path}.")
    check_folder(path)


def _section(flat: FlatModel, entries: Any) -> dict[str, Any]:
    if not isinstance(entries, dict | None):
        raise DataError("A file cannot hold a result as a condition. Put it in the experiments.")
    return {
        path: _plain(path, value)
        for name, value in (entries or {}).items()
        for path in _paths(flat, name)
    }


def _paths(flat: FlatModel, name: Any) -> list[str]:
    if not isinstance(name, Table):
        return [name if isinstance(name, str) else make_key(flat.names, name)]
    named = flat.parameters.named
    holders = named[flat.parameters.given[named] == name._piecewise.handle].tolist()
    if not holders:
        raise DataError(f"{name!r} has no path, so a file cannot name it. Make it an attribute.")
    return [flat.names.parameter_path(each) for each in holders]


def _plain(path: str, value: Any) -> Any:
    if isinstance(value, Table):
        axes = [axis.tolist() for axis in value.axes]
        units, degrees = [unit or "" for unit in value.units], [n or 0 for n in get_degrees(value)]
        return {
            "x": axes if len(axes) > 1 else axes[0],
            "y": value.values.tolist(),
            "method": value.method,
            "outside": value.outside,
            "units": units if any(units) else None,
            "degree": degrees if any(degrees) else None,
            "name": value.name or None,
        }
    if (
        isinstance(value, list | tuple)
        or np.ndim(getattr(value, "magnitude", 0))
        or type(value) is np.ndarray
    ):
        return [_plain(path, each) for each in value]
    if is_quantity(value):
        return f"{float(value.magnitude)!r} {unit_of(value)}"
    if isinstance(value, str | int | float | np.number):
        return value if isinstance(value, str) else float(value)
    raise DataError(
        f"A file cannot hold what the fit gives {path}, {value!r}. Put that in the model, or in "
        "the experiments."
    )


def _without_blanks(value: Any) -> Any:
    """TOML has no None."""
    if isinstance(value, list | tuple):
        return [_without_blanks(each) for each in value]
    if not isinstance(value, dict):
        return value
    entries = {key: _without_blanks(each) for key, each in value.items() if each is not None}
    return {key: each for key, each in entries.items() if each not in ({}, [])}
