"""Runs that integrate the sensitivities beside the solution."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.diagnostics import describe_rows
from acausal.compiler.structure.terms import find_unlocated_switches
from acausal.core import arrays
from acausal.core.arrays import Floats, Indices, Mask, floats, joined, mask_of
from acausal.core.errors import ModelError, warn
from acausal.core.knowns import TIME
from acausal.results.events import Violation
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.output.monitor import SAMPLE_ERROR
from acausal.runtime.output.recorder import Recorder
from acausal.runtime.output.thinning import LINE_ERROR, Chords, keep_needed_samples
from acausal.runtime.polynomials import TERMS
from acausal.simulation.delay_history import continue_delays
from acausal.simulation.initialization.consistent_start import Start
from acausal.simulation.initialization.state_selection import StateChoice
from acausal.simulation.memory import describe_shortage
from acausal.simulation.program import Located
from acausal.simulation.program_paths import locate_paths
from acausal.simulation.result import Result, recording_of
from acausal.simulation.sensitivity.point_sensitivity import read_sensitivities
from acausal.simulation.sensitivity.start_sensitivity import StartSensitivity
from acausal.simulation.settings import Settings
from acausal.simulation.simulate import Simulation, plan_output_survey
from acausal.simulation.stepping.integration import Integration, new_recorder, read_recorder
from acausal.simulation.stepping.surveyed_runs import SurveyedIntegration
from acausal.symbolic import nodes
from acausal.symbolic.calculus import differentiate
from acausal.symbolic.nodes import evaluate
from acausal.tables.parameter_array import ParameterArray

_ITERATIONS = 30
_NOTICEABLE_JUMP = 1e-6
_BATCH_VALUES = 1e6
_MIN_BATCH, _MAX_BATCH = 200, 20_000  # samples
_BATCH_ERROR = 3e-5  # of a range: what thinning a batch adds to the error of straight lines
_NOISE_MARGIN = 4.0
_MIN_INTERVAL = 1e-7  # of the run; a sensitivity that is rough in a shorter one jumps there
_EVENT_INTERVAL = 1e-11  # of the run: the most that lies between the two times of an event
_SPIKE_RATIO = 10.0
_MAX_PARTS = 17  # into which one more run cuts an interval


class SensitivityIntegration(Integration):
    """An integration with sensitivities. `more` holds the arguments of a further base class."""

    def __init__(
        self, start: StartSensitivity, settings: Settings, kept: Indices, **more: Any
    ) -> None:
        self._start_sensitivity, self._kept, self.directions = start, kept, start.dp.width
        settings = settings.replace(linear_solver="builtin")
        super().__init__(start.program, start.p, settings, kept, **more)
        self.run.output.sens_point = self.sensitivity.native.point
        if self.problem.has_delays:
            self._add_to_delays()

    def read_sensitivities(self) -> Floats:
        """Return the sensitivities by output time, kept place and direction."""
        return _Samples.of(self.run.output).changes

    def evaluate_paths(
        self, located: Located, t: Floats, points: Floats, changes: Floats, dt: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Return values by path and time, and sensitivities by path, direction and time.

        `points` and `changes` hold the kept places and their sensitivities at each time.
        """
        p, dp, reader = self.p, self._start_sensitivity.dp, located.reader
        columns = self._kept.searchsorted(reader.places)
        z, dz = points[:, columns].T, changes[:, columns].transpose(1, 0, 2)
        values = located.merge(reader.compute_values(p, t, z), p[located.parameters, None])
        of_variables = read_sensitivities(reader, p, dp, t, z, dz, dt)
        changes = located.merge(of_variables, dp[located.parameters][:, None])
        return values, changes.transpose(0, 2, 1)

    def _find_start(self) -> Start:
        start = super()._find_start()
        self.sensitivity = self._start_sensitivity.solve(self.problem, start)
        if self.sensitivity.events is not None:
            self.run.sens_jumps = self.sensitivity.events
        return start

    def _add_to_delays(self) -> None:
        """Give the delays' past the sensitivities of the start. A continued past has none."""
        delays, sensitivity, width = self.problem.delays, self.sensitivity, self.directions
        assert sensitivity.events is not None
        aliases = sensitivity.events.delayed
        first = delays.scales[:, None] * sensitivity.z[delays.places]
        first += aliases.offsets.reshape(-1, width)
        first += aliases.scales.reshape(-1, width) * self.problem.z[delays.places, None]
        seconds = self.program.flat.events.delays.seconds
        delays.width, delays.seconds_sens = width, sensitivity.dp[seconds].ravel()
        if past := self.settings.past:
            first[continue_delays(self.program.flat, self.p, past, self.now).numbers] = 0
        delays.allocate(delays.size * width, "shifts")
        delays.allocate(delays.size * first.size * TERMS, "sens_terms")
        delays.sens_terms[::TERMS] = np.tile(first.ravel(), delays.size)

    def _use_states(self, choice: StateChoice, consistency: SquareSystem) -> None:
        super()._use_states(choice, consistency)
        integrator, native = self.run.integrator, self.sensitivity.native
        delayed = self.program.system.find_places(self.program.flat.events.delays.slot)
        is_counted = mask_of(self.problem.z_size, joined([choice.free, delayed]))
        columns = is_counted[integrator.corrector.system.unknowns]
        native.is_counted = floats(columns.repeat(self.directions))
        integrator.has_sens, integrator.sens = 1, native
        integrator.history.add_sensitivities(native.change)
        if self.run.method.uses_radau:
            self.run.method.radau.add_sensitivities(len(native.change))


