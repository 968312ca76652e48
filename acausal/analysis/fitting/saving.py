"""Writes a fit as the TOML file of a run, with its provenance, and reads such files."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from acausal.analysis.arguments import make_key
from acausal.analysis.experiment import get_file_hashes
from acausal.analysis.fitting.agreement import Agreement
from acausal.analysis.fitting.fit_history import FittedData, fingerprint_data, remember_fit
from acausal.compiler.flat.flat_model import FlatModel
from acausal.core.errors import DataError
from acausal.core.files import check_folder, open_draft
from acausal.core.units.quantities import is_quantity, unit_of
from acausal.io.pages import is_page
from acausal.simulation import run_config as config_file
from acausal.simulation.run_config import Config
from acausal.tables.table import Table, get_degrees, get_piecewise

_HEADER = (
    "# Estimates in SI units, for `--config` or ac.read_config. [fit] only tells their origin."
)


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read a `--config` file as keywords for `simulate`. A saved fit also suits `validate`."""
    config = config_file.read_config(Path(path))
    remember_saved_fit(config)
    options = config.merge_arguments(Config()) | {"variants": config.variants}
    is_empty = {key: isinstance(each, dict | list) and not each for key, each in options.items()}
    return {k: v for k, v in options.items() if k not in ("out", "plot") and not is_empty[k]}


def remember_saved_fit(config: Config) -> None:
    """If the file is that of a fit, let later validations recognise the fit's data."""
    estimated, digests = config.fit.get("std"), config.fit.get("series")
    if isinstance(estimated, dict) and isinstance(digests, list):
        estimates = {path: v for path, v in config.parameters.items() if path in estimated}
        remember_fit(FittedData(frozenset(map(str, digests))), estimates)


def describe_provenance(found: Agreement[Any], own: Sequence[Mapping[Any, Any]]) -> dict[str, Any]:
    """Return the provenance of a fit or a validation. `own` has each experiment's estimates."""
    runs, experiments = [run.provenance for run in found.runs], []
    files = {name: digest for run in runs for name, digest in run["files"].items()}
    for experiment, run, estimates in zip(found.experiments, runs, own, strict=True):
        read = get_file_hashes(experiment)
        files |= {n if files.get(n, d) == d else f"{n} ({d[:8]})": d for n, d in read.items()}
        experiments.append({
            "name": experiment.name,
            "samples": len(experiment.t),
            "files": read,
            "estimates": {k: v for k, v in estimates.items() if not isinstance(v, Table)},
            "overridden": run["parameters"]["overridden"],
            **{key: run[key] for key in ("inputs", "initial", "solver")},
        })  # fmt: skip
    shared = {key: runs[0][key] for key in ("version", "model", "parameters", "variants")}
    solver = {key: runs[0]["solver"][key] for key in ("method", "rtol", "atol", "max_step")}
    data = {"files": files, "series": sorted(fingerprint_data(found.experiments).digests)}
    return shared | {"solver": solver} | data | {"experiments": experiments}


def write_config(path: str | os.PathLike[str], sections: dict[str, Any]) -> None:
    import tomli_w

    text = tomli_w.dumps(_drop_blanks({"format": config_file.FORMAT} | sections))
    with open_draft(path) as file:
        file.write(f"{_HEADER}\n{text}".encode())


def check_fit_name(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() != ".toml" and not is_page(path):
        raise DataError(f"A fit is saved as a .toml file or an .html report, not as {path}.")
    check_folder(path)


def check_validation_name(path: str | os.PathLike[str]) -> None:
    if not is_page(path):
        raise DataError(f"A validation is saved as an .html report, not as {path}.")
    check_folder(path)


def make_section(flat: FlatModel, entries: Any) -> dict[str, Any]:
    """Convert a dict of a run's values to one with paths as keys and TOML values."""
    if not isinstance(entries, dict | None):
        raise DataError("A file cannot hold a result as a condition. Put it in the experiments.")
    pairs = (entries or {}).items()
    return {path: _to_toml(path, v) for name, v in pairs for path in _find_paths(flat, name)}


def _find_paths(flat: FlatModel, name: Any) -> list[str]:
    if not isinstance(name, Table):
        return [name if isinstance(name, str) else make_key(flat.names, name)]
    named = flat.parameters.named
    holders = named[flat.parameters.given.take(named).find_uses(get_piecewise(name))].tolist()
    if not holders:
        raise DataError(f"{name!r} has no path, so a file cannot name it. Make it an attribute.")
    return [flat.names.parameter_path(each) for each in holders]


def _to_toml(path: str, value: Any) -> Any:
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
    is_array = type(value) is np.ndarray or np.ndim(getattr(value, "magnitude", 0))
    if is_array or isinstance(value, list | tuple):
        return [_to_toml(path, each) for each in value]
    if is_quantity(value):
        return f"{float(value.magnitude)!r} {unit_of(value)}"
    if isinstance(value, str | int | float | np.number):
        return value if isinstance(value, str) else float(value)
    remedy = "Put that in the model, or in the experiments."
    raise DataError(f"A file cannot hold what the fit gives {path}, {value!r}. {remedy}")


def _drop_blanks(value: Any) -> Any:
    """Remove the entries that are empty or None, which TOML cannot express."""
    if isinstance(value, list | tuple):
        return [_drop_blanks(each) for each in value]
    if not isinstance(value, dict):
        return value
    entries = {key: _drop_blanks(each) for key, each in value.items() if each is not None}
    return {key: each for key, each in entries.items() if each not in ({}, [])}
