"""The quartic through values at the five nodes of Lobatto's rule. Its x goes from -1 to 1."""

from __future__ import annotations

import math

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import call_kernel, larger, routine
from acausal.runtime.integrators.corrector import propagate_errors
from acausal.runtime.integrators.history import value_of, weigh
from acausal.runtime.integrators.integrator import Integrator, state_at
from acausal.runtime.integrators.pulses import (
    END,
    NUDGE,
    PERTURBED,
    START,
    PulseDetector,
    finds_leap,
    read_arguments,
)
from acausal.runtime.output.recorder import Recorder, record
from acausal.runtime.problem import ROUNDING, TIME, scatter, set_time
from acausal.runtime.status import NEEDS_MEMORY, OK

_INNER = math.sqrt(3 / 7)

NODE_COUNT = 5
NODES = (0.0, (1 - _INNER) / 2, 0.5, (1 + _INNER) / 2, 1.0)
"""As shares of the interval."""


@routine
def average(v0: float, v1: float, v2: float, v3: float, v4: float) -> float:
    """Return the mean over the interval. It is exact for polynomials up to degree 7."""
    return (v0 + v4) / 20 + 49 / 180 * (v1 + v3) + 16 / 45 * v2


@routine
def fit_fourth(v0: float, v1: float, v2: float, v3: float, v4: float) -> float:
    """Return the coefficient of x⁴. With that of x² it adds up to (v0 + v4)/2 - v2."""
    return 0.875 * ((v0 - v2) + (v4 - v2) - 7 / 3 * ((v1 - v2) + (v3 - v2)))


@routine
def fit_third(v0: float, v1: float, v3: float, v4: float) -> float:
    """Return the coefficient of x³. With that of x it adds up to (v4 - v0)/2."""
    return 0.875 * ((v4 - v0) - (v3 - v1) * (1 / _INNER))


@routine
def find_rise_at_turn(
    a1: float, a2: float, a3: float, a4: float, left: float, right: float
) -> float:
    """Return the quartic, less its constant, where it turns between these two x; or else NaN."""
    rises = _rises_at(a1, a2, a3, a4, left)
    if _rises_at(a1, a2, a3, a4, right) == rises:
        return math.nan
    x = right
    for _ in range(24):
        x = 0.5 * (left + right)
        left, right = (x, right) if _rises_at(a1, a2, a3, a4, x) == rises else (left, x)
    return x * (a1 + x * (a2 + x * (a3 + x * a4)))


@routine
def _rises_at(a1: float, a2: float, a3: float, a4: float, x: float) -> bool:
    return a1 + x * (2 * a2 + x * (3 * a3 + x * 4 * a4)) > 0


class VariableReader(Record):
    """A table with a line for each variable on the way, as in `structure.nodal.Reader`."""

    size: int
    values: Floats
    stored_count: int
    stored: Ints  # the lines that come straight from z,
    places: Ints  # and their places there
    kernel: int  # computes the other lines in their order; 0 if there are none
    table: int
    count: int
    followed: Ints  # the lines that are wanted


@routine
def take_readings(readings: VariableReader, clock: Floats, z: Floats) -> None:
    values = readings.values
    for line in range(readings.size if readings.kernel else 0):
        values[line] = 0.0
    for k in range(readings.stored_count):
        values[readings.stored[k]] = z[readings.places[k]]
    if readings.kernel:
        call_kernel(readings.kernel, clock, values, readings.table, values)


SAMPLE_ERROR = 2.5e-4  # of a variable's range: the error of straight lines between the samples

_MIN_PANEL = 1e-12  # of the step
_ONSET_PANEL = 1e-9  # of the run: a variable may begin to move unresolved in a panel this short
_JUMP_PANEL = 1e-6  # of the step; a corner is resolved before that
_MANY_FAILURES = 20  # in a step
_MAX_UNSOLVED = 10
_MAX_ROUNDING = 1e-13  # of terms of size 1
_MIN_RANGE = 1e-30
_NOISE_INTERVAL = 8  # steps


class OutputMonitor(Record):
    reader: VariableReader
    is_solved: int  # more than states are read, so G must hold at each node
    columns: Ints  # of the history, for each of the readings' places
    has_pulses: int  # only then is `pulses` set
    pulses: PulseDetector
    keeps_samples: int  # only then is `samples` set
    samples: Recorder
    tolerance: float  # of a range, for the quartic
    begins: float  # the window, in time
    ends: float
    span: float  # of the run

    is_due: int
    has_begun: int
    reached: float  # the elapsed time up to which this step is done with
    latest_label: float  # of a sample in this step
    length: float  # of the next panel
    has_start: int  # the first node is known from the last panel,
    carried_tries: int  # left, if that panel lay in an earlier step
    failure_count: int  # of panels in this step,
    jump_count: int  # and of those that were very short
    unsolved_count: float  # recent nodes at which G had no solution; trying that is slow
    noise_step: int  # the step for which the noise was last estimated

    # For each variable that is followed.
    nodes: Floats  # five times as long
    base: Floats  # its first value; the integrals are of the difference from this
    lowest: Floats
    highest: Floats
    sums: Floats
    squares: Floats
    estimated_noise: Floats  # what the errors of the solver may do to it,
    seen_noise: Floats  # the jumps that it has made for such reasons,
    noise: Floats  # and the larger of both
    noise_sums: Floats
    duration: float
    saved: Floats  # z


