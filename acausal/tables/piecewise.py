"""Tables as the engine sees them: tensor products of piecewise polynomials."""

from __future__ import annotations

import functools
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, floats, indices
from acausal.core.units.quantities import Origin

ORIGIN, SCALE, FIRST, SERIES = range(4)
SMOOTH = 1_000
"""The continuity of a polynomial, all of whose derivatives are continuous."""

_MAX_GATHERED = 1 << 21  # coefficients at a time


@dataclass(frozen=True, eq=False)
class Axis:
    """The pieces along one axis. Piece k ends at breakpoint k, so the first and last lie outside.

    Each piece has a row. Its local variable is u = (x - ORIGIN) * SCALE. The columns from SERIES on
    hold `width` polynomials in u, which weight the coefficients from index FIRST on.
    """

    points: Floats
    rows: Floats
    width: int
    recurrence: float
    """A series has the basis P[k+1] = u·P[k] − recurrence·P[k−1]: 0 is powers, 1 Chebyshev."""
    method: str
    outside: str
    continuity: int
    """The highest derivative that is continuous between the ends; -1 if the value jumps."""

    def __post_init__(self) -> None:
        for name in ("points", "rows"):  # native code reads them by address
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), dtype=float))

    @property
    def terms(self) -> int:
        return int(self.rows.shape[1] - SERIES) // self.width

    @property
    def period(self) -> float:
        return float(self.points[-1] - self.points[0]) if self.outside == "periodic" else 0.0

    @property
    def end(self) -> float:
        """The start of the last piece. The last breakpoint has the slope of the piece before it."""
        last = float(self.points[-1])
        return last if self.continuity < 0 else math.nextafter(last, math.inf)

    def place(self, x: Floats, piece: Floats | None = None) -> tuple[Indices, Floats]:
        """Return the row for each x, and x within the period.

        If `piece` is given, it chooses the row. Its numbers go on from one period to the next.
        """
        count, period = len(self.points), self.period
        if piece is not None:
            cycles = np.floor((piece - 1) / (count - 1)) if period else 0.0
            rows = np.clip(np.nan_to_num(piece - cycles * (count - 1)), 0, count)
            return indices(rows), floats(x - cycles * period)
        if period:
            blur = 4e-16 * abs(x)  # a breakpoint of a later period must not fall just short
            cycles = np.floor((x + blur - self.points[0]) / period)
            x = x - cycles * period
        sought = x + blur * (cycles != 0) if period else x
        rows = np.minimum(self.points.searchsorted(sought, side="right"), count - 1)
        return indices(np.maximum(rows, 1) if period else rows + (x >= self.end)), x

    def weights(self, rows: Indices, x: Floats, order: int) -> Floats:
        """Return for each x this derivative of its polynomials, by Clenshaw's recurrence."""
        own = self.rows[rows]
        series = own[:, SERIES:].reshape(len(own), self.width, self.terms)
        scale = own[:, SCALE, None]
        u = (x[:, None] - own[:, ORIGIN, None]) * scale
        last: list[Any] = [0.0] * (order + 1)
        before = last
        for k in reversed(range(self.terms)):
            sources = [series[:, :, k], *(d * last[d - 1] for d in range(1, order + 1))]
            steps = zip(sources, last, before, strict=True)
            last, before = [source + u * b - self.recurrence * a for source, b, a in steps], last
        return floats(np.broadcast_to(last[order] * scale**order, series.shape[:2]))


class File(NamedTuple):
    """The file from which a table was read."""

    name: str
    sha256: str
    path: str = ""
    """The absolute path, to keep a result from being saved over it. No saved file records it."""


class Facts(NamedTuple):
    """The facts about a table that messages and checks need."""

    name: str
    units: tuple[str | None, ...]
    """The unit of each axis, and then of the value."""
    lowest: float
    highest: float
    end_continuities: tuple[int, ...]
    """For each axis, the continuity (see `Axis`) where the table meets its extrapolation."""
    peaks: tuple[Floats, ...]
    """For each axis, a row with the middle and the width of each peak and dip, in rising order."""
    digest: str = ""
    """A hash of the given data and options. Unlike `key` it does not depend on rounding."""
    file: File | None = None
    origins: tuple[Origin, ...] = ()
    """The units in which each axis and then the values were written."""


