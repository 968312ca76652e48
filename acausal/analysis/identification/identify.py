"""`ac.identify`, with its checks of whether the data support the model."""

import math
from typing import Any

import numpy as np

from acausal.analysis.arguments import check_whole_number
from acausal.analysis.experiment import list_experiments
from acausal.analysis.identification.black_box import BlackBox
from acausal.analysis.identification.output_error import BlackBoxProblem
from acausal.analysis.identification.pole_search import (
    NOTICEABLE_GROWTH,
    CandidateModel,
    find_best_model,
)
from acausal.analysis.identification.sampled_records import ScaledRecord, measure_scales
from acausal.analysis.identification.signals import SignalSelection
from acausal.core.errors import DataError, ModelError, counted, listing, warn
from acausal.core.wording import format_roots

_RANK_TOLERANCE = 1e-6
_MAX_DECAY_PER_STEP = 5.0  # the samples cannot show a faster pole
_MAX_POLE_ERROR = 0.3  # the standard error of a pole, relative to its decay rate


def identify(
    experiments: Any,
    order: int,
    *,
    zeros: int | None = None,
    inputs: Any = None,
    outputs: Any = None,
    feedthrough: bool = False,
    at_rest: bool = False,
    max_evaluations: int = 200,
) -> BlackBox:
    """Fit a continuous-time linear model, so that its simulation comes closest to the outputs.

    Args:
        experiments: An `Experiment` or a list of them.
        order: The number of poles.
        zeros: The number of zeros, for one input and one output. By default `order - 1`.
        inputs: The inputs to use. By default all.
        outputs: The outputs to use. By default all.
        feedthrough: If True, D is estimated too, so the outputs may follow the inputs at once.
        at_rest: If True, each record begins in the steady state of its first inputs, as a step
            test does. Otherwise its initial state is estimated.
        max_evaluations: The number of models that the search may try from each start.
    """
    experiments, order = list_experiments(experiments), check_whole_number(order, "order", 1)
    check_whole_number(max_evaluations, "max_evaluations", 1)
    selection = SignalSelection(experiments, inputs, outputs)
    degree = _find_relative_degree(selection, order, zeros, feedthrough)
    signals = selection.read_varying(experiments)
    scales = measure_scales(signals)
    records = [ScaledRecord(each, scales, at_rest) for each in signals]
    problem = BlackBoxProblem(records, order, max(degree - 1, 0), degree == 0, at_rest)
    counts = np.sum([record.is_known.sum(axis=1) for record in records], axis=0)
    if counts.min() < (needed := problem.count_unknowns(outputs=1) + 2):
        raise DataError(
            f"{selection.outputs[counts.argmin()]} has {counted(counts.min(), 'sample')}, but a "
            f"model of order {order} needs at least {needed}. Lower the order."
        )
    notes = _check_excitation(problem, selection.inputs)
    best = find_best_model(problem, max_evaluations)
    return BlackBox(best, scales, selection, experiments, notes + _check_model(best, scales.step))


def _find_relative_degree(
    signals: SignalSelection, order: int, zeros: Any, feedthrough: bool
) -> int:
    if zeros is None:
        return 0 if feedthrough else 1
    check_whole_number(zeros, "zeros", 0)
    if len(signals.names) > 2:
        raise ModelError(
            "zeros= is for one input and one output. Choose those with inputs= and outputs=, or "
            "leave it out for a state-space model."
        )
    if zeros > order:
        raise ModelError(f"A model of order {order} has at most {counted(order, 'zero')}.")
    if feedthrough and zeros < order:
        raise ModelError(f"feedthrough=True means as many zeros as poles, but zeros={zeros}.")
    return int(order - zeros)


def _check_excitation(problem: BlackBoxProblem, inputs: list[str]) -> list[str]:
    """Warn unless the inputs are persistently exciting, and return the warning in a list.

    Enough delayed copies of them must be independent (Ljung, System Identification, chapter 13).
    Short delays fail for slow signals and long ones for early steps, so either set may pass.
    """
    count = problem.order - problem.zero_rows + int(problem.feedthrough)
    records = problem.records
    count += math.ceil(problem.order / max(len(inputs), len(records[0].y)))
    longest = max(len(record.t) for record in records) / 4
    for lags in (np.arange(count), (longest * np.linspace(0, 1, count) ** 1.5).astype(int)):
        first = 0 if problem.at_rest else lags.max()
        indices = [np.arange(first, len(r.t)) - lags[:, None] for r in records]
        parts = [r.u[:, each.clip(0)] for r, each in zip(records, indices, strict=True)]
        delayed = np.concatenate(parts, axis=2)
        rows = np.vstack([*delayed, np.ones(delayed.shape[2])])
        if rows.size and np.linalg.matrix_rank(rows.T, rtol=_RANK_TOLERANCE) == len(rows):
            return []
    together = ", or move together" if len(inputs) > 1 else ""
    message = (
        f"The samples of {listing(inputs)} are too plain to determine a model of order "
        f"{problem.order}: they have too few frequencies{together}, or change only at the very "
        "start (then see at_rest=). Other models fit as well."
    )
    warn(message)
    return [message]


def _check_model(best: CandidateModel, step: float) -> list[str]:
    """Return the reasons to doubt a model. Those that make it unfit for use are also warnings."""
    problem, dynamics, notes = best.fit.problem, best.fit.dynamics, []
    poles, shortest = dynamics.compute_poles(), min(each.steps.min() for each in problem.records)
    if not best.converged:
        effort = counted(best.evaluations, "evaluation")
        remedy = "Lower the order, or raise max_evaluations."
        notes.append(f"The search did not converge in {effort}. {remedy}")
    if (growing := poles[poles.real * problem.duration > NOTICEABLE_GROWTH]).size:
        notes.append(
            f"The model is unstable, with poles at {format_roots((growing / step).tolist())} 1/s. "
            "If the real system is not, try another order."
        )
    for note in notes:
        warn(note)
    per_step = poles * shortest
    is_fast = (abs(per_step.imag) > math.pi) | (-per_step.real > _MAX_DECAY_PER_STEP)
    if is_fast.any():
        notes.append(
            f"The poles at {format_roots((poles[is_fast] / step).tolist())} 1/s are too fast for "
            "these samples. A lower order, or feedthrough=True, may do as well."
        )
    else:
        jacobian = best.fit.compute_jacobian(*dynamics.find_directions(problem.duration))
        if np.linalg.svdvals(jacobian)[-1] < 1 / _MAX_POLE_ERROR:
            notes.append("The data leave some poles uncertain. A lower order may do as well.")
    return notes
