"""`FrequencyResponse`: complex gains over frequency."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.analysis.arguments import prefix_errors
from acausal.analysis.dynamics.phase import (
    ContinuousResponse,
    compute_continuous_phase,
    unwrap_samples,
)
from acausal.analysis.dynamics.poles import Complexes
from acausal.analysis.wording import (
    format_amount,
    format_omitted,
    format_ratio_unit,
    format_table,
    format_title,
)
from acausal.core.arrays import Floats, Indices, Mask, floats
from acausal.core.errors import ModelError, did_you_mean
from acausal.core.units.quantities import is_quantity, to_si, unit_of
from acausal.frontends.python.translation.paths import find_path
from acausal.ir.names import Names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_PRINTED_CHANNELS, _MAX_DRAWN_CHANNELS = 8, 10
_NOTICEABLE_PEAK = 1 + 1e-6
_MAX_POLES = 50
_ROUNDS = 8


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

    def __getitem__(self, channel: tuple[Any, Any]) -> FrequencyResponse:
        if not isinstance(channel, tuple) or len(channel) != 2:
            raise ModelError("Name a channel as H[output, input]. The numbers are in H.values.")
        row = find_signal(channel[0], self.outputs, "output", self._names)
        column = find_signal(channel[1], self.inputs, "input", self._names)
        number = row * len(self.inputs) + column
        one = FrequencyResponse(
            self.hertz,
            self.values.reshape(len(self.outputs), len(self.inputs), -1)[row, column],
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
        return self.__dict__ | {
            "_transfer": None,
            "_phase": self.phase.reshape(-1, len(self.hertz)),
        }

    def plot(self, *, file: str | os.PathLike[str] | None = None) -> Figure:
        """Draw a Bode diagram, and save it if asked."""
        from acausal.analysis.dynamics.linear_plots import plot_linear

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

    def _first_channels(self, most: int) -> list[FrequencyResponse]:
        width = len(self.inputs)
        return [self[divmod(k, width)] for k in range(len(self.outputs) * width)[:most]]

    def _unit(self) -> str:
        return format_ratio_unit(
            *(self.units.get(ends[0], "") for ends in (self.outputs, self.inputs))
        )

    def __repr__(self) -> str:
        low, high, count = self.hertz.min(), self.hertz.max(), len(self.hertz)
        span = f"{count:,} frequencies from {low:.4g} to " if count > 1 else ""
        title = f" of {self.title}" if self.title else ""
        rows = [["from", "to", f"at {low:.4g} Hz", "peak", "within 3 dB"]]
        rows += [channel._row() for channel in self._first_channels(_MAX_PRINTED_CHANNELS)]
        lines = [f"Frequency response{title} at {span}{high:.4g} Hz", *format_table(rows, "<<<<<")]
        hidden = len(self.outputs) * len(self.inputs) - _MAX_PRINTED_CHANNELS
        lines += format_omitted(hidden, "  and {:,} more channels")
        return "\n".join([*lines, *self.notes])

    def _row(self) -> list[str]:
        order = self.hertz.argsort()
        hertz, gains = self.hertz[order], self.magnitude[order]
        phases = self._compute_phase(order[:1]) if self._phase is None else self._phase
        phase = math.degrees(phases[0, order[0]])
        first = format_amount(gains[0], self._unit(), 4)
        first += f", {round(phase, 1) + 0.0:g}°" if np.isfinite(phase) else ""
        if self._transfer is not None:
            hertz, gains = _add_features(self._transfer, hertz, gains)
        top, peak = int(gains.argmax()), ""
        if gains[top] > _NOTICEABLE_PEAK * max(gains[0], gains[-1]):
            peak = f"{format_amount(gains[top], self._unit(), 4)} near {hertz[top]:.4g} Hz"
        return [self.inputs[0], self.outputs[0], first, peak, _describe_band(hertz, gains)]


def collect_bode_curves(response: FrequencyResponse) -> tuple[Floats, list[Any], int]:
    """Return the frequencies, the labelled gain and phase curves, and the number of channels."""

    if not response.hertz.any():
        raise ModelError("A Bode diagram needs frequencies above 0 Hz.")
    curves = []
    for each in response._first_channels(_MAX_DRAWN_CHANNELS):
        label = format_title(f"{each.inputs[0]} → {each.outputs[0]}", each._unit())
        curves.append((label, each.decibels, each.phase_degrees))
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
    low, high = (
        _find_edge(x[start::-1], y[start::-1], level),
        _find_edge(x[start:], y[start:], level),
    )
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
    with prefix_errors("The frequencies: ", "."):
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


def _add_features(
    transfer: ContinuousResponse, hertz: Floats, gains: Floats
) -> tuple[Floats, Floats]:
    """Add samples of one channel's gain at its resonances, its peak, and the edges of its band."""
    poles = transfer.poles()
    swings = poles[poles.imag > -poles.real]
    added = swings.imag[np.argsort(abs(swings.real / swings.imag))][:_MAX_POLES] / math.tau
    added = added[(hertz[0] < added) & (added < hertz[-1])]
    for _ in range(_ROUNDS + 1):
        new = floats([abs(transfer.gains(1j * math.tau * each)[0]) for each in added])
        hertz, first = np.unique(np.append(hertz, added), return_index=True)
        gains = np.append(gains, new)[first]
        cells = _find_intervals_to_split(gains)
        added = np.sqrt(hertz[cells] * hertz[cells + 1])
    return hertz, gains


def _find_intervals_to_split(gains: Floats) -> Indices:
    """Return the intervals beside the peak, and the nearest in which the gain falls by 3 dB."""
    last, top = len(gains) - 1, int(gains.argmax())
    cells = [top - 1, top] if 0 < top < last else []
    for start in (0, top, last):
        is_above = gains >= gains[start] / math.sqrt(2)
        edges = np.flatnonzero(is_above[1:] != is_above[:-1])
        cells += [*edges[edges < start][-1:], *edges[edges >= start][:1]]
    return np.unique(cells).astype(int)
