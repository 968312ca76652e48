"""Checks the dimensions of expressions, and rejects only what is provably wrong.

A quantity without a unit has an unknown dimension, and the equations are linear conditions on the
exponents. An expression of numbers and the time alone is *bare*: as a term it fits anything.

Each equation is read twice. *Strictly*, a bare factor has no unit, apart from the time's seconds.
*Leniently*, it may have any. Only an equation that fails the lenient reading is wrong.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from acausal.core.units.dimensions import BASE_UNITS, Dimension, exact, product, unit_text
from acausal.symbolic.nodes import ZERO, Node, walk
from acausal.symbolic.printing import render

_SAME_AS_TERMS = {"add", "sub", "min", "max", "hypot", "neg", "abs", "floor", "ceil"}
_SAME_AS_FIRST = {"pre", "no_event", "delay"}
_SUMS = {"add", "sub", "min", "max", "neg", "abs", "where"}
_DATA = {"quantity", "lookup"}
_ROOTS = {"sqrt": Fraction(1, 2), "cbrt": Fraction(1, 3)}
_SECONDS: Dimension = {"s": 1}
_MOST_CHOICES = 5
_LARGEST_REPEATED = 200


@dataclass
class Findings:
    """Faults are given as the position of the expression and an explanation."""

    wrong: list[tuple[int, str]] = field(default_factory=list)
    doubtful: list[tuple[int, str]] = field(default_factory=list)
    implied: dict[Node, Dimension] = field(default_factory=dict)
    """For symbols without a unit."""
    with_data: list[int] = field(default_factory=list)
    """The expressions that hold a constant with a unit, or call a table."""


def check(written: Sequence[Node], declared: Callable[[Node], Dimension | None]) -> Findings:
    """`declared` gives the dimension of a symbol, if it has a unit."""
    orders, shared = _orders(written)
    known = {n: declared(n) for order in orders for n in order if n.op == "symbol"}
    sequence = _reachable(orders, known)
    findings, unknown = Findings(), [symbol for symbol, unit in known.items() if unit is None]
    findings.with_data = [k for k in sequence if any(n.op in _DATA for n in orders[k])]
    strict = _Solver(known, shared)
    if not unknown and all(strict.read_strictly(orders[k]) is None for k in sequence):
        return findings
    solver, doubts = _Solver(known, shared), {}
    for k in sequence:
        if fault := solver.read(orders[k], _Reading(lenient=True)):
            # der(x) == -x, for an x without a unit, counts the time as a plain number.
            if solver.read(orders[k], _Reading(lenient=True, is_timeless=True)):
                findings.wrong.append((k, fault))
            doubts[k] = fault
    forms = {symbol: solver.resolved({symbol: 1}) for symbol in unknown}
    findings.implied = {symbol: form for symbol, form in forms.items() if _is_known(form)}
    for k in sequence:
        if fault := doubts.get(k) or solver.read_strictly(orders[k]):
            findings.doubtful.append((k, fault))
    return findings


def list_terms(*roots: Node) -> list[Node]:
    """Return the terms of sums and choices, which are all in the unit of the whole."""
    found, waiting = dict[Node, None](), list(roots)
    while waiting:
        if (node := waiting.pop()) not in found:
            found[node] = None
            waiting += node.args[node.op == "where" :] if node.op in _SUMS else ()
    return [node for node in found if node.op not in _SUMS]


def group_terms(root: Node) -> Iterator[list[Node]]:
    """Yield the terms of the root, and then those of each comparison and each inner sum."""
    yield list_terms(root)
    for node in walk(root):
        if node.op in ("lt", "le", "eq", "ne"):
            yield list_terms(*node.args)
        elif node.op not in _SUMS:
            yield from (list_terms(arg) for arg in node.args if arg.op in _SUMS)


def find_table_unit(node: Node) -> str:
    """Return the unit in which a table's values were written, if the node calls it directly."""
    if node.op != "lookup" or any(node.args[0].value.orders) or node.args[1].op != "symbol":
        return ""
    table = getattr(node.args[1].value[0], "_piecewise", None)
    return table.facts.origins[-1].unit if table else ""


