"""Drives the native loop through one run, in slices, and does the rare work between them."""

from __future__ import annotations

import time

import numpy as np

from acausal.arrays import Floats, Indices, Mask, ints, mask_of
from acausal.errors import ModelError, SimulationError, StartError, warn
from acausal.simulation import failures, search
from acausal.simulation.impulses import pass_impulse
from acausal.simulation.memory import shortage
from acausal.simulation.program import Program
from acausal.simulation.progress import Progress
from acausal.simulation.settings import Settings
from acausal.simulation.start import Start, find_start
from acausal.simulation.states import Choice, choose_states
from acausal.simulation.tolerances import Extent, Sizes, resolve_small_starts, set_tolerances
from acausal.simulation.validity import Validity
from acausal.solver import status
from acausal.solver.bdf import Stepper
from acausal.solver.closure import Closure
from acausal.solver.corrector import Corrector
from acausal.solver.loop import Output, Run, advance

_SLICE_SECONDS = 0.05
_FIRST_SLICE_WORK = 300_000  # Jacobian entries times steps
_LEAST_STEPS = 50  # where equations read the time, so that no slow pulse is stepped over
_LEAST_STEPS_WITH_SWITCHES = 1_000
_STEPS_PER_PULSE = 101.3  # in each period
_CHATTER_WINDOW = 300_000  # steps


