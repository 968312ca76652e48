"""The extremes and integrals of the solution itself, from a run with a `solver.survey`."""

from __future__ import annotations

import contextlib
import math
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from acausal.compiler.codegen.calls import Calls
from acausal.compiler.codegen.kernels import Formulas
from acausal.compiler.structure.aliases import GROUND
from acausal.core.arrays import Floats, Indices, Ints, distinct, indices, ints, mask_of, positions
from acausal.core.errors import SimulationError
from acausal.native.records import address_of
from acausal.runtime import status
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.output.monitor import NODE_COUNT, OutputMonitor, VariableReader
from acausal.runtime.output.recorder import Recorder
from acausal.runtime.output.thinning import LINE_ERROR, Thinning, thin_samples
from acausal.simulation.diagnostics.run_failures import describe_stop
from acausal.simulation.initialization.state_selection import Choice
from acausal.simulation.memory import count_lines_that_fit, describe_shortage
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.stepping.integration import Integration
from acausal.simulation.stepping.pulse_guard import CompiledArguments, compile_arguments, new_pulses

if TYPE_CHECKING:
    from acausal.simulation.stepping.recording import Recording

_PER_VARIABLE = "base", "lowest", "highest", "sums", "squares", "noise", "noise_sums"


class Plan(NamedTuple):
    """How to compute some variables natively. Each stands for all its aliases."""

    roots: Indices
    """Their slots, rising."""
    lines: Ints
    """Of each, in the table of `solver.readings`."""
    size: int
    stored: Ints
    places: Ints
    formulas: Formulas | None
    arguments: CompiledArguments


def roots_of(program: Program, p: Floats, found: Indices) -> tuple[Indices, Floats, Floats]:
    """Write each of what `locate` has found as `scale * root + offset`, and return these three."""
    aliases, is_variable = program.system.elimination.aliases, found >= 0
    slots = program.system.slots.or_ground(np.where(is_variable, found, -1))
    offsets = np.where(is_variable, p[aliases.offset[slots]], p[np.maximum(~found, 0)])
    return (
        indices(np.where(is_variable, aliases.root[slots], GROUND)),
        p[aliases.scale[slots]],
        offsets,
    )


def plan_survey(program: Program, roots: Indices) -> Plan:
    roots = distinct(roots)
    reader = program.system.elimination.reader(roots, program.system.recipe.values)
    stored, places = ints(reader.stored), ints(reader.places[: len(reader.stored)])
    formulas = Formulas(reader.steps) if reader.steps else None
    arguments = compile_arguments(reader.steps, reader.size)
    return Plan(roots, ints(reader.aliases.root), reader.size, stored, places, formulas, arguments)


@dataclass(frozen=True)
class Statistics:
    """What a survey has found for each root. Integrals are of the difference from `base`."""

    roots: Indices
    start: float
    stop: float
    is_repeated: bool
    """Whether it is from a repetition of the run."""
    base: Floats
    lowest: Floats
    highest: Floats
    sums: Floats
    squares: Floats

    def covers(self, roots: Indices, start: float, stop: float) -> bool:
        return (start, stop) == (self.start, self.stop) and bool(np.isin(roots, self.roots).all())

    def compute_extremes(
        self, lines: Indices, scales: Floats, offsets: Floats
    ) -> tuple[Floats, Floats]:
        """Return the lowest and the highest of each `scale * line + offset`."""
        with np.errstate(all="ignore"):
            ends = scales * np.array([self.lowest[lines], self.highest[lines]]) + offsets
        is_finite = np.isfinite(self.lowest[lines]) & np.isfinite(self.highest[lines])
        is_undefined = np.isnan(self.sums[lines]) & (
            is_finite | (self.lowest > self.highest)[lines]
        )
        ends[:, is_undefined] = np.nan
        return ends.min(axis=0), ends.max(axis=0)

    def compute_integrals(
        self, lines: Indices, scales: Floats, offsets: Floats
    ) -> tuple[Floats, Floats]:
        """Return the integrals of each `scale * line + offset`, and of its square."""
        with np.errstate(all="ignore"):
            base, duration = scales * self.base[lines] + offsets, self.stop - self.start
            sums, squares = scales * self.sums[lines], scales**2 * self.squares[lines]
            return sums + base * duration, np.maximum(
                squares + base * (2 * sums + base * duration), 0
            )


