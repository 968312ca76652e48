"""`ac.identify`: a linear model of a given order, from measured signals."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.analysis.arguments import check_whole_number
from acausal.analysis.fitting.experiment import experiments_of
from acausal.analysis.identification.black_box import BlackBox
from acausal.analysis.identification.doubts import check_excitation, doubts_about
from acausal.analysis.identification.output_error import Problem
from acausal.analysis.identification.records import Record, Scales
from acausal.analysis.identification.search import best_model
from acausal.analysis.identification.signals import Channels
from acausal.core.errors import DataError, ModelError, counted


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
        zeros: Their number, for one input and one output. By default one less than `order`.
        inputs, outputs: Which signals of the experiments to use. By default all.
        feedthrough: Whether the outputs may follow the inputs at once, through D.
        at_rest: Whether each record begins settled at its first inputs, as a step test does.
            Otherwise its initial state is estimated.
        max_evaluations: How many models the search may try from each start.
    """
    experiments = experiments_of(experiments)
    check_whole_number(order, "order", 1)
    check_whole_number(max_evaluations, "max_evaluations", 1)
    channels = Channels(experiments, inputs, outputs)
    lag = _relative_degree(channels, order, zeros, feedthrough)
    signals = channels.varying_signals(experiments)
    scales = Scales.of(signals)
    records = [Record(each, scales, at_rest) for each in signals]
    problem = Problem(records, int(order), max(lag - 1, 0), lag == 0, at_rest)
    _check_size(problem, channels)
    notes = check_excitation(problem, channels.inputs)
    best = best_model(problem, max_evaluations)
    return BlackBox(best, scales, channels, experiments, [*notes, *doubts_about(best, scales.step)])


def _relative_degree(channels: Channels, order: int, zeros: int | None, feedthrough: bool) -> int:
    """Poles less zeros."""
    if zeros is None:
        return 0 if feedthrough else 1
    check_whole_number(zeros, "zeros", 0)
    if len(channels.names) > 2:
        raise ModelError(
            "zeros= is for one input and one output. Choose those with inputs= and outputs=, or "
            "leave it out for a state-space model."
        )
    if zeros > order:
        raise ModelError(f"A model of order {order} has at most {counted(order, 'zero')}.")
    if feedthrough and zeros < order:
        raise ModelError(f"feedthrough=True means as many zeros as poles, but zeros={zeros}.")
    return int(order - zeros)


def _check_size(problem: Problem, channels: Channels) -> None:
    counts = np.sum([record.is_known.sum(axis=1) for record in problem.records], axis=0)
    needed = problem.unknowns(outputs=1) + 2
    if counts.min() < needed:
        raise DataError(
            f"{channels.outputs[counts.argmin()]} has {counted(counts.min(), 'sample')}, but a "
            f"model of order {problem.order} needs at least {needed}. Lower the order."
        )
