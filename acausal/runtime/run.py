"""The state of a run."""

from __future__ import annotations

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.runtime.events.iteration import EventIteration
from acausal.runtime.events.limits import LimitMonitor
from acausal.runtime.events.root_finding import ZeroCrossing
from acausal.runtime.events.sensitivity_jumps import SensitivityJumps
from acausal.runtime.events.table_points import TablePeaks
from acausal.runtime.integrators.curves import StepCurve
from acausal.runtime.integrators.integrator import Integrator
from acausal.runtime.integrators.methods import Method, MethodChoice
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.output.monitor import OutputMonitor
from acausal.runtime.output.recorder import Quadrature, Recorder
from acausal.runtime.problem import Problem, set_time

# What is due at the horizon.
NOTHING, TIME_EVENT, STATE_EVENT, CONFLICT, REQUEST = range(5)


class RunState(Record):
    """A step may reach past an event. That is its *horizon*, and nothing beyond it is used."""

    problem: Problem
    integrator: Integrator
    method: Method
    max_step: float
    max_step_share: float  # of the run so far asked for, that one step may take
    consistency: SquareSystem  # holds the states, and solves for the rest
    states_can_change: int  # only then are the next two set
    constraints: SquareSystem
    best_pivots: Floats
    output: Recorder
    curve: StepCurve  # set if there are requirements, tables or events
    has_limits: int  # only then is `watch` set
    limits: LimitMonitor
    is_limit_check_due: int
    has_peaks: int  # only then is `peaks` set
    peaks: TablePeaks
    has_quadrature: int  # only then is `samples` set
    quadrature: Quadrature
    has_monitor: int  # only then is `survey` set
    monitor: OutputMonitor
    method_choice: MethodChoice

    end: float
    reached: float  # elapsed times of the stepper: all up to this one is done with
    horizon: float
    now: float  # the time at the horizon
    is_scanned: int
    is_step_unrecorded: int
    must_restart: int
    is_reviewed: int  # Python has looked at the states after the last step, and kept them
    has_jumped: int
    jumped_at: float
    close_jumps: int

    has_events: int  # only then is the rest set
    iteration: EventIteration
    crossing: ZeroCrossing
    sens_jumps: SensitivityJumps  # set if the stepper has tangents
    due: int
    is_in_event: int
    bounce: float  # how long a state that was reset may take to come back
    crossings_left: int  # in this fixed step, or -1 for no limit
    refilled_at: float
    recorded_before: int
    request_count: int  # inputs that a program sets: their positions and values
    request_positions: Ints
    requests: Floats


@routine
def restart_now(run: RunState) -> None:
    run.integrator.origin = run.now
    set_time(run.problem, run.now)
    run.integrator.elapsed = run.reached = run.horizon = 0.0
    run.must_restart, run.has_jumped = 1, 0
