"""`ac.frequency_response`: one sparse solve for each frequency, on the model's own Jacobian."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from acausal.analysis.dynamics.delay_systems import close_delays, cut_delays, find_delays
from acausal.analysis.dynamics.kinks import warn_of_kinks
from acausal.analysis.dynamics.phase import MAX_STATES_FOR_POLES, ContinuousResponse
from acausal.analysis.dynamics.sparse_poles import find_known_poles
from acausal.analysis.linear.frequency_responses import FrequencyResponse, read_frequencies
from acausal.analysis.linear.linearization_point import (
    InputCutter,
    LinearizationPoint,
    OpenModel,
    PointOptions,
)
from acausal.analysis.linear.repeated_events import refuse_events_on_the_way
from acausal.core.arrays import Floats, indices
from acausal.core.errors import ModelError, warn
from acausal.frontends.python.component import Component
from acausal.simulation.model import Model
from acausal.simulation.sensitivity.directions import SparseRows
from acausal.simulation.sensitivity.linearised import Pencil
from acausal.simulation.sensitivity.point_sensitivity import (
    PointSensitivity,
    read_sensitivities,
    read_slots,
)
from acausal.simulation.steady.steady_equations import find_moving_states

_BESIDE_A_POLE = 1e-11


def frequency_response(
    model: Component | Model,
    inputs: Any,
    outputs: Any,
    hertz: Any,
    *,
    at: Any = None,
    start: object = None,
    parameters: Mapping[Any, Any] | None = None,
    initial: Any = None,
    guess: Any = None,
    variants: Mapping[Any, str] | None = None,
    rtol: float = 1e-6,
    atol: float | None = None,
) -> FrequencyResponse:
    """Return the response of outputs to small sines in inputs, at these frequencies in Hz.

    It stays sparse at any size, and it includes delays and derivatives of the inputs. The other
    arguments are those of `linearize`.
    """
    frequencies = read_frequencies(hertz)
    conditions = PointOptions(start, parameters, initial, guess, variants, rtol, atol)
    located = LinearizationPoint(model, inputs, at, conditions)
    cutter = InputCutter(located, outputs)
    if not (cutter.inputs and cutter.outputs):
        raise ModelError("A frequency response needs an input and an output.")
    opened = cutter.cut()
    point, program, read = opened.at, opened.at.program, opened.outputs
    is_unstated = at is None and initial is None and not point.problem.is_linear
    if is_unstated and len(find_moving_states(point.problem, point.states, point.rates)):
        warn(
            "The model is not linear, and its start is no steady state. The response is that at "
            "the start; give at='steady' or an operating point for another."
        )
    refuse_events_on_the_way(opened, read, over_time=True)
    notes = warn_of_kinks(program, point.problem) + opened.list_notes()
    response = _SparseResponse(opened, read)
    values = np.stack([response.at(2j * math.pi * each) for each in frequencies.tolist()], axis=-1)
    return FrequencyResponse(
        frequencies,
        values,
        inputs=[member.path for member in opened.inputs],
        outputs=list(map(opened.path, read)),
        units=opened.units(read),
        title=program.flat.names.title,
        notes=notes,
        names=located.names,
        transfer=response.make_continuous(),
    )


class _SparseResponse:
    """The gains at any s. Each delay is cut, which gives one more input and one more output."""

    def __init__(self, opened: OpenModel, read: list[int]) -> None:
        at, self._opened = opened.at, opened
        program, problem, p = at.program, at.problem, at.p
        cut = cut_delays(at, find_delays(at))
        self._seconds, slots, count = cut.seconds, indices([*read, *cut.slots]), len(cut.slots)
        dp = SparseRows(opened.dp.keys, np.pad(opened.dp.table, ((0, 0), (0, count))))
        sensitivity = PointSensitivity(program, problem, p, dp)
        sensitivity.update_discrete_states()
        sensitivity.clock[cut.positions, opened.dp.width + np.arange(count)] = 1
        self._forcing, self._direct = sensitivity.residual(), read_slots(sensitivity, slots)[1]
        self._pencil = Pencil(at)
        reader = program.system.elimination.reader(program.system.slots.of(slots), p)
        self._places = reader.places[: len(reader.stored)]
        self._output_matrix = _differentiate_reader(reader, p, problem.clock[:1], problem.point)

    def make_continuous(self) -> ContinuousResponse:
        poles = functools.cache(lambda: find_known_poles(self._pencil, MAX_STATES_FOR_POLES))
        return ContinuousResponse(lambda s: self.at(s).ravel(), poles, float(self._seconds.sum()))

    def at(self, s: complex) -> Any:
        """Return the gains by output and input. At an unobservable pole they are the limit."""
        if (values := self._solve(s)) is not None:
            return values
        step = _BESIDE_A_POLE * (abs(s) or 1)
        near, far = self._solve(s + step), self._solve(s + 2 * step)
        if near is None or far is None:
            raise ModelError(
                "The linearised equations are singular at this point, at any frequency."
            )
        is_growing, is_vanishing = abs(near) > 1.5 * abs(far), abs(far) > 1.5 * abs(near)
        return np.where(is_growing, np.inf, np.where(is_vanishing, 0, 2 * near - far))

    def _solve(self, s: complex) -> Any:
        inputs, delays = len(self._opened.inputs), len(self._seconds)
        mixing = np.zeros((self._forcing.shape[1], inputs + delays), dtype=complex)
        powers = s ** np.arange(self._opened.orders)
        mixing[: len(mixing) - delays, :inputs] = np.kron(powers[:, None], np.eye(inputs))
        mixing[len(mixing) - delays :, inputs:] = np.eye(delays)
        if (z := self._pencil.respond(s, self._forcing @ mixing)) is None:
            return None
        gains = self._output_matrix @ z[self._places] + self._direct @ mixing
        try:
            return close_delays(gains, s, self._seconds)
        except np.linalg.LinAlgError:
            return None


def _differentiate_reader(reader: Any, p: Floats, t: Floats, point: Floats) -> Floats:
    """Return the partial derivatives of a reader's values by the places in z that it reads."""
    count, width, parts = len(reader.stored), max(1, 2_000_000 // (reader.size + 1)), []
    for first in range(0, max(count, 1), width):
        changes = np.eye(len(reader.places), min(width, count - first), -first)[:, None]
        parts.append(
            read_sensitivities(
                reader, p, SparseRows.none(changes.shape[2]), t, point[reader.places, None], changes
            )[:, 0]
        )
    return np.hstack(parts)
