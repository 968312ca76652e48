"""`ac.compare`: running each choice of fidelity levels, and measuring its error and cost."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.arguments import check_option_names, list_options
from acausal.analysis.comparing.comparison import ComparedRun, Comparison, format_levels
from acausal.analysis.comparing.level_choices import LevelChoices
from acausal.analysis.runs.traces import (
    ONSET_SHARE,
    Trace,
    compute_instant,
    find_jumps,
    find_nearest,
    measure_difference,
    pair_times,
)
from acausal.analysis.runs.tracing import Tracer, build_settings, choose_line_error, run_model
from acausal.core.arrays import Floats, measure_ranges
from acausal.core.errors import AcausalError, ModelError, SimulationError, collected_warnings, warn
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import find_path
from acausal.results.series import SeriesAccess
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.result import Result, recording_of
from acausal.simulation.settings import EVEN_TIMES, make_output_times
from acausal.simulation.simulate import simulate

_TIMED_FOR, _MAX_TIMINGS = 0.1, 5  # seconds and runs; a short run is repeated for its best time
_MAX_SHIFT = 1e-3  # of the run: jumps further apart differ by more than the solver's error
_TIGHTENING, _MIN_RTOL = 100.0, 1e-13
_SHIFT_MARGIN = 3.0


def compare(
    model: Component | Model,
    stop: object,
    *,
    start: object = 0.0,
    outputs: Any,
    reference: Mapping[Any, str] | None = None,
    candidates: Sequence[Mapping[Any, str]] | None = None,
    variants: Mapping[Any, str] | None = None,
    **options: Any,
) -> Comparison:
    """Run a model at each fidelity level, and measure errors and costs.

    Args:
        outputs: The variables that matter. A pattern stands for the matches that all runs have.
        reference: The levels that count as the truth. All combinations of the levels of these parts
            are run. By default it is the last level of every `Variants`.
        candidates: The choices to run instead, each a dict as for `variants=`.
        variants: The levels of the parts that are not compared.
        options: Those of `simulate`.
    """
    check_option_names(options, list_options(simulate, compare))
    if isinstance(options.get("times"), str):
        raise ModelError("ac.compare needs common output times, so times='steps' will not do.")
    truth, *others = LevelChoices(model, variants, reference).list_choices(candidates)
    base = as_model(model, truth)
    names = _read_outputs(base, outputs)
    options = {"stop": stop, "start": start, "outputs": names, **options}
    texts: list[str] = []

    @contextlib.contextmanager
    def note_warnings(levels: dict[str, str]) -> Iterator[None]:
        with collected_warnings() as caught:
            yield
        # A value for one level has no effect on the others, which is no reason to warn.
        label = format_levels(levels)
        texts.extend(f"With {label}: {t}" for t in caught if "an entry has no effect" not in t)

    with note_warnings(truth):
        solved = [_time_run(base, truth, options)]
    first, last = SeriesAccess(solved[0].result).span()
    if first == last:
        raise ModelError("ac.compare has nothing to judge: the reference ends at its start.")
    runs = [solved[0].run]
    for levels in others:
        with note_warnings(levels):
            compiled = as_model(model, levels)  # a faulty model is not just a failed run
        try:
            with note_warnings(levels):
                timed = _time_run(compiled, levels, options)
            for name in names:
                _find_common_paths(name, [solved[0], timed])
        except AcausalError as error:
            runs.append(ComparedRun(levels, getattr(error, "result", None), failure=error))
        else:
            solved.append(timed)
            runs.append(timed.run)
    _fill_errors(solved, options)
    for text in dict.fromkeys(texts):
        warn(text)
    return Comparison(runs)


def _read_outputs(model: Model, outputs: Any) -> list[str]:
    given = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    if not given:
        raise ModelError("outputs= of ac.compare must name at least one variable.")
    entries = [entry for name in given for entry in getattr(name, "flat", [name])]
    return [find_path(flat_of(model).names, entry) for entry in entries]


class _TimedRun(NamedTuple):
    run: ComparedRun
    model: Model
    result: Result


def _time_run(model: Model, levels: dict[str, str], options: dict[str, Any]) -> _TimedRun:
    """Run one choice of levels. The time leaves out the search for default output times."""
    has_times = options.get("times") is not None
    result = timed = simulate(model, **options)
    seconds = [result.stats.seconds] if has_times else []
    while sum(seconds) < _TIMED_FOR and len(seconds) < _MAX_TIMINGS:
        timed = simulate(model, **(options if has_times else options | {"times": EVEN_TIMES}))
        seconds.append(timed.stats.seconds)
    size = len(recording_of(timed).program.kernels.entry_rows)
    work = (timed.stats.residuals + timed.stats.factorizations) * size
    return _TimedRun(ComparedRun(levels, result, {}, min(seconds), None, work), model, result)


def _find_common_paths(name: str, solved: list[_TimedRun]) -> list[str]:
    """Return the matches of a name that all runs have, in the order of the reference."""
    paths, *others = (SeriesAccess(each.result).select(name)[0] for each in solved)
    common = set(paths).intersection(*others)
    if not common or ("*" not in name and len(common) < len(paths)):
        raise ModelError(f"The levels do not have the variables of {name!r} in common.")
    return [path for path in paths if path in common]


def _fill_errors(solved: list[_TimedRun], options: dict[str, Any]) -> None:
    """Fill in the `errors` of each run against the first."""
    named = {name: _find_common_paths(name, solved) for name in options["outputs"]}
    paths = list(dict.fromkeys(path for each in named.values() for path in each))
    truth = _TracedSolution(solved[0].model, options, solved[0].result, paths)
    solved[0].run.errors.update(dict.fromkeys(named, 0.0))
    for run, model, result in solved[1:]:
        solution = _TracedSolution(model, options, result, paths)
        errors = dict(zip(paths, _measure_errors(truth, solution).tolist(), strict=True))
        run.errors.update({name: max(errors[p] for p in each) for name, each in named.items()})


class _TracedSolution:
    """The outputs of one level over all of its run, whatever the output times of `result` are."""

    def __init__(
        self, model: Model, options: dict[str, Any], result: Result, paths: list[str]
    ) -> None:
        self._model, self._paths = model, paths
        self._options, own = options | {"outputs": paths}, recording_of(result).settings
        even = make_output_times(None, own.start, own.stop)
        self.settings = build_settings(own.start, own.stop, options).replace(times=even)
        self._line_error = choose_line_error(result, len(paths))
        self.span = own.stop - own.start
        self.trace = self._run(1.0)

    @functools.cached_property
    def jump_errors(self) -> list[Floats]:
        """For each jump of each output, how far a tighter tolerance moves it."""
        try:
            finer = find_jumps(self._run(_TIGHTENING))
        except SimulationError:  # then only rounding can excuse a shift
            finer = find_jumps(self.trace)
        errors = []
        for own, true in zip(find_jumps(self.trace), finer, strict=True):
            i, j = pair_times(own.t, true.t)
            errors.append(np.zeros(len(own.t)))
            errors[-1][i] = abs(own.t[i] - true.t[j])
        return errors

    def _run(self, tightening: float) -> Trace:
        own, tracer = self.settings, Tracer(self._paths, self._line_error, keeps_jumps=True)
        rtol = min(max(own.rtol / tightening, _MIN_RTOL), own.rtol)
        settings = own.replace(rtol=rtol, atol=own.atol and own.atol * rtol / own.rtol)
        with collected_warnings():  # the run that was timed has given them
            return tracer.read(run_model(self._model, settings, self._options, tracer))


def _measure_errors(truth: _TracedSolution, candidate: _TracedSolution) -> Floats:
    """Return the largest deviation of each output, as a share of its range in `truth`.

    Where `ac.terminate` ends the two runs at different times, each keeps its last value.
    """
    gaps = np.maximum(_measure_gaps(truth, candidate), _measure_gaps(candidate, truth))
    spans, sizes = measure_ranges(truth.trace.values), abs(truth.trace.values).max(axis=1)
    spans = np.where(spans > 1e-9 * sizes, spans, sizes)  # a constant is judged by its size
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(np.where(gaps == 0, 0, gaps / spans), nan=np.inf, posinf=np.inf)


def _measure_gaps(own: _TracedSolution, other: _TracedSolution) -> Floats:
    """Return the largest distance of each output at the times of `own`."""
    difference = measure_difference(own.trace, other.trace, _find_shift_limits(own, other))
    return np.asarray(abs(difference.values).max(axis=1))


def _find_shift_limits(own: _TracedSolution, other: _TracedSolution) -> list[Floats]:
    """Return how far rounding and integration error can shift each jump from the other's.

    A jump that one level really makes later counts as an error of the size of the jump.
    """
    start, stop = own.settings.start, own.settings.stop
    rounding, limits = compute_instant(start, stop) + 0.5 * ONSET_SHARE * own.span, []
    longest = own.span * max(_MAX_SHIFT, 10 * own.settings.rtol)
    pairs = zip(find_jumps(own.trace), find_jumps(other.trace), strict=True)
    for row, (ours, theirs) in enumerate(pairs):
        limit = np.full(len(ours.t) + 1, rounding)
        if len(ours.t) and len(theirs.t):
            nearest = find_nearest(ours.t, theirs.t)
            shifts = abs(ours.t - theirs.t[nearest])
            if ((shifts > rounding) & (shifts <= longest)).any():
                errors = own.jump_errors[row] + other.jump_errors[row][nearest]
                limit[:-1] += np.minimum(_SHIFT_MARGIN * errors, longest)
                limit[-1] = limit.max()
        limits.append(limit)
    return limits
