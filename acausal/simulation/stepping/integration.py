"""Drives the native loop through one run, in slices, and does the rare work between them."""

import functools
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, Ints, Mask, indices, ints, mask_of, positions
from acausal.core.errors import ModelError, SimulationError, StartError, warn
from acausal.core.knowns import IS_STEADY, TIME
from acausal.runtime import status
from acausal.runtime.events.root_finding import ZeroCrossing
from acausal.runtime.integrators.collocation import Radau
from acausal.runtime.integrators.corrector import Corrector
from acausal.runtime.integrators.curves import StepCurve
from acausal.runtime.integrators.integrator import DaeIntegrator
from acausal.runtime.integrators.methods import EVENT_KINDS, Method
from acausal.runtime.loop import advance
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.output.recorder import Recorder
from acausal.runtime.problem import STATE
from acausal.runtime.run import NOTHING, REQUEST, RunState
from acausal.simulation.delay_history import History
from acausal.simulation.diagnostics import run_failures
from acausal.simulation.diagnostics.run_failures import RequirementError, describe_stop
from acausal.simulation.diagnostics.validity import Validity
from acausal.simulation.initialization.consistent_start import Start, find_start, renew_mixing
from acausal.simulation.initialization.event_setup import arm_events, new_peaks
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.initialization.nonlinear_search import solve_from_guess
from acausal.simulation.initialization.state_selection import StateChoice, choose_states
from acausal.simulation.memory import describe_shortage
from acausal.simulation.program import Program
from acausal.simulation.progress import Progress
from acausal.simulation.settings import Settings
from acausal.simulation.stepping import method_selection
from acausal.simulation.stepping.error_control import detect_pulses, new_tolerances, set_traits
from acausal.simulation.stepping.event_recording import RecordedEvents, enlarge_log, new_log
from acausal.simulation.stepping.method_selection import has_lasting_mode, stays_at_rest
from acausal.sparse.suitesparse import SuiteSparseSolver, order_by_amd, take_over
from acausal.tables.parameter_array import ParameterArray

_SLICE_SECONDS = 0.05
_FIRST_SLICE_WORK = 300_000  # Jacobian entries times steps
_MAX_STEP_SHARE = 0.987 / 50  # of the run; an odd number, so that steps miss no round period
_CHATTER_WINDOW = 300_000  # steps


