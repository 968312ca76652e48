"""The sensitivities of a steady state, by the implicit function theorem on its conditions."""

import contextlib
from dataclasses import replace

import numpy as np

from acausal.compiler.structure.equations import GenericPoint
from acausal.core.arrays import Floats, Indices, joined
from acausal.core.errors import ModelError, StartError
from acausal.simulation.preparation import find_carried_slots
from acausal.simulation.program import Program
from acausal.simulation.sensitivity.point_sensitivity import (
    PointSensitivity,
    Seeds,
    SparseRows,
    find_structural_directions,
    follow_bindings,
    read_slots,
)
from acausal.simulation.sensitivity.run_sensitivity import SensitivityIntegration
from acausal.simulation.sensitivity.start_sensitivity import StartSensitivity
from acausal.simulation.settings import Settings
from acausal.simulation.steady.sampled_actions import find_sampling_actions
from acausal.simulation.steady.steady_equations import SteadyEquations
from acausal.simulation.steady.steady_point import SteadyPoint, make_frozen_settings
from acausal.sparse.direct import BasicSolver
from acausal.tables.parameter_array import ParameterArray

_SHIFT = 1e-9  # of z
_IDLE = 1e-7  # of a state
_MAX_GAIN = 1e8  # of the size of a state, for its sensitivity
_PROBE = 1e-4  # of the size of z, for the curvature of a nonlinear model


class StructuralError(Exception):
    """The equations do not show the effect of the chosen directions.

    Either these change the structure, or the steady state is degenerate: one of a continuum.
    """

    def __init__(self, chosen: Indices, is_degenerate: bool = False) -> None:
        super().__init__()
        self.directions, self.is_degenerate = chosen.tolist(), is_degenerate


def prepare_start_sensitivity(
    program: Program, p: ParameterArray, settings: Settings, seeds: Seeds
) -> StartSensitivity:
    dp = follow_bindings(program, p, seeds.parameters, settings.overrides)
    if len(structural := find_structural_directions(program, dp)):
        raise StructuralError(structural)
    carried = SparseRows.none(dp.width)
    if settings.steady_point is not None:
        point = compute_steady_sensitivity(settings.steady_point, seeds._replace(initial=carried))
        slots = find_carried_slots(point.program)
        carried = SparseRows(slots, read_slots(point, slots)[1])
    return StartSensitivity(program, p, settings, dp, seeds.initial, carried)


def compute_steady_sensitivity(found: SteadyPoint, seeds: Seeds) -> PointSensitivity:
    program, p, events = found.program, found.p, found.program.flat.events
    problem = found.new_problem()
    is_used = seeds.parameters.table.any(axis=0) | seeds.initial.table.any(axis=0)
    if is_used.any() and len(find_sampling_actions(program)):  # the conditions would not see them
        raise StructuralError(np.flatnonzero(is_used))
    if found.unfrozen is None:
        start = prepare_start_sensitivity(program, p, found.settings, seeds)
    else:  # a frozen state is tied to a coefficient, which follows its start
        unfrozen = found.unfrozen
        start = prepare_start_sensitivity(unfrozen.program, unfrozen.p, unfrozen.settings, seeds)
        coefficients = len(unfrozen.p) + np.arange(len(unfrozen.places))
        dp = start.dp.plus(coefficients, start.solve_anew().z[unfrozen.places])
        start = replace(start, program=program, p=p, settings=found.settings, dp=dp)
    point = PointSensitivity(program, problem, p, start.dp)
    steady = SteadyEquations(program, problem, problem.z)
    is_isolated = steady.is_isolated()
    if not is_isolated or len(events.discretes.position):
        first = origin = np.zeros_like(point.point)
        with contextlib.suppress(StartError):
            first = origin = start.solve_anew().point
        if found.time and (not is_isolated or len(events.actions.trigger)):
            # What a nonlinear model conserves, and what its events assign, depends on the path.
            settings = make_frozen_settings(found.settings, np.array([found.time]))
            transient = SensitivityIntegration(start, settings, np.arange(len(first)))
            transient.complete()
            origin = transient.read_sensitivities()[0]
        point.knowns[1:] = origin[len(problem.z) + 1 :]
    point.update_discrete_states()
    if is_isolated:
        _solve_isolated(point, steady)
    else:
        steady.origin = found.origin[: len(problem.z)]
        _solve_with_drift(point, steady, first, origin)
    return point


