"""Pieces of the printed reports: tables, amounts with units, and poles."""

from __future__ import annotations

import math
from collections.abc import Sequence

from acausal.analysis.linear.poles import Mode
from acausal.core.errors import listing

_MOST_MODES = 10


def table(rows: Sequence[Sequence[str]], alignment: str) -> list[str]:
    """`alignment` has a `<` or `>` for each column. Columns with only a heading are left out."""
    columns = [
        [f"{cell:{side}{max(map(len, column))}}" for cell in column]
        for column, side in zip(zip(*rows, strict=True), alignment, strict=True)
        if any(column[1:]) or len(column) == 1
    ]
    return [("  " + "  ".join(row)).rstrip() for row in zip(*columns, strict=True)]


def amount(value: float, unit: str, digits: int = 6) -> str:
    return f"{value + 0.0:.{digits}g} {'' if unit == '1' else unit}".rstrip()


def ratio_unit(above: str, below: str) -> str:
    """The unit of a gain, as its two ends have it: `(rad/s)/V`."""
    above, below = above or "1", below or "1"
    if below in ("1", above):
        return "" if above in ("1", below) else above
    return "/".join(f"({u})" if {"/", "*"} & set(u) else u for u in (above, below))


def root_text(root: complex) -> str:
    """A real root, or a conjugate pair."""
    real = f"{root.real + 0.0:.5g}"
    return f"{real} ± {abs(root.imag):.5g}j".removeprefix("0 ") if root.imag else real


def roots_text(roots: Sequence[complex]) -> str:
    return listing([root_text(root) for root in roots if root.imag >= 0]) or "none"


def mode_table(modes: Sequence[Mode]) -> list[str]:
    """Of many modes: those that grow fastest, the slowest, and the fastest."""
    count = len(modes)
    growing = sorted(
        (k for k in range(count) if modes[k].pole.real > 0), key=lambda k: -modes[k].pole.real
    )
    wanted = dict.fromkeys([*growing[:3], *range(count)[-2:], *range(count)])
    rows = [["pole [1/s]", "time constant", "natural frequency", "damping", "mostly"]]
    shown = sorted(list(wanted)[:_MOST_MODES])
    for before, k in zip([-1, *shown], shown, strict=False):
        if k > before + 1:
            rows.append([f"({k - before - 1:,} more)", "", "", "", ""])
        rows.append(_mode_row(modes[k]))
    return table(rows, ">>>><")


def _mode_row(mode: Mode) -> list[str]:
    lasting, rate = mode.time_constant, mode.natural_frequency
    time = "∞" if math.isinf(lasting) else "grows, " * (lasting < 0) + amount(abs(lasting), "s", 4)
    swing = [f"{rate:.4g} rad/s = {rate / math.tau:.4g} Hz", f"{mode.damping:.4g}"]
    states = ", ".join(f"{path} {100 * share:.2g} %" for path, share in mode.states.items())
    states = states.replace("1e+02 %", "100 %")
    return [root_text(mode.pole), time, *(swing if mode.pole.imag else ["", ""]), states]
