"""Uncertainty from many runs."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.analysis.propagation.inputs import Inputs
from acausal.analysis.propagation.spread import Spread
from acausal.analysis.propagation.store import Store
from acausal.analysis.runs.dispatch import run_all
from acausal.analysis.runs.record import Record
from acausal.analysis.runs.study import Outcome, Study
from acausal.arrays import Floats, floats
from acausal.errors import ModelError, SimulationError, did_you_mean, listing
from acausal.simulation.memory import shortage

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

    def run(self, study: Study, executor: Any) -> None:
        try:
            run_all(study, self._cases, executor, self._keep)
        finally:
            self._sum_up()

    def check_any_succeeded(self) -> None:
        if len(failures := self.record.failures) == len(self._cases):
            error = SimulationError if isinstance(failures[0], SimulationError) else ModelError
            raise error(f"All samples failed. The first is {self.record.failure(0)}")

    def samples(self, row: int) -> Floats:
        if reason := shortage(len(self._cases), self._shape[1]):
            raise ModelError(f"{reason} Use its quantiles or probabilities instead.")
        values = np.full((len(self._cases), self._shape[1]), np.nan)
        column = 0
        for strip in self._strips(row):
            values[self.record.is_done, column : column + strip.shape[1]] = strip
            column += strip.shape[1]
        return values

    def quantiles(self, row: int, levels: Floats, only_final: bool) -> Floats:
        def of(values: Floats) -> Floats:
            known = values[~np.isnan(values)]
            return np.quantile(known, levels) if len(known) else np.full(len(levels), np.nan)

        strips = self._strips(row, skipped=(self._shape[1] - 1) * only_final)
        return np.array([of(column) for strip in strips for column in strip.T]).T

    def probability(self, row: int, above: float, below: float) -> Floats:
        inside = [((strip > above) & (strip < below)).sum(axis=0) for strip in self._strips(row)]
        return _ratio(np.concatenate(inside), self.count[row])

    def probability_ever(self, row: int, above: float, below: float) -> float:
        """A failed sample counts only if it has passed before it failed."""
        has_passed = np.zeros(self.record.is_done.sum(), dtype=bool)
        for strip in self._strips(row):
            has_passed |= ((strip > above) & (strip < below)).any(axis=1)
        has_failed = np.isin(np.flatnonzero(self.record.is_done), list(self.record.failures))
        return float(_ratio(has_passed.sum(), (has_passed | ~has_failed).sum()))

    def _keep(self, sample: int, outcome: Outcome) -> None:
        line = np.full(self._shape, np.nan)
        if outcome.values is not None:
            line[:, : outcome.values.shape[1]] = outcome.values
        if outcome.final is not None:
            line[:, -1] = outcome.final
        self._store.write(sample, line.ravel())
        self.record.note(sample, outcome)

    def _strips(self, row: int, rows: int = 1, skipped: int = 0) -> Iterator[Floats]:
        is_done, width = self.record.is_done, self._shape[1]
        for strip in self._store.strips(row * width + skipped, (row + rows) * width):
            yield strip if is_done.all() else strip[is_done]

    def _sum_up(self) -> None:
        moments = np.hstack([_moments(strip) for strip in self._strips(0, self._shape[0])])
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
    if reason := shortage(5 * dimensions, int(count)):
        raise ModelError(f"{reason} Ask for fewer samples=.")
