"""Loads the model that a command names, and combines its flags with the settings in files."""

from __future__ import annotations

import argparse
import contextlib
import runpy
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from acausal.analysis.fitting.saving import with_origin
from acausal.core.errors import ModelError, did_you_mean
from acausal.frontends.python.component import Component
from acausal.io.result_files import check_writable
from acausal.simulation.config.config_file import read_config
from acausal.simulation.config.run_config import OPTIONS, Config
from acausal.simulation.model import Model

Preview = Callable[[Component | Model, list[dict[str, str]]], None]


@contextlib.contextmanager
def open_request(
    options: argparse.Namespace, defined: Iterable[str] = (), preview: Preview | None = None
) -> Iterator[tuple[Model, dict[str, Any]]]:
    """Yield the compiled model and the arguments of its run.

    Flags override the TOML file, which overrides `stop` and the `defined` names in the model's
    file. `preview` is called with the system and its variants before any equation is read. An
    error inside the block is traced to the line of the TOML file that caused it, if there is one.
    """
    config = Config() if options.config is None else read_config(options.config)
    flags = Config(
        {name: value for name in OPTIONS if (value := getattr(options, name, None)) is not None},
        variants=collect_pairs(options.variant, "--variant"),
        parameters=collect_pairs(options.set, "--set"),
        initial=["steady" if options.steady else None, collect_pairs(options.initial, "--initial")],
    )
    arguments = config.arguments(flags)
    arguments["parameters"] = with_origin(arguments["parameters"], config)
    for file in arguments.get("out", []):
        check_writable(file)
    system, namespace = _load_model(options.model)
    with config.blamed(system):
        if preview:
            preview(system, [config.variants, flags.variants])
        model = config.model(system, flags)
    with config.blamed(model):
        own = {name: namespace[name] for name in ("stop", *defined) if name in namespace}
        yield model, {"stop": 1.0} | own | arguments


def _load_model(given: str) -> tuple[Component | Model, dict[str, Any]]:
    """Run `file.py[:name]`, and return the model and all that the file defines."""
    file, _, name = given.rpartition(":")
    if not file or not name.isidentifier():
        file, name = given, "model"
    if not Path(file).is_file():
        raise ModelError(f"There is no file {file}.")
    sys.path.insert(0, str(Path(file).resolve().parent))  # as for any script
    namespace = runpy.run_path(file, run_name=Path(file).stem.strip("_"))
    if name not in namespace:
        models = [key for key, value in namespace.items() if isinstance(value, Component | Model)]
        raise ModelError(
            f"{file} defines no {name!r}. Assign the system to `model`, or name it as "
            f"{file}:name.{did_you_mean(name, models)}"
        )
    found = namespace[name]
    model = found() if callable(found) else found
    if not isinstance(model, Component | Model):
        raise ModelError(
            f"{name} in {file} gives a {type(model).__name__}, not a System or a part."
        )
    return model, namespace


def collect_pairs(pairs: Iterable[tuple[str, Any]], flag: str) -> dict[str, Any]:
    """Return the values of a repeated flag as a dict. A name that occurs twice is an error."""
    values = {}
    for name, value in pairs:
        if name in values:
            raise ModelError(f"{flag} names {name} twice. Keep one.")
        values[name] = value
    return values
