"""A linear model with delays: its exact response and stability, and its Padé approximation."""

import contextlib
import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import linalg

from acausal.analysis.dynamics.phase import ContinuousResponse, Contour, compute_phase_change
from acausal.analysis.dynamics.poles import Complexes, Stability, compute_poles
from acausal.analysis.dynamics.transfer_functions import compute_gains
from acausal.analysis.dynamics.zeros import SystemMatrices
from acausal.core.arrays import Floats, Indices, floats
from acausal.core.errors import ModelError
from acausal.core.knowns import BEFORE_JUMP
from acausal.simulation.sensitivity.linearised import Linearised
from acausal.simulation.sensitivity.point_sensitivity import (
    PointSensitivity,
    SparseRows,
    read_slots,
)

_ON_AXIS = 1e-6  # a smaller real part counts as zero; relative to the slowest pole
_MAX_ORDER, _MAX_ADDED_STATES = 32, 600
_CONVERGED = 1e-6  # the relative gap at which two approximations of a pole agree


class CutDelays(NamedTuple):
    """Delays that are cut open: their outputs stay constant and no longer follow their inputs."""

    positions: Indices
    """The positions of their outputs among the discrete states."""
    slots: Indices
    """The slots of their inputs in the flat model."""
    seconds: Floats


def find_delays(at: Linearised) -> Indices:
    """Return the numbers of the delays that are longer than zero."""
    return np.flatnonzero(at.p[at.program.flat.events.delays.seconds] > 0)


def cut_delays(at: Linearised, chosen: Indices) -> CutDelays:
    """Hold the outputs of these delays at their values. This changes the equations of `at`."""
    delays, problem = at.program.flat.events.delays, at.problem
    cut = CutDelays(delays.position[chosen], delays.slot[chosen], at.p[delays.seconds[chosen]])
    if len(chosen):
        point = PointSensitivity(at.program, problem, at.p, SparseRows.none(1))
        values = read_slots(point, cut.slots)[0]
        flags = delays.is_direct[chosen]
        is_direct = problem.knowns[flags] != 0  # the outputs of the others come from their past
        problem.knowns[cut.positions[is_direct]] = values[is_direct]
        problem.knowns[flags] = problem.knowns[flags + BEFORE_JUMP] = 0
        problem.move_to(problem.point)
    return cut


def close_delays(gains: Complexes, s: complex, seconds: Floats) -> Complexes:
    """Connect the last outputs to the last inputs through delays, and return the other gains."""
    if not (count := len(seconds)):
        return gains
    late = gains[:, -count:] * np.exp(-s * seconds)
    loop = np.linalg.solve(np.eye(count) - late[-count:], gains[-count:, :-count])
    return np.asarray(gains[:-count, :-count] + late[:-count] @ loop)


