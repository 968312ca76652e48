"""The search for a steady state, prepared once so that it can be tried with other values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acausal.analysis.arguments import as_name_list, find_slots
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.diagnostics import describe_held
from acausal.core.errors import StartError
from acausal.simulation.model import Model, flat_of
from acausal.simulation.overrides import with_named_initials
from acausal.simulation.preparation import Prepared, list_entries, make_search_settings, prepare
from acausal.simulation.result import Result, Snapshot
from acausal.simulation.settings import Settings, check_number, with_method
from acausal.simulation.steady.sampled_actions import SampledActions, find_sampling_actions
from acausal.simulation.steady.steady_point import SteadyPoint, find_search_start, find_steady_state
from acausal.symbolic.nodes import TIME, walk


def make_point_settings(start: object, rtol: object, atol: object) -> Settings:
    time = check_number(start, "start", "s")
    return with_method(Settings(time, time, np.array([time])), "bdf", rtol, atol, None)


def check_samplers_at_rest(found: SteadyPoint) -> None:
    """Raise a `StartError` if the next tick of a sampled part would move the states."""
    if not len(find_sampling_actions(found.program)):
        return
    ticks, flat = SampledActions(found.program, found.problem(), found.p), found.program.flat
    if len(triggers := ticks.triggers[ticks.find_unsettled() & ticks.is_essential]):
        lines = [
            f"No steady state of {flat.names.title!r} was found in which these sampled parts are "
            "at rest:",
            *describe_held(flat, triggers),
            "Simulate until it settles, or put an averaged or continuous part in their place.",
        ]
        raise StartError("\n".join(lines), time=found.settings.start)


class SteadySearch:
    """The model and the options of a search. A point among the guesses is its first iterate."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        frozen: Any,
        parameters: Any,
        inputs: Any,
        initial: Any,
        guess: Any,
    ) -> None:
        points = [each for each in list_entries(guess) if isinstance(each, Snapshot | Result)]
        self._guess = [
            each for each in list_entries(guess) if not isinstance(each, Snapshot | Result)
        ]
        self._initial = [*points, *with_named_initials(initial, parameters)]
        settings = settings.replace(is_steered=bool(points))
        self.base = prepare(model, settings, parameters, inputs, self._initial, self._guess)
        self.is_steered = bool(points or self.base.settings.guess)
        self.flat, self._settings = flat_of(self.base.model), settings
        self.frozen = find_slots(self.flat.names, as_name_list(frozen, "frozen"), "frozen")

    def prepare_run(self, changes: Mapping[int, float], after: Any = None) -> Prepared:
        """Prepare a run with these parameter values, from the model's start or from `after`."""
        run, base = self.base, self.base.settings
        if changes or after is not None:
            settings = self._settings.replace(overrides={**base.overrides, **changes})
            initial, guess = (self._initial, self._guess) if after is None else (after, None)
            run = prepare(run.model, settings, None, None, initial, guess)
            run = run.with_settings(rewired=base.rewired)
        own = run.settings if after is None else run.settings.replace(guess={})
        return run._replace(settings=make_search_settings(own))

    def start(self, run: Prepared, frozen: Sequence[int] = ()) -> SteadyPoint:
        """Return the consistent start from which the search sets out."""
        held = [*self.frozen, *frozen]
        return run.with_program(
            lambda program, p: find_search_start(program, p, run.settings, held)
        )

    def solve(self, run: Prepared) -> SteadyPoint:
        held = self.frozen
        return run.with_program(
            lambda program, p: find_steady_state(find_search_start(program, p, run.settings, held))
        )


def note_frozen_time(flat: FlatModel, t: float) -> list[str]:
    """Return a note that the sources stand still, if the model depends on time."""
    events = flat.events
    is_timed = len(events.timers.position) or len(events.schedules.position)
    if is_timed or any(TIME in walk(group.template) for group in flat.batches):
        return [f"What depends on time, as an AC source does, stands still at {t:g} s."]
    return []
