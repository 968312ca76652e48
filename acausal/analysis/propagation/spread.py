"""What both methods give."""

from __future__ import annotations

import math

from acausal.core.arrays import Floats

_PLAIN_DIGITS = 5  # zeros before or after the point, beyond which an exponent is used
_EXACT = 1e-13  # a share of the value that is mere rounding


class Spread:
    """Arrays have a line for each output, with its values at the times and then its final one."""

    t: Floats | None
    mean: Floats
    std: Floats
    method: str
    """As a report says it."""
    notes: list[str]
    """Reasons for doubt."""
    caveats: list[str]
    """What the reports of its single runs would have pointed out."""

    def at_end(self) -> Spread:
        """Return a spread of which only the final values will be read."""
        return self

    def moments(self, row: int) -> tuple[Floats, Floats]:
        """Return the mean and the standard deviation of one output."""
        return self.mean[row], self.std[row]

    def quantiles(self, row: int, levels: Floats, only_final: bool) -> Floats:
        """A line for each level. With `only_final` the other columns may be missing."""
        raise NotImplementedError

    def probability(self, row: int, above: float, below: float) -> Floats:
        """Of lying above one limit and below the other."""
        raise NotImplementedError


def with_uncertainty(value: float, std: float, unit: str) -> str:
    """As in `24.0 ± 0.9 W`."""
    if not math.isfinite(value + std) or std <= _EXACT * abs(value):
        return f"{value:.7g} ± {0 if math.isfinite(std) else std} {unit}".rstrip()
    last = _last_place(std)
    value, std = round(value, -last) + 0.0, round(std, -last)
    first = math.floor(math.log10(max(abs(value), std)))
    if first >= 1 - _PLAIN_DIGITS and last < _PLAIN_DIGITS - 1:
        return f"{value:.{max(0, -last)}f} ± {std:.{max(0, -last)}f} {unit}".rstrip()
    value, std, places = value / 10.0**first, std / 10.0**first, first - last
    return f"({value:.{places}f} ± {std:.{places}f})e{first} {unit}".rstrip()


def rounded(value: float, std: float) -> str:
    """With the digits that a mean of this std would have."""
    last = _last_place(max(std, _EXACT * abs(value)))
    value = round(float(value), -last) + 0.0
    if abs(last) < _PLAIN_DIGITS or value == 0:
        return f"{value:.{max(0, -last)}f}"
    digits = max(1, math.floor(math.log10(abs(value))) - last + 1)
    return f"{value:#.{digits}g}".replace(".e", "e").removesuffix(".")


def _last_place(std: float) -> int:
    """As a power of ten. One digit is kept, or two of a std that begins with less than 3.55."""
    leading, _, power = f"{std:.2e}".partition("e")
    return int(power) - (float(leading) < 3.55)
