"""Checks the dimensions of expressions, and rejects only what is provably wrong.

A quantity without a unit has an unknown dimension, and the equations are linear conditions on the
exponents. An expression of numbers and the time alone is *bare*: as a term it fits anything.

Each equation is read twice. *Strictly*, a bare factor has no unit, apart from the time's seconds.
*Leniently*, it may have any. Only an equation that fails the lenient reading is wrong.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from acausal.core.units.dimensions import BASE_UNITS, Dimension, exact, product, unit_text
from acausal.ir.references import SUMS, list_terms
from acausal.symbolic.nodes import ZERO, Node, walk
from acausal.symbolic.printing import render

_SAME_AS_TERMS = {"add", "sub", "min", "max", "hypot", "neg", "abs", "floor", "ceil"}
_SAME_AS_FIRST = {"pre", "no_event", "delay"}
_DATA = {"quantity", "lookup"}
_ROOTS = {"sqrt": Fraction(1, 2), "cbrt": Fraction(1, 3)}
_SECONDS: Dimension = {"s": 1}
_MAX_CHOICES = 5
_MAX_REPEATED = 200


@dataclass
class DimensionFindings:
    """The outcome of a check. A fault is the position of an expression, and an explanation."""

    wrong: list[tuple[int, str]] = field(default_factory=list)
    doubtful: list[tuple[int, str]] = field(default_factory=list)
    implied: dict[Node, Dimension] = field(default_factory=dict)
    """The dimensions that follow for symbols without a unit."""
    with_data: list[int] = field(default_factory=list)
    """The expressions that hold a constant with a unit, or call a table."""


def check_dimensions(
    written: Sequence[Node], declared: Callable[[Node], Dimension | None]
) -> DimensionFindings:
    """Check some expressions together. `declared` gives the dimension of a symbol, if any."""
    orders, shared = _list_orders(written)
    known = {n: declared(n) for order in orders for n in order if n.op == "symbol"}
    sequence = _find_reachable(orders, known)
    unknown = [symbol for symbol, unit in known.items() if unit is None]
    with_data = [k for k in sequence if any(n.op in _DATA for n in orders[k])]
    findings = DimensionFindings(with_data=with_data)
    strict = _DimensionSolver(known, shared)
    if not unknown and all(strict.read_strictly(orders[k]) is None for k in sequence):
        return findings
    solver, doubts = _DimensionSolver(known, shared), {}
    for k in sequence:
        if fault := solver.read(orders[k], _Interpretation(lenient=True)):
            # der(x) == -x, for an x without a unit, counts the time as a plain number.
            if solver.read(orders[k], _Interpretation(lenient=True, is_timeless=True)):
                findings.wrong.append((k, fault))
            doubts[k] = fault
    forms = {symbol: solver.resolve({symbol: 1}) for symbol in unknown}
    findings.implied = {symbol: form for symbol, form in forms.items() if _is_known(form)}
    for k in sequence:
        if fault := doubts.get(k) or solver.read_strictly(orders[k]):
            findings.doubtful.append((k, fault))
    return findings


def group_terms(root: Node) -> Iterator[list[Node]]:
    """Yield the terms of the root, and then those of each comparison and each inner sum."""
    yield list_terms(root)
    for node in walk(root):
        if node.op in ("lt", "le", "eq", "ne"):
            yield list_terms(*node.args)
        elif node.op not in SUMS:
            yield from (list_terms(arg) for arg in node.args if arg.op in SUMS)


def find_written_unit(node: Node) -> str:
    """Return the unit in which a constant, or the values of a called table, were written."""
    if node.op == "quantity":
        return str(node.value[2])
    if node.op != "lookup" or any(node.args[0].value.orders) or node.args[1].op != "symbol":
        return ""
    table = getattr(node.args[1].value[0], "_piecewise", None)
    return table.facts.origins[-1].unit if table else ""


def _list_orders(written: Sequence[Node]) -> tuple[list[list[Node]], set[Node]]:
    """Return the nodes of each expression, and the large shared ones that are read only once."""
    sizes: dict[Node, int] = {}
    orders: list[list[Node]] = []
    shared: set[Node] = set()
    for root in written:
        order = walk(root, stop=lambda node: sizes.get(node, 0) > _MAX_REPEATED)
        shared.update(node for node in order if sizes.get(node, 0) > _MAX_REPEATED)
        for node in order:
            sizes[node] = min(1 + sum(sizes[arg] for arg in node.args), 2 * _MAX_REPEATED)
        orders.append(order)
    return orders, shared


def _find_reachable(orders: list[list[Node]], known: dict[Node, Dimension | None]) -> list[int]:
    """Return the expressions that have a unit in them, then those that share their symbols."""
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


class _Form(NamedTuple):
    """A dimension, in which unknown dimensions may stand beside the base units."""

    form: Dimension
    is_bare: bool = False
    """If true, `form` is the dimension that it has if the time is in seconds."""


@dataclass
class _Interpretation:
    lenient: bool = False
    is_timeless: bool = False
    as_number: tuple[bool, ...] = ()
    """For each factor that is the time, or the like: whether it counts as a plain number."""
    choices_met: int = 0


class _DimensionSolver:
    """Gaussian elimination on the unknown dimensions, one expression at a time."""

    def __init__(self, known: dict[Node, Dimension | None], shared: set[Node]) -> None:
        self._known = known
        self._shared = shared
        self._bound: dict[object, Dimension] = {}
        self._fresh: list[object] = []

    def resolve(self, form: Dimension) -> Dimension:
        while keys := [key for key in form if key in self._bound]:
            for key in keys:
                power = form.get(key, 0)
                form = product(product(form, {key: 1}, -power), self._bound[key], power)
        return form

    def read(self, order: list[Node], mode: _Interpretation, keep: bool = True) -> str | None:
        """Return the conflict in an expression, if any. Otherwise keep what it implies."""
        values: dict[Node, _Form] = {}
        self._fresh, fault = [], None
        try:
            for node in order:
                if not all(arg in values for arg in node.args):
                    values[node] = _Form({node: 1})  # an unknown, bound where it first stood
                    continue
                values[node] = value = self._evaluate(node, [values[a] for a in node.args], mode)
                if node in self._shared and not value.is_bare:
                    self._equate(value.form, {node: 1})
        except _Conflict as conflict:
            fault = str(conflict)
        if fault or not keep:
            for key in self._fresh:
                del self._bound[key]
        return fault

    def read_strictly(self, order: list[Node]) -> str | None:
        """Return the conflict, if there is one however a factor of time is counted."""
        first = _Interpretation()
        fault = self.read(order, first, keep=False)
        if first.choices_met == 0:
            return fault or (self.read(order, _Interpretation()) if self._fresh else None)
        ways = itertools.product((False, True), repeat=_MAX_CHOICES)
        fits = fault is None or any(
            not self.read(order, _Interpretation(as_number=w), False) for w in ways
        )
        return None if fits else fault

    def _evaluate(self, node: Node, args: list[_Form], mode: _Interpretation) -> _Form:
        op = node.op
        if not args:
            return self._evaluate_leaf(node)
        if op in ("delay", "sample"):
            for arg, value in zip(node.args[1:], args[1:], strict=True):
                if not value.is_bare and not self._equate(value.form, _SECONDS):
                    raise _Conflict(f"{self._describe(arg, value)}, but ac.{op} takes a time")
        if op == "trait":
            return _Form({object(): 1})
        if op == "lookup":  # its axes are checked against the table that a run has
            return _Form({object(): 1}) if any(node.args[0].value.orders) else args[1]
        if op in ("sample", "started"):
            return _Form({}, is_bare=True)
        if op in _SAME_AS_FIRST:
            return args[0]
        if op in _SAME_AS_TERMS or op == "where":
            first = op == "where"
            return self._equate_terms(node.args[first:], args[first:])
        if op in ("lt", "le", "eq", "ne", "atan2"):
            is_bare = self._equate_terms(node.args, args).is_bare
            return _Form({}, is_bare or op != "atan2")
        if op in ("mul", "div"):
            a, b = args
            if ZERO in node.args:
                return _Form({}, is_bare=True)
            if a.is_bare != b.is_bare:
                a, b = (self._as_factor(each, mode) for each in args)
            return _Form(product(a.form, b.form, 1 if op == "mul" else -1), a.is_bare)
        if op in _ROOTS or (op == "pow" and node.args[1].op == "constant"):
            power = _ROOTS.get(op) or exact(node.args[1].value)
            return _Form(product({}, args[0].form, power), args[0].is_bare)
        if op == "der":
            is_timeless = mode.is_timeless and not self._has_unit(node)
            return _Form(product(args[0].form, _SECONDS, is_timeless - 1), args[0].is_bare)
        return self._evaluate_function(node, args)

    def _evaluate_function(self, node: Node, args: list[_Form]) -> _Form:
        is_bare = all(arg.is_bare for arg in args)
        if node.op in ("and", "or", "not", "sign"):
            return _Form({}, is_bare or node.op != "sign")
        if node.op == "call":
            return _Form({object(): 1})
        if not args[-1].is_bare and not self._equate(args[-1].form, {}):
            role = "an exponent" if node.op == "pow" else f"the argument of {node.op}"
            raise _Conflict(f"{self._describe(node.args[-1], args[-1])}, but {role} has no unit")
        if node.op == "pow" and not args[0].is_bare and self.resolve(args[0].form):
            return _Form({object(): 1})  # the power is known only in a run
        return _Form({}, is_bare)

    def _evaluate_leaf(self, node: Node) -> _Form:
        if node.op == "symbol":
            unit = self._known[node]
            return _Form({node: 1} if unit is None else unit)
        if node.op == "quantity":
            return _Form(dict(node.value[1]))
        return _Form(_SECONDS if node.op == "known" else {}, is_bare=True)

    def _as_factor(self, value: _Form, mode: _Interpretation) -> _Form:
        if not value.is_bare:
            return value
        choice = mode.choices_met
        mode.choices_met += bool(value.form)
        if mode.lenient or (value.form and choice >= _MAX_CHOICES):
            return _Form({object(): 1})
        is_number = value.form and mode.as_number and mode.as_number[choice]
        return _Form({} if is_number else value.form)

    def _equate_terms(self, nodes: Sequence[Node], terms: list[_Form]) -> _Form:
        """Demand that the terms have one dimension, and return it."""
        with_unit = [k for k, term in enumerate(terms) if not term.is_bare]
        if len(with_unit) == 2 and not self._equate(terms[0].form, terms[1].form):
            raise _Conflict(", but ".join(map(self._describe, nodes, terms)))
        return terms[with_unit[0]] if with_unit else max(terms, key=lambda term: len(term.form))

    def _equate(self, a: Dimension, b: Dimension) -> bool:
        ratio = {} if a == b else self.resolve(product(a, b, -1))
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

    def _describe(self, node: Node, value: _Form) -> str:
        form = self.resolve(value.form)
        text = unit_text({key: power for key, power in form.items() if key in BASE_UNITS})
        if not _is_known(form):
            unit = "is in some unit" if text == "1" else f"is in some unit times {text}"
        else:
            unit = f"is in {text}" if form else "has no unit"
        return f"`{render(node, lambda leaf: leaf.value[1] or leaf.value[0]._name)}` {unit}"
