"""Follows variables through each step, for their extremes, their integrals and the output times.

A step is cut into *panels*. In each, the variables are read at the five nodes of Lobatto's rule,
and the panel is shortened until a quartic through them describes every variable. That matters for
variables without error control: eliminated ones, and all in a model without states. The monitor
never changes the steps.
"""

import math

from acausal.core.arrays import Floats, Ints
from acausal.core.knowns import TIME
from acausal.native.records import Kernel, Record
from acausal.native.routines import call_kernel, larger, routine
from acausal.runtime.integrators import pulses
from acausal.runtime.integrators.error_floors import propagate_errors
from acausal.runtime.integrators.history import compute_weights, interpolate_column
from acausal.runtime.integrators.integrator import DaeIntegrator, compute_solution, interpolate_at
from acausal.runtime.integrators.pulses import END, NUDGE, PERTURBED, START, PulseDetector
from acausal.runtime.output.recorder import Recorder, record_point
from acausal.runtime.polynomials import evaluate_polynomial, evaluate_slope, find_turn
from acausal.runtime.problem import ROUNDING, scatter, set_time
from acausal.runtime.status import NEEDS_MEMORY, OK
from acausal.sparse.vectors import clear

_INNER = math.sqrt(3 / 7)
NODE_COUNT = 5
_NODES = (0.0, (1 - _INNER) / 2, 0.5, (1 + _INNER) / 2, 1.0)  # as shares of a panel
SAMPLE_ERROR = 2.5e-4  # of a variable's range: the error of straight lines between the samples

_MIN_PANEL = 1e-12  # of the step
_ONSET_PANEL = 1e-9  # of the run; in so short a panel, a variable may begin to move unresolved
_JUMP_PANEL = 1e-6  # of the step; a corner is resolved by a longer panel
_MANY_FAILURES = 20  # in a step
_MAX_UNSOLVED = 10
_MAX_ROUNDING = 1e-13  # of terms of size 1
_MIN_RANGE = 1e-30
_NOISE_INTERVAL = 8  # steps


class VariableReader(Record):
    """Computes variables from a point of the run, including those that the compiler eliminated."""

    size: int
    values: Floats  # of the wanted variables, and of all that they are computed from
    stored_count: int
    stored: Ints  # the values that come straight from z
    places: Ints  # their places there
    has_kernel: int
    kernel: Kernel  # computes the other values in order
    count: int
    followed: Ints  # the values that are wanted


class OutputMonitor(Record):
    reader: VariableReader
    is_solved: int  # more than states is read, so G must hold at each node
    columns: Ints  # in the history, of each of the reader's places
    has_pulses: int
    pulses: PulseDetector
    keeps_samples: int
    samples: Recorder
    tolerance: float  # of the quartic, as a share of a variable's range
    begins: float  # the window of time that is monitored
    ends: float
    span: float  # of the run

    is_due: int
    has_begun: int
    reached: float  # the elapsed time up to which this step has been processed
    latest_label: float  # the latest time that a sample in this step may be given
    length: float  # of the next panel
    has_start: int  # the first node is known from the last panel
    carried_tries: int  # the tries left with that node, if it comes from an earlier step
    failure_count: int  # of panels in this step
    jump_count: int  # of those of them that were very short
    unsolved_count: float  # recent nodes at which G had no solution, which is slow to find out
    noise_step: int  # the step for which the noise was last estimated
    duration: float
    saved: Floats  # the reader's places in z

    nodes: Floats  # per node and variable
    quartic: Floats  # its terms, for one variable
    base: Floats  # per variable: its first value; the integrals are of the difference from that
    lowest: Floats
    highest: Floats
    sums: Floats
    squares: Floats
    estimated_noise: Floats  # the effect that the errors of the solver may have on it
    seen_noise: Floats  # the jumps that it has made for such reasons
    noise: Floats  # the larger of both
    noise_sums: Floats


