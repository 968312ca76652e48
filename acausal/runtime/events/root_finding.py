"""Finds the first state event in a step, and the others that coincide with it. Detects chattering.

Two events coincide if the errors of the solution could explain the time between them. Otherwise
`when(a | b)` would fire once or twice by luck.
"""

from acausal.core.knowns import FLOOR, PIECE, TIME
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.events.logic import compute_mode
from acausal.runtime.events.state_events import (
    RESOLUTION,
    StateEventSet,
    compute_event_tolerance,
    compute_indicator,
    compute_min_hysteresis,
    compute_min_indicator,
    compute_uncertainty,
    get_mode,
    get_threshold,
    get_value,
)
from acausal.runtime.integrators import curves
from acausal.runtime.integrators.curves import NEVER, StepCurve
from acausal.runtime.integrators.error_floors import propagate_errors
from acausal.runtime.integrators.integrator import (
    compute_tiny_step,
    get_time,
    solve_at_event,
)
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.problem import (
    IN_JACOBIAN,
    REACHES_EQUATIONS,
    ROUNDING,
    scatter,
    set_discrete,
    set_time,
)
from acausal.runtime.status import CHATTER, OK, ZENO

# The causes of a state event: the value has crossed its threshold, a reset has turned it round at
# the threshold, or it has ended a step exactly there.
CROSSED, REBOUNDED, ARRIVED = range(3)
NO_STATE_EVENT = -1

_NEWTON_STEPS, _MAX_REFINEMENTS = 6, 70
_MAX_OVERTAKEN = 3
_BRIEF = 1e-6  # of the run's age
_MAX_STALLS, _MAX_TOGGLES, _MAX_TINY_BOUNCES = 8, 5_000, 3

_SAME_PLACE = 64.0  # hystereses; events are located a little late, and assignments inherit that
_ERROR_MARGIN = 10.0  # the errors are estimates, and a pattern of signs shows only a part of them
_PATTERNS = 3
_MIN_DRIFT, _MAX_DRIFT = 1e-5, 1e-3  # of the range of a value, and of the run's age


class ZeroCrossing(Record):
    state_events: StateEventSet
    curve: StepCurve
    index: int  # of the event that was found, or `NO_STATE_EVENT`
    side: int
    cause: int
    u: float
    target: float  # the value of the indicator to aim at, just below zero
    deep: float  # a u at which the indicator is surely below that


@routine
def find_crossing(found: ZeroCrossing, start: float, end: float) -> None:
    """Find the first event between these elapsed times, on the polynomials of the last step."""
    events, integrator = found.state_events, found.curve.integrator
    found.index, found.u = NO_STATE_EVENT, curves.to_u(integrator, end)
    first = curves.to_u(integrator, start)
    for k in range(events.count):
        column = found.curve.columns[events.places[k]]
        if column >= 0:
            events.noise[k] = 0.1 * abs(events.scales[k]) * integrator.corrector.noise[column]
        for side in range(-1, 2, 2):
            threshold = get_threshold(events, k, side)
            if abs(threshold) < 1e300:
                _search_indicator(found, k, side, threshold, first)


@routine
def _load_indicator(found: ZeroCrossing, k: int, side: int, at: float) -> None:
    """Make the curve that of an indicator whose threshold is `at`."""
    events = found.state_events
    scale, offset = -side * events.scales[k], side * (at - events.offsets[k])
    curves.load_curve(found.curve, events.places[k], scale, offset)


@routine
def _search_indicator(
    found: ZeroCrossing, k: int, side: int, threshold: float, first: float
) -> None:
    """Search one indicator from u = `first` on. Note its event if that is the earliest so far."""
    events, curve = found.state_events, found.curve
    _load_indicator(found, k, side, threshold)
    last, initial = curve.terms[0], curves.value_at(curve, first)
    if events.is_rebounding[k] and initial < _compute_near_zone(events, k):
        if curves.slope_at(curve, first) < 0:
            found.index, found.side, found.cause, found.u = k, side, REBOUNDED, first
            return
        events.is_rebounding[k] = 0
    events.max_indicator[k] = larger(events.max_indicator[k], abs(last))
    least = compute_min_hysteresis(events, k, threshold)
    hysteresis, curve.peak = larger(least, events.hysteresis[k]), last
    # After an event within the step, or on its way back, the curve may begin just below zero.
    is_excused = initial < 0 and (first > -1.0 or curves.slope_at(curve, first) > 0)
    is_excused = is_excused and -initial < 100 * _compute_near_zone(events, k)
    level = initial - hysteresis if is_excused else -hysteresis
    is_above = curves.compute_lower_bound(curve) >= level
    deep = NEVER if is_above else curves.find_first_below(curve, level, first, found.u)
    if events.entered_from[k] != -side or events.kinds[k] < FLOOR:
        events.peak[k] = larger(events.peak[k], curve.peak)
    if _has_left_threshold(found, k, least):
        events.stalls[k] = events.toggles[k] = 0
        events.hysteresis[k] *= initial < 0  # until it is back, another event must not flip it
    if deep != NEVER:
        was_above, before = curve.positive != NEVER, min(curve.positive, curve.above)
        u = curves.find_root(curve, -least / 8 if was_above else level, before, deep)
        if u < found.u or found.index < 0:
            found.index, found.side, found.cause, found.u = k, side, CROSSED, u
            found.target = -least / 8 if was_above or initial < -hysteresis else -hysteresis
            found.deep = min(larger(deep, u + 1e-3), 0.0)
    elif found.index < 0 and found.u == 0 and _has_arrived(found, k, side):
        found.index, found.side, found.cause, found.u = k, side, ARRIVED, 0.0


