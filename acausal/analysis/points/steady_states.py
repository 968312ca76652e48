"""`ac.steady_state`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, overload

import numpy as np

from acausal.analysis.points.arguments import Along
from acausal.analysis.points.balance import Goal, balanced
from acausal.analysis.points.operating_point import OperatingPoint
from acausal.analysis.points.search import SteadySearch, base_settings
from acausal.analysis.points.series import OperatingSeries, follow
from acausal.analysis.points.stability import Dynamics
from acausal.analysis.points.trimming import Trimming
from acausal.core.arrays import Floats, floats
from acausal.frontends.python.component import Component
from acausal.simulation.model import Model, as_model
from acausal.simulation.preparation import Prepared
from acausal.simulation.settling import Settled


@overload
def steady_state(
    model: Component | Model, *, along: None = None, **options: Any
) -> OperatingPoint: ...
@overload
def steady_state(
    model: Component | Model, *, along: Mapping[Any, Any], **options: Any
) -> OperatingSeries: ...
def steady_state(  # type: ignore[misc]
    model: Component | Model,
    *,
    frozen: Any = None,
    along: Mapping[Any, Any] | None = None,
    start: object = 0.0,
    parameters: Mapping[Any, Any] | None = None,
    inputs: Mapping[Any, Any] | None = None,
    initial: Any = None,
    guess: Any = None,
    variants: Mapping[Any, str] | None = None,
    rtol: float = 1e-6,
    atol: float | None = None,
) -> OperatingPoint | OperatingSeries:
    """The state in which a model comes to rest, or with `guess=` the one nearest to that.

    A shaft may keep turning, and what the equations leave open keeps its initial value.

    Args:
        frozen: Slow states that keep their initial values.
        along: Series of values for parameters or inputs. The point is followed through them.
        start: The time at which the sources stand still.
        guess: Values or an operating point. This is the way to an unstable state.

    The other arguments are those of `simulate`.
    """
    model = as_model(model, variants)
    varied, settings = Along(model._flat.names, along), base_settings(start, rtol, atol)
    parameters = {**(parameters or {}), **varied.first}
    search = SteadySearch(model, settings, frozen, parameters, inputs, initial, guess)

    def solve(line: Floats, after: OperatingPoint | None) -> OperatingPoint:
        run = search.run(varied.changes(line), after)
        if after is None:
            return OperatingPoint(settle(search, run), run.violations)
        found = search.settled(run.with_settings(is_steered=False))  # its branch has ended
        return OperatingPoint(found, run.violations)

    def step(line: Floats, after: OperatingPoint) -> OperatingPoint | None:
        run = search.run(varied.changes(line), after)
        found = Trimming(search, Goal.none()).near(run)
        return OperatingPoint(found, run.violations) if found else None

    if not varied.paths:
        return solve(floats([]), None)._checked()
    return follow(varied.paths, np.transpose(varied.values), solve, step)


def settle(search: SteadySearch, run: Prepared) -> Settled:
    """No transient leads to an unstable state, so there a guess has to do on its own."""
    if search.is_steered:
        start = search.started(run)
        found = balanced(start, Goal.none(), start.point, floats([]))
        if found and Dynamics(found.state).first_look.stability == "unstable":
            return found.state
    return search.settled(run)
