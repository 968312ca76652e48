"""`ac.rank`: fits several models to the same data, and compares them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acausal.analysis.arguments import check_option_names, list_options
from acausal.analysis.experiment import Experiment, list_experiments
from acausal.analysis.fitting.agreement import details_of
from acausal.analysis.fitting.fit import Fit, fit
from acausal.analysis.fitting.fit_history import fingerprint_data
from acausal.analysis.fitting.validation import validate
from acausal.analysis.identification.black_box import BlackBox
from acausal.analysis.identification.identify import identify
from acausal.core.errors import (
    AcausalError,
    ModelError,
    collect_warnings,
    did_you_mean,
    listing,
    warn,
)
from acausal.core.wording import format_amount, format_table, format_title
from acausal.plotting.plots import Figure, File, create_panels, finish_figure

_CRITERIA = "aic", "bic", "held_out"


def rank(
    candidates: Mapping[str, Any],
    experiments: Experiment | Sequence[Experiment],
    *,
    held_out: Experiment | Sequence[Experiment] | None = None,
    **options: Any,
) -> Ranking:
    """Fit several structures or fidelity levels to the same data, and rank them.

    Args:
        candidates: For each name, `(model, estimate)`, `(model, estimate, options)` with a dict of
            its own options such as `variants`, or the order of a linear black box.
        held_out: Experiments that no candidate is fitted to, and that all have to predict.
        options: The options of `fit`, for all candidates.
    """
    check_option_names(options, list_options(fit, rank))
    experiments = list_experiments(experiments)
    others = [] if held_out is None else list_experiments(held_out, "held_out")
    _check_candidates(candidates)
    if any(map(fingerprint_data(experiments).measure_overlap, others)):
        warn("held_out= has data that the candidates are fitted to, so it favours complex ones.")
    fits, failures, scores = dict[str, Fit | BlackBox](), {}, {}
    for name, candidate in candidates.items():
        try:
            with collect_warnings() as caught:
                if isinstance(candidate, int):
                    found: Fit | BlackBox = identify(experiments, candidate)
                else:
                    model, estimate, *own = candidate
                    found = fit(model, experiments, estimate, **{**options, **dict(*own)})
                if others:
                    scores[name] = _score_prediction(found, others)
                fits[name] = found
        except AcausalError as error:
            failures[name], caught = error, [f"It is left out. {error}"]
        for message in dict.fromkeys(caught):
            warn(f"The candidate {name!r}: {message}")
    if not fits:
        raise next(iter(failures.values()))
    return Ranking(fits, failures, scores)


class Ranking:
    """The result of `ac.rank`. Its dicts have the candidates' names as keys; smaller is better.

    Attributes:
        fits: The `Fit` or `BlackBox` of each candidate.
        aic: Akaike's information criterion of each.
        bic: The Bayesian information criterion of each.
        held_out: The RMSE on the held-out data. With several outputs, each error is first divided
            by the standard deviation of its output.
        failures: The errors of the candidates that could not be fitted.
    """

    def __init__(
        self,
        fits: dict[str, Fit | BlackBox],
        failures: dict[str, AcausalError],
        scores: dict[str, tuple[float, str]],
    ) -> None:
        self.fits, self.failures = fits, failures
        self.aic = {name: found.aic for name, found in fits.items()}
        self.bic = {name: found.bic for name, found in fits.items()}
        self.held_out = {name: error for name, (error, _) in scores.items()}
        self._unit = next((unit for _, unit in scores.values() if unit), "")

    @property
    def best(self) -> str:
        """The name of the best candidate: on the held-out data if there are any, or else by BIC."""
        return self.order()[0]

    def order(self, by: str | None = None) -> list[str]:
        """Return the names, best first, by "aic", "bic" or "held_out"."""
        by = by or ("held_out" if self.held_out else "bic")
        if by not in _CRITERIA:
            raise ModelError(f"There is no criterion {by!r}.{did_you_mean(by, _CRITERIA)}")
        if not (scores := getattr(self, by)):
            raise ModelError("This ranking has no held_out= experiments.")
        return sorted(scores, key=scores.get)

    def plot(self, *, file: File = None) -> Figure:
        """Plot the criteria side by side, and save the plot if a file is given."""
        names = self.order()[::-1]
        size = 10, 1.6 + 0.45 * len(names)
        figure, (panels,) = create_panels(1, 3 if self.held_out else 2, size, sharey=True)
        for panel, label, scores in zip(panels, ("AIC", "BIC"), (self.aic, self.bic), strict=False):
            panel.barh(names, [scores[name] - min(scores.values()) for name in names], height=0.6)
            panel.set_xlabel(f"{label} above the best")
        if self.held_out:
            panels[-1].barh(names, [self.held_out[name] for name in names], height=0.6, color="C1")
            panels[-1].set_xlabel(format_title("held-out error", self._unit))
        return finish_figure(figure, "Candidates, the best first", file)

    def __repr__(self) -> str:
        rows = [["candidate", "unknowns", "ΔAIC", "ΔBIC", "held-out error", "note"]]
        for name in self.order():
            found = self.fits[name]
            gaps = [f"{each[name] - min(each.values()):.1f}" for each in (self.aic, self.bic)]
            error = format_amount(self.held_out[name], self._unit, 4) if self.held_out else ""
            notes = [] if found.converged else ["not converged"]
            if isinstance(found, Fit) and found.unidentifiable:
                notes.append(f"does not determine {listing(found.unidentifiable, 3)}")
            rows.append([name, str(found.parameter_count), *gaps, error, "; ".join(notes)])
        basis, best = "on the held-out data" if self.held_out else "by BIC", self.fits[self.best]
        lines = [f"The best candidate {basis} is {self.best!r}.", *format_table(rows, "<>>>><")]
        lines += [f"{name} failed: {error}" for name, error in self.failures.items()]
        if isinstance(best, Fit) and any(each.kind == "autocorrelation" for each in best.findings):
            lines.append("The residuals are correlated in time, so AIC and BIC overstate the gaps.")
        used = {details_of(f).loss if isinstance(f, Fit) else "linear" for f in self.fits.values()}
        if len(used) > 1:
            lines.append("The losses differ, so AIC and BIC cannot be compared.")
        return "\n".join(lines)


def _check_candidates(candidates: Any) -> None:
    if not isinstance(candidates, Mapping) or not candidates:
        raise ModelError("Give the candidates as a dict, such as {'simple': (model, estimate)}.")
    for name, each in candidates.items():
        is_model = isinstance(each, tuple | list) and len(each) in (2, 3)
        if not (type(each) is int or (is_model and all(isinstance(o, Mapping) for o in each[2:]))):
            raise ModelError(
                f"The candidate {name!r} must be (model, estimate), (model, estimate, options), or "
                "the order of a black box."
            )


def _score_prediction(found: Fit | BlackBox, experiments: list[Experiment]) -> tuple[float, str]:
    """Return the RMSE on held-out experiments, and its unit if that is known."""
    by_output: dict[Any, list[Any]] = {}
    if isinstance(found, BlackBox):
        unit = ""
        for experiment in experiments:
            for key, values in found.predict(experiment).items():
                by_output.setdefault(key, []).append((experiment.measured[key], values))
    else:
        model, linear_solver = details_of(found).model, details_of(found).options.linear_solver
        details = details_of(validate(model, experiments, found, linear_solver=linear_solver))
        for _, channel, simulated in details.pairs:
            by_output.setdefault(channel.path, []).append((channel.measured, simulated))
        unit = details.pairs[0].channel.unit
    series = [np.concatenate(each, axis=-1) for each in by_output.values()]
    errors = [np.nanmean((measured - simulated) ** 2) for measured, simulated in series]
    if len(series) == 1:
        return math.sqrt(errors[0]), unit
    return math.sqrt(np.mean(np.divide(errors, [np.nanvar(each[0]) or 1.0 for each in series]))), ""
