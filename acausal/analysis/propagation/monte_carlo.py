"""Uncertainty from many runs."""

from __future__ import annotations

import copy
import functools
import math
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.analysis.propagation.uncertain_inputs import Inputs, Spread
from acausal.analysis.runs.cases import Case
from acausal.analysis.runs.dispatch import run_all
from acausal.analysis.runs.run_set import Record, RunStatistics
from acausal.analysis.runs.shared_times import Store
from acausal.analysis.runs.study import Outcome, Study
from acausal.analysis.runs.traces import Trace, find_jumps
from acausal.core.arrays import Floats, floats, mask_of
from acausal.core.errors import ModelError, SimulationError, did_you_mean, listing
from acausal.simulation.memory import describe_shortage

_SAMPLINGS = {"sobol": "Sobol", "latin-hypercube": "Latin hypercube", "random": "random"}
_SOBOL_BITS = 30


def scores(sampling: str, count: Any, dimensions: int, seed: Any) -> Floats:
    """A line of standard normal values for each sample. All are drawn here, before any run."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    _check(sampling, count, dimensions)
    try:
        generator: dict[str, Any] = {"seed": np.random.default_rng(seed)}
    except (TypeError, ValueError):
        raise ModelError(f"seed= takes a whole number from 0 on, or None, not {seed!r}.") from None
    if sampling == "random":
        return floats(generator["seed"].standard_normal((count, dimensions)))
    if sampling == "latin-hypercube":
        return floats(ndtri(qmc.LatinHypercube(dimensions, **generator).random(count)))
    sobol = qmc.Sobol(dimensions, bits=_SOBOL_BITS, **generator)
    corners = sobol.random_base2(math.ceil(math.log2(count)))[:count]
    return floats(ndtri(corners + 0.5 ** (_SOBOL_BITS + 1)))  # a corner may be 0


class MonteCarlo(Spread):
    """At each time, the statistics are of the samples that have a value there."""

    def __init__(
        self, study: Study, inputs: Inputs, drawn: Floats, sampling: str, outputs: Any
    ) -> None:
        self.drawn = inputs.values(drawn)
        self._cases = inputs.cases(self.drawn)
        study.prepare(self._cases, outputs)
        self.t, self._sampling = study.t, _SAMPLINGS[sampling]
        self.record = Record(study, self._cases, "sample")
        self._paths, self._boundless = study.outputs.paths, inputs.boundless
        self._shape = len(study.outputs), 1 if study.t is None else len(study.t) + 1
        self._store = Store(len(drawn), math.prod(self._shape))
        """Like `mean`, `std` and `count`, it is without the times that were added."""
        self._statistics, self._rtol = RunStatistics(study, self._cases, self.record), study.rtol
        self._shared = study.share_times(len(drawn))
        self._filled: tuple[int, Store] | None = None
        self._moments: dict[int, Floats] = {}

    def run(self, study: Study, executor: Any) -> None:
        try:
            run_all(study, self._cases, executor, self._keep)
        finally:
            if self._shared is not None:
                self._shared.finish()
                self.t = self._shared.t
                self._shared = self._shared if self._shared.has_added else None
            self._sum_up()

    def check_any_succeeded(self) -> None:
        if len(failures := self.record.failures) == len(self._cases):
            error = SimulationError if isinstance(failures[0], SimulationError) else ModelError
            raise error(f"All samples failed. The first is {self.record.failure(0)}")

    def at_end(self) -> MonteCarlo:
        final = copy.copy(self)
        final._shared = final._filled = None
        return final

    def moments(self, row: int) -> tuple[Floats, Floats]:
        if self._shared is None:
            return super().moments(row)
        if row not in self._moments:
            self._moments[row] = np.hstack([_moments(strip) for strip in self._strips(row)])
        return self._moments[row][1], self._moments[row][2]

    def samples(self, row: int) -> Floats:
        width = self._shape[1] if self._shared is None else len(self._shared.t) + 1
        if reason := describe_shortage(len(self._cases), width):
            raise ModelError(f"{reason} Use its quantiles or probabilities instead.")
        values = np.full((len(self._cases), width), np.nan)
        column = 0
        for strip in self._strips(row):
            values[self.record.is_done, column : column + strip.shape[1]] = strip
            column += strip.shape[1]
        return values

    def quantiles(self, row: int, levels: Floats, only_final: bool) -> Floats:
        if only_final:
            strips = self._stored_strips(row, skipped=self._shape[1] - 1)
        else:
            strips = self._strips(row)
        return np.hstack([_find_quantiles(strip, levels) for strip in strips])

    def probability(self, row: int, above: float, below: float) -> Floats:
        shares = [
            _ratio(((strip > above) & (strip < below)).sum(axis=0), (~np.isnan(strip)).sum(axis=0))
            for strip in self._strips(row)
        ]
        return np.concatenate(shares)

    def probability_ever(self, row: int, above: float, below: float) -> float:
        """A failed sample counts only if it has passed before it failed."""
        statistics, done = self._statistics, np.flatnonzero(self.record.is_done)
        is_seen = np.zeros(len(self._cases), dtype=bool)
        for strip in self._stored_strips(row):
            is_seen[done] |= ((strip > above) & (strip < below)).any(axis=1)
        lowest, highest = statistics.measure([row], *statistics._span())[:2, :, 0]
        # An event is located just past its level. A ball that bounces is not below its floor.
        slack = np.nan_to_num(self._rtol * (highest - lowest), posinf=0.0)
        has_passed = is_seen | ((highest - slack > above) & (lowest + slack < below))
        may_have_jumped = has_passed & ~is_seen & (lowest <= above) & (highest >= below)
        question = functools.partial(_passes_through, self._paths[row], above, below)
        for sample, answer in statistics.repeat(np.flatnonzero(may_have_jumped), question).items():
            has_passed[sample] = answer
        has_failed = mask_of(len(self._cases), list(self.record.failures))
        return float(_ratio(has_passed[done].sum(), (has_passed | ~has_failed)[done].sum()))

    def _keep(self, sample: int, outcome: Outcome) -> None:
        line = np.full(self._shape, np.nan)
        if outcome.values is not None:
            line[:, : outcome.values.shape[1]] = outcome.values
            if self._shared is not None and outcome.detail is not None:
                self._shared.keep(sample, outcome.detail, outcome.values.shape[1])
                self._statistics.keep(sample, outcome)
        if outcome.final is not None:
            line[:, -1] = outcome.final
        self._store.write(sample, line.ravel())
        self.record.note(sample, outcome)

    def _strips(self, row: int) -> Iterator[Floats]:
        """Yield one output of the samples that were done, at all of `t` and then at their end."""
        if (shared := self._shared) is None:
            yield from self._stored_strips(row)
            return
        if self._filled is None or self._filled[0] != row:
            store = Store(int(self.record.is_done.sum()), len(shared.t) + 1)
            stored = np.hstack([*self._stored_strips(row)])
            for line, sample in enumerate(np.flatnonzero(self.record.is_done).tolist()):
                filled = shared.fill(sample, [row], stored[None, line, :-1])
                store.write(line, np.append(filled, stored[line, -1]))
            self._filled = row, store
        yield from self._filled[1].strips(0, len(shared.t) + 1)

    def _stored_strips(self, row: int, rows: int = 1, skipped: int = 0) -> Iterator[Floats]:
        is_done, width = self.record.is_done, self._shape[1]
        for strip in self._store.strips(row * width + skipped, (row + rows) * width):
            yield strip if is_done.all() else strip[is_done]

    def _sum_up(self) -> None:
        moments = np.hstack([_moments(strip) for strip in self._stored_strips(0, self._shape[0])])
        self.count, self.mean, self.std = moments.reshape(3, *self._shape)
        self.method = f"{self.record.is_done.sum():,} {self._sampling} samples"
        self.notes, self.caveats = list(self._doubts()), self.record.notes

    def _doubts(self) -> Iterator[str]:
        record, done = self.record, int(self.record.is_done.sum())
        failures, terminated = record.failures, record.terminated
        if failures:
            yield (
                f"{record.share(len(failures))} failed. The statistics leave them out where they "
                "have no values, and so may be biased, a probability by up to "
                f"{len(failures) / done:.2g}. The first is {record.failure(min(failures))}"
            )
        if self.t is not None and (early := [k for k in terminated if record.ends[k] < self.t[-1]]):
            yield (
                f"{record.share(len(early))} terminated, the first at t = "
                f"{record.ends[early].min():.6g} s. From then on the statistics over time are of "
                "those still running. `.final` has the statistics at each sample's own end."
            )
        if len(gaps := np.flatnonzero(self.count[:, -1] < done - len(failures))):
            paths = listing([self._paths[row] for row in gaps])
            yield f"Some samples give NaN for {paths}. The statistics leave them out."
        if self._boundless:
            yield (
                f"The distribution of {listing(self._boundless)} has no finite variance, so means "
                "and standard deviations may not settle. Use quantiles."
            )


def _passes_through(path: str, above: float, below: float, study: Study, case: Case) -> bool:
    """Return whether a run has values between the limits, and does not just jump over them."""
    result = study.solve_as_far_as_possible(case, [path], times=None)
    values = result[path]
    low, high = np.minimum(values[:-1], values[1:]), np.maximum(values[:-1], values[1:])
    is_passed = (high > above) & (low < below)
    (jumps,) = find_jumps(Trace(result._t, values[None], np.zeros(1)))
    for before, after in zip(jumps.before, jumps.after, strict=True):
        is_passed[before:after] = False
    return bool(is_passed.any() or ((values > above) & (values < below)).any())


def _find_quantiles(strip: Floats, levels: Floats) -> Floats:
    """Return a line for each level, of the values that each column has."""
    counts = (~np.isnan(strip)).sum(axis=0)
    ordered, quantiles = np.sort(strip, axis=0), np.full((len(levels), strip.shape[1]), np.nan)
    for count in np.unique(counts[counts > 0]):  # NaN is sorted last
        columns = counts == count
        quantiles[:, columns] = np.quantile(ordered[:count, columns], levels, axis=0)
    return quantiles


def _moments(strip: Floats) -> Floats:
    """The count, mean and standard deviation of each column."""
    is_known = ~np.isnan(strip)
    count = is_known.sum(axis=0)
    with np.errstate(all="ignore"):
        origin = np.fmax.reduce(strip, axis=0, initial=np.nan)  # so that a constant has std 0
        offsets = np.where(is_known, strip - origin, 0)
        shift = _ratio(offsets.sum(axis=0), count)
        squares = (np.where(is_known, offsets - shift, 0) ** 2).sum(axis=0)
        return np.array([count, origin + shift, np.sqrt(_ratio(squares, count - 1))])


def _ratio(part: Any, whole: Any) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def _check(sampling: str, count: Any, dimensions: int) -> None:
    if sampling not in list(_SAMPLINGS):
        hint = did_you_mean(str(sampling), _SAMPLINGS)
        raise ModelError(f"There is no sampling={sampling!r}.{hint}")
    if not isinstance(count, numbers.Integral) or int(count) < 2:
        raise ModelError(f"samples= takes a whole number from 2 on, not {count!r}.")
    if reason := describe_shortage(5 * dimensions, int(count)):
        raise ModelError(f"{reason} Ask for fewer samples=.")
