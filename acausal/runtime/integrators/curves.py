"""One variable over the last step, as a polynomial in u, which runs from -1 to 0."""

from acausal.core.arrays import Floats, Ints
from acausal.native.records import Record
from acausal.native.routines import larger, routine
from acausal.runtime.integrators.corrector import has_derivative
from acausal.runtime.integrators.integrator import DaeIntegrator
from acausal.runtime.polynomials import TERMS, evaluate_polynomial, evaluate_slope, find_turn
from acausal.sparse.vectors import clear

NEVER = 1.0  # a value of u that means "not in this step"

_PIECES = 8  # of a step; in each, a curve of degree 5 turns at most once or hardly moves


class StepCurve(Record):
    integrator: DaeIntegrator
    columns: Ints  # per place in z: its column in the history, or -1
    state_columns: Ints  # per place in z: the column of the state whose derivative it is, or -1
    terms: Floats
    peak: float  # the highest value that the last search has seen
    above: float  # the last u at which it was above the level
    positive: float  # the last u at which it was above zero, or `NEVER`

    def __init__(self) -> None:
        super().__init__()
        self.allocate(TERMS, "terms")


@routine
def load_curve(curve: StepCurve, place: int, a: float, b: float) -> None:
    """Make the curve that of `a * z[place] + b`."""
    expand_differences(curve, curve.integrator.history.phi, place, a, 1, 0)
    curve.terms[0] += b


@routine
def expand_differences(
    curve: StepCurve, phi: Floats, place: int, a: float, width: int, k: int
) -> None:
    """Make the curve `a` times the polynomial of a place, from element `k` of lines in `phi`."""
    history, last_h = curve.integrator.history, curve.integrator.last_h
    terms, column = curve.terms, curve.columns[place]
    clear(terms, TERMS)
    j = column if column >= 0 else curve.state_columns[place]
    if j < 0:
        return
    for order in range(history.order, -1, -1):  # Horner's scheme
        if order < history.order:
            gain = last_h / history.psi[order]
            shift = history.psi[order - 1] / history.psi[order] if order else 0.0
            for power in range(TERMS - 1, 0, -1):
                terms[power] = shift * terms[power] + gain * terms[power - 1]
            terms[0] *= shift
        terms[0] += a * phi[(order * history.size + j) * width + k]
    if column < 0:  # the place is a time derivative
        for power in range(1, TERMS):
            terms[power - 1], terms[power] = power * terms[power] / last_h, 0.0


@routine
def value_at(curve: StepCurve, u: float) -> float:
    return evaluate_polynomial(curve.terms, 0, u)


@routine
def slope_at(curve: StepCurve, u: float) -> float:
    return evaluate_slope(curve.terms, 0, u)


@routine
def compute_derivative(curve: StepCurve, place: int, u: float) -> float:
    """Return the time derivative of a place at u, where z must be. That of a state is in z."""
    corrector, column = curve.integrator.corrector, curve.columns[place]
    if column >= 0 and has_derivative(corrector, column):
        return float(corrector.problem.z[corrector.system.derivatives[column]])
    load_curve(curve, place, 1.0, 0.0)
    return slope_at(curve, u) / curve.integrator.last_h


@routine
def find_first_below(curve: StepCurve, level: float, start: float, end: float) -> float:
    """Return a u soon after the curve first falls below `level`, or `NEVER`."""
    before, curve.peak, curve.positive, slope = start, -1e300, NEVER, slope_at(curve, start)
    _visit(curve, start)
    if curve.peak < level:
        return start
    for piece in range(1, _PIECES + 1):
        after = min(piece / _PIECES - 1.0, end)
        if after <= before:
            continue
        earlier_slope, slope = slope, slope_at(curve, after)
        if earlier_slope * slope < 0:
            turn = find_turn(curve.terms, before, after)
            if value_at(curve, turn) < level:
                return turn
            _visit(curve, turn)
        if value_at(curve, after) < level:
            return after
        _visit(curve, after)
        before = after
    return NEVER


@routine
def compute_lower_bound(curve: StepCurve) -> float:
    total = 0.0
    for power in range(1, TERMS):
        total += abs(curve.terms[power])
    return float(curve.terms[0] - total)


@routine
def _visit(curve: StepCurve, u: float) -> None:
    value = value_at(curve, u)
    curve.peak, curve.above = larger(curve.peak, value), u
    curve.positive = u if value > 0 else curve.positive


@routine
def find_root(curve: StepCurve, level: float, above: float, below: float) -> float:
    """Return the u at which the curve falls through `level`, by Newton's method in a bracket."""
    u = above
    for _ in range(60):
        excess = value_at(curve, u) - level
        above, below = (u, below) if excess > 0 else (above, u)
        guess = u - excess / slope_at(curve, u)
        if abs(guess - u) < 1e-16 or below - above < 2e-16:
            break
        u = guess if above < guess < below else 0.5 * (above + below)
    return u


@routine
def to_u(integrator: DaeIntegrator, elapsed: float) -> float:
    return larger((elapsed - integrator.elapsed) / integrator.last_h, -1.0)


@routine
def to_elapsed(integrator: DaeIntegrator, u: float) -> float:
    return integrator.elapsed + u * integrator.last_h
