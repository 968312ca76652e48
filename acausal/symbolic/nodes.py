"""Immutable expression graphs.

Nodes are hash-consed: equal expressions are one object, so identity compares them and shared
subexpressions cost nothing. No function here recurses, since a sum can be 100,000 terms deep.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from acausal.symbolic.operations import NUMPY_FORMS

# What an expression depends on, as bits of `Node.reads`.
VARIABLES, PARAMETERS, CLOCK, DISCRETE, TABLES = 1, 2, 4, 8, 16


class Node:
    """An operation on other nodes, or a leaf that `value` identifies. Conditions are 0 or 1."""

    __slots__ = ("__weakref__", "args", "op", "reads", "results", "value")

    def __init__(self, op: str, args: tuple[Node, ...], value: Any, reads: int) -> None:
        self.op = op
        self.args = args
        self.value = value
        self.reads = reads
        # Only a node that calls an external function has these; see `caching`.
        self.results: dict[Any, Any] | None = {} if op == "function" else None
        for arg in args:
            if arg.results is not None:
                self.results = {}

    @property
    def is_fixed(self) -> bool:
        """Whether it keeps one value throughout a run."""
        return not self.reads & (VARIABLES | CLOCK | DISCRETE)

    @property
    def is_held(self) -> bool:
        """Whether it keeps its value from one event to the next."""
        return not self.reads & (VARIABLES | CLOCK)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_listing, (listing(self),)

    def __add__(self, other: Node) -> Node:
        return apply("add", self, other)

    def __sub__(self, other: Node) -> Node:
        return apply("sub", self, other)

    def __mul__(self, other: Node) -> Node:
        return apply("mul", self, other)

    def __truediv__(self, other: Node) -> Node:
        return apply("div", self, other)

    def __neg__(self) -> Node:
        return apply("neg", self)


# Keys hold ids, not objects: a key that held a part would keep its whole model alive.
_table: weakref.WeakValueDictionary[tuple[Any, ...], Node] = weakref.WeakValueDictionary()
_table_lock = threading.RLock()


def _intern(key: tuple[Any, ...], args: tuple[Node, ...], value: Any, reads: int) -> Node:
    node = _table.get(key)
    if node is None:
        with _table_lock:
            node = _table.setdefault(key, Node(key[0], args, value, reads))
    return node


def leaf(op: str, value: Any, reads: int) -> Node:
    if op == "symbol":
        return _intern((op, id(value[0]), value[1]), (), value, reads)
    return _intern((op, id(value) if op == "function" else value), (), value, reads)


def constant(value: float) -> Node:
    return leaf("constant", float(value) + 0.0, 0)


def variable(column: int) -> Node:
    """In a shape: the variable in this column of an instance's slots."""
    return leaf("variable", column, VARIABLES)


def parameter(column: int) -> Node:
    """In a shape: the parameter in this column of an instance's parameters."""
    return leaf("parameter", column, PARAMETERS)


def symbol(holder: object, name: str, reads: int) -> Node:
    """In a modeller's expression: the quantity `name` of a part, port or declaration."""
    return leaf("symbol", (holder, name), reads)


def function(external: object) -> Node:
    """The first argument of a `call`. It counts as a parameter, so no call is folded away."""
    return leaf("function", external, PARAMETERS)


def reading(what: object) -> Node:
    """The first argument of a `lookup` or a `trait`; see `piecewise`."""
    return leaf("reading", what, PARAMETERS | TABLES)


def trait(table: Node, name: str, axis: int = 0, number: int = 0) -> Node:
    return apply("trait", reading((name, axis, number)), table)


ZERO, ONE, TWO, MINUS_ONE = constant(0), constant(1), constant(2), constant(-1)

# The clock begins with six numbers. The three after TIME are zero except while a run finds out
# what a jump does: to the equations that were differentiated once, to those that were so more
# often, and to `der` of a discrete variable. EXPONENT_LIMIT is infinite except during a hard start.
# STILL is 1 while the time stands still for a steady state, so that sources have no slope.
TIME, IMPULSE, DOUBLET, KICK, EXPONENT_LIMIT, STILL = (leaf("clock", k, CLOCK) for k in range(6))

# The rest of the clock is the values that only events change.
_HOLDINGS = leaf("holdings", None, DISCRETE)


def held(position: Node) -> Node:
    """The value at a position of the clock. A parameter gives that, so instances share a shape."""
    return apply("held", _HOLDINGS, position)


def earlier(value: Node) -> Node:
    """For `held(position)`: the value that it had before its latest jump."""
    return held(value.args[1] + ONE)


