"""Signs that the data do not support a model. What makes it unfit for use is also a warning."""

from __future__ import annotations

import math

import numpy as np

from acausal.analysis.identification.output_error import Problem
from acausal.analysis.identification.search import NOTICEABLE_GROWTH, Candidate
from acausal.analysis.wording import format_roots
from acausal.core.arrays import Floats
from acausal.core.errors import counted, listing, warn

_DEPENDENT = 1e-6  # least singular value against the largest
_UNSEEN_DECAY = 5.0  # within one step
_DOUBTFUL_SHIFT = 0.3  # standard error of a pole against its rate of decay


def check_excitation(problem: Problem, inputs: list[str]) -> list[str]:
    """Delayed copies of the inputs must be independent, one for each unknown that they determine.

    That is persistent excitation (Ljung, System Identification, chapter 13). Short delays fail for
    slow signals, and long ones for early steps, so either will do.
    """
    count = problem.order - problem.undriven + problem.feedthrough
    count += math.ceil(problem.order / max(len(inputs), len(problem.records[0].y)))
    longest = max(record.u.shape[1] for record in problem.records) / 4
    spread = (longest * np.linspace(0, 1, count) ** 1.5).astype(int)
    if any(_are_independent(_delayed(problem, lags)) for lags in (np.arange(count), spread)):
        return []
    together = ", or move together" * (len(inputs) > 1)
    return _warned(
        f"The samples of {listing(inputs)} are too plain to determine a model of order "
        f"{problem.order}: they have too few frequencies{together}, or change only at the very "
        "start (then see at_rest=). Other models fit as well."
    )


def _delayed(problem: Problem, lags: np.ndarray) -> Floats:
    parts = []
    for record in problem.records:
        rows = np.arange(0 if problem.at_rest else lags.max(), record.u.shape[1])
        parts.append(record.u[:, (rows - lags[:, None]).clip(min=0)])
    joined = np.concatenate(parts, axis=2)
    return np.vstack([*joined, np.ones(joined.shape[2])])


def _are_independent(rows: Floats) -> bool:
    values = np.linalg.svd(rows.T, compute_uv=False)
    return len(values) == len(rows) and bool(values[-1] > _DEPENDENT * values[0])


def doubts_about(best: Candidate, step: float) -> list[str]:
    problem, poles = best.fit.problem, best.fit.dynamics.poles().astype(complex)
    shortest = min(record.grid.steps.min() for record in problem.records)
    notes = []
    if not best.converged:
        notes += _warned(
            f"The search did not converge in {counted(best.evaluations, 'evaluation')}. Lower the "
            "order, or raise max_evaluations."
        )
    if (growing := poles[poles.real * problem.duration > NOTICEABLE_GROWTH]).size:
        notes += _warned(
            f"The model is unstable, with poles at {format_roots((growing / step).tolist())} 1/s. "
            "If the real system is not, try another order."
        )
    is_fast = (abs(poles.imag) * shortest > math.pi) | (-poles.real * shortest > _UNSEEN_DECAY)
    if is_fast.any():
        notes.append(
            f"The poles at {format_roots((poles[is_fast] / step).tolist())} 1/s are too fast for "
            "these samples. A lower order, or feedthrough=True, may do as well."
        )
    elif _least_stiffness(best) < 1 / _DOUBTFUL_SHIFT:
        notes.append("The data leave some poles uncertain. A lower order may do as well.")
    return notes


def _least_stiffness(best: Candidate) -> float:
    """One over the largest standard error along `Dynamics.directions`."""
    fit = best.fit
    jacobian = fit.jacobian(*fit.dynamics.directions(fit.problem.duration))
    return float(np.linalg.svd(jacobian, compute_uv=False)[-1])


def _warned(message: str) -> list[str]:
    warn(message)
    return [message]
