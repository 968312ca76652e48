"""What a jump does to an equation that index reduction differentiates."""

from __future__ import annotations

from acausal.compiler.flat.batches import Batch
from acausal.symbolic.calculus import partial
from acausal.symbolic.nodes import (
    CLOCK,
    DISCRETE,
    DOUBLET,
    IMPULSE,
    ZERO,
    Node,
    apply,
    earlier,
    substitute,
    variable,
    walk,
)

_JUMPING = ("lt", "le", "eq", "ne", "sign", "floor", "ceil")


def impulse_of(shape: Node) -> Node:
    """What the derivative gains when the shape jumps with its held values."""
    if not shape.reads & DISCRETE:
        return ZERO
    before = substitute(shape, {node: earlier(node) for node in walk(shape) if node.op == "held"})
    return apply("where", apply("ne", IMPULSE, ZERO), (shape - before) * IMPULSE, ZERO)


def is_impulse(shape: Node) -> bool:
    return bool(shape.reads & CLOCK) and not {IMPULSE, DOUBLET}.isdisjoint(walk(shape))


def slopes_of_jump(group: Batch) -> list[Node]:
    """For the terms of an impulse: how the jump depends on their variables."""
    columns = group.columns if is_impulse(group.template) else ()
    return [slope for k in columns if (slope := partial(group.template, variable(k))) is not ZERO]


def free_switches(shape: Node) -> list[Node]:
    """The operations that can jump without an event."""
    return [n for n in walk(shape, stop=_is_guard) if n.args and n.op in _JUMPING and not n.is_held]


def has_free_switch(shape: Node) -> bool:
    return bool(free_switches(shape))


def _is_guard(node: Node) -> bool:
    """`where(x == x, x, other)` only stands in where x has no value."""
    test = node.args[0] if node.op == "where" else ZERO
    return test.op == "eq" and test.args[0] is test.args[1]
