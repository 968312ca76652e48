"""Finds the functions in equations that can make a narrow pulse, and collects their arguments.

The solver watches those arguments, so that no step leaps over a pulse; see `solver.pulses`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch, merge_batches
from acausal.core.arrays import Indices, joined, positions
from acausal.symbolic.caching import cached_by_shape
from acausal.symbolic.calculus import held_coefficient
from acausal.symbolic.nodes import TIME, VARIABLES, Node, apply, constant, walk

EDGE, PEAK, POLE, KINK, PHASE = range(5)  # as in `solver.pulses`

_HIGH_POWER = 6  # a lower one makes no narrow pulse of a smooth base
_LOGARITHMS = "log", "log2", "log10"


class Arguments(NamedTuple):
    groups: list[Batch]
    """Each term is one argument, and its row is its number."""
    kinds: Indices
    rows: Indices
    """The row that has each. They rise."""


def collect_arguments(groups: list[Batch]) -> Arguments:
    found = [(g, kind, node) for g in groups for kind, node in _find_features(g.template)]
    rows = joined([group.rows for group, _, _ in found])
    kinds = joined([np.full(len(group), kind) for group, kind, _ in found])
    order = np.argsort(rows, kind="stable")
    numbers, arguments, first = positions(len(rows), order), [], 0
    for group, _, node in found:
        arguments.append(
            replace(group, rows=numbers[first : first + len(group)]).with_template(node)
        )
        first += len(group)
    return Arguments(merge_batches(arguments), kinds[order], rows[order])


def find_magnified_slots(groups: list[Batch]) -> Indices:
    """Return the slots of which the equations take the logarithm or the inverse.

    A quotient such as atan(x)/x is no inverse: it stays finite.
    """
    return joined(
        [
            group.slots[:, argument.value]
            for group in groups
            for node in walk(group.template)
            for kind, argument in _features_of(node)
            if kind == POLE and argument.op == "variable"
            if node.op != "div" or argument not in walk(node.args[0])
        ]
    )


@cached_by_shape(5_000)
def _find_features(shape: Node) -> list[tuple[int, Node]]:
    """Return the kind and the argument of each function in the shape that has a narrow feature."""
    found = [feature for node in walk(shape) for feature in _features_of(node)]
    for _, argument in list(found):
        for inner in walk(argument):
            if inner.op in ("sin", "cos", "tan"):
                found.append((PHASE, inner.args[0]))
            elif inner.op in ("exp", "expm1"):  # as in the logistic function, or Gompertz's
                found.append((EDGE, inner.args[0]))
    return [feature for feature in dict.fromkeys(found) if _may_hide_pulse(*feature)]


def _features_of(node: Node) -> list[tuple[int, Node]]:
    op, args = node.op, node.args
    if op in ("tanh", "atan", "asinh", "cosh"):
        return [(EDGE, args[0])]
    if op in ("exp", "expm1"):
        return [(PEAK, args[0])]
    if op == "div":
        return [(POLE, args[1])]
    if op in _LOGARITHMS:
        return [(POLE, args[0])]
    if op == "log1p":
        return [(POLE, args[0] + constant(1))]
    if op in ("abs", "sign"):
        return [(KINK, args[0])]
    if op in ("min", "max", "lt", "le"):
        return [(KINK, args[0] - args[1])]
    if op == "pow":
        base, exponent = args
        if exponent.op == "constant" and exponent.value < _HIGH_POWER:
            return [(POLE, base)] if exponent.value < 0 else []
        return [(PEAK, exponent * apply("log", apply("abs", base)))]
    return []


def _may_hide_pulse(kind: int, argument: Node) -> bool:
    nodes = walk(argument)
    if any(node.op == "call" for node in nodes):  # the user's code is not called more often
        return False
    if argument.reads & VARIABLES:
        return not (kind == POLE and argument.op == "variable")  # its own rtol resolves a dip
    never_turns = held_coefficient(argument, TIME) is not None
    return TIME in nodes and not (never_turns and kind == POLE)
