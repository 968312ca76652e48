"""A run that carries tangents along."""

from __future__ import annotations

from typing import Any

import numpy as np

from acausal.compiler.structure.diagnostics import describe_rows
from acausal.core.arrays import Floats, Indices, floats, joined, mask_of
from acausal.core.errors import warn
from acausal.results.events import Violation
from acausal.runtime.nonlinear.square_system import Closure
from acausal.runtime.output.recorder import Output
from acausal.runtime.polynomials import TERMS
from acausal.runtime.problem import TIME
from acausal.simulation.delay_history import continue_delays
from acausal.simulation.integration import Integration
from acausal.simulation.paths import reading
from acausal.simulation.program import Program
from acausal.simulation.result import Result
from acausal.simulation.sensitivity.jumps import unlocated_jumps
from acausal.simulation.sensitivity.reading import read_outputs
from acausal.simulation.sensitivity.start import StartTangents
from acausal.simulation.settings import Settings
from acausal.simulation.simulate import Simulation
from acausal.simulation.start import Start
from acausal.simulation.states import Choice


class TangentIntegration(Integration):
    def __init__(
        self,
        program: Program,
        p: Floats,
        settings: Settings,
        kept: Indices,
        start: StartTangents,
        **more: Any,
    ) -> None:
        """Set up a run with sensitivities. `more` goes to a further base class."""
        self._start_tangents, self._width = start, start.dp.width
        super().__init__(program, p, settings.but(linear_solver="builtin"), kept, **more)
        output = self.run.output
        output.directions, output.tangent_point = self._width, self.tangent.native.point
        if self.problem.has_delays:
            self._add_to_delays()

    def recorded_tangents(self) -> Floats:
        """By time, kept place and direction."""
        output = self.run.output
        shape = output.capacity, output.width, self._width
        return output.tangent_values.reshape(shape)[: output.count]

    def _find_start(self) -> Start:
        start = super()._find_start()
        self.tangent = self._start_tangents.at(self.problem, start)
        if self.tangent.events is not None:
            self.run.tangent_events = self.tangent.events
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
        delays.width, delays.second_tangents = self._width, tangent.dp[table.seconds].ravel()
        if past := self.settings.past:
            first[continue_delays(self.program.flat, self.p, past, self.now).numbers] = 0
        delays.allocate(delays.size * self._width, "shifts")
        delays.allocate(delays.size * first.size * TERMS, "tangent_terms")
        delays.tangent_terms[::TERMS] = np.tile(first.ravel(), delays.size)

    def _values_per_line(self, output: Output) -> int:
        return output.width * (1 + self._width)

    def _enlarge(self, output: Output, capacity: int) -> None:
        super()._enlarge(output, capacity)
        values: Any = np.empty(capacity * output.width * self._width)
        if output.count:
            values[: len(output.tangent_values)] = output.tangent_values
        output.tangent_values = values

    def _use_states(self, choice: Choice, consistency: Closure) -> None:
        super()._use_states(choice, consistency)
        stepper, tangents = self.run.stepper, self.tangent.native
        delayed = self.program.system.place_of(self.program.flat.events.delays.slot)
        is_counted = mask_of(self.problem.spare, joined([choice.free, delayed]))
        tangents.is_counted = floats(
            np.repeat(is_counted[stepper.corrector.closure.slots], self._width)
        )
        stepper.has_tangents, stepper.tangents = 1, tangents
        stepper.history.add_tangents(tangents.change)
        if self.run.method.uses_radau:
            self.run.method.radau.add_tangents(len(tangents.change))


class TangentSimulation(Simulation):
    def __init__(
        self,
        program: Program,
        p: Floats,
        settings: Settings,
        outputs: list[str],
        violations: list[Violation],
        start: StartTangents,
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
        self._last = TangentIntegration(self.program, self.p, self.settings, self.kept, self._start)
        return self._last

    def _warn_of_gaps(self) -> None:
        flat, events = self.program.flat, self._last.tangent.events
        if events is not None and not np.isnan(events.shifts.doubted_at):
            warn(
                f"At t = {events.shifts.doubted_at:g} s an event only just happens, or meets "
                "another from which a parameter in wrt= would part it. From there on the "
                "derivatives may hold for only one side. Move the events apart, or compare with "
                "differences."
            )
        if self.program.has_free_switches and len(rows := unlocated_jumps(flat, self.p)):
            self.has_unlocated_jumps = True
            opening = (
                "These equations jump without an event. Sensitivities that such a jump affects "
                "come from differences of runs, which are slower and good to about three digits:"
            )
            warn("\n".join([opening, *describe_rows(flat, rows), "Take ac.no_event away there."]))
