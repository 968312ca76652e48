"""`ac.compare`, which measures the error and cost of each choice of levels, and its result."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.arguments import check_option_names, list_options
from acausal.analysis.comparing.level_choices import LevelChoices
from acausal.analysis.runs.single_run import RepeatedRun, choose_line_error, compute_max_shift
from acausal.analysis.runs.traces import (
    ONSET_SHARE,
    compute_instant,
    find_jumps,
    find_nearest,
    measure_difference,
    pair_times,
)
from acausal.core.arrays import Floats, measure_ranges
from acausal.core.errors import AcausalError, ModelError, SimulationError, collect_warnings, warn
from acausal.core.wording import format_table
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import find_path
from acausal.plotting.plots import (
    TIME_MARGIN,
    Axes,
    Figure,
    File,
    create_figure,
    finish_figure,
    style_log_ticks,
    style_panel,
)
from acausal.plotting.scales import Units, choose_scales
from acausal.results.series import SeriesAccess
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.result import Result, recording_of
from acausal.simulation.settings import EVEN_TIMES, check_positive
from acausal.simulation.simulate import simulate

_TIMED_FOR, _MAX_TIMINGS = 0.1, 5  # seconds and runs; a short run is repeated for its best time
_TIGHTENING, _MIN_RTOL = 100.0, 1e-13
_SHIFT_MARGIN = 3.0
_MAX_PANELS = 4
_SAME_COST = 1.5  # times within this factor may differ only by chance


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
    if not (given := list(outputs) if isinstance(outputs, list | tuple) else [outputs]):
        raise ModelError("outputs= of ac.compare must name at least one variable.")
    entries = [entry for name in given for entry in getattr(name, "flat", [name])]
    names = [find_path(flat_of(base).names, entry) for entry in entries]
    options = {"stop": stop, "start": start, "outputs": names, **options}
    texts: list[str] = []

    @contextlib.contextmanager
    def label_warnings(levels: dict[str, str]) -> Iterator[None]:
        with collect_warnings() as caught:
            yield
        # A value for one level has no effect on the others, which is no reason to warn.
        label = _format_levels(levels)
        texts.extend(f"With {label}: {t}" for t in caught if "an entry has no effect" not in t)

    with label_warnings(truth):
        solved = [_time_run(base, truth, options)]
    first, last = SeriesAccess(solved[0].result).span()
    if first == last:
        raise ModelError("ac.compare has nothing to judge: the reference ends at its start.")
    runs = [solved[0].run]
    for levels in others:
        with label_warnings(levels):
            compiled = as_model(model, levels)  # a faulty model is not just a failed run
        try:
            with label_warnings(levels):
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
    truth = _TracedSolution(solved[0], options, paths)
    solved[0].run.errors.update(dict.fromkeys(named, 0.0))
    for timed in solved[1:]:
        run, solution = timed.run, _TracedSolution(timed, options, paths)
        errors = dict(zip(paths, _measure_errors(truth, solution).tolist(), strict=True))
        run.errors.update({name: max(errors[p] for p in each) for name, each in named.items()})


class _TracedSolution(RepeatedRun):
    """The outputs of one level over all of its run, whatever the output times of `result` are."""

    def __init__(self, timed: _TimedRun, options: dict[str, Any], paths: list[str]) -> None:
        super().__init__(timed.model, options | {"outputs": paths}, timed.result, paths)
        self._line_error = choose_line_error(timed.result, len(paths))
        self.trace = self.repeat({}, self._line_error).trace

    @functools.cached_property
    def jump_errors(self) -> list[Floats]:
        """The time by which a tighter tolerance moves each jump of each output."""
        rtol = min(max(self.settings.rtol / _TIGHTENING, _MIN_RTOL), self.settings.rtol)
        try:
            finer = find_jumps(self.repeat(self.make_options(rtol, None), self._line_error).trace)
        except SimulationError:  # then only rounding can excuse a shift
            finer = find_jumps(self.trace)
        errors = []
        for own, true in zip(find_jumps(self.trace), finer, strict=True):
            i, j = pair_times(own.t, true.t)
            errors.append(np.zeros(len(own.t)))
            errors[-1][i] = abs(own.t[i] - true.t[j])
        return errors


def _measure_errors(truth: _TracedSolution, candidate: _TracedSolution) -> Floats:
    """Return the largest deviation of each output, as a share of its range in `truth`.

    Where `ac.terminate` ends the two runs at different times, each keeps its last value.
    """
    gaps = np.zeros(len(truth.paths))
    for own, other in (truth, candidate), (candidate, truth):  # at the times of each
        difference = measure_difference(own.trace, other.trace, _find_shift_limits(own, other))
        gaps = np.maximum(gaps, abs(difference.values).max(axis=1))
    spans, sizes = measure_ranges(truth.trace.values), abs(truth.trace.values).max(axis=1)
    spans = np.where(spans > 1e-9 * sizes, spans, sizes)  # a constant is judged by its size
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(np.where(gaps == 0, 0, gaps / spans), nan=np.inf, posinf=np.inf)


def _find_shift_limits(own: _TracedSolution, other: _TracedSolution) -> list[Floats]:
    """Return for each jump the largest shift that rounding and integration error could explain.

    A jump that one level really makes later counts as an error of the size of the jump.
    """
    start, stop = own.settings.start, own.settings.stop
    rounding, limits = compute_instant(start, stop) + 0.5 * ONSET_SHARE * (stop - start), []
    longest = compute_max_shift(own.settings)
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


@dataclass(frozen=True)
class ComparedRun:
    """One choice of levels in a `Comparison`.

    Attributes:
        variants: Its levels, as a dict for `variants=`.
        result: Its run; after a failure the run so far, or None.
        errors: For each output, its largest deviation as a share of its range in the reference.
        seconds: The time that it took to solve.
        failure: The error that ended it, or None.
        work: A count of its operations. Unlike the time, it is the same in each repetition.
    """

    variants: dict[str, str]
    result: Result | None = None
    errors: dict[str, float] = field(default_factory=dict)
    seconds: float = math.nan
    failure: AcausalError | None = None
    work: float = field(default=math.inf, repr=False)

    @property
    def error(self) -> float:
        """The largest of `errors`; infinite if the run failed."""
        return math.inf if self.failure else max(self.errors.values())


class Comparison:
    """The result of `ac.compare`: the error and the cost of each choice of levels.

    Attributes:
        runs: A `ComparedRun` for each choice, with the reference first.
    """

    def __init__(self, runs: list[ComparedRun]) -> None:
        self.runs = runs

    def cheapest(self, tol: object = 0.01) -> dict[str, str]:
        """Return the cheapest levels, for `variants=`, that keep each error within this share."""
        limit = 0.0 if tol == 0 else check_positive(tol, "tol", "1")
        good = [run for run in self.runs if run.error <= limit]
        quickest = min(run.seconds for run in good)
        close = [run for run in good if run.seconds <= _SAME_COST * quickest]
        return dict(min(close, key=lambda run: run.work).variants)

    def plot(self, *, file: File = None, units: Units = None) -> Figure:
        """Draw error against cost beside the outputs, and save that if asked."""
        runs = [run for run in self.runs if not run.failure]
        results = [run.result for run in runs if run.result is not None]
        names, reference = list(runs[0].errors)[:_MAX_PANELS], SeriesAccess(results[0])
        paths = [reference.select(name)[0][0] for name in names]
        truth = reference.values(paths)
        time, scales = choose_scales(reference.unit_source, paths, units, truth.__getitem__)
        figure = create_figure((11, max(4.2, 1 + 1.7 * len(names))))
        left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(2, 3))[0]
        _draw_costs(left.subplots(), runs)
        left.legend(loc="outside upper left", frameon=False)
        panels = right.subplots(len(names), sharex=True, squeeze=False)[:, 0]
        dashed = {"color": "k", "ls": "--", "lw": 1, "zorder": 3}
        for panel, name, scale in zip(panels, names, scales, strict=True):
            for k, result in enumerate(results):
                values = scale.convert(result[name]).reshape(-1, len(result.t))
                style: Any = {"color": f"C{k - 1}"} if k else dashed
                panel.plot(time.convert(result.t), values.T, **style)
            style_panel(panel, scale.label(name), TIME_MARGIN)
        panels[-1].set_xlabel(time.label("time"))
        return finish_figure(figure, None, file)

    def __repr__(self) -> str:
        reference = self.runs[0]
        parts = list(dict.fromkeys(key for run in self.runs for key in run.variants))
        rows = [[*parts, "states", "steps", "solve", *reference.errors]]
        for run in sorted(self.runs, key=lambda run: (run.failure is not None, -run.error)):
            levels = [run.variants.get(part, "") for part in parts]
            rows.append([*levels, *_format_cells(run, run is reference, len(reference.errors))])
        lines = format_table(rows, "<" * len(parts) + ">" * (len(rows[0]) - len(parts)))
        failures = [
            f"{_format_levels(run.variants)} failed: {run.failure}"
            for run in self.runs
            if run.failure
        ]
        heading = "The largest error of each output, as a share of its range in the reference:"
        return "\n".join([heading, *lines, *failures])


def _format_cells(run: ComparedRun, is_reference: bool, count: int) -> list[str]:
    if run.result is None or run.failure:
        return ["", "", "failed", *[""] * count]
    states = recording_of(run.result).program.system.state_count
    seconds = f"{run.seconds:.3g} s" if run.seconds >= 1 else f"{1e3 * run.seconds:.3g} ms"
    errors = ["reference" if is_reference else f"{100 * e:.3g} %" for e in run.errors.values()]
    return [f"{states:,}", f"{run.result.stats.steps:,}", seconds, *errors]


def _format_levels(variants: dict[str, str]) -> str:
    return ", ".join(f"{part} = {level}" for part, level in variants.items())


def _draw_costs(panel: Axes, runs: list[ComparedRun]) -> None:
    """Draw error over cost. The reference is a line, and a run without error is at the bottom."""
    shown = [100 * run.error for run in runs if 0 < run.error < np.inf] or [1.0]
    low, high = min(shown) / 5, max(shown) * 5
    scale, unit = (1e3, "ms") if runs[0].seconds < 1 else (1, "s")
    costs = [scale * run.seconds for run in runs]
    labels = [_format_levels(run.variants) for run in runs]
    panel.axvline(costs[0], color="k", ls="--", label=f"{labels[0]} (reference)")
    for k in range(1, len(runs)):
        height = np.clip(100 * runs[k].error, low, high)
        panel.plot(costs[k], height, "o", ms=8, color=f"C{k - 1}", label=labels[k], clip_on=False)
    panel.set(xscale="log", yscale="log", ylim=(low, high), ylabel="largest error [% of range]")
    panel.set(xlim=(min(costs) / 2, max(costs) * 2), xlabel=f"time to solve [{unit}]")
    style_log_ticks(panel)
    panel.grid(alpha=0.3)
