"""`ac.compare`: what each fidelity level costs, and how far it is from a reference."""

from __future__ import annotations

import itertools
import math
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.data.patterns import pattern_expression
from acausal.errors import AcausalError, ModelError, ModelWarning, listing, warn
from acausal.flat.levels import without_indices
from acausal.modeling.component import Component
from acausal.modeling.lookup import path_of
from acausal.simulation.model import Model, as_model, compile
from acausal.simulation.result import Result
from acausal.simulation.settings import positive
from acausal.simulation.simulate import simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COMBINATIONS = 64
_TIMED_FOR, _MOST_TIMINGS = 0.1, 5  # seconds and runs; a short run is repeated for its best time
_SAME_COST = 1.5  # times within this factor may differ only by chance


@dataclass(frozen=True)
class Run:
    """One choice of levels."""

    variants: dict[str, str]
    result: Result | None = None
    errors: dict[str, float] = field(default_factory=dict)
    """For each output: its largest deviation, as a share of its range in the reference."""
    seconds: float = math.nan
    failure: AcausalError | None = None
    _work: float = math.inf

    @property
    def error(self) -> float:
        """The largest of `errors`; infinite if the run failed."""
        return math.inf if self.failure else max(self.errors.values())


class Comparison:
    """What `ac.compare` returns. `runs` has the reference first, and then the others."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs

    def cheapest(self, tol: object = 0.01) -> dict[str, str]:
        """For `variants=`: the least costly levels that keep each output within this share."""
        limit = 0.0 if tol == 0 else positive(tol, "tol", "1")
        good = [run for run in self.runs if run.error <= limit]
        quickest = min(run.seconds for run in good)
        close = [run for run in good if run.seconds <= _SAME_COST * quickest]
        return dict(min(close, key=lambda run: run._work).variants)

    def plot(self, file: str | os.PathLike[str] | None = None) -> Figure:
        """Draw error against cost beside the outputs, and save that if asked."""
        from acausal.report.comparisons import plot_comparison

        return plot_comparison(self, file)

    def __repr__(self) -> str:
        reference = self.runs[0]
        parts = list(dict.fromkeys(key for run in self.runs for key in run.variants))
        rows = [[*parts, "states", "steps", "solve", *reference.errors]]
        for run in sorted(self.runs, key=lambda run: (run.failure is not None, -run.error)):
            levels = [run.variants.get(part, "") for part in parts]
            rows.append([*levels, *_cells(run, run is reference, len(reference.errors))])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        signs = "<" * len(parts) + ">" * (len(widths) - len(parts))
        lines = ["  " + "  ".join(map("{:{}{}}".format, row, signs, widths)) for row in rows]
        failures = [f"{label_of(run)} failed: {run.failure}" for run in self.runs if run.failure]
        heading = "The largest error of each output, as a share of its range in the reference:"
        return "\n".join([heading, *lines, *failures])


def label_of(run: Run) -> str:
    return ", ".join(f"{part} = {level}" for part, level in run.variants.items())


def _cells(run: Run, is_reference: bool, count: int) -> list[str]:
    if run.result is None or run.failure:
        return ["", "", "failed", *[""] * count]
    states = run.result._recording.program.system.state_count
    seconds = f"{run.seconds:.3g} s" if run.seconds >= 1 else f"{1e3 * run.seconds:.3g} ms"
    errors = ["reference" if is_reference else f"{100 * e:.3g} %" for e in run.errors.values()]
    return [f"{states:,}", f"{run.result.stats.steps:,}", seconds, *errors]


def compare(
    model: Component | Model,
    stop: object,
    start: object = 0.0,
    *,
    outputs: Any,
    reference: Mapping[Any, str] | None = None,
    candidates: Sequence[Mapping[Any, str]] | None = None,
    variants: Mapping[Any, str] | None = None,
    **options: Any,
) -> Comparison:
    """Run a model at each fidelity level, and measure errors and costs.

    Args:
        outputs: The variables, or patterns, that matter.
        reference: The levels that count as the truth. All combinations of the levels of these parts
            are run. By default it is the last level of every `Variants`.
        candidates: The choices to run instead, each a dict as for `variants=`.
        variants: The levels of the parts that are not compared.
        options: Those of `simulate`.
    """
    if isinstance(options.get("times"), str):
        raise ModelError("ac.compare needs common output times, so times='steps' will not do.")
    base = compile(model, {**(variants or {}), **(reference or {})})
    fixed = _by_path(base, variants or {})
    truth = _by_path(base, reference) if reference else _last_levels(base, fixed)
    chosen = [_by_path(base, each) for each in candidates or _combinations(base, truth)]
    names = _names(base, outputs)
    trials = _Trials(base, (stop, start), {"outputs": names, **options})
    runs = [trials.reference(fixed | truth)]
    runs += [trials.candidate(fixed | truth | each) for each in chosen if truth | each != truth]
    trials.pass_warnings_on()
    return Comparison(runs)


def _names(model: Model, outputs: Any) -> list[str]:
    given = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    if not given:
        raise ModelError("outputs= of ac.compare must name at least one variable.")
    entries = [entry for name in given for entry in getattr(name, "flat", [name])]
    return [path_of(model._flat.names, entry) for entry in entries]


def _by_path(model: Model, variants: Mapping[Any, str]) -> dict[str, str]:
    names = model._flat.names
    paths = {identity: names.paths[part] for identity, (part, _) in names.loose.items()}
    return {paths.get(getattr(k, "_identity", -1), k): level for k, level in variants.items()}


def _last_levels(model: Model, fixed: dict[str, str]) -> dict[str, str]:
    """The parts of an array change together."""
    choices = model._flat.names.levels.choices
    fits = [pattern_expression(key).fullmatch for key in fixed]
    alike: dict[str, list[str]] = {}
    for path in [path for path in choices if not any(fit(path) for fit in fits)]:
        alike.setdefault(without_indices(path), []).append(path)
    if not alike:
        raise ModelError(
            "There is nothing to compare: no ac.Variants of the model is left to vary."
        )
    return {
        pattern if len(paths) > 1 else paths[0]: choices[paths[0]].levels[-1]
        for pattern, paths in alike.items()
    }


def _combinations(model: Model, truth: dict[str, str]) -> Iterator[dict[str, str]]:
    choices, levels = as_model(model, truth)._flat.names.levels.choices, []
    for key, own in truth.items():
        found = [choices[p].levels for p in filter(pattern_expression(key).fullmatch, choices)]
        levels.append(
            [level for level in found[0] if all(level in f for f in found)] if found else []
        )
        levels[-1] = levels[-1] if own in levels[-1] else [own, *levels[-1]]
    if (count := math.prod(map(len, levels))) > _MOST_COMBINATIONS:
        raise ModelError(
            f"The levels of {listing(list(truth))} make {count:,} combinations. Name fewer parts "
            "in reference=, let a pattern change many at once, or list the runs in candidates=."
        )
    return (dict(zip(truth, each, strict=True)) for each in itertools.product(*levels))


class _Trials:
    def __init__(self, base: Model, span: tuple[object, object], options: dict[str, Any]) -> None:
        self._base, self._span, self._options = base, span, options
        self._warnings: list[tuple[str, str]] = []

    def reference(self, variants: dict[str, str]) -> Run:
        self._truth, seconds = self._timed(variants)
        if len(self._truth.t) < 2:
            raise ModelError("ac.compare needs at least two output times within the reference run.")
        errors = dict.fromkeys(self._options["outputs"], 0.0)
        return Run(variants, self._truth, errors, seconds, None, _work(self._truth))

    def candidate(self, variants: dict[str, str]) -> Run:
        as_model(self._base, variants)  # a wrong name is the caller's fault, and no failed run
        try:
            result, seconds = self._timed(variants)
            errors = {name: self._error(result, name) for name in self._options["outputs"]}
        except AcausalError as error:
            return Run(variants, getattr(error, "result", None), failure=error)
        return Run(variants, result, errors, seconds, None, _work(result))

    def pass_warnings_on(self) -> None:
        """A value for one level has, of course, no effect on the others."""
        for label, text in dict.fromkeys(self._warnings):
            if "an entry has no effect" not in text:
                warn(f"With {label}: {text}")

    def _timed(self, variants: dict[str, str]) -> tuple[Result, float]:
        times: list[float] = []
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ModelWarning)
            model = as_model(self._base, variants)
            while sum(times) < _TIMED_FOR and len(times) < _MOST_TIMINGS:
                result = simulate(model, *self._span, **self._options)
                times.append(result.stats.seconds)
        self._warnings += [(label_of(Run(variants)), str(each.message)) for each in caught]
        return result, min(times)

    def _error(self, result: Result, name: str) -> float:
        """Where `ac.terminate` ends the two runs at different times, each keeps its last value."""
        truth, paths = self._truth, self._truth._select(name)[0]
        times = np.union1d(truth.t[:-1], result.t[:-1])
        wanted, found = (
            run._values(paths)[:, [*np.minimum(run.t.searchsorted(times), len(run.t) - 1), -1]]
            for run in (truth, result)
        )
        spans, sizes = np.ptp(wanted, axis=1), abs(wanted).max(axis=1)
        spans = np.where(spans > 1e-9 * sizes, spans, sizes)  # a constant is judged by its size
        gaps = abs(found - wanted).max(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(
                np.nan_to_num(np.where(gaps == 0, 0, gaps / spans), nan=np.inf, posinf=np.inf).max()
            )


def _work(result: Result) -> float:
    """Unlike the time, this is the same in each run."""
    stats, program = result.stats, result._recording.program
    return (stats.residuals + stats.factorisations) * len(program.kernels.entry_rows)
