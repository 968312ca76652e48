"""The tangents of a steady state, by the implicit function theorem on its own conditions."""

from __future__ import annotations

import contextlib
from dataclasses import replace

import numpy as np

from acausal.compiler.structure.equations import GenericPoint
from acausal.core.arrays import Floats, joined
from acausal.core.errors import ModelError, StartError
from acausal.simulation.initialization.consistent_start import find_start
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.preparation import find_carried_slots
from acausal.simulation.program import Program
from acausal.simulation.sensitivity.directions import (
    Seeds,
    SparseRows,
    find_structural_directions,
    follow_bindings,
)
from acausal.simulation.sensitivity.point_sensitivity import PointSensitivity, read_slots
from acausal.simulation.sensitivity.run_sensitivity import SensitivityIntegration
from acausal.simulation.sensitivity.start_sensitivity import StartSensitivity
from acausal.simulation.settings import Settings
from acausal.simulation.steady.sampled_actions import find_sampling_actions
from acausal.simulation.steady.steady_equations import SteadyEquations, factorize
from acausal.simulation.steady.steady_point import SteadyPoint
from acausal.simulation.steady.steady_search import make_frozen_settings

_BESIDE = 1e-9  # of z
_IDLE = 1e-7  # of a state
_MAX_GAIN = 1e8  # of the size of a state, for its tangent
_PROBE = 1e-4  # of the size of z, for the curvature of a nonlinear model


class StructuralError(Exception):
    """The equations do not show the effect of these directions.

    Either they change the structure, or the steady state is one of a continuum.
    """

    def __init__(self, directions: list[int], is_degenerate: bool = False) -> None:
        super().__init__()
        self.directions, self.is_degenerate = directions, is_degenerate


def prepare_start_sensitivity(
    program: Program, p: Floats, settings: Settings, seeds: Seeds
) -> StartSensitivity:
    dp = follow_bindings(program, p, seeds.parameters, settings.overrides)
    if len(structural := find_structural_directions(program, dp)):
        raise StructuralError(structural.tolist())
    carried = SparseRows.none(seeds.width)
    if settings.steady_point is not None:
        tangent = compute_steady_sensitivity(settings.steady_point, replace(seeds, initial=carried))
        slots = find_carried_slots(tangent.program)
        carried = SparseRows(slots, read_slots(tangent, slots)[1])
    return StartSensitivity(program, p, settings, dp, seeds.initial, carried)


def compute_steady_sensitivity(settled: SteadyPoint, seeds: Seeds) -> PointSensitivity:
    program, p, problem = settled.program, settled.p, settled.problem()
    is_used = seeds.parameters.table.any(axis=0) | seeds.initial.table.any(axis=0)
    if is_used.any() and len(find_sampling_actions(program)):  # its conditions hold them fixed
        raise StructuralError(np.flatnonzero(is_used).tolist())
    starts = _with_frozen(settled, seeds)
    tangent, steady = (
        PointSensitivity(program, problem, p, starts.dp),
        SteadyEquations(program, problem, problem.z),
    )
    is_isolated = (
        factorize(steady.jacobian()[:, joined([steady.states, steady.others])]).nullity == 0
    )
    if not is_isolated or len(program.flat.events.discretes.position):
        first = _first(settled, starts)
        is_moved = not is_isolated or len(program.flat.events.actions.trigger)
        origin = _after_transient(settled, starts) if settled.time and is_moved else first
        tangent.clock[1:] = origin[len(problem.z) + 1 :]
    tangent.update_discrete_states()
    if is_isolated:
        _solve_isolated(tangent, steady)
    else:
        steady.origin = settled.origin[: len(problem.z)]
        _solve_with_drift(tangent, steady, first, origin)
    return tangent


def _solve_isolated(tangent: PointSensitivity, steady: SteadyEquations) -> None:
    """On a continuum of steady states only the error of z keeps the matrix from being singular."""
    problem, closure = tangent.problem, tangent.program.system_with_fixed(steady.rates)
    z, here, outcomes = problem.z, problem.z.copy(), []
    sizes = abs(here[steady.states]) + problem.nominal[steady.states]
    for shift in (0,) if problem.is_linear else (_BESIDE, 0):
        z[:] = here * (1 + shift * GenericPoint()[np.arange(len(z))])
        tangent.z[:] = 0
        tangent.solve(closure)
        outcomes.append(tangent.z[steady.states] / sizes[:, None])
    doubts = abs(outcomes[0] - outcomes[-1]).max(axis=0, initial=0)
    is_doubtful = doubts > 1e-3 * abs(outcomes[-1]).max(axis=0, initial=0) + 1e-7
    if is_doubtful.any():
        raise StructuralError(np.flatnonzero(is_doubtful).tolist(), is_degenerate=True)


