"""`ac.estimate_response`: the frequency response and coherence of measured signals."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.fitting.experiment import experiments_of
from acausal.analysis.identification import excitation, segments
from acausal.analysis.identification.measured_response import MeasuredResponse
from acausal.analysis.identification.signals import Channels, Signals
from acausal.analysis.identification.spectra import (
    Gains,
    hold_response,
    overlap_inflation,
    rise_of_gains,
    solved,
    spectra_of,
    without_input_noise,
)
from acausal.core.arrays import Floats, floats
from acausal.core.errors import DataError, ModelError, counted, listing, warn

_NOTICEABLE_RISE, _LARGE_RISE = 0.03, 0.3  # of the gains, with segments twice as long


class _Plan(NamedTuple):
    """What is averaged."""

    cut: segments.Segments
    window: Floats
    kind: str

    @property
    def averages(self) -> int:
        return sum(map(len, self.cut.records))


def estimate_response(
    experiments: Any,
    *,
    inputs: Any = None,
    outputs: Any = None,
    period: Any = None,
    skip: int = 0,
    segment: Any = None,
    window: Any = None,
) -> MeasuredResponse:
    """Average the spectra of evenly sampled records into gains, coherence and standard errors.

    Args:
        experiments: An `Experiment`, or a list of repeats at one sample rate.
        inputs, outputs: Which of their signals to use. By default all.
        period: The time in which the inputs repeat. Whole periods are then averaged, with no
            window, and only the excited frequencies are returned.
        skip: How many periods to drop from the start of each record, as a transient. More are
            dropped while the first still differs from the rest.
        segment: Otherwise the length in time of Welch's segments, which overlap by half. By
            default they are as long as leaves about 15 for each input, or longer if that
            clearly raises the gains.
        window: Theirs, as `scipy.signal.get_window` takes it. By default "hann".
    """
    experiments = experiments_of(experiments)
    _check_options(period, skip, segment, window)
    channels = Channels(experiments, inputs, outputs)
    records, step = channels.varying_signals(experiments), segments.common_step(experiments)
    is_held, transient = _held_inputs(records, channels.inputs), 0
    if period is None:
        plan = _welch_plan(records, step, segment, window or "hann")
    else:
        length = segments.period_length(period, step, records)
        cut = segments.periods_of(records, length, skip)
        while excitation.begins_unsettled(cut.records, len(channels.inputs)):
            transient += 1
            cut = segments.periods_of(records, length, skip + transient)
        plan = _Plan(cut, np.ones(length), "period")
    doubts = _check_plan(plan, step, len(channels.inputs))
    cycles, gains, more_doubts = _averaged(plan, channels, is_held)
    while period is None and segment is None and not more_doubts:
        longer = _longer_plan(plan, cycles, gains, records, channels, window or "hann", step)
        if longer is None:
            break
        plan, (cycles, gains, more_doubts) = longer, _averaged(longer, channels, is_held)
    for doubt in (doubts := doubts + more_doubts):
        warn(doubt)
    return MeasuredResponse(
        cycles / step,
        gains,
        plan.averages,
        channels,
        f"{counted(plan.averages, plan.kind)} of {len(plan.window) * step:.6g} s",
        [*_remarks(plan, channels.inputs, is_held, transient), *doubts],
    )


def _check_options(period: Any, skip: Any, segment: Any, window: Any) -> None:
    if not isinstance(skip, numbers.Integral) or int(skip) < 0:
        raise ModelError(f"skip= is a number of whole periods, such as 1, not {skip!r}.")
    if period is None and skip:
        raise ModelError("skip= counts periods, so it needs period=.")
    if period is not None and (segment is not None or window is not None):
        raise ModelError("Whole periods need no segment= or window=. Give those or period=.")


def _welch_plan(records: list[Signals], step: float, segment: Any, window: Any) -> _Plan:
    from scipy.signal import get_window

    if segment is None:
        length = segments.default_length(records)
    else:
        length = round(segments.samples_in(segment, step, "segment"))
    segments.check_length(length, step, records, "segment")
    try:
        weights = floats(get_window(window, length))
    except (TypeError, ValueError):
        raise ModelError(f"window={window!r} is unknown. Try 'hann' or 'boxcar'.") from None
    return _Plan(segments.overlapped(records, length), weights, "segment")


def _longer_plan(
    plan: _Plan,
    cycles: Floats,
    gains: Gains,
    records: list[Signals],
    channels: Channels,
    window: Any,
    step: float,
) -> _Plan | None:
    """Return segments of twice the length, if they show that these are too short for the system.

    What an input causes after the end of its segment is lost, so short segments give low gains.
    """
    length, inputs = 2 * len(plan.window), len(channels.inputs)
    if length > min(len(each.t) for each in records):
        return None
    longer = _welch_plan(records, step, length * step, window)
    if longer.averages <= inputs + 1:
        return None
    try:
        finer_cycles, finer, _ = _averaged(longer, channels, _held_inputs(records, channels.inputs))
    except DataError:  # so few segments cannot tell the inputs apart
        return None
    _, own, others = np.intersect1d(
        np.round(cycles * length), np.round(finer_cycles * length), return_indices=True
    )
    rise, error = rise_of_gains(gains.at(own), finer.at(others))
    if longer.averages < 5 * inputs and ((rise > _LARGE_RISE) & (rise > 4 * error)).any():
        raise DataError(
            f"The records are too short against the time that the system takes to respond: with "
            f"segments of {length * step:.6g} s the gains still rise by {np.nanmax(rise):.0%}. "
            "Record for longer, use a periodic input with period=, or use ac.identify."
        )
    return longer if ((rise > _NOTICEABLE_RISE) & (rise > 1.5 * error)).any() else None


def _check_plan(plan: _Plan, step: float, inputs: int) -> list[str]:
    each = f"{plan.kind} of {len(plan.window) * step:.6g} s"
    if plan.averages < inputs:
        raise DataError(
            f"The records hold {counted(plan.averages, f'usable {plan.kind}')} of "
            f"{len(plan.window) * step:.6g} s, and at least one is needed for each input."
            + f" {plan.cut.dropped:,} have gaps, which ac.identify allows."
            * bool(plan.cut.dropped)
        )
    unused = [str(k) for k, cut in enumerate(plan.cut.records, 1) if not len(cut)]
    return [f"Experiment {listing(unused)} is left out: it has no whole {each}."] * bool(unused)


def _held_inputs(records: list[Signals], inputs: list[str]) -> list[bool]:
    is_held = np.array([[method == "previous" for method in each.methods] for each in records])
    for k in np.flatnonzero((is_held != is_held[0]).any(axis=0)):
        raise DataError(
            f"The input {inputs[k]} is held (method='previous') in only some of the experiments, "
            "so they cannot be averaged."
        )
    return list(is_held[0])


def _averaged(
    plan: _Plan, channels: Channels, is_held: list[bool]
) -> tuple[Floats, Gains, list[str]]:
    """The frequencies in cycles for each step, their gains, and reasons for doubt."""
    cuts, inputs = plan.cut.records, channels.inputs
    U, Y = np.split(spectra_of(np.concatenate(cuts), plan.window), [len(inputs)], axis=2)
    if plan.kind == "period":
        doubts = excitation.doubts_about_periods(cuts, inputs)
        is_excited = excitation.excited_lines(cuts, U)
    else:
        is_excited = excitation.above_leakage(np.concatenate(cuts), plan.window, U)
    for k in np.flatnonzero(~is_excited.any(axis=0)):
        raise DataError(f"The input {inputs[k]} excites nothing within the {plan.kind}s used.")
    if plan.kind == "segment":
        doubts = excitation.doubts_about_segments(U, inputs)
    kept = is_excited.any(axis=1)
    cycles = (1 + np.flatnonzero(kept)) / len(plan.window)
    U = U[kept] * np.where(is_held, hold_response(cycles)[:, None], 1)[:, None]
    inflation = overlap_inflation(plan.window, plan.cut.overlapping, plan.averages)
    Y, is_excited = Y[kept], is_excited[kept]
    if plan.kind == "period":
        U, Y = without_input_noise(U, Y, is_excited, list(map(len, cuts)))
    gains = solved(U, Y, is_excited, inflation)
    return cycles, gains, doubts + _check_gains(gains, inputs, plan)


def _check_gains(gains: Gains, inputs: list[str], plan: _Plan) -> list[str]:
    is_unsolved = np.isnan(gains.values[0]).all(axis=0)
    together = f"The inputs {listing(inputs)} move together"
    if np.isnan(gains.values[0]).all(axis=1).any():
        raise DataError(
            f"{together}, so their effects cannot be told apart. Give them different frequencies, "
            "or add experiments in which they are combined in another way."
        )
    doubts = []
    if is_unsolved.any():
        doubts.append(f"{together} at {is_unsolved.sum():,} of the frequencies, which are NaN.")
    if np.isnan(gains.coherence[0, ~is_unsolved]).any():
        doubts.append(
            f"With only {counted(plan.averages, plan.kind)} the noise cannot be told from the "
            "response, so the coherence and the standard error are NaN. Average more."
        )
    return doubts


def _remarks(plan: _Plan, inputs: list[str], is_held: list[bool], transient: int) -> list[str]:
    held = [name for name, is_it in zip(inputs, is_held, strict=True) if is_it]
    remarks = [f"The hold of {listing(held)}, which lags by half a step, is taken out."] * any(held)
    if transient:
        remarks.append(f"The transient at the start costs {counted(transient, 'more period')}.")
    if plan.cut.dropped > 0:
        remarks.append(f"Gaps cost {counted(plan.cut.dropped, plan.kind)}.")
    return remarks