def delayed(position: Node) -> Node:
    """Like `held`, for a position that the solver fills from the past at each time."""
    return apply("delayed", _HOLDINGS, position, TIME)


def apply(op: str, *args: Node) -> Node:
    """The node for `op(*args)`, with constants folded and identities applied."""
    reads = 0
    for arg in args:
        reads |= arg.reads
    if reads == 0:
        with np.errstate(all="ignore"):
            return constant(NUMPY_FORMS[op](*[np.float64(arg.value) for arg in args]))
    simpler = _IDENTITIES[op](*args) if op in _IDENTITIES else None
    return simpler or _intern((op, *map(id, args)), args, None, reads)


def verbatim(op: str, *args: Node) -> Node:
    """`op(*args)` as written, for the unit check, which must see the 1 in `1 * x`."""
    reads = VARIABLES if op == "der" else 0
    for arg in args:
        reads |= arg.reads
    return _intern((op, *map(id, args)), args, None, reads)


def _add(a: Node, b: Node) -> Node | None:
    if a is ZERO or b is ZERO:
        return b if a is ZERO else a
    return a - b.args[0] if b.op == "neg" else None


def _subtract(a: Node, b: Node) -> Node | None:
    if a is b:
        return ZERO
    if a is ZERO or b is ZERO:
        return -b if a is ZERO else a
    return a + b.args[0] if b.op == "neg" else None


def _multiply(a: Node, b: Node) -> Node | None:
    for factor, other in ((a, b), (b, a)):
        if factor is ZERO:
            return ZERO
        if factor is ONE or factor is MINUS_ONE:
            return other if factor is ONE else -other
    return None


def _divide(a: Node, b: Node) -> Node | None:
    return a if a is ZERO or b is ONE else -a if b is MINUS_ONE else None


def _where(condition: Node, a: Node, b: Node) -> Node | None:
    if condition.reads == 0:
        return a if condition.value else b
    return a if a is b else None


_IDENTITIES: dict[str, Callable[..., Node | None]] = {
    "add": _add,
    "sub": _subtract,
    "mul": _multiply,
    "div": _divide,
    "neg": lambda a: a.args[0] if a.op == "neg" else None,
    "pow": lambda a, b: ONE if b is ZERO else a if b is ONE else None,
    "where": _where,
}


def derivative_of(argument: Node) -> Node:
    """`der(argument)` as a modeller wrote it. Flattening gives it a slot."""
    if argument.is_fixed:
        return ZERO
    return _intern(("der", id(argument)), (argument,), None, VARIABLES | argument.reads & TABLES)


def walk(*roots: Node, stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """Every node under the roots, arguments first, without looking inside where `stop` holds."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if node.args and not (stop and stop(node)):
                stack.extend([(arg, False) for arg in reversed(node.args)])
    return order


def with_args(node: Node, args: tuple[Node, ...]) -> Node:
    if args == node.args:
        return node
    return derivative_of(*args) if node.op == "der" else apply(node.op, *args)


def rewrite(root: Node, rule: Callable[[Node], Node]) -> Node:
    """Rebuild from the leaves up, passing each rebuilt node through `rule`."""
    new: dict[Node, Node] = {}
    for node in walk(root):
        new[node] = rule(with_args(node, tuple([new[arg] for arg in node.args])))
    return new[root]


def substitute(root: Node, replacements: Mapping[Node, Node]) -> Node:
    """Replace all the given subexpressions at once."""
    new: dict[Node, Node] = {}
    for node in walk(root, stop=replacements.__contains__):
        new[node] = replacements.get(node) or with_args(node, tuple([new[a] for a in node.args]))
    return new[root]


def summands(root: Node) -> Iterator[Node]:
    """The terms of a sum, each with its sign."""
    stack = [(root, False)]
    while stack:
        node, negated = stack.pop()
        if node.op in ("add", "sub"):
            stack += [(node.args[1], negated ^ (node.op == "sub")), (node.args[0], negated)]
        elif node.op == "neg":
            stack.append((node.args[0], not negated))
        else:
            yield -node if negated else node


Listing = list[tuple[str, Any, int, tuple[int, ...]]]


def listing(root: Node) -> Listing:
    """The graph as a flat list, for pickles and cache keys."""
    place = {node: index for index, node in enumerate(walk(root))}
    return [(n.op, n.value, n.reads, tuple([place[arg] for arg in n.args])) for n in place]


def _from_listing(entries: Listing) -> Node:
    nodes: list[Node] = []
    for op, value, reads, places in entries:
        args = tuple(nodes[place] for place in places)
        nodes.append(
            _intern((op, *map(id, args)), args, None, reads) if args else leaf(op, value, reads)
        )
    return nodes[-1]
