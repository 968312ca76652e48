"""The probability distributions of uncertain inputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from acausal.analysis.arguments import Scalar
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError, prefix_errors
from acausal.core.units.quantities import to_si_unchecked

_MAX_QUANTILE = 1 - 1e-16


@dataclass(frozen=True)
class Marginal:
    """The distribution of one input, in SI units."""

    mean: float
    std: float
    quantile: Callable[[Floats], Any] | None = None
    """The inverse of the cumulative distribution function; None for a normal distribution."""

    def values(self, scores: Floats) -> Floats:
        """Map values of a standard normal variable to the values at the same quantiles."""
        from scipy.special import ndtr

        if self.quantile is None:
            return self.mean + self.std * scores
        return floats(self.quantile(np.clip(ndtr(scores), 1 - _MAX_QUANTILE, _MAX_QUANTILE)))


@dataclass(frozen=True)
class Normal:
    """A normal distribution. Both values may have units; a `std` in degC is a difference."""

    mean: Any
    std: Any

    def __post_init__(self) -> None:
        make_marginal(self, None)


@dataclass(frozen=True)
class Uniform:
    """All values from `low` to `high` are equally likely. Both may have units."""

    low: Any
    high: Any

    def __post_init__(self) -> None:
        make_marginal(self, None)


def make_marginal(given: Any, scalar: Scalar | None) -> Marginal:
    """Convert a distribution to the unit of its input. Without an input, any unit passes."""

    def convert(value: object, is_difference: bool = False) -> float:
        with prefix_errors(f"{given}: "):
            if scalar is None:
                number = to_si_unchecked(value, None, is_difference)
            else:
                own = replace(scalar, is_difference=True) if is_difference else scalar
                number = own.convert(value)
        if not math.isfinite(number):
            raise ModelError(f"{given}: {value!r} is not a finite number.")
        return number

    if isinstance(given, Normal):
        mean, std = convert(given.mean), convert(given.std, is_difference=True)
        if std < 0:
            raise ModelError(f"{given}: a standard deviation cannot be negative.")
        return Marginal(mean, std)
    if isinstance(given, Uniform):
        low, high = convert(given.low), convert(given.high)
        if high < low:
            raise ModelError(f"{given}: give the lower end first, and then the upper end.")
        width = high - low
        return Marginal(low + width / 2, width / math.sqrt(12), lambda share: low + width * share)
    return _wrap_scipy(given)


def _wrap_scipy(given: Any) -> Marginal:
    from scipy import stats

    is_family = given is getattr(stats, str(getattr(given, "name", "")), None)
    quantile = getattr(given, "ppf", None) or getattr(given, "icdf", None)
    if quantile is None or is_family or isinstance(given, type):
        shown = f"scipy.stats.{given.name}" if is_family and quantile else repr(given)
        raise ModelError(
            f"{shown} is no distribution. Give ac.Normal(mean, std), ac.Uniform(low, high), or a "
            "frozen one such as scipy.stats.lognorm(0.1, scale=2). A fixed value belongs in "
            "parameters=."
        )
    median = quantile(0.5)
    if np.ndim(median) or not np.isfinite(median):
        raise ModelError("the distribution must have valid parameters, and be of a single number.")
    std = given.std() if hasattr(given, "std") else given.standard_deviation()
    return Marginal(float(given.mean()), float(std), quantile)
