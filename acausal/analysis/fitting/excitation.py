"""`ac.excitation`: predicts how well a planned test would determine the parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acausal.analysis.experiment import Experiment, list_experiments
from acausal.analysis.fitting.fit import MAX_ESTIMATE_LINES
from acausal.analysis.fitting.objective import FitProblem
from acausal.analysis.fitting.precision import Correlation, JacobianSvd, Precision
from acausal.analysis.fitting.search import estimate_sizes
from acausal.analysis.fitting.trial import TrialOptions, make_trials
from acausal.core.errors import ModelError, listing
from acausal.core.wording import format_amount, format_omitted, format_table, format_uncertainty
from acausal.frontends.python.component import Component
from acausal.plotting.plots import Figure, File, create_panels, finish_figure
from acausal.simulation.model import Model, as_model

_ASSUMED_NOISE = 0.01  # of an output's range
_MAX_PLOTTED_PERCENT = 1e3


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
    """Predict the standard errors of a fit to these tests, assuming that the guesses are right.

    The experiments need only name their outputs. Without a sigma, the noise is 1 % of each
    output's range. The arguments are those of `fit`.
    """
    method = solver, rtol, atol, max_step, linear_solver
    options = TrialOptions(parameters, inputs, initial, guess, *method)
    model, experiments = as_model(model, variants), list_experiments(experiments, planned=True)
    problem = FitProblem(make_trials(model, experiments, options), estimate)
    if not problem.unknowns:
        raise ModelError("estimate= names nothing. Give it the parameters that a fit is to find.")
    return Excitation(problem)


class Excitation:
    """The result of `ac.excitation`: the precision that a fit would have (the Cramér-Rao bound).

    Attributes:
        std: The expected standard error of each estimate.
        correlation: The correlation matrix in that order. It also takes a pair of names.
        unidentifiable: The estimates that the test cannot determine.
        combinations: The joint changes of estimates that it cannot detect, each as a dict.
    """

    def __init__(self, problem: FitProblem) -> None:
        self._title, self._unknowns = problem.trials[0].names.title, problem.unknowns
        simulated, sigma = problem.simulate(problem.guesses), problem.sigma.copy()
        jacobian, assumed = problem.differentiate(problem.guesses), []
        for k, (path, unit) in enumerate(problem.units.items()):
            if (members := (problem.groups == k) & np.isnan(sigma)).any():
                span, peak = np.ptp(simulated[members]), abs(simulated[members]).max()
                sigma[members] = size = _ASSUMED_NOISE * (span if span > 1e-6 * peak else peak or 1)
                assumed.append(f"{format_amount(size, unit, 3)} in {path}")
        sizes = estimate_sizes(problem, jacobian, simulated, sigma)
        svd = JacobianSvd(problem, jacobian, 1 / sigma, sizes, problem.find_peaks(simulated))
        found = Precision(problem.unknowns, problem.guesses, svd, np.eye(svd.rank))
        labels = [unknown.label for unknown in problem.unknowns]
        self.std = dict(zip(labels, found.std.tolist(), strict=True))
        self.correlation = Correlation.of(found.correlation, labels)
        self.unidentifiable, self.combinations = found.unidentifiable, found.combinations
        self._notes = found.explain()
        if assumed:
            self._notes.append(f"This assumes a noise of {listing(assumed)}.")

    def plot(self, *, file: File = None) -> Figure:
        """Plot the expected errors relative to the guesses. Save the plot if a file is given."""
        guesses = {each.label: abs(each.guess) for each in self._unknowns[::-1] if each.guess}
        shares = [min(100 * self.std[k] / v, _MAX_PLOTTED_PERCENT) for k, v in guesses.items()]
        figure, ((panel,),) = create_panels(1, 1, (8, 1.6 + 0.35 * len(guesses)))
        colours = ["C3" if label in self.unidentifiable else "C0" for label in guesses]
        panel.barh(list(guesses), shares, color=colours, height=0.6, log=True)
        panel.set_xlim(min(shares, default=1) / 5, _MAX_PLOTTED_PERCENT)
        panel.set_xlabel("expected standard error [%]; red is not determined")
        panel.grid(alpha=0.3, axis="x")
        return finish_figure(figure, f"{self._title}: what the planned test would tell", file)

    def __repr__(self) -> str:
        verdict = "cannot determine all" if self.unidentifiable else "determines all"
        rows = [["estimate", "guess ± expected error", "share"]]
        for each in self._unknowns[:MAX_ESTIMATE_LINES]:
            std = self.std[each.label]
            share = f"{100 * std / abs(each.guess):.2g} %" if each.guess and std < np.inf else ""
            rows.append([each.label, format_uncertainty(each.guess, std, each.unit), share])
        lines = [f"The planned test of {self._title!r} {verdict} of:", *format_table(rows, "<<>")]
        lines += format_omitted(len(self._unknowns) - MAX_ESTIMATE_LINES)
        return "\n".join(lines + self._notes)
