"""The state of a run."""

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.runtime.events.iteration import EventIteration
from acausal.runtime.events.limits import LimitMonitor
from acausal.runtime.events.root_finding import ZeroCrossing
from acausal.runtime.events.sensitivity_jumps import SensitivityJumps
from acausal.runtime.events.table_points import TablePeaks
from acausal.runtime.integrators.curves import StepCurve
from acausal.runtime.integrators.integrator import DaeIntegrator
from acausal.runtime.integrators.methods import Method, MethodChoice
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.output.monitor import OutputMonitor
from acausal.runtime.output.recorder import Quadrature, Recorder
from acausal.runtime.problem import Problem, set_time

# The kind of event at the horizon. At a CONFLICT, the equations of a singular mode cease to agree.
# A REQUEST starts an event iteration without a cause, as after a program has set an input.
NOTHING, TIME_EVENT, STATE_EVENT, CONFLICT, REQUEST = range(5)


class RunState(Record):
    """A step may reach past an event. It is valid only up to its *horizon*, the first event."""

    problem: Problem
    integrator: DaeIntegrator
    method: Method
    method_choice: MethodChoice
    max_step: float
    max_step_share: float  # of the time from the start to `end`
    consistency: SquareSystem  # keeps the states fixed, and solves for all else
    states_can_change: int
    constraints: SquareSystem  # gives the other state candidates from the states
    best_pivots: Floats  # the largest that it has had
    output: Recorder
    curve: StepCurve  # set if there are limits or events
    has_limits: int
    limits: LimitMonitor
    is_limit_check_due: int
    has_peaks: int
    peaks: TablePeaks
    has_quadrature: int
    quadrature: Quadrature
    has_monitor: int
    monitor: OutputMonitor

    end: float
    reached: float  # the elapsed time up to which the last step has been processed
    horizon: float  # an elapsed time too
    now: float  # the time at the horizon
    is_scanned: int  # the step has been searched for events
    is_step_unrecorded: int
    must_restart: int
    is_reviewed: int  # the choice of states has been checked since the last step
    has_jumped: int  # an algebraic variable has jumped in the last step
    jumped_at: float
    close_jumps: int  # in a row, at almost the same time

    has_events: int
    iteration: EventIteration
    crossing: ZeroCrossing
    sens_jumps: SensitivityJumps  # set if the integrator has sensitivities
    due: int  # the kind of event at the horizon
    is_in_event: int
    bounce: float  # the time in which a state that was reset may return to its threshold
    crossings_left: int  # in this fixed step, or -1 for no limit
    refilled_at: float  # the time at which that count was reset
    recorded_before: int  # the count of outputs before this event
    request_count: int  # inputs that a program has set, with their positions and values
    request_positions: Ints
    requests: Floats


@routine
def request_restart(run: RunState) -> None:
    run.integrator.origin = run.now
    set_time(run.problem, run.now)
    run.integrator.elapsed = run.reached = run.horizon = 0.0
    run.must_restart, run.has_jumped = 1, 0
