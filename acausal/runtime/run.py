"""The state of a run."""

from __future__ import annotations

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import routine
from acausal.runtime.events.crossings import Crossing
from acausal.runtime.events.iteration import Instant
from acausal.runtime.events.watch import Watch
from acausal.runtime.integrators.curves import Curve
from acausal.runtime.integrators.method_choice import MethodChoice
from acausal.runtime.integrators.methods import Method
from acausal.runtime.integrators.peaks import Peaks
from acausal.runtime.integrators.stepper import Stepper
from acausal.runtime.nonlinear.square_system import Closure
from acausal.runtime.output.recorder import Output
from acausal.runtime.output.samples import Samples
from acausal.runtime.output.survey import Survey
from acausal.runtime.problem import Problem, set_time
from acausal.runtime.sensitivity.tangent_events import TangentEvents

# What is due at the horizon.
NOTHING, CORNER, CROSSING, CONFLICT, REQUEST = range(5)


class Run(Record):
    """A step may reach past an event. That is its *horizon*, and nothing beyond it is used."""

    problem: Problem
    stepper: Stepper
    method: Method
    max_step: float
    longest_share: float  # of the run so far asked for, that one step may take
    consistency: Closure  # holds the states, and solves for the rest
    states_can_change: int  # only then are the next two set
    constraints: Closure
    best_pivots: Floats
    output: Output
    curve: Curve  # set if there are requirements, tables or events
    is_watched: int  # only then is `watch` set
    watch: Watch
    is_watch_due: int
    has_peaks: int  # only then is `peaks` set
    peaks: Peaks
    is_sampled: int  # only then is `samples` set
    samples: Samples
    is_surveyed: int  # only then is `survey` set
    survey: Survey
    method_choice: MethodChoice

    start: float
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
    instant: Instant
    crossing: Crossing
    tangent_events: TangentEvents  # set if the stepper has tangents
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
def restart_now(run: Run) -> None:
    run.stepper.origin = run.now
    set_time(run.problem, run.now)
    run.stepper.elapsed = run.reached = run.horizon = 0.0
    run.must_restart, run.has_jumped = 1, 0