@routine
def read_variables(reader: VariableReader, knowns: Floats, z: Floats) -> None:
    values = reader.values
    if reader.has_kernel:
        clear(values, reader.size)
    for k in range(reader.stored_count):
        values[reader.stored[k]] = z[reader.places[k]]
    if reader.has_kernel:
        call_kernel(reader.kernel.function, knowns, values, reader.kernel.table, values)


@routine
def monitor_point(
    monitor: OutputMonitor, integrator: DaeIntegrator, elapsed: float, t: float
) -> int:
    """Add the values at a single time, as after an event."""
    monitor.has_start = 0
    status = _read_node(monitor, integrator, elapsed, t, 0)
    if status != OK:
        return status
    for k in range(monitor.reader.count):
        value = monitor.nodes[k]
        if not monitor.has_begun:
            monitor.base[k] = value if math.isfinite(value) else 0.0
            monitor.lowest[k], monitor.highest[k] = math.inf, -math.inf
        _update_extremes(monitor, k, value)
        monitor.sums[k] += 0.0 if value == value else math.nan
    monitor.has_begun, monitor.has_start, monitor.carried_tries = 1, 1, 0
    return OK


@routine
def monitor_panel(monitor: OutputMonitor, integrator: DaeIntegrator, end: float) -> int:
    """Try one more panel of the last step, up to the elapsed time `end`."""
    start, origin, samples = monitor.reached, integrator.origin, monitor.samples
    shortest = larger(_MIN_PANEL * integrator.last_h, 64 * ROUNDING * abs(origin + end))
    length = larger(monitor.length, shortest)
    length = (end - start) / math.ceil(larger((end - start) / length - 1e-9, 1.0))
    stop = end if start + 1.5 * length > end else start + length
    is_shortest = length <= 2 * shortest
    if monitor.has_pulses and not is_shortest and _may_hide_pulse(monitor, integrator, start, stop):
        monitor.length = 0.5 * length
        return OK
    if not monitor.has_start and monitor_point(monitor, integrator, start, origin + start) != OK:
        return NEEDS_MEMORY
    count_before = samples.count if monitor.keeps_samples else 0
    for node in range(1, NODE_COUNT):
        elapsed = stop if node == NODE_COUNT - 1 else start + _NODES[node] * length
        if _read_node(monitor, integrator, elapsed, origin + elapsed, node) != OK:
            if monitor.keeps_samples:
                samples.count = count_before
            return NEEDS_MEMORY
    roughness = _measure_roughness(monitor, length)
    age = integrator.step_count - monitor.noise_step
    if age >= _NOISE_INTERVAL or (age > 0 and roughness > 1.0):
        _estimate_noise(monitor, integrator)
        roughness = _measure_roughness(monitor, length)
    is_jump = roughness > 1.0 and (is_shortest or length < _JUMP_PANEL * integrator.last_h)
    monitor.failure_count += roughness > 1.0
    monitor.jump_count += is_jump
    if is_jump or (roughness > 1.0 and monitor.failure_count > _MANY_FAILURES):
        _learn_noise(monitor, is_jump and monitor.jump_count > _MANY_FAILURES)
        roughness = _measure_roughness(monitor, length)
    if roughness > 1.0 and not is_shortest:
        if monitor.keeps_samples:
            samples.count = count_before
        monitor.length = length * larger(0.85 / roughness, 0.1)
        # Two steps join only to within their errors, and no shorter panel would hide that.
        monitor.has_start = monitor.carried_tries != 1
        monitor.carried_tries -= monitor.carried_tries > 0
        return OK
    _add_panel(monitor, length)
    growth = min(0.9 / (roughness + 1e-10), 4.0)
    monitor.length = larger(growth * length, monitor.length if growth > 2.0 else 0.0)
    monitor.reached, monitor.carried_tries = stop, 2 if stop == end else 0
    if stop == end:
        monitor.failure_count = monitor.jump_count = 0
        monitor.unsolved_count *= 0.995
    return OK


