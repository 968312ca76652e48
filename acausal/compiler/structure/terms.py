"""Operations on batches that several passes share: splitting, differentiating and scaling."""

from dataclasses import replace

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.compiler.structure.coefficients import Coefficients
from acausal.core.arrays import Indices, joined
from acausal.symbolic import calculus, nodes
from acausal.symbolic.calculus import NotDifferentiable, differentiate, find_linear_coefficient
from acausal.symbolic.nodes import IMPULSE, ONE, ZERO, Node, apply, substitute, variable, walk

_JUMPING = ("lt", "le", "eq", "ne", "sign", "floor", "ceil")


@nodes.cache_by_template(20_000)
def _split_template(template: Node, columns: int) -> tuple[tuple[Node | None, ...], Node]:
    partials = tuple(find_linear_coefficient(template, variable(k)) for k in range(columns))
    zeros = {variable(k): ZERO for k, partial in enumerate(partials) if partial is not None}
    return partials, substitute(template, zeros)


def split(batch: Batch) -> tuple[tuple[Node | None, ...], Node]:
    """Return the constant coefficient of each column (None if it has none), and the rest."""
    return _split_template(batch.template, len(batch.columns))


def find_nonlinear_slots(batches: list[Batch]) -> Indices:
    """Return the slots by which a partial derivative depends on the slot itself."""
    return joined(
        [b.slots[:, k] for b in batches for k in b.columns if _is_nonlinear(b.template, k)]
    )


@nodes.cache_by_template(20_000)
def _is_nonlinear(template: Node, column: int) -> bool:
    return variable(column) in walk(differentiate(template, variable(column)))


def differentiate_terms(batch: Batch) -> list[Batch]:
    """Return the time derivative of the terms. The slot after a variable's holds its derivative."""
    if is_impulse(batch.template):
        return [replace(batch, template=substitute(batch.template, {IMPULSE: nodes.DOUBLET}))]
    wide = replace(batch, slots=np.hstack([batch.slots, batch.slots + 1]))
    template = substitute(batch.template, {nodes.DISCRETE_IMPULSE: ZERO})
    try:
        derivative = calculus.differentiate_in_time(template, len(batch.columns))
    except NotDifferentiable as error:
        raise NotDifferentiable(error.args[0], batch.origins) from None
    return [wide.with_template(t) for t in (derivative, _build_impulse(template)) if t is not ZERO]


def scale_terms(batch: Batch, template: Node, factors: Indices, rows: Indices) -> Batch:
    """Return the terms `p[factor] * template` over the batch's columns, in other rows."""
    batch, factor = replace(batch, rows=rows).add_parameter(factors)
    return batch.with_template(factor * template)


def _build_impulse(template: Node) -> Node:
    """Return the impulse in the time derivative when the template's discrete states jump."""
    if not template.reads & nodes.DISCRETE:
        return ZERO
    earlier = {
        node: nodes.read_before_jump(node) for node in walk(template) if node.op == "discrete"
    }
    jump = template - substitute(template, earlier)
    return apply("where", apply("ne", IMPULSE, ZERO), jump * IMPULSE, ZERO)


def is_impulse(template: Node) -> bool:
    reads_flag = bool(template.reads & nodes.TIME_OR_FLAG)
    return reads_flag and not {IMPULSE, nodes.DOUBLET}.isdisjoint(walk(template))


def find_jump_partials(batch: Batch) -> list[Node]:
    """Return the nonzero partial derivatives of an impulse's terms, and none for other terms."""
    columns = batch.columns if is_impulse(batch.template) else ()
    partials = (differentiate(batch.template, variable(k)) for k in columns)
    return [partial for partial in partials if partial is not ZERO]


def find_unlocated_switches(template: Node) -> list[Node]:
    """Return the operations that can jump without an event."""
    found = walk(template, stop=_is_guard)
    return [node for node in found if node.op in _JUMPING and not node.is_discrete]


def _is_guard(node: Node) -> bool:
    """Return whether this is `where(x == x, x, other)`, which only replaces a NaN."""
    test = node.args[0] if node.op == "where" else ZERO
    return test.op == "eq" and test.args[0] is test.args[1]


def hoist_constants(batch: Batch, coefficients: Coefficients) -> Batch:
    """Move the arithmetic on parameters out of the template, so that it is done once per run."""
    template, replacements = _gather_factors(batch.template), {}
    for node in walk(template, stop=lambda node: node.is_fixed):
        if node.is_fixed and node.args:
            batch, replacements[node] = batch.add_parameter(coefficients.derive(batch, node))
    return batch.with_template(substitute(template, replacements))


@nodes.cache_by_template(2_000)
def _gather_factors(template: Node) -> Node:
    """Write each product as one constant factor times the rest. Sums stay, for accuracy."""
    factor: dict[Node, Node] = {}
    rest: dict[Node, Node] = {}
    for node in walk(template, stop=lambda node: node.is_fixed):
        if node.is_fixed:
            factor[node], rest[node] = node, ONE
        elif node.op == "neg":
            factor[node], rest[node] = -factor[node.args[0]], rest[node.args[0]]
        elif node.op in ("mul", "div"):
            factor[node] = nodes.with_args(node, tuple(factor[arg] for arg in node.args))
            rest[node] = nodes.with_args(node, tuple(rest[arg] for arg in node.args))
        else:
            factor[node] = ONE
            rest[node] = nodes.with_args(node, tuple(factor[arg] * rest[arg] for arg in node.args))
    return factor[template] * rest[template]
