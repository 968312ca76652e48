"""Transfer functions, and the gains C·(sI − A)⁻¹·B + D along the frequency axis."""

import contextlib
import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from acausal.analysis.dynamics.poles import Complexes, compute_poles
from acausal.analysis.dynamics.zeros import SystemMatrices, ZeroPoleGain, factor_channel
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError
from acausal.core.wording import format_amount, format_roots

_MAX_PRINTED_ORDER = 6
_POINTS_IN_A_DECADE = 50
_MAX_PEAKS = 40
_MAX_CHANNELS = 10
_MAX_STATES_FOR_ZEROS = 300  # beyond this, zeros cost too much for choosing frequencies


class TransferFunction:
    """gain · Π(s − zero) / Π(s − pole), without the modes that cancel. Call it with s in 1/s.

    Attributes:
        zeros: The zeros in 1/s, slowest first.
        poles: The poles in 1/s, slowest first.
        input: The path of the input.
        output: The path of the output.
        unit: The unit of its values.
    """

    def __init__(self, factors: ZeroPoleGain, input: str, output: str, unit: str) -> None:
        self.zeros, self.poles = factors.zeros, factors.poles
        self.input, self.output, self.unit = input, output, unit
        self._factors = factors

    @property
    def gain(self) -> float:
        """The factor before the products. The gain at rest is the value at s = 0."""
        with np.errstate(over="ignore", under="ignore"):
            gain = np.prod(self._factors.gains)
        return float(self._check_finite(gain if gain or not self._factors.gains.all() else np.inf))

    @property
    def numerator(self) -> Floats:
        """The coefficients of the numerator, highest power first."""
        return self._expand(self.zeros, self.gain)

    @property
    def denominator(self) -> Floats:
        """The coefficients of the denominator, highest power first. The first is 1."""
        return self._expand(self.poles, 1.0)

    def __call__(self, s: Any) -> Any:
        return np.vectorize(self._factors.evaluate, otypes=[complex])(s)[()]

    def _expand(self, roots: Complexes, factor: float) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self._check_finite(factor * np.atleast_1d(np.poly(roots)).real + 0.0)

    def _check_finite(self, numbers: Any) -> Floats:
        if not np.isfinite(numbers).all():
            raise ModelError(
                f"The coefficients of a transfer function of order {len(self.poles):,} are beyond "
                "the range of floats. Use its zeros and poles, or the frequency response."
            )
        return floats(numbers)

    def __repr__(self) -> str:
        lines = [f"Transfer function from {self.input} to {self.output}"]
        lines[0] += f", in {self.unit}" if self.unit else ""
        if len(self.poles) <= _MAX_PRINTED_ORDER:
            above, below = _format_polynomial(self.numerator), _format_polynomial(self.denominator)
            width = max(len(above), len(below))
            fraction = [above, "-" * width, below] if len(self.poles) else [above]
            lines += ["  " + line.center(width).rstrip() for line in fraction]
        lines.append(f"Zeros [1/s]: {format_roots(self.zeros.tolist())}")
        lines.append(f"Poles [1/s]: {format_roots(self.poles.tolist())}")
        if np.isfinite(at_rest := self(0.0).real):
            lines.append(f"Gain at rest: {format_amount(at_rest, self.unit)}")
        return "\n".join(lines)


def _format_polynomial(coefficients: Floats) -> str:
    terms = []
    for power, value in reversed(list(enumerate(coefficients[::-1]))):
        variable = {0: "", 1: " s"}.get(power, f" s^{power}")
        if value:
            terms.append(f"{value:.6g}{variable}")
    text = " " + " + ".join(terms).replace("+ -", "- ")
    return text.replace(" 1 s", " s").replace("-1 s", "-s").strip() or "0"


def compute_gains(system: SystemMatrices, points: Complexes) -> Complexes:
    """Return the gains by output, input and point. They are infinite at a visible pole.

    Each point has its own LU. A shared Hessenberg form is quicker for a dense A, but its
    rotations bury the small gains of a stop band in rounding.
    """
    A, B, C, D = system
    is_sparse = len(A) > 60 and np.count_nonzero(A) < 0.1 * A.size
    matrix: Any = sparse.csc_array(A) if is_sparse else A
    identity: Any = sparse.eye_array(len(A), format="csc") if is_sparse else np.eye(len(A))
    gains = np.full((*D.shape, len(points)), np.nan, dtype=complex)
    for k, s in enumerate(points):
        shifted = s * identity - matrix
        with contextlib.suppress(np.linalg.LinAlgError, RuntimeError):  # singular
            x = splu(shifted).solve(B + 0j) if is_sparse else np.linalg.solve(shifted, B)
            gains[:, :, k] = C @ x + D
    at_pole = ~np.isfinite(gains).all(axis=(0, 1))
    if not points.all() and not compute_poles(A).all():  # rounding may hide that A is singular
        at_pole |= points == 0
    if at_pole.any():  # the factored form leaves out a pole that a channel does not show
        for row, column in np.ndindex(D.shape):
            factors = factor_channel(system.select_channels([row], [column]))
            gains[row, column, at_pole] = [factors.evaluate(s) for s in points[at_pole]]
    return gains


def choose_frequencies(system: SystemMatrices) -> Floats:
    """Return frequencies in Hz that span the poles and zeros, denser at peaks and notches."""
    roots = compute_poles(system.A)
    channels = list(np.ndindex(system.D.shape)) if len(roots) < _MAX_STATES_FOR_ZEROS else []
    for row, column in channels[:_MAX_CHANNELS]:
        with contextlib.suppress(ModelError):  # the poles alone then set the range
            roots = np.append(roots, factor_channel(system.select_channels([row], [column])).zeros)
    roots = roots[roots != 0] / math.tau
    sizes = np.log10(abs(roots)) if len(roots) else np.zeros(1)
    low, high = math.floor(sizes.min() - 1.5), math.ceil(sizes.max() + 1.5)
    sharp = roots[roots.imag > 5 * abs(roots.real)][:_MAX_PEAKS, None]
    widths = np.maximum(abs(sharp.real), 1e-4 * sharp.imag)
    near = sharp.imag + widths * np.sinh(np.linspace(-3.5, 3.5, 30))
    broad = np.logspace(low, high, _POINTS_IN_A_DECADE * (high - low) + 1)
    return floats(np.union1d(broad, near[near > broad[0]]))