@routine
def _move_to(
    monitor: OutputMonitor, integrator: DaeIntegrator, elapsed: float, solves: bool
) -> int:
    """Write into z the places that the reader needs, at an elapsed time."""
    problem, reader, history = integrator.corrector.problem, monitor.reader, integrator.history
    if monitor.is_solved:
        stalls, solves = integrator.stall_count, solves and monitor.unsolved_count < _MAX_UNSOLVED
        status = compute_solution(integrator, elapsed, solves)
        monitor.unsolved_count += integrator.stall_count - stalls
        # G may have no solution at a fold that the run itself has passed.
        return status if status in (OK, NEEDS_MEMORY) else interpolate_at(integrator, elapsed)
    compute_weights(history, history.order, elapsed - integrator.elapsed)
    for k in range(reader.stored_count):
        problem.z[reader.places[k]] = interpolate_column(history, monitor.columns[k])
    return OK


@routine
def _read_node(
    monitor: OutputMonitor, integrator: DaeIntegrator, elapsed: float, time: float, node: int
) -> int:
    problem, reader = integrator.corrector.problem, monitor.reader
    set_time(problem, time)
    status = _move_to(monitor, integrator, elapsed, True)
    if status != OK:
        return status
    read_variables(reader, problem.knowns, problem.z)
    for k in range(reader.count):
        monitor.nodes[node * reader.count + k] = reader.values[reader.followed[k]]
    if monitor.keeps_samples:
        # Their times must rise. Of samples whose times are rounded to one, the last is kept.
        samples, label = monitor.samples, min(time, monitor.latest_label)
        last = samples.times[samples.count - 1] if samples.count else -math.inf
        if label >= last:
            samples.count -= label == last
            samples.times[samples.count] = label
            record_point(samples, problem)
    return OK


@routine
def _update_extremes(monitor: OutputMonitor, k: int, value: float) -> None:
    monitor.lowest[k] = value if value < monitor.lowest[k] else monitor.lowest[k]
    monitor.highest[k] = value if value > monitor.highest[k] else monitor.highest[k]


@routine
def _average(v0: float, v1: float, v2: float, v3: float, v4: float) -> float:
    """Return the mean over a panel by Lobatto's rule, which is exact up to degree 7."""
    return (v0 + v4) / 20 + 49 / 180 * (v1 + v3) + 16 / 45 * v2


@routine
def _fit_fourth(v0: float, v1: float, v2: float, v3: float, v4: float) -> float:
    """Return a4 of the quartic v2 + a1·x + … + a4·x⁴ through the nodes, for x from -1 to 1."""
    return 0.875 * ((v0 - v2) + (v4 - v2) - 7 / 3 * ((v1 - v2) + (v3 - v2)))


@routine
def _fit_third(v0: float, v1: float, v3: float, v4: float) -> float:
    return 0.875 * ((v4 - v0) - (v3 - v1) * (1 / _INNER))