@routine
def _compute_near_zone(events: StateEventSet, k: int) -> float:
    """Return the indicator below which a value is still taken to be at its threshold."""
    least = compute_min_hysteresis(events, k, get_value(events, k))
    return compute_event_tolerance(events, k) + 4 * larger(least, events.hysteresis[k])


@routine
def _has_left_threshold(found: ZeroCrossing, k: int, least: float) -> bool:
    """Judge the time since the last change. A brief excursion may be magnified noise."""
    events, now = found.state_events, get_time(found.curve.integrator)
    is_brief = now - events.toggled_at[k] < _BRIEF * (now - events.logic.start)
    return _is_peak_resolved(events, k, least) and not is_brief


@routine
def _is_peak_resolved(events: StateEventSet, k: int, least: float) -> bool:
    """Return whether the indicator has risen above the errors. A bounce must only pass rounding."""
    if events.has_rebounded[k]:
        return bool(events.peak[k] > 100 * least)
    hysteresis = larger(least, events.hysteresis[k])
    return bool(events.peak[k] > larger(4 * hysteresis, compute_uncertainty(events, k)))


@routine
def _has_arrived(found: ZeroCrossing, k: int, side: int) -> bool:
    """Return whether the step ends on a threshold that counts as passed, as 1 does for `x >= 1`."""
    events, terms, integrator = found.state_events, found.curve.terms, found.curve.integrator
    kind, mode = events.kinds[k], get_mode(events, k)
    is_within_mode = side < 0 if kind in (FLOOR, PIECE) else compute_mode(kind, 0.0) == mode
    if is_within_mode or events.hysteresis[k] > 0:
        return False
    rounding = 1e3 * ROUNDING * abs(get_time(integrator)) / integrator.last_h  # of u
    return bool(terms[0] == 0 or abs(terms[0]) <= -terms[1] * min(rounding, 1e-6))


@routine
def refine_crossing(found: ZeroCrossing, start: float) -> int:
    """Move the crossing from the root of the polynomial to that of the solution of G.

    If the solution does not cross, `index` becomes `NO_STATE_EVENT` and `u` lies past the place. If
    another event has crossed by then, that one is refined instead.
    """
    status = _refine_root(found, start)
    for _ in range(_MAX_OVERTAKEN):
        is_located = status == OK and found.index >= 0 and found.cause == CROSSED
        if not (is_located and _find_earlier_crossing(found)):
            break
        status = _refine_root(found, start)
    return status


@routine
def _find_earlier_crossing(found: ZeroCrossing) -> bool:
    events, own, earliest = found.state_events, found.index, 0.0
    for k in range(events.count):
        for side in range(-1, 2, 2):
            indicator = compute_indicator(events, k, side)
            if indicator < 0 and k != own:
                threshold = get_threshold(events, k, side)
                _load_indicator(found, k, side, threshold)
                least = compute_min_hysteresis(events, k, threshold)
                slope = curves.slope_at(found.curve, found.u)
                has_crossed = indicator < -larger(least, events.hysteresis[k]) and slope < 0
                if has_crossed and indicator / slope > earliest:
                    found.index, found.side, found.target = k, side, -least / 8
                    found.deep, earliest = found.u, indicator / slope
    return found.index != own


