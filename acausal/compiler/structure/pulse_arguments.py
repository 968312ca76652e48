"""Finds the functions in equations that can make a narrow pulse, and collects their arguments.

The integrator watches those arguments, so that no step passes over a pulse.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch, merge_batches
from acausal.core.arrays import Indices, joined, positions
from acausal.symbolic.calculus import find_discrete_coefficient
from acausal.symbolic.nodes import TIME, VARIABLES, Node, apply, cache_by_template, constant, walk

EDGE, PEAK, POLE, KINK, PHASE = range(5)  # as in `runtime.integrators.pulses`

_HIGH_POWER = 6  # a lower one makes no narrow pulse of a smooth base
_LOGARITHMS = "log", "log2", "log10"


class PulseArguments(NamedTuple):
    batches: list[Batch]  # each term is one argument, and its row is its number
    kinds: Indices
    rows: Indices  # the row of G that contains each argument, in rising order


def collect_arguments(batches: list[Batch]) -> PulseArguments:
    found = [(b, kind, node) for b in batches for kind, node in _find_features(b.template)]
    rows = joined([batch.rows for batch, _, _ in found])
    kinds = joined([np.full(len(batch), kind) for batch, kind, _ in found])
    order = np.argsort(rows, kind="stable")
    numbers, arguments, first = positions(len(rows), order), [], 0
    for batch, _, node in found:
        numbered = replace(batch, rows=numbers[first : first + len(batch)])
        arguments.append(numbered.with_template(node))
        first += len(batch)
    return PulseArguments(merge_batches(arguments), kinds[order], rows[order])


def find_magnified_slots(batches: list[Batch]) -> Indices:
    """Return the slots of which the equations take the logarithm or the inverse.

    A quotient such as atan(x)/x is no inverse: it stays finite.
    """
    return joined(
        [
            batch.slots[:, argument.value]
            for batch in batches
            for node in walk(batch.template)
            for kind, argument in _list_features(node)
            if kind == POLE and argument.op == "variable"
            if node.op != "div" or argument not in walk(node.args[0])
        ]
    )


@cache_by_template(5_000)
def _find_features(template: Node) -> list[tuple[int, Node]]:
    """Return the kind and the argument of each function in the template with a narrow feature."""
    found = [feature for node in walk(template) for feature in _list_features(node)]
    for _, argument in list(found):
        for inner in walk(argument):
            if inner.op in ("sin", "cos", "tan"):
                found.append((PHASE, inner.args[0]))
            elif inner.op in ("exp", "expm1"):  # as in the logistic function, or Gompertz's
                found.append((EDGE, inner.args[0]))
    return [feature for feature in dict.fromkeys(found) if _may_hide_pulse(*feature)]


def _list_features(node: Node) -> list[tuple[int, Node]]:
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
    if any(node.op == "call" for node in nodes):  # watching would call the user's code more often
        return False
    if argument.reads & VARIABLES:
        return not (kind == POLE and argument.op == "variable")  # its own rtol resolves a dip
    never_turns = find_discrete_coefficient(argument, TIME) is not None
    return TIME in nodes and not (never_turns and kind == POLE)