@routine
def _measure_roughness(monitor: OutputMonitor, length: float) -> float:
    """Return the factor by which the panel is too long for its least smooth variable."""
    n, nodes, is_onset = monitor.reader.count, monitor.nodes, length <= _ONSET_PANEL * monitor.span
    cubic_tolerance = 2 * monitor.tolerance**0.75
    second = third = fourth = 0.0
    for k in range(n):
        v0, v1, v2 = nodes[k], nodes[n + k], nodes[2 * n + k]
        v3, v4 = nodes[3 * n + k], nodes[4 * n + k]
        a4 = _fit_fourth(v0, v1, v2, v3, v4)
        a2, a3, a4 = abs(0.5 * (v0 + v4) - v2 - a4), abs(_fit_third(v0, v1, v3, v4)), abs(a4)
        low, high = monitor.lowest[k], monitor.highest[k]
        if not (a2 + a3 + a4 < math.inf) or (is_onset and low == high):
            continue
        high = larger(larger(high, v4), larger(larger(v1, v3), v2))
        low = -larger(larger(-low, -v4), larger(larger(-v1, -v3), -v2))
        extent, noise = high - low + _MIN_RANGE, 4 * monitor.noise[k] + 64 * ROUNDING * abs(v2)
        # Test the last two terms of its Chebyshev series, and its distance from straight lines.
        fourth = larger(fourth, a4 / 8 / (monitor.tolerance * extent + noise))
        third = larger(third, a3 / 4 / (cubic_tolerance * extent + noise))
        bulge = 0.054 * (2 * a2 + 2.5 * a3 + 3.5 * a4)
        second = larger(second, bulge / (SAMPLE_ERROR * extent + noise))
    second *= monitor.keeps_samples  # straight lines matter only between samples
    return larger(math.sqrt(larger(second, math.sqrt(fourth))), third ** (1 / 3))


@routine
def _add_panel(monitor: OutputMonitor, length: float) -> None:
    """Add an accepted panel to the integrals and the extremes."""
    n, nodes, lowest, highest = monitor.reader.count, monitor.nodes, monitor.lowest, monitor.highest
    monitor.duration += length
    for k in range(n):
        v0, v1, v2 = nodes[k], nodes[n + k], nodes[2 * n + k]
        v3, v4, base = nodes[3 * n + k], nodes[4 * n + k], monitor.base[k]
        d0, d1, d2, d3, d4 = v0 - base, v1 - base, v2 - base, v3 - base, v4 - base
        monitor.sums[k] += length * _average(d0, d1, d2, d3, d4)
        monitor.squares[k] += length * _average(d0 * d0, d1 * d1, d2 * d2, d3 * d3, d4 * d4)
        monitor.noise_sums[k] += length * monitor.noise[k]
        for value in (v1, v2, v3, v4):
            _update_extremes(monitor, k, value)
        a3, a4 = _fit_third(v0, v1, v3, v4), _fit_fourth(v0, v1, v2, v3, v4)
        a1, a2 = 0.5 * (v4 - v0) - a3, 0.5 * (v0 + v4) - v2 - a4
        bulge = abs(a2) + abs(a3) + abs(a4)
        may_exceed = v2 + abs(a1) + bulge > highest[k] or v2 - abs(a1) - bulge < lowest[k]
        # A quartic through a jump, or through noise, overshoots.
        is_smooth = abs(a4) < 16 * monitor.tolerance * (highest[k] - lowest[k])
        if is_smooth and may_exceed and abs(a1) < 4 * bulge:
            terms = monitor.quartic
            terms[0], terms[1], terms[2], terms[3], terms[4] = v2, a1, a2, a3, a4
            for left, right in ((-1.0, -0.5), (-0.5, 0.0), (0.0, 0.5), (0.5, 1.0)):
                if (evaluate_slope(terms, 0, left) > 0) != (evaluate_slope(terms, 0, right) > 0):
                    turn = find_turn(terms, left, right)
                    _update_extremes(monitor, k, evaluate_polynomial(terms, 0, turn))
        nodes[k] = v4


