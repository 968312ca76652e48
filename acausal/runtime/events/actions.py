"""What `when` does. Each call runs the actions that can go first; G is solved in between."""

from __future__ import annotations

import math

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.runtime.problem import (
    JUST_ASSIGNED,
    STATE,
    FormulaKernel,
    Problem,
    evaluate_formulas,
    hold,
    tolerance_at,
)
from acausal.runtime.status import ASSIGNMENT_CYCLE, ASSIGNMENT_REFUSED, OK, REPEAT, UNDEFINED_VALUE

NO_TARGET = -1

_LIKELY, _CERTAIN = 1, 2


class WhenActions(Record):
    """A *round* is an event with all its actions. What they cause is the next round."""

    count: int
    triggers: Ints  # positions
    is_sampled: Ints
    stages: Ints
    formulas: Ints  # or, without a target, the number of the message that ends the run, or -1
    targets: Ints  # places in the point: z, then the clock
    scales: Floats  # the variable is `scale * z[target] + offset`
    offsets: Floats
    pair_count: int
    earlier: Ints
    later: Ints
    strengths: Ints  # in a loop, the weakest pairs give way
    values: FormulaKernel

    was_true: Ints
    is_pending: Ints
    is_blocked: Ints
    ran_in: Floats  # the round in which each last ran,
    given: Floats  # and what it left in z
    round: float
    touched_in: Floats  # per place in the point: the round in which it was last set, or fired
    has_reset: int  # a state
    ending: int  # the action that has ended the run, or -1
    culprit: int

    pre_count: int
    pre_positions: Ints  # positions
    sources: Ints  # places in the point
    source_scales: Floats
    source_offsets: Floats


@routine
def remember(actions: WhenActions, problem: Problem) -> bool:
    """Bring the values of `pre` up to date; true if that of a held value has changed."""
    has_changed = False
    for k in range(actions.pre_count):
        source = actions.sources[k]
        value = actions.source_scales[k] * problem.z[source] + actions.source_offsets[k]
        if hold(problem, actions.pre_positions[k], value) and source > problem.z_size:
            has_changed = True
    return has_changed


@routine
def notice_triggers(actions: WhenActions, problem: Problem, is_opening: bool) -> None:
    """A condition that holds as the round opens has fired, whatever the actions do to it.

    One that turns true halfway, or has a sample, counts as it stands when its actions get their
    turn. By then all that it reads has had its own.
    """
    for k in range(actions.count):
        has_begun = actions.touched_in[problem.z_size + 1 + actions.triggers[k]] == actions.round
        if actions.is_pending[k] != _CERTAIN and not has_begun:
            is_new = problem.clock[actions.triggers[k]] != 0 and not actions.was_true[k]
            is_certain = is_opening and not actions.is_sampled[k]
            actions.is_pending[k] = 0 if not is_new else _CERTAIN if is_certain else _LIKELY


@routine
def close_round(actions: WhenActions, problem: Problem) -> None:
    for k in range(actions.count):
        actions.was_true[k] = problem.clock[actions.triggers[k]] != 0
        actions.is_pending[k] = _CERTAIN if actions.is_pending[k] else 0
        if 0 <= actions.targets[k] < problem.z_size:
            problem.roles[actions.targets[k]] &= ~JUST_ASSIGNED


@routine
def run_next(actions: WhenActions, problem: Problem) -> int:
    """`AGAIN` if any has run. A second assignment to one target waits for the next round."""
    stage = _first_stage(actions)
    if stage < 0:
        return OK
    evaluate_formulas(actions.values, problem)
    status = ASSIGNMENT_CYCLE
    for k in range(actions.count):
        if actions.is_pending[k] and actions.stages[k] == stage and not actions.is_blocked[k]:
            target, actions.culprit = actions.targets[k], k
            if target != NO_TARGET and actions.touched_in[target] == actions.round:
                status = OK if status == ASSIGNMENT_CYCLE else status
            elif _run(actions, problem, k):
                status = REPEAT
            else:
                return UNDEFINED_VALUE
    return status


@routine
def _first_stage(actions: WhenActions) -> int:
    stage = -1
    for k in range(actions.count):
        if actions.is_pending[k] and (stage < 0 or actions.stages[k] < stage):
            stage = actions.stages[k]
    for weakest in range(3 if stage >= 0 else 0):
        if _block(actions, stage, weakest):
            break
    return stage


@routine
def _block(actions: WhenActions, stage: int, weakest: int) -> bool:
    """Mark those that must wait; true if any of the stage need not."""
    is_free = False
    for k in range(actions.count):
        actions.is_blocked[k] = 0
    for pair in range(actions.pair_count):
        if actions.strengths[pair] >= weakest and actions.is_pending[actions.earlier[pair]]:
            actions.is_blocked[actions.later[pair]] = 1
    for k in range(actions.count):
        is_free |= (
            actions.is_pending[k] != 0 and actions.stages[k] == stage and actions.is_blocked[k] == 0
        )
    return is_free


@routine
def _run(actions: WhenActions, problem: Problem, k: int) -> bool:
    target, clock = actions.targets[k], problem.z_size + 1
    actions.is_pending[k] = 0
    actions.ran_in[k] = actions.touched_in[clock + actions.triggers[k]] = actions.round
    if target == NO_TARGET:
        if actions.formulas[k] >= 0 and actions.ending < 0:
            actions.ending = k
        return True
    value = (actions.values.values[actions.formulas[k]] - actions.offsets[k]) / actions.scales[k]
    actions.touched_in[target], actions.given[k] = actions.round, value
    if not (math.isfinite(value) or (target >= clock and value == value)):
        return False
    if target >= clock:
        hold(problem, target - clock, value)
    elif problem.z[target] != value:
        problem.z[target] = value
        problem.roles[target] |= JUST_ASSIGNED
        problem.is_stale = problem.has_changed = actions.has_reset = 1
    return True


@routine
def check_targets(actions: WhenActions, problem: Problem) -> int:
    """A target that the constraints determine keeps its new value only if that meets them."""
    for k in range(actions.count):
        target = actions.targets[k]
        is_new = actions.ran_in[k] == actions.round and 0 <= target < problem.z_size
        if not is_new or problem.roles[target] & STATE:
            continue
        if abs(problem.z[target] - actions.given[k]) > 10 * tolerance_at(problem, target):
            actions.culprit = k
            return ASSIGNMENT_REFUSED
    return OK
