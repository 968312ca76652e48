"""Whether residuals look like noise."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from acausal.analysis.wording import format_amount
from acausal.core.arrays import Floats

Kind: TypeAlias = Literal["bias", "trend", "autocorrelation", "variance", "input"]

_CHANCE, _DEVIATIONS = 1e-3, 3.29  # of one false finding
_FEWEST, _MOST_LAGS = 8, 20
_LARGE = 0.5  # a correlation that counts however smooth the residuals are


@dataclass(frozen=True)
class Finding:
    """A pattern in the residuals of a fit or a validation, which noise would not have.

    Attributes:
        kind: "bias", "trend", "autocorrelation", "variance" or "input".
        output: The path of the measured variable.
        experiment: The number of the experiment, from 0.
        message: What was found, in words.
    """

    kind: Kind
    output: str
    experiment: int
    message: str


def findings_in(
    t: Floats, residuals: Floats, sigma: Floats, unit: str, inputs: Mapping[str, Floats]
) -> Iterator[tuple[Kind, str]]:
    """Each test allows for the correlation of neighbours, by Bartlett's effective count."""
    if len(t) < _FEWEST:
        return
    r = residuals / np.where(np.isnan(sigma), 1, sigma)
    if _stands_out(r.mean() / math.sqrt(np.mean(r**2)), len(r), _lag_one(r)):
        side = "above" if r.mean() > 0 else "below"
        mean = format_amount(abs(residuals.mean()), unit, 3)
        yield "bias", f"the measurements lie {mean} {side} the model on average"
    if np.ptp(r) <= 1e-9 * abs(r).max():
        return
    if _stands_out(_correlation(r, t), len(r), _lag_one(r)):
        drift = np.polyfit(t - t[0], residuals, 1)[0] * np.ptp(t)
        yield "trend", f"they drift by {format_amount(drift, unit, 3)} over the record"
    if _is_autocorrelated(r):
        yield "autocorrelation", f"they are not white; neighbours correlate by {_lag_one(r):.2f}"
    if ratio := _changing_spread(r):
        yield "variance", f"their spread changes by a factor of {ratio:.3g} within the record"
    for name, values in inputs.items():
        if correlation := _dependence(r, values):
            yield "input", f"they depend on {name}, with a correlation of {correlation:.2f}"


def _correlation(a: Floats, b: Floats) -> float:
    a, b = a - a.mean(), b - b.mean()
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1))


def _lag_one(r: Floats) -> float:
    return _correlation(r[1:], r[:-1])


def _stands_out(correlation: float, count: int, memory: float, limit: float = _DEVIATIONS) -> bool:
    effective = count * (1 - max(memory, 0)) / (1 + max(memory, 0))
    return abs(correlation) * math.sqrt(count if abs(correlation) > _LARGE else effective) > limit


def _is_autocorrelated(r: Floats) -> bool:
    """Ljung and Box's test."""
    from scipy.special import chdtrc

    r, count = r - r.mean(), len(r)
    lags = range(1, min(_MOST_LAGS, count // 5) + 1)
    total = sum((r[lag:] @ r[:-lag] / (r @ r)) ** 2 / (count - lag) for lag in lags)
    return bool(chdtrc(len(lags), count * (count + 2) * total) < _CHANCE)


def _changing_spread(r: Floats) -> float:
    """Brown and Forsythe's test on quarters. The ratio of their spreads, or 0."""
    from scipy.special import chdtrc

    quarters = [abs(each - np.median(each)) for each in np.array_split(r, 4)]
    means, every = np.array([each.mean() for each in quarters]), np.concatenate(quarters)
    within = np.concatenate([each - each.mean() for each in quarters])
    if len(r) < 40 or not means.min() > 0:
        return 0.0
    memory = max(_lag_one(within), 0)
    statistic = len(r) * np.var(means) / within.var() * (1 - memory) / (1 + memory)
    is_changing = chdtrc(3, statistic) < _CHANCE and np.ptp(means) > 0.3 * every.mean()
    return float(means.max() / means.min()) if is_changing else 0.0


def _dependence(r: Floats, u: Floats) -> float:
    """The largest correlation with the input at some lag or with its square, if it stands out."""
    if np.ptp(u) == 0:
        return 0.0
    lags = range(min(_MOST_LAGS, len(r) // 10) + 1)
    found = [_correlation(r[lag:], u[: len(u) - lag]) for lag in lags]
    largest = max([*found, _correlation(r, (u - u.mean()) ** 2)], key=abs)
    return largest * _stands_out(largest, len(r), _lag_one(r) * _lag_one(u), limit=4.0)
