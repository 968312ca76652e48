"""Makes and times the runs of a comparison, and holds each against the reference."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.analysis.comparing.comparison import ComparedRun, label_of
from acausal.errors import AcausalError, ModelError, collected_warnings, warn
from acausal.modeling.component import Component
from acausal.simulation.model import Model, as_model
from acausal.simulation.result import Result
from acausal.simulation.simulate import simulate

_TIMED_FOR, _MOST_TIMINGS = 0.1, 5  # seconds and runs; a short run is repeated for its best time


class Trials:
    def __init__(
        self, model: Component | Model, span: tuple[object, object], options: dict[str, Any]
    ) -> None:
        self._model, self._span, self._options = model, span, options
        self._warnings: list[tuple[str, str]] = []

    def reference(self, variants: dict[str, str], model: Model) -> ComparedRun:
        self._truth, seconds = self._timed(variants, model)
        if len(self._truth.t) < 2:
            raise ModelError("ac.compare needs at least two output times within the reference run.")
        return ComparedRun(variants, self._truth, {}, seconds, None, _work(self._truth))

    def candidate(self, variants: dict[str, str]) -> ComparedRun:
        with self._noting_warnings(variants):
            model = as_model(self._model, variants)  # a faulty model is no failed run
        try:
            result, seconds = self._timed(variants, model)
            for name in self._options["outputs"]:
                self._shared(name, [result])
        except AcausalError as error:
            return ComparedRun(variants, getattr(error, "result", None), failure=error)
        return ComparedRun(variants, result, {}, seconds, None, _work(result))

    def judged(self, runs: list[ComparedRun]) -> list[ComparedRun]:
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
        with collected_warnings() as caught:
            yield
        self._warnings += [(label_of(ComparedRun(variants)), text) for text in caught]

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
    return (stats.residuals + stats.factorizations) * len(program.kernels.entry_rows)
