"""`MeasuredResponse`, the result of `ac.estimate_response`, with its plot."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from acausal.analysis.identification.signals import SignalSelection
from acausal.analysis.identification.spectra import Gains
from acausal.analysis.linear.frequency_responses import FrequencyResponse, find_signal
from acausal.core.arrays import Floats, Mask
from acausal.core.errors import ModelError, listing
from acausal.core.wording import format_amount
from acausal.plotting.plots import Figure, File, create_panels, finish_figure, style_bode

_HIGH_COHERENCE = 0.9
_MAX_RELATIVE_ERROR = 0.3  # of a gain whose phase is trusted


class MeasuredResponse(FrequencyResponse):
    """The result of `ac.estimate_response`: a frequency response from measured signals.

    Attributes:
        coherence: The share of an output's power that all inputs together explain. With several
            outputs it has a row for each.
        std: The standard error of `values`: the root mean square of its complex error.
        averages: The number of periods or segments that were averaged.
    """

    def __init__(
        self,
        hertz: Floats,
        gains: Gains,
        averages: int,
        signals: SignalSelection,
        basis: str,
        notes: Sequence[str],
    ) -> None:
        inputs, outputs, units = signals.inputs, signals.outputs, signals.units
        super().__init__(
            hertz, gains.values, inputs=inputs, outputs=outputs, units=units, notes=notes
        )
        self.averages, self._basis, self._keys = averages, basis, signals.names
        self._set_gains(gains)

    def _set_gains(self, gains: Gains) -> None:
        self._gains, self._phase = gains, None
        single = (0, 0) if gains.values.shape[:2] == (1, 1) else ...
        self.values, self.std = gains.values[single], gains.std[single]
        self.coherence: Floats = gains.coherence[0 if len(self.outputs) == 1 else ...]

    def _select_channel(self, output: Any, input: Any) -> Self:
        """Return one channel, at the frequencies where it is known."""
        row = find_signal(self._keys.get(output, output), self.outputs, "output", None)
        column = find_signal(self._keys.get(input, input), self.inputs, "input", None)
        (values, std, coherence), one = self._gains, copy.copy(self)
        lines = np.flatnonzero(~np.isnan(values[row, column]))
        one.outputs, one.inputs = [self.outputs[row]], [self.inputs[column]]
        one.hertz, cells = self.hertz[lines], (None, None, row, column, lines)
        one._set_gains(Gains(values[cells], std[cells], coherence[row, lines][None]))
        return one

    def plot(self, *, file: File = None, model: FrequencyResponse | None = None) -> Figure:
        """Plot a Bode diagram with the coherence and a `model`. Save it if a file is given."""
        channels = self._list_channels()
        models = [None if model is None else self._match_channel(model, one) for one in channels]
        figure, grid = create_panels(3, 1, (8, 7), sharex=True, height_ratios=(3, 3, 1.6))
        gain, phase, coherence = panels = grid[:, 0]
        for k, (channel, own) in enumerate(zip(channels, models, strict=True)):
            turns = 0.0 if own is None else channel._draw_model(panels, own, None if k else "model")
            channel._draw(panels, f"C{k}", turns)
        gain.set_xscale("log")
        gain.legend(fontsize="small")
        style_bode(gain, phase, coherence)
        limits = self.hertz[0] / 1.2, self.hertz[-1] * 1.2
        coherence.set(ylabel="coherence", ylim=(0, 1.05), xlim=limits)
        if np.isnan(self.coherence).all():
            coherence.text(0.5, 0.5, "too few averages", ha="center", transform=coherence.transAxes)
        return finish_figure(figure, f"Measured response, from {self._basis}", file)

    def __repr__(self) -> str:
        columns = ["largest gain", "median error", f"coherence above {_HIGH_COHERENCE}"]
        return self._format_report("Measured response", f", from {self._basis}", columns, "<><")

    def _is_precise(self) -> Mask:
        """Mark the lines used to unwrap the phase. Noisy ones would add turns at random."""
        return ~(self.std > _MAX_RELATIVE_ERROR * self.magnitude).reshape(-1, len(self.hertz))

    def _summarise(self) -> list[str]:
        """Summarise one channel. The largest gain is taken among the coherent lines, if any."""
        gains, is_good = self.magnitude, self.coherence > _HIGH_COHERENCE
        top = int(np.argmax(gains * (is_good | ~is_good.any())))
        largest = f"{format_amount(gains[top], self._format_unit(), 4)} at {self.hertz[top]:.4g} Hz"
        if not (is_known := (self.std >= 0) & (gains > 0)).any():
            return [largest, "", "unknown"]
        error, good = np.median(self.std[is_known] / gains[is_known]), self.hertz[is_good]
        where = f"at {len(good):,}, from {good[0]:.4g} to {good[-1]:.4g} Hz" if len(good) else ""
        return [largest, format_amount(float(f"{100 * error:.2g}"), "%"), where or "nowhere"]

    def _match_channel(self, model: Any, channel: MeasuredResponse) -> FrequencyResponse:
        """Return the model's channel of the same names. Single channels always match."""
        if not isinstance(model, FrequencyResponse):
            raise ModelError(
                "model= takes a frequency response, such as that of ac.frequency_response or of "
                "box.linear.frequency_response()."
            )
        if model.values.ndim == self.values.ndim == 1:
            return model
        keys = {name: key if model._names else name for key, name in self._keys.items()}
        try:
            return model[keys[channel.outputs[0]], keys[channel.inputs[0]]]
        except ModelError:
            raise ModelError(
                f"The model's response goes from {listing(model.inputs)} to "
                f"{listing(model.outputs)}, and has no channel from {channel.inputs[0]} to "
                f"{channel.outputs[0]}. Plot one channel of each, as in H[output, input]."
            ) from None

    def _draw_model(self, panels: Any, model: FrequencyResponse, label: str | None) -> Any:
        """Draw a model. Return the whole turns, in degrees, from each measured phase to its own."""
        order = model.hertz.argsort()
        hertz, degrees = model.hertz[order], model.phase_degrees[order]
        shown = (hertz >= self.hertz[0] / 1.2) & (hertz <= self.hertz[-1] * 1.2)
        if not shown.any():
            raise ModelError("The model's response has no frequency within the measured range.")
        panels[0].plot(hertz[shown], model.decibels[order][shown], "k", lw=1, label=label, zorder=3)
        panels[1].plot(hertz[shown], degrees[shown], "k", lw=1, zorder=3)
        apart = np.interp(self.hertz, hertz, degrees) - self.phase_degrees
        return 360 * np.round(np.nan_to_num(apart) / 360)

    def _draw(self, panels: Any, colour: str, turns: Any) -> None:
        """Draw one channel, with bars of two standard errors along and across the complex gain."""
        hertz, label = self.hertz, self._format_label()
        decibels, degrees = self.decibels, self.phase_degrees + turns
        for panel, curve in zip(panels, (decibels, degrees, self.coherence), strict=True):
            panel.plot(hertz, curve, ".", color=colour, ms=6 if len(hertz) < 60 else 3, label=label)
        share = (np.sqrt(2) * self.std / self.magnitude.clip(min=1e-300)).clip(max=0.9)
        low, high = (decibels + 20 * np.log10(1 + sign * share) for sign in (-1, 1))
        angle = np.degrees(np.arcsin(share))
        panels[0].vlines(hertz, low, high, color=colour, alpha=0.25, lw=1)
        panels[1].vlines(hertz, degrees - angle, degrees + angle, color=colour, alpha=0.25, lw=1)
