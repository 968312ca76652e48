"""Finds equations that jump without an event. Tangents cannot follow such a jump."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.compiler.flat.groups import Group
from acausal.compiler.flat.model import FlatModel
from acausal.compiler.structure.jumps import free_switches
from acausal.core.arrays import Floats, Indices, joined
from acausal.symbolic import nodes
from acausal.symbolic.calculus import partial
from acausal.symbolic.evaluate import evaluate

_ITERATIONS = 30
_NOTICEABLE = 1e-6


def unlocated_jumps(flat: FlatModel, p: Floats) -> Indices:
    """Their rows. A switch that only picks between branches which meet is none."""
    jumping = [g for g in flat.groups if any(_jumps(g, s, p, flat) for s in free_switches(g.shape))]
    return joined([group.origins for group in jumping])


def _jumps(group: Group, switch: nodes.Node, p: Floats, flat: FlatModel) -> bool:
    """For the first term, at some point on the switch's boundary."""
    if switch.op in ("floor", "ceil", "eq", "ne"):
        return switch.op in ("floor", "ceil")
    values = {nodes.variable(k): 0.618 + 0.1 * k for k in group.columns} | {nodes.TIME: 0.382}

    def read(leaf: nodes.Node) -> Any:
        if leaf.op == "parameter":
            return p[group.parameters[0, leaf.value]]
        return (
            np.ones(flat.events.clock_size)
            if leaf.op == "holdings"
            else np.float64(values.get(leaf, 0))
        )

    gap = switch.args[0] if switch.op == "sign" else switch.args[0] - switch.args[1]
    branches = [
        nodes.substitute(group.shape, {switch: side})
        for side in (nodes.MINUS_ONE if switch.op == "sign" else nodes.ZERO, nodes.ONE)
    ]
    size = np.nanmax([0, *(abs(evaluate(branch, read)) for branch in branches)])
    for leaf in [leaf for leaf in values if evaluate(partial(gap, leaf), read) != 0][:1]:
        with np.errstate(all="ignore"):
            for _ in range(_ITERATIONS):
                if (miss := evaluate(gap, read)) != 0:
                    values[leaf] -= miss / evaluate(partial(gap, leaf), read)
            low, high = (evaluate(branch, read) for branch in branches)
            is_on_it = abs(evaluate(gap, read)) < 1e-12
            return bool(is_on_it and abs(high - low) > _NOTICEABLE * (size + abs(high) + abs(low)))
    return False