class SensitivitySimulation(Simulation):
    """Makes one run, with the sensitivities of its outputs at the given times."""

    def __init__(
        self, start: StartSensitivity, outputs: list[str], violations: list[Violation]
    ) -> None:
        super().__init__(start.program, start.p, start.settings, outputs, violations)
        self._start, self._paths = start, outputs
        self.has_unlocated_jumps = False
        """True if the sensitivities may have missed the shift of a jump that makes no event."""

    def run_with_sensitivities(self) -> tuple[Result, Floats]:
        """Make the run. Return its result, and the sensitivities by output, direction and time."""
        result = self.run()
        last, record = self._last, recording_of(result)
        changes, dt = last.read_sensitivities(), None
        if result.terminated is not None:  # its last point moves with the time of its end
            at_end = last.sensitivity.point[None, self.kept]
            changes = np.vstack([changes[: len(record.t) - 1], at_end])
            dt = np.zeros((len(record.t), self._start.dp.width))
            dt[-1] = last.sensitivity.knowns[TIME]
        located = locate_paths(self.program, self._paths)
        found = last.evaluate_paths(located, record.t, record.values, changes, dt)[1]
        self._warn_of_gaps()
        return result, found

    def _new_integration(self) -> Integration:
        self._last = SensitivityIntegration(self._start, self.settings, self.kept)
        return self._last

    def _warn_of_gaps(self) -> None:
        flat, events = self.program.flat, self._last.sensitivity.events
        if events is not None and not np.isnan(events.shifts.ambiguous_at):
            warn(
                f"At t = {events.shifts.ambiguous_at:g} s an event only just happens, or meets "
                "another from which a parameter in wrt= would part it. From there on the "
                "derivatives may hold for only one side. Move the events apart, or compare with "
                "differences."
            )
        if self.program.has_unlocated_switches and len(rows := find_unlocated_jumps(flat, self.p)):
            self.has_unlocated_jumps = True
            opening = (
                "These equations jump without an event. Sensitivities that such a jump affects "
                "come from differences of runs, which are slower and good to about three digits:"
            )
            warn("\n".join([opening, *describe_rows(flat, rows), "Take ac.no_event away there."]))


def find_unlocated_jumps(flat: FlatModel, p: ParameterArray) -> Indices:
    """Return the rows of the equations that jump without an event, which sensitivities miss."""

    def has_jump(batch: Batch) -> bool:
        conditions = find_unlocated_switches(batch.template)
        return any(_has_jump(batch, condition, p, flat) for condition in conditions)

    return joined([batch.origins for batch in filter(has_jump, flat.batches)])


def _has_jump(batch: Batch, condition: nodes.Node, p: ParameterArray, flat: FlatModel) -> bool:
    """Return whether the two branches of the first term differ where they change over."""
    if condition.op in ("floor", "ceil", "eq", "ne"):
        return condition.op in ("floor", "ceil")
    values = {nodes.variable(k): 0.618 + 0.1 * k for k in batch.columns} | {nodes.TIME: 0.382}

    def read(leaf: nodes.Node) -> Any:
        if leaf.op == "knowns":
            return np.ones(flat.events.known_count)
        if leaf.op == "parameter":
            return p.read_operand(batch.parameters[0, leaf.value])
        return np.float64(values.get(leaf, 0))

    is_sign = condition.op == "sign"
    gap = condition.args[0] if is_sign else condition.args[0] - condition.args[1]
    sides = nodes.MINUS_ONE if is_sign else nodes.ZERO, nodes.ONE
    branches = [nodes.substitute(batch.template, {condition: side}) for side in sides]
    size = np.nanmax([0, *(abs(evaluate(branch, read)) for branch in branches)])
    moved = next((leaf for leaf in values if evaluate(differentiate(gap, leaf), read) != 0), None)
    if moved is None:
        return False
    with np.errstate(all="ignore"):
        for _ in range(_ITERATIONS):  # Newton's method closes the gap
            if (miss := evaluate(gap, read)) != 0:
                values[moved] -= miss / evaluate(differentiate(gap, moved), read)
        low, high = (evaluate(branch, read) for branch in branches)
        is_closed, size = abs(evaluate(gap, read)) < 1e-12, size + abs(high) + abs(low)
        return bool(is_closed and abs(high - low) > _NOTICEABLE_JUMP * size)


