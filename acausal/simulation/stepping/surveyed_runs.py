"""Runs with a survey: the native monitor follows some variables through the inside of each step.

That gives their true extremes and integrals, and the samples for the default output times.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from acausal.compiler.codegen.kernels import Formulas
from acausal.compiler.structure.aliases import GROUND
from acausal.compiler.structure.nodal import SlotReader
from acausal.core.arrays import Floats, Indices, distinct, indices, ints, mask_of, positions
from acausal.core.errors import SimulationError
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.output.monitor import NODE_COUNT, OutputMonitor, VariableReader
from acausal.runtime.output.thinning import LINE_ERROR, Thinning, thin_samples
from acausal.runtime.polynomials import TERMS
from acausal.simulation.diagnostics.run_failures import describe_stop
from acausal.simulation.initialization.state_selection import StateChoice
from acausal.simulation.memory import count_times_that_fit, describe_shortage
from acausal.simulation.program import Located, Program
from acausal.simulation.settings import Settings
from acausal.simulation.stepping import error_control
from acausal.simulation.stepping.integration import Integration, new_recorder
from acausal.tables.parameter_array import ParameterArray

_PER_VARIABLE = "base", "lowest", "highest", "sums", "squares", "noise", "noise_sums"
_BATCH_BYTES = 32e6
_MIN_BATCH, _FIRST_CAPACITY = 400, 2_000  # samples
# The final size is predicted once a result has this share of the memory limit, or this many times.
_TRUSTED_SHARE, _TRUSTED_COUNT = 0.1, 1_000_000
_MARGIN = 4.0  # by which a prediction must pass the limit


class SurveyPlan(NamedTuple):
    """How the native code computes some roots. A root is a variable that stands for its aliases."""

    roots: Indices
    """Their slots, in rising order."""
    reader: SlotReader
    formulas: Formulas | None
    arguments: error_control.CompiledPulseArguments


def find_roots(
    program: Program, p: ParameterArray, located: Located
) -> tuple[Indices, Floats, Floats]:
    """Write each located path as `scale * root + offset`, and return these three."""
    aliases, slots = program.system.elimination.aliases, np.full(len(located.is_variable), GROUND)
    slots[located.is_variable] = program.system.slots.find(located.slots)
    offsets = p[aliases.offset[slots]]
    offsets[~located.is_variable] = p[located.parameters]
    return indices(aliases.root[slots]), p[aliases.scale[slots]], offsets


def plan_survey(program: Program, roots: Indices) -> SurveyPlan:
    roots = distinct(roots)
    reader = program.system.elimination.make_reader(roots, program.system.recipe.values)
    formulas = Formulas(reader.steps) if reader.steps else None
    arguments = error_control.compile_arguments(reader.steps, reader.size)
    return SurveyPlan(roots, reader, formulas, arguments)


@dataclass(frozen=True)
class SurveyStatistics:
    """What a survey has found for each root. The integrals are of the difference from `base`."""

    roots: Indices
    start: float
    stop: float
    is_repeated: bool
    """True if they come from a repetition of the run."""
    base: Floats
    lowest: Floats
    highest: Floats
    sums: Floats
    squares: Floats

    def covers(self, roots: Indices, start: float, stop: float) -> bool:
        return (start, stop) == (self.start, self.stop) and bool(np.isin(roots, self.roots).all())

    def evaluate(self, roots: Indices, scales: Floats, offsets: Floats) -> Floats:
        """Return rows of the least, the greatest, the integral and the integral of the square.

        Each column is for one `scale * root + offset`.
        """
        rows, duration = self.roots.searchsorted(roots), self.stop - self.start
        lowest, highest = self.lowest[rows], self.highest[rows]
        is_finite = np.isfinite(lowest) & np.isfinite(highest)
        with np.errstate(all="ignore"):
            ends = scales * np.array([lowest, highest]) + offsets
            ends[:, np.isnan(self.sums[rows]) & (is_finite | (lowest > highest))] = np.nan
            base, sums = scales * self.base[rows] + offsets, scales * self.sums[rows]
            squares = scales**2 * self.squares[rows] + base * (2 * sums + base * duration)
            integrals = sums + base * duration, np.maximum(squares, 0)
        return np.array([ends.min(axis=0), ends.max(axis=0), *integrals])


class SurveyedIntegration(Integration):
    """A run that also follows the variables of a plan through each step."""

    def __init__(
        self,
        program: Program,
        p: ParameterArray,
        settings: Settings,
        kept: Indices,
        plan: SurveyPlan,
    ) -> None:
        self._plan, self._monitor = plan, _new_monitor(program, plan, p, settings)
        super().__init__(program, p, settings, kept)
        self.run.has_monitor, self.run.monitor = 1, self._monitor

    def read_statistics(
        self, start: float, stop: float, is_repeated: bool = False
    ) -> SurveyStatistics:
        monitor = self._monitor
        found = monitor.base, monitor.lowest, monitor.highest, monitor.sums, monitor.squares
        return SurveyStatistics(self._plan.roots, start, stop, is_repeated, *map(np.copy, found))

    def estimate_noise(self, located: Located) -> Floats:
        """Return for each located path the mean noise that the solver's errors cause in it."""
        roots, scales, _ = find_roots(self.program, self.p, located)
        sums = self._monitor.noise_sums[self._plan.roots.searchsorted(roots)]
        return np.asarray(abs(scales) * sums / (self._monitor.duration + 1e-300))

    def _use_states(self, choice: StateChoice, consistency: SquareSystem) -> None:
        super()._use_states(choice, consistency)
        monitor, places, size = self._monitor, self._monitor.reader.places, self.problem.z_size
        unknowns = indices(self.run.integrator.corrector.system.unknowns)
        reads_only_states = mask_of(size, choice.free)[places].all()
        monitor.is_solved = self.run.output.is_solved or not reads_only_states
        monitor.columns, monitor.noise_step = ints(positions(size, unknowns)[places]), 0


