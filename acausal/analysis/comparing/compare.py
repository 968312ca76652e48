"""`ac.compare` and its arguments."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acausal.analysis.arguments import check_option_names, list_options
from acausal.analysis.comparing.comparison import ComparedRun, Comparison, label_of
from acausal.analysis.comparing.level_choices import Plan
from acausal.analysis.runs.traces import (
    ONSET_SHARE,
    Trace,
    compute_instant,
    find_jumps,
    find_nearest,
    measure_difference,
    pair_times,
)
from acausal.analysis.runs.tracing import Tracer, build_settings, choose_line_error
from acausal.core.arrays import Floats, measure_ranges
from acausal.core.errors import AcausalError, ModelError, SimulationError, collected_warnings, warn
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import path_of
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.result import Result, recording_of
from acausal.simulation.settings import EVEN_TIMES, make_output_times
from acausal.simulation.simulate import simulate

_TIMED_FOR, _MOST_TIMINGS = 0.1, 5  # seconds and runs; a short run is repeated for its best time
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
    plan = Plan(model, variants, reference)
    truth, *others = plan.runs(candidates)
    base = as_model(model, truth)
    trials = Trials(model, (stop, start), {"outputs": _names(base, outputs), **options})
    runs = trials.judged([trials.reference(truth, base), *map(trials.candidate, others)])
    trials.pass_warnings_on()
    return Comparison(runs)


def _names(model: Model, outputs: Any) -> list[str]:
    given = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    if not given:
        raise ModelError("outputs= of ac.compare must name at least one variable.")
    entries = [entry for name in given for entry in getattr(name, "flat", [name])]
    return [path_of(flat_of(model).names, entry) for entry in entries]


class Trials:
    def __init__(
        self, model: Component | Model, span: tuple[object, object], options: dict[str, Any]
    ) -> None:
        self._model, self._span, self._options = model, span, options
        self._models: dict[int, Model] = {}
        """By the identity of their results."""
        self._warnings: list[tuple[str, str]] = []

    def reference(self, variants: dict[str, str], model: Model) -> ComparedRun:
        run = self._timed(variants, model)
        assert run.result is not None
        self._truth, (start, end) = run.result, run.result._span()
        if start == end:
            raise ModelError("ac.compare has nothing to judge: the reference ends at its start.")
        return run

    def candidate(self, variants: dict[str, str]) -> ComparedRun:
        with self._noting_warnings(variants):
            model = as_model(self._model, variants)  # a faulty model is no failed run
        try:
            run = self._timed(variants, model)
            assert run.result is not None
            for name in self._options["outputs"]:
                self._shared(name, [run.result])
        except AcausalError as error:
            return ComparedRun(variants, getattr(error, "result", None), failure=error)
        return run

    def judged(self, runs: list[ComparedRun]) -> list[ComparedRun]:
        """With their errors. A pattern stands for the matches that all of them have."""
        good = [(run, run.result) for run in runs if run.result is not None and not run.failure]
        results = [result for _, result in good]
        named = {name: self._shared(name, results) for name in self._options["outputs"]}
        paths = list(dict.fromkeys(path for each in named.values() for path in each))
        solutions = (Solution(self._models[id(r)], self._options, r, paths) for r in results)
        truth = next(solutions)
        runs[0].errors.update(dict.fromkeys(named, 0.0))
        for (run, _), solution in zip(good[1:], solutions, strict=True):
            errors = dict(zip(paths, measure_errors(truth, solution).tolist(), strict=True))
            run.errors.update({name: max(errors[p] for p in each) for name, each in named.items()})
        return runs

    def _shared(self, name: str, results: list[Result]) -> list[str]:
        paths = self._truth._select(name)[0]
        common = set(paths).intersection(*(result._select(name)[0] for result in results))
        if not common or ("*" not in name and len(common) < len(paths)):
            raise ModelError(f"The levels do not have the variables of {name!r} in common.")
        return [path for path in paths if path in common]

    def pass_warnings_on(self) -> None:
        """A value for one level has, of course, no effect on the others."""
        for label, text in dict.fromkeys(self._warnings):
            if "an entry has no effect" not in text:
                warn(f"With {label}: {text}")

    @contextlib.contextmanager
    def _noting_warnings(self, variants: dict[str, str]) -> Iterator[None]:
        with collected_warnings() as caught:
            yield
        self._warnings += [(label_of(ComparedRun(variants)), text) for text in caught]

    def _timed(self, variants: dict[str, str], model: Model) -> ComparedRun:
        """Run one choice of levels, and time it.

        The cost leaves out the search for default times, which is no part of solving.
        """
        has_times = self._options.get("times") is not None
        options = self._options if has_times else self._options | {"times": EVEN_TIMES}
        with self._noting_warnings(variants):
            result = timed = simulate(model, *self._span, **self._options)
            times = [result.stats.seconds] if has_times else []
            while sum(times) < _TIMED_FOR and len(times) < _MOST_TIMINGS:
                timed = simulate(model, *self._span, **options)
                times.append(timed.stats.seconds)
        self._models[id(result)] = model
        return ComparedRun(variants, result, {}, min(times), None, _work(timed))


def _work(result: Result) -> float:
    """Unlike the time, this is the same in each run."""
    stats, program = result.stats, recording_of(result).program
    return (stats.residuals + stats.factorizations) * len(program.kernels.entry_rows)


class Solution:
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
            return tracer.read(tracer.run(self._model, settings, self._options))


def measure_errors(truth: Solution, candidate: Solution) -> Floats:
    """Return the largest deviation of each output, as a share of its range in `truth`.

    Where `ac.terminate` ends the two runs at different times, each keeps its last value.
    """
    gaps = np.maximum(_measure_gaps(truth, candidate), _measure_gaps(candidate, truth))
    spans, sizes = measure_ranges(truth.trace.values), abs(truth.trace.values).max(axis=1)
    spans = np.where(spans > 1e-9 * sizes, spans, sizes)  # a constant is judged by its size
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(np.where(gaps == 0, 0, gaps / spans), nan=np.inf, posinf=np.inf)


def _measure_gaps(own: Solution, other: Solution) -> Floats:
    """Return the largest distance of each output at the times of `own`."""
    difference = measure_difference(own.trace, other.trace, _find_shift_limits(own, other))
    return np.asarray(abs(difference.values).max(axis=1))


def _find_shift_limits(own: Solution, other: Solution) -> list[Floats]:
    """Return by how much rounding and the solver's error may part each jump from the other's.

    A jump that one level really has later is an error of the size of the jump.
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
