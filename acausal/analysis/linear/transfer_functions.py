"""The transfer function of one channel of a linear model."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.analysis.linear.poles import Complexes
from acausal.analysis.linear.zeros import Factors
from acausal.analysis.wording import amount, roots_text
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError

_HIGHEST_PRINTED_ORDER = 6


class TransferFunction:
    """gain · Π(s − zero) / Π(s − pole), without the modes that cancel. Call it with s in 1/s.

    Attributes:
        zeros, poles: Complex arrays in 1/s, slowest first.
        input, output: The paths of its two ends.
        unit: That of its values.
    """

    def __init__(self, factors: Factors, input: str, output: str, unit: str) -> None:
        self.zeros, self.poles = factors.zeros, factors.poles
        self.input, self.output, self.unit = input, output, unit
        self._factors = factors

    @property
    def gain(self) -> float:
        """The factor before the products. The gain at rest is the value at s = 0."""
        with np.errstate(over="ignore", under="ignore"):
            gain = np.prod(self._factors.gains)
        return float(self._in_range(gain if gain or not self._factors.gains.all() else np.inf))

    @property
    def numerator(self) -> Floats:
        """Coefficients, highest power first."""
        return self._polynomial(self.zeros, self.gain)

    @property
    def denominator(self) -> Floats:
        """Coefficients, highest power first. The first is 1."""
        return self._polynomial(self.poles, 1.0)

    def __call__(self, s: Any) -> Any:
        return np.vectorize(self._value, otypes=[complex])(s)[()]

    def _value(self, s: complex) -> complex:
        if (self.poles == s).any():
            return complex(np.inf)
        value = complex(np.exp(self._factors.logarithm(s)))
        return value if s.imag else value.real

    def _polynomial(self, roots: Complexes, factor: float) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self._in_range(factor * np.atleast_1d(np.poly(roots)).real + 0.0)

    def _in_range(self, numbers: Any) -> Floats:
        if not np.isfinite(numbers).all():
            raise ModelError(
                f"The coefficients of a transfer function of order {len(self.poles):,} are beyond "
                "the range of floats. Use its zeros and poles, or the frequency response."
            )
        return floats(numbers)

    def __repr__(self) -> str:
        lines = [f"Transfer function from {self.input} to {self.output}"]
        lines[0] += f", in {self.unit}" * bool(self.unit)
        if len(self.poles) <= _HIGHEST_PRINTED_ORDER:
            above, below = _polynomial_text(self.numerator), _polynomial_text(self.denominator)
            width = max(len(above), len(below))
            fraction = [above, "-" * width, below] if len(self.poles) else [above]
            lines += ["  " + line.center(width).rstrip() for line in fraction]
        lines.append(f"Zeros [1/s]: {roots_text(self.zeros.tolist())}")
        lines.append(f"Poles [1/s]: {roots_text(self.poles.tolist())}")
        if np.isfinite(at_rest := self(0.0).real):
            lines.append(f"Gain at rest: {amount(at_rest, self.unit)}")
        return "\n".join(lines)


def _polynomial_text(coefficients: Floats) -> str:
    terms = []
    for power, value in reversed(list(enumerate(coefficients[::-1]))):
        variable = {0: "", 1: " s"}.get(power, f" s^{power}")
        if value:
            terms.append(f"{value:.6g}{variable}")
    text = " " + " + ".join(terms).replace("+ -", "- ")
    return text.replace(" 1 s", " s").replace("-1 s", "-s").strip() or "0"
