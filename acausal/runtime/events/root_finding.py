"""Finds the first switch that changes within a step, and tells chatter from progress."""

from __future__ import annotations

from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.events.logic import FLOOR, PIECE, DiscreteLogic, mode_of
from acausal.runtime.events.state_events import (
    RESOLUTION,
    StateEventSet,
    bound,
    least_room,
    least_slack,
    room,
    tolerance_of,
    vagueness,
    value_of,
)
from acausal.runtime.integrators.corrector import propagate_errors
from acausal.runtime.integrators.curves import (
    NEVER,
    StepCurve,
    crossing,
    elapsed_at,
    first_below,
    load,
    swing,
    u_of,
)
from acausal.runtime.integrators.integrator import Integrator, instant, state_for_event
from acausal.runtime.polynomials import slope_at, value_at
from acausal.runtime.problem import (
    IN_JACOBIAN,
    REACHES_EQUATIONS,
    ROUNDING,
    TIME,
    Problem,
    hold,
    scatter,
    set_time,
)
from acausal.runtime.status import CHATTER, OK, ZENO

# How a switch came to change.
CROSSED, REBOUNDED, ARRIVED = range(3)

_NEWTON_STEPS, _REFINEMENTS = 6, 70
_MOST_OVERTAKEN = 3
_BRIEF = 1e-6  # of the time run
_MOST_STALLS = 8
_MOST_WIGGLES = 5_000
_MOST_TINY_BOUNCES = 3


class ZeroCrossing(Record):
    state_events: StateEventSet
    logic: DiscreteLogic
    curve: StepCurve
    index: int  # or -1 if none changes
    side: int
    cause: int
    u: float
    target: float  # the room to aim at: just past zero
    deep: float  # a u at which it is surely past that


@routine
def find(found: ZeroCrossing, stepper: Integrator, start: float, end: float) -> None:
    """The first change between these elapsed times, as the last step's polynomials show it."""
    switches, problem = found.state_events, stepper.corrector.problem
    found.index, found.u, first = -1, u_of(stepper, end), u_of(stepper, start)
    for k in range(switches.count):
        column = found.curve.columns[switches.places[k]]
        if column >= 0:
            switches.noise[k] = 0.1 * abs(switches.scales[k]) * stepper.corrector.noise[column]
        for side in range(-1, 2, 2):
            limit = bound(switches, found.logic, problem, k, side)
            if abs(limit) < 1e300:
                _load_room(found, stepper, k, side, limit)
                _search(found, stepper, k, side, limit, first)


@routine
def _load_room(found: ZeroCrossing, stepper: Integrator, k: int, side: int, limit: float) -> None:
    switches = found.state_events
    scale, offset = -side * switches.scales[k], side * (limit - switches.offsets[k])
    load(found.curve, stepper, switches.places[k], scale, offset)


@routine
def _search(
    found: ZeroCrossing, stepper: Integrator, k: int, side: int, limit: float, first: float
) -> None:
    switches, curve, problem = found.state_events, found.curve, stepper.corrector.problem
    last, initial = curve.terms[0], value_at(curve.terms, first)
    if switches.is_rebounding[k] and initial < _nearness(switches, problem, k):
        if slope_at(curve.terms, first) < 0:  # a reset has turned it round, right at its level
            _note(found, k, side, REBOUNDED, first)
            return
        switches.is_rebounding[k] = 0
    switches.max_indicator[k] = larger(switches.max_indicator[k], abs(last))
    fine = least_slack(switches, problem, k, limit)
    slack, curve.peak = larger(fine, switches.hysteresis[k]), last
    # After an event within the step, or on its way back, the curve may begin just below zero.
    is_excused = initial < 0 and (first > -1.0 or slope_at(curve.terms, first) > 0)
    is_excused = is_excused and -initial < 100 * _nearness(switches, problem, k)
    level = initial - slack if is_excused else -slack
    deep = NEVER if last - swing(curve) >= level else first_below(curve, level, first, found.u)
    if switches.entered_from[k] != -side or switches.kinds[k] < FLOOR:
        switches.peak[k] = larger(switches.peak[k], curve.peak)
    if _has_left_its_level(found, stepper, k, fine):
        switches.stalls[k] = switches.toggles[k] = 0
        switches.hysteresis[k] *= initial < 0  # until it is back, another event must not flip it
    if deep != NEVER:
        was_above = curve.positive != NEVER
        u = crossing(
            curve, -fine / 8 if was_above else level, min(curve.positive, curve.above), deep
        )
        target = -fine / 8 if was_above or initial < -slack else -slack
        if u < found.u or found.index < 0:
            _note(found, k, side, CROSSED, u)
            found.target, found.deep = target, min(larger(deep, u + 1e-3), 0.0)
    elif found.index < 0 and found.u == 0 and _arrives(found, stepper, k, side):
        _note(found, k, side, ARRIVED, 0.0)