def _solve_isolated(point: PointSensitivity, steady: SteadyEquations) -> None:
    """Solve here and beside z. On a continuum, only the error of z keeps the matrix regular."""
    problem, system = point.problem, point.program.system_with_fixed(steady.rates)
    z, here, outcomes = problem.z, problem.z.copy(), []
    sizes = abs(here[steady.states]) + problem.nominal[steady.states]
    for shift in (0,) if problem.is_linear else (_SHIFT, 0):
        z[:], point.z[:] = here * (1 + shift * GenericPoint()[np.arange(len(z))]), 0
        point.solve(system)
        outcomes.append(point.z[steady.states] / sizes[:, None])
    differences = abs(outcomes[0] - outcomes[-1]).max(axis=0, initial=0)
    is_degenerate = differences > 1e-3 * abs(outcomes[-1]).max(axis=0, initial=0) + 1e-7
    if is_degenerate.any():
        raise StructuralError(np.flatnonzero(is_degenerate), is_degenerate=True)


def _solve_with_drift(
    point: PointSensitivity, steady: SteadyEquations, first: Floats, origin: Floats
) -> None:
    """Differentiate the conditions of `SteadyEquations`, and solve them in the same order."""
    problem, states, rates, others = point.problem, steady.states, steady.rates, steady.others
    jacobian, moved, z = steady.compute_jacobian(), joined([states, rates, others]), point.problem.z
    solver = steady.factorize_conditions(jacobian, True)
    ends = np.cumsum([len(states), len(rates), len(others), len(others), len(states)])
    step = solver.solve(steady.compute_right_side(jacobian, True))
    change, _, _, drift, u, w = np.split(step, ends)
    path, point.z[:], sizes = np.zeros(problem.z_size), 0, abs(z[states]) + problem.nominal[states]
    steady.drift[states], steady.drift[others] = z[rates], drift
    path[states], path[rates], path[others] = u, z[states] + change - steady.origin[states], w
    by_drift, by_path = _compute_curvature(point, steady.drift), _compute_curvature(point, path)

    def correct(solver: BasicSolver, *conserved: Floats) -> None:
        constant = by_drift + jacobian[:, states] @ point.z[rates]
        misses = np.vstack([point.compute_residual(), constant, *conserved])
        point.z[moved] += np.column_stack([solver.solve(-miss) for miss in misses.T])[: len(moved)]

    point.z[moved] = origin[moved]  # what the conditions leave undetermined stays there
    correct(solver, by_path)
    # The search has reset what drifts, and the idle states, to their first values.
    is_reset = steady.find_drifting()
    is_reset[states] |= abs(change) > _IDLE * sizes
    if len(reset := np.flatnonzero(is_reset)):
        point.z[reset] = first[reset]
        correct(steady.factorize_conditions(jacobian, False))
    is_bounded = (abs(point.z[states]) <= _MAX_GAIN * sizes[:, None]).all(axis=0)
    if not (problem.is_linear or is_bounded.all()):  # the matrix is singular but for rounding
        raise StructuralError(np.flatnonzero(~is_bounded), is_degenerate=True)
    sizes = abs(point.z[:-1]).max(axis=1) + abs(z[:-1]) + 1e-3 * problem.nominal
    misses = abs(point.compute_residual()).max(axis=1)
    if not (misses <= 1e-6 * problem.estimate_row_ranges(sizes)).all():
        raise ModelError(
            f"The steady state of {point.program.flat.names.title!r} has no finite derivative "
            "here: it is degenerate, as under quadratic drag at rest. Take another operating point."
        )


def _compute_curvature(point: PointSensitivity, along: Floats) -> Floats:
    """Return how G_p·dp changes as z moves along a vector. The sensitivities of z must be zero."""
    problem, z, here = point.problem, point.problem.z[:-1], point.problem.z[:-1].copy()
    if (length := abs(along / (abs(z) + problem.nominal)).max()) == 0:
        return np.zeros((problem.row_count, point.dp.width))
    h, sides = (1.0 if problem.is_linear else _PROBE) / length, []
    for sign in (1, -1):
        z[:] = here + sign * h * along
        sides.append(point.compute_residual())
    z[:] = here
    return np.asarray((sides[0] - sides[1]) / (2 * h))