class SurveyedIntegration(Integration):
    """A run that also follows the variables of a plan through each step."""

    def __init__(
        self, program: Program, p: Floats, settings: Settings, kept: Indices, plan: Plan
    ) -> None:
        self._plan, self._survey = plan, _new_survey(program, plan, p, settings)
        super().__init__(program, p, settings, kept)
        self.run.has_monitor, self.run.monitor = 1, self._survey

    def statistics(self, start: float, stop: float, is_repeated: bool = False) -> Statistics:
        survey = self._survey
        found = survey.base, survey.lowest, survey.highest, survey.sums, survey.squares
        return Statistics(self._plan.roots, start, stop, is_repeated, *map(np.copy, found))

    def estimate_noise(self, found: Indices) -> Floats:
        """Return how much the solver's errors make each of what `locate` has found waver."""
        roots, scales, _ = roots_of(self.program, self.p, found)
        sums = self._survey.noise_sums[self._plan.roots.searchsorted(roots)]
        return np.asarray(abs(scales) * sums / (self._survey.duration + 1e-300))

    def _use_states(self, choice: Choice, consistency: SquareSystem) -> None:
        super()._use_states(choice, consistency)
        survey, places, size = self._survey, self._plan.places, self.problem.z_size
        slots = indices(self.run.integrator.corrector.system.unknowns)
        survey.is_solved = self.run.output.is_solved or not mask_of(size, choice.free)[places].all()
        survey.columns, survey.noise_step = ints(positions(size, slots)[places]), 0


def _new_survey(program: Program, plan: Plan, p: Floats, settings: Settings) -> OutputMonitor:
    survey, readings = OutputMonitor(), VariableReader()
    readings.size, readings.count, readings.followed = plan.size, len(plan.lines), plan.lines
    readings.stored_count, readings.stored = len(plan.stored), plan.stored
    readings.places = plan.places
    readings.allocate(plan.size, "values")
    if plan.formulas:
        readings.owner = table = plan.formulas.table(p, Calls())  # type: ignore[attr-defined]
        readings.kernel, readings.table = plan.formulas.residual, address_of(table.entries)
    if plan.arguments.formulas:
        survey.has_pulses, survey.pulses = 1, new_pulses(program, plan.arguments, p)
    survey.reader, survey.tolerance = readings, min(max(settings.rtol, 1e-12), 1e-4)
    survey.begins, survey.ends = settings.start, math.inf
    survey.span = survey.length = settings.stop - settings.start
    survey.allocate(readings.count, *_PER_VARIABLE, "estimated_noise", "seen_noise")
    survey.allocate(NODE_COUNT * readings.count, "nodes")
    survey.allocate(readings.stored_count, "saved")
    return survey


def survey_again(
    record: Recording, roots: Indices, start: float, stop: float, max_seconds: float = math.inf
) -> Statistics:
    """Repeat a run up to `stop`, with the same steps, and survey these roots from `start` on.

    Raises `TimeoutError` if that takes more than `max_seconds`.
    """
    program, settings = record.program, record.settings.replace(times=np.empty(0))
    plan = program.remember("survey", lambda: plan_survey(program, roots), roots.tobytes())
    integration = SurveyedIntegration(program, record.p, settings, indices([]), plan)
    survey = integration.run.monitor
    survey.begins = start
    if stop < record.reached or not record.is_complete:
        survey.ends = stop
    deadline = time.perf_counter() + max_seconds
    # A run that has failed fails again where it did.
    with contextlib.suppress(*() if record.is_complete else (SimulationError,)):
        if not integration.complete(is_enough=lambda: time.perf_counter() > deadline):
            raise TimeoutError
    return integration.statistics(start, stop, is_repeated=True)


_BATCH_BYTES = 32e6
_MIN_BATCH, _FIRST_CAPACITY = 400, 2_000  # samples
# From this share of the memory limit, or this many times, a steady growth predicts the rest.
_TRUSTED_SHARE, _TRUSTED_COUNT = 0.1, 1_000_000
_MARGIN = 4.0  # by which a prediction must pass the limit


