"""Formatting for printed reports: tables, amounts with units, roots and uncertainties."""

import math
from collections.abc import Sequence

from acausal.core.errors import listing
from acausal.core.units.quantities import si_unit

_MAX_PLAIN_ZEROS = 5  # before or after the point; more are written as an exponent
_ROUNDING = 1e-13  # a smaller relative uncertainty is rounding error


def format_table(rows: Sequence[Sequence[str]], alignment: str) -> list[str]:
    """Return the lines of a table, given a `<` or `>` for each column in `alignment`.

    The first row has the headings. A column that has only a heading is left out.
    """
    columns = [
        [f"{cell:{side}{max(map(len, column))}}" for cell in column]
        for column, side in zip(zip(*rows, strict=True), alignment, strict=True)
        if any(column[1:]) or len(column) == 1
    ]
    return [("  " + "  ".join(row)).rstrip() for row in zip(*columns, strict=True)]


def format_omitted(count: int, template: str = "  ({:,} more)") -> list[str]:
    """Return a line that says how many items were left out, or no line if none were."""
    return [template.format(count)] if count > 0 else []


def format_amount(value: float, unit: str, digits: int = 6) -> str:
    return f"{value + 0.0:.{digits}g} {'' if unit == '1' else unit}".rstrip()


def format_ratio_unit(above: str, below: str) -> str:
    """Return the unit of a gain without simplifying it, as in `(rad/s)/V`."""
    above, below = above or "1", below or "1"
    if below in ("1", above):
        return "" if above in ("1", below) else above
    return "/".join(f"({u})" if {"/", "*"} & set(u) else u for u in (above, below))


def format_root(root: complex) -> str:
    """Format a real root or a conjugate pair."""
    real = f"{root.real + 0.0:.5g}"
    return f"{real} ± {abs(root.imag):.5g}j".removeprefix("0 ") if root.imag else real


def format_roots(roots: Sequence[complex]) -> str:
    return listing([format_root(root) for root in roots if root.imag >= 0]) or "none"


def format_uncertainty(value: float, std: float, unit: str) -> str:
    """Format a value with the digits that its uncertainty warrants, as in `24.0 ± 0.9 W`."""
    if not math.isfinite(value + std) or std <= _ROUNDING * abs(value):
        return f"{value:.7g} ± {0 if math.isfinite(std) else std} {unit}".rstrip()
    last = _find_last_digit(std)
    value, std = round(value, -last) + 0.0, round(std, -last)
    first = math.floor(math.log10(max(abs(value), std)))
    if first >= 1 - _MAX_PLAIN_ZEROS and last < _MAX_PLAIN_ZEROS - 1:
        return f"{value:.{max(0, -last)}f} ± {std:.{max(0, -last)}f} {unit}".rstrip()
    value, std, places = value / 10.0**first, std / 10.0**first, first - last
    return f"({value:.{places}f} ± {std:.{places}f})e{first} {unit}".rstrip()


def format_rounded(value: float, std: float) -> str:
    """Format a value to the same last digit as `format_uncertainty` would."""
    last = _find_last_digit(max(std, _ROUNDING * abs(value)))
    value = round(float(value), -last) + 0.0
    if abs(last) < _MAX_PLAIN_ZEROS or value == 0:
        return f"{value:.{max(0, -last)}f}"
    digits = max(1, math.floor(math.log10(abs(value))) - last + 1)
    return f"{value:#.{digits}g}".replace(".e", "e").removesuffix(".")


def _find_last_digit(std: float) -> int:
    """Return the power of ten of the last digit: a std gets one digit, or two below 3.55."""
    leading, _, power = f"{std:.2e}".partition("e")
    return int(power) - (float(leading) < 3.55)


def format_title(name: str, unit: str) -> str:
    """Return "name [unit]", or only the name for a plain number."""
    return name if unit in ("", "1") else f"{name} [{unit}]".strip()


def format_unit(unit: str | None) -> str:
    return "" if unit in (None, "", "1") else si_unit(unit)
