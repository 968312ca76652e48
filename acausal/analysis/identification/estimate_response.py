"""`ac.estimate_response`: cuts records into periods or segments, and averages their spectra."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np
import scipy

from acausal.analysis.experiment import Experiment, list_experiments, make_error
from acausal.analysis.identification import spectra
from acausal.analysis.identification.measured_response import MeasuredResponse
from acausal.analysis.identification.signals import SampledSignals, SignalSelection
from acausal.analysis.identification.spectra import Gains
from acausal.core.arrays import Floats, Indices, floats
from acausal.core.errors import DataError, ModelError, counted, listing, prefix_errors, warn
from acausal.core.units.quantities import to_si

_MAX_JITTER = 0.02  # in steps: how far a rounded time may lie from the even grid
_MIN_SAMPLES = 4
_WANTED_SEGMENTS = 8  # for each input, not counting the overlap
_NOTICEABLE_RISE, _LARGE_RISE = 0.03, 0.3  # of the gains, with segments twice as long


class _Segments(NamedTuple):
    """The records, each cut into (segments, signals, samples), with the inputs first."""

    kind: str  # "period" or "segment"
    records: list[Floats]
    window: Floats
    dropped: int  # the number lost to gaps
    overlapping: int = 0  # the number of pairs that share half their samples

    @property
    def averages(self) -> int:
        return sum(map(len, self.records))


class _Average(NamedTuple):
    segments: _Segments
    lines: Indices  # the frequencies, in cycles per segment
    gains: Gains
    doubts: list[str]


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
        inputs: The inputs to use. By default all.
        outputs: The outputs to use. By default all.
        period: The time in which the inputs repeat. Whole periods are then averaged, with no
            window, and only the excited frequencies are returned.
        skip: The number of periods to drop from the start of each record, as a transient. More
            are dropped while the first still differs from the rest.
        segment: Without a period, the duration of Welch's segments, which overlap by half. By
            default there are about 15 for each input, or fewer if longer ones give higher gains.
        window: Their window, as `scipy.signal.get_window` takes it. By default "hann".
    """
    experiments = list_experiments(experiments)
    if not isinstance(skip, numbers.Integral) or int(skip) < 0:
        raise ModelError(f"skip= is a number of whole periods, such as 1, not {skip!r}.")
    if period is None and skip:
        raise ModelError("skip= counts periods, so it needs period=.")
    if period is not None and (segment is not None or window is not None):
        raise ModelError("Whole periods need no segment= or window=. Give those or period=.")
    selection = SignalSelection(experiments, inputs, outputs)
    data, transient = _EvenRecords(experiments, selection), 0
    if period is not None:
        length = data.count_period_samples(period)
        cut = data.cut_periods(length, skip)
        while any(spectra.has_transient(each, len(data.inputs)) for each in cut.records):
            transient += 1
            cut = data.cut_periods(length, skip + transient)
    elif segment is None:
        cut = data.cut_overlapping(data.choose_length(), window)
    else:
        cut = data.cut_overlapping(round(data.count_samples(segment, "segment")), window)
    doubts, found = data.check_count(cut), data.average(cut)
    while period is None and segment is None and not found.doubts:
        if (longer := data.try_doubling(found, window)) is None:
            break
        found = longer
    cut, doubts, notes = found.segments, doubts + found.doubts, []
    for doubt in doubts:
        warn(doubt)
    if held := [data.inputs[k] for k in np.flatnonzero(data.is_held)]:
        notes.append(f"The hold of {listing(held)}, which lags by half a step, is taken out.")
    if transient:
        notes.append(f"The transient at the start costs {counted(transient, 'more period')}.")
    if cut.dropped > 0:
        notes.append(f"Gaps cost {counted(cut.dropped, cut.kind)}.")
    hertz = found.lines / len(cut.window) / data.step
    basis = f"{counted(cut.averages, cut.kind)} of {len(cut.window) * data.step:.6g} s"
    return MeasuredResponse(hertz, found.gains, cut.averages, selection, basis, notes + doubts)