def _orders(written: Sequence[Node]) -> tuple[list[list[Node]], set[Node]]:
    """The nodes of each expression. A large part of an earlier one is not gone through again."""
    sizes: dict[Node, int] = {}
    orders: list[list[Node]] = []
    shared: set[Node] = set()
    for root in written:
        order = walk(root, stop=lambda node: sizes.get(node, 0) > _LARGEST_REPEATED)
        shared.update(node for node in order if sizes.get(node, 0) > _LARGEST_REPEATED)
        for node in order:
            sizes[node] = min(1 + sum(sizes[arg] for arg in node.args), 2 * _LARGEST_REPEATED)
        orders.append(order)
    return orders, shared


def _reachable(orders: list[list[Node]], known: dict[Node, Dimension | None]) -> list[int]:
    """The expressions that have a unit in them, then those that share a symbol with these."""
    users, found = defaultdict(list), []
    for k, order in enumerate(orders):
        if any(node.op == "quantity" or known.get(node) is not None for node in order):
            found.append(k)
        else:
            for node in order:
                users[node].append(k)
    seen = set(found)
    for k in found if users else ():
        for symbol in [node for node in orders[k] if node.op == "symbol"]:
            found += [other for other in users.get(symbol, ()) if other not in seen]
            seen.update(users.pop(symbol, ()))
    return found


def _is_known(form: Dimension) -> bool:
    return all(isinstance(key, str) for key in form)


class _Conflict(Exception):
    pass


class _Value(NamedTuple):
    form: Dimension
    is_bare: bool = False
    """Then `form` is what it has if the time is in seconds."""


@dataclass
class _Reading:
    lenient: bool = False
    is_timeless: bool = False
    as_number: tuple[bool, ...] = ()
    """For each factor that is the time, or the like: whether it counts as a plain number."""
    choices_met: int = 0


