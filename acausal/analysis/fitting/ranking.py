"""`ac.rank`: which of several models the data favour."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.analysis.arguments import check_option_names, list_options
from acausal.analysis.fitting.experiment import Experiment, measured_experiments
from acausal.analysis.fitting.fit import fit
from acausal.analysis.fitting.fit_report import Fit
from acausal.analysis.fitting.reuse import FittedData
from acausal.analysis.fitting.validation import validate
from acausal.analysis.identification.black_box import BlackBox
from acausal.analysis.identification.identify import identify
from acausal.analysis.wording import format_amount, format_table
from acausal.core.arrays import Floats, floats
from acausal.core.errors import (
    AcausalError,
    ModelError,
    collected_warnings,
    did_you_mean,
    listing,
    warn,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
        candidates: For each name `(model, estimate)`, which a dict of its own options such as
            `variants` may follow; or the order of a linear black box.
        held_out: Experiments that none is fitted to, and that all have to predict.
        options: Those of `fit`, for all.
    """
    check_option_names(options, list_options(fit, rank))
    experiments = measured_experiments(experiments)
    others = [] if held_out is None else measured_experiments(held_out, "held_out")
    _check(candidates, FittedData.of(experiments), others)
    ranking = Ranking()
    for name, candidate in candidates.items():
        try:
            with collected_warnings() as caught:
                found = _fitted(candidate, experiments, options)
                ranking._add(name, found, _predictions(found, others) if others else None)
        except AcausalError as error:
            ranking.failures[name], caught = error, [f"It is left out. {error}"]
        for message in dict.fromkeys(caught):
            warn(f"The candidate {name!r}: {message}")
    if not ranking.fits:
        raise next(iter(ranking.failures.values()))
    return ranking


class Ranking:
    """What `ac.rank` returns. Its dicts are by the candidates' names, and smaller is better.

    Attributes:
        fits: The `Fit` or `BlackBox` of each candidate.
        aic, bic: Their information criteria.
        held_out: The RMSE on the held-out data. Of several outputs it is that of the errors as
            shares of each output's standard deviation.
        failures: The errors of the candidates that could not be fitted.
    """

    def __init__(self) -> None:
        self.fits: dict[str, Fit | BlackBox] = {}
        self.aic, self.bic, self.held_out = (dict[str, float]() for _ in _CRITERIA)
        self.failures: dict[str, AcausalError] = {}
        self._unit = ""

    @property
    def best(self) -> str:
        """The name of the best candidate: on the held-out data if there are any, or by BIC."""
        return self.order()[0]

    def order(self, by: str | None = None) -> list[str]:
        """The names, best first, by "aic", "bic" or "held_out"."""
        by = by or ("held_out" if self.held_out else "bic")
        if by not in _CRITERIA:
            raise ModelError(f"There is no criterion {by!r}.{did_you_mean(by, _CRITERIA)}")
        if not (scores := getattr(self, by)):
            raise ModelError("This ranking has no held_out= experiments.")
        return sorted(scores, key=scores.get)

    def plot(self, *, file: str | os.PathLike[str] | None = None) -> Figure:
        """Draw the criteria side by side, and save that if asked."""
        from acausal.analysis.fitting.fit_plots import plot_ranking

        return plot_ranking(self, file)

    def __repr__(self) -> str:
        rows = [["candidate", "unknowns", "ΔAIC", "ΔBIC", "held-out error", "note"]]
        for name in self.order():
            found = self.fits[name]
            gaps = [f"{each[name] - min(each.values()):.1f}" for each in (self.aic, self.bic)]
            error = format_amount(self.held_out[name], self._unit, 4) if self.held_out else ""
            notes = ["not converged"] * (not found.converged)
            if unseen := getattr(found, "unidentifiable", ()):
                notes.append(f"does not determine {listing(unseen, 3)}")
            rows.append([name, str(found.parameter_count), *gaps, error, "; ".join(notes)])
        basis = "on the held-out data" if self.held_out else "by BIC"
        lines = [f"The best candidate {basis} is {self.best!r}.", *format_table(rows, "<>>>><")]
        lines += [f"{name} failed: {error}" for name, error in self.failures.items()]
        if any(
            each.kind == "autocorrelation" for each in getattr(self.fits[self.best], "findings", ())
        ):
            lines.append("The residuals are correlated in time, so AIC and BIC overstate the gaps.")
        if len({getattr(each, "_loss", "linear") for each in self.fits.values()}) > 1:
            lines.append("The losses differ, so AIC and BIC cannot be compared.")
        return "\n".join(lines)

    def _add(self, name: str, found: Fit | BlackBox, predicted: _Predicted | None) -> None:
        self.fits[name], self.aic[name], self.bic[name] = found, found.aic, found.bic
        if predicted is not None:
            series, unit = predicted
            errors = floats([np.nanmean(residuals**2) for residuals, _ in series])
            spreads = floats([np.nanvar(measured) or 1.0 for _, measured in series])
            self.held_out[name] = math.sqrt(np.mean(errors / spreads if series[1:] else errors))
            self._unit = self._unit or unit * (len(errors) == 1)


_Predicted = tuple[list[tuple[Floats, Floats]], str]
"""For each output its residuals and its measurements; and the unit of the first."""


def _check(candidates: Any, fitted: FittedData, held_out: list[Experiment]) -> None:
    if not isinstance(candidates, Mapping) or not candidates:
        raise ModelError("Give the candidates as a dict, such as {'simple': (model, estimate)}.")
    for name, each in candidates.items():
        is_model = isinstance(each, tuple | list) and len(each) in (2, 3)
        if not (type(each) is int or (is_model and all(isinstance(o, Mapping) for o in each[2:]))):
            raise ModelError(
                f"The candidate {name!r} must be (model, estimate), (model, estimate, options), or "
                "the order of a black box."
            )
    if any(fitted.share_of(each) for each in held_out):
        warn("held_out= has data that the candidates are fitted to, so it favours complex ones.")


def _fitted(candidate: Any, experiments: list[Experiment], options: Any) -> Fit | BlackBox:
    if isinstance(candidate, int):
        return identify(experiments, candidate)
    model, estimate, *own = candidate
    return fit(model, experiments, estimate, **{**options, **dict(*own)})


def _predictions(found: Fit | BlackBox, experiments: list[Experiment]) -> _Predicted:
    by_output: dict[Any, list[tuple[Floats, Floats]]] = {}
    if isinstance(found, BlackBox):
        unit = ""
        for experiment in experiments:
            for key, values in found.predict(experiment).items():
                measured = experiment.measured[key]
                by_output.setdefault(key, []).append((measured - values, measured))
    else:
        options = found._options._asdict()
        options["parameters"] = {**(options["parameters"] or {}), **found.parameters}
        pairs = validate(found._model, experiments, **options)._pairs
        unit = pairs[0].channel.unit
        for pair in pairs:
            by_output.setdefault(pair.channel.path, []).append(
                (pair.residuals, pair.channel.measured)
            )
    joined = [np.concatenate(each, axis=-1) for each in by_output.values()]
    return [(each[0], each[1]) for each in joined], unit