class Integration:
    """One pass from start to stop. `kept` are the places in z that it records."""

    def __init__(
        self, program: Program, p: Floats, settings: Settings, kept: Indices, sizes: Sizes
    ) -> None:
        self.program, self.p, self.settings = program, p, settings
        self.run = run = Run()
        clock = settings.start if settings.frozen_at is None else settings.frozen_at
        run.problem = self.problem = program.problem(p, clock)
        self.problem.is_frozen = settings.frozen_at is not None
        set_tolerances(self.problem, settings, sizes)
        run.output, run.stops = self._output(kept), self._stops()
        run.corner_count, run.has_impulses = len(run.stops) - 1, program.has_impulses
        self.extent = Extent.nothing(self.problem.spare)
        self.validity: Validity | None = None
        if program.is_watched and not self.problem.is_frozen:
            self.validity = Validity(program, self.problem, p)
            run.is_watched, run.watch = 1, self.validity.watch
        self._counts = {"steps": 0, "rejected_steps": 0, "state_changes": 0}
        self._impulse_warning: str | None = None
        self._searched_at = np.nan
        self._window = 0, 0, settings.start
        start = self._find_start()
        resolve_small_starts(program, self.problem, settings)
        self._use_states(start.states, start.consistency, settings.start)

    @property
    def now(self) -> float:
        return float(self.run.stepper.origin + self.run.stepper.elapsed)

    def recorded(self) -> tuple[Floats, Floats]:
        """The output times so far, and a line of values for each."""
        output = self.run.output
        values = output.values.reshape(output.capacity, output.width)[: output.count]
        return output.times[: output.count], values

    def counts(self) -> dict[str, int]:
        problem = self.problem
        return self._stepper_counts() | {
            "events": self.run.next_stop,
            "residuals": problem.residual_count,
            "jacobians": problem.jacobian_count,
            "factorisations": problem.factor_count,
        }

    def complete(self, most_steps: float = np.inf, until_recorded: bool = False) -> None:
        """Run to the stop time, or only until all outputs are there."""
        settings, output = self.settings, self.run.output
        title = self.program.flat.names.title
        progress = Progress(title, settings.start, settings.stop, settings.progress)
        work = _FIRST_SLICE_WORK // (self.problem.entry_count + 100)
        budget = 1 if self.program.kernels.has_calls else max(1, work)
        try:
            while not (until_recorded and output.count == output.capacity):
                began = time.perf_counter()
                outcome = advance(self.run, budget)
                self.problem.owner.calls.pass_on_interruption()
                if outcome == status.FINISHED:
                    break
                if outcome == status.RUNNING:
                    growth = min(_SLICE_SECONDS / (time.perf_counter() - began + 1e-9), 4.0)
                    budget = max(1, int(budget * growth))
                else:
                    self._attend(outcome)
                self._check_pace(most_steps)
                progress.show(self.now)
        finally:
            progress.close()
        self._note_sizes()
        self._release_closures()

    def warn(self) -> None:
        """Of what happened on the way."""
        if self._impulse_warning:
            warn(self._impulse_warning)
        if self.validity:
            self.validity.warn()
        # A fault in a branch of `where` that was not taken has had no effect.
        if (fault := self.problem.owner.calls.fault) and self.problem.undefined_count:
            warn(f"{fault}. The solver took that for NaN and went around it; check that it may.")

    def _stops(self) -> Floats:
        """The corners within the run, then its end."""
        start, stop = self.settings.start, self.settings.stop
        corners = [] if self.problem.is_frozen else self.p[self.program.system.corners].tolist()
        return np.array([*sorted({t for t in corners if start < t <= stop}), stop])

    def _find_start(self) -> Start:
        try:
            return find_start(self.program, self.problem, self.p, self.settings)
        except StartError:
            self._blame_requirement(self.settings.start, self.program.system.unknowns.rate >= 0)
            raise

    def _blame_requirement(self, now: float, is_trusted: Mask) -> None:
        """A requirement often guards the very point at which an equation breaks down."""
        if self.validity and (reason := self.validity.failing(self.problem.z, is_trusted)):
            raise failures.violated(self.program, now, reason)

    def _attend(self, outcome: int) -> None:
        run = self.run
        if outcome == status.NEEDS_ROOM:
            for closure in (run.consistency, run.stepper.corrector.closure):
                closure.make_room()
            if run.states_can_change:
                run.constraints.make_room()
        elif outcome == status.OUTPUT_FULL:
            self._enlarge(run.output, 2 * run.output.capacity)
        elif outcome == status.AT_CORNER:
            notice = pass_impulse(self.program, self.problem, self.p, run.consistency, self._states)
            self._impulse_warning = self._impulse_warning or notice
        elif outcome == status.STATES_WEAK:
            self._choose_states_again()
        elif outcome == status.VIOLATED:
            self._note_violation()
        elif not (run.must_restart and self._restart_by_search()):
            self._blame_requirement(self.now, self.program.system.unknowns.is_controlled)
            raise self._breakdown(outcome)

    def _breakdown(self, outcome: int) -> SimulationError:
        return failures.breakdown(self.program, self.p, self.run.stepper, outcome)

    def _restart_by_search(self) -> bool:
        """Set out from the values before the corner, which the history still has."""
        if self.run.stepper.step_count == 0 or self._searched_at == self.now:
            return False
        self.problem.z[:-1], self._searched_at = self.run.stepper.last_z(), self.now
        return search.solve(self.program, self.problem, self.run.consistency) == status.OK

    def _note_violation(self) -> None:
        assert self.validity is not None
        run, output = self.run, self.run.output
        when = run.stepper.origin + run.watch.elapsed
        if reason := self.validity.note(when):
            run.is_watched = run.is_watch_due = 0
            run.corner_count, run.stops[run.next_stop] = run.next_stop, when
            advance(run, output.capacity + 1)  # the outputs within this last step
            output.count = int(output.times[: output.count].searchsorted(when, side="right"))
            run.stepper.elapsed = run.watch.elapsed
            raise failures.violated(self.program, when, reason)

    def _output(self, kept: Indices) -> Output:
        output, times = Output(), self.settings.times
        output.width, output.kept = len(kept), ints(kept)
        output.every_step = times is None
        self._enlarge(output, 64 if times is None else len(times))
        if times is not None:
            np.minimum(np.maximum(times, self.settings.start), self.settings.stop, out=output.times)
        return output

    def _enlarge(self, output: Output, capacity: int) -> None:
        if reason := shortage(output.width, capacity):
            error = SimulationError if output.count else ModelError
            raise error(f"{reason} Name what you need in outputs=, or ask for fewer times=.")
        times, values = np.empty(capacity), np.empty(capacity * output.width)
        if output.count:
            times[: len(output.times)], values[: len(output.values)] = output.times, output.values
        output.times, output.values, output.capacity = times, values, capacity

    def _use_states(self, choice: Choice, consistency: Closure, now: float) -> None:
        program, run = self.program, self.run
        self._states = choice.free
        is_controlled = program.system.unknowns.is_controlled
        corrector = Corrector(self.problem, program.stepping(choice.free), is_controlled)
        run.stepper = Stepper(corrector, self._max_step())
        run.stepper.origin, run.must_restart = now, 1
        run.consistency, run.states_can_change = consistency, choice.can_change
        if choice.can_change:
            run.constraints = program.closure(choice.constraints, choice.dependent)
            run.best_pivots = np.zeros(run.constraints.size)
        run.output.is_solved = not mask_of(len(is_controlled), choice.free)[run.output.kept].all()

    def _max_step(self) -> float:
        settings, program = self.settings, self.program
        if settings.max_step is not None:
            return settings.max_step
        span = 0.987 * (settings.stop - settings.start)  # out of step with any round period
        if not program.reads_time or self.problem.is_frozen:
            return np.inf
        steps = _LEAST_STEPS_WITH_SWITCHES if program.has_free_switches else _LEAST_STEPS
        pulses = span * np.nan_to_num(abs(self.p[program.system.pulse_rates])).max(initial=0)
        return float(span / max(steps, _STEPS_PER_PULSE * pulses))

    def _choose_states_again(self) -> None:
        choice = choose_states(self.program, self.problem)
        if len(choice.free) != len(self._states) or len(choice.surplus):
            raise self._breakdown(status.SINGULAR)
        if np.array_equal(choice.free, self._states):
            self.run.best_pivots[:] = 0
            self.run.is_reviewed = 1
        else:
            self._note_sizes()
            self._release_closures()
            self._counts = self._stepper_counts()
            self._counts["state_changes"] += 1
            consistency = self.program.holding(choice.free)
            self._use_states(choice, consistency, self.now)

    def _stepper_counts(self) -> dict[str, int]:
        """Those of this stepper, added to those of the steppers for earlier states."""
        stepper, counts = self.run.stepper, dict(self._counts)
        counts["steps"] += stepper.step_count
        counts["rejected_steps"] += stepper.rejected_count + stepper.corrector.failure_count
        return counts

    def _release_closures(self) -> None:
        self.run.consistency.release()
        self.run.stepper.corrector.closure.release()

    def _note_sizes(self) -> None:
        stepper = self.run.stepper
        slots = stepper.corrector.closure.slots
        lowest, highest, worst, noise = self.extent
        lowest[slots] = np.minimum(lowest[slots], stepper.lowest)
        highest[slots] = np.maximum(highest[slots], stepper.highest)
        # What follows from the states, such as a constant height, may show only their errors.
        is_judged = stepper.is_state + self.program.system.unknowns.is_preferred[slots] > 0
        worst[slots] = np.maximum(worst[slots], np.where(is_judged, stepper.worst, np.nan))
        noise[slots] = np.maximum(noise[slots], stepper.corrector.worst_noise)

    def _check_pace(self, most_steps: float) -> None:
        counts, (steps, rejected, then) = self.counts(), self._window
        if counts["steps"] > most_steps:
            raise self._breakdown(status.STEP_TOO_SMALL)
        if counts["steps"] - steps < _CHATTER_WINDOW:
            return
        self._window = counts["steps"], counts["rejected_steps"], self.now
        is_crawling = self.now - then < 0.01 * (self.settings.stop - self.now)
        is_struggling = counts["rejected_steps"] - rejected > 0.2 * (counts["steps"] - steps)
        if self.program.has_free_switches and is_crawling and is_struggling:
            raise failures.chatter(self.program, self.run.stepper)
