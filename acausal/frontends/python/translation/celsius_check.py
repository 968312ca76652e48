"""Finds constants and tables in °C or °F that a formula uses as differences, 273.15 K too large.

Each term gets the set of its possible *weights*: how far it would move if the zero of the scale
moved by 1. A temperature has the weight 1 and a difference 0. Only what is provably wrong is found.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from acausal.core.units.quantities import read_unit
from acausal.frontends.python.translation.dimension_check import find_written_unit
from acausal.symbolic.nodes import Node, walk

Weights = frozenset[float]
TEMPERATURE, DIFFERENCE = Weights({1.0}), Weights({0.0})
EITHER = TEMPERATURE | DIFFERENCE

_MAX_WEIGHTS = 16
_CHOICES = "min", "max", "where"
_COMPARISONS = "lt", "le", "eq", "ne"


class _Weighed(NamedTuple):
    weights: Weights | None = None
    """None if they are not known, or if the term is no temperature."""
    constant: Node | None = None
    """The last constant or call of a table in °C that went into it."""
    is_scaled: bool = False
    """Whether that constant is multiplied by something that is not a plain number."""


class _Misuse(Exception):
    pass


def find_misused_celsius(
    root: Node, weights_of: Callable[[Node], Weights | None], wanted: Weights = EITHER
) -> str | None:
    """Return the explanation if a formula, whose result may have these weights, has such a fault.

    `weights_of` gives those of a symbol in K, and None for any other symbol.
    """
    order = walk(root)
    if not any(map(_is_celsius, order)):
        return None
    terms: dict[Node, _Weighed] = {}
    # Two temperatures may be added on the way to their mean.
    scaled = {arg for node in order if node.op in ("mul", "div") for arg in node.args}
    try:
        for node in order:
            args = [terms[arg] for arg in node.args]
            if _is_celsius(node):
                terms[node] = _Weighed(TEMPERATURE, node)
            else:
                terms[node] = _combine(node, args) if args else _read_leaf(node, weights_of)
            if node.op == "add" and node not in scaled and all(map(_is_fixed_temperature, args)):
                raise _Misuse(terms[node].constant)
        _check_agree(terms[root], _Weighed(wanted))
        if wanted == DIFFERENCE and terms[root].is_scaled:
            raise _Misuse(terms[root].constant)
    except _Misuse as misuse:
        constant, unit = misuse.args[0], find_written_unit(misuse.args[0])
        if constant.op == "lookup":
            return (
                f"a table in {unit} holds temperatures, but is used as a difference. Give its "
                "values in 'K' or as 'delta_degC'"
            )
        number, _, _, magnitude = constant.value
        return (
            f"'{magnitude:g} {unit}' is the temperature {number:g} K, but is used as a difference. "
            f"Write a difference in K, as in '{magnitude * read_unit(unit).size:g} K', and "
            "declare one with difference=True"
        )
    return None


def _is_celsius(node: Node) -> bool:
    unit = find_written_unit(node)
    return bool(unit) and read_unit(unit).zero != 0


def _is_fixed_temperature(term: _Weighed) -> bool:
    return term.weights == TEMPERATURE and bool(term.constant and term.constant.op == "quantity")


def _read_leaf(node: Node, weights_of: Callable[[Node], Weights | None]) -> _Weighed:
    if node.op == "quantity":
        return _Weighed(EITHER if node.value[1] == (("K", 1),) else None)
    if node.op == "constant":
        return _Weighed(EITHER)
    return _Weighed(weights_of(node) if node.op == "symbol" else None)


def _combine(node: Node, args: Sequence[_Weighed]) -> _Weighed:
    if node.op in ("add", "sub"):
        return _add(args[0], args[1] if node.op == "add" else _scale(args[1], -1))
    if node.op == "neg":
        return _scale(args[0], -1)
    if node.op in ("mul", "div"):
        return _multiply(node, args)
    if node.op in _COMPARISONS:
        _check_agree(*args)
        return _Weighed()
    for operand, arg in zip(node.args, args, strict=True):
        if operand.op in ("add", "sub"):  # a multiple is right in a law such as sqrt(1.4·287·T)
            _check_agree(arg, _Weighed(EITHER | {-1.0}))
    if node.op not in _CHOICES:
        return _Weighed()
    a, b = args[-2:]
    weights = a.weights | b.weights if a.weights and b.weights else None
    # Where the other choice is 0, the constant is switched on and off as by a factor.
    is_switched = any(arg.op == "constant" and arg.value == 0 for arg in node.args[-2:])
    is_scaled = node.op == "where" and is_switched and TEMPERATURE in (a.weights, b.weights)
    constant = b.constant or a.constant
    if is_scaled and constant and constant.op == "quantity":
        return _Weighed(None, constant, True)
    return _Weighed(weights, constant)


def _add(a: _Weighed, b: _Weighed) -> _Weighed:
    for scaled, other in ((a, b), (b, a)):
        # A mixture such as x·80 °C + (1 − x)·20 °C has two scaled terms, and passes.
        if scaled.is_scaled and other.weights and other.weights != DIFFERENCE:
            raise _Misuse(scaled.constant)
    constant = b.constant or a.constant
    if not (a.weights and b.weights):
        return _Weighed(None, constant)
    weights = Weights(round(x + y, 9) for x in a.weights for y in b.weights)
    return _Weighed(weights if len(weights) <= _MAX_WEIGHTS else None, constant)


def _multiply(node: Node, args: Sequence[_Weighed]) -> _Weighed:
    (a, b), (left, right) = args, node.args
    # A multiple of a measured temperature, or a ratio as in 1 − T_ref/T, is no proof of a fault.
    is_measured = any(term.constant and term.constant.op == "lookup" for term in args)
    if is_measured or (node.op == "div" and b.weights and right.op != "constant"):
        return _Weighed()
    if right.op == "constant" and right.value:
        return _scale(a, right.value if node.op == "mul" else 1 / right.value)
    if left.op == "constant" and node.op == "mul":
        return _scale(b, left.value)
    factors = args if node.op == "mul" else [a]
    for term in factors:
        if term.is_scaled or (term.constant and term.weights and 0 not in term.weights):
            return _Weighed(None, term.constant, is_scaled=True)
    return _Weighed()


def _scale(term: _Weighed, factor: float) -> _Weighed:
    weights = term.weights and Weights(round(weight * factor, 9) for weight in term.weights)
    return term._replace(weights=weights)


def _check_agree(a: _Weighed, b: _Weighed) -> None:
    constant = b.constant or a.constant
    if constant and a.weights and b.weights and a.weights.isdisjoint(b.weights):
        raise _Misuse(constant)
