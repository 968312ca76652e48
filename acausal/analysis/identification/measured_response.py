"""`MeasuredResponse`: what `ac.estimate_response` returns."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.analysis.identification.signals import Channels
from acausal.analysis.identification.spectra import Gains
from acausal.analysis.linear.frequency_responses import FrequencyResponse, find_signal
from acausal.analysis.wording import format_amount, format_table
from acausal.core.arrays import Floats, Mask
from acausal.core.errors import ModelError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CHANNELS = 8
_COHERENT = 0.9
_PRECISE = 0.3  # standard error against the gain


class MeasuredResponse(FrequencyResponse):
    """What `ac.estimate_response` returns: a frequency response from measured signals.

    Attributes:
        coherence: The share of an output's power that all inputs together explain. With several
            outputs it has a row for each.
        std: The standard error of `values`: the root mean square of its complex error.
        averages: How many periods or segments went in.
    """

    def __init__(
        self,
        hertz: Floats,
        gains: Gains,
        averages: int,
        channels: Channels,
        basis: str,
        notes: Sequence[str],
    ) -> None:
        super().__init__(
            hertz,
            gains.values,
            inputs=channels.inputs,
            outputs=channels.outputs,
            units=channels.units,
            notes=notes,
        )
        self.averages, self._basis, self._keys = averages, basis, channels.names
        self._take(gains)

    def _take(self, gains: Gains) -> None:
        self._gains, self._phase = gains, None
        single = (0, 0) if gains.values.shape[:2] == (1, 1) else ...
        self.values, self.std = gains.values[single], gains.std[single]
        self.coherence: Floats = gains.coherence[0 if len(self.outputs) == 1 else ...]

    def __getitem__(self, channel: tuple[Any, Any]) -> MeasuredResponse:
        """One channel, at the frequencies where it is known."""
        if not isinstance(channel, tuple) or len(channel) != 2:
            raise ModelError("Name a channel as H[output, input]. The numbers are in H.values.")
        output, input = (self._keys.get(key, key) for key in channel)
        row = find_signal(output, self.outputs, "output", None)
        column = find_signal(input, self.inputs, "input", None)
        (values, std, coherence), one = self._gains, copy.copy(self)
        lines = np.flatnonzero(~np.isnan(values[row, column]))
        one.outputs, one.inputs = [self.outputs[row]], [self.inputs[column]]
        one.hertz, cells = self.hertz[lines], (None, None, row, column, lines)
        one._take(Gains(values[cells], std[cells], coherence[row, lines][None]))
        return one

    def plot(
        self, *, file: str | os.PathLike[str] | None = None, model: FrequencyResponse | None = None
    ) -> Figure:
        """Draw a Bode diagram with the coherence and a model's response, and save it if asked."""
        from acausal.analysis.identification.response_plots import plot_measured_response

        return plot_measured_response(self, model, file)

    def _is_precise(self) -> Mask:
        """Noise would add turns to the phase at random, so only these lines count for that."""
        return ~(self.std > _PRECISE * self.magnitude).reshape(-1, len(self.hertz))

    def _each_channel(self) -> list[MeasuredResponse]:
        pairs = list(np.ndindex(len(self.outputs), len(self.inputs)))
        return [self[row, column] for row, column in pairs[:_MOST_CHANNELS]]

    def __repr__(self) -> str:
        count, low, high = len(self.hertz), self.hertz[0], self.hertz[-1]
        span = f"{count:,} frequencies from {low:.4g} to " * (count > 1) + f"{high:.4g} Hz"
        rows = [["from", "to", "largest gain", "median error", f"coherence above {_COHERENT}"]]
        rows += [channel._row() for channel in self._each_channel()]
        lines = [f"Measured response at {span}, from {self._basis}", *format_table(rows, "<<<><")]
        if (hidden := len(self.outputs) * len(self.inputs) - _MOST_CHANNELS) > 0:
            lines.append(f"  and {hidden:,} more channels")
        return "\n".join([*lines, *self.notes])

    def _row(self) -> list[str]:
        """The largest gain is looked for where the coherence is high, if it is anywhere."""
        gains, is_good = self.magnitude, self.coherence > _COHERENT
        top = int(np.argmax(gains * (is_good | ~is_good.any())))
        largest = f"{format_amount(gains[top], self._unit(), 4)} at {self.hertz[top]:.4g} Hz"
        row = [self.inputs[0], self.outputs[0], largest]
        if not (is_known := (self.std >= 0) & (gains > 0)).any():
            return [*row, "", "unknown"]
        error, good = np.median(self.std[is_known] / gains[is_known]), self.hertz[is_good]
        where = f"at {len(good):,}, from {good[0]:.4g} to {good[-1]:.4g} Hz" if len(good) else ""
        return [*row, format_amount(float(f"{100 * error:.2g}"), "%"), where or "nowhere"]
