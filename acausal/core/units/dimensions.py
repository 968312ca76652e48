"""Physical dimensions: exponents of the SI base units.

Coherent SI units are read here, so that a model declared in them never has to import pint.
"""

from __future__ import annotations

import ast
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

Exponent = int | Fraction
Dimension = Mapping[Any, Exponent]
"""By base unit, without zeros. While a check runs, keys may also be unknown dimensions."""

BASE_UNITS = ("kg", "m", "s", "A", "K", "mol", "cd")

# In the order in which they are preferred for display.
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
    """a · b^power."""
    if not b or not power:
        return a
    result = dict(a)
    for key, exponent in b.items():
        if total := result.pop(key, 0) + power * exponent:
            result[key] = total
    return result


def exact(power: float) -> Exponent:
    return int(power) if power % 1 == 0 else Fraction(power).limit_denominator(10_000)


def coherent_dimension(unit: str) -> Dimension | None:
    """The dimension of a formula of coherent SI symbols, such as `kg*m^2`; otherwise None."""
    try:
        return _of_formula(ast.parse(unit.replace("^", "**").strip() or "1", mode="eval").body)
    except (SyntaxError, KeyError, TypeError, ValueError):
        return None


def _of_formula(formula: ast.expr) -> Dimension:
    match formula:
        case ast.Name(symbol):
            return _SYMBOLS[symbol]
        case ast.Constant(1):
            return {}
        case ast.BinOp(left, ast.Mult() | ast.Div() as op, right):
            power = 1 if isinstance(op, ast.Mult) else -1
            return product(_of_formula(left), _of_formula(right), power)
        case ast.BinOp(base, ast.Pow(), power_formula):
            return product({}, _of_formula(base), exact(ast.literal_eval(power_formula)))
    raise ValueError("not a product of units")


def unit_text(dimension: Dimension) -> str:
    """A short SI unit of this dimension, such as `V/s`."""
    spellings = [dimension] + [
        {symbol: 1, **product(dimension, _SYMBOLS[symbol], -1)}
        for symbol in _DERIVED
        if {"kg", "A"} & dimension.keys() and all(power % 1 == 0 for power in dimension.values())
    ]
    shortest = min(
        spellings, key=lambda each: len(each) + sum(abs(float(n)) for n in each.values()) / 4
    )
    ordered = sorted(shortest.items(), key=lambda item: [*_DERIVED, *BASE_UNITS].index(item[0]))
    above = [_power_text(symbol, power) for symbol, power in ordered if power > 0]
    below = [_power_text(symbol, -power) for symbol, power in ordered if power < 0]
    text = "*".join(above) or "1"
    return f"{text}/({'*'.join(below)})" if len(below) > 1 else "/".join([text, *below])


def _power_text(symbol: str, power: Exponent) -> str:
    return symbol if power == 1 else f"{symbol}^{float(power):.10g}"


for _symbol, _formula in _DERIVED.items():
    _SYMBOLS[_symbol] = coherent_dimension(_formula) or {}
