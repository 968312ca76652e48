"""Uncertainty from Monte Carlo sampling."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.analysis.arguments import check_whole_number
from acausal.analysis.propagation.uncertain_inputs import UncertainInputs
from acausal.analysis.runs.cases import Case
from acausal.analysis.runs.run_set import RunSet
from acausal.analysis.runs.single_run import TraceRecorder
from acausal.analysis.runs.storage import SampleStore
from acausal.analysis.runs.study import RunOutcome, Study
from acausal.analysis.runs.traces import Trace, find_jumps
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError, did_you_mean, listing
from acausal.runtime.output.thinning import LINE_ERROR
from acausal.simulation.memory import describe_shortage
from acausal.simulation.settings import make_output_times

_SAMPLINGS = {"sobol": "Sobol", "latin-hypercube": "Latin hypercube", "random": "random"}
_SOBOL_BITS = 30


def draw_scores(sampling: str, count: Any, dimensions: int, seed: Any) -> Floats:
    """Return a row of standard normal values for each sample."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    if sampling not in list(_SAMPLINGS):
        hint = did_you_mean(str(sampling), _SAMPLINGS)
        raise ModelError(f"There is no sampling={sampling!r}.{hint}")
    if reason := describe_shortage(5 * dimensions, check_whole_number(count, "samples", 2)):
        raise ModelError(f"{reason} Ask for fewer samples=.")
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


class MonteCarloSpread:
    """The statistics of the samples that have a value at each time.

    The arrays are laid out as in FirstOrderSpread. With `only_final`, a method may leave out all
    columns but the last.
    """

    def __init__(
        self, study: Study, inputs: UncertainInputs, scores: Floats, sampling: str, outputs: Any
    ) -> None:
        self.drawn = inputs.values(scores)
        self._cases = inputs.cases(self.drawn)
        study.prepare(self._cases, outputs)
        self.runs, self._sampling = RunSet(study, self._cases, "sample"), _SAMPLINGS[sampling]
        self._paths, self._without_variance = study.outputs.paths, inputs.without_variance
        self._shape = len(study.outputs), 1 if study.t is None else len(study.t) + 1
        self._store = SampleStore(len(scores), math.prod(self._shape))
        """The samples without the added times, which `mean` and `std` leave out too."""
        self._filled: tuple[int, SampleStore] | None = None
        self._moments: dict[int, Floats] = {}

    def run(self, executor: Any) -> bool:
        """Run the samples and compute their moments. Return False if Ctrl-C has cut that short."""

        def store(sample: int, outcome: RunOutcome) -> None:
            values = np.full(self._shape, np.nan)
            outcome.copy_into(values, values[:, -1])
            self._store.write(sample, values.ravel())

        is_complete, self.t = self.runs.run(executor, store), self.runs.t
        strips = self._read_stored(0, math.prod(self._shape))
        moments = np.hstack([_compute_moments(strip) for strip in strips])
        self.count, self.mean, self.std = moments.reshape(3, *self._shape)
        self.method = f"{self.runs.is_done.sum():,} {self._sampling} samples"
        self.notes, self.caveats = list(self._list_doubts()), self.runs.notes
        return is_complete

    def compute_moments(self, row: int, only_final: bool) -> Floats:
        if only_final or self.runs.shared is None:
            return np.array([self.mean[row], self.std[row]])
        if row not in self._moments:
            self._moments[row] = np.hstack([*map(_compute_moments, self._read_strips(row, False))])
        return self._moments[row][1:]

    def read_samples(self, row: int, only_final: bool) -> Floats:
        width = 1 if only_final or self.t is None else len(self.t) + 1
        if reason := describe_shortage(len(self._cases), width):
            raise ModelError(f"{reason} Use its quantiles or probabilities instead.")
        values, column = np.full((len(self._cases), width), np.nan), 0
        for strip in self._read_strips(row, only_final):
            values[self.runs.is_done, column : column + strip.shape[1]] = strip
            column += strip.shape[1]
        return values

    def compute_quantiles(self, row: int, only_final: bool, levels: Floats) -> Floats:
        return np.hstack([_find_quantiles(s, levels) for s in self._read_strips(row, only_final)])

    def compute_probability(self, row: int, only_final: bool, above: float, below: float) -> Floats:
        shares = [
            _divide(((strip > above) & (strip < below)).sum(axis=0), (~np.isnan(strip)).sum(axis=0))
            for strip in self._read_strips(row, only_final)
        ]
        return np.concatenate(shares)

    def compute_probability_ever(self, row: int, above: float, below: float) -> float:
        """Return the share of samples that are between the limits at some time.

        A failed sample counts only if it was between them before it failed.
        """
        done = np.flatnonzero(self.runs.is_done)
        is_seen = np.zeros(len(self._cases), dtype=bool)
        for strip in self._read_stored(row * self._shape[1], (row + 1) * self._shape[1]):
            is_seen[done] |= ((strip > above) & (strip < below)).any(axis=1)
        lowest, highest = self.runs.measure([row], *self.runs.get_span())[:2, :, 0]
        # An event is located just past its level. A ball that bounces is not below its floor.
        slack = np.nan_to_num(self.runs.study.settings.rtol * (highest - lowest), posinf=0.0)
        has_passed = is_seen | ((highest - slack > above) & (lowest + slack < below))
        may_have_jumped = has_passed & ~is_seen & (lowest <= above) & (highest >= below)
        question = functools.partial(_passes_through, self._paths[row], above, below)
        for sample, answer in self.runs.repeat(np.flatnonzero(may_have_jumped), question).items():
            has_passed[sample] = answer
        is_counted = has_passed | ~self.runs.has_failed
        return float(_divide(has_passed[done].sum(), is_counted[done].sum()))

    def _read_strips(self, row: int, only_final: bool) -> Iterator[Floats]:
        """Return one output of the samples that were done, at all of `t` and then at their end."""
        stop = (row + 1) * self._shape[1]
        strips = self._read_stored(stop - (1 if only_final else self._shape[1]), stop)
        if only_final or (shared := self.runs.shared) is None:
            return strips
        if self._filled is None or self._filled[0] != row:
            stored = np.hstack([*strips])
            store = SampleStore(len(stored), len(shared.t) + 1)
            for k, sample in enumerate(np.flatnonzero(self.runs.is_done).tolist()):
                filled = shared.fill(sample, [row], stored[None, k, :-1])
                store.write(k, np.append(filled, stored[k, -1]))
            self._filled = row, store
        return self._filled[1].read_strips(0, len(shared.t) + 1)

    def _read_stored(self, start: int, stop: int) -> Iterator[Floats]:
        is_done = self.runs.is_done
        for strip in self._store.read_strips(start, stop):
            yield strip if is_done.all() else strip[is_done]

    def _list_doubts(self) -> Iterator[str]:
        runs, done = self.runs, int(self.runs.is_done.sum())
        failures, terminated = runs.failures, runs.terminated
        if failures:
            yield (
                f"{runs.describe_count(len(failures))} failed. The statistics leave them out where "
                "they have no values, and so may be biased, a probability by up to "
                f"{len(failures) / done:.2g}. The first is {runs.describe_failure(min(failures))}"
            )
        if self.t is not None and (early := [k for k in terminated if runs.ends[k] < self.t[-1]]):
            yield (
                f"{runs.describe_count(len(early))} terminated, the first at t = "
                f"{runs.ends[early].min():.6g} s. From then on the statistics over time are of "
                "those still running. `.final` has the statistics at each sample's own end."
            )
        if len(gaps := np.flatnonzero(self.count[:, -1] < done - len(failures))):
            paths = listing([self._paths[row] for row in gaps])
            yield f"Some samples give NaN for {paths}. The statistics leave them out."
        if self._without_variance:
            yield (
                f"The distribution of {listing(self._without_variance)} has no finite variance, "
                "so means and standard deviations may not settle. Use quantiles."
            )