@routine
def _refine_root(found: ZeroCrossing, start: float) -> int:
    """Use Newton's method with the slope of the polynomial, and then bisection."""
    events, integrator = found.state_events, found.curve.integrator
    k, side = found.index, found.side
    before, past = curves.to_u(integrator, start), NEVER
    _load_indicator(found, k, side, get_threshold(events, k, side))
    if found.cause != CROSSED:
        return OK
    for iteration in range(_MAX_REFINEMENTS):
        time = integrator.origin + curves.to_elapsed(integrator, found.u)
        set_time(events.problem, time)
        status = solve_at_event(integrator, curves.to_elapsed(integrator, found.u))
        excess = compute_indicator(events, k, side) - found.target
        if status != OK or abs(excess) < -0.9 * found.target:
            return status
        if excess > 0 and found.u >= found.deep:
            found.index = k if found.u == 0 else NO_STATE_EVENT
            return OK
        before, past = (found.u, past) if excess > 0 else (before, found.u)
        min_shift = 2 * ROUNDING * (abs(time) / integrator.last_h + 1.0)
        shift = -excess / curves.slope_at(found.curve, found.u)
        if excess <= 0 and (abs(shift) <= min_shift or past - before <= min_shift):
            return OK
        found.u += larger(shift, min_shift) if excess > 0 else shift
        if iteration >= _NEWTON_STEPS or not before < found.u < min(past, found.deep):
            found.u = found.deep if past == NEVER else 0.5 * (before + past)
            found.u = past if past - before <= min_shift else found.u
    return OK


@routine
def apply_crossings(found: ZeroCrossing) -> int:
    """Change the mode of the event found, if any, and of all that coincide. z is at the event."""
    events = found.state_events
    status = _check_chatter(found) if found.index >= 0 else OK
    has_rebounded = found.cause == REBOUNDED
    for k in range(events.count):
        position = events.positions[k]
        may_join = k != found.index and not (events.logic.is_deferred[position] or has_rebounded)
        for side in range(-1, 2, 2):
            is_found = k == found.index and side == found.side
            if not (is_found or (may_join and can_join(found, k, side))):
                continue
            indicator = compute_indicator(events, k, side)
            if has_rebounded:  # it is still just past its threshold
                events.hysteresis[k] = larger(events.hysteresis[k], 1.5 * indicator)
            elif is_found:
                lag = abs(indicator / _compute_speed(found, k))
                events.lag[k] += lag if lag < found.curve.integrator.last_h else 0.0
            elif indicator >= 0:  # it has not quite reached its threshold
                events.hysteresis[k] = larger(events.hysteresis[k], 1.5 * indicator + 1e-300)
            set_discrete(events.problem, position, get_mode(events, k) + side)
            events.flips[k], events.is_rebounding[k] = 1, found.cause == CROSSED
            events.has_rebounded[k], events.entered_from[k] = has_rebounded, -side
            events.peak[k], events.first_indicator[k] = 0.0, -1.0
            break
    return status


@routine
def _check_chatter(found: ZeroCrossing) -> int:
    """Widen the hysteresis of an event that has hardly left its threshold, up to four tolerances.

    That ends the toggling which noise causes. Further toggling is reported as chattering.
    """
    events, problem, k = found.state_events, found.state_events.problem, found.index
    least = compute_min_hysteresis(events, k, get_value(events, k))
    hysteresis, events.culprit = larger(least, events.hysteresis[k]), k
    if found.cause != CROSSED or _has_left_threshold(found, k, least):
        return OK
    if events.has_rebounded[k]:
        events.stalls[k] += 1
        return ZENO if events.stalls[k] >= _MAX_TINY_BOUNCES else OK
    if not _is_peak_resolved(events, k, least):
        events.toggled_at[k] = problem.knowns[TIME]
    widest = 4 * compute_event_tolerance(events, k)
    is_driven_back = events.peak[k] <= events.first_indicator[k] + 0.5 * hysteresis
    events.stalls[k] = events.stalls[k] + 1 if is_driven_back and hysteresis >= 0.9 * widest else 0
    events.toggles[k] += 1
    if events.toggles[k] > 2:
        typical = abs(events.scales[k]) * problem.magnitude[events.places[k]]
        events.hysteresis[k] = min(larger(4 * hysteresis, RESOLUTION * typical), widest)
    return CHATTER if events.stalls[k] >= _MAX_STALLS or events.toggles[k] >= _MAX_TOGGLES else OK


