"""What a model says of itself: the text of `Model.summary()`, and its tables in a notebook."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict

import numpy as np

from acausal.compiler.flat.event_tables import Events
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.closures import describe_redundancy
from acausal.compiler.structure.diagnostics import describe_islands
from acausal.core.arrays import positions
from acausal.core.cards import Listing
from acausal.core.errors import counted, listing
from acausal.ir.topology import Topology
from acausal.runtime.problem import Problem
from acausal.simulation.diagnostics.equation_errors import describe_values
from acausal.simulation.initialization.consistent_start import Start
from acausal.simulation.program import Program
from acausal.sparse.matching import match


def summarise(program: Program, problem: Problem, start: Start) -> str:
    flat, system = program.flat, program.system
    states = start.states.free
    state_paths = listing([program.path(place) for place in states[:8]], total=len(states))
    derivatives = int(system.differentiations.sum())
    rows = {
        "parts": _parts(program),
        "equations": f"{flat.row_count:,} in {counted(len(flat.batches), 'shape')}",
        "parameters": f"{len(flat.parameters.named):,}",
        "index": f"{system.index}",
        "differentiated": _differentiated(program),
        "eliminated": counted(flat.row_count + derivatives - system.row_count, "equation"),
        "solved each step": f"{counted(system.row_count, 'unknown')}, by "
        f"{counted(len(system.groups), 'native loop')}, "
        f"{'linear' if problem.is_linear else 'nonlinear'}",
        "blocks": _blocks(program, start),
        "states": f"{len(states):,}: {state_paths}" if len(states) else "none",
        "default starts": describe_values(program, problem.z, start.defaulted, 8) or "none",
    }
    if (levels := flat.names.levels).choices:
        rows["levels"] = str(levels)
    if levels.dropped:
        rows["dropped connections"] = (
            f"to {listing(levels.dropped, 12)}; the active parts lack these"
        )
    if flat.events:
        rows["events"] = _events(flat.events)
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


def list_parts(flat: FlatModel) -> Listing:
    """The outermost parts, of which an array takes one row, and the levels in use."""
    topology, parts = flat.topology, defaultdict[str, list[int]](list)
    for part in np.flatnonzero(topology.parents == 0).tolist():
        name, bracket, _ = topology.paths[part].partition("[")
        parts[name + "[*]" * bool(bracket)].append(part)
    rows = (_overview_row(topology, name, own) for name, own in parts.items())
    return Listing(("part", "class", "level", "domains"), rows, len(parts))


def _overview_row(topology: Topology, name: str, parts: list[int]) -> tuple[str, ...]:
    outlines = [topology.outlines[k] for k in np.unique(topology.outline_of[parts])]
    classes = ", ".join(dict.fromkeys(outline.class_name for outline in outlines))
    levels = dict.fromkeys(topology.levels[part] for part in parts if part in topology.levels)
    domains = dict.fromkeys(domain.name for outline in outlines for domain in outline.domains)
    count = f"{len(parts):,} × " * name.endswith("]")
    return name, count + classes, ", ".join(levels), ", ".join(domains)


def _parts(program: Program) -> str:
    names = program.flat.names
    classes: Counter[str] = Counter()
    counts = np.bincount(names.declarations_of[1:], minlength=len(names.declarations))
    for layout, count in zip(names.declarations, counts.tolist(), strict=True):
        if count and not any(info.role == "auxiliary" for info in layout.variables):
            classes[layout.class_name.lstrip("_")] += count
    common = listing([f"{count:,} {name}" for name, count in classes.most_common()], 12)
    return f"{classes.total():,}: {common}" if classes else "none"


def _events(events: Events) -> str:
    counts = {
        "located condition": len(events.switches.position),
        "scheduled condition": len(events.timers.position),
        "scheduled table": len(events.schedules.position),
        "when": len(np.unique(events.actions.trigger)),
        "discrete variable": len(events.discretes.position),
        "delay": len(events.delays.position),
    }
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def _differentiated(program: Program) -> str:
    flat = program.flat
    rows = np.flatnonzero(program.system.differentiations)
    parts = np.setdiff1d(flat.row_part[rows], [-1])
    paths = [flat.names.paths[part] or flat.names.title for part in parts[:8]]
    where = f", in {listing(paths, total=len(parts))}" if len(parts) else ""
    return counted(len(rows), "equation") + where


def _blocks(program: Program, start: Start) -> str:
    """The blocks in which everything else follows from the states."""
    kernels, size = program.kernels, program.system.row_count
    slots = start.consistency.unknowns.astype(np.int64)
    columns = positions(len(program.system.unknowns), slots)[kernels.entry_slots]
    matching = match(kernels.entry_rows[columns >= 0], columns[columns >= 0], (size, size))
    if size == 0 or not matching.is_perfect:
        return "none"
    sizes = np.bincount(matching.blocks())
    loops = counted(int((sizes > 1).sum()), "algebraic loop")
    return f"{len(sizes):,}, with {loops}" + f", of at most {sizes.max():,}" * bool(sizes.max() > 1)
