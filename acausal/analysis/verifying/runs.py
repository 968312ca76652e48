"""One case of a model, run at several tolerances."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from acausal.arrays import Floats
from acausal.errors import ModelError, collected_warnings
from acausal.flat.names import REPLACED
from acausal.simulation.model import Model
from acausal.simulation.result import Result
from acausal.simulation.simulate import simulate

_LONGEST_SHIFT = 1e-3  # of the run


class Run(NamedTuple):
    result: Result
    values: Floats
    """A line for each output."""

    @property
    def rtol(self) -> float:
        return self.result._recording.settings.rtol

    @property
    def max_step(self) -> float | None:
        return self.result._recording.settings.max_step


class Runs:
    """`given` is the run as the user asked for it. All others have its output times."""

    def __init__(self, model: Model, stop: object, start: object, options: dict[str, Any]) -> None:
        result = simulate(model, stop, start, **options)
        self.settings = settings = result._recording.settings
        self.span = settings.stop - settings.start
        self.paths = _outputs_of(result)
        self.units = list(map(result._unit, self.paths))
        self.given = Run(result, result._values(self.paths))
        times = result.t if settings.times is None else settings.times
        self._model, self._options = model, options | {"times": times}

    def longest_shift(self, run: Run) -> float:
        """An event of this run that is further off than this has not happened at the same time."""
        return self.span * max(_LONGEST_SHIFT, 10 * run.rtol)

    def options_for(self, rtol: float, max_step: float | None) -> dict[str, float]:
        """An `atol` that the user gave shrinks with `rtol`, as the default one does."""
        own = self.settings
        atol = own.atol and float(f"{own.atol * rtol / own.rtol:.6g}")
        options = {"rtol": rtol, "atol": atol, "max_step": max_step}
        return {name: value for name, value in options.items() if value is not None}

    def at(self, rtol: float, max_step: float | None) -> Run:
        options: dict[str, Any] = self._options | self.options_for(rtol, max_step)
        with collected_warnings():  # the user's own run has given them
            result = simulate(self._model, self.settings.stop, self.settings.start, **options)
        return Run(result, result._values(self.paths))


def _outputs_of(result: Result) -> list[str]:
    """Those that were named, or else the states and the discrete variables."""
    program, paths = result._recording.program, result._recording.outputs
    if paths is None:
        discretes = map(program.flat.names.variable_path, program.flat.events.discretes.variable)
        own = dict.fromkeys([*map(program.path, program.candidates), *discretes])
        paths = [path for path in own if not path.startswith(REPLACED)]
        paths = paths if paths and len(program.candidates) else result.names
    if not paths:
        raise ModelError("There is nothing to verify: name at least one variable in outputs=.")
    return paths


def shared_count(a: Run, b: Run) -> int:
    """Of their first output times. `ac.terminate` ends each run at an instant of its own."""
    count = min(len(a.result.t), len(b.result.t))
    return int(np.cumprod(a.result.t[:count] == b.result.t[:count]).sum())
