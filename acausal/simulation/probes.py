"""Reads one variable of a run as it stands, in microseconds. A result's reader is for arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from acausal.core.arrays import Floats
from acausal.runtime.problem import Problem
from acausal.simulation.paths import reading
from acausal.simulation.program import Program
from acausal.symbolic.evaluate import evaluate
from acausal.symbolic.nodes import Node


def new_probe(program: Program, p: Floats, problem: Problem, path: str) -> Callable[[], float]:
    (found,), reader = reading(program, [path])
    if found < 0:
        return lambda: float(p[~found])
    point: Any = problem.point.data
    scale, offset = float(p[reader.aliases.scale[0]]), float(p[reader.aliases.offset[0]])
    if len(reader.places) == 1 and [step.shape.op for step in reader.steps] in ([], ["held"]):
        place = int(reader.places[0])
        return lambda: scale * point[place] + offset
    stored = list(zip(reader.stored.tolist(), reader.places.tolist(), strict=False))
    terms = [
        (step.shape, *term)
        for step in reader.steps
        for term in zip(step.rows, step.slots.tolist(), p[step.parameters].tolist(), strict=True)
    ]

    def read(table: list[float], slots: list[int], values: list[float], leaf: Node) -> Any:
        if leaf.op in ("variable", "parameter"):
            return table[slots[leaf.value]] if leaf.op == "variable" else values[leaf.value]
        return problem.clock if leaf.op == "holdings" else problem.clock[leaf.value]

    def probe() -> float:
        table = [0.0] * reader.size
        for line, place in stored:
            table[line] = point[place]
        for shape, row, slots, values in terms:
            value = evaluate(shape, functools.partial(read, table, slots, values))
            table[row] += value.item() if hasattr(value, "item") else value
        return float(scale * table[reader.aliases.root[0]] + offset)

    return probe