class _Solver:
    """Gaussian elimination on the unknown dimensions, one expression at a time."""

    def __init__(self, known: dict[Node, Dimension | None], shared: set[Node]) -> None:
        self._known = known
        self._shared = shared
        self._bound: dict[object, Dimension] = {}
        self._fresh: list[object] = []

    def resolved(self, form: Dimension) -> Dimension:
        while keys := [key for key in form if key in self._bound]:
            for key in keys:
                power = form.get(key, 0)
                form = product(product(form, {key: 1}, -power), self._bound[key], power)
        return form

    def read(self, order: list[Node], reading: _Reading, keep: bool = True) -> str | None:
        """Returns the conflict, if any. Otherwise what the expression implies is kept."""
        values: dict[Node, _Value] = {}
        self._fresh, fault = [], None
        try:
            for node in order:
                if not all(arg in values for arg in node.args):
                    values[node] = _Value({node: 1})  # an unknown, bound where it first stood
                    continue
                values[node] = value = self._value(node, [values[a] for a in node.args], reading)
                if node in self._shared and not value.is_bare:
                    self._equate(value.form, {node: 1})
        except _Conflict as conflict:
            fault = str(conflict)
        for key in self._fresh if fault or not keep else ():
            del self._bound[key]
        return fault

    def read_strictly(self, order: list[Node]) -> str | None:
        """Where the time is a factor, either way of counting it may be the intended one."""
        first = _Reading()
        fault = self.read(order, first, keep=False)
        if first.choices_met == 0:
            return fault or (self.read(order, _Reading()) if self._fresh else None)
        ways = itertools.product((False, True), repeat=_MOST_CHOICES)
        fits = fault is None or any(
            not self.read(order, _Reading(as_number=w), False) for w in ways
        )
        return None if fits else fault

    def _value(self, node: Node, args: list[_Value], reading: _Reading) -> _Value:
        op = node.op
        if not args:
            return self._leaf(node)
        if op in ("delay", "sample"):
            for arg, value in zip(node.args[1:], args[1:], strict=True):
                if not value.is_bare and not self._equate(value.form, _SECONDS):
                    raise _Conflict(f"{self._stated(arg, value)}, but ac.{op} takes a time")
        if op == "trait":
            return _Value({object(): 1})
        if op == "lookup":  # its axes are checked against the table that a run has
            return _Value({object(): 1}) if any(node.args[0].value.orders) else args[1]
        if op in ("sample", "started"):
            return _Value({}, is_bare=True)
        if op in _SAME_AS_FIRST:
            return args[0]
        if op in _SAME_AS_TERMS or op == "where":
            first = op == "where"
            return self._common(node.args[first:], args[first:])
        if op in ("lt", "le", "eq", "ne", "atan2"):
            is_bare = self._common(node.args, args).is_bare
            return _Value({}, is_bare or op != "atan2")
        if op in ("mul", "div"):
            a, b = args
            if ZERO in node.args:
                return _Value({}, is_bare=True)
            if a.is_bare != b.is_bare:
                a, b = (self._as_factor(each, reading) for each in args)
            return _Value(product(a.form, b.form, 1 if op == "mul" else -1), a.is_bare)
        if op in _ROOTS or (op == "pow" and node.args[1].op == "constant"):
            power = _ROOTS.get(op) or exact(node.args[1].value)
            return _Value(product({}, args[0].form, power), args[0].is_bare)
        if op == "der":
            is_timeless = reading.is_timeless and not self._has_unit(node)
            return _Value(product(args[0].form, _SECONDS, is_timeless - 1), args[0].is_bare)
        return self._function(node, args)

    def _function(self, node: Node, args: list[_Value]) -> _Value:
        is_bare = all(arg.is_bare for arg in args)
        if node.op in ("and", "or", "not", "sign"):
            return _Value({}, is_bare or node.op != "sign")
        if node.op == "call":
            return _Value({object(): 1})
        if not args[-1].is_bare and not self._equate(args[-1].form, {}):
            role = "an exponent" if node.op == "pow" else f"the argument of {node.op}"
            raise _Conflict(f"{self._stated(node.args[-1], args[-1])}, but {role} has no unit")
        if node.op == "pow" and not args[0].is_bare and self.resolved(args[0].form):
            return _Value({object(): 1})  # the power is known only in a run
        return _Value({}, is_bare)

    def _leaf(self, node: Node) -> _Value:
        if node.op == "symbol":
            unit = self._known[node]
            return _Value({node: 1} if unit is None else unit)
        if node.op == "quantity":
            return _Value(dict(node.value[1]))
        return _Value(_SECONDS if node.op == "clock" else {}, is_bare=True)

    def _as_factor(self, value: _Value, reading: _Reading) -> _Value:
        if not value.is_bare:
            return value
        choice = reading.choices_met
        reading.choices_met += bool(value.form)
        if reading.lenient or (value.form and choice >= _MOST_CHOICES):
            return _Value({object(): 1})
        is_number = value.form and reading.as_number and reading.as_number[choice]
        return _Value({} if is_number else value.form)

    def _common(self, nodes: Sequence[Node], terms: list[_Value]) -> _Value:
        """Terms that must have one dimension."""
        dressed = [k for k, term in enumerate(terms) if not term.is_bare]
        if len(dressed) == 2 and not self._equate(terms[0].form, terms[1].form):
            raise _Conflict(", but ".join(map(self._stated, nodes, terms)))
        return terms[dressed[0]] if dressed else max(terms, key=lambda term: len(term.form))

    def _equate(self, a: Dimension, b: Dimension) -> bool:
        ratio = {} if a == b else self.resolved(product(a, b, -1))
        unknowns = [key for key in ratio if not isinstance(key, str)]
        if not unknowns:
            return not ratio
        key = unknowns[-1]
        rest, power = product(ratio, {key: 1}, -ratio[key]), ratio[key]
        self._bound[key] = product({}, rest, -power if abs(power) == 1 else -1 / Fraction(power))
        self._fresh.append(key)
        return True

    def _has_unit(self, root: Node) -> bool:
        return any(self._known.get(node) is not None for node in walk(root))

    def _stated(self, node: Node, value: _Value) -> str:
        form = self.resolved(value.form)
        text = unit_text({key: power for key, power in form.items() if key in BASE_UNITS})
        if not _is_known(form):
            unit = "is in some unit" + f" times {text}" * (text != "1")
        else:
            unit = f"is in {text}" if form else "has no unit"
        return f"`{render(node, lambda leaf: leaf.value[1] or leaf.value[0]._name)}` {unit}"
