"""`ac.compare`: what each fidelity level costs, and how far it is from a reference."""

from __future__ import annotations

import contextlib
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
from acausal.flat.model import FlatModel
from acausal.modeling.component import Component
from acausal.modeling.hierarchy import Hierarchy
from acausal.modeling.lookup import path_of
from acausal.modeling.selection import Finding, Rule, Survey, is_pattern, rules_of
from acausal.simulation.model import Model, as_model
from acausal.simulation.result import Result
from acausal.simulation.settings import positive
from acausal.simulation.simulate import simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from acausal.data.dataset import Units

_MOST_COMBINATIONS = 64
_TIMED_FOR, _MOST_TIMINGS = 0.1, 5  # seconds and runs; a short run is repeated for its best time
_SAME_COST = 1.5  # times within this factor may differ only by chance
_NOTHING = "There is nothing to compare: no ac.Variants of the model is left to vary."

_Found = dict[str, Finding]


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

    def plot(self, file: str | os.PathLike[str] | None = None, *, units: Units = None) -> Figure:
        """Draw error against cost beside the outputs, and save that if asked."""
        from acausal.report.comparisons import plot_comparison

        return plot_comparison(self, file, units)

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
        outputs: The variables that matter. A pattern stands for the matches that all runs have.
        reference: The levels that count as the truth. All combinations of the levels of these parts
            are run. By default it is the last level of every `Variants`.
        candidates: The choices to run instead, each a dict as for `variants=`.
        variants: The levels of the parts that are not compared.
        options: Those of `simulate`.
    """
    if isinstance(options.get("times"), str):
        raise ModelError("ac.compare needs common output times, so times='steps' will not do.")
    plan = _Plan(model, variants, reference)
    truth, *others = plan.runs(candidates)
    base = as_model(model, truth)
    trials = _Trials(model, (stop, start), {"outputs": _names(base, outputs), **options})
    runs = trials.judged([trials.reference(truth, base), *map(trials.candidate, others)])
    trials.pass_warnings_on()
    return Comparison(runs)


def _names(model: Model, outputs: Any) -> list[str]:
    given = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    if not given:
        raise ModelError("outputs= of ac.compare must name at least one variable.")
    entries = [entry for name in given for entry in getattr(name, "flat", [name])]
    return [path_of(model._flat.names, entry) for entry in entries]


class _Plan:
    """Which runs to make. Each names only parts that exist at its levels."""

    def __init__(self, model: Component | Model, variants: Any, reference: Any) -> None:
        self._model, self._is_default = model, not reference
        self._given = [variants or {}, reference or {}]
        self._truth = rules_of(reference)
        self._fixed = tuple(r for r in rules_of(variants) if r[0] not in dict(self._truth))
        self._rules = tuple(sorted(self._fixed + self._truth, key=lambda r: not is_pattern(r[0])))
        self._system, self._own = _source_of(model)
        self._used: set[Rule] = set()

    def runs(self, candidates: Sequence[Mapping[Any, str]] | None) -> list[dict[str, str]]:
        """The reference comes first."""
        found = self._survey(())
        others = map(self._candidate, candidates) if candidates else self._combinations({})
        surveys = [(found, self._keys(found)), *others]
        truth = _shortened(*surveys[0])
        self._report_unused(truth, [*self._given, *(candidates or ())])
        if not candidates and not any(map(self._is_varied, found.values())):
            raise ModelError(_NOTHING)
        distinct: dict[object, dict[str, str]] = {}
        for each, keys in surveys:
            active = tuple((path, finding.active) for path, finding in each.items())
            distinct.setdefault(active, _shortened(each, keys))
        return list(distinct.values())

    def _survey(self, rules: tuple[Rule, ...]) -> _Found:
        own = () if self._is_default else self._own
        survey = Survey(own + self._rules + rules, self._is_default)
        Hierarchy(FlatModel.empty().names, survey).add(self._system, "")
        self._used |= survey.used
        return survey.found

    def _is_varied(self, finding: Finding) -> bool:
        return finding.rule is None if self._is_default else finding.rule in self._truth

    def _keys(self, found: _Found) -> dict[str, str]:
        """For each part whose level a run has to name: the pattern that it may share."""
        keys = {}
        for path, (_, _, rule) in found.items():
            if rule is None and self._is_default:
                keys[path] = without_indices(path)
            elif rule is not None and (rule not in self._own or rule in self._rules):
                keys[path] = rule[0] if isinstance(rule[0], str) else path
        return keys

    def _candidate(self, variants: Mapping[Any, str]) -> tuple[_Found, dict[str, str]]:
        """It overrides the reference, but its patterns spare the parts that are fixed by path."""
        rules = [rule for rule in self._fixed if not is_pattern(rule[0])] + [*rules_of(variants)]
        found = self._survey(tuple(sorted(rules, key=lambda rule: not is_pattern(rule[0]))))
        named = {path: path for path, finding in found.items() if finding.rule in rules}
        return found, named | self._keys(found)

    def _combinations(
        self, chosen: dict[str, tuple[str, str]]
    ) -> list[tuple[_Found, dict[str, str]]]:
        """`chosen` has a key and a level by path. Like parts under one key change together."""
        found = self._survey(tuple((path, level) for path, (_, level) in chosen.items()))
        keys = self._keys(found) | {path: key for path, (key, _) in chosen.items()}
        varied = {path for path in found.keys() - chosen.keys() if self._is_varied(found[path])}
        groups: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        for path in [p for p in found if p in varied and varied.isdisjoint(_enclosing(p))]:
            groups.setdefault((keys[path], found[path].levels), []).append(path)
        if not groups:
            return [(found, keys)]
        names, runs = [key for key, _ in groups], list[tuple[_Found, dict[str, str]]]()
        _check_count(math.prod(len(levels) for _, levels in groups), names)
        for levels in itertools.product(*(levels for _, levels in groups)):
            picks = zip(names, levels, groups.values(), strict=True)
            more = {path: (key, level) for key, level, paths in picks for path in paths}
            runs += self._combinations(chosen | more)
            _check_count(len(runs), names)
        return runs

    def _report_unused(self, truth: dict[str, str], given: list[Mapping[Any, str]]) -> None:
        """An entry that no run has a use for gets the error or the warning of `variants=`."""
        for entry in [{key: level} for variants in given for key, level in variants.items()]:
            if rules_of(entry)[0] not in self._used:
                as_model(self._model, truth | entry)


def _source_of(model: Component | Model) -> tuple[Component, tuple[Rule, ...]]:
    """The system, and the levels that it was compiled with."""
    if isinstance(model, Component):
        return model, ()
    if (family := as_model(model, None)._family) is None:
        raise ModelError(_NOTHING)
    return family._opened(), family._rules


def _enclosing(path: str) -> list[str]:
    return [path[:k] for k, letter in enumerate(path) if letter == "." or k == 0]


def _check_count(count: int, parts: list[str]) -> None:
    if count > _MOST_COMBINATIONS:
        raise ModelError(
            f"The levels of {listing(parts)} make {count:,} or more combinations. Name fewer "
            "parts in reference=, let a pattern change many at once, or give candidates=."
        )


def _shortened(found: _Found, keys: dict[str, str]) -> dict[str, str]:
    """A dict for `variants=`, with a pattern wherever that chooses no other part wrongly."""
    groups: dict[tuple[str, str], list[str]] = {}
    for path in filter(keys.__contains__, found):
        groups.setdefault((keys[path], found[path].active), []).append(path)
    variants: dict[str, str] = {}
    for (key, level), paths in groups.items():
        is_shared = len(paths) > 1 and key not in variants
        matches = filter(pattern_expression(key).fullmatch, found) if is_shared else ()
        exposed = [found[p] for p in matches if keys.get(p) != p and level in found[p].levels]
        is_shared = is_shared and all(each.active == level for each in exposed)
        variants |= dict.fromkeys([key] if is_shared else paths, level)
    return variants


class _Trials:
    def __init__(
        self, model: Component | Model, span: tuple[object, object], options: dict[str, Any]
    ) -> None:
        self._model, self._span, self._options = model, span, options
        self._warnings: list[tuple[str, str]] = []

    def reference(self, variants: dict[str, str], model: Model) -> Run:
        self._truth, seconds = self._timed(variants, model)
        if len(self._truth.t) < 2:
            raise ModelError("ac.compare needs at least two output times within the reference run.")
        return Run(variants, self._truth, {}, seconds, None, _work(self._truth))

    def candidate(self, variants: dict[str, str]) -> Run:
        with self._noting_warnings(variants):
            model = as_model(self._model, variants)  # a faulty model is no failed run
        try:
            result, seconds = self._timed(variants, model)
            for name in self._options["outputs"]:
                self._shared(name, [result])
        except AcausalError as error:
            return Run(variants, getattr(error, "result", None), failure=error)
        return Run(variants, result, {}, seconds, None, _work(result))

    def judged(self, runs: list[Run]) -> list[Run]:
        """With their errors. A pattern stands for the matches that all of them have."""
        good = [(run, run.result) for run in runs if run.result is not None and not run.failure]
        for name in self._options["outputs"]:
            paths = self._shared(name, [result for _, result in good])
            for run, result in good:
                run.errors[name] = 0.0 if result is self._truth else self._error(result, paths)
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
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ModelWarning)
            yield
        self._warnings += [(label_of(Run(variants)), str(each.message)) for each in caught]

    def _timed(self, variants: dict[str, str], model: Model) -> tuple[Result, float]:
        times: list[float] = []
        with self._noting_warnings(variants):
            while sum(times) < _TIMED_FOR and len(times) < _MOST_TIMINGS:
                result = simulate(model, *self._span, **self._options)
                times.append(result.stats.seconds)
        return result, min(times)

    def _error(self, result: Result, paths: list[str]) -> float:
        """Where `ac.terminate` ends the two runs at different times, each keeps its last value."""
        truth = self._truth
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
