"""The actions of `when` clauses. They run in stages, and G is solved between two stages."""

import math

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.runtime.problem import (
    JUST_ASSIGNED,
    STATE,
    FormulaKernel,
    Problem,
    compute_tolerance,
    evaluate_formulas,
    set_discrete,
)
from acausal.runtime.status import ASSIGNMENT_CYCLE, ASSIGNMENT_REFUSED, OK, REPEAT, UNDEFINED_VALUE

NO_TARGET = -1

_LIKELY, _CERTAIN = 1, 2  # values of `is_pending`


class WhenActions(Record):
    """A *round* runs the actions of all conditions that have turned true. It may cause another."""

    count: int
    triggers: Ints  # the positions of their conditions
    is_sampled: Ints
    stages: Ints
    formulas: Ints  # or, without a target, the number of the message that ends the run, or -1
    targets: Ints  # places in the point
    scales: Floats  # the variable is `scale * z[target] + offset`
    offsets: Floats
    pair_count: int  # of the ordering constraints: `earlier` must run before `later`
    earlier: Ints
    later: Ints
    strengths: Ints  # in a cycle, the weakest constraints are ignored
    values: FormulaKernel

    was_true: Ints
    is_pending: Ints
    is_blocked: Ints
    ran_in: Floats  # the round in which each action last ran
    given: Floats  # the value that it assigned then
    round: float
    touched_in: Floats  # per place in the point: the round in which it was last set, or fired
    has_reset: int  # a state has been given a new value
    ending: int  # the action that has ended the run, or -1
    culprit: int  # the action to blame for a failure

    pre_count: int
    pre_positions: Ints
    sources: Ints  # the places in the point of the arguments of `pre`
    source_scales: Floats
    source_offsets: Floats


@routine
def update_pre_values(actions: WhenActions, problem: Problem) -> bool:
    """Return whether the `pre` value of some discrete state has changed."""
    has_changed = False
    for k in range(actions.pre_count):
        source = actions.sources[k]
        value = actions.source_scales[k] * problem.z[source] + actions.source_offsets[k]
        if set_discrete(problem, actions.pre_positions[k], value) and source > problem.z_size:
            has_changed = True
    return has_changed


@routine
def check_triggers(actions: WhenActions, problem: Problem, is_new_round: bool) -> None:
    """Mark as pending the actions whose condition has turned true.

    A condition that holds as the round begins has fired, whatever the actions do to it. One that
    turns true later, or is sampled, is judged when its actions get their turn. All that it reads is
    then up to date.
    """
    for k in range(actions.count):
        has_begun = actions.touched_in[problem.z_size + 1 + actions.triggers[k]] == actions.round
        if actions.is_pending[k] != _CERTAIN and not has_begun:
            is_new = problem.knowns[actions.triggers[k]] != 0 and not actions.was_true[k]
            is_certain = is_new_round and not actions.is_sampled[k]
            actions.is_pending[k] = 0 if not is_new else _CERTAIN if is_certain else _LIKELY


@routine
def close_round(actions: WhenActions, problem: Problem) -> None:
    for k in range(actions.count):
        actions.was_true[k] = problem.knowns[actions.triggers[k]] != 0
        actions.is_pending[k] = _CERTAIN if actions.is_pending[k] else 0
        if 0 <= actions.targets[k] < problem.z_size:
            problem.roles[actions.targets[k]] &= ~JUST_ASSIGNED


@routine
def run_next_stage(actions: WhenActions, problem: Problem) -> int:
    """Return `REPEAT` if an action has run. A second assignment to a target waits for a round."""
    stage = -1
    for k in range(actions.count):
        if actions.is_pending[k] and (stage < 0 or actions.stages[k] < stage):
            stage = actions.stages[k]
    if stage < 0:
        return OK
    for min_strength in range(3):
        if _block_actions(actions, stage, min_strength):
            break
    evaluate_formulas(actions.values, problem)
    status = ASSIGNMENT_CYCLE
    for k in range(actions.count):
        if _is_ready(actions, k, stage):
            target, actions.culprit = actions.targets[k], k
            if target != NO_TARGET and actions.touched_in[target] == actions.round:
                status = OK if status == ASSIGNMENT_CYCLE else status
            elif _run_action(actions, problem, k):
                status = REPEAT
            else:
                return UNDEFINED_VALUE
    return status


@routine
def _is_ready(actions: WhenActions, k: int, stage: int) -> bool:
    return bool(actions.is_pending[k] and actions.stages[k] == stage and not actions.is_blocked[k])


@routine
def _block_actions(actions: WhenActions, stage: int, min_strength: int) -> bool:
    """Mark the actions that must wait for others. Return whether one of this stage is ready."""
    for k in range(actions.count):
        actions.is_blocked[k] = 0
    for pair in range(actions.pair_count):
        if actions.strengths[pair] >= min_strength and actions.is_pending[actions.earlier[pair]]:
            actions.is_blocked[actions.later[pair]] = 1
    has_ready = False
    for k in range(actions.count):
        has_ready |= _is_ready(actions, k, stage)
    return has_ready


@routine
def _run_action(actions: WhenActions, problem: Problem, k: int) -> bool:
    """Return false if the value to assign is undefined."""
    target, first_known = actions.targets[k], problem.z_size + 1
    actions.is_pending[k] = 0
    actions.ran_in[k] = actions.touched_in[first_known + actions.triggers[k]] = actions.round
    if target == NO_TARGET:
        if actions.formulas[k] >= 0 and actions.ending < 0:
            actions.ending = k
        return True
    value = (actions.values.values[actions.formulas[k]] - actions.offsets[k]) / actions.scales[k]
    actions.touched_in[target], actions.given[k] = actions.round, value
    if not (math.isfinite(value) or (target >= first_known and value == value)):
        return False
    if target >= first_known:
        set_discrete(problem, target - first_known, value)
    elif problem.z[target] != value:
        problem.z[target] = value
        problem.roles[target] |= JUST_ASSIGNED
        problem.is_stale = problem.has_changed = actions.has_reset = 1
    return True


@routine
def check_targets(actions: WhenActions, problem: Problem) -> int:
    """Return `ASSIGNMENT_REFUSED` if the constraints have overruled a value of this round."""
    for k in range(actions.count):
        target = actions.targets[k]
        is_new = actions.ran_in[k] == actions.round and 0 <= target < problem.z_size
        if not is_new or problem.roles[target] & STATE:
            continue
        if abs(problem.z[target] - actions.given[k]) > 10 * compute_tolerance(problem, target):
            actions.culprit = k
            return ASSIGNMENT_REFUSED
    return OK