class _Samples(NamedTuple):
    t: Floats
    values: Floats
    """The values, by time and kept place."""
    changes: Floats
    """The sensitivities, by time, kept place and direction."""

    @classmethod
    def of(cls, output: Recorder) -> _Samples:
        changes = output.sens_values.reshape(output.capacity, output.width, output.directions)
        return cls(*read_recorder(output), changes[: output.count])

    def take(self, chosen: Indices | Mask | slice) -> _Samples:
        return _Samples(*(each[chosen] for each in self))


def _join(*parts: _Samples) -> _Samples:
    return _Samples(*map(np.concatenate, zip(*parts, strict=True)))


def _remove_spikes(t: Floats, changes: Floats, span: float) -> None:
    """Replace sensitivities that jump just before an event by those of the time before.

    A crossing is located just past its threshold. A kink there has then been passed, while the
    event has not yet happened. The derivatives of this mixture hold at no time of the solution.
    """
    h = np.diff(t)
    k = 2 + np.flatnonzero((h[2:] <= _EVENT_INTERVAL * span) & (h[1:-1] <= _MIN_INTERVAL * span))
    earlier, last, own = (changes[..., k - back] for back in (2, 1, 0))
    expected = abs(last - earlier) * (1 + h[k - 1] / h[k - 2])
    changes[..., k] = np.where(abs(own - last) > _SPIKE_RATIO * expected, last, own)


class ResolvingSensitivitySimulation(SensitivitySimulation):
    """A run that adds times until they resolve both the outputs and their sensitivities.

    The survey of the run samples each step densely enough for the outputs. That is nearly always
    enough for the sensitivities too, which share the steps. Where it is not, as for the amplitude
    of a source that is zero, the run is repeated with more times.
    """

    def run_with_sensitivities(self) -> tuple[Result, Floats]:
        result, changes = super().run_with_sensitivities()
        _remove_spikes(recording_of(result).t, changes, self.settings.stop - self.settings.start)
        return result, changes

    def _integrate(self) -> Integration:
        self.adds_times, self._asked = True, self.settings.times
        while True:
            integration = super()._integrate()
            assert isinstance(integration, _SampledSensitivities) and self._asked is not None
            if not len(missing := integration.find_missing_times()):
                return integration
            self._asked = np.union1d(self._asked, missing)

    def _new_integration(self) -> Integration:
        self._last = _SampledSensitivities(self._start, self._asked, self.kept, self._paths)
        return self._last