def _new_monitor(
    program: Program, plan: SurveyPlan, p: ParameterArray, settings: Settings
) -> OutputMonitor:
    monitor, reader = OutputMonitor(), VariableReader()
    own = plan.reader
    reader.size, reader.count, reader.followed = own.size, len(plan.roots), ints(own.aliases.root)
    reader.stored_count, reader.stored = len(own.stored), ints(own.stored)
    reader.places = ints(own.places[: len(own.stored)])
    reader.allocate(own.size, "values")
    if plan.formulas:
        reader.has_kernel, reader.kernel = 1, program.bind_kernel(plan.formulas, p)
    if plan.arguments.formulas:
        monitor.has_pulses = 1
        monitor.pulses = error_control.new_pulse_detector(program, plan.arguments, p)
    monitor.reader, monitor.tolerance = reader, min(max(settings.rtol, 1e-12), 1e-4)
    monitor.begins, monitor.ends = settings.start, math.inf
    monitor.span = monitor.length = settings.stop - settings.start
    monitor.allocate(reader.count, *_PER_VARIABLE, "estimated_noise", "seen_noise")
    monitor.allocate(NODE_COUNT * reader.count, "nodes")
    monitor.allocate(reader.stored_count, "saved")
    monitor.allocate(TERMS, "quartic")
    return monitor


class ResolvingIntegration(SurveyedIntegration):
    """A run whose result has the even times, and as many more as it takes to show the solution.

    The samples of the survey resolve every variable to a share of its range so far. They are
    thinned in large batches, so most are judged by the ranges of the whole run.
    """

    def __init__(
        self,
        program: Program,
        p: ParameterArray,
        settings: Settings,
        kept: Indices,
        plan: SurveyPlan,
    ) -> None:
        super().__init__(program, p, settings, kept, plan)
        monitor, grid = self.run.monitor, self.run.output
        self._max_count = count_times_that_fit(len(kept)) - grid.capacity
        batch = max(int(_BATCH_BYTES / (8 * len(kept) + 8)), _MIN_BATCH)
        self._batch = max(min(batch, self._max_count // 4), 16)
        self._samples = samples = new_recorder(kept, min(self._batch, _FIRST_CAPACITY))
        monitor.keeps_samples, monitor.samples = 1, samples
        self._thinning = thinning = Thinning()
        thinning.monitor, thinning.grid, thinning.line_error = monitor, grid, LINE_ERROR
        point = self.problem.point.copy()
        thinning.z, thinning.knowns = point, point[self.problem.z_size + 1 :]
        arrays = "allowed", "anchor", "previous", "current", "least_slope", "greatest_slope"
        thinning.allocate(monitor.reader.count, *arrays)
        self._last_growth = 0, settings.start

    def read_outputs(self) -> tuple[Floats, Floats]:
        """Return all times and a row of values for each. This ends the recording."""
        even_times, even_values = super().read_outputs()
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
        rows = earlier + np.arange(len(even_times))
        times[rows], values[rows] = even_times, even_values
        return times, values

    def _make_output_room(self) -> None:
        samples = self._samples
        if samples.capacity < self._batch:
            self._resize(min(4 * samples.capacity, self._batch))
            return
        thin_samples(self._thinning, 0)
        self._check_memory(self._thinning.kept_count)
        self._resize(max(samples.capacity, samples.count + self._batch))

    def _check_memory(self, count: int) -> None:
        """Stop a result that has reached the limit, or that will clearly go far past it."""
        (count_then, then), self._last_growth = self._last_growth, (count, self.now)
        expected = float(count)
        if count_then > min(_TRUSTED_SHARE * self._max_count, _TRUSTED_COUNT) and self.now > then:
            rate = (count - count_then) / (self.now - then)
            if 0.7 < rate * (self.now - self.settings.start) / count < 1.4:  # it grows steadily
                expected += rate * (self.settings.stop - self.now)
        if count + self._batch > self._max_count or expected > _MARGIN * self._max_count:
            needed = int(max(expected, self._max_count + 1e3))
            raise SimulationError(
                f"{describe_stop(self.program, self.now)}: it takes too many times to show every "
                f"variable. {describe_shortage(self._samples.width, needed)} Name what you need in "
                "outputs=, or give times=, such as times=501. result.max, mean and their like are "
                "right with any times."
            )

    def _resize(self, capacity: int) -> None:
        """Resize the arrays of samples in place, since a copy would double the memory."""
        samples = self._samples
        times, values = samples.times, samples.values
        times.resize(capacity, refcheck=False)
        values.resize(capacity * samples.width, refcheck=False)
        samples.times, samples.values, samples.capacity = times, values, capacity