def _passes_through(path: str, above: float, below: float, study: Study, case: Case) -> bool:
    """Return whether a run has values between the limits, and does not just jump over them."""
    even = make_output_times(None, study.start, float(study.stop))
    result = study.solve_as_far_as_possible(case, [path], even, TraceRecorder([path], LINE_ERROR))
    values = result[path]
    low, high = np.minimum(values[:-1], values[1:]), np.maximum(values[:-1], values[1:])
    is_passed = (high > above) & (low < below)
    (jumps,) = find_jumps(Trace(result.t, values[None], np.zeros(1)))
    for before, after in zip(jumps.before, jumps.after, strict=True):
        is_passed[before:after] = False
    return bool(is_passed.any() or ((values > above) & (values < below)).any())


def _find_quantiles(strip: Floats, levels: Floats) -> Floats:
    """Return a row for each level, ignoring NaN. `np.nanquantile` would loop over the columns."""
    counts = (~np.isnan(strip)).sum(axis=0)
    ordered, quantiles = np.sort(strip, axis=0), np.full((len(levels), strip.shape[1]), np.nan)
    for count in np.unique(counts[counts > 0]):  # NaN is sorted last
        columns = counts == count
        quantiles[:, columns] = np.quantile(ordered[:count, columns], levels, axis=0)
    return quantiles


def _compute_moments(strip: Floats) -> Floats:
    """Return the count, mean and standard deviation of each column, ignoring NaN."""
    is_known = ~np.isnan(strip)
    count = is_known.sum(axis=0)
    with np.errstate(all="ignore"):
        origin = np.fmax.reduce(strip, axis=0, initial=np.nan)  # so that a constant has std 0
        offsets = np.where(is_known, strip - origin, 0)
        shift = _divide(offsets.sum(axis=0), count)
        squares = (np.where(is_known, offsets - shift, 0) ** 2).sum(axis=0)
        return np.array([count, origin + shift, np.sqrt(_divide(squares, count - 1))])


def _divide(part: Any, whole: Any) -> Floats:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))
