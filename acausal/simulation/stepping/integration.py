"""Drives the native loop through one run, in slices, and does the rare work between them."""

from __future__ import annotations

import contextlib
import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, Ints, Mask, indices, ints, mask_of, positions
from acausal.core.errors import ModelError, SimulationError, StartError, warn
from acausal.results.events import Violation
from acausal.runtime import status
from acausal.runtime.events.root_finding import ZeroCrossing
from acausal.runtime.integrators.collocation import Radau
from acausal.runtime.integrators.corrector import Corrector
from acausal.runtime.integrators.curves import StepCurve
from acausal.runtime.integrators.integrator import Integrator
from acausal.runtime.integrators.methods import EVENT_KINDS, Method
from acausal.runtime.loop import advance
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.output.recorder import Recorder
from acausal.runtime.problem import STATE, STILL
from acausal.runtime.run import NOTHING, REQUEST, RunState
from acausal.simulation.delay_history import History
from acausal.simulation.diagnostics.event_failures import (
    describe_event_failure,
    describe_minimum_norm,
)
from acausal.simulation.diagnostics.run_failures import (
    explain_breakdown,
    explain_chattering,
    explain_failed_event,
    explain_violation,
    judge_impulse,
)
from acausal.simulation.diagnostics.validity import Validity
from acausal.simulation.initialization.consistent_start import Start, find_start, renew_mixing
from acausal.simulation.initialization.event_setup import arm_events
from acausal.simulation.initialization.nominal_tolerances import set_tolerances
from acausal.simulation.initialization.nonlinear_search import solve_from_guess
from acausal.simulation.initialization.state_selection import Choice, choose_states
from acausal.simulation.initialization.table_schedules import new_peaks
from acausal.simulation.memory import describe_shortage
from acausal.simulation.program import Program
from acausal.simulation.progress import Progress
from acausal.simulation.settings import Settings
from acausal.simulation.stepping.adaptive_tolerances import describe_states, new_scales
from acausal.simulation.stepping.event_recording import EventLog, enlarge_log, new_log
from acausal.simulation.stepping.method_selection import (
    MAX_DENSE,
    compute_poles,
    first_choice,
    has_lasting_mode,
    new_choice,
)
from acausal.simulation.stepping.pulse_guard import watch_pulses
from acausal.sparse.suitesparse import Outside, amd_order, take_over

_SLICE_SECONDS = 0.05
_FIRST_SLICE_WORK = 300_000  # Jacobian entries times steps
_LONGEST_SHARE = 0.987 / 50  # of the run; out of step with any round period
_CHATTER_WINDOW = 300_000  # steps


