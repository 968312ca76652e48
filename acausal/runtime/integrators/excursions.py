"""Tracks how far the variables have moved, and forecasts how far they will move.

The *excursion* of a variable is its largest distance so far from its first value. Tolerances follow
it, but it understates the size of a variable that has only begun to move, which would cost many
steps. So coupled variables of one unit form a *group*, with the largest of their excursions. A
group is *young* while that grows like a power of its age, and it is then extrapolated.
"""

import math

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine

MAX_FORECAST = 200.0  # times the excursion
_GRACE_REVIEWS = 3  # until the power of a young group can be measured


class Excursions(Record):
    groups: Ints  # per place in z
    units: Ints
    first: Floats
    distance: Floats  # the excursion
    doubled_distance: Floats  # the excursion when it last doubled
    doubled_at: Floats
    unit_peaks: Floats  # per unit: the largest value

    group_count: int
    has_resting: int  # some group has neither moved yet, nor a time derivative
    valid_until: float  # the time at which the forecasts must be renewed
    group_distance: Floats  # per group
    predicted: Floats  # the excursion after the first step from a restart
    forecast: Floats  # of a young group's excursion, or else 0; infinite while the group rests
    probed: Floats  # the excursion that a trial step has shown for the time `probed_until`
    probed_until: Floats
    started_at: Floats  # the time at which the group began to move
    review_count: Ints
    is_mature: Ints
    last_distance: Floats  # at the last review
    last_time: Floats
    power: Floats

    def __init__(self, groups: Ints, units: Ints, group_count: int) -> None:
        super().__init__()
        self.groups, self.units, self.group_count = groups, units, group_count
        self.allocate(len(groups), "first", "distance", "doubled_distance", "doubled_at")
        self.allocate(len(units), "unit_peaks")
        forecasts = "group_distance", "predicted", "forecast", "probed", "probed_until", "power"
        past = "started_at", "review_count", "is_mature", "last_distance", "last_time"
        self.allocate(group_count, *forecasts, *past)


@routine
def track_excursion(moved: Excursions, place: int, low: float, high: float, time: float) -> None:
    """Update the excursion of a place and of its group from its extremes so far."""
    first, group, unit = moved.first[place], moved.groups[place], moved.units[place]
    distance = larger(moved.distance[place], larger(high - first, first - low))
    if distance > 2 * moved.doubled_distance[place]:
        moved.doubled_distance[place], moved.doubled_at[place] = distance, time
    moved.distance[place] = distance
    moved.group_distance[group] = larger(moved.group_distance[group], distance)
    moved.unit_peaks[unit] = larger(moved.unit_peaks[unit], abs(first) + distance)


@routine
def forecast_excursion(moved: Excursions, group: int, time: float, h: float, span: float) -> None:
    """Extrapolate the excursion of a group that is young, or that has not moved yet."""
    distance, last_distance = moved.group_distance[group], moved.last_distance[group]
    if distance == 0:
        moved.started_at[group] = time
    age, last_age = time - moved.started_at[group], moved.last_time[group] - moved.started_at[group]
    if moved.probed[group] > 0 and time < moved.probed_until[group]:
        moved.forecast[group] = MAX_FORECAST * larger(moved.probed[group], distance)
        moved.valid_until = min(moved.valid_until, moved.probed_until[group])
        moved.last_distance[group], moved.last_time[group] = distance, time
        return
    if distance == 0 and moved.predicted[group] == 0:
        moved.forecast[group], moved.probed[group], moved.has_resting = math.inf, 0.0, 1
        return
    moved.valid_until = min(moved.valid_until, time + age + h)  # when its age has doubled
    if distance == 0:
        moved.forecast[group] = min(span / h, MAX_FORECAST) * moved.predicted[group]
        return
    growth = MAX_FORECAST
    if last_distance > 0 and age <= last_age:
        return
    if last_distance > 0 and moved.review_count[group] >= _GRACE_REVIEWS:
        power = math.log(distance / last_distance) / math.log(age / last_age)
        is_steady = power >= larger(0.9, 0.95 * moved.power[group])
        growth = min((span / age) ** power, growth) if is_steady else 1.0
        moved.power[group] = power
        if not 0.5 < power < 8:
            moved.is_mature[group], moved.forecast[group] = 1, 0.0
            return
    moved.forecast[group] = growth * distance
    moved.last_distance[group], moved.last_time[group] = distance, time
    moved.review_count[group] += 1


@routine
def probe_group(moved: Excursions, group: int, distance: float, t: float, is_trial: bool) -> bool:
    """Note an excursion that a group will have at time `t`. Return whether it was at rest."""
    was_resting = bool(moved.forecast[group] == math.inf)
    if is_trial or was_resting:
        earlier = moved.probed[group] if moved.probed_until[group] <= t else 0.0
        moved.probed[group], moved.probed_until[group] = larger(earlier, distance), t
    return was_resting
