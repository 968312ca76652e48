"""What `ac.compare` returns."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from acausal.analysis.wording import format_table
from acausal.core.errors import AcausalError
from acausal.simulation.result import Result, recording_of
from acausal.simulation.settings import check_positive

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from acausal.plotting.scales import Units

_SAME_COST = 1.5  # times within this factor may differ only by chance


@dataclass(frozen=True)
class ComparedRun:
    """One choice of levels in a `Comparison`.

    Attributes:
        variants: Its levels, as a dict for `variants=`.
        result: Its run; after a failure the run so far, or None.
        errors: For each output, its largest deviation as a share of its range in the reference.
        seconds: The time that it took to solve.
        failure: The error that ended it, or None.
    """

    variants: dict[str, str]
    result: Result | None = None
    errors: dict[str, float] = field(default_factory=dict)
    seconds: float = math.nan
    failure: AcausalError | None = None
    _work: float = field(default=math.inf, repr=False)

    @property
    def error(self) -> float:
        """The largest of `errors`; infinite if the run failed."""
        return math.inf if self.failure else max(self.errors.values())


class Comparison:
    """What `ac.compare` returns: the error and the cost of each choice of levels.

    Attributes:
        runs: A `ComparedRun` for each choice, with the reference first.
    """

    def __init__(self, runs: list[ComparedRun]) -> None:
        self.runs = runs

    def cheapest(self, tol: object = 0.01) -> dict[str, str]:
        """For `variants=`: the least costly levels that keep each output within this share."""
        limit = 0.0 if tol == 0 else check_positive(tol, "tol", "1")
        good = [run for run in self.runs if run.error <= limit]
        quickest = min(run.seconds for run in good)
        close = [run for run in good if run.seconds <= _SAME_COST * quickest]
        return dict(min(close, key=lambda run: run._work).variants)

    def plot(self, *, file: str | os.PathLike[str] | None = None, units: Units = None) -> Figure:
        """Draw error against cost beside the outputs, and save that if asked."""
        from acausal.analysis.comparing.comparison_plot import plot_comparison

        return plot_comparison(self, file, units)

    def __repr__(self) -> str:
        reference = self.runs[0]
        parts = list(dict.fromkeys(key for run in self.runs for key in run.variants))
        rows = [[*parts, "states", "steps", "solve", *reference.errors]]
        for run in sorted(self.runs, key=lambda run: (run.failure is not None, -run.error)):
            levels = [run.variants.get(part, "") for part in parts]
            rows.append([*levels, *_cells(run, run is reference, len(reference.errors))])
        lines = format_table(rows, "<" * len(parts) + ">" * (len(rows[0]) - len(parts)))
        failures = [f"{label_of(run)} failed: {run.failure}" for run in self.runs if run.failure]
        heading = "The largest error of each output, as a share of its range in the reference:"
        return "\n".join([heading, *lines, *failures])


def label_of(run: ComparedRun) -> str:
    return ", ".join(f"{part} = {level}" for part, level in run.variants.items())


def _cells(run: ComparedRun, is_reference: bool, count: int) -> list[str]:
    if run.result is None or run.failure:
        return ["", "", "failed", *[""] * count]
    states = recording_of(run.result).program.system.state_count
    seconds = f"{run.seconds:.3g} s" if run.seconds >= 1 else f"{1e3 * run.seconds:.3g} ms"
    errors = ["reference" if is_reference else f"{100 * e:.3g} %" for e in run.errors.values()]
    return [f"{states:,}", f"{run.result.stats.steps:,}", seconds, *errors]