class Integration:
    """One run from start to stop. `kept` are the places in the point that it records.

    Attributes:
        solver: The method in use.
        directions: The number of directions along which a subclass integrates sensitivities.
    """

    directions = 0

    def __init__(
        self, program: Program, p: ParameterArray, settings: Settings, kept: Indices
    ) -> None:
        self.program, self.p, self.settings = program, p, settings
        self.run = run = RunState()
        run.problem = self.problem = problem = new_problem(program, p, settings)
        if settings.frozen_at is not None:
            problem.is_frozen, problem.knowns[TIME] = 1, settings.frozen_at
        self._tolerances = new_tolerances(program, problem, p, settings)
        self.solver = method_selection.choose_first_method(program, p, settings)
        run.output, run.method = self._new_output(kept), Method()
        run.method_choice = method_selection.new_method_choice(program, settings)
        run.method.fixed_step = settings.fixed_step or 0.0
        run.now, run.end, run.max_step = settings.start, settings.stop, settings.max_step or np.inf
        # A long step could miss a pulse where equations read the time, or have kinks or events.
        is_risky = (
            program.reads_time or program.has_kinks or len(program.flat.events.state_events.slot)
        )
        is_exempt = problem.is_frozen or settings.max_step or settings.fixed_step
        run.max_step_share = _MAX_STEP_SHARE if is_risky and not is_exempt else np.inf
        self.validity: Validity | None = None
        if program.is_watched and not problem.is_frozen:
            self.validity = Validity(program, problem, p)
            run.has_limits, run.limits = 1, self.validity.monitor
            if not settings.fixed_step and (peaks := new_peaks(program, p)):
                run.has_peaks, run.peaks = 1, peaks
        self._earlier_counts = {"steps": 0, "rejected_steps": 0, "state_changes": 0}
        self._warnings: dict[int, str] = {}  # by the status that has caused each
        self._warned: set[int] = set()
        self._last_search = np.nan, 0
        self._last_pace_check = 0, 0, settings.start
        start = self._find_start()
        # A tiny value from an earlier run or a steady state may be only a rounding error.
        self._tolerances.given = start.given.z if settings.carried is None else 0 * start.given.z
        problem.knowns[IS_STEADY] = problem.is_frozen
        if run.has_limits or program.flat.events:
            run.curve = StepCurve()
        if program.flat.events:
            self._add_events(kept)
        self._external_lu: SuiteSparseSolver | None = None
        self._use_states(start.states, start.consistency)

    @property
    def now(self) -> float:
        return float(self.run.now)

    @property
    def linear_solver(self) -> str:
        if self._external_lu and self._external_lu.is_used:
            return self._external_lu.name
        return "amd" if self.settings.linear_solver == "amd" else "builtin"

    @property
    def ending(self) -> str | None:
        """The message of the `ac.terminate` that has ended the run."""
        if not self.run.has_events or (action := self.run.iteration.actions.ending) < 0:
            return None
        events = self.program.flat.events
        return events.messages[int(events.actions.formula[action])]

    @property
    def first_slice_steps(self) -> int:
        """The number of steps in the first slice. An external function may take any time."""
        work = _FIRST_SLICE_WORK // (self.problem.entry_count + 100)
        return 1 if self.program.has_calls else max(1, work)

    def read_outputs(self) -> tuple[Floats, Floats]:
        """Return the output times so far, and a row of values for each."""
        return read_recorder(self.run.output)

    def read_events(self) -> RecordedEvents | None:
        return RecordedEvents.of(self.run.iteration.log) if self.run.has_events else None

    def read_history(self) -> History | None:
        return History.of(self.problem.delays) if self.problem.has_delays else None

    def count_work(self) -> dict[str, int]:
        return self._count_steps() | {
            "events": self.run.iteration.log.count if self.run.has_events else 0,
            "residuals": self.problem.residual_count,
            "jacobians": self.problem.jacobian_count,
            "factorizations": self.problem.factor_count,
        }

    def complete(
        self, max_steps: float = np.inf, is_enough: Callable[[], bool] | None = None
    ) -> bool:
        """Run to the stop time. Return False if `is_enough` has ended the run."""
        settings, outcome, has_enough = self.settings, status.RUNNING, False
        title, slice_steps = self.program.flat.names.title, self.first_slice_steps
        progress = Progress(title, settings.start, settings.stop, settings.progress)
        try:
            while outcome != status.FINISHED and not has_enough:
                began = time.perf_counter()
                outcome = advance(self.run, slice_steps)
                if outcome == status.RUNNING:
                    growth = min(_SLICE_SECONDS / (time.perf_counter() - began + 1e-9), 4.0)
                    slice_steps = max(1, int(slice_steps * growth))
                self.handle(outcome, max_steps)
                has_enough = is_enough is not None and is_enough()
                progress.show(self.now)
        finally:
            progress.close()
        self._release_systems()
        return not has_enough

    def handle(self, outcome: int, max_steps: float = np.inf) -> None:
        """Do the work for which the native loop has returned with this status."""
        if outcome == status.FINISHED:
            return
        if outcome != status.RUNNING and not self._make_room(outcome):
            self._resolve(outcome)
        self._check_pace(max_steps)

    def warn(self) -> None:
        """Give each warning of the run that has not been given yet."""
        # A fault in a branch of `where` that was not taken has had no effect.
        if (fault := self.problem.kernel.calls.fault) and self.problem.undefined_count:
            text = f"{fault}. The solver took that for NaN and went around it; check that it may."
            self._warnings.setdefault(status.NOT_FINITE, text)
        for cause in sorted(self._warnings.keys() - self._warned):
            self._warned.add(cause)
            warn(self._warnings[cause])
        if self.validity:
            self.validity.warn()

    def _find_start(self) -> Start:
        try:
            return find_start(self.program, self.problem, self.p, self.settings)
        except StartError:
            self._check_requirements(self.program.system.unknowns.derivative >= 0)
            raise

    def _check_requirements(self, is_trusted: Mask) -> None:
        """Raise if a requirement fails, since that often explains why an equation has failed."""
        if self.validity and (reason := self.validity.find_fatal(self.problem.z, is_trusted)):
            raise RequirementError(f"{describe_stop(self.program, self.now)}. {reason}")

    def _add_events(self, kept: Indices) -> None:
        run, iteration = self.run, self.problem.iteration
        arm_events(self.program, self.problem, self.p, self.settings)
        iteration.log = new_log(self.program.flat.events, kept)
        run.crossing = crossing = ZeroCrossing()
        crossing.state_events, crossing.curve = iteration.state_events, run.curve
        run.crossings_left = -1
        run.iteration, run.has_events, run.due, run.is_scanned = iteration, 1, REQUEST, 1

    def _new_output(self, kept: Indices) -> Recorder:
        settings, times = self.settings, self.settings.times
        output = new_recorder(kept, 64 if times is None else len(times), self.directions)
        output.every_step = times is None
        if times is not None:
            np.minimum(np.maximum(times, settings.start), settings.stop, out=output.times)
        return output

    def _make_output_room(self) -> None:
        _enlarge_recorder(self.run.output, 2 * self.run.output.capacity)

    def _make_room(self, outcome: int) -> bool:
        """Enlarge the array that is full. Return False if the status is about something else."""
        run = self.run
        if outcome == status.NEEDS_MEMORY:
            run.consistency.grow()
            run.integrator.corrector.system.grow()
            if run.states_can_change:
                run.constraints.grow()
            if run.method.uses_radau:
                run.method.radau.factors.grow(run.integrator.corrector.system.lu)
        elif outcome == status.OUTPUT_FULL:
            self._make_output_room()
        elif outcome == status.LOG_FULL:
            enlarge_log(run.iteration.log)
        elif outcome == status.DELAY_BUFFER_FULL:
            self.problem.delays.grow()
        else:
            return False
        return True

    def _resolve(self, outcome: int) -> None:
        """Answer a question of the native loop, or raise the error for its failure."""
        run, program, problem, states = self.run, self.program, self.problem, self._choice.free
        if outcome == status.AT_IMPULSE:
            text = run_failures.check_impulse(program, problem, self.p, run.consistency, states)
            if text:
                self._warnings.setdefault(outcome, text)
                run.iteration.reports_impulses = (
                    not problem.is_linear or program.has_doublets or program.has_switched_impulses
                )
        elif outcome == status.MINIMUM_NORM_USED:
            text = run_failures.describe_minimum_norm(program, problem, run.consistency)
            self._warnings[outcome] = text
        elif outcome == status.RESELECT_STATES:
            self._reselect_states()
        elif outcome == status.CHANGE_METHOD:
            self.solver, run.method.bdf_steps = "bdf" if self.solver == "radau" else "radau", 0
            self._replace_integrator(self._choice)
        elif outcome == status.NEEDS_POLES:
            run.method_choice.has_lasting_mode = has_lasting_mode(run, self.settings)
        elif outcome == status.AT_REST:
            if stays_at_rest(program, run, self.settings):
                self._tolerances.decay.stop_tracking()
        elif outcome == status.LIMIT_VIOLATED:
            self._record_violation()
        elif outcome in status.EVENT_FAILURES:
            raise run_failures.explain_failed_event(program, run, outcome)
        elif not ((run.must_restart or run.is_in_event) and self._restart_by_search()):
            self._check_requirements(program.system.unknowns.is_controlled)
            raise self._explain_breakdown(outcome)

    def _explain_breakdown(self, outcome: int) -> SimulationError:
        return run_failures.explain_breakdown(self.program, self.p, self.run.integrator, outcome)

    def _restart_by_search(self) -> bool:
        """Search for consistent values from those before the event, once for each time and mode."""
        problem, run = self.problem, self.run
        if self._last_search == (self.now, problem.mode_count):
            return False
        self._last_search = self.now, problem.mode_count
        if run.integrator.step_count:
            places = run.consistency.unknowns
            problem.z[places] = run.integrator.copy_last_z()[places]
        return solve_from_guess(self.program, problem, run.consistency) == status.OK

    def _record_violation(self) -> None:
        assert self.validity is not None
        run = self.run
        when = min(run.integrator.origin + run.limits.elapsed, run.now)
        if reason := self.validity.record_failure(when):
            run.has_limits = run.is_limit_check_due = run.is_step_unrecorded = 0
            run.horizon, run.now, run.end, run.due = run.limits.elapsed, when, when, NOTHING
            while (outcome := advance(run, 1_000)) == status.RUNNING or self._make_room(outcome):
                pass  # this records the outputs within the last step
            raise RequirementError(f"{describe_stop(self.program, when)}. {reason}")

    def _use_states(self, choice: StateChoice, consistency: SquareSystem) -> None:
        """Set up an integrator for these states, with the method that `solver` names."""
        program, run, problem, settings = self.program, self.run, self.problem, self.settings
        self._choice, states, kept = choice, choice.free, run.output.kept
        run.method.uses_radau = self.solver == "radau"
        ordering = order_by_amd if settings.linear_solver == "amd" else None
        system = program.step_system(states, ordering)
        if not (run.method.uses_radau or problem.has_modes):
            self._external_lu = take_over(system.lu, settings.linear_solver)
        corrector = Corrector(problem, system, program.system.unknowns.is_controlled)
        find = functools.partial(_find_columns, program, system, states, kept)
        columns = program.remember("columns", find, states.tobytes(), kept.tobytes(), ordering)
        corrector.margins, corrector.margin_count = columns.of_margins, len(columns.of_margins)
        run.integrator = DaeIntegrator(corrector, self._tolerances, settings.start, run.max_step)
        awaited = self.validity.awaited if self.validity else states[:0]
        set_traits(program, run.integrator, states, awaited)
        if not (problem.is_frozen or settings.fixed_step):
            detect_pulses(program, self.p, run.integrator)
        run.integrator.origin, run.reached, run.horizon = run.now, 0.0, 0.0
        run.must_restart, run.bounce, problem.is_stale = 1, np.inf, 1
        run.consistency, run.states_can_change = consistency, choice.can_change
        if run.method.uses_radau:
            run.method.radau = Radau(system)
            run.method.allocate(EVENT_KINDS, "first_steps")
        if choice.can_change:
            run.constraints = program.square_system(choice.constraints, choice.dependent)
            run.best_pivots = np.zeros(run.constraints.size)
        if run.has_events:
            problem.roles[:] = problem.roles & ~STATE | STATE * columns.is_state
        if run.has_events or run.has_limits:
            run.curve.integrator = run.integrator
            run.curve.columns, run.curve.state_columns = columns.of_places, columns.of_derivatives
        run.output.is_solved, run.output.columns = columns.needs_solving, columns.of_kept

    def _reselect_states(self) -> None:
        is_remixed = renew_mixing(self.program, self.problem, self.p)
        choice = choose_states(self.program, self.problem)
        if len(choice.free) != len(self._choice.free) or len(choice.surplus):
            raise self._explain_breakdown(status.SINGULAR)
        if np.array_equal(choice.free, self._choice.free) and not is_remixed:
            self.run.best_pivots[:] = 0
            self.run.is_reviewed = 1
        else:
            self._replace_integrator(choice)
            self._earlier_counts["state_changes"] += 1

    def _replace_integrator(self, choice: StateChoice) -> None:
        self.run.method_choice.earlier_cycles = self.run.method_choice.cycles
        self._release_systems()
        self._earlier_counts, self._external_lu = self._count_steps(), None
        self._use_states(choice, self.program.system_with_fixed(choice.free))

    def _count_steps(self) -> dict[str, int]:
        """Return the counts of the present integrator, added to those of the earlier ones."""
        integrator, counts = self.run.integrator, dict(self._earlier_counts)
        counts["steps"] += integrator.step_count
        counts["rejected_steps"] += integrator.rejected_count + integrator.corrector.failure_count
        return counts

    def _release_systems(self) -> None:
        if self._external_lu:
            self._external_lu.close()
        self.run.consistency.release()
        self.run.integrator.corrector.system.release()

    def _check_pace(self, max_steps: float) -> None:
        """Raise if the run has taken too many steps, or rejects many and hardly advances."""
        counts, (steps, rejected, then) = self._count_steps(), self._last_pace_check
        if counts["steps"] > max_steps:
            raise self._explain_breakdown(status.STEP_TOO_SMALL)
        has_loops = bool(self.program.flat.mechanism.loops)
        if counts["steps"] - steps < _CHATTER_WINDOW / (20 if has_loops else 1):
            return
        self._last_pace_check = counts["steps"], counts["rejected_steps"], self.now
        gained, left = self.now - then, self.settings.stop - self.now
        # Where Newton's method keeps failing the steps are held short, and then few are rejected.
        share = 0.01 if gained < 1e-3 * left else 0.2
        is_struggling = counts["rejected_steps"] - rejected > share * (counts["steps"] - steps)
        if is_struggling and gained < 0.01 * left:
            if has_loops:
                raise self._explain_breakdown(status.STEP_TOO_SMALL)
            if self.program.has_unlocated_switches or self.program.flat.lookups:
                raise run_failures.explain_chattering(self.program, self.run.integrator)


