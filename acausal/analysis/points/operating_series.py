"""A series of operating points, followed by continuation."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.analysis.dynamics.poles import Stability
from acausal.analysis.points.operating_point import OperatingPoint
from acausal.analysis.points.steady_search import clock_notes
from acausal.analysis.wording import format_amount, format_table
from acausal.core.arrays import Floats
from acausal.core.errors import (
    SimulationError,
    StartError,
    collected_warnings,
    counted,
    listing,
    warn,
)
from acausal.plotting.file_hint import explain_misplaced_file
from acausal.simulation.initialization.nominal_tolerances import find_nominal_sizes
from acausal.simulation.result import result_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from acausal.plotting.scales import Units

_SHORTEST = 1e-5  # of the way between two points
_SMALL_CHANGE = 0.03  # of a state's size
_MOST_ROWS, _MOST_COLUMNS = 12, 5

Solve = Callable[[Floats, OperatingPoint | None], OperatingPoint]
"""For values of what is varied, and from a point or else the model's start."""
Step = Callable[[Floats, OperatingPoint], OperatingPoint | None]


class OperatingSeries:
    """Operating points along a series of values, from `along=` or a series of targets.

    `series["rotor.w"]` has a value for each point, and `series[k]` is one `OperatingPoint`.

    Attributes:
        varied: The paths of what changes from point to point.
        jumps: The numbers of the points at which a branch has ended and another goes on.
    """

    def __init__(self, varied: list[str]) -> None:
        self.varied, self._points = varied, list[OperatingPoint]()
        self.jumps: list[int] = []

    def __len__(self) -> int:
        return len(self._points)

    def __iter__(self) -> Iterator[OperatingPoint]:
        return iter(self._points)

    def __getitem__(self, name: Any) -> Any:
        if isinstance(name, int | np.integer):
            return self._points[name]
        return np.array([point[name] for point in self._points])

    def _ipython_key_completions_(self) -> list[str]:
        return self._points[0]._ipython_key_completions_() if self._points else []

    @property
    def stability(self) -> list[Stability]:
        """For each point: "stable", "marginal", "unstable" or "unknown"."""
        return [point.stability for point in self._points]

    @property
    def units(self) -> Mapping[Any, str]:
        """The SI unit of each variable."""
        return self._points[0].units

    @explain_misplaced_file
    def plot(
        self, *names: Any, file: str | os.PathLike[str] | None = None, units: Units = None
    ) -> Figure:
        """Draw values over what was varied, with unstable points hollow; and save that if asked."""
        from acausal.analysis.points.point_plots import plot_series_of_points

        paths = result_of(self._points[0])._paths(names) if names else self._shown()
        return plot_series_of_points(self, paths, file, units)

    def _shown(self) -> list[str]:
        first = self._points[0]
        paths = [row[0] for row in first._value_rows() if row[1] and row[2] != "keeps moving"]
        return [path for path in paths if path not in self.varied][: _MOST_COLUMNS - 1]

    def __repr__(self) -> str:
        if not self._points:
            return "No operating points."
        paths = [*self.varied[:2], *self._shown()]
        chosen = np.unique(np.linspace(0, len(self) - 1, _MOST_ROWS).round().astype(int))
        rows = [[*paths, "stability"]]
        for point in [self._points[k] for k in chosen]:
            rows.append(
                [
                    *(format_amount(point[path], point.units[path]) for path in paths),
                    point.stability,
                ]
            )
        title, some = (
            result_of(self._points[0])._title,
            f", of which {len(chosen)}" * (len(chosen) < len(self)),
        )
        jumps = [f"It jumps to another branch at point {listing(list(map(str, self.jumps)))}."]
        heading = f"{counted(len(self), 'operating point')} of {title!r}{some}:"
        first = self._points[0]
        notes = jumps * bool(self.jumps) + clock_notes(first._found.program.flat, first.t)
        return "\n".join([heading, *format_table(rows, ">" * len(paths) + "<"), *notes])


def follow(varied: list[str], values: Floats, solve: Solve, step: Step) -> OperatingSeries:
    """`values` has a line for each point. Where a branch ends, the model finds another.

    What is conserved is a matter of the model's start, so each such point sets out from there.
    So does one with sampled parts, which the short steps would hold.
    """
    series = OperatingSeries(varied)
    for k, wanted in enumerate(values):
        try:
            if k == 0 or series._points[-1]._needs_own_start:
                point = solve(wanted, None)
            else:
                point = _next(series, values[k - 1], wanted, solve, step)
            series._points.append(point._checked())
        except SimulationError as error:
            cause = str(error).removesuffix(" `.result` holds that state.")
            raise StartError(
                f"At point {k} of the series, {_said(varied, wanted)}: {cause} `.result` holds "
                "the series so far.",
                series,
                error.time,
            ) from None
    return series


def _next(
    series: OperatingSeries, first: Floats, wanted: Floats, solve: Solve, step: Step
) -> OperatingPoint:
    """Newton's method may be stuck at a mere kink. Then the way back leads to the same place."""
    last, share = _along(series._points[-1], first, wanted, step)
    if share == 1:
        return last
    point, end = solve(wanted, last), first + share * (wanted - first)
    back, reached = _along(point, wanted, end, step)
    if not (reached > 0.99 and abs(_change(last, back)).max(initial=0) < _SMALL_CHANGE):
        series.jumps.append(len(series))
        warn(
            f"The branch of steady states ends near {_said(series.varied, end)}. The series goes "
            "on along another."
        )
    return point


def _said(varied: list[str], values: Floats) -> str:
    return listing([f"{path} = {value:.5g}" for path, value in zip(varied, values, strict=True)])


def _along(
    point: OperatingPoint, first: Floats, last: Floats, step: Step
) -> tuple[OperatingPoint, float]:
    """As far as the branch goes, and what share of the way that is.

    A step stays on it if it changes little, or if its two halves change alike.
    """
    done, length = 0.0, 1.0
    while done < 1 and length > _SHORTEST:
        share = min(done + length, 1.0)
        there = last if share == 1 else first + share * (last - first)
        with collected_warnings():
            middle = step(first + (done + share) / 2 * (last - first), point)
            end = None if middle is None else step(there, middle)
        if middle is not None and end is not None and _is_smooth(point, middle, end):
            point, done, length = end, share, 2 * length
        else:
            length /= 2
    return point, done


def _is_smooth(first: OperatingPoint, middle: OperatingPoint, last: OperatingPoint) -> bool:
    a, b = _change(first, middle), _change(middle, last)
    return bool((abs(a - b) <= np.maximum(_SMALL_CHANGE, 0.25 * abs(a + b))).all())


def _change(first: OperatingPoint, second: OperatingPoint) -> Floats:
    """Of each unknown, against its size."""
    old, new = first._found, second._found
    if old.program.system.unknowns is not new.program.system.unknowns:
        return np.zeros(1)
    count, scale = len(old.program.system.unknowns), find_nominal_sizes(old.program).nominal
    a, b = old.point[:count], new.point[:count]
    return np.asarray((b - a) / (np.maximum(abs(a), abs(b)) + 0.01 * scale))
