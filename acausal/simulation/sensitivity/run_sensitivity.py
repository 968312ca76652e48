"""A run that integrates the sensitivities beside the solution."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.structure.diagnostics import describe_rows
from acausal.compiler.structure.jumps import free_switches
from acausal.core.arrays import Floats, Indices, floats, joined, mask_of
from acausal.core.errors import warn
from acausal.results.events import Violation
from acausal.runtime.nonlinear.square_system import SquareSystem
from acausal.runtime.output.recorder import Recorder
from acausal.runtime.polynomials import TERMS
from acausal.runtime.problem import TIME
from acausal.simulation.delay_history import continue_delays
from acausal.simulation.initialization.consistent_start import Start
from acausal.simulation.initialization.state_selection import StateChoice
from acausal.simulation.paths import locate_paths
from acausal.simulation.program import Located, Program
from acausal.simulation.result import Result, recording_of
from acausal.simulation.sensitivity.point_sensitivity import read_sensitivities
from acausal.simulation.sensitivity.start_sensitivity import StartSensitivity
from acausal.simulation.settings import Settings
from acausal.simulation.simulate import Simulation
from acausal.simulation.stepping.integration import Integration
from acausal.symbolic import nodes
from acausal.symbolic.calculus import partial
from acausal.symbolic.evaluate import evaluate

_ITERATIONS = 30
_NOTICEABLE_JUMP = 1e-6


class SensitivityIntegration(Integration):
    def __init__(
        self,
        program: Program,
        p: Floats,
        settings: Settings,
        kept: Indices,
        start: StartSensitivity,
        **more: Any,
    ) -> None:
        """Set up a run with sensitivities. `more` goes to a further base class."""
        self._start_sensitivity, self._kept, self._width = start, kept, start.dp.width
        super().__init__(program, p, settings.replace(linear_solver="builtin"), kept, **more)
        output = self.run.output
        output.directions, output.sens_point = self._width, self.sensitivity.native.point
        if self.problem.has_delays:
            self._add_to_delays()

    def read_sensitivities(self) -> Floats:
        """Return the sensitivities by output time, kept place and direction."""
        output = self.run.output
        shape = output.capacity, output.width, self._width
        return output.sens_values.reshape(shape)[: output.count]

    def evaluate_paths(
        self, located: Located, t: Floats, points: Floats, changes: Floats, dt: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Return values by path and time, and sensitivities by path, direction and time.

        `points` and `changes` hold the kept places and their sensitivities at each time.
        """
        p, dp, reader = self.p, self._start_sensitivity.dp, located.reader
        columns = self._kept.searchsorted(reader.places)
        z, dz = points[:, columns].T, changes[:, columns].transpose(1, 0, 2)
        values = located.merge(reader.values(p, t, z), p[located.parameters, None])
        of_variables = read_sensitivities(reader, p, dp, t, z, dz, dt)
        changes = located.merge(of_variables, dp[located.parameters][:, None])
        return values, changes.transpose(0, 2, 1)

    def _find_start(self) -> Start:
        start = super()._find_start()
        self.sensitivity = self._start_sensitivity.solve(self.problem, start)
        if self.sensitivity.events is not None:
            self.run.sens_jumps = self.sensitivity.events
        return start

    def _add_to_delays(self) -> None:
        """Give the past the sensitivities of the start. The past of an earlier run has none."""
        delays, sensitivity, width = self.problem.delays, self.sensitivity, self._width
        assert sensitivity.events is not None
        aliases = sensitivity.events.delayed
        first = delays.scales[:, None] * sensitivity.z[delays.places]
        first += aliases.offsets.reshape(-1, width)
        first += aliases.scales.reshape(-1, width) * self.problem.z[delays.places, None]
        seconds = self.program.flat.events.delays.seconds
        delays.width, delays.seconds_sens = width, sensitivity.dp[seconds].ravel()
        if past := self.settings.past:
            first[continue_delays(self.program.flat, self.p, past, self.now).numbers] = 0
        delays.allocate(delays.size * width, "shifts")
        delays.allocate(delays.size * first.size * TERMS, "sens_terms")
        delays.sens_terms[::TERMS] = np.tile(first.ravel(), delays.size)

    def _count_values_per_time(self, output: Recorder) -> int:
        return output.width * (1 + self._width)

    def _enlarge(self, output: Recorder, capacity: int) -> None:
        super()._enlarge(output, capacity)
        values: Any = np.empty(capacity * output.width * self._width)
        if output.count:
            values[: len(output.sens_values)] = output.sens_values
        output.sens_values = values

    def _use_states(self, choice: StateChoice, consistency: SquareSystem) -> None:
        super()._use_states(choice, consistency)
        integrator, native = self.run.integrator, self.sensitivity.native
        delayed = self.program.system.place_of(self.program.flat.events.delays.slot)
        is_counted = mask_of(self.problem.z_size, joined([choice.free, delayed]))
        columns = is_counted[integrator.corrector.system.unknowns]
        native.is_counted = floats(columns.repeat(self._width))
        integrator.has_sens, integrator.sens = 1, native
        integrator.history.add_sensitivities(native.change)
        if self.run.method.uses_radau:
            self.run.method.radau.add_sensitivities(len(native.change))


