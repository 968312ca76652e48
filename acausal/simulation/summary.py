"""Describes a model: the text of `Model.summary`, and the table of its parts."""

import textwrap
from collections import Counter, defaultdict

import numpy as np

from acausal.compiler.flat.event_tables import Events
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.diagnostics import describe_islands
from acausal.compiler.structure.mechanisms import describe_redundancy
from acausal.core.cards import Listing
from acausal.core.errors import counted, listing
from acausal.ir.topology import Topology
from acausal.runtime.problem import Problem
from acausal.simulation.diagnostics.equation_errors import describe_values
from acausal.simulation.initialization.consistent_start import Start, find_start
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.sparse.matching import match
from acausal.tables.parameter_array import ParameterArray


def summarise(program: Program, p: ParameterArray, settings: Settings) -> str:
    """Find the start for these settings, and return a text on it and on the program."""
    program.compile()
    flat, system, problem = program.flat, program.system, new_problem(program, p, settings)
    start = find_start(program, problem, p, settings)
    states, derivatives = start.states.free, int(system.differentiations.sum())
    rows = {
        "parts": _describe_parts(program),
        "equations": f"{flat.row_count:,} in {counted(len(flat.batches), 'equation template')}",
        "parameters": f"{len(flat.parameters.named):,}",
        "index": f"{system.index}",
        "differentiated": _describe_differentiated(program),
        "eliminated": counted(flat.row_count + derivatives - system.row_count, "equation"),
        "solved each step": f"{counted(system.row_count, 'unknown')}, by "
        f"{counted(len(system.batches), 'native loop')}, "
        f"{'linear' if problem.is_linear else 'nonlinear'}",
        "blocks": _describe_blocks(problem, start),
        "states": f"{len(states):,}: {program.list_paths(states)}" if len(states) else "none",
        "default starts": describe_values(program, problem.z, start.defaulted, 8) or "none",
    }
    if (levels := flat.names.levels).choices:
        rows["levels"] = str(levels)
    if levels.dropped:
        dropped = listing(levels.dropped, 12)
        rows["dropped connections"] = f"to {dropped}; the active parts lack these"
    if flat.events:
        rows["events"] = _describe_events(flat.events)
    if system.combined_rows:
        rows["hidden constraints"] = f"{system.combined_rows:,}, found by exact elimination"
    if flat.mechanism.loops:
        rows["closed loops"] = f"{len(flat.mechanism.loops):,}"
    if flat.mechanism.redundancy.count:
        rows["redundant"] = describe_redundancy(flat)
    if system.islands:
        rows["floating"] = describe_islands(flat, system.islands)
    lines = [
        textwrap.fill(text, 100, initial_indent=f"  {label:<20}", subsequent_indent=" " * 22)
        for label, text in rows.items()
    ]
    return "\n".join([f"Model {flat.names.title!r}", *lines])


def tabulate_parts(flat: FlatModel) -> Listing:
    """Return a table of the outermost parts and their levels. An array takes one row."""
    topology, parts = flat.topology, defaultdict[str, list[int]](list)
    for part in np.flatnonzero(topology.parents == 0).tolist():
        name, bracket, _ = topology.paths[part].partition("[")
        parts[f"{name}[*]" if bracket else name].append(part)
    rows = (_describe_outer_part(topology, name, own) for name, own in parts.items())
    return Listing(("part", "class", "level", "domains"), rows, len(parts))


def _describe_outer_part(topology: Topology, name: str, parts: list[int]) -> tuple[str, ...]:
    outlines = [topology.outlines[k] for k in np.unique(topology.outline_of[parts])]
    classes = ", ".join(dict.fromkeys(outline.class_name for outline in outlines))
    levels = dict.fromkeys(topology.levels[part] for part in parts if part in topology.levels)
    domains = dict.fromkeys(domain.name for outline in outlines for domain in outline.domains)
    count = f"{len(parts):,} × " if name.endswith("]") else ""
    return name, count + classes, ", ".join(levels), ", ".join(domains)


def _describe_parts(program: Program) -> str:
    names = program.flat.names
    classes: Counter[str] = Counter()
    counts = np.bincount(names.declarations_of[1:], minlength=len(names.declarations))
    for declarations, count in zip(names.declarations, counts.tolist(), strict=True):
        if count and not any(info.role == "auxiliary" for info in declarations.variables):
            classes[declarations.class_name.lstrip("_")] += count
    common = listing([f"{count:,} {name}" for name, count in classes.most_common()], 12)
    return f"{classes.total():,}: {common}" if classes else "none"


def _describe_events(events: Events) -> str:
    counts = {
        "located condition": len(events.state_events.position),
        "scheduled condition": len(events.time_events.position),
        "scheduled table": len(events.schedules.position),
        "when": len(np.unique(events.actions.trigger)),
        "discrete variable": len(events.discretes.position),
        "delay": len(events.delays.position),
    }
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def _describe_differentiated(program: Program) -> str:
    flat = program.flat
    rows = np.flatnonzero(program.system.differentiations)
    parts = np.setdiff1d(flat.row_part[rows], [-1])
    paths = [flat.names.paths[part] or flat.names.title for part in parts[:8]]
    where = f", in {listing(paths, total=len(parts))}" if len(parts) else ""
    return counted(len(rows), "equation") + where


def _describe_blocks(problem: Problem, start: Start) -> str:
    """Describe the blocks of equations that give all other unknowns from the states."""
    size = problem.row_count
    _, rows, columns = problem.select_entries(np.arange(size), start.consistency.unknowns)
    matching = match(rows, columns, (size, size))
    if size == 0 or not matching.is_perfect:
        return "none"
    sizes = np.bincount(matching.label_blocks())
    loops = counted(int((sizes > 1).sum()), "algebraic loop")
    largest = f", of at most {sizes.max():,}" if sizes.max() > 1 else ""
    return f"{len(sizes):,}, with {loops}{largest}"