@routine
def _nearness(switches: StateEventSet, problem: Problem, k: int) -> float:
    """Within this room it is still at its level."""
    fine = least_slack(switches, problem, k, value_of(switches, problem, k))
    return tolerance_of(switches, problem, k) + 4 * larger(fine, switches.hysteresis[k])


@routine
def _has_left_its_level(found: ZeroCrossing, stepper: Integrator, k: int, fine: float) -> bool:
    """Since it last changed. A brief excursion may be noise that the other mode has magnified."""
    switches, now = found.state_events, stepper.origin + stepper.elapsed
    is_brief = now - switches.toggled_at[k] < _BRIEF * (now - found.logic.start)
    return _is_resolved(switches, stepper.corrector.problem, k, fine) and not is_brief


@routine
def _is_resolved(switches: StateEventSet, problem: Problem, k: int, fine: float) -> bool:
    """A bounce counts for as long as it can be resolved at all."""
    if switches.has_rebounded[k]:
        return bool(switches.peak[k] > 100 * fine)
    slack = larger(fine, switches.hysteresis[k])
    return bool(switches.peak[k] > larger(4 * slack, vagueness(switches, problem, k)))


@routine
def _arrives(found: ZeroCrossing, stepper: Integrator, k: int, side: int) -> bool:
    """Whether it ends the step on a level that already counts as passed, as 1 does for `x >= 1`."""
    kind, terms = found.state_events.kinds[k], found.curve.terms
    mode = stepper.corrector.problem.clock[found.state_events.positions[k]]
    is_own_level = side < 0 if kind in (FLOOR, PIECE) else mode_of(kind, 0.0) == mode
    if is_own_level or found.state_events.hysteresis[k] > 0:
        return False
    moment = 1e3 * ROUNDING * abs(stepper.origin + stepper.elapsed) / stepper.last_h
    return bool(terms[0] == 0 or abs(terms[0]) <= -terms[1] * min(moment, 1e-6))


@routine
def _note(found: ZeroCrossing, k: int, side: int, cause: int, u: float) -> None:
    found.index, found.side, found.cause, found.u = k, side, cause, u


@routine
def refine(found: ZeroCrossing, stepper: Integrator, start: float) -> int:
    """Move it to where the solution of G crosses, rather than its interpolant.

    If that does not cross at all, `switch` becomes -1 and `u` lies past the place. If another has
    crossed by then, that one comes first.
    """
    status = _refine_one(found, stepper, start)
    for _ in range(_MOST_OVERTAKEN):
        if status != OK or found.index < 0 or found.cause != CROSSED:
            break
        if not _is_overtaken(found, stepper):
            break
        status = _refine_one(found, stepper, start)
    return status


