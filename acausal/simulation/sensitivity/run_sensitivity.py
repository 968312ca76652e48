"""A run that carries tangents along."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.compiler.flat.groups import Group
from acausal.compiler.flat.model import FlatModel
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
from acausal.simulation.initialization.state_selection import Choice
from acausal.simulation.paths import reading
from acausal.simulation.program import Program
from acausal.simulation.result import Result
from acausal.simulation.sensitivity.point_sensitivity import read_outputs
from acausal.simulation.sensitivity.start_sensitivity import StartSensitivity
from acausal.simulation.settings import Settings
from acausal.simulation.simulate import Simulation
from acausal.simulation.stepping.integration import Integration
from acausal.symbolic import nodes
from acausal.symbolic.calculus import partial
from acausal.symbolic.evaluate import evaluate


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
        self._start_tangents, self._width = start, start.dp.width
        super().__init__(program, p, settings.replace(linear_solver="builtin"), kept, **more)
        output = self.run.output
        output.directions, output.sens_point = self._width, self.tangent.native.point
        if self.problem.has_delays:
            self._add_to_delays()

    def recorded_tangents(self) -> Floats:
        """By time, kept place and direction."""
        output = self.run.output
        shape = output.capacity, output.width, self._width
        return output.sens_values.reshape(shape)[: output.count]

    def _find_start(self) -> Start:
        start = super()._find_start()
        self.tangent = self._start_tangents.at(self.problem, start)
        if self.tangent.events is not None:
            self.run.sens_jumps = self.tangent.events
        return start

    def _add_to_delays(self) -> None:
        """Give the past the tangents at the start. That of an earlier run has none."""
        delays, tangent, table = self.problem.delays, self.tangent, self.program.flat.events.delays
        assert tangent.events is not None
        scales, offsets = (
            each.reshape(-1, self._width)
            for each in (tangent.events.delayed.scales, tangent.events.delayed.offsets)
        )
        first = delays.scales[:, None] * tangent.z[delays.places] + offsets
        first += scales * self.problem.z[delays.places, None]
        delays.width, delays.seconds_sens = self._width, tangent.dp[table.seconds].ravel()
        if past := self.settings.past:
            first[continue_delays(self.program.flat, self.p, past, self.now).numbers] = 0
        delays.allocate(delays.size * self._width, "shifts")
        delays.allocate(delays.size * first.size * TERMS, "sens_terms")
        delays.sens_terms[::TERMS] = np.tile(first.ravel(), delays.size)

    def _values_per_line(self, output: Recorder) -> int:
        return output.width * (1 + self._width)

    def _enlarge(self, output: Recorder, capacity: int) -> None:
        super()._enlarge(output, capacity)
        values: Any = np.empty(capacity * output.width * self._width)
        if output.count:
            values[: len(output.sens_values)] = output.sens_values
        output.sens_values = values

    def _use_states(self, choice: Choice, consistency: SquareSystem) -> None:
        super()._use_states(choice, consistency)
        stepper, tangents = self.run.integrator, self.tangent.native
        delayed = self.program.system.place_of(self.program.flat.events.delays.slot)
        is_counted = mask_of(self.problem.z_size, joined([choice.free, delayed]))
        tangents.is_counted = floats(
            np.repeat(is_counted[stepper.corrector.system.unknowns], self._width)
        )
        stepper.has_sens, stepper.sens = 1, tangents
        stepper.history.add_sensitivities(tangents.change)
        if self.run.method.uses_radau:
            self.run.method.radau.add_sensitivities(len(tangents.change))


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
        """Whether the tangents may have missed the shift of a jump."""

    def outcome(self) -> tuple[Result, Floats]:
        """The result, and the tangents by output, direction and time."""
        result = self.result()
        last, record, dp = self._last, result._recording, self._start.dp
        tangents, shifts = last.recorded_tangents(), None
        if result.terminated is not None:  # its last point moves with its end
            tangents = np.vstack(
                [tangents[: len(result.t) - 1], last.tangent.point[None, self.kept]]
            )
            shifts = np.zeros((len(result.t), dp.width))
            shifts[-1] = last.tangent.clock[TIME]
        lines = result._t, record.values, tangents, shifts
        found = read_outputs(reading(self.program, self._paths), self.p, dp, record.kept, *lines)
        self._warn_of_gaps()
        return result, found[1]

    def _integration(self) -> Integration:
        self._last = SensitivityIntegration(
            self.program, self.p, self.settings, self.kept, self._start
        )
        return self._last

    def _warn_of_gaps(self) -> None:
        flat, events = self.program.flat, self._last.tangent.events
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


_ITERATIONS = 30
_NOTICEABLE = 1e-6


def find_unlocated_jumps(flat: FlatModel, p: Floats) -> Indices:
    """Their rows. A switch that only picks between branches which meet is none."""
    jumping = [g for g in flat.groups if any(_jumps(g, s, p, flat) for s in free_switches(g.shape))]
    return joined([group.origins for group in jumping])


def _jumps(group: Group, switch: nodes.Node, p: Floats, flat: FlatModel) -> bool:
    """For the first term, at some point on the switch's boundary."""
    if switch.op in ("floor", "ceil", "eq", "ne"):
        return switch.op in ("floor", "ceil")
    values = {nodes.variable(k): 0.618 + 0.1 * k for k in group.columns} | {nodes.TIME: 0.382}

    def read(leaf: nodes.Node) -> Any:
        if leaf.op == "parameter":
            return p[group.parameters[0, leaf.value]]
        return (
            np.ones(flat.events.clock_size)
            if leaf.op == "holdings"
            else np.float64(values.get(leaf, 0))
        )

    gap = switch.args[0] if switch.op == "sign" else switch.args[0] - switch.args[1]
    branches = [
        nodes.substitute(group.shape, {switch: side})
        for side in (nodes.MINUS_ONE if switch.op == "sign" else nodes.ZERO, nodes.ONE)
    ]
    size = np.nanmax([0, *(abs(evaluate(branch, read)) for branch in branches)])
    for leaf in [leaf for leaf in values if evaluate(partial(gap, leaf), read) != 0][:1]:
        with np.errstate(all="ignore"):
            for _ in range(_ITERATIONS):
                if (miss := evaluate(gap, read)) != 0:
                    values[leaf] -= miss / evaluate(partial(gap, leaf), read)
            low, high = (evaluate(branch, read) for branch in branches)
            is_on_it = abs(evaluate(gap, read)) < 1e-12
            return bool(is_on_it and abs(high - low) > _NOTICEABLE * (size + abs(high) + abs(low)))
    return False
