"""Physical dimensions: exponents of the SI base units.

Coherent SI units are read here, so that a model declared in them never has to import pint.
"""

import ast
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

Exponent = int | Fraction
Dimension = Mapping[Any, Exponent]
"""The nonzero exponents by base unit. During a unit check, keys may also be unknown dimensions."""

BASE_UNITS = ("kg", "m", "s", "A", "K", "mol", "cd")

# Display prefers the earlier of these units.
_DERIVED = {
    "N": "kg*m/s^2",
    "J": "N*m",
    "W": "J/s",
    "Pa": "N/m^2",
    "V": "W/A",
    "ohm": "V/A",
    "S": "A/V",
    "C": "A*s",
    "F": "C/V",
    "Wb": "V*s",
    "H": "Wb/A",
    "T": "Wb/m^2",
}
_SYMBOLS: dict[str, Dimension] = {"rad": {}, "Hz": {"s": -1}} | {u: {u: 1} for u in BASE_UNITS}


def product(a: Dimension, b: Dimension, power: Exponent = 1) -> Dimension:
    """Return the dimension a · b^power."""
    if not b or not power:
        return a
    result = dict(a)
    for key, exponent in b.items():
        if total := result.pop(key, 0) + power * exponent:
            result[key] = total
    return result


def exact(power: float) -> Exponent:
    """Return a power as an integer or a simple fraction."""
    return int(power) if power % 1 == 0 else Fraction(power).limit_denominator(10_000)


def coherent_dimension(unit: str) -> Dimension | None:
    """Return the dimension of a formula of coherent SI symbols, such as `kg*m^2`, or else None."""
    try:
        formula = ast.parse(unit.replace("^", "**").strip() or "1", mode="eval")
        return _evaluate_formula(formula.body)
    except (SyntaxError, KeyError, TypeError, ValueError):
        return None


def _evaluate_formula(formula: ast.expr) -> Dimension:
    match formula:
        case ast.Name(symbol):
            return _SYMBOLS[symbol]
        case ast.Constant(1):
            return {}
        case ast.BinOp(left, ast.Mult() | ast.Div() as op, right):
            power = 1 if isinstance(op, ast.Mult) else -1
            return product(_evaluate_formula(left), _evaluate_formula(right), power)
        case ast.BinOp(base, ast.Pow(), power_formula):
            return product({}, _evaluate_formula(base), exact(ast.literal_eval(power_formula)))
    raise ValueError("not a product of units")


def unit_text(dimension: Dimension) -> str:
    """Return a short SI unit of this dimension, such as `V/s`."""
    spellings = [dimension] + [
        {symbol: 1, **product(dimension, _SYMBOLS[symbol], -1)}
        for symbol in _DERIVED
        if {"kg", "A"} & dimension.keys() and all(power % 1 == 0 for power in dimension.values())
    ]
    shortest = min(
        spellings, key=lambda each: len(each) + sum(abs(float(n)) for n in each.values()) / 4
    )
    ordered = sorted(shortest.items(), key=lambda item: [*_DERIVED, *BASE_UNITS].index(item[0]))
    return write_product(ordered)


def write_product(factors: Sequence[tuple[str, Exponent]]) -> str:
    """Return symbols with their powers as one text, such as `W/(m^2*K)`."""
    above, below = list[str](), list[str]()
    for symbol, power in factors:
        size = abs(float(power))
        (above if power > 0 else below).append(symbol if size == 1 else f"{symbol}^{size:.10g}")
    text = "*".join(above) or "1"
    return f"{text}/({'*'.join(below)})" if len(below) > 1 else "/".join([text, *below])


for _symbol, _formula in _DERIVED.items():
    _SYMBOLS[_symbol] = coherent_dimension(_formula) or {}
