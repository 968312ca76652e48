"""One unknown over the last step, as a polynomial in u, which runs from -1 to 0."""

from __future__ import annotations

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.integrator import Integrator
from acausal.runtime.polynomials import TERMS, slope_at, value_at

NEVER = 1.0  # as a value of u

_PIECES = 8  # of a step; in each a curve of degree 5 turns once at most, or else hardly at all


class StepCurve(Record):
    columns: Ints  # per place in z: its column in the history, or -1
    state_columns: Ints  # per place in z: the column of the state whose derivative it is, or -1
    terms: Floats
    peak: float  # the highest value that the last search saw,
    above: float  # the last u at which it had not yet fallen,
    positive: float  # and the last at which it was above zero, or `NEVER`

    def __init__(self) -> None:
        super().__init__()
        self.allocate(TERMS, "terms")


@routine
def load(curve: StepCurve, stepper: Integrator, place: int, scale: float, offset: float) -> None:
    """Let it be `scale * z[place] + offset`."""
    _load(curve, stepper, stepper.history.phi, place, scale, 1, 0)
    curve.terms[0] += offset


@routine
def load_tangent(
    curve: StepCurve, stepper: Integrator, place: int, scale: float, direction: int
) -> None:
    _load(curve, stepper, stepper.history.sens, place, scale, stepper.sens.width, direction)


@routine
def _load(
    curve: StepCurve, stepper: Integrator, phi: Floats, place: int, scale: float, width: int, k: int
) -> None:
    history, terms, column = stepper.history, curve.terms, curve.columns[place]
    for power in range(TERMS):
        terms[power] = 0.0
    j = column if column >= 0 else curve.state_columns[place]
    for order in range(history.order if j >= 0 else -1, -1, -1):  # Horner's scheme
        if order < history.order:
            gain = stepper.last_h / history.psi[order]
            shift = history.psi[order - 1] / history.psi[order] if order else 0.0
            for power in range(TERMS - 1, 0, -1):
                terms[power] = shift * terms[power] + gain * terms[power - 1]
            terms[0] *= shift
        terms[0] += scale * phi[(order * history.size + j) * width + k]
    if column < 0 <= j:
        for power in range(1, TERMS):
            terms[power - 1], terms[power] = power * terms[power] / stepper.last_h, 0.0


@routine
def rate_of(curve: StepCurve, stepper: Integrator, place: int, u: float) -> float:
    """With z at u. A state has its rate there; any other takes the slope of its polynomial."""
    problem, column = stepper.corrector.problem, curve.columns[place]
    if column >= 0 and stepper.is_state[column]:
        return float(problem.z[stepper.corrector.system.derivatives[column]])
    load(curve, stepper, place, 1.0, 0.0)
    return slope_at(curve.terms, u) / stepper.last_h


@routine
def swing(curve: StepCurve) -> float:
    """A bound on its distance from its value at the end."""
    total = 0.0
    for power in range(1, TERMS):
        total += abs(curve.terms[power])
    return total


@routine
def first_below(curve: StepCurve, level: float, start: float, end: float) -> float:
    """A u soon after the curve has first fallen below the level, or `NEVER`."""
    terms, before = curve.terms, start
    curve.peak, curve.positive, slope = -1e300, NEVER, slope_at(terms, start)
    _pass(curve, start)
    if curve.peak < level:
        return start
    for piece in range(1, _PIECES + 1):
        after = min(piece / _PIECES - 1.0, end)
        if after <= before:
            continue
        earlier_slope, slope = slope, slope_at(terms, after)
        if earlier_slope * slope < 0:
            turn = _turn(terms, before, after)
            if value_at(terms, turn) < level:
                return turn
            _pass(curve, turn)
        if value_at(terms, after) < level:
            return after
        _pass(curve, after)
        before = after
    return NEVER


@routine
def _pass(curve: StepCurve, u: float) -> None:
    value = value_at(curve.terms, u)
    curve.peak, curve.above = larger(curve.peak, value), u
    curve.positive = u if value > 0 else curve.positive


@routine
def crossing(curve: StepCurve, level: float, above: float, below: float) -> float:
    """Where it passes the level between these two, by Newton's method within a bracket."""
    u = above
    for _ in range(60):
        excess = value_at(curve.terms, u) - level
        above, below = (u, below) if excess > 0 else (above, u)
        guess = u - excess / slope_at(curve.terms, u)
        if abs(guess - u) < 1e-16 or below - above < 2e-16:
            break
        u = guess if above < guess < below else 0.5 * (above + below)
    return u


@routine
def _turn(terms: Floats, before: float, after: float) -> float:
    rises = slope_at(terms, before) > 0
    for _ in range(24):
        middle = 0.5 * (before + after)
        is_before = (slope_at(terms, middle) > 0) == rises
        before, after = (middle, after) if is_before else (before, middle)
    return after


@routine
def u_of(stepper: Integrator, elapsed: float) -> float:
    return larger((elapsed - stepper.elapsed) / stepper.last_h, -1.0)


@routine
def elapsed_at(stepper: Integrator, u: float) -> float:
    return stepper.elapsed + u * stepper.last_h