@dataclass(frozen=True, eq=False)
class Piecewise:
    """The axes and coefficients of a table."""

    axes: tuple[Axis, ...]
    coefficients: Floats
    facts: Facts

    @functools.cached_property
    def key(self) -> str:
        """A hash that is equal for tables with the same contents, also after pickling."""
        described = [(a.rows.shape, a.width, a.method, a.outside) for a in self.axes]
        facts = self.facts
        label = facts.name, facts.units, facts.digest, facts.file, facts.origins
        digest = hashlib.sha256(repr((described, label)).encode())
        for array in [self.coefficients, *(x for a in self.axes for x in (a.rows, a.points))]:
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def jumps(self, axis: int) -> bool:
        return min(self.axes[axis].continuity, self.facts.end_continuities[axis]) < 0

    def inner_continuity(self, axis: int) -> int:
        """Return the continuity between the ends, or everywhere for a periodic axis."""
        own = self.axes[axis]
        return min(own.continuity, self.facts.end_continuities[axis] if own.period else SMOOTH)

    @functools.cached_property
    def integral(self) -> tuple[Piecewise, float]:
        """A table F and a number `drift` such that F(x) + drift·x is the antiderivative."""
        return _integrate(self)

    def evaluate(
        self, x: Sequence[Floats], orders: Sequence[int], pieces: Sequence[Floats | None]
    ) -> Floats:
        """Return the derivative of these orders at points, given as an array for each axis.

        An entry of `pieces` that is not None fixes the piece of each point on that axis.
        """
        size = max(1, _MAX_GATHERED // math.prod(axis.width for axis in self.axes))
        values = np.empty(len(x[0]))
        for part in [slice(first, first + size) for first in range(0, len(values), size)]:
            chosen = [piece if piece is None else piece[part] for piece in pieces]
            values[part] = self._contract([each[part] for each in x], orders, chosen)
        return values

    def _contract(
        self, x: Sequence[Floats], orders: Sequence[int], pieces: Sequence[Floats | None]
    ) -> Floats:
        firsts, weights = [], []
        for axis, own, order, piece in zip(self.axes, x, orders, pieces, strict=True):
            rows, within = axis.place(own, piece)
            firsts.append(indices(axis.rows[rows, FIRST]))
            weights.append(axis.weights(rows, within, order))
        widths = [axis.width for axis in self.axes]
        block = np.lib.stride_tricks.sliding_window_view(self.coefficients, widths)[*firsts]
        for weight in reversed(weights):
            block = np.einsum("p...w,pw->p...", block, weight)
        return floats(block)


def _integrate(table: Piecewise) -> tuple[Piecewise, float]:
    """Integrate term by term: ∫P[n] du = (P[n+1] − recurrence·P[n−1]) / (n + 1)."""
    axis, facts = table.axes[0], table.facts
    count, terms = len(axis.points), axis.terms
    pieces, ends = np.arange(count), axis.points

    def integrate_with_drift(drift: float) -> tuple[Axis, Floats]:
        series = axis.rows[:, SERIES:] - drift * np.eye(1, terms)
        series = series / np.arange(1, terms + 1) / axis.rows[:, SCALE, None]
        rows = np.column_stack([axis.rows[:, :SERIES], np.zeros(count + 1), series])
        rows[:, SERIES : SERIES + terms - 1] -= axis.recurrence * series[:, 1:]
        loose = replace(axis, rows=rows)
        left, right = (loose.weights(each, ends, 0)[:, 0] for each in (pieces, pieces + 1))
        offsets = np.append(0.0, np.cumsum(left - right)) - left[0]
        rows[:, SERIES] += offsets
        return replace(axis, rows=rows, continuity=axis.continuity + 1), left + offsets[:-1]

    drift = integrate_with_drift(0.0)[1][-1] / axis.period if axis.period else 0.0
    own, values = integrate_with_drift(drift)
    facts = facts._replace(units=(facts.units[0], None), lowest=values.min(), highest=values.max())
    facts = facts._replace(origins=(*facts.origins[:1], Origin()) if facts.origins else ())
    facts = facts._replace(end_continuities=(facts.end_continuities[0] + 1,))
    return Piecewise((own,), np.ones(1), facts), float(drift)
