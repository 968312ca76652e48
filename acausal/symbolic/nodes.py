"""Immutable expression graphs: how they are built, traversed and evaluated.

Nodes are hash-consed: equal expressions are one object, so identity compares them and shared
subexpressions cost nothing. No function here recurses, since a sum can be 100,000 terms deep.
"""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from acausal.core import knowns
from acausal.symbolic.operations import NUMPY_FORMS

# The bits of `Node.reads`, which say what an expression depends on.
VARIABLES, PARAMETERS, TIME_OR_FLAG, DISCRETE, TABLES = 1, 2, 4, 8, 16
Work = TypeVar("Work", bound=Callable[..., Any])
_LITERALS = ("constant", "function", "reading")


class Node:
    """An operation on other nodes, or a leaf that `value` identifies. Conditions are 0 or 1."""

    __slots__ = ("__weakref__", "args", "op", "reads", "results", "value")

    def __init__(self, op: str, args: tuple[Node, ...], value: Any, reads: int) -> None:
        self.op = op
        self.args = args
        self.value = value
        self.reads = reads
        # Only a node that calls an external function has its own cache; see `cache_by_template`.
        self.results: dict[Any, Any] | None = {} if op == "function" else None
        for arg in args:
            if arg.results is not None:
                self.results = {}

    @property
    def is_fixed(self) -> bool:
        """True if the value is constant throughout a run."""
        return not self.reads & (VARIABLES | TIME_OR_FLAG | DISCRETE)

    @property
    def is_discrete(self) -> bool:
        """True if the value is constant between events."""
        return not self.reads & (VARIABLES | TIME_OR_FLAG)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild_nodes, (list_nodes(self),)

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
    """Return the leaf of a template that reads this column of a batch's slots."""
    return leaf("variable", column, VARIABLES)


def parameter(column: int) -> Node:
    """Return the leaf of a template that reads this column of a batch's parameters."""
    return leaf("parameter", column, PARAMETERS)


def symbol(holder: object, name: str, reads: int) -> Node:
    """Return the leaf by which a modeller's expression reads a quantity of a part or port."""
    return leaf("symbol", (holder, name), reads)


def function(external: object) -> Node:
    """Return the first argument of a `call`. It counts as a parameter, so no call is folded."""
    return leaf("function", external, PARAMETERS)


def reading(what: object) -> Node:
    """Return the first argument of a `lookup` or a `trait`; see `tables.piecewise`."""
    return leaf("reading", what, PARAMETERS | TABLES)


def _read_known(position: int) -> Node:
    return leaf("known", position, TIME_OR_FLAG)


ZERO, ONE, TWO, MINUS_ONE = constant(0), constant(1), constant(2), constant(-1)

TIME, IMPULSE, DOUBLET = (_read_known(k) for k in (knowns.TIME, knowns.IMPULSE, knowns.DOUBLET))
DISCRETE_IMPULSE, IS_STEADY = _read_known(knowns.DISCRETE_IMPULSE), _read_known(knowns.IS_STEADY)
EXPONENT_LIMIT = _read_known(knowns.EXPONENT_LIMIT)
_KNOWNS = leaf("knowns", None, DISCRETE)


def read_discrete(position: Node) -> Node:
    """Return the discrete state at a position. That is a parameter, so templates are shared."""
    return apply("discrete", _KNOWNS, position)


def read_before_jump(state: Node) -> Node:
    """Return the value that a discrete state had before its latest jump."""
    return read_discrete(state.args[1] + constant(knowns.BEFORE_JUMP))


def read_delayed(position: Node) -> Node:
    """Return the delayed signal that the runtime writes to this position."""
    return apply("delayed", _KNOWNS, position, TIME)


def apply(op: str, *args: Node) -> Node:
    """Return the node for `op(*args)`, with constants folded and identities applied."""
    reads = 0
    for arg in args:
        reads |= arg.reads
    if reads == 0:
        with np.errstate(all="ignore"):
            return constant(NUMPY_FORMS[op](*[np.float64(arg.value) for arg in args]))
    simpler = _IDENTITIES[op](*args) if op in _IDENTITIES else None
    return simpler or _intern((op, *map(id, args)), args, None, reads)


def verbatim(op: str, *args: Node) -> Node:
    """Return `op(*args)` unsimplified, for the unit check, which must see the 1 in `1 * x`."""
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


def _where(condition: Node, a: Node, b: Node) -> Node | None:
    if condition.reads == 0:
        return a if condition.value else b
    return a if a is b else None


_IDENTITIES: dict[str, Callable[..., Node | None]] = {
    "add": _add,
    "sub": _subtract,
    "mul": _multiply,
    "div": lambda a, b: a if a is ZERO or b is ONE else -a if b is MINUS_ONE else None,
    "neg": lambda a: a.args[0] if a.op == "neg" else None,
    "pow": lambda a, b: ONE if b is ZERO else a if b is ONE else None,
    "where": _where,
}


def derivative_of(argument: Node) -> Node:
    """Return `der(argument)` as a modeller wrote it. The lowering gives it a slot."""
    if argument.is_fixed:
        return ZERO
    return _intern(("der", id(argument)), (argument,), None, VARIABLES | argument.reads & TABLES)


def walk(*roots: Node, stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """Return all nodes under the roots, arguments first. Do not enter those where `stop` holds."""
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
    """Yield the terms of a sum, each with its sign."""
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


def list_nodes(root: Node) -> Listing:
    """Return the graph as a flat list, for pickles and cache keys."""
    place = {node: index for index, node in enumerate(walk(root))}
    return [(n.op, n.value, n.reads, tuple([place[arg] for arg in n.args])) for n in place]


def _rebuild_nodes(entries: Listing) -> Node:
    nodes: list[Node] = []
    for op, value, reads, places in entries:
        args = tuple(nodes[place] for place in places)
        node = _intern((op, *map(id, args)), args, None, reads) if args else leaf(op, value, reads)
        nodes.append(node)
    return nodes[-1]


def cache_by_template(size: int) -> Callable[[Work], Work]:
    """Cache a function whose first argument is a node, like `functools.lru_cache(size)`.

    An external function may hold any amount of data. So the results for a node that calls one are
    kept in that node, and are freed with it.
    """

    def decorate(work: Work) -> Work:
        shared = functools.lru_cache(size)(work)

        @functools.wraps(work)
        def cached(template: Node, *others: Any) -> Any:
            if template.results is None:
                return shared(template, *others)
            key = work, others
            if key not in template.results:
                template.results[key] = work(template, *others)
            return template.results[key]

        return cast(Work, cached)

    return decorate


def evaluate(root: Node, read: Callable[[Node], Any]) -> Any:
    """Evaluate an expression with NumPy. `read` gives a number or an array for each leaf."""
    return evaluate_all([root], read)[0]


def evaluate_all(roots: Sequence[Node], read: Callable[[Node], Any]) -> list[Any]:
    """Evaluate several expressions, and compute their common parts once."""
    # The cache entry of the first root would keep the external functions of the others alive.
    can_cache = len(roots) == 1 or (roots and all(root.results is None for root in roots))
    values: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in _walk_cached(*roots) if can_cache else walk(*roots):
            if node.args:
                values[node] = NUMPY_FORMS[node.op](*[values[arg] for arg in node.args])
            else:
                values[node] = node.value if node.op in _LITERALS else read(node)
    return [values[root] for root in roots]


_walk_cached = cache_by_template(5_000)(walk)