@routine
def survey_point(survey: OutputMonitor, stepper: Integrator, elapsed: float, time: float) -> int:
    """Take in the values at one instant, as after an event."""
    survey.has_start = 0
    status = _read_node(survey, stepper, elapsed, time, 0)
    if status == OK:
        _take_in_start(survey)
    return status


@routine
def survey_panel(survey: OutputMonitor, stepper: Integrator, end: float) -> int:
    """Try one more panel of the last step, up to the elapsed time `end`."""
    start, origin = survey.reached, stepper.origin
    shortest = larger(_MIN_PANEL * stepper.last_h, 64 * ROUNDING * abs(origin + end))
    length = larger(survey.length, shortest)
    length = (end - start) / math.ceil(larger((end - start) / length - 1e-9, 1.0))
    stop = end if start + 1.5 * length > end else start + length
    is_shortest = length <= 2 * shortest
    if survey.has_pulses and not is_shortest and _has_leapt(survey, stepper, start, stop):
        survey.length = 0.5 * length
        return OK
    count_before = survey.samples.count if survey.keeps_samples else 0
    for node in range(survey.has_start, NODE_COUNT):
        elapsed = stop if node == NODE_COUNT - 1 else start + NODES[node] * length
        if _read_node(survey, stepper, elapsed, origin + elapsed, node) != OK:
            _drop_samples(survey, count_before)
            return NEEDS_MEMORY
        if node == 0:
            _take_in_start(survey)
            count_before = survey.samples.count if survey.keeps_samples else 0
    roughness = _measure_roughness(survey, length)
    age = stepper.step_count - survey.noise_step
    if age >= _NOISE_INTERVAL or (age > 0 and roughness > 1.0):
        _estimate_noise(survey, stepper)
        roughness = _measure_roughness(survey, length)
    is_jump = roughness > 1.0 and (is_shortest or length < _JUMP_PANEL * stepper.last_h)
    survey.failure_count += roughness > 1.0
    survey.jump_count += is_jump
    if is_jump or (roughness > 1.0 and survey.failure_count > _MANY_FAILURES):
        _learn_noise(survey, is_jump and survey.jump_count > _MANY_FAILURES)
        roughness = _measure_roughness(survey, length)
    if roughness > 1.0 and not is_shortest:
        _drop_samples(survey, count_before)
        survey.length = length * larger(0.85 / roughness, 0.1)
        # Two steps join only to within their errors, and no shorter panel would hide that.
        survey.has_start = survey.carried_tries != 1
        survey.carried_tries -= survey.carried_tries > 0
        return OK
    _take_in_panel(survey, length)
    growth = min(0.9 / (roughness + 1e-10), 4.0)
    survey.length = larger(growth * length, survey.length if growth > 2.0 else 0.0)
    survey.reached, survey.carried_tries = stop, 2 if stop == end else 0
    if stop == end:
        survey.failure_count = survey.jump_count = 0
        survey.unsolved_count *= 0.995
    return OK


@routine
def _drop_samples(survey: OutputMonitor, count: int) -> None:
    if survey.keeps_samples:
        survey.samples.count = count


@routine
def _move_to(survey: OutputMonitor, stepper: Integrator, elapsed: float, is_solved: bool) -> int:
    problem, readings, history = stepper.corrector.problem, survey.reader, stepper.history
    if survey.is_solved:
        stalls = stepper.stall_count
        status = state_at(stepper, elapsed, is_solved and survey.unsolved_count < _MAX_UNSOLVED)
        survey.unsolved_count += stepper.stall_count - stalls
        if status not in (OK, NEEDS_MEMORY):  # as at a fold, which the run itself has passed
            return state_at(stepper, elapsed, False)
        return status
    weigh(history, history.order, elapsed - stepper.elapsed)
    for k in range(readings.stored_count):
        problem.z[readings.places[k]] = value_of(history, survey.columns[k])
    return OK


