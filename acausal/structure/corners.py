"""Corners: the instants at which a condition on time alone changes.

Such a condition is rewritten to compare its corner with the start of the present segment. The
solver stops at every corner, so no step straddles one, and none needs to be searched for.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import replace

from acausal.arrays import Indices, joined
from acausal.flat.groups import Group
from acausal.structure.coefficients import Coefficients
from acausal.symbolic.calculus import linear_coefficient
from acausal.symbolic.nodes import (
    CLOCK,
    DOUBLET,
    IMPULSE,
    MINUS_ONE,
    ONE,
    SEGMENT,
    TIME,
    VARIABLES,
    ZERO,
    Node,
    apply,
    constant,
    rewrite,
    substitute,
    walk,
)

_DEEPEST_CASES = 6
_PERIODS = {"sin": 2 * math.pi, "cos": 2 * math.pi, "tan": math.pi, "floor": 1, "ceil": 1}
_KEEP_WAVES = {"add", "sub", "neg", "mul", "div", "where"}


def schedule(groups: list[Group], coefficients: Coefficients) -> tuple[list[Group], Indices]:
    """The groups with their conditions on time scheduled, and the coefficients of the corners."""
    groups = [replace(group, shape=_scheduled(group.shape)) for group in groups]
    corners = [
        coefficients.derive(group, passed.args[0])
        for group in groups
        for passed in _corner_tests(group.shape)
    ]
    return groups, joined(corners)


def has_free_switch(shape: Node) -> bool:
    """Whether the value can jump at an instant that is not scheduled."""
    return any(
        node.op in ("lt", "le", "eq", "ne", "sign", "floor", "ceil")
        and (node.reads & VARIABLES or TIME in walk(node))
        for node in walk(shape)
    )


def pulse_rates(groups: list[Group], coefficients: Coefficients) -> Indices:
    """Coefficients that hold the frequencies of periodic signals which may lie flat for a while.

    Error control cannot see such a signal coming: `maximum(sin(t), 0)` or `t % 1 < 0.25`.
    """
    rates = [coefficients.derive(g, rate) for g in groups for rate in _pulse_rates(g.shape)]
    return joined(rates)


def _pulse_rates(shape: Node) -> Iterator[Node]:
    if not shape.reads & CLOCK:
        return
    for outer in walk(shape, stop=lambda node: node.op not in _KEEP_WAVES):
        is_bare_wave = outer.op in _KEEP_WAVES or outer.op in ("sin", "cos")
        for node in [] if is_bare_wave else walk(outer):
            if node.op in _PERIODS and (slope := linear_coefficient(node.args[0], TIME)):
                yield slope / constant(_PERIODS[node.op])


def impulse_of(shape: Node) -> Node:
    """What the derivative gains when the shape jumps at the corner that opens this segment."""
    before = substitute(shape, {test: apply("lt", *test.args) for test in _corner_tests(shape)})
    return apply("where", apply("ne", IMPULSE, ZERO), (shape - before) * IMPULSE, ZERO)


def is_impulse(shape: Node) -> bool:
    return bool(shape.reads & CLOCK) and not {IMPULSE, DOUBLET}.isdisjoint(walk(shape))


def _corner_tests(shape: Node) -> list[Node]:
    if not shape.reads & CLOCK:
        return []
    return [node for node in walk(shape) if node.op == "le" and node.args[1] is SEGMENT]


@functools.lru_cache(maxsize=2_000)
def _scheduled(shape: Node) -> Node:
    return rewrite(shape, _schedule_node) if shape.reads & CLOCK else shape


def _schedule_node(node: Node) -> Node:
    if node.reads & VARIABLES or not node.reads & CLOCK:
        return node
    if node.op in ("lt", "le"):
        return _compare(node.op, node.args[0] - node.args[1]) or node
    if node.op in ("min", "max"):
        is_less = _compare("lt", node.args[0] - node.args[1])
        choices = node.args if node.op == "min" else node.args[::-1]
        return apply("where", is_less, *choices) if is_less else node
    if node.op in ("abs", "sign") and (is_negative := _compare("lt", node.args[0])):
        if node.op == "abs":
            return apply("where", is_negative, -node.args[0], node.args[0])
        is_positive = _compare("lt", -node.args[0]) or ONE
        return apply("where", is_negative, MINUS_ONE, is_positive)
    return node


def _compare(op: str, difference: Node, depth: int = 0) -> Node | None:
    """`op(difference, 0)` in scheduled form, if the difference is piecewise linear in time."""
    if TIME not in walk(difference):
        return apply(op, difference, ZERO)
    tests = _corner_tests(difference)
    if tests:
        if depth == _DEEPEST_CASES:
            return None
        after = _compare(op, substitute(difference, {tests[0]: ONE}), depth + 1)
        before = after and _compare(op, substitute(difference, {tests[0]: ZERO}), depth + 1)
        return apply("where", tests[0], after, before) if after and before else None
    slope = linear_coefficient(difference, TIME)
    if slope is None:
        return None
    rest = substitute(difference, {TIME: ZERO})
    passed = apply("le", -rest / slope, SEGMENT)
    otherwise = apply("where", apply("lt", slope, ZERO), passed, apply(op, rest, ZERO))
    return apply("where", apply("lt", ZERO, slope), apply("not", passed), otherwise)
