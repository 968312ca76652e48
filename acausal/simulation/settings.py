"""The settings of one run, and the checks of the options from which they are made."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from acausal.core.arrays import Floats, Indices, floats
from acausal.core.errors import ModelError, did_you_mean, prefix_errors
from acausal.core.units.quantities import is_quantity, to_si
from acausal.simulation.delay_history import Past
from acausal.sparse import suitesparse
from acausal.tables.piecewise import Piecewise

SOLVERS = "auto", "bdf", "radau"
LINEAR_SOLVERS = "auto", "builtin", "cholmod", "klu", "amd"
EVEN_TIMES = 501  # by default, before more are added

_MIN_RTOL = 1e-14
_MAX_TIMES = 200_000_000


@dataclass(frozen=True)
class Settings:
    """All that a run needs beside its program and parameters. Conditions are keyed by slot."""

    start: float = 0.0
    stop: float = 0.0
    times: Floats | None = None
    """The output times, or None for the solver's own steps."""
    rtol: float = 1e-6
    atol: float | None = None
    max_step: float | None = None
    progress: bool | None = False
    solver: str = "bdf"
    linear_solver: str = "auto"
    fixed_step: float | None = None
    max_steps: float = math.inf
    initial: Mapping[int, float] = field(default_factory=dict)
    """The hard initial conditions."""
    guess: Mapping[int, float] = field(default_factory=dict)
    frozen_at: float | None = None
    """The time at which all sources stand still, on the way to a steady state."""
    carried: tuple[Indices, Floats] | None = None
    """Slots and values from a steady state or an earlier run. Hard conditions override them."""
    modes: Sequence[float] = ()
    """The modes of the first state events, from that earlier run."""
    goes_on: bool = False
    """True if that run ended at this start, and so has handled the events of this instant."""
    past: Past | None = None
    """The past of the delays, from that run."""
    outside: Mapping[int, float] = field(default_factory=dict)
    """The first values of the inputs that a Stepper sets, by variable."""
    wanted: Sequence[int] = ()
    """Time derivatives that must be computed, though no equation needs them."""
    is_steered: bool = False
    """True if the start is a guess of the steady state."""

    # The origin of the values, for sensitivities and for the provenance.
    overrides: Mapping[int, float | Piecewise] = field(default_factory=dict)
    """The parameters that this run has set."""
    rewired: Mapping[int, bool] = field(default_factory=dict)
    """The inputs to which this run has given another source, and whether each was driven before."""
    replaced_initial: frozenset[int] = frozenset()
    """The slots of the model's own hard conditions that this run has changed or removed."""
    replaced_guess: frozenset[int] = frozenset()
    steady_point: Any = None
    """The `SteadyPoint` from which `carried` comes."""
    solver_used: str | None = None
    """The method with which the run ended."""

    def replace(self, **changes: Any) -> Settings:
        """Do as `dataclasses.replace` does, but ten times faster. That matters in a short run."""
        other = object.__new__(Settings)
        vars(other).update(vars(self), **changes)
        return other


def check_number(
    value: object, name: str, unit: str | None = None, is_difference: bool = False
) -> float:
    """Return an option in SI units. Raise a ModelError unless it is a finite number."""
    with prefix_errors(f"{name}: "):
        result = to_si(value, unit, is_difference)
    if not math.isfinite(result):
        raise ModelError(f"{name} must be a finite number, not {value!r}.")
    return result


def check_positive(value: object, name: str, unit: str | None = None) -> float:
    result = check_number(value, name, unit)
    if result <= 0:
        raise ModelError(f"{name} must be above 0, not {value!r}.")
    return result


def with_method(
    settings: Settings, solver: str, rtol: object, atol: object, max_step: object
) -> Settings:
    """Check these options of `simulate`, and return the settings with them."""
    if solver not in SOLVERS:
        raise ModelError(f"solver={solver!r} is not available; there are 'auto', 'bdf', 'radau'.")
    relative = check_positive(rtol, "rtol")
    if not _MIN_RTOL <= relative < 1:
        raise ModelError(f"rtol must lie between {_MIN_RTOL:g} and 1, not at {relative:g}.")
    is_unlimited = max_step is None or max_step == np.inf
    atol = None if atol is None else check_positive(atol, "atol")
    max_step = None if is_unlimited else check_positive(max_step, "max_step", "s")
    return settings.replace(solver=solver, rtol=relative, atol=atol, max_step=max_step)


def with_linear_solver(settings: Settings, name: str) -> Settings:
    if name not in LINEAR_SOLVERS:
        raise ModelError(f"There is no linear_solver={name!r}.{did_you_mean(name, LINEAR_SOLVERS)}")
    if name not in ("auto", "builtin") and not suitesparse.module(name):
        package = "scikit-sparse" if name == "cholmod" else "scikit-sparse 0.5"
        raise ModelError(
            f"linear_solver={name!r} needs {package}. Install "
            "SuiteSparse and then acausal[suitesparse], or scikit-sparse from conda-forge."
        )
    if name in ("auto", "builtin", "amd"):  # AMD gives only an order, which suits every method
        return settings.replace(linear_solver=name)
    if settings.solver == "radau":
        raise ModelError(f"linear_solver={name!r} works only with solver='bdf'.")
    return settings.replace(linear_solver=name, solver="bdf")


def make_output_times(times: Any, start: float, stop: float) -> Floats | None:
    """Return the times that `times=` asks for, or None for the solver's own steps."""
    if stop <= start:
        raise ModelError(f"stop ({stop:g} s) must lie after start ({start:g} s).")
    if isinstance(times, str) and times == "steps":
        return None
    times = EVEN_TIMES if times is None else times
    if isinstance(times, numbers.Integral) and not isinstance(times, bool):
        if not 2 <= int(times) <= _MAX_TIMES:
            raise ModelError(f"times={times} must be a count from 2 to {_MAX_TIMES:,}.")
        spaced = np.arange(int(times)) * ((stop - start) / (int(times) - 1)) + start
        spaced[-1] = stop  # np.linspace gives the same, but takes far longer
        return spaced
    try:
        factor = to_si(1 * times.units, "s") if is_quantity(times) else 1.0
        array = floats(floats(getattr(times, "magnitude", times)) * factor)
    except (TypeError, ValueError):
        array = np.empty(0)
    if array.ndim != 1 or len(array) == 0:
        raise ModelError("times must be a count, an array of times, or 'steps'.")
    if not (np.diff(array) >= 0).all() or np.isnan(array[0]):
        raise ModelError("times must be numbers in rising order.")
    rounding = 1e-12 * (stop - start)
    if array[0] < start - rounding or array[-1] > stop + rounding:
        raise ModelError(
            f"times run from {array[0]:g} to {array[-1]:g} s, which is outside the run from "
            f"{start:g} to {stop:g} s."
        )
    return array