@routine
def _read_node(
    survey: OutputMonitor, stepper: Integrator, elapsed: float, time: float, node: int
) -> int:
    problem, readings = stepper.corrector.problem, survey.reader
    set_time(problem, time)
    status = _move_to(survey, stepper, elapsed, True)
    if status != OK:
        return status
    take_readings(readings, problem.clock, problem.z)
    for k in range(readings.count):
        survey.nodes[node * readings.count + k] = readings.values[readings.followed[k]]
    if survey.keeps_samples:
        # Their times must rise. Of samples that the clock cannot tell apart, the last is kept.
        samples, label = survey.samples, min(time, survey.latest_label)
        last = samples.times[samples.count - 1] if samples.count else -math.inf
        if label >= last:
            samples.count -= label == last
            samples.times[samples.count] = label
            record(samples, problem)
    return OK


@routine
def _take_in_start(survey: OutputMonitor) -> None:
    for k in range(survey.reader.count):
        value = survey.nodes[k]
        if not survey.has_begun:
            survey.base[k] = value if math.isfinite(value) else 0.0
            survey.lowest[k], survey.highest[k] = math.inf, -math.inf
        _take_in_value(survey, k, value)
        survey.sums[k] += 0.0 if value == value else math.nan
    survey.has_begun, survey.has_start, survey.carried_tries = 1, 1, 0


@routine
def _take_in_value(survey: OutputMonitor, k: int, value: float) -> None:
    survey.lowest[k] = value if value < survey.lowest[k] else survey.lowest[k]
    survey.highest[k] = value if value > survey.highest[k] else survey.highest[k]


@routine
def _measure_roughness(survey: OutputMonitor, length: float) -> float:
    """Return by what factor the panel is too long for the variable that bends most in it."""
    n, nodes, is_onset = survey.reader.count, survey.nodes, length <= _ONSET_PANEL * survey.span
    of_cubic = 2 * survey.tolerance**0.75
    second = third = fourth = 0.0
    for k in range(n):
        v0, v1, v2 = nodes[k], nodes[n + k], nodes[2 * n + k]
        v3, v4 = nodes[3 * n + k], nodes[4 * n + k]
        a4 = fit_fourth(v0, v1, v2, v3, v4)
        a2, a3, a4 = abs(0.5 * (v0 + v4) - v2 - a4), abs(fit_third(v0, v1, v3, v4)), abs(a4)
        lowest, highest = survey.lowest[k], survey.highest[k]
        if not (a2 + a3 + a4 < math.inf) or (is_onset and lowest == highest):
            continue
        highest = larger(larger(highest, v4), larger(larger(v1, v3), v2))
        lowest = -larger(larger(-lowest, -v4), larger(larger(-v1, -v3), -v2))
        extent, noise = highest - lowest + _MIN_RANGE, 4 * survey.noise[k] + 64 * ROUNDING * abs(v2)
        # The last two terms of its Chebyshev series, and its distance from the lines between nodes.
        fourth = larger(fourth, a4 / 8 / (survey.tolerance * extent + noise))
        third = larger(third, a3 / 4 / (of_cubic * extent + noise))
        bulge = 0.054 * (2 * a2 + 2.5 * a3 + 3.5 * a4)
        second = larger(second, bulge / (SAMPLE_ERROR * extent + noise))
    second *= survey.keeps_samples
    return larger(math.sqrt(larger(second, math.sqrt(fourth))), third ** (1 / 3))


@routine
def _take_in_panel(survey: OutputMonitor, length: float) -> None:
    n, nodes = survey.reader.count, survey.nodes
    survey.duration += length
    for k in range(n):
        v0, v1, v2 = nodes[k], nodes[n + k], nodes[2 * n + k]
        v3, v4, base = nodes[3 * n + k], nodes[4 * n + k], survey.base[k]
        d0, d1, d2, d3, d4 = v0 - base, v1 - base, v2 - base, v3 - base, v4 - base
        survey.sums[k] += length * average(d0, d1, d2, d3, d4)
        survey.squares[k] += length * average(d0 * d0, d1 * d1, d2 * d2, d3 * d3, d4 * d4)
        survey.noise_sums[k] += length * survey.noise[k]
        for value in (v1, v2, v3, v4):
            _take_in_value(survey, k, value)
        a3, a4 = fit_third(v0, v1, v3, v4), fit_fourth(v0, v1, v2, v3, v4)
        a1, a2 = 0.5 * (v4 - v0) - a3, 0.5 * (v0 + v4) - v2 - a4
        bend = abs(a2) + abs(a3) + abs(a4)
        may_exceed = (
            v2 + abs(a1) + bend > survey.highest[k] or v2 - abs(a1) - bend < survey.lowest[k]
        )
        # A quartic through a jump, or through noise, overshoots.
        is_smooth = abs(a4) < 16 * survey.tolerance * (survey.highest[k] - survey.lowest[k])
        if is_smooth and may_exceed and abs(a1) < 4 * bend:
            for left in (-1.0, -0.5, 0.0, 0.5):
                _take_in_value(survey, k, v2 + find_rise_at_turn(a1, a2, a3, a4, left, left + 0.5))
        nodes[k] = v4


