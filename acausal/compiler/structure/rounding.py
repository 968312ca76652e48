"""Finds sums whose terms may cancel, such as `1 + tanh(u)`, and bounds their rounding error.

The Jacobian shows how the rounding of the unknowns affects an equation, but not the rounding within
it. Before a smooth switch has turned on, that is all that the equation holds.
"""

from __future__ import annotations

from acausal.compiler.flat.batches import Batch, merge_batches
from acausal.symbolic.caching import cached_by_shape
from acausal.symbolic.nodes import ZERO, Node, apply, walk

# Beside a constant or each other, these approach a value that cancels.
_FUNCTIONS = {"tanh", "atan", "sqrt", "hypot", "pow", "exp", "log", "sin", "cos", "cosh"}


def collect_rounding_bounds(groups: list[Batch]) -> list[Batch]:
    """Return terms whose values, times the rounding unit, bound the error within each row."""
    bounds = [(group, _bound_rounding(group.template)) for group in groups]
    return merge_batches(
        [group.with_template(bound) for group, bound in bounds if bound is not ZERO]
    )


@cached_by_shape(5_000)
def _bound_rounding(shape: Node) -> Node:
    """Return the summed sizes of the functions in sums, each times the factors around it."""
    nodes = walk(shape)
    if any(node.op == "call" for node in nodes):  # the user's code is not called more often
        return ZERO
    sizes: dict[Node, Node] = {}  # of the functions that a node is made of
    errors: dict[Node, Node] = {}
    for node in nodes:
        is_function = node.op in _FUNCTIONS and not node.is_fixed
        sizes[node] = apply("abs", node) if is_function else _carry(node, sizes)
        errors[node] = sizes[node] if node.op in ("add", "sub") else _carry(node, errors)
    return errors[shape]


def _carry(node: Node, amounts: dict[Node, Node]) -> Node:
    """Return what the amounts in the arguments of a node come to in its value, to first order."""
    own = [amounts[argument] for argument in node.args]
    if all(amount is ZERO for amount in own):
        return ZERO
    if node.op in ("add", "sub", "neg", "abs"):
        return sum(own, ZERO)
    if node.op == "mul":
        return own[0] * apply("abs", node.args[1]) + own[1] * apply("abs", node.args[0])
    if node.op == "div":
        return own[0] / apply("abs", node.args[1])
    return apply("where", node.args[0], *own[1:]) if node.op == "where" else ZERO
