"""`ac.time_constants`: how fast each mode of a model is, and which states make it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from acausal.analysis.arguments import check_option_names, list_options
from acausal.analysis.dynamics.poles import Mode, Stability, format_modes, judge_stability
from acausal.analysis.linear.linear_model import LinearModel
from acausal.analysis.linear.linearization import linearize
from acausal.analysis.scaling.scaling_plots import plot_time_constants
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError, counted
from acausal.frontends.python.component import Component
from acausal.plotting.plots import Figure, File
from acausal.simulation.model import Model


class TimeConstants:
    """The result of `ac.time_constants`. Its arrays have an entry for each mode.

    Attributes:
        modes: A `Mode` for each real pole or oscillating pair, slowest first.
        stability: "stable", "marginal", "unstable" or "unknown".
        title: The system's name.
        notes: What the linear model leaves out, in words.
    """

    def __init__(
        self,
        modes: list[Mode],
        title: str,
        notes: Sequence[str],
        stability: Stability | None = None,
    ) -> None:
        self.modes, self.title, self.notes = modes, title, tuple(notes)
        self.stability = stability or judge_stability([mode.pole for mode in modes])

    @property
    def values(self) -> Floats:
        """The time constants in s. Negative where a mode grows; infinite where it stays."""
        return floats([mode.time_constant for mode in self.modes])

    @property
    def natural_frequencies(self) -> Floats:
        """The sizes of the poles, in rad/s."""
        return floats([mode.natural_frequency for mode in self.modes])

    @property
    def damping(self) -> Floats:
        """The damping ratios ζ."""
        return floats([mode.damping for mode in self.modes])

    @property
    def stiffness(self) -> float:
        """The size of the fastest pole over that of the slowest. Poles at zero do not count."""
        sizes = [abs(mode.pole) for mode in self.modes if mode.pole]
        return max(sizes) / min(sizes) if sizes else math.nan

    def plot(self, *, file: File = None) -> Figure:
        """Draw each mode's time constant and period, and save that if asked."""
        return plot_time_constants(self.modes, self.title, file)

    def __repr__(self) -> str:
        if not self.modes:
            return f"{self.title} has no states, and so no time constants."
        heading = f"{self.title}: {counted(len(self.modes), 'mode')}, {self.stability}"
        heading += f", stiffness ratio {self.stiffness:.3g}" if self.stiffness > 1 else ""
        return "\n".join([heading, *format_modes(self.modes), *self.notes])


def time_constants(
    model: Component | Model | LinearModel, *, at: Any = None, **options: Any
) -> TimeConstants:
    """Return the modes of a model that is linearised at a point, by default its start.

    Args:
        at: As for `linearize`: "steady", an operating point, `result.at(t)` or a dict.
        options: Those of `linearize`, such as `parameters=`, `states=` and `variants=`. A dict in
            `inputs=` is as for `simulate`.
    """
    if not isinstance(model, LinearModel):
        check_option_names(options, list_options(linearize))
        if isinstance(options.get("inputs"), Mapping):  # cutting them would open their loops
            options["parameters"] = {**(options.get("parameters") or {}), **options.pop("inputs")}
        model = linearize(model, at=at, **{"inputs": [], "outputs": [], **options})
    elif at is not None or options:
        raise ModelError("A linear model has its point already. Give the options to ac.linearize.")
    title = model.title or "The linear model"
    return TimeConstants(model.modes(), title, model.notes, model._stability)