def new_recorder(kept: Indices, capacity: int, directions: int = 0) -> Recorder:
    """Return a recorder of these places in the point, with arrays for `capacity` times."""
    recorder = Recorder()
    recorder.width, recorder.kept, recorder.directions = len(kept), ints(kept), directions
    _enlarge_recorder(recorder, capacity)
    return recorder


def _enlarge_recorder(recorder: Recorder, capacity: int) -> None:
    """Give a recorder arrays for this many times, and keep what it has recorded."""
    width, directions = recorder.width, recorder.directions
    if reason := describe_shortage(width * (1 + directions), capacity):
        error = SimulationError if recorder.count else ModelError
        raise error(f"{reason} Name what you need in outputs=, or ask for fewer times=.")
    for name, size in ("times", 1), ("values", width), ("sens_values", width * directions):
        new = np.empty(capacity * size)
        if recorder.count:
            new[: recorder.capacity * size] = getattr(recorder, name)
        setattr(recorder, name, new)
    recorder.capacity = capacity


def read_recorder(recorder: Recorder) -> tuple[Floats, Floats]:
    """Return the recorded times and a row of values for each, as views."""
    values = recorder.values.reshape(recorder.capacity, recorder.width)
    return recorder.times[: recorder.count], values[: recorder.count]


class _StepColumns(NamedTuple):
    """The columns of a step's system that hold what a run reads, with -1 for none."""

    is_state: Mask
    """Whether each place in z is a state. The next two also have an entry for each place."""
    of_places: Ints
    of_derivatives: Ints
    """The column of the state whose time derivative the place holds."""
    of_kept: Ints
    of_margins: Ints
    needs_solving: bool
    """True if algebraic variables are kept, so that interpolated outputs must be corrected."""


def _find_columns(
    program: Program, system: SquareSystem, states: Indices, kept: Ints
) -> _StepColumns:
    size, unknowns = len(program.system.unknowns) + 1, indices(system.unknowns)
    is_state = mask_of(size + program.flat.events.known_count, states)
    return _StepColumns(
        is_state[:size],
        ints(positions(size, unknowns)),
        ints(positions(size, indices(system.derivatives))),
        ints(positions(len(is_state), unknowns)[kept]),
        ints(np.flatnonzero(program.is_margin[unknowns]) if program.is_watched else []),
        not (is_state[kept] | (kept >= size - 1)).all(),
    )