class ResolvingIntegration(SurveyedIntegration):
    def __init__(
        self, program: Program, p: Floats, settings: Settings, kept: Indices, plan: Plan
    ) -> None:
        super().__init__(program, p, settings, kept, plan)
        survey, evens = self.run.monitor, self.run.output
        self._samples = samples = Recorder()
        samples.width, samples.kept = len(kept), ints(kept)
        samples.times, samples.values = np.empty(0), np.empty(0)
        self._max_count = count_lines_that_fit(len(kept)) - evens.capacity
        batch = max(int(_BATCH_BYTES / (8 * len(kept) + 8)), _MIN_BATCH)
        self._batch = max(min(batch, self._max_count // 4), 16)
        self._resize(min(self._batch, _FIRST_CAPACITY))
        survey.keeps_samples, survey.samples = 1, samples
        self._thinning = thinning = Thinning()
        thinning.monitor, thinning.grid, thinning.line_error = survey, evens, LINE_ERROR
        point = self.problem.point.copy()
        thinning.z, thinning.clock = point, point[self.problem.z_size + 1 :]
        arrays = "allowed", "anchor", "previous", "current", "least_slope", "greatest_slope"
        thinning.allocate(survey.reader.count, *arrays)
        self._last_growth = 0, settings.start

    def recorded(self) -> tuple[Floats, Floats]:
        """Return all times and a line of values for each. This ends the recording."""
        even_times, even_values = super().recorded()
        thin_samples(self._thinning, 1)
        samples, count = self._samples, self._thinning.kept_count
        if count == 0:
            return even_times, even_values
        # The even times are merged in place, from the end, since the samples may fill the memory.
        self._resize(count + len(even_times))
        times, values = samples.times, samples.values.reshape(samples.capacity, samples.width)
        earlier = times[:count].searchsorted(even_times)
        ends = np.append(earlier[1:], count)
        for even in np.flatnonzero(ends > earlier)[::-1].tolist():
            source = slice(earlier[even], ends[even])
            target = slice(earlier[even] + even + 1, ends[even] + even + 1)
            times[target], values[target] = times[source], values[source]
        lines = earlier + np.arange(len(even_times))
        times[lines], values[lines] = even_times, even_values
        return times, values

    def _make_room(self, outcome: int) -> bool:
        if outcome != status.OUTPUT_FULL:
            return super()._make_room(outcome)
        samples, thinning = self._samples, self._thinning
        if samples.capacity < self._batch:
            self._resize(min(4 * samples.capacity, self._batch))
            return True
        thin_samples(thinning, 0)
        self._check_memory(thinning.kept_count)
        self._resize(max(samples.capacity, samples.count + self._batch))
        return True

    def _check_memory(self, count: int) -> None:
        """Stop a result that has reached the limit, or that is plainly heading far past it."""
        (count_then, then), self._last_growth = self._last_growth, (count, self.now)
        expected = float(count)
        if count_then > min(_TRUSTED_SHARE * self._max_count, _TRUSTED_COUNT) and self.now > then:
            rate = (count - count_then) / (self.now - then)
            is_steady = 0.7 < rate * (self.now - self.settings.start) / count < 1.4
            expected += rate * (self.settings.stop - self.now) if is_steady else 0.0
        if count + self._batch > self._max_count or expected > _MARGIN * self._max_count:
            reason = describe_shortage(
                self._samples.width, int(max(expected, self._max_count + 1e3))
            )
            raise SimulationError(
                f"{describe_stop(self.program, self.now)}: it takes too many times to show "
                f"every variable. {reason} Name what you need in outputs=, or give times=, such "
                "as times=501. result.max, mean and their like are right with any times."
            )

    def _resize(self, capacity: int) -> None:
        """Change the room for samples in place, since a copy would double the memory."""
        samples = self._samples
        times, values = samples.times, samples.values
        times.resize(capacity, refcheck=False)
        values.resize(capacity * samples.width, refcheck=False)
        samples.times, samples.values, samples.capacity = times, values, capacity