@routine
def _read_perturbed(monitor: OutputMonitor, integrator: DaeIntegrator) -> None:
    """Read the variables as they would be with the errors of the last step, and of rounding."""
    corrector, reader = integrator.corrector, monitor.reader
    problem, system, time = corrector.problem, corrector.system, corrector.problem.knowns[TIME]
    errors, pattern = system.direction, integrator.step_count
    for k in range(reader.stored_count):
        monitor.saved[k] = problem.z[reader.places[k]]
    if monitor.is_solved:
        for j in range(system.size):
            errors[j] = _estimate_error(integrator, j) * scatter(j, pattern)
        propagate_errors(corrector, errors)
        for j in range(system.size):
            change = system.correction[j] if abs(system.correction[j]) < math.inf else 0.0
            rounding = 0.1 * corrector.rounding[j] * scatter(j, pattern + 1)
            problem.z[system.derivatives[j]] += system.alpha * (change - errors[j])
            problem.z[system.derivatives[j]] += corrector.rounding_alpha * rounding
            problem.z[system.unknowns[j]] += change + rounding
    for k in range(reader.stored_count):
        error = 16 * ROUNDING * monitor.saved[k]
        error += 0.0 if monitor.is_solved else _estimate_error(integrator, monitor.columns[k])
        problem.z[reader.places[k]] += error * scatter(k, pattern + 2)
    set_time(problem, time - 8 * ROUNDING * abs(time))
    read_variables(reader, problem.knowns, problem.z)
    set_time(problem, time)


@routine
def _estimate_error(integrator: DaeIntegrator, j: int) -> float:
    """Return the error of column `j`. One that has not moved has none, whatever its tolerance."""
    extent = integrator.highest[j] - integrator.lowest[j]
    return float(integrator.local_errors[j] + min(0.1 * integrator.corrector.atol[j], extent))


@routine
def _estimate_noise(monitor: OutputMonitor, integrator: DaeIntegrator) -> None:
    """Estimate the effect of the solver's errors on each variable. z must be at the last node."""
    reader, n, estimated = monitor.reader, monitor.reader.count, monitor.estimated_noise
    _read_perturbed(monitor, integrator)
    for k in range(n):
        change = abs(reader.values[reader.followed[k]] - monitor.nodes[4 * n + k])
        estimated[k] = larger(2 * change if change < math.inf else 0.0, 0.5 * estimated[k])
        monitor.seen_noise[k] *= 0.9
        monitor.noise[k] = larger(estimated[k], monitor.seen_noise[k])
    monitor.noise_step = integrator.step_count


@routine
def _learn_noise(monitor: OutputMonitor, is_frequent: bool) -> None:
    """Treat small jumps as noise, in a panel that stays rough however short it is.

    The estimate misses some noise, such as the rounding inside a term. If jumps are frequent in
    this step, larger ones count too.
    """
    n, nodes = monitor.reader.count, monitor.nodes
    for k in range(n):
        jump, first, rise = 0.0, nodes[k], nodes[4 * n + k] - nodes[k]
        for node in range(1, NODE_COUNT - 1):
            jump = larger(jump, abs(nodes[node * n + k] - first - _NODES[node] * rise))
        estimate = monitor.estimated_noise[k] + 16 * ROUNDING * abs(nodes[k])
        if jump <= (1e6 * estimate + _MAX_ROUNDING if is_frequent else 100 * estimate):
            monitor.seen_noise[k] = larger(monitor.seen_noise[k], 4 * jump)
            monitor.noise[k] = larger(monitor.noise[k], 4 * jump)


@routine
def _may_hide_pulse(monitor: OutputMonitor, integrator: DaeIntegrator, a: float, b: float) -> bool:
    """Return whether an eliminated variable may have a pulse between the elapsed times a and b."""
    problem, reader, nudge = integrator.corrector.problem, monitor.reader, NUDGE * (b - a)
    for elapsed, reading in ((a + nudge, START + 1), (a, START), (b - nudge, END + 1), (b, END)):
        set_time(problem, integrator.origin + elapsed)
        _move_to(monitor, integrator, elapsed, False)
        read_variables(reader, problem.knowns, problem.z)
        pulses.read_arguments(monitor.pulses, problem.knowns, reader.values, reading)
    if not pulses.has_skipped_feature(monitor.pulses, False):
        return False
    _read_perturbed(monitor, integrator)
    pulses.read_arguments(monitor.pulses, problem.knowns, reader.values, PERTURBED)
    return pulses.has_skipped_feature(monitor.pulses, True)