@routine
def note_end_of_event(found: ZeroCrossing, has_reset: bool) -> None:
    """Note the indicators after an event, and the thresholds down to which decays are tracked."""
    events, tols = found.state_events, found.curve.integrator.tolerances
    for k in range(events.count):
        if tols.tracks_decay:
            lowest, place = tols.decay.min_threshold, events.places[k]
            for side in (-1, 1):
                threshold = get_threshold(events, k, side)
                level = abs((threshold - events.offsets[k]) / events.scales[k])
                lowest[place] = level if 0 < level < lowest[place] else lowest[place]
        if events.first_indicator[k] < 0:
            indicator = compute_min_indicator(events, k)
            events.first_indicator[k] = larger(indicator, 0.0)
            is_near = indicator < _compute_near_zone(events, k)
            events.is_rebounding[k] &= has_reset and is_near


@routine
def _compute_speed(found: ZeroCrossing, k: int) -> float:
    """Return the time derivative of the value that event `k` compares."""
    events = found.state_events
    curves.load_curve(found.curve, events.places[k], events.scales[k], 0.0)
    return curves.slope_at(found.curve, found.u) / found.curve.integrator.last_h


@routine
def can_join(found: ZeroCrossing, k: int, side: int) -> bool:
    """Return whether event `k` crosses to this side at the time of the event that is due."""
    indicator = compute_indicator(found.state_events, k, side)
    if indicator > _MAX_DRIFT * found.state_events.max_indicator[k]:
        return False
    if indicator == 0 and found.index < 0:
        return False  # exactly on the threshold at a time event, the comparison itself decides
    speed = _compute_speed(found, k)
    if side * speed <= 0 or indicator < 0:
        return side * speed > 0
    return _coincides(found, k, speed, indicator, found.index)


@routine
def can_join_time_event(found: ZeroCrossing, gap: float) -> bool:
    """Return whether the crossing that was found coincides with a time event `gap` later."""
    speed = _compute_speed(found, found.index)
    if found.cause != CROSSED or speed == 0:
        return False
    return _coincides(found, found.index, speed, abs(speed) * gap, NO_STATE_EVENT)


@routine
def _coincides(found: ZeroCrossing, k: int, speed: float, distance: float, other: int) -> bool:
    """Return whether event `k`, at this distance from its threshold, coincides with `other`."""
    events, integrator = found.state_events, found.curve.integrator
    problem, corrector, system = events.problem, integrator.corrector, integrator.corrector.system
    effects = problem.effects[events.positions[k]]
    if effects & IN_JACOBIAN:  # an ideal diode that opens at a tiny current makes a large voltage
        return False
    # Friction and stops decide their modes by thresholds that lie closer than the errors of a step.
    may_use_errors = not (problem.has_modes and effects & REACHES_EQUATIONS != 0)
    # The errors of all steps so far are taken to add up to at most this share of the range.
    drift = min(larger(_ERROR_MARGIN * problem.rtol[events.places[k]], _MIN_DRIFT), _MAX_DRIFT)
    uncertainty, gap = compute_uncertainty(events, k), distance / abs(speed)
    if distance > uncertainty:
        is_near = may_use_errors and distance <= drift * events.max_indicator[k]
        # The early errors of a decay have died away with it, so the gap in time is limited too.
        is_soon = gap <= drift * (get_time(integrator) - integrator.start)
        # A tiny step holds a jump, as where a logarithm gets a value, so its speeds mean nothing.
        if not (is_near and is_soon and integrator.last_h > 10 * compute_tiny_step(integrator)):
            return False
    least = compute_min_hysteresis(events, k, get_value(events, k))
    # A variable that is reset at each of its events loses the time by which they are late.
    lag = events.lag[k] + (events.lag[other] if other != NO_STATE_EVENT else 0.0)
    if gap <= _SAME_PLACE * (least / abs(speed)) or (gap <= 2 * lag and may_use_errors):
        return True
    other_speed = _compute_speed(found, other) if other != NO_STATE_EVENT else 0.0
    if not (corrector.has_factors and may_use_errors):
        return False
    for pattern in range(_PATTERNS):
        for j in range(system.size):
            system.direction[j] = integrator.summed_errors[j] * scatter(j, pattern)
        propagate_errors(corrector, system.direction)
        # An error that shifts both alike, as with two thresholds of one variable, does not count.
        shift = _compute_shift(found, system, k, speed)
        if gap <= _ERROR_MARGIN * abs(shift - _compute_shift(found, system, other, other_speed)):
            return True
    return False


@routine
def _compute_shift(found: ZeroCrossing, system: SquareSystem, k: int, speed: float) -> float:
    """Return the time by which the errors in `system.correction` move the crossing of event `k`."""
    column = found.curve.columns[found.state_events.places[k]] if speed != 0 else -1
    if column < 0:
        return 0.0
    return float(found.state_events.scales[k] * system.correction[column] / speed)