@routine
def _read_perturbed(survey: OutputMonitor, stepper: Integrator) -> None:
    """Take the readings as they would be with the errors of the last step, and of rounding."""
    corrector, readings = stepper.corrector, survey.reader
    problem, closure, time = corrector.problem, corrector.system, corrector.problem.clock[TIME]
    errors, pattern = closure.direction, stepper.step_count
    for k in range(readings.stored_count):
        survey.saved[k] = problem.z[readings.places[k]]
    if survey.is_solved:
        for j in range(closure.size):
            errors[j] = _estimate_error(stepper, j) * scatter(j, pattern)
        propagate_errors(corrector, errors)
        for j in range(closure.size):
            change = closure.correction[j] if abs(closure.correction[j]) < math.inf else 0.0
            rounding = 0.1 * corrector.rounding[j] * scatter(j, pattern + 1)
            problem.z[closure.derivatives[j]] += closure.alpha * (change - errors[j])
            problem.z[closure.derivatives[j]] += corrector.rounding_alpha * rounding
            problem.z[closure.unknowns[j]] += change + rounding
    for k in range(readings.stored_count):
        error = 16 * ROUNDING * survey.saved[k]
        error += 0.0 if survey.is_solved else _estimate_error(stepper, survey.columns[k])
        problem.z[readings.places[k]] += error * scatter(k, pattern + 2)
    set_time(problem, time - 8 * ROUNDING * abs(time))
    take_readings(readings, problem.clock, problem.z)
    set_time(problem, time)


@routine
def _estimate_error(stepper: Integrator, j: int) -> float:
    """An unknown that has not moved yet has no error, whatever its tolerance."""
    swing = stepper.highest[j] - stepper.lowest[j]
    return float(stepper.local_errors[j] + min(0.1 * stepper.corrector.atol[j], swing))


@routine
def _estimate_noise(survey: OutputMonitor, stepper: Integrator) -> None:
    """Estimate what the solver's errors do to each variable. z must be at the last node."""
    readings, n = survey.reader, survey.reader.count
    _read_perturbed(survey, stepper)
    for k in range(n):
        change = abs(readings.values[readings.followed[k]] - survey.nodes[4 * n + k])
        estimate = larger(2 * change if change < math.inf else 0.0, 0.5 * survey.estimated_noise[k])
        survey.estimated_noise[k], survey.seen_noise[k] = estimate, 0.9 * survey.seen_noise[k]
        survey.noise[k] = larger(estimate, survey.seen_noise[k])
    survey.noise_step = stepper.step_count


@routine
def _learn_noise(survey: OutputMonitor, is_frequent: bool) -> None:
    """Take small jumps for noise, in a panel that stays rough however short it is.

    The estimate misses some, such as the rounding inside a term. If the step has frequent jumps,
    larger ones count.
    """
    n, nodes = survey.reader.count, survey.nodes
    for k in range(n):
        jump, first, rise = 0.0, nodes[k], nodes[4 * n + k] - nodes[k]
        for node in range(1, NODE_COUNT - 1):
            jump = larger(jump, abs(nodes[node * n + k] - first - NODES[node] * rise))
        estimate = survey.estimated_noise[k] + 16 * ROUNDING * abs(nodes[k])
        if jump <= (1e6 * estimate + _MAX_ROUNDING if is_frequent else 100 * estimate):
            survey.seen_noise[k] = larger(survey.seen_noise[k], 4 * jump)
            survey.noise[k] = larger(survey.noise[k], 4 * jump)


@routine
def _has_leapt(survey: OutputMonitor, stepper: Integrator, start: float, stop: float) -> bool:
    """Return whether a pulse of an eliminated variable may lie between the nodes of a panel."""
    problem, readings, nudge = stepper.corrector.problem, survey.reader, NUDGE * (stop - start)
    for elapsed, reading in (
        (start + nudge, START + 1),
        (start, START),
        (stop - nudge, END + 1),
        (stop, END),
    ):
        set_time(problem, stepper.origin + elapsed)
        _move_to(survey, stepper, elapsed, False)
        take_readings(readings, problem.clock, problem.z)
        read_arguments(survey.pulses, problem.clock, readings.values, reading)
    if not finds_leap(survey.pulses, False):
        return False
    _read_perturbed(survey, stepper)
    read_arguments(survey.pulses, problem.clock, readings.values, PERTURBED)
    return finds_leap(survey.pulses, True)
