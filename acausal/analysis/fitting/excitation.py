"""`ac.excitation`: what a planned test would tell about the parameters."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.analysis.fitting.agreement import more
from acausal.analysis.fitting.calibration import Calibration
from acausal.analysis.fitting.directions import Directions, has_effects
from acausal.analysis.fitting.experiment import Experiment, experiments_of
from acausal.analysis.fitting.precision import Correlation, Precision
from acausal.analysis.fitting.search import sizes_of
from acausal.analysis.fitting.trial import Options, trials_of
from acausal.analysis.wording import format_amount, format_table, format_uncertainty
from acausal.core.errors import ModelError, listing
from acausal.frontends.python.component import Component
from acausal.simulation.model import Model, as_model, flat_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ASSUMED_NOISE = 0.01  # of an output's range
_MOST_LINES = 30


def excitation(
    model: Component | Model,
    experiments: Experiment | Sequence[Experiment],
    estimate: Any,
    *,
    parameters: Mapping[Any, Any] | None = None,
    inputs: Mapping[Any, Any] | None = None,
    initial: Any = None,
    guess: Any = None,
    variants: Mapping[Any, str] | None = None,
    solver: str = "auto",
    linear_solver: str = "auto",
    max_step: object = None,
    rtol: float = 1e-8,
    atol: float | None = None,
) -> Excitation:
    """The standard errors that a fit to these tests would have, if its guesses were right.

    The experiments need only name what is measured. Without a sigma the noise is 1 % of each
    output's range. The arguments are those of `fit`.
    """
    options = Options(
        parameters, inputs, initial, guess, solver, rtol, atol, max_step, linear_solver
    )
    trials = trials_of(as_model(model, variants), experiments_of(experiments), options)
    problem = Calibration(trials, estimate)
    if not problem.unknowns:
        raise ModelError("estimate= names nothing. Give it the parameters that a fit is to find.")
    return Excitation(problem)


class Excitation:
    """What `ac.excitation` returns: the precision that a fit would have (the Cramér-Rao bound).

    Attributes:
        std: The expected standard error of each estimate.
        correlation: A matrix in that order, which also takes a pair of names.
        unidentifiable: The names of what the test cannot determine.
        combinations: Each is a change of some estimates, in proportion, that it cannot see.
    """

    def __init__(self, problem: Calibration) -> None:
        self._title, self._unknowns = flat_of(problem.model).names.title, problem.unknowns
        simulated, slopes = problem.simulated(problem.guesses), problem.slopes(problem.guesses)
        sigma, self._assumed = problem.sigma.copy(), []
        units = {channel.path: channel.unit for channel in problem.channels}
        for k, path in enumerate(problem.outputs):
            if (members := (problem.groups == k) & np.isnan(sigma)).any():
                span, peak = np.ptp(simulated[members]), abs(simulated[members]).max()
                sigma[members] = size = _ASSUMED_NOISE * (span if span > 1e-6 * peak else peak or 1)
                self._assumed.append(f"{format_amount(size, units[path], 3)} in {path}")
        weighted = slopes / sigma[:, None]
        sizes = sizes_of(problem, weighted, simulated / sigma)
        has_effect = has_effects(slopes, problem.peaks_of(simulated), sizes)
        seen = Directions(weighted, has_effect, problem.slope_error)
        self._precision = found = Precision(
            problem.unknowns, problem.guesses, seen, np.eye(seen.rank)
        )
        labels = [unknown.label for unknown in problem.unknowns]
        self.std = dict(zip(labels, found.std.tolist(), strict=True))
        self.correlation = Correlation.of(found.correlation, labels)
        self.unidentifiable, self.combinations = found.unidentifiable, found.combinations

    def plot(self, *, file: str | os.PathLike[str] | None = None) -> Figure:
        """Draw the expected errors as shares of the values, and save that if asked."""
        from acausal.analysis.fitting.fit_plots import plot_excitation

        return plot_excitation(self, file)

    def __repr__(self) -> str:
        verdict = "cannot determine all" if self.unidentifiable else "determines all"
        rows = [["estimate", "guess ± expected error", "share"]]
        for each in self._unknowns[:_MOST_LINES]:
            std = self.std[each.label]
            share = f"{100 * std / abs(each.guess):.2g} %" if each.guess and std < np.inf else ""
            rows.append([each.label, format_uncertainty(each.guess, std, each.unit), share])
        lines = [f"The planned test of {self._title!r} {verdict} of:", *format_table(rows, "<<>")]
        lines += [*more(len(self._unknowns), _MOST_LINES), *self._precision.notes()]
        assumed = [f"This assumes a noise of {listing(self._assumed)}."] * bool(self._assumed)
        return "\n".join(lines + assumed)