class DelaySystem(NamedTuple):
    """State-space matrices whose last inputs are their last outputs, `seconds` earlier."""

    matrices: SystemMatrices
    seconds: Floats

    def compute_gains(self, points: Complexes) -> Complexes:
        """Return the exact gains, with the shape (outputs, inputs, points)."""
        cut, count = compute_gains(self.matrices, points), len(self.seconds)
        if not count:
            return cut
        gains = np.full((len(cut) - count, cut.shape[1] - count, len(points)), np.nan, complex)
        for k, s in enumerate(points):
            if s == 0:  # a delay has no effect there, and an integrator in its loop is no pole
                gains[..., k] = compute_gains(self.approximate(0), points[[k]])[..., 0]
                continue
            with contextlib.suppress(np.linalg.LinAlgError), np.errstate(invalid="ignore"):
                gains[..., k] = close_delays(cut[..., k], s, self.seconds)
        return gains

    def make_continuous(self) -> ContinuousResponse:
        poles = functools.cache(lambda: compute_poles(self.matrices.A))
        delay = float(self.seconds.sum())
        return ContinuousResponse(lambda s: self.compute_gains(np.array([s])).ravel(), poles, delay)

    def approximate(self, order: int) -> SystemMatrices:
        """Replace each delay by its Padé approximant of this even order. Its states come last."""
        (A, B, C, D), count = self.matrices, len(self.seconds)
        parts = [_build_pade(order, seconds) for seconds in self.seconds.tolist()]
        F, G, H = (linalg.block_diag(*matrices) for matrices in zip(*parts, strict=True))
        # Each approximant gives w = H·q + v and follows q′ = F·q + G·v. Solve for w first.
        rows, width = len(C) - count, B.shape[1] - count
        sources = np.hstack([C[rows:], H, D[rows:, :width]])
        w = np.linalg.solve(np.eye(count) - D[rows:, width:], sources)
        size, own = len(A) + len(F), slice(len(A), len(A) + len(F))
        whole = linalg.block_diag(A, F - G @ H, D[:rows, :width])
        whole[: len(A), size:], whole[size:, : len(A)] = B[:, :width], C[:rows]
        whole[: len(A)] += B[:, width:] @ w
        whole[own] += G @ w
        whole[size:] += D[:rows, width:] @ w
        return SystemMatrices.split(whole, size)

    def find_resolved_poles(self) -> Complexes:
        """Return the poles on which two Padé approximations agree. There are infinitely many."""
        order = min(max(_MAX_ADDED_STATES // len(self.seconds) // 2 * 2, 4), _MAX_ORDER)
        fine, coarse = (compute_poles(self.approximate(n).A) for n in (order, order * 3 // 8 * 2))
        gaps = abs(fine[:, None] - coarse).min(axis=1)
        return np.asarray(fine[gaps <= _CONVERGED * abs(fine)])

    def judge_stability(self, allowed_zeros: int = 0) -> Stability:
        """Return the verdict on all poles. `allowed_zeros` of them may lie on the axis."""
        undelayed = compute_poles(self.approximate(0).A)
        shift = _ON_AXIS * abs(undelayed[undelayed != 0]).min(initial=1 / self.seconds.max())
        growing = self._count_poles_right_of(shift)
        if growing is None:
            return "unstable" if (self.find_resolved_poles().real > shift).any() else "unknown"
        if growing > 0:
            return "unstable"
        lasting = self._count_poles_right_of(-shift)
        return "unknown" if lasting is None else "marginal" if lasting > allowed_zeros else "stable"

    def _count_poles_right_of(self, shift: float) -> int | None:
        """Count poles by Nyquist's criterion for the loop L(s) through all delays, or give None.

        The poles are those of the cut system, plus one for each half turn that det(I − L) makes
        clockwise along the upper half of the contour.
        """
        count, poles = len(self.seconds), compute_poles(self.matrices.A)
        ends = list(range(-count, 0))  # the channels of the delays
        loop, path = self.matrices.select_channels(ends, ends).drop_unconnected(), Contour(shift)
        if (radius := _find_small_gain_radius(loop, abs(shift), self.seconds)) is None:
            return None

        def compute_difference(s: complex) -> Complexes:
            gains = compute_gains(loop, np.array([s]))[..., 0] * np.exp(-s * self.seconds)
            return np.asarray(np.eye(count) - gains)

        def compute_determinant(s: complex) -> Complexes:
            return np.array([np.linalg.det(compute_difference(s))])

        try:
            first, last = 1e-4 * abs(shift), floats([radius])
            turned = compute_phase_change(compute_determinant, poles, path, first, last)
        except ModelError:  # the phase turns too often to be followed
            return None
        # On the arc each eigenvalue of I − L stays within 1 of 1, so it returns without a turn.
        on_arc = -np.angle(np.linalg.eigvals(compute_difference(path.at(radius)))).sum()
        half_turns = float(turned[0, 0] + on_arc) / math.pi
        if not math.isfinite(half_turns):
            return None
        total = int((poles.real > shift).sum()) - round(half_turns)
        return total if total >= 0 else None


def _find_small_gain_radius(loop: SystemMatrices, margin: float, seconds: Floats) -> float | None:
    """Return an |s| beyond which the loop's gain is below 1, as far as `margin` left of the axis.

    There is none if the delays feed each other directly with a gain of 1 or more.
    """
    A, B, C, D = loop
    size, through_states = 0.0, 0 * D
    if len(A):
        balanced, (scales, _) = linalg.matrix_balance(A, permute=False, separate=True)
        size = math.sqrt(abs(balanced).sum(axis=0).max() * abs(balanced).sum(axis=1).max())
        through_states = np.outer(
            np.linalg.norm(C * scales, axis=1), np.linalg.norm(B / scales[:, None], axis=0)
        )
    for beyond in (size + 1 / seconds.max()) * 2.0 ** np.arange(60):
        bound = (abs(D) + through_states / beyond) * np.exp(margin * seconds)
        if abs(np.linalg.eigvals(bound)).max() < 1 - 1e-4:
            return float(size + beyond)
    return None


def _build_pade(order: int, seconds: float) -> tuple[Floats, Floats, Floats]:
    """Return A, B and C of the all-pass approximant of an even order, whose D is 1.

    They come from the continued fraction of tanh(s·seconds/2), which is tridiagonal and so stays
    well conditioned where the coefficients of the polynomials do not.
    """
    if not order:
        return np.zeros((0, 0)), np.zeros((0, 1)), np.zeros((1, 0))
    links = 1 / np.sqrt(4 * np.arange(1, order) ** 2 - 1)
    ladder = np.diag(links, 1) - np.diag(links, -1)
    ladder[0, 0] = 1
    inverse = np.linalg.inv(ladder)
    return -2 / seconds * inverse, 2 / seconds * inverse[:, :1], 2 * inverse[:1]


def estimate_pade_band(order: int, seconds: float) -> float:
    """Return the frequency in Hz up to which an approximant's phase is within a degree or so."""
    return (2 * order - 3.7 * math.cbrt(order) + 1.4) / seconds / math.tau
