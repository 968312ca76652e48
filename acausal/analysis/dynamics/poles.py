"""Eigenvalues of physical state matrices, with estimates of their rounding errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from acausal.core.arrays import Floats, Indices, equal_rows, floats, indices
from acausal.core.wording import format_amount, format_root, format_table

Complexes: TypeAlias = NDArray[np.complex128]
Stability: TypeAlias = Literal["stable", "marginal", "unstable", "unknown"]

_MAX_PRINTED_MODES = 10
_ENTRY_ERROR = 16 * np.finfo(float).eps
_RESIDUE = 1e-14  # an entry this far below the largest of its row may be all rounding
_ROOT_OF_ROUNDING = 1e-7  # how far rounding splits a double eigenvalue


@dataclass(frozen=True)
class Mode:
    """A real pole of a linear model, or a conjugate pair.

    Attributes:
        pole: The pole in 1/s. Of a pair it is the one with a positive imaginary part.
        states: The states that take the largest part in it, with their shares.
    """

    pole: complex
    states: dict[str, float]

    @property
    def natural_frequency(self) -> float:
        """The size of the pole, in rad/s."""
        return abs(self.pole)

    @property
    def damping(self) -> float:
        """The ratio ζ: negative if the mode grows, and NaN for a pole at zero."""
        return -self.pole.real / abs(self.pole) + 0.0 if self.pole else math.nan

    @property
    def time_constant(self) -> float:
        """The time constant in s. It is negative if the mode grows, and infinite on the axis."""
        return -1 / self.pole.real if self.pole.real else math.inf


class Spectrum(NamedTuple):
    """Eigenvalues with their errors, slowest first and the upper one of a pair first."""

    values: Complexes
    errors: Floats
    shares: Floats
    """Participation factors: a row for each value, which sums to one over the states."""


def compute_poles(A: Any) -> Complexes:
    """Return all eigenvalues, slowest first. A part that is only rounding error is zero."""
    return compute_spectrum(floats(A)).values


def judge_stability(poles: Any) -> Stability:
    """Return whether all modes decay, some stay, or some grow, given `compute_poles`.

    In a stiff model the fastest pole says little about the error of the slowest. So the allowance
    for rounding is limited: poles at ±1 beside one at -1e9 are unstable, and not rounding error.
    """
    poles = np.asarray(poles, dtype=complex).ravel()
    sizes = abs(poles)
    fastest = sizes.max(initial=0)
    real = np.where(abs(poles.real) > 1e-10 * sizes + 1e-15 * min(fastest, 1e7), poles.real, 0)
    small = np.flatnonzero(sizes < _ROOT_OF_ROUNDING * min(fastest, 100))
    opposite = abs(poles[small, None] + poles[small]).min(axis=1, initial=np.inf)
    real[small[opposite < 0.01 * sizes[small]]] = 0  # the split double zero of a free mass
    return "unstable" if (real > 0).any() else "marginal" if (real == 0).any() else "stable"


def compute_spectrum(A: Floats) -> Spectrum:
    """Solve each irreducible block alone, so that it inherits no rounding error from others."""
    count = len(A)
    values, errors, shares = np.zeros(count, complex), np.zeros(count), np.zeros((count, count))
    if count:
        noise = _estimate_entry_errors(A)
        labels = connected_components(sparse.csr_array(A), connection="strong")[1]
        for _, members in equal_rows(labels[:, None]):
            block = np.ix_(members, members)
            values[members], errors[members], shares[block] = _solve_block(A[block], noise[block])
    order = order_slowest_first(values)
    return Spectrum(values[order], errors[order], shares[order])


def order_slowest_first(values: Complexes) -> Indices:
    """Return the order by size. Sizes within rounding count as equal, so it is repeatable."""
    mantissas, exponents = np.frexp(abs(values))
    sizes = np.ldexp(mantissas.round(10), exponents)
    return indices(np.lexsort((-values.imag, values.real, sizes)))


def list_modes(found: Spectrum, states: list[str]) -> list[Mode]:
    pairs = zip(found.values.tolist(), found.shares, strict=True)
    return [Mode(pole, _find_main_states(own, states)) for pole, own in pairs if pole.imag >= 0]


def _find_main_states(shares: Floats, states: list[str]) -> dict[str, float]:
    order = np.argsort(-shares.round(9), kind="stable")[:3]
    return {states[k]: float(shares[k]) for k in order if shares[k] >= 0.1 * shares[order[0]]}


def _estimate_entry_errors(A: Floats) -> Floats:
    """Return the rounding error of each entry. One that is tiny in its row may be all error.

    Units alone can spread a row over many decades, so such an entry must also be tiny in itself.
    """
    sizes = abs(A)
    is_residue = sizes < _RESIDUE * sizes.max(axis=1, keepdims=True).clip(max=100)
    return floats(sizes * np.where(is_residue, 1.0, _ENTRY_ERROR))


def _solve_block(A: Floats, noise: Floats) -> Spectrum:
    """Solve one block, and estimate the errors entry by entry so that units do not matter.

    A change E moves an eigenvalue by yᴴEx / yᴴx (Wilkinson, The Algebraic Eigenvalue Problem,
    chapter 2). The residual gives the error of the computation in the same way.
    """
    if len(A) == 1:
        return Spectrum(A[0].astype(complex), noise[0], np.ones((1, 1)))
    solution: Any = linalg.eig(A, left=True)
    values, left, right = solution
    left = left.conj()
    parts = abs(left * right) + np.finfo(float).tiny
    overlap, least = (left * right).sum(axis=0), _ROOT_OF_ROUNDING * parts.sum(axis=0)
    overlap = np.where(abs(overlap) > least, overlap, least)  # zero at a double eigenvalue
    correction = (left * (A @ right - right * values)).sum(axis=0) / overlap
    inherent = (abs(left) * (noise @ abs(right))).sum(axis=0) / abs(overlap)
    gaps = np.partition(abs(values[:, None] - values), 1, axis=1)[:, 1]
    is_simple = abs(correction) + inherent < 0.01 * gaps
    values = values + np.where(is_simple, correction, 0)  # this helps slow poles of stiff models
    errors = inherent + abs(correction) * np.where(is_simple, 0.1, 4)
    real, imaginary = (np.where(abs(v) > errors, v, 0) for v in (values.real, values.imag))
    return Spectrum(real + 1j * imaginary, errors, (parts / parts.sum(axis=0)).T)


def format_modes(modes: Sequence[Mode]) -> list[str]:
    """Return a table of the modes. If there are many, show the growing, slow and fastest ones."""
    count, growth = len(modes), floats([mode.pole.real for mode in modes])
    growing = np.argsort(-growth, kind="stable")[: np.count_nonzero(growth > 0)].tolist()
    wanted = dict.fromkeys([*growing[:3], *range(count)[-2:], *range(count)])
    rows = [["pole [1/s]", "time constant", "natural frequency", "damping", "mostly"]]
    shown = sorted(list(wanted)[:_MAX_PRINTED_MODES])
    for before, k in zip([-1, *shown], shown, strict=False):
        if k > before + 1:
            rows.append([f"({k - before - 1:,} more)", "", "", "", ""])
        rows.append(_format_mode(modes[k]))
    return format_table(rows, ">>>><")


def _format_mode(mode: Mode) -> list[str]:
    tau, omega = mode.time_constant, mode.natural_frequency
    time = "∞" if math.isinf(tau) else format_amount(abs(tau), "s", 4)
    time = f"grows, {time}" if tau < 0 else time
    oscillation = [f"{omega:.4g} rad/s = {omega / math.tau:.4g} Hz", f"{mode.damping:.4g}"]
    states = ", ".join(f"{path} {100 * share:.2g} %" for path, share in mode.states.items())
    states = states.replace("1e+02 %", "100 %")
    return [format_root(mode.pole), time, *(oscillation if mode.pole.imag else ["", ""]), states]
