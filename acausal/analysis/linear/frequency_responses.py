"""`ac.frequency_response`, which takes one sparse solve for each frequency, and its result."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from acausal.analysis.dynamics.delay_systems import close_delays, cut_delays, find_delays
from acausal.analysis.dynamics.linear_plots import plot_linear
from acausal.analysis.dynamics.phase import (
    MAX_STATES_FOR_POLES,
    ContinuousResponse,
    compute_continuous_phase,
    unwrap_samples,
)
from acausal.analysis.dynamics.poles import Complexes
from acausal.analysis.dynamics.sparse_poles import find_known_poles
from acausal.analysis.linear.linearization_point import LinearizationPoint, PointOptions
from acausal.analysis.linear.open_model import OpenModel
from acausal.analysis.linear.switching_check import refuse_events_on_the_way
from acausal.core.arrays import Floats, Indices, Mask, floats, indices
from acausal.core.errors import ModelError, did_you_mean, prefix_errors, warn
from acausal.core.units.quantities import is_quantity, to_si, unit_of
from acausal.core.wording import (
    format_amount,
    format_omitted,
    format_ratio_unit,
    format_table,
    format_title,
)
from acausal.frontends.python.component import Component
from acausal.frontends.python.translation.paths import find_path
from acausal.ir.names import Names
from acausal.plotting.plots import Figure, File
from acausal.simulation.model import Model
from acausal.simulation.sensitivity.linearised import Pencil
from acausal.simulation.sensitivity.point_sensitivity import (
    PointSensitivity,
    SparseRows,
    read_sensitivities,
    read_slots,
)
from acausal.simulation.steady.steady_equations import find_moving_states
from acausal.tables.parameter_array import ParameterArray

_BESIDE_A_POLE = 1e-11
_MAX_PRINTED_CHANNELS, _MAX_DRAWN_CHANNELS = 8, 10
_NOTICEABLE_PEAK = 1 + 1e-6
_MAX_RESONANCES, _BISECTIONS = 50, 8  # for the peak and the band in a report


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
    open_model = OpenModel(LinearizationPoint(model, inputs, at, conditions), outputs)
    if not (open_model.inputs and open_model.outputs):
        raise ModelError("A frequency response needs an input and an output.")
    point, program, output_slots = open_model.at, open_model.at.program, open_model.outputs
    is_unstated = at is None and initial is None and not point.problem.is_linear
    if is_unstated and len(find_moving_states(point.problem, point.states, point.rates)):
        warn(
            "The model is not linear, and its start is no steady state. The response is that at "
            "the start; give at='steady' or an operating point for another."
        )
    refuse_events_on_the_way(open_model, output_slots, over_time=True)
    notes = open_model.check_point()
    response = _SparseResponse(open_model)
    values = [response.compute_gains(2j * math.pi * each) for each in frequencies.tolist()]
    return FrequencyResponse(
        frequencies,
        np.stack(values, axis=-1),
        inputs=[member.path for member in open_model.inputs],
        outputs=list(map(open_model.path, output_slots)),
        units=open_model.map_units(output_slots),
        title=program.flat.names.title,
        notes=notes,
        names=open_model.names,
        transfer=response.make_continuous(),
    )


class _SparseResponse:
    """The gains at any s. Each delay is cut, which gives one more input and one more output."""

    def __init__(self, open_model: OpenModel) -> None:
        at, self._open_model = open_model.at, open_model
        program, problem, p = at.program, at.problem, at.p
        cut = cut_delays(at, find_delays(at))
        self._seconds, count = cut.seconds, len(cut.slots)
        slots = indices([*open_model.outputs, *cut.slots])
        dp = SparseRows(open_model.dp.keys, np.pad(open_model.dp.table, ((0, 0), (0, count))))
        sensitivity = PointSensitivity(program, problem, p, dp)
        sensitivity.update_discrete_states()
        sensitivity.knowns[cut.positions, open_model.dp.width + np.arange(count)] = 1
        self._forcing = sensitivity.compute_residual()
        self._direct = read_slots(sensitivity, slots)[1]
        self._pencil = Pencil(at)
        reader = program.system.elimination.make_reader(program.system.slots.find(slots), p)
        self._places = reader.places[: len(reader.stored)]
        self._output_matrix = _differentiate_reader(reader, p, problem.knowns[:1], problem.point)

    def make_continuous(self) -> ContinuousResponse:
        poles = functools.cache(lambda: find_known_poles(self._pencil, MAX_STATES_FOR_POLES))
        delay = float(self._seconds.sum())
        return ContinuousResponse(lambda s: self.compute_gains(s).ravel(), poles, delay)

    def compute_gains(self, s: complex) -> Any:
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
        inputs, delays = len(self._open_model.inputs), len(self._seconds)
        mixing = np.zeros((self._forcing.shape[1], inputs + delays), dtype=complex)
        powers = s ** np.arange(self._open_model.orders)
        mixing[: len(mixing) - delays, :inputs] = np.kron(powers[:, None], np.eye(inputs))
        mixing[len(mixing) - delays :, inputs:] = np.eye(delays)
        if (z := self._pencil.respond(s, self._forcing @ mixing)) is None:
            return None
        gains = self._output_matrix @ z[self._places] + self._direct @ mixing
        try:
            return close_delays(gains, s, self._seconds)
        except np.linalg.LinAlgError:
            return None


def _differentiate_reader(reader: Any, p: ParameterArray, t: Floats, point: Floats) -> Floats:
    """Return the partial derivatives of a reader's values by the places in z that it reads."""
    count, width, parts = len(reader.stored), max(1, 2_000_000 // (reader.size + 1)), []
    for first in range(0, max(count, 1), width):
        changes = np.eye(len(reader.places), min(width, count - first), -first)[:, None]
        dp, z = SparseRows.none(changes.shape[2]), point[reader.places, None]
        parts.append(read_sensitivities(reader, p, dp, t, z, changes)[:, 0])
    return np.hstack(parts)


class FrequencyResponse:
    """The response of outputs to small sines at inputs, in the SI units of both.

    `H[output, input]` is the response of one channel.

    Attributes:
        hertz: The frequencies, in Hz.
        values: The complex gains, with the shape (outputs, inputs, frequencies). For one input
            and one output they have only the last axis.
        inputs: The paths of the inputs.
        outputs: The paths of the outputs.
        units: The SI unit of each path.
        title: The system's name.
        notes: What the response leaves out, in words.
    """

    def __init__(
        self,
        hertz: Any,
        values: Any,
        *,
        inputs: Sequence[str],
        outputs: Sequence[str],
        units: Mapping[str, str],
        title: str = "",
        notes: Sequence[str] = (),
        names: Names | None = None,
        transfer: ContinuousResponse | None = None,
    ) -> None:
        self.hertz = np.atleast_1d(floats(hertz))
        self.inputs, self.outputs = list(inputs), list(outputs)
        self.units, self.title, self.notes = dict(units), title, tuple(notes)
        self._names, self._transfer = names, transfer
        self._phase: Floats | None = None
        shape = len(self.outputs), len(self.inputs), len(self.hertz)
        grid = np.asarray(values, dtype=complex).reshape(shape)
        self.values: Complexes = grid[0, 0] if shape[:2] == (1, 1) else grid

    @property
    def magnitude(self) -> Floats:
        """The size of `values`."""
        return floats(abs(self.values))

    @property
    def decibels(self) -> Floats:
        """20·log₁₀ of the magnitude."""
        with np.errstate(divide="ignore"):
            return floats(20 * np.log10(self.magnitude))

    @property
    def phase(self) -> Floats:
        """The phase in radians, continuous in frequency. It is NaN where there is none.

        A model's phase is followed from 0 Hz, so it does not depend on the frequencies asked for.
        """
        if self._phase is None:
            self._phase = self._compute_phase(self.hertz.argsort())
        return self._phase.reshape(self.values.shape).copy()

    @property
    def phase_degrees(self) -> Floats:
        """`phase` in degrees."""
        return floats(np.degrees(self.phase))

    def __getitem__(self, channel: tuple[Any, Any]) -> Self:
        if not isinstance(channel, tuple) or len(channel) != 2:
            raise ModelError("Name a channel as H[output, input]. The numbers are in H.values.")
        return self._select_channel(*channel)

    def _select_channel(self, output: Any, input: Any) -> Self:
        row = find_signal(output, self.outputs, "output", self._names)
        column = find_signal(input, self.inputs, "input", self._names)
        number = row * len(self.inputs) + column
        one = type(self)(
            self.hertz,
            self.values.reshape(-1, len(self.hertz))[number],
            inputs=[self.inputs[column]],
            outputs=[self.outputs[row]],
            units=self.units,
            title=self.title,
            notes=self.notes,
            names=self._names,
            transfer=self._transfer and self._transfer.select(np.array([number])),
        )
        one._phase = None if self._phase is None else self._phase[[number]]
        return one

    def __getstate__(self) -> dict[str, Any]:
        """Keep the phase in place of the model, which does not pickle."""
        phase = self.phase.reshape(-1, len(self.hertz))
        return self.__dict__ | {"_transfer": None, "_phase": phase}

    def plot(self, *, file: File = None) -> Figure:
        """Draw a Bode diagram, and save it if asked."""
        return plot_linear(None, collect_bode_curves(self), self.title, file)

    def _compute_phase(self, chosen: Indices) -> Floats:
        """Return a row for each channel, with the phases at these rising frequencies."""
        values = self.values.reshape(-1, len(self.hertz))
        phases = np.full(values.shape, np.nan)
        hertz, values = self.hertz[chosen], values[:, chosen]
        if self._transfer is not None:
            phases[:, chosen] = compute_continuous_phase(self._transfer, math.tau * hertz, values)
        else:
            pairs = zip(values, self._is_precise()[:, chosen], strict=True)
            phases[:, chosen] = [unwrap_samples(hertz, *pair) for pair in pairs]
        return phases

    def _is_precise(self) -> Mask:
        return np.ones(self.values.shape, dtype=bool).reshape(-1, len(self.hertz))

    def _list_channels(self, limit: int = _MAX_PRINTED_CHANNELS) -> list[Self]:
        width = len(self.inputs)
        return [self[divmod(k, width)] for k in range(len(self.outputs) * width)[:limit]]

    def _format_unit(self) -> str:
        units = self.units
        return format_ratio_unit(units.get(self.outputs[0], ""), units.get(self.inputs[0], ""))

    def _format_label(self) -> str:
        return format_title(f"{self.inputs[0]} → {self.outputs[0]}", self._format_unit())

    def __repr__(self) -> str:
        title = f" of {self.title}" if self.title else ""
        columns = [f"at {self.hertz.min():.4g} Hz", "peak", "within 3 dB"]
        return self._format_report(f"Frequency response{title}", "", columns, "<<<")

    def _format_report(self, name: str, basis: str, columns: list[str], alignment: str) -> str:
        """Return a heading, a table with the `_summarise` of each channel, and the notes."""
        low, high, count = self.hertz.min(), self.hertz.max(), len(self.hertz)
        span = f"{count:,} frequencies from {low:.4g} to " if count > 1 else ""
        rows = [["from", "to", *columns]]
        rows += [[*one.inputs, *one.outputs, *one._summarise()] for one in self._list_channels()]
        lines = [f"{name} at {span}{high:.4g} Hz{basis}", *format_table(rows, "<<" + alignment)]
        hidden = len(self.outputs) * len(self.inputs) - _MAX_PRINTED_CHANNELS
        lines += format_omitted(hidden, "  and {:,} more channels")
        return "\n".join([*lines, *self.notes])

    def _summarise(self) -> list[str]:
        """Describe one channel: its gain at the lowest frequency, its peak, and its band."""
        order = self.hertz.argsort()
        hertz, gains = self.hertz[order], self.magnitude[order]
        phases = self._compute_phase(order[:1]) if self._phase is None else self._phase
        phase = math.degrees(phases[0, order[0]])
        first = format_amount(gains[0], self._format_unit(), 4)
        first += f", {round(phase, 1) + 0.0:g}°" if np.isfinite(phase) else ""
        if self._transfer is not None:
            hertz, gains = _refine_samples(self._transfer, hertz, gains)
        top, peak = int(gains.argmax()), ""
        if gains[top] > _NOTICEABLE_PEAK * max(gains[0], gains[-1]):
            peak = f"{format_amount(gains[top], self._format_unit(), 4)} near {hertz[top]:.4g} Hz"
        return [first, peak, _describe_band(hertz, gains)]


def collect_bode_curves(response: FrequencyResponse) -> tuple[Floats, list[Any], int]:
    """Return the frequencies, the labelled gain and phase curves, and the number of channels."""
    if not response.hertz.any():
        raise ModelError("A Bode diagram needs frequencies above 0 Hz.")
    channels = response._list_channels(_MAX_DRAWN_CHANNELS)
    curves = [(one._format_label(), one.decibels, one.phase_degrees) for one in channels]
    return response.hertz, curves, len(response.inputs) * len(response.outputs)


def _describe_band(hertz: Floats, gains: Floats) -> str:
    """Describe the 3 dB band, from a level end of the range or else from the peak."""
    usable = (hertz > 0) & (gains > 0) & np.isfinite(gains) & (np.diff(hertz, prepend=-1) > 0)
    if usable.sum() < 3:
        return ""
    x, y = np.log(hertz[usable]), np.log(gains[usable])
    slopes, top = np.diff(y) / np.diff(x), int(y.argmax())
    level_ends = [end for end in (0, -1) if abs(slopes[end]) < 0.02 and y[end] >= y[-1 - end]]
    if not level_ends and top in (0, len(y) - 1):
        return ""
    start = level_ends[0] % len(y) if level_ends else top
    level = y[start] - np.log(2) / 2
    low, high = (_find_edge(x[start::way], y[start::way], level) for way in (-1, 1))
    if low and high:
        return f"{low:.3g} to {high:.3g} Hz"
    return f"up to {high:.3g} Hz" if high else f"from {low:.3g} Hz" if low else ""


def _find_edge(x: Floats, y: Floats, level: float) -> float | None:
    k = int((y < level).argmax())
    return float(np.exp(np.interp(level, y[[k, k - 1]], x[[k, k - 1]]))) if k else None


def find_signal(name: Any, paths: list[str], kind: str, names: Names | None) -> int:
    """Return the position of the input or output that a path, object or number stands for."""
    if isinstance(name, numbers.Integral):
        if not -len(paths) <= int(name) < len(paths):
            raise ModelError(f"There is no {kind} number {name}.{did_you_mean('', paths)}")
        return int(name) % len(paths)
    if not isinstance(name, str):
        if names is None:
            raise ModelError(f"Name the {kind} by its path.{did_you_mean('', paths)}")
        name = find_path(names, name)
    if name not in paths:
        raise ModelError(f"{name!r} is not among the {kind}s.{did_you_mean(name, paths)}")
    return paths.index(name)


def read_frequencies(hertz: Any) -> Floats:
    """Return a checked array in Hz from numbers, texts such as `"1 kHz"`, or a quantity."""
    with prefix_errors("The frequencies: "):
        if is_quantity(hertz):
            found = floats(hertz.magnitude) * to_si(f"1 {unit_of(hertz)}", "Hz")
        else:
            given = np.asarray(hertz, dtype=object)
            found = floats([to_si(each, "Hz") for each in given.flat]).reshape(given.shape)
    if found.ndim > 1 or not found.size or not (np.isfinite(found) & (found >= 0)).all():
        raise ModelError(
            "The frequencies must be one or more finite numbers in Hz, none of them negative, "
            "such as np.geomspace(1, 1e4, 200)."
        )
    return np.atleast_1d(found)


def _refine_samples(
    transfer: ContinuousResponse, hertz: Floats, gains: Floats
) -> tuple[Floats, Floats]:
    """Add samples of one channel's gain at its resonances, its peak, and the edges of its band."""
    poles = transfer.poles()
    sharp = poles[poles.imag > np.maximum(-poles.real, 0)]
    added = sharp.imag[np.argsort(abs(sharp.real / sharp.imag))][:_MAX_RESONANCES] / math.tau
    added = added[(hertz[0] < added) & (added < hertz[-1])]
    for _ in range(_BISECTIONS + 1):
        new = floats([abs(transfer.gains(1j * math.tau * each)[0]) for each in added])
        hertz, first = np.unique(np.append(hertz, added), return_index=True)
        gains = np.append(gains, new)[first]
        splits = _find_intervals_to_split(gains)
        added = np.sqrt(hertz[splits] * hertz[splits + 1])
    return hertz, gains


def _find_intervals_to_split(gains: Floats) -> Indices:
    """Return the intervals beside the peak, and the nearest in which the gain falls by 3 dB."""
    last, top = len(gains) - 1, int(gains.argmax())
    splits = [top - 1, top] if 0 < top < last else []
    for start in (0, top, last):
        is_above = gains >= gains[start] / math.sqrt(2)
        edges = np.flatnonzero(is_above[1:] != is_above[:-1])
        splits += [*edges[edges < start][-1:], *edges[edges >= start][:1]]
    return np.unique(splits).astype(int)