@routine
def _is_overtaken(found: ZeroCrossing, stepper: Integrator) -> bool:
    switches, logic, problem = found.state_events, found.logic, stepper.corrector.problem
    own, earliest = found.index, 0.0
    for k in range(switches.count):
        for side in range(-1, 2, 2):
            left = room(switches, logic, problem, k, side)
            if left < 0 and k != own:
                limit = bound(switches, logic, problem, k, side)
                fine = least_slack(switches, problem, k, limit)
                _load_room(found, stepper, k, side, limit)
                slope = slope_at(found.curve.terms, found.u)
                if (
                    left < -larger(fine, switches.hysteresis[k])
                    and slope < 0
                    and left / slope > earliest
                ):
                    found.index, found.side, found.target = k, side, -fine / 8
                    found.deep, earliest = found.u, left / slope
    return found.index != own


@routine
def _refine_one(found: ZeroCrossing, stepper: Integrator, start: float) -> int:
    switches, logic, problem = found.state_events, found.logic, stepper.corrector.problem
    k, side, before, past = found.index, found.side, u_of(stepper, start), NEVER
    _load_room(found, stepper, k, side, bound(switches, logic, problem, k, side))
    for iteration in range(_REFINEMENTS if found.cause == CROSSED else 0):
        time = stepper.origin + elapsed_at(stepper, found.u)
        set_time(problem, time)
        status = state_for_event(stepper, elapsed_at(stepper, found.u))
        excess = room(switches, logic, problem, k, side) - found.target
        if status != OK or abs(excess) < -0.9 * found.target:
            return status
        if excess > 0 and found.u >= found.deep:
            found.index = k if found.u == 0 else -1
            return OK
        before, past = (found.u, past) if excess > 0 else (before, found.u)
        tick = 2 * ROUNDING * (abs(time) / stepper.last_h + 1.0)  # the least that u can change by
        shift = -excess / slope_at(found.curve.terms, found.u)
        if excess <= 0 and (abs(shift) <= tick or past - before <= tick):
            return OK
        found.u += larger(shift, tick) if excess > 0 else shift
        if iteration >= _NEWTON_STEPS or not before < found.u < min(past, found.deep):
            found.u = found.deep if past == NEVER else 0.5 * (before + past)
            found.u = past if past - before <= tick else found.u
    return OK


@routine
def change(found: ZeroCrossing, stepper: Integrator) -> int:
    """Change the switch that was found, if any, and all that cross with it. z is at the event."""
    switches, logic, problem = found.state_events, found.logic, stepper.corrector.problem
    status = _judge_progress(found, stepper) if found.index >= 0 else OK
    for k in range(switches.count):
        for side in range(-1, 2, 2):
            is_changing = k == found.index and side == found.side
            may_join = k != found.index and not logic.is_deferred[switches.positions[k]]
            if may_join and found.cause != REBOUNDED:
                is_changing = joins(found, stepper, k, side)
            if is_changing:
                left = room(switches, logic, problem, k, side)
                if k == found.index and found.cause != REBOUNDED:
                    lag = abs(left / _speed_of(found, stepper, k))
                    switches.lag[k] += lag if lag < stepper.last_h else 0.0
                if found.cause == REBOUNDED:  # it is still just past its level
                    switches.hysteresis[k] = larger(switches.hysteresis[k], 1.5 * left)
                elif k != found.index and left >= 0:  # it has not quite reached its level
                    switches.hysteresis[k] = larger(switches.hysteresis[k], 1.5 * left + 1e-300)
                hold(problem, switches.positions[k], problem.clock[switches.positions[k]] + side)
                switches.flips[k], switches.is_rebounding[k] = 1, found.cause == CROSSED
                switches.has_rebounded[k], switches.entered_from[k] = (
                    found.cause == REBOUNDED,
                    -side,
                )
                switches.peak[k], switches.first_indicator[k] = 0.0, -1.0
                break
    return status