class SensitivitySimulation(Simulation):
    def __init__(
        self,
        program: Program,
        p: Floats,
        settings: Settings,
        outputs: list[str],
        violations: list[Violation],
        start: StartSensitivity,
    ) -> None:
        super().__init__(program, p, settings, outputs, violations)
        self._start, self._paths = start, outputs
        self.has_unlocated_jumps = False
        """The sensitivities may have missed the shift of a jump that makes no event."""

    def outcome(self) -> tuple[Result, Floats]:
        """Make the run. Return its result, and the sensitivities by output, direction and time."""
        result = self.result()
        last, record = self._last, recording_of(result)
        changes, dt = last.read_sensitivities(), None
        if result.terminated is not None:  # its last point moves with the time of its end
            at_end = last.sensitivity.point[None, self.kept]
            changes = np.vstack([changes[: len(record.t) - 1], at_end])
            dt = np.zeros((len(record.t), self._start.dp.width))
            dt[-1] = last.sensitivity.clock[TIME]
        located = locate_paths(self.program, self._paths)
        found = last.evaluate_paths(located, record.t, record.values, changes, dt)[1]
        self._warn_of_gaps()
        return result, found

    def _integration(self) -> Integration:
        run = self.program, self.p, self.settings, self.kept
        self._last = SensitivityIntegration(*run, self._start)
        return self._last

    def _warn_of_gaps(self) -> None:
        flat, events = self.program.flat, self._last.sensitivity.events
        if events is not None and not np.isnan(events.shifts.ambiguous_at):
            warn(
                f"At t = {events.shifts.ambiguous_at:g} s an event only just happens, or meets "
                "another from which a parameter in wrt= would part it. From there on the "
                "derivatives may hold for only one side. Move the events apart, or compare with "
                "differences."
            )
        if self.program.has_free_switches and len(rows := find_unlocated_jumps(flat, self.p)):
            self.has_unlocated_jumps = True
            opening = (
                "These equations jump without an event. Sensitivities that such a jump affects "
                "come from differences of runs, which are slower and good to about three digits:"
            )
            warn("\n".join([opening, *describe_rows(flat, rows), "Take ac.no_event away there."]))


def find_unlocated_jumps(flat: FlatModel, p: Floats) -> Indices:
    """Return the rows of the equations that jump without an event, which sensitivities miss."""

    def has_jump(batch: Batch) -> bool:
        return any(_has_jump(batch, each, p, flat) for each in free_switches(batch.template))

    return joined([batch.origins for batch in filter(has_jump, flat.batches)])


def _has_jump(batch: Batch, condition: nodes.Node, p: Floats, flat: FlatModel) -> bool:
    """Return whether the two branches of the first term differ where they change over."""
    if condition.op in ("floor", "ceil", "eq", "ne"):
        return condition.op in ("floor", "ceil")
    values = {nodes.variable(k): 0.618 + 0.1 * k for k in batch.columns} | {nodes.TIME: 0.382}

    def read(leaf: nodes.Node) -> Any:
        if leaf.op == "holdings":
            return np.ones(flat.events.clock_size)
        if leaf.op == "parameter":
            return p[batch.parameters[0, leaf.value]]
        return np.float64(values.get(leaf, 0))

    is_sign = condition.op == "sign"
    gap = condition.args[0] if is_sign else condition.args[0] - condition.args[1]
    sides = nodes.MINUS_ONE if is_sign else nodes.ZERO, nodes.ONE
    branches = [nodes.substitute(batch.template, {condition: side}) for side in sides]
    size = np.nanmax([0, *(abs(evaluate(branch, read)) for branch in branches)])
    moved = next((leaf for leaf in values if evaluate(partial(gap, leaf), read) != 0), None)
    if moved is None:
        return False
    with np.errstate(all="ignore"):
        for _ in range(_ITERATIONS):  # Newton's method closes the gap
            if (miss := evaluate(gap, read)) != 0:
                values[moved] -= miss / evaluate(partial(gap, moved), read)
        low, high = (evaluate(branch, read) for branch in branches)
        is_closed, size = abs(evaluate(gap, read)) < 1e-12, size + abs(high) + abs(low)
        return bool(is_closed and abs(high - low) > _NOTICEABLE_JUMP * size)