class Integration:
    """One run from start to stop. `kept` are the places in the point that it records.

    The values before and after events are kept from the one numbered `first_shown` on.
    """

    def __init__(
        self,
        program: Program,
        p: Floats,
        settings: Settings,
        kept: Indices,
        first_shown: int = 0,
    ) -> None:
        self.program, self.p, self.settings = program, p, settings
        self.run = run = RunState()
        clock = settings.start if settings.frozen_at is None else settings.frozen_at
        run.problem = self.problem = program.problem(p, clock)
        self.problem.is_frozen = settings.frozen_at is not None
        set_tolerances(program, self.problem, settings)
        self._scales = new_scales(program, self.problem, p, settings)
        self.solver = first_choice(program, p, settings)
        """The method in use."""
        run.output, run.method = self._output(kept), Method()
        run.method_choice = new_choice(program, settings)
        run.method.fixed_step = settings.fixed_step or 0.0
        run.now, run.end = settings.start, settings.stop
        run.max_step, run.max_step_share = settings.max_step or np.inf, self._longest_share()
        self.validity: Validity | None = None
        if program.is_watched and not self.problem.is_frozen:
            self.validity = Validity(program, self.problem, p)
            run.has_limits, run.limits = 1, self.validity.watch
            if not settings.fixed_step and (peaks := new_peaks(program, p)):
                run.has_peaks, run.peaks = 1, peaks
        self._counts = {"steps": 0, "rejected_steps": 0, "state_changes": 0}
        self._notices: dict[int, str] = {}
        self._told: set[int] = set()
        self._searched_at = np.nan, 0
        self._window = 0, 0, settings.start
        start = self._find_start()
        # What an earlier run or a steady state has left may be the rounding of a zero.
        self._scales.given = start.given.z if settings.carried is None else 0 * start.given.z
        self.problem.clock[STILL] = self.problem.is_frozen
        if run.has_limits or program.flat.events:
            run.curve = StepCurve()
        if program.flat.events:
            self._add_events(kept, first_shown)
        self._outside: Outside | None = None
        self._use_states(start.states, start.consistency)

    @property
    def now(self) -> float:
        return float(self.run.now)

    @property
    def step_count(self) -> int:
        return self._counts["steps"] + self.run.integrator.step_count

    @property
    def linear_solver(self) -> str:
        if self._outside and self._outside.is_used:
            return self._outside.name
        return "amd" if self.settings.linear_solver == "amd" else "builtin"

    @property
    def violations(self) -> list[Violation]:
        return self.validity.violations if self.validity else []

    @property
    def ending(self) -> str | None:
        """The message of the `ac.terminate` that has ended the run."""
        if not self.run.has_events or (action := self.run.iteration.actions.ending) < 0:
            return None
        events = self.program.flat.events
        return events.messages[int(events.actions.formula[action])]

    def recorded(self) -> tuple[Floats, Floats]:
        """The output times so far, and a line of values for each."""
        output = self.run.output
        values = output.values.reshape(output.capacity, output.width)[: output.count]
        return output.times[: output.count], values

    def event_log(self) -> EventLog | None:
        return EventLog.of(self.run.iteration.log) if self.run.has_events else None

    def delay_history(self) -> History | None:
        return History.of(self.problem.delays) if self.problem.has_delays else None

    def replayed_events(self) -> EventLog:
        """Run until the window of events is full."""
        log = self.run.iteration.log
        with contextlib.suppress(SimulationError):  # the run that is replayed has told of it
            self.complete(is_enough=lambda: log.count >= log.first_shown + log.max_shown)
        return EventLog.of(log)

    def counts(self) -> dict[str, int]:
        problem = self.problem
        return self._stepper_counts() | {
            "events": self.run.iteration.log.count if self.run.has_events else 0,
            "residuals": problem.residual_count,
            "jacobians": problem.jacobian_count,
            "factorizations": problem.factor_count,
        }

    def complete(
        self, most_steps: float = np.inf, is_enough: Callable[[], bool] | None = None
    ) -> bool:
        """Run to the stop time; false if `is_enough` has ended it, there or sooner."""
        settings, outcome, has_enough = self.settings, status.RUNNING, False
        title = self.program.flat.names.title
        progress = Progress(title, settings.start, settings.stop, settings.progress)
        budget = self.first_budget()
        try:
            while outcome != status.FINISHED and not has_enough:
                began = time.perf_counter()
                outcome = advance(self.run, budget)
                if outcome == status.RUNNING:
                    growth = min(_SLICE_SECONDS / (time.perf_counter() - began + 1e-9), 4.0)
                    budget = max(1, int(budget * growth))
                self.attend(outcome, most_steps)
                has_enough = is_enough is not None and is_enough()
                progress.show(self.now)
        finally:
            progress.close()
        self._release_closures()
        return not has_enough

    def first_budget(self) -> int:
        work = _FIRST_SLICE_WORK // (self.problem.entry_count + 100)
        return 1 if self.program.has_calls else max(1, work)

    def attend(self, outcome: int, most_steps: float = np.inf) -> None:
        """Do what the native loop has come back for."""
        if outcome == status.FINISHED:
            return
        if outcome != status.RUNNING and not self._make_room(outcome):
            self._resolve(outcome)
        self._check_pace(most_steps)

    def warn(self) -> None:
        """Of what has happened on the way, each thing once."""
        # A fault in a branch of `where` that was not taken has had no effect.
        if (fault := self.problem.owner.calls.fault) and self.problem.undefined_count:
            text = f"{fault}. The solver took that for NaN and went around it; check that it may."
            self._notices.setdefault(status.NOT_FINITE, text)
        for kind in sorted(self._notices.keys() - self._told):
            self._told.add(kind)
            warn(self._notices[kind])
        if self.validity:
            self.validity.warn()

    def _add_events(self, kept: Indices, first_shown: int) -> None:
        run, instant = self.run, self.problem.iteration
        arm_events(self.program, self.problem, self.p, self.settings)
        instant.log = new_log(self.program.flat.events, kept, first_shown)
        run.crossing = crossing = ZeroCrossing()
        crossing.state_events, crossing.logic, crossing.curve = (
            instant.state_events,
            instant.logic,
            run.curve,
        )
        run.crossings_left = -1
        run.iteration, run.has_events, run.due, run.is_scanned = instant, 1, REQUEST, 1

    def _find_start(self) -> Start:
        try:
            return find_start(self.program, self.problem, self.p, self.settings)
        except StartError:
            self._blame_requirement(self.settings.start, self.program.system.unknowns.rate >= 0)
            raise

    def _blame_requirement(self, now: float, is_trusted: Mask) -> None:
        """A requirement often guards the very point at which an equation breaks down."""
        if self.validity and (reason := self.validity.failing(self.problem.z, is_trusted)):
            raise explain_violation(self.program, now, reason)

    def _make_room(self, outcome: int) -> bool:
        run = self.run
        if outcome == status.NEEDS_MEMORY:
            for closure in (run.consistency, run.integrator.corrector.system):
                closure.grow()
            if run.states_can_change:
                run.constraints.grow()
            if run.method.uses_radau:
                run.method.radau.factors.make_room(run.integrator.corrector.system.lu)
        elif outcome == status.OUTPUT_FULL:
            self._enlarge(run.output, 2 * run.output.capacity)
        elif outcome == status.LOG_FULL:
            enlarge_log(run.iteration.log)
        elif outcome == status.DELAY_BUFFER_FULL:
            self.problem.delays.grow()
        else:
            return False
        return True

    def _resolve(self, outcome: int) -> None:
        run, program, problem = self.run, self.program, self.problem
        if outcome == status.AT_IMPULSE:
            if notice := judge_impulse(program, problem, self.p, run.consistency, self._states):
                self._notices.setdefault(outcome, notice)
                run.iteration.reports_impulses = (
                    not problem.is_linear or program.has_doublets or program.has_switched_impulses
                )
        elif outcome == status.MINIMUM_NORM_USED:
            self._notices[outcome] = describe_minimum_norm(program, problem, run.consistency)
        elif outcome == status.RESELECT_STATES:
            self._choose_states_again()
        elif outcome == status.CHANGE_METHOD:
            self._change_method()
        elif outcome == status.NEEDS_POLES:
            closure = run.integrator.corrector.system
            run.method_choice.has_lasting_mode = has_lasting_mode(
                problem, closure, self.settings, run.method_choice.cycles, self.now
            )
        elif outcome == status.AT_REST:
            if self._stays_at_rest():
                self._scales.decay.stop_tracking()
        elif outcome == status.LIMIT_VIOLATED:
            self._note_violation()
        elif status.is_event_failure(outcome):
            cause = describe_event_failure(program, problem, outcome, run.consistency)
            raise explain_failed_event(program, self.now, cause, outcome, problem.owner.calls.fault)
        elif not ((run.must_restart or run.is_in_event) and self._restart_by_search()):
            self._blame_requirement(self.now, program.system.unknowns.is_controlled)
            raise self._breakdown(outcome)

    def _breakdown(self, outcome: int) -> SimulationError:
        return explain_breakdown(self.program, self.p, self.run.integrator, outcome)

    def _restart_by_search(self) -> bool:
        """Set out from the values before the event, which the history still has."""
        problem, run = self.problem, self.run
        attempt = self.now, problem.mode_count
        if self._searched_at == attempt:
            return False
        self._searched_at = attempt
        if run.integrator.step_count:
            slots = run.consistency.unknowns
            problem.z[slots] = run.integrator.copy_last_z()[slots]
        return solve_from_guess(self.program, problem, run.consistency) == status.OK

    def _note_violation(self) -> None:
        assert self.validity is not None
        run = self.run
        when = min(run.integrator.origin + run.limits.elapsed, run.now)
        if reason := self.validity.note(when):
            run.has_limits = run.is_limit_check_due = run.is_step_unrecorded = 0
            run.horizon, run.now, run.end, run.due = run.limits.elapsed, when, when, NOTHING
            while (outcome := advance(run, 1_000)) == status.RUNNING or self._make_room(outcome):
                pass  # the outputs within this last step
            raise explain_violation(self.program, when, reason)

    def _output(self, kept: Indices) -> Recorder:
        output, times = Recorder(), self.settings.times
        output.width, output.kept = len(kept), ints(kept)
        output.every_step = times is None
        self._enlarge(output, 64 if times is None else len(times))
        if times is not None:
            np.minimum(np.maximum(times, self.settings.start), self.settings.stop, out=output.times)
        return output

    def _values_per_line(self, output: Recorder) -> int:
        return output.width

    def _enlarge(self, output: Recorder, capacity: int) -> None:
        if reason := describe_shortage(self._values_per_line(output), capacity):
            error = SimulationError if output.count else ModelError
            raise error(f"{reason} Name what you need in outputs=, or ask for fewer times=.")
        times, values = np.empty(capacity), np.empty(capacity * output.width)
        if output.count:
            times[: len(output.times)], values[: len(output.values)] = output.times, output.values
        output.times, output.values, output.capacity = times, values, capacity

    def _use_states(self, choice: Choice, consistency: SquareSystem) -> None:
        program, run, problem = self.program, self.run, self.problem
        self._choice, self._states = choice, choice.free
        run.method.uses_radau = self.solver == "radau"
        ordering = amd_order if self.settings.linear_solver == "amd" else None
        closure = program.step_system(choice.free, ordering)
        if not (run.method.uses_radau or problem.has_modes):
            self._outside = take_over(closure.lu, self.settings.linear_solver)
        corrector = Corrector(problem, closure, program.system.unknowns.is_controlled)
        kept = run.output.kept
        find = functools.partial(find_columns, program, closure, choice.free, indices(kept))
        columns = program.remember("columns", find, choice.free.tobytes(), kept.tobytes(), ordering)
        corrector.margins, corrector.margin_count = columns.of_margins, len(columns.of_margins)
        run.integrator = Integrator(corrector, self._scales, self.settings.start, run.max_step)
        awaited = self.validity.awaited if self.validity else choice.free[:0]
        describe_states(
            program, self._scales, closure, choice.free, problem.is_frozen != 0, awaited
        )
        if not (problem.is_frozen or self.settings.fixed_step):
            watch_pulses(program, self.p, run.integrator)
        run.integrator.origin, run.reached, run.horizon = run.now, 0.0, 0.0
        run.must_restart, run.bounce, problem.is_stale = 1, np.inf, 1
        run.consistency, run.states_can_change = consistency, choice.can_change
        if run.method.uses_radau:
            run.method.radau = Radau(closure)
            run.method.allocate(EVENT_KINDS, "first_steps")
        if choice.can_change:
            run.constraints = program.square_system(choice.constraints, choice.dependent)
            run.best_pivots = np.zeros(run.constraints.size)
        if run.has_events:
            is_state = columns.is_state[: len(problem.roles)]
            problem.roles[:] = problem.roles & ~STATE | STATE * is_state
        if run.has_events or run.has_limits:
            run.curve.columns, run.curve.state_columns = columns.of_places, columns.of_derivatives
        run.output.is_solved, run.output.columns = columns.needs_solving, columns.of_kept

    def _longest_share(self) -> float:
        """Where equations read the time, or have kinks or switches, lest a pulse be missed."""
        settings, program = self.settings, self.program
        is_limited = (
            program.reads_time or program.has_kinks or len(program.flat.events.switches.slot)
        )
        is_free = self.problem.is_frozen or settings.max_step or settings.fixed_step
        return _LONGEST_SHARE if is_limited and not is_free else np.inf

    def _choose_states_again(self) -> None:
        is_remixed = renew_mixing(self.program, self.problem, self.p)
        choice = choose_states(self.program, self.problem)
        if len(choice.free) != len(self._states) or len(choice.surplus):
            raise self._breakdown(status.SINGULAR)
        if np.array_equal(choice.free, self._states) and not is_remixed:
            self.run.best_pivots[:] = 0
            self.run.is_reviewed = 1
        else:
            self._begin_anew(choice)
            self._counts["state_changes"] += 1

    def _stays_at_rest(self) -> bool:
        """Return whether the present point is stable, and nothing is to come that could move it."""
        run, closure = self.run, self.run.integrator.corrector.system
        is_disturbed = bool(self.program.reads_time or self.problem.has_delays)
        if run.has_events:
            is_disturbed |= (
                run.iteration.state_events.count > 0 or run.iteration.logic.next_time < run.end
            )
        if is_disturbed or run.end < self.settings.stop or closure.size > MAX_DENSE:
            return False
        return bool((compute_poles(self.problem, closure).real * (run.end - run.now) < 1).all())

    def _change_method(self) -> None:
        self.solver, self.run.method.bdf_steps = "bdf" if self.solver == "radau" else "radau", 0
        self._begin_anew(self._choice)

    def _begin_anew(self, choice: Choice) -> None:
        """Go on from the present point with another stepper."""
        self.run.method_choice.earlier_cycles = self.run.method_choice.cycles
        self._release_closures()
        self._counts, self._outside = self._stepper_counts(), None
        self._use_states(choice, self.program.system_with_fixed(choice.free))

    def _stepper_counts(self) -> dict[str, int]:
        """Those of this stepper, added to those of the steppers for earlier states."""
        stepper, counts = self.run.integrator, dict(self._counts)
        counts["steps"] += stepper.step_count
        counts["rejected_steps"] += stepper.rejected_count + stepper.corrector.failure_count
        return counts

    def _release_closures(self) -> None:
        if self._outside:
            self._outside.close()
        self.run.consistency.release()
        self.run.integrator.corrector.system.release()

    def _check_pace(self, most_steps: float) -> None:
        counts, (steps, rejected, then) = self.counts(), self._window
        if counts["steps"] > most_steps:
            raise self._breakdown(status.STEP_TOO_SMALL)
        has_loops = bool(self.program.flat.mechanism.loops)
        if counts["steps"] - steps < _CHATTER_WINDOW / (20 if has_loops else 1):
            return
        self._window = counts["steps"], counts["rejected_steps"], self.now
        is_crawling = self.now - then < 0.01 * (self.settings.stop - self.now)
        # Where Newton's method keeps failing the steps are held short, and then few are rejected.
        share = 0.01 if self.now - then < 1e-3 * (self.settings.stop - self.now) else 0.2
        is_struggling = counts["rejected_steps"] - rejected > share * (counts["steps"] - steps)
        if has_loops and is_crawling and is_struggling:
            raise self._breakdown(status.STEP_TOO_SMALL)
        may_chatter = self.program.has_free_switches or self.program.flat.lookups
        if may_chatter and is_crawling and is_struggling:
            raise explain_chattering(self.program, self.run.integrator)


class Columns(NamedTuple):
    is_state: Mask
    """Per place in z."""
    of_places: Ints
    of_derivatives: Ints
    """Per place in z, the column of the state whose time derivative it holds, or -1."""
    of_kept: Ints
    of_margins: Ints
    needs_solving: bool
    """Whether more than states and held values is kept."""


def find_columns(
    program: Program, closure: SquareSystem, states: Indices, kept: Indices
) -> Columns:
    size = len(program.system.unknowns) + 1
    is_state = mask_of(size + program.flat.events.clock_size, states)
    return Columns(
        is_state[:size],
        ints(positions(size, indices(closure.unknowns))),
        ints(positions(size, indices(closure.derivatives))),
        ints(positions(len(is_state), indices(closure.unknowns))[kept]),
        ints(np.flatnonzero(program.is_margin[closure.unknowns]) if program.is_watched else []),
        not (is_state[kept] | (kept >= size - 1)).all(),
    )