class _EvenRecords:
    """The signals of experiments that share one even time `step`."""

    def __init__(self, experiments: list[Experiment], selection: SignalSelection) -> None:
        self.records, self.inputs = selection.read_varying(experiments), selection.inputs
        self.lengths = [len(each.t) for each in experiments]
        steps = [_find_even_step(each) for each in experiments]
        self.step = steps[0]
        for step, length in zip(steps, self.lengths, strict=True):
            if abs(step / self.step - 1) > max(1e-6, _MAX_JITTER / length):
                raise DataError(
                    f"The experiments have different sample rates, {1 / self.step:.7g} Hz and "
                    f"{1 / step:.7g} Hz. Estimate a response from each, or use ac.identify."
                )
        is_held = np.array([each.methods for each in self.records]) == "previous"
        self.is_held = is_held[0]
        if (differs := (is_held != self.is_held).any(axis=0)).any():
            raise DataError(
                f"The input {self.inputs[differs.argmax()]} is held (method='previous') in only "
                "some of the experiments, so they cannot be averaged."
            )

    def count_samples(self, duration: Any, name: str) -> float:
        with prefix_errors(f"{name}= takes a time: "):
            count = to_si(duration, "s") / self.step
        if not _MIN_SAMPLES - 0.5 <= count < math.inf:
            raise ModelError(
                f"{name}={duration!r} is a time in seconds, and must span at least {_MIN_SAMPLES} "
                f"samples, which are {self.step:.6g} s apart."
            )
        return count

    def count_period_samples(self, period: Any) -> int:
        count = self.count_samples(period, "period")
        if abs(count - round(count)) * max(self.lengths) / count > 2 * _MAX_JITTER:
            raise DataError(
                f"period={period!r} is {count:.8g} samples, which is no whole number. Give a "
                "multiple of the period that is one, or use segment= instead."
            )
        self._check_length(round(count), "period")
        return round(count)

    def choose_length(self) -> int:
        """Return the longest segment that gives enough averages and fits into every record."""
        stretches = np.concatenate([np.diff(_find_stretches(each))[:, 0] for each in self.records])
        wanted, least = _WANTED_SEGMENTS * len(self.inputs), 4 * _MIN_SAMPLES
        length = min(max(int(stretches.sum()) // wanted, least), *self.lengths)
        while length > least and (stretches // length).sum() < wanted:
            length = length * 7 // 8
        return length

    def cut_periods(self, length: int, skip: int) -> _Segments:
        starts = [range(skip * length, count - length + 1, length) for count in self.lengths]
        cuts = [_cut(*pair, length) for pair in zip(self.records, starts, strict=True)]
        whole = [each[np.isfinite(each).all(axis=(1, 2))] for each in cuts]
        dropped = sum(map(len, cuts)) - sum(map(len, whole))
        return _Segments("period", whole, np.ones(length), dropped)

    def cut_overlapping(self, length: int, window: Any) -> _Segments:
        """Cut the stretches between gaps into segments that overlap by half."""
        self._check_length(length, "segment")
        try:
            weights = floats(scipy.signal.get_window(window or "hann", length))
        except (TypeError, ValueError):
            raise ModelError(f"window={window!r} is unknown. Try 'hann' or 'boxcar'.") from None
        hop, cuts, pairs = length - length // 2, [], 0
        for record in self.records:
            runs = [range(start, end - length + 1, hop) for start, end in _find_stretches(record)]
            cuts.append(_cut(record, [first for run in runs for first in run], length))
            pairs += sum(len(run[1:]) for run in runs)
        possible = sum(len(range(0, count - length + 1, hop)) for count in self.lengths)
        return _Segments("segment", cuts, weights, possible - sum(map(len, cuts)), pairs)

    def check_count(self, cut: _Segments) -> list[str]:
        """Raise a DataError for too few segments. Return a warning if a record has none."""
        duration = f"of {len(cut.window) * self.step:.6g} s"
        if cut.averages < len(self.inputs):
            gaps = f" {cut.dropped:,} have gaps, which ac.identify allows." if cut.dropped else ""
            raise DataError(
                f"The records hold {counted(cut.averages, f'usable {cut.kind}')} {duration}, and "
                f"at least one is needed for each input.{gaps}"
            )
        if unused := listing([str(k) for k, each in enumerate(cut.records, 1) if not len(each)]):
            return [f"Experiment {unused} is left out: it has no whole {cut.kind} {duration}."]
        return []

    def average(self, cut: _Segments) -> _Average:
        inputs, window, segments = self.inputs, cut.window, np.concatenate(cut.records)
        U, Y = np.split(spectra.compute_spectra(segments, window), [len(inputs)], axis=2)
        if cut.kind == "period":
            doubts = spectra.check_periodicity(cut.records, inputs)
            is_excited = spectra.find_periodic_lines(cut.records, U)
        else:
            is_excited = spectra.find_unleaked_lines(segments, window, U)
        if not (is_active := is_excited.any(axis=0)).all():
            name = inputs[is_active.argmin()]
            raise DataError(f"The input {name} excites nothing within the {cut.kind}s used.")
        if cut.kind == "segment":
            doubts = spectra.check_single_pulses(U, inputs)
        kept = np.flatnonzero(is_excited.any(axis=1))
        cycles = (1 + kept[:, None, None]) / len(window)  # in one step
        hold = np.sinc(cycles) * np.exp(-1j * np.pi * cycles)  # the response of a zero-order hold
        U, Y, is_excited = U[kept] * np.where(self.is_held, hold, 1), Y[kept], is_excited[kept]
        if cut.kind == "period":
            U, Y = spectra.remove_input_noise(U, Y, is_excited, list(map(len, cut.records)))
        # Overlapping segments are correlated, which raises the variance (Welch, 1967).
        half = len(window) // 2
        correlation = float(window[:half] @ window[-half:] / (window @ window))
        factor = 1 + 2 * correlation**2 * cut.overlapping / cut.averages
        gains = spectra.solve_gains(U, Y, is_excited, factor)
        return _Average(cut, 1 + kept, gains, doubts + _check_gains(gains, inputs, cut))

    def try_doubling(self, found: _Average, window: Any) -> _Average | None:
        """Return the average over segments of twice the length, if its gains are clearly higher.

        The response after the end of a segment is lost, so short segments give gains too low.
        """
        length, inputs = 2 * len(found.segments.window), len(self.inputs)
        if length > min(self.lengths):
            return None
        if (cut := self.cut_overlapping(length, window)).averages <= inputs + 1:
            return None
        try:
            longer = self.average(cut)
        except DataError:  # so few segments cannot tell the inputs apart
            return None
        _, own, others = np.intersect1d(2 * found.lines, longer.lines, return_indices=True)
        first = Gains._make(each[..., own] for each in found.gains)
        second = Gains._make(each[..., others] for each in longer.gains)
        rise, error = spectra.measure_gain_rise(first, second)
        if cut.averages < 5 * inputs and ((rise > _LARGE_RISE) & (rise > 4 * error)).any():
            most = np.nanmax(rise)
            raise DataError(
                "The records are too short against the time that the system takes to respond: with "
                f"segments of {length * self.step:.6g} s the gains still rise by {most:.0%}. "
                "Record for longer, use a periodic input with period=, or use ac.identify."
            )
        return longer if ((rise > _NOTICEABLE_RISE) & (rise > 1.5 * error)).any() else None

    def _check_length(self, length: int, name: str) -> None:
        if length > max(self.lengths):
            wanted, longest = (f"{n * self.step:.6g} s" for n in (length, max(self.lengths)))
            raise DataError(f"{name}= is {wanted}, but the longest record has {longest}.")
        if length < _MIN_SAMPLES:
            raise DataError(f"A record of {length} samples is too short for a spectrum.")


def _find_even_step(experiment: Experiment) -> float:
    t, steps = experiment.t, np.diff(experiment.t)
    even, step = np.linspace(t[0], t[-1], len(t), retstep=True)
    if abs(t - even).max() > _MAX_JITTER * step:
        raise make_error(
            experiment,
            f"the samples are unevenly spaced, from {steps.min():.6g} to {steps.max():.6g} s "
            "apart, and a spectrum needs even steps. Mark missing samples with NaN, or resample, "
            "or use ac.identify, which takes any times.",
        )
    return float(step)


def _find_stretches(record: SampledSignals) -> Indices:
    """Return the start and the end of each stretch without gaps, as rows."""
    is_known = np.isfinite(record.y).all(axis=0)
    return np.flatnonzero(np.diff(is_known, prepend=False, append=False)).reshape(-1, 2)


def _cut(record: SampledSignals, starts: Any, length: int) -> Floats:
    rows = np.vstack([record.u, record.y])
    return floats([rows[:, k : k + length] for k in starts]).reshape(-1, len(rows), length)


def _check_gains(gains: Gains, inputs: list[str], cut: _Segments) -> list[str]:
    """Raise a DataError if an input has no gain at all. Return warnings about other NaNs."""
    is_unsolved, doubts = np.isnan(gains.values[0]).all(axis=0), []
    together = f"The inputs {listing(inputs)} move together"
    if np.isnan(gains.values[0]).all(axis=1).any():
        raise DataError(
            f"{together}, so their effects cannot be told apart. Give them different frequencies, "
            "or add experiments in which they are combined in another way."
        )
    if is_unsolved.any():
        doubts.append(f"{together} at {is_unsolved.sum():,} of the frequencies, which are NaN.")
    if np.isnan(gains.coherence[0, ~is_unsolved]).any():
        doubts.append(
            f"With only {counted(cut.averages, cut.kind)} the noise cannot be told from the "
            "response, so the coherence and the standard error are NaN. Average more."
        )
    return doubts
