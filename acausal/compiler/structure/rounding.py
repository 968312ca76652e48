"""Finds sums whose terms may cancel, in the residual and in the Jacobian.

The Jacobian shows how the rounding of the unknowns affects an equation, but not the rounding within
it, as in `1 + tanh(u)`. Before a smooth switch turns on, that error is all that the equation holds.
"""

from dataclasses import replace

import numpy as np

from acausal.compiler.flat.batches import Batch, merge_batches, select_rows
from acausal.core.arrays import Indices, Ints, Mask, floats, indices, joined
from acausal.ir.names import ONE_PARAMETER
from acausal.symbolic.calculus import find_linear_coefficient
from acausal.symbolic.nodes import ZERO, Node, apply, cache_by_template, variable, walk
from acausal.tables.parameter_array import ParameterArray

# These functions can approach a value that cancels a constant, or another such function.
_FUNCTIONS = {"tanh", "atan", "sqrt", "hypot", "pow", "exp", "log", "sin", "cos", "cosh"}
_CANCELLED = 2e-15


class CancellingSums:
    """The constant entries of a Jacobian that are sums. `places` gives the entry of each slot."""

    def __init__(self, batches: list[Batch], places: list[Ints], varies: Mask) -> None:
        partials = [
            replace(batch, template=partial, rows=indices(own[column :: len(batch.columns)]))
            for batch, own in zip(batches, places, strict=False)
            for column in batch.columns
            if (partial := find_linear_coefficient(batch.template, variable(column))) is not None
        ]
        counts = np.zeros(len(varies) + 1)
        for batch in partials:
            has_sum = any(node.op in ("add", "sub") for node in walk(batch.template))
            np.add.at(counts, batch.rows, 2 if has_sum else 1)
        is_sum = (counts > 1) & ~np.append(varies, True)
        # Multiples of one parameter are the most common terms, and are summed in one step.
        entries, parameters, factors, formulas = [], [], [], []
        for batch in select_rows(partials, is_sum):
            node = batch.template
            sign, leaf = (-1.0, node.args[0]) if node.op == "neg" else (1.0, node)
            if leaf.op == "parameter":
                parameters.append(batch.parameters[:, leaf.value])
            elif leaf.op == "constant":
                parameters.append(np.full(len(batch), ONE_PARAMETER))
                sign *= leaf.value
            else:
                formulas.append(batch)
                continue
            entries.append(batch.rows)
            factors.append(np.full(len(batch), sign))
        self._multiples = joined(entries), joined(parameters), joined(factors, float)
        self._formulas, self._count = formulas, len(varies)

    def find_cancelled(self, p: ParameterArray) -> Indices:
        """Return the entries that are nonzero only by rounding, like 0.3 - 3 * 0.1."""
        entries, parameters, factors = self._multiples
        terms = p[parameters] * factors
        sums, sizes = (floats(np.bincount(entries, t, self._count)) for t in (terms, abs(terms)))
        for batch in self._formulas:
            np.add.at(sums, batch.rows, batch.evaluate(batch.template, p))
            np.add.at(sizes, batch.rows, batch.evaluate(_add_magnitudes(batch.template), p))
        return np.flatnonzero((abs(sums) < _CANCELLED * sizes) & (sums != 0))


@cache_by_template(2_000)
def _add_magnitudes(value: Node) -> Node:
    """Return the size that a value would have if none of its terms cancelled."""
    sizes: dict[Node, Node] = {}
    for node in walk(value):
        if node.op == "mul":
            sizes[node] = sizes[node.args[0]] * sizes[node.args[1]]
        else:
            is_sum = node.op in ("add", "sub", "neg")
            sizes[node] = _carry(node, sizes) if is_sum else apply("abs", node)
    return sizes[value]


def collect_rounding_bounds(batches: list[Batch]) -> list[Batch]:
    """Return terms whose values, times the rounding unit, bound the error within each row."""
    bounds = [(b, bound) for b in batches if (bound := _bound_rounding(b.template)) is not ZERO]
    return merge_batches(batch.with_template(bound) for batch, bound in bounds)


@cache_by_template(5_000)
def _bound_rounding(template: Node) -> Node:
    """Return the summed sizes of the functions in sums, each times the factors around it."""
    nodes = walk(template)
    if any(node.op == "call" for node in nodes):  # a bound would call the user's code more often
        return ZERO
    sizes: dict[Node, Node] = {}  # of the functions that a node is made of
    errors: dict[Node, Node] = {}
    for node in nodes:
        is_function = node.op in _FUNCTIONS and not node.is_fixed
        sizes[node] = apply("abs", node) if is_function else _carry(node, sizes)
        errors[node] = sizes[node] if node.op in ("add", "sub") else _carry(node, errors)
    return errors[template]


def _carry(node: Node, amounts: dict[Node, Node]) -> Node:
    """Propagate the amounts in the arguments of a node to its value, to first order."""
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