@routine
def joins(found: ZeroCrossing, stepper: Integrator, k: int, side: int) -> bool:
    """Return whether switch `k` crosses to this side at the instant of the event."""
    switches, problem = found.state_events, stepper.corrector.problem
    left = room(switches, found.logic, problem, k, side)
    if left > MAX_REACH * switches.max_indicator[k] or (left == 0 and found.index < 0):
        return False  # exactly on its level at a scheduled time, the comparison itself decides
    speed = _speed_of(found, stepper, k)
    if side * speed <= 0 or left < 0:
        return side * speed > 0
    other_speed = _speed_of(found, stepper, found.index) if found.index >= 0 else 0.0
    return is_coincident(switches, found.curve, stepper, k, speed, left, found.index, other_speed)


@routine
def _speed_of(found: ZeroCrossing, stepper: Integrator, k: int) -> float:
    """Return the time derivative of what a switch compares."""
    load(found.curve, stepper, found.state_events.places[k], found.state_events.scales[k], 0.0)
    return slope_at(found.curve.terms, found.u) / stepper.last_h


@routine
def meets_corner(found: ZeroCrossing, stepper: Integrator, gap: float) -> bool:
    """Return whether the crossing that was found is one instant with a corner this much later."""
    speed = _speed_of(found, stepper, found.index)
    if found.cause != CROSSED or speed == 0:
        return False
    switches, distance = found.state_events, abs(speed) * gap
    return is_coincident(
        switches, found.curve, stepper, found.index, speed, distance, SCHEDULED, 0.0
    )


@routine
def _note_levels(
    switches: StateEventSet, logic: DiscreteLogic, stepper: Integrator, k: int
) -> None:
    """Tell the tolerances how far down a decay must be followed for switch `k`."""
    least, place = stepper.tolerances.decay.least_level, switches.places[k]
    for side in (-1, 1):
        limit = bound(switches, logic, stepper.corrector.problem, k, side)
        level = abs((limit - switches.offsets[k]) / switches.scales[k])
        least[place] = level if 0 < level < least[place] else least[place]


@routine
def note_rooms(
    switches: StateEventSet, logic: DiscreteLogic, stepper: Integrator, has_reset: bool
) -> None:
    """Once the event is settled."""
    for k in range(switches.count):
        if stepper.tolerances.tracks_decay:
            _note_levels(switches, logic, stepper, k)
        if switches.first_indicator[k] < 0:
            left = least_room(switches, logic, stepper.corrector.problem, k)
            switches.first_indicator[k] = larger(left, 0.0)
            problem = stepper.corrector.problem
            is_near = left < _nearness(switches, problem, k)
            switches.is_rebounding[k] &= has_reset and is_near


@routine
def _judge_progress(found: ZeroCrossing, stepper: Integrator) -> int:
    """A switch that has hardly left its level gets more slack, up to a few times its tolerance.

    That ends the changes which noise causes. If it is driven straight back even so, it chatters.
    """
    switches, problem, k = found.state_events, stepper.corrector.problem, found.index
    fine = least_slack(switches, problem, k, value_of(switches, problem, k))
    slack, peak, switches.culprit = larger(fine, switches.hysteresis[k]), switches.peak[k], k
    if found.cause != CROSSED or _has_left_its_level(found, stepper, k, fine):
        return OK
    if switches.has_rebounded[k]:
        switches.stalls[k] += 1
        return ZENO if switches.stalls[k] >= _MOST_TINY_BOUNCES else OK
    if not _is_resolved(switches, problem, k, fine):
        switches.toggled_at[k] = problem.clock[TIME]
    widest = 4 * tolerance_of(switches, problem, k)
    is_driven_back = peak <= switches.first_indicator[k] + 0.5 * slack and slack >= 0.9 * widest
    switches.stalls[k] = switches.stalls[k] + 1 if is_driven_back else 0
    switches.toggles[k] += 1
    typical = abs(switches.scales[k]) * problem.magnitude[switches.places[k]]
    if switches.toggles[k] > 2:
        switches.hysteresis[k] = min(larger(4 * slack, RESOLUTION * typical), widest)
    is_stuck = switches.stalls[k] >= _MOST_STALLS or switches.toggles[k] >= _MOST_WIGGLES
    return CHATTER if is_stuck else OK


