"""Takes the arithmetic on parameters out of the shapes: it is done once for each run."""

from __future__ import annotations

from acausal.compiler.flat.batches import Batch
from acausal.compiler.structure.coefficients import Coefficients
from acausal.symbolic.caching import cached_by_shape
from acausal.symbolic.nodes import ONE, Node, substitute, walk, with_args


def hoisted(group: Batch, coefficients: Coefficients) -> Batch:
    shape, replacements = _with_factors_gathered(group.template), {}
    for node in walk(shape, stop=lambda node: node.is_fixed):
        if node.is_fixed and node.args:
            group, replacements[node] = group.add_parameter(coefficients.derive(group, node))
    return group.with_template(substitute(shape, replacements))


@cached_by_shape(2_000)
def _with_factors_gathered(shape: Node) -> Node:
    """Each product as one fixed factor times the rest. Differences stay, for their accuracy."""
    factor: dict[Node, Node] = {}
    rest: dict[Node, Node] = {}
    for node in walk(shape, stop=lambda node: node.is_fixed):
        if node.is_fixed:
            factor[node], rest[node] = node, ONE
        elif node.op == "neg":
            factor[node], rest[node] = -factor[node.args[0]], rest[node.args[0]]
        elif node.op in ("mul", "div"):
            factor[node] = with_args(node, tuple(factor[arg] for arg in node.args))
            rest[node] = with_args(node, tuple(rest[arg] for arg in node.args))
        else:
            factor[node] = ONE
            rest[node] = with_args(node, tuple(factor[arg] * rest[arg] for arg in node.args))
    return factor[shape] * rest[shape]