class _SampledSensitivities(SensitivityIntegration, SurveyedIntegration):
    """An integration that thins its `times` and the samples of its survey, in batches."""

    def __init__(
        self, start: StartSensitivity, times: Any, kept: Indices, paths: list[str]
    ) -> None:
        settings = start.settings.replace(times=times)
        plan = plan_output_survey(start.program, paths)
        super().__init__(start, settings, kept, plan=plan)
        self._located = locate_paths(start.program, paths)
        self._fixed_times: Any = start.settings.times
        self._span = settings.stop - settings.start
        per_time = max(len(kept), self._located.reader.size) * (1 + self.directions)
        capacity = int(np.clip(_BATCH_VALUES / per_time, _MIN_BATCH, _MAX_BATCH))
        samples = new_recorder(kept, capacity, self.directions)
        samples.sens_point = self.sensitivity.native.point
        self.run.monitor.keeps_samples, self.run.monitor.samples = 1, samples
        self._batches: list[_Samples] = []
        self._missing: list[Floats] = []
        self._taken_outputs = 0
        self._extremes = np.full((len(paths) * (1 + self.directions), 2), np.nan)
        self._final: _Samples | None = None

    def read_outputs(self) -> tuple[Floats, Floats]:
        return self._finish()[:2]

    def read_sensitivities(self) -> Floats:
        return self._finish().changes

    def find_missing_times(self) -> Floats:
        """Return more times for the intervals in which a sensitivity may leave a straight line."""
        self._finish()
        return np.concatenate([[], *self._missing])

    def _use_states(self, choice: StateChoice, consistency: SquareSystem) -> None:
        super()._use_states(choice, consistency)
        # Only solved samples have sensitivities. If all are states, the solving itself is skipped.
        monitor = self._monitor
        monitor.is_solved, monitor.unsolved_count = 1, 0.0 if monitor.is_solved else math.inf

    def _make_output_room(self) -> None:
        recorder = self.run.monitor.samples
        samples = _Samples.of(recorder)
        self._take_batch(samples.take(slice(-1)), samples.t[-1])  # the survey may replace the last
        for each in samples:
            each[0] = each[-1]
        recorder.count = 1
        count = sum(len(batch.t) for batch in self._batches)
        if reason := describe_shortage(3 * recorder.width * (1 + self.directions), count):
            raise ModelError(
                f"By t = {self.now:.6g} s it takes too many times to show the sensitivities. "
                f"{reason} Name fewer outputs= or wrt=, or give times=, such as times=501."
            )

    def _take_batch(self, new: _Samples, until: float) -> None:
        """Merge new samples with the outputs before `until`, and keep those that may be needed."""
        outputs = _Samples.of(self.run.output)
        first, self._taken_outputs = self._taken_outputs, int(outputs.t.searchsorted(until))
        earlier = [batch.take(slice(-1, None)) for batch in self._batches[-1:]]
        samples = _join(*earlier, outputs.take(slice(first, self._taken_outputs)), new)
        samples = samples.take(np.unique(samples.t, return_index=True)[1])
        if len(samples.t) > len(earlier):
            series = self._read_series(samples)
            finite = np.where(np.isfinite(series), series, np.nan)
            _remove_spikes(samples.t, finite, self._span)
            finite = np.hstack([self._extremes, finite])
            self._extremes = np.transpose([f.reduce(finite, axis=1) for f in (np.fmin, np.fmax)])
            self._missing.append(self._cut_rough_intervals(samples.t, series))
            thinned = self._thin(samples, series, _BATCH_ERROR)
            self._batches.append(thinned.take(slice(len(earlier), None)))

    def _finish(self) -> _Samples:
        if self._final is None:
            self._take_batch(_Samples.of(self.run.monitor.samples), math.inf)
            samples = _join(*self._batches or [_Samples.of(self.run.output)])
            if self.ending is not None:  # the last point is added with the sensitivities of its end
                samples = samples.take(samples.t < self.now)
            if len(samples.t):
                samples = self._thin(samples, self._read_series(samples), LINE_ERROR - _BATCH_ERROR)
            if self.ending is not None:
                last = self.problem.point[None, self._kept]
                changes = self.sensitivity.point[None, self._kept]
                samples = _join(samples, _Samples(np.array([self.now]), last, changes))
            self._final = samples
        return self._final

    def _read_series(self, samples: _Samples) -> Floats:
        """Return for each output a row of its values, and then one for each direction."""
        values, changes = self.evaluate_paths(self._located, *samples)
        return np.concatenate([values[:, None], changes], axis=1).reshape(-1, len(samples.t))

    def _estimate_series_noise(self) -> Floats:
        # Sensitivities are scaled so that the tolerances of their values suit them.
        return _NOISE_MARGIN * np.repeat(self.estimate_noise(self._located), 1 + self.directions)

    def _thin(self, samples: _Samples, series: Floats, line_error: float) -> _Samples:
        ranges, noise = arrays.measure_ranges(self._extremes), self._estimate_series_noise()
        # A small sensitivity is usually far more accurate than its value, unless it is all noise.
        is_sensitivity = np.arange(len(ranges)) % (1 + self.directions) > 0
        noise = np.where(is_sensitivity & (ranges > noise), 0.01 * noise, noise)
        allowed = np.maximum(line_error * ranges, noise)
        chords = Chords(samples.t, series, allowed, np.isin(samples.t, self._fixed_times))
        keep_needed_samples(chords)
        return samples.take(chords.is_kept != 0)

    def _cut_rough_intervals(self, t: Floats, series: Floats) -> Floats:
        """Return times that cut the intervals in which a series is too curved.

        The lesser curvature at the two ends counts, since the other end may be an event.
        """
        h, shortest = np.diff(t), _MIN_INTERVAL * self._span
        allowed = SAMPLE_ERROR * arrays.measure_ranges(self._extremes)
        allowed += self._estimate_series_noise()
        with np.errstate(all="ignore"):
            curvatures = abs(np.diff(np.diff(series) / h)) / (h[:-1] + h[1:])
            bulges = np.minimum(curvatures[:, :-1], curvatures[:, 1:]) * h[1:-1] ** 2 / 4
            excess = np.fmax.reduce(bulges / allowed[:, None], axis=0, initial=0.0)
        rough = np.flatnonzero((excess > 1) & (h[1:-1] > shortest))
        parts = np.minimum(np.ceil(2 * np.sqrt(excess[rough])), _MAX_PARTS).astype(int)
        # The neighbours are cut too, since a curvature that changes sign looks small.
        cuts = [np.empty(0)]
        for count in arrays.distinct(parts).tolist():
            k = arrays.distinct((rough[parts == count, None] + np.arange(3)).ravel())
            k = k[h[k] > shortest]
            cuts.append((t[k, None] + h[k, None] * np.arange(1, count) / count).ravel())
        return np.concatenate(cuts)
