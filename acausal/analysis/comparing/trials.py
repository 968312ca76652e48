"""Makes and times the runs of a comparison, and holds each against the reference."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from acausal.analysis.comparing.comparison import ComparedRun, label_of
from acausal.analysis.comparing.errors import Solution, measure_errors
from acausal.core.errors import AcausalError, ModelError, collected_warnings, warn
from acausal.frontends.python.component import Component
from acausal.simulation.model import Model, as_model
from acausal.simulation.result import Result
from acausal.simulation.settings import EVEN_TIMES
from acausal.simulation.simulate import simulate

_TIMED_FOR, _MOST_TIMINGS = 0.1, 5  # seconds and runs; a short run is repeated for its best time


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
    stats, program = result.stats, result._recording.program
    return (stats.residuals + stats.factorizations) * len(program.kernels.entry_rows)
