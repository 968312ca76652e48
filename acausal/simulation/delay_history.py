"""Sets up the delays of a run, and hands their history to a later run that goes on from it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval

from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.diagnostics import describe_discrete_states
from acausal.core.arrays import Floats, Indices, Ints, ints
from acausal.core.errors import ModelError, warn
from acausal.core.knowns import TIME
from acausal.runtime.delays import DelayBuffer
from acausal.runtime.polynomials import TERMS
from acausal.runtime.problem import Problem
from acausal.simulation.program import Program
from acausal.tables.parameter_array import ParameterArray

_SAME_TIME = 1e-14  # of the times that are compared
_MANY_STEPS = 5e6


class History(NamedTuple):
    """The past inputs of the delays, as piecewise polynomials with a column for each delay."""

    starts: Floats
    lengths: Floats
    terms: Floats
    jumps: Ints
    known_from: float
    """Earlier pieces were forgotten. It is minus infinity if none were."""

    @classmethod
    def of(cls, delays: DelayBuffer) -> History:
        size, count = delays.size, delays.count
        terms = delays.terms[: size * count * TERMS].reshape(size, count, TERMS)
        jumps = delays.jumps[: size * count].reshape(size, count)
        return cls(delays.starts[:size], delays.lengths[:size], terms, jumps, delays.known_from)

    def cut(self, time: float, new_time: float) -> History:
        """Return the pieces before `time`, shifted so that they end at `new_time`."""
        size, shift = max(int(self.starts.searchsorted(time)), 1), new_time - time
        pieces = self.lengths[:size], self.terms[:size], self.jumps[:size]
        return History(self.starts[:size] + shift, *pieces, self.known_from + shift)


class Past(NamedTuple):
    """The history of the delays of the model `flat`, and their outputs at its end."""

    flat: FlatModel
    history: History
    outputs: Floats


class Continued(NamedTuple):
    """The delays that have a past, their columns in it, and the pieces and values they read."""

    numbers: Indices
    columns: Indices
    pieces: Indices
    outputs: Floats


def match_delays(old: FlatModel, new: FlatModel) -> Indices:
    """Return for each delay of `new` the number of the same delay in `old`, or -1.

    Delays have no names, so they are told apart by the path of their part and their order in it.
    """
    if old.events.delays is new.events.delays:
        return np.arange(len(new.events.delays.slot))
    matches, earlier = np.full(len(new.events.delays.slot), -1), _group_by_part(old)
    for path, own in _group_by_part(new).items():
        others = earlier.get(path, {})
        is_appended = all(a == b for a, b in zip(own.values(), others.values(), strict=False))
        if len(own) != len(others) and not is_appended:
            raise ModelError(
                "The result to go on from has other delays in the same part, so it is not clear "
                f"which past belongs to these:\n{describe_delays(new, list(own))}\n"
                "Give each delay a part of its own, such as blocks.FixedDelay."
            )
        for number, other in zip(own, others, strict=False):
            matches[number] = other
    return matches


def describe_delays(flat: FlatModel, chosen: Any) -> str:
    return "\n".join(describe_discrete_states(flat, flat.events.delays.position[chosen]))


def _group_by_part(flat: FlatModel) -> dict[str, dict[int, str]]:
    """Return the number and the source line of each delay, by the path of its part."""
    groups: dict[str, dict[int, str]] = {}
    for number, position in enumerate(flat.events.delays.position.tolist()):
        part, source = flat.events.find_origin(position)
        groups.setdefault(flat.names.paths[part], {})[number] = str(flat.sources[source])
    return groups


def continue_delays(flat: FlatModel, p: ParameterArray, past: Past, start: float) -> Continued:
    """Find where in the past each delay reads when a run starts."""
    table, history, matches = flat.events.delays, past.history, match_delays(past.flat, flat)
    numbers = np.flatnonzero((matches >= 0) & (p[table.seconds] > 0))
    columns, seconds = matches[numbers], p[table.seconds[numbers]]
    then, rounding = start - seconds, _SAME_TIME * (abs(start) + seconds)
    if (is_unknown := then + rounding < history.known_from).any():
        raise ModelError(
            f"The result to go on from holds only the last {start - history.known_from:g} s of the "
            "past, and these delays now look further back:\n"
            f"{describe_delays(flat, numbers[is_unknown])}\n"
            "Give them their longest time in the earlier run."
        )
    # A jump may arrive at this very instant. The earlier output shows whether it has passed.
    sides = np.maximum(history.starts.searchsorted([then - rounding, then + rounding]) - 1, 0)
    u = np.clip((then - history.starts[sides]) / history.lengths[sides] - 1, -1, 0)
    early, late = polyval(u, np.moveaxis(history.terms[sides, columns], -1, 0), tensor=False)
    has_passed = abs(late - past.outputs[columns]) <= abs(early - past.outputs[columns])
    pieces, outputs = np.where(has_passed, sides[1], sides[0]), np.where(has_passed, late, early)
    return Continued(numbers, columns, pieces, outputs)


def attach_delays(
    program: Program, problem: Problem, p: ParameterArray, span: float, past: Past | None
) -> None:
    """Give the problem its delays. Without a past, their inputs were always as they are now."""
    flat, table, delays = program.flat, program.flat.events.delays, DelayBuffer()
    delays.count = count = len(table.slot)
    delays.positions, delays.seconds = ints(table.position), p[table.seconds]
    if len(wrong := np.flatnonzero(~(delays.seconds >= 0))):
        opening = f"ac.delay cannot look ahead: its time is {delays.seconds[wrong[0]]:g} s."
        raise ModelError(f"{opening}\n{describe_delays(flat, wrong)}")
    steps = np.nan_to_num(span, posinf=0) / np.where(delays.seconds > 0, delays.seconds, np.inf)
    if steps.max() > _MANY_STEPS:
        warn(
            f"No step is longer than a delay, so this run takes over {steps.max():.0e} steps:\n"
            f"{describe_delays(flat, steps > _MANY_STEPS)}\n"
            "Leave so short a delay out, or use a first-order lag."
        )
    delays.places, delays.scales, delays.offsets = program.system.find_aliases(table.slot, p)
    values = delays.scales * problem.z[delays.places] + delays.offsets
    size = delays.size = delays.capacity = len(past.history.starts) if past else 1
    terms, jumps = np.zeros((size, count, TERMS)), np.zeros((size, count), dtype=np.int32)
    terms[:, :, 0], pieces = values, np.full(count, size - 1, dtype=np.int32)
    delays.starts, delays.lengths = problem.knowns[[TIME]], np.ones(1)
    if past:
        history = past.history
        own, columns, first, outputs = continue_delays(flat, p, past, problem.knowns[TIME])
        terms[:, own], jumps[:, own] = history.terms[:, columns], history.jumps[:, columns]
        delays.starts, delays.lengths = history.starts.copy(), history.lengths.copy()
        delays.known_from, pieces[own], values[own] = history.known_from, first, outputs
    delays.terms, delays.jumps = terms.ravel(), jumps.ravel()
    delays.first, delays.last, delays.cursor = pieces, pieces.copy(), pieces.copy()
    delays.allocate(0, "sens_terms", "shifts")
    problem.knowns[table.position] = values
    problem.knowns[table.is_direct] = problem.knowns[table.is_direct + 1] = delays.seconds == 0
    problem.move_to(problem.point)
    problem.delays, problem.has_delays = delays, 1
