"""`acausal sweep` and `acausal linearize`."""

from __future__ import annotations

import argparse
import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from acausal.analysis.arguments import Target
from acausal.analysis.linear import linearization
from acausal.analysis.points.steady_states import trim
from acausal.analysis.sweeps import sweep as sweeping
from acausal.cli.outputs import Outputs
from acausal.cli.request import by_name, requested
from acausal.core.errors import Interrupted, ModelError, SimulationError, counted
from acausal.io.pages import is_page
from acausal.simulation.model import Model
from acausal.simulation.overrides import apply_overrides

_OVER_TIME = "times", "solver", "max_step"


def sweep(options: argparse.Namespace) -> None:
    if not options.vary:
        raise ModelError("Say what to vary, as in --vary winding.R=0.4,0.5,0.6.")
    if options.workers is not None and options.workers < 1:
        raise ModelError(f"--workers takes a count from 1, not {options.workers}.")
    threads = ThreadPoolExecutor(options.workers) if options.workers else contextlib.nullcontext()
    with requested(options) as (model, arguments), threads as executor:
        outputs = Outputs.of_run(options, arguments)
        if page := next(filter(is_page, outputs.saved), None):
            raise ModelError(f"A sweep is saved as .csv, .npz or .mat, not as {page}.")
        for name in _OVER_TIME if arguments["stop"] == "steady" else ():
            arguments[name] = getattr(options, name)  # those of a TOML file are for its runs
        values = _grid(model, arguments, options.vary)
        try:
            runs = sweeping.sweep(model, values=values, executor=executor, **arguments)
        except Interrupted as stop:
            if stop.result.ok.any():
                outputs.save_partial(stop.result, "sweep")
            raise
    outputs.write(runs, runs, runs)
    if runs.failures:
        raise SimulationError(f"{counted(len(runs.failures), 'run')} of {len(runs):,} failed.")


def _grid(model: Model, arguments: dict[str, Any], given: list[tuple[str, str]]) -> dict[str, Any]:
    names = apply_overrides(model._flat, None, arguments["inputs"])[0].names
    grid = {}
    for path, text in given:
        if path in grid:
            raise ModelError(f"--vary names {path} twice. Give all its values at once.")
        grid[path] = _range(Target(names, path), text) if ":" in text else text.split(",")
    return grid


def _range(target: Target, text: str) -> Any:
    first, last, count, *spacing = [*map(str.strip, text.split(":")), *[""] * (text.count(":") < 2)]
    if not count.isdecimal() or int(count) < 2 or spacing not in ([], ["log"]):
        raise ModelError(
            f"In --vary {target.label}, write FROM:TO:COUNT with a count from 2, as in 0.4:0.6:5, "
            f"or FROM:TO:COUNT:log; not {text!r}."
        )
    ends = np.array([target.checked(first), target.checked(last)])
    if not np.isfinite(ends).all() or (spacing and not (ends[0] * ends[1] > 0).all()):
        sign = ", of one sign and not 0" * len(spacing)
        raise ModelError(f"In --vary {target.label}, the ends of {text!r} must be finite{sign}.")
    return (np.geomspace if spacing else np.linspace)(ends[0], ends[1], int(count))


def linearize(options: argparse.Namespace) -> None:
    for out in options.files:
        if out.suffix.lower() not in (".npz", ".mat") or not out.parent.is_dir():
            raise ModelError(f"--out takes a .npz or .mat file in a folder that exists, not {out}.")
    if bool(options.target) != bool(options.free):
        raise ModelError("--target and --free go together: free one input for each target.")
    with requested(options) as (model, arguments):
        outputs = Outputs(options, options.files, options.plot or [])
        conditions = _conditions(arguments)
        point: Any = "steady" if "steady" in arguments["initial"] else None
        if options.target:
            point = trim(model, by_name(options.target, "--target"), options.free, **conditions)
            print(point)
        linear = linearization.linearize(
            model,
            inputs=options.inputs,
            outputs=arguments.get("outputs"),
            at=point,
            states=options.states,
            **conditions,
        )
    outputs.write(linear, linear, linear)


def _conditions(arguments: dict[str, Any]) -> dict[str, Any]:
    """`inputs=` has another meaning here, and `parameters=` takes values of inputs too."""
    return {
        "start": arguments.get("start", 0.0),
        "parameters": arguments["inputs"] | arguments["parameters"],
        "initial": [entry for entry in arguments["initial"] if entry != "steady"],
        "guess": arguments["guess"],
    }
