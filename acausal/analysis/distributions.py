"""The probability distributions of uncertain inputs."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from acausal.analysis.arguments import Scalar, prefix_errors
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError
from acausal.core.units.quantities import to_si_unchecked

_MAX_QUANTILE = 1 - 1e-16


class _AnyUnit(Scalar):
    """A placeholder that takes any unit, to check a distribution before its input is known."""

    def convert(self, value: object) -> float:
        return to_si_unchecked(value, None, self.is_difference)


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
        self._marginal(_AnyUnit("", None))

    def _marginal(self, scalar: Scalar) -> Marginal:
        mean = _convert_finite(self, scalar, self.mean)
        std = _convert_finite(self, replace(scalar, is_difference=True), self.std)
        if std < 0:
            raise ModelError(f"{self}: a standard deviation cannot be negative.")
        return Marginal(mean, std)


@dataclass(frozen=True)
class Uniform:
    """All values from `low` to `high` are equally likely. Both may have units."""

    low: Any
    high: Any

    def __post_init__(self) -> None:
        self._marginal(_AnyUnit("", None))

    def _marginal(self, scalar: Scalar) -> Marginal:
        low, high = (_convert_finite(self, scalar, end) for end in (self.low, self.high))
        if high < low:
            raise ModelError(f"{self}: give the lower end first, and then the upper end.")
        width = high - low
        return Marginal(low + width / 2, width / math.sqrt(12), lambda share: low + width * share)


def make_marginal(given: Any, scalar: Scalar) -> Marginal:
    with prefix_errors(f"For {scalar.path}, "):
        is_own = isinstance(given, Normal | Uniform)
        return given._marginal(scalar) if is_own else _wrap_scipy(given)


def _convert_finite(distribution: object, scalar: Scalar, value: object) -> float:
    with prefix_errors(f"{distribution}: ", "."):
        number = scalar.convert(value)
    if not math.isfinite(number):
        raise ModelError(f"{distribution}: {value!r} is not a finite number.")
    return number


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
