"""Plots of measured frequency responses and of black boxes."""

from __future__ import annotations

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from acausal.analysis.identification.black_box import BlackBox
from acausal.analysis.identification.measured_response import MeasuredResponse
from acausal.analysis.linear.frequency_responses import FrequencyResponse
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError, listing
from acausal.plotting.plots import File, finish_figure

_MOST_RECORDS = 4
_MOST_OUTPUTS = 4


def plot_measured_response(
    response: MeasuredResponse, model: FrequencyResponse | None, file: File
) -> Figure:
    channels = response._each_channel()
    overlays = [None if model is None else _counterpart(model, response, one) for one in channels]
    figure, panels = plt.subplots(
        3, sharex=True, figsize=(8, 7), height_ratios=(3, 3, 1.6), layout="constrained"
    )
    for k, (channel, overlay) in enumerate(zip(channels, overlays, strict=True)):
        turns = 0.0 if overlay is None else _draw_model(panels[0], panels[1], overlay, k, channel)
        _draw_measured(list(panels), channel, f"C{k}", turns)
    panels[0].set(xscale="log", ylabel="magnitude [dB]")
    panels[0].legend(fontsize="small")
    panels[1].set_ylabel("phase [°]")
    panels[1].yaxis.set_major_locator(MaxNLocator(6, steps=[1, 1.5, 3, 4.5, 9, 10]))
    panels[2].set(xlabel="frequency [Hz]", ylabel="coherence", ylim=(0, 1.05))
    panels[2].set_xlim(response.hertz[0] / 1.2, response.hertz[-1] * 1.2)
    if np.isnan(response.coherence).all():
        panels[2].text(0.5, 0.5, "too few averages", ha="center", transform=panels[2].transAxes)
    for panel in panels:
        panel.grid(alpha=0.3)
        panel.grid(alpha=0.1, which="minor")
    return finish_figure(figure, f"Measured response, from {response._basis}", file)


def _counterpart(
    model: FrequencyResponse, response: MeasuredResponse, channel: MeasuredResponse
) -> FrequencyResponse:
    """By name, unless both have only one channel."""
    if not isinstance(model, FrequencyResponse):
        raise ModelError(
            "model= takes a frequency response, such as that of ac.frequency_response or of "
            "box.linear.frequency_response()."
        )
    if model.values.ndim == response.values.ndim == 1:
        return model
    keys = {name: key if model._names else name for key, name in response._keys.items()}
    try:
        return model[keys[channel.outputs[0]], keys[channel.inputs[0]]]
    except ModelError:
        raise ModelError(
            f"The model's response goes from {listing(model.inputs)} to {listing(model.outputs)}, "
            f"and has no channel from {channel.inputs[0]} to {channel.outputs[0]}. Plot one "
            "channel of each, as in H[output, input]."
        ) from None


def _draw_model(
    gain: Axes, phase: Axes, model: FrequencyResponse, number: int, measured: MeasuredResponse
) -> Floats:
    """Returns the whole turns, in degrees, that bring each measured phase nearest to it."""
    order = model.hertz.argsort()
    hertz, degrees = model.hertz[order], model.phase_degrees[order]
    shown = (hertz >= measured.hertz[0] / 1.2) & (hertz <= measured.hertz[-1] * 1.2)
    if not shown.any():
        raise ModelError("The model's response has no frequency within the measured range.")
    label = "model" if number == 0 else None
    gain.plot(hertz[shown], model.decibels[order][shown], "k", lw=1, label=label, zorder=3)
    phase.plot(hertz[shown], degrees[shown], "k", lw=1, zorder=3)
    apart = np.interp(measured.hertz, hertz, degrees) - measured.phase_degrees
    return floats(360 * np.round(np.nan_to_num(apart) / 360))


def _draw_measured(
    panels: list[Axes], channel: MeasuredResponse, colour: str, turns: Floats | float
) -> None:
    hertz, unit = channel.hertz, channel._unit()
    label = f"{channel.inputs[0]} → {channel.outputs[0]}" + f" [{unit}]" * bool(unit)
    curves = channel.decibels, channel.phase_degrees + turns, channel.coherence
    for panel, curve in zip(panels, curves, strict=True):
        panel.plot(hertz, curve, ".", color=colour, ms=6 if len(hertz) < 60 else 3, label=label)
    # Two standard errors of the part along the gain, or across it.
    share = (np.sqrt(2) * channel.std / channel.magnitude.clip(min=1e-300)).clip(max=0.9)
    low, high = (curves[0] + 20 * np.log10(1 + sign * share) for sign in (-1, 1))
    angle = np.degrees(np.arcsin(share))
    panels[0].vlines(hertz, low, high, color=colour, alpha=0.25, lw=1)
    panels[1].vlines(hertz, curves[1] - angle, curves[1] + angle, color=colour, alpha=0.25, lw=1)


def plot_black_box(box: BlackBox, file: File) -> Figure:
    experiments, outputs = box._experiments[:_MOST_RECORDS], box.linear.outputs[:_MOST_OUTPUTS]
    figure, panels = plt.subplots(
        2 * len(outputs),
        len(experiments),
        sharex="col",
        sharey="row",
        squeeze=False,
        figsize=(5 + 3 * len(experiments), 1 + 3.4 * len(outputs)),
        height_ratios=(2, 1) * len(outputs),
        layout="constrained",
    )
    first = 0
    for column, experiment in zip(panels.T, experiments, strict=True):
        t, measured = experiment.t, box._channels.signals(experiment).y
        for row, name in enumerate(outputs):
            residuals = box.residuals[name][first : first + len(t)]
            _draw_fit(column[2 * row], column[2 * row + 1], t, measured[row], residuals)
        column[0].set_title(experiment.name, fontsize="medium", parse_math=False)
        column[-1].set_xlabel("time [s]")
        first += len(t)
    for row, name in enumerate(outputs):
        unit = f" [{box.linear.units[name]}]" if name in box.linear.units else ""
        panels[2 * row, 0].set_ylabel(name + unit)
        panels[2 * row + 1, 0].set_ylabel("residual" + unit)
    panels[0, 0].legend(fontsize="small")
    is_cut = len(experiments) < len(box._experiments) or len(outputs) < len(box.residuals)
    return finish_figure(figure, box._title() + ": the first records and outputs" * is_cut, file)


def _draw_fit(above: Axes, below: Axes, t: Floats, measured: Floats, residuals: Floats) -> None:
    above.plot(t, measured, ".", ms=3, label="measured")
    above.plot(t, measured - residuals, "k", lw=1, label="model")
    below.plot(t, residuals, ".", ms=2)
    below.axhline(0, color="k", lw=0.6)
    for panel in (above, below):
        panel.margins(x=0)
        panel.grid(alpha=0.3)
