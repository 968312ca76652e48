"""The poles of a steady state, and the verdict on its stability."""

import contextlib
import functools
from typing import NamedTuple

import numpy as np

from acausal.analysis.dynamics import sparse_poles
from acausal.analysis.dynamics.delay_systems import DelaySystem, cut_delays, find_delays
from acausal.analysis.dynamics.kinks import visit_sides_of_kink
from acausal.analysis.dynamics.poles import Complexes, Stability, compute_poles, judge_stability
from acausal.analysis.dynamics.zeros import SystemMatrices
from acausal.core.arrays import Indices, indices
from acausal.core.errors import AcausalError, listing
from acausal.simulation.sensitivity.linearised import Linearised, Pencil
from acausal.simulation.sensitivity.point_sensitivity import SparseRows
from acausal.simulation.steady.influence_graph import InfluenceGraph, find_sampled_loops
from acausal.simulation.steady.steady_equations import find_moving_states
from acausal.simulation.steady.steady_point import SteadyPoint

_MAX_DENSE_STATES = 1_200  # states for which the state matrix is formed


class StabilityVerdict(NamedTuple):
    poles: Complexes
    stability: Stability
    reason: str = ""
    """The explanation to give if the stability is unknown."""


class LocalDynamics:
    """The linearised behaviour of a model around a steady state."""

    def __init__(self, found: SteadyPoint) -> None:
        self._found, at = found, _linearise(found)
        program, self._is_large = found.program, len(at.states) > _MAX_DENSE_STATES
        self._is_varying = not at.problem.is_linear or program.reads_time
        self.moving = [program.path(k) for k in find_moving_states(at.problem, at.states, at.rates)]
        self.ignored: list[str] = []
        """The states that nothing depends on."""
        if self._is_large:
            poles = sparse_poles.find_slowest_poles(Pencil(at))
            relevant, self._free_rotations = poles, int(bool(self.moving))
        else:
            matrix = at.differentiate_by_states(indices([]))[0]
            is_used = matrix.any(axis=0) | (not matrix.any())
            poles = compute_poles(matrix)
            relevant = poles if is_used.all() else compute_poles(matrix[is_used][:, is_used])
            self.ignored = [program.path(k) for k in at.states[~is_used]]
            # A drive train that turns as a whole has a pole at zero for that.
            self._free_rotations = int(bool(self.moving) and not self.ignored and len(relevant) > 1)
        self.estimate = StabilityVerdict(poles, judge_stability(relevant[self._free_rotations :]))
        """A quick verdict that ignores delays, samplers and the fast poles of a large model."""

    @functools.cached_property
    def judgement(self) -> StabilityVerdict:
        """The full verdict, which considers samplers, periodic gains, delays and kinks."""
        if not (self._is_large or self._found.program.flat.events or self._is_varying):
            return self.estimate
        at = _linearise(self._found)
        if parts := find_sampled_loops(at.program, at.p, at.states):
            reason = f"a loop passes through sampled parts, in {listing(parts, 4)}"
            return StabilityVerdict(self.estimate.poles, "unknown", reason)
        if _has_periodic_gains(at):
            reason = "periodic sources or switches change how its states act on each other"
            return StabilityVerdict(self.estimate.poles, "unknown", reason)
        found = self._judge_one_side(at)
        if found.stability in ("stable", "marginal") and self._differs_beside():
            reason = "it lies on a kink or a jump of its equations"
            return StabilityVerdict(found.poles, "unknown", reason)
        return found

    def _differs_beside(self) -> bool:
        """Return whether the equations jump at the point, or are unstable on one side of it."""
        at = _linearise(self._found)
        for jumps in visit_sides_of_kink(at.program, at.problem):
            if jumps:
                return True
            with contextlib.suppress(AcausalError):  # a singular mode cannot be entered
                if self._is_large:
                    poles = sparse_poles.find_deciding_poles(Pencil(at))[0]
                else:
                    poles = compute_poles(at.differentiate_by_states(indices([]))[0])
                if judge_stability(poles) == "unstable":
                    return True
        return False

    def _judge_one_side(self, at: Linearised) -> StabilityVerdict:
        if len(delays := _find_delays_in_loops(at)):
            return self._judge_with_delays(at, delays)
        if not self._is_large:
            return self.estimate
        poles, is_complete = sparse_poles.find_deciding_poles(Pencil(at))
        first = self._free_rotations if len(poles) and poles[0] == 0 else 0
        found = judge_stability(poles[first:]) if len(poles) else "unknown"
        if is_complete or found == "unstable":
            return StabilityVerdict(poles, found)
        reason = f"more than {sparse_poles.MAX_DENSE:,} states are coupled, and may swing"
        return StabilityVerdict(poles, "unknown", reason)

    def _judge_with_delays(self, at: Linearised, delays: Indices) -> StabilityVerdict:
        if self._is_large:
            reason = f"it has delays in a loop, and more than {_MAX_DENSE_STATES:,} states"
            return StabilityVerdict(np.zeros(0, dtype=complex), "unknown", reason)
        cut = cut_delays(at, delays)
        A, C = at.differentiate_by_states(cut.slots)
        dp = SparseRows.none(len(delays))
        B, D = at.differentiate_by_parameters(dp, cut.slots, cut.positions, range(len(C)))
        system = DelaySystem(SystemMatrices(A, B, C, D), cut.seconds)
        relevant = system.matrices.select_states(np.vstack([A, C]).any(axis=0))
        found = DelaySystem(relevant, cut.seconds).judge_stability(self._free_rotations)
        reason = "its delays pass on too much at high frequencies for the poles to be counted"
        return StabilityVerdict(system.find_resolved_poles(), found, reason)


def _linearise(found: SteadyPoint) -> Linearised:
    return Linearised(found.program, found.new_problem(), found.p)


def _has_periodic_gains(at: Linearised) -> bool:
    """Return whether the model's gains vary periodically with the time.

    The answer is structural, so the runs of a sweep share it.
    """

    def find() -> bool:
        return InfluenceGraph(at.program, at.p, at.states).has_periodic_gains(at.states)

    return at.program.remember("periodic gains", find, at.states.tobytes())


def _find_delays_in_loops(at: Linearised) -> Indices:
    if not len(delays := find_delays(at)):
        return delays
    graph = InfluenceGraph(at.program, at.p, at.states)
    vertices = graph.find_vertices(at.program.flat.events.delays.position[delays])
    return delays[graph.find_in_loops()[vertices]]