def _with_frozen(settled: SteadyPoint, seeds: Seeds) -> StartSensitivity:
    """A frozen state is tied to a coefficient, which follows its start."""
    if settled.unfrozen is None:
        return prepare_start_sensitivity(settled.program, settled.p, settled.settings, seeds)
    program, p, settings, places = settled.unfrozen
    starts, problem = (
        prepare_start_sensitivity(program, p, settings, seeds),
        new_problem(program, p, settings),
    )
    lines = starts.solve(problem, find_start(program, problem, p, settings)).z[places]
    dp = starts.dp.plus(len(p) + np.arange(len(places)), lines)
    return StartSensitivity(
        settled.program, settled.p, settled.settings, dp, seeds.initial, starts.carried
    )


def _first(settled: SteadyPoint, starts: StartSensitivity) -> Floats:
    program, p, settings = settled.program, settled.p, settled.settings
    problem = new_problem(program, p, settings)
    with contextlib.suppress(StartError):
        return starts.solve(problem, find_start(program, problem, p, settings)).point
    return np.zeros((len(problem.point), starts.dp.width))


def _after_transient(settled: SteadyPoint, starts: StartSensitivity) -> Floats:
    """What a nonlinear model conserves, and what its events assign, depends on the way."""
    program, time = settled.program, settled.time
    settings = replace(make_frozen_settings(settled.settings), stop=time, times=np.array([time]))
    kept = np.arange(len(settled.point))
    run = SensitivityIntegration(program, settled.p, settings, kept, starts)
    run.complete()
    return np.asarray(run.read_sensitivities()[0])


def _solve_with_drift(
    tangent: PointSensitivity, steady: SteadyEquations, first: Floats, origin: Floats
) -> None:
    """Differentiates the conditions of `simulation.steady`, and solves them in the same order."""
    problem, states, rates, others = tangent.problem, steady.states, steady.rates, steady.others
    jacobian, moved = steady.jacobian(), joined([states, rates, others])
    solver = factorize(steady.matrix(jacobian, True))
    sizes = np.cumsum([len(states), len(rates), len(others), len(others), len(states)])
    change, _, _, drift, u, w = np.split(solver.solve(steady.right_side(jacobian, True)), sizes)
    way, tangent.z[:] = np.zeros(problem.z_size), 0
    steady.drift[states], steady.drift[others] = problem.z[rates], drift
    way[states], way[rates], way[others] = u, problem.z[states] + change - steady.origin[states], w
    by_drift = _curvature(tangent, steady.drift)
    by_way = _curvature(tangent, way)
    tangent.z[moved] = origin[moved]  # what the conditions leave open stays there
    still = by_drift + jacobian[:, states] @ tangent.z[rates]
    right_side = -np.vstack([tangent.residual(), still, by_way])
    tangent.z[moved] += np.column_stack([solver.solve(b) for b in right_side.T])[: len(moved)]
    is_returned = steady.find_drifting()  # or idle: then the conditions would have it elsewhere
    is_returned[states] |= abs(change) > _IDLE * (abs(problem.z[states]) + problem.nominal[states])
    if len(returned := np.flatnonzero(is_returned)):
        tangent.z[returned] = first[returned]
        solver = factorize(steady.matrix(jacobian, False))
        right_side = -np.vstack(
            [tangent.residual(), by_drift + jacobian[:, states] @ tangent.z[rates]]
        )
        tangent.z[moved] += np.column_stack([solver.solve(b) for b in right_side.T])[: len(moved)]
    scales = abs(problem.z[states]) + problem.nominal[states]
    is_sound = (abs(tangent.z[states]) <= _MAX_GAIN * scales[:, None]).all(axis=0)
    if not (problem.is_linear or is_sound.all()):  # only the error of z has given the matrix a rank
        raise StructuralError(np.flatnonzero(~is_sound).tolist(), is_degenerate=True)
    reach = problem.estimate_row_ranges(
        abs(tangent.z[:-1]).max(axis=1) + abs(problem.z[:-1]) + 1e-3 * problem.nominal
    )
    if not (abs(tangent.residual()).max(axis=1) <= 1e-6 * reach).all():
        raise ModelError(_no_derivative(tangent))


def _no_derivative(tangent: PointSensitivity) -> str:
    return (
        f"The steady state of {tangent.program.flat.names.title!r} has no finite derivative here: "
        "it is degenerate, as under quadratic drag at rest. Take another operating point."
    )


def _curvature(tangent: PointSensitivity, along: Floats) -> Floats:
    """How G_p·dp changes as z moves along a vector, while the tangents of z are zero."""
    problem = tangent.problem
    z, here = problem.z[:-1], problem.z[:-1].copy()
    length = abs(along / (abs(z) + problem.nominal)).max()
    if length == 0:
        return np.zeros((problem.row_count, tangent.dp.width))
    h, sides = (1.0 if problem.is_linear else _PROBE) / length, []
    for sign in (1, -1):
        z[:] = here + sign * h * along
        sides.append(tangent.residual())
    z[:] = here
    return np.asarray((sides[0] - sides[1]) / (2 * h))