SCHEDULED = -1  # in place of a switch

_SLACKS = 64.0  # each event is located a little past its level, and what it assigns inherits that
_ERROR_MARGIN = 10.0  # the errors are estimates, and each pattern shows only a part of them
_PATTERNS = 3
# As shares of the range of what is compared, and of the time that the run has taken.
_MIN_REACH, MAX_REACH = 1e-5, 1e-3


@routine
def _reach_of(switches: StateEventSet, problem: Problem, k: int) -> float:
    """Return the distance from its level beyond which switch `k` joins no event."""
    reach = vagueness(switches, problem, k)
    if _may_use_errors(switches, problem, k):
        # A difference is zero at its level, but has the errors of its terms.
        reach = larger(reach, _share_of(switches, problem, k) * switches.max_indicator[k])
    return reach


@routine
def _share_of(switches: StateEventSet, problem: Problem, k: int) -> float:
    """Return the largest relative error that the steps so far are taken to have added up to."""
    return min(larger(_ERROR_MARGIN * problem.rtol[switches.places[k]], _MIN_REACH), MAX_REACH)


@routine
def _may_use_errors(switches: StateEventSet, problem: Problem, k: int) -> bool:
    """Friction and stops decide their modes by levels that lie closer than the errors of a step."""
    effects = problem.effects[switches.positions[k]]
    return not (problem.has_modes and effects & REACHES_EQUATIONS != 0)


@routine
def is_coincident(
    switches: StateEventSet,
    curve: StepCurve,
    stepper: Integrator,
    k: int,
    speed: float,
    distance: float,
    other: int,
    other_speed: float,
) -> bool:
    """Return whether switch `k`, at this distance from its level, changes with the `other`.

    The speeds are the time derivatives of what they compare.
    """
    problem, closure = stepper.corrector.problem, stepper.corrector.system
    if problem.effects[switches.positions[k]] & IN_JACOBIAN:
        return False
    if distance > _reach_of(switches, problem, k):
        return False
    gap = distance / abs(speed)
    # The early errors of a decay have died away with it, although their sum stays.
    age = stepper.origin + stepper.elapsed - stepper.start
    is_close = gap <= _share_of(switches, problem, k) * age
    # A step this short holds a jump, as where a logarithm gets a value, so its speeds are void.
    is_resolved = stepper.last_h > 10 * instant(stepper)
    if distance > vagueness(switches, problem, k) and not (is_close and is_resolved):
        return False
    slack = least_slack(switches, problem, k, value_of(switches, problem, k)) / abs(speed)
    if gap <= _SLACKS * slack:
        return True
    # A timer that is reset at each of its events loses the time by which they are late.
    lag = switches.lag[k] + (switches.lag[other] if other != SCHEDULED else 0.0)
    if gap <= 2 * lag and _may_use_errors(switches, problem, k):
        return True
    may_use_errors = stepper.corrector.has_factors and _may_use_errors(switches, problem, k)
    for pattern in range(_PATTERNS if may_use_errors else 0):
        for j in range(closure.size):
            closure.direction[j] = stepper.summed_errors[j] * scatter(j, pattern)
        propagate_errors(stepper.corrector, closure.direction)
        # An error that shifts both alike, as with two levels of one variable, does not count.
        shift = _shift_of(switches, curve, stepper, k, speed)
        if other != SCHEDULED:
            shift -= _shift_of(switches, curve, stepper, other, other_speed)
        if gap <= _ERROR_MARGIN * abs(shift):
            return True
    return False


@routine
def _shift_of(
    switches: StateEventSet, curve: StepCurve, stepper: Integrator, k: int, speed: float
) -> float:
    """Return by how much time the errors in the closure's `correction` move a crossing."""
    column = curve.columns[switches.places[k]]
    if column < 0 or speed == 0:
        return 0.0
    return float(switches.scales[k] * stepper.corrector.system.correction[column] / speed)
