"""`acausal run`, `check` and `verify`."""

from __future__ import annotations

import argparse
import functools
from pathlib import Path

from acausal.analysis.verifying.verification import verify as verified
from acausal.cli.outputs import Outputs
from acausal.cli.request import by_name, requested
from acausal.cli.summary import RunSummary
from acausal.core.errors import Interrupted, ModelError, SimulationError
from acausal.frontends.python.component import Component
from acausal.frontends.python.flatten import topology_alone
from acausal.frontends.python.translation.selection import rules_of
from acausal.io.pages import is_page
from acausal.plotting.scales import Units
from acausal.simulation.config.run_config import check_run
from acausal.simulation.model import Model, as_model
from acausal.simulation.simulate import simulate


def check(options: argparse.Namespace) -> None:
    with requested(options, preview=functools.partial(_draw, options)) as (model, arguments):
        Outputs.of_run(options, arguments)  # it refuses the files that a run would refuse
        print(check_run(model, arguments, checks_times=options.config is not None))


def _draw(
    options: argparse.Namespace, system: Component | Model, choices: list[dict[str, str]]
) -> None:
    """It comes before the checks, since a picture helps most where they fail."""
    if options.diagram is None and not options.expand:
        return
    from acausal.ir.schematic import fold_topology
    from acausal.plotting.diagram.drawing import plot_diagram

    if isinstance(system, Component):
        topology = topology_alone(system, [rule for each in choices for rule in rules_of(each)])[0]
    else:
        topology = functools.reduce(as_model, choices, system)._flat.topology
    default = f"{Path(options.model).stem}_diagram.png"
    files = [Path(name or default) for name in options.diagram or [default]]
    for file in Outputs(options, [], files).plots:
        plot_diagram(fold_topology(topology, options.expand), file)
        print(f"Wrote {file}")


def run(options: argparse.Namespace) -> None:
    with requested(options) as (model, arguments):
        outputs = Outputs.of_run(options, arguments)
        units = _units(options.units, outputs)
        try:
            result = simulate(model, **arguments)
        except (SimulationError, Interrupted) as error:
            if error.result is not None and len(error.result._t):
                outputs.save_partial(error.result, "run")
            raise
    outputs.write(RunSummary(result), result, result, units)


def _units(flags: list[str], outputs: Outputs) -> Units:
    """As far as they can be checked before the run."""
    entries = [entry.rpartition("=") for flag in flags for entry in flag.split(",")]
    if not entries:
        return None
    from acausal.plotting.scales import check_unit_names

    if not outputs.plots and not any(map(is_page, outputs.saved)):
        raise ModelError("--units needs --plot, or --out with .html. Data files are in SI units.")
    paths, units = ([entry[k].strip() for entry in entries] for k in (0, 2))
    if any(paths) != all(paths):
        raise ModelError("--units takes either units, as in degC,h, or only PATH=UNIT pairs.")
    check_unit_names(units)
    return by_name(zip(paths, units, strict=True), "--units") if all(paths) else units


def verify(options: argparse.Namespace) -> None:
    with requested(options) as (model, arguments):
        outputs = Outputs.of_run(options, arguments)
        found = verified(model, tol=options.tol, **arguments)
    outputs.write(found, found.result, found)
    if found.passed is False or not found.trusted:
        raise SimulationError("The run is not verified.")
