"""`ac.verify` and its result."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from acausal.analysis.arguments import check_option_names, is_steady, list_options
from acausal.analysis.outputs import ByName, select_rows
from acausal.analysis.runs.traces import ONSET_SHARE, compute_instant
from acausal.analysis.verifying.error_estimate import (
    ErrorEstimate,
    ToleranceRuns,
    measure_event_shift,
)
from acausal.core.arrays import Copied, Floats, Mask, unwrap_scalar
from acausal.core.errors import ModelError, counted, did_you_mean, listing
from acausal.core.wording import format_amount, format_omitted, format_table
from acausal.frontends.python.component import Component
from acausal.plotting.plots import TIME_MARGIN, Axes, Figure, File, create_panels, finish_figure
from acausal.plotting.scales import Scale, Units, choose_scales
from acausal.results.events import Event
from acausal.results.series import SeriesAccess
from acausal.simulation.energy_audit.audit import balance_of
from acausal.simulation.model import Model, as_model
from acausal.simulation.result import Result, recording_of
from acausal.simulation.settings import check_positive
from acausal.simulation.simulate import simulate

_MIN_GIVEN_RTOL = 1e-12
_MAX_SHOWN, _MAX_DRAWN, _MAX_PANELS = 12, 4, 8
_LARGE_GAIN = 1e4


def verify(
    model: Component | Model,
    stop: object,
    *,
    start: object = 0.0,
    outputs: Any = None,
    tol: object = None,
    **options: Any,
) -> Verification:
    """Estimate the numerical error of a run, by running it again at tighter tolerances.

    Args:
        outputs: The paths or patterns to judge. By default the states and discrete variables.
        tol: The error allowed, as a share of each output's range.
        options: Those of `simulate`.

    Raises:
        ModelError: The model or an option is wrong.
        SimulationError: The run failed, or else the first at a tighter tolerance did.
    """
    check_option_names(options, list_options(simulate, verify))
    if is_steady(stop):
        raise ModelError("ac.verify judges a run over time, so stop='steady' will not do.")
    if "rtol" in options and check_positive(options["rtol"], "rtol") < _MIN_GIVEN_RTOL:
        raise ModelError(
            f"ac.verify needs room for tighter runs, so rtol must be at least {_MIN_GIVEN_RTOL:g}."
        )
    limit = None if tol is None else check_positive(tol, "tol", "1")
    compiled = as_model(model, options.pop("variants", None))
    runs = ToleranceRuns(compiled, stop, start, options | {"outputs": outputs})
    return Verification(ErrorEstimate(runs), limit)


class Verification:
    """The result of `ac.verify`: the numerical error of a run, in SI units.

    Each mapping takes a name or a pattern.

    Attributes:
        t: The output times.
        outputs: The paths that were judged.
        tol: The share of each output's range that was allowed, or None.
        result: The run at the given tolerances.
        reference: The finest run, which stands for the exact solution.
        trusted: Whether the finer runs agree, so that the errors are good estimates.
        passed: Whether they are trusted and within `tol`; None without a `tol`.
        suggestion: If the run has not passed, options of `simulate` with which a trial run did.
        event_shift: The most by which the instant of an event is off, in seconds.
        energy: The run's energy audit; None if the model has no energy balance.
        notes: What else was noticed, in words.
    """

    t = Copied[Floats]()

    def __init__(self, estimate: ErrorEstimate, tol: float | None) -> None:
        runs = estimate.runs
        self.result, self.reference = runs.result, runs.cut_to_asked_times(estimate.reference)
        self.t, self.outputs, self.tol = self.result.t, runs.paths, tol
        self.trusted = estimate.is_trusted
        self.passed = None if tol is None else self.trusted and estimate.meets(runs.given, tol)
        is_curable = self.trusted and not self.passed
        self.suggestion = estimate.suggest_options(tol) if tol and is_curable else None
        self.event_shift, lone = measure_event_shift(runs.given.result, estimate.reference.result)
        record = recording_of(self.result)
        terms, has_run = record.program.flat.energy, record.reached > record.settings.start
        has_energy = any(terms.batches) or terms.unknown_ports
        self.energy = self.result.energy() if has_energy and has_run else None
        self._deviation, self._errors = estimate.deviation, estimate.deviation.largest
        self._judged_times, self._lines = runs.t, runs.t.searchsorted(runs.asked_times)
        if self.result.terminated is not None and self.reference.terminated is not None:
            self._lines[-1] = len(runs.t)
        self._traces = runs.given.trace, estimate.reference.trace
        self._scales, self._is_converged = estimate.scale, estimate.is_converged
        self._is_constant, self._units = estimate.is_constant, runs.units
        self._rows = {path: k for k, path in enumerate(self.outputs)}
        self._has_failure = bool(estimate.failure)
        self._rtols = runs.settings.rtol, estimate.reference.settings.rtol
        notes = [*self._explain_causes(estimate), *self._explain_events(estimate, lone)]
        self.notes = (*notes, estimate.failure) if estimate.failure else tuple(notes)

    @property
    def error(self) -> Mapping[Any, Any]:
        """The largest error of each output at any time, also between the output times."""
        return self._map_by_name(self._errors)

    @property
    def relative_error(self) -> Mapping[Any, Any]:
        """The `error` of each output as a share of its range."""
        return self._map_by_name(self._errors / self._scales)

    @property
    def error_over_time(self) -> Mapping[Any, Floats]:
        """The error of each output over `t`: the run minus the reference."""
        return self._map_by_name(self._deviation.values[:, self._lines])

    def plot(self, *outputs: Any, file: File = None, units: Units = None) -> Figure:
        """Draw outputs beside their errors, by default the worst, and save that if asked."""
        rows = [k for name in outputs for k in self._select(name)[0]][:_MAX_PANELS]
        rows = rows or self._sort_worst_first()[:_MAX_DRAWN]
        paths, result = [self.outputs[row] for row in rows], SeriesAccess(self.result)
        values = result.values(paths)
        time, scales = choose_scales(result.unit_source, paths, units, values.__getitem__)
        figure, panels = create_panels(len(rows), 2, (10, 1.2 + 2.1 * len(rows)), sharex=True)
        for (left, right), row, scale in zip(panels, rows, scales, strict=True):
            self._draw_output(left, right, row, time, scale)
        for panel in panels.flat:
            panel.margins(x=TIME_MARGIN)
            panel.grid(alpha=0.3)
        for panel in panels[-1]:
            panel.set_xlabel(time.label("time"))
        entries = [entry for panel in panels[0] for entry in panel.get_legend_handles_labels()[0]]
        figure.legend(handles=entries, loc="outside lower center", ncols=4, frameon=False)
        doubt = "" if self.trusted else ", not to be trusted"
        title = f"{result.title}: the estimated numerical error{doubt}"
        return finish_figure(figure, title, file)

    def _draw_output(self, left: Axes, right: Axes, row: int, time: Scale, scale: Scale) -> None:
        for rtol, trace, style in zip(self._rtols, self._traces, ("C0-", "C1--"), strict=True):
            t, values = time.convert(trace.t), scale.convert(trace.values[row])
            left.plot(t, values, style, lw=1.2, label=f"rtol = {rtol:.2g}")
        left.set_ylabel(scale.label(self.outputs[row]))
        errors = scale.change.convert(self._deviation.values[row, :-1])
        right.plot(time.convert(self._judged_times), errors, "C3", lw=1.2, label="error")
        limit = (self.tol or np.inf) * self._scales[row]
        if limit < 10 * self._errors[row]:  # a far limit would flatten the curve
            for level, label in (limit, "tol"), (-limit, None):
                right.axhline(level / scale.size, color="k", ls=":", lw=1, label=label)
        right.set_ylabel(scale.label("error"))
        right.ticklabel_format(axis="y", scilimits=(-2, 3))

    def _map_by_name(self, values: Floats) -> Mapping[Any, Any]:
        def pick(name: Any) -> Any:
            rows, shape = self._select(name)
            return unwrap_scalar(values[rows].reshape((*shape, *values.shape[1:])))

        return ByName(self.outputs, pick)

    def _select(self, name: Any) -> tuple[list[int], tuple[int, ...]]:
        def describe_missing(pattern: str) -> str:
            path = SeriesAccess(self.result).select(pattern)[0][0]  # an unknown name fails here
            hint = did_you_mean(path, self.outputs)
            return f"{path!r} was not verified; name it in outputs=.{hint}"

        return select_rows(recording_of(self.result).names, self._rows, name, describe_missing)

    def _sort_worst_first(self) -> list[int]:
        return list(np.lexsort((-self._errors / self._scales, self._is_converged)).tolist())

    def _list_outputs(self, chosen: Mask) -> str:
        return listing([self.outputs[k] for k in np.flatnonzero(chosen)], 4)

    def _explain_causes(self, estimate: ErrorEstimate) -> Iterator[str]:
        if (overlooked := estimate.find_overlooked()).any():
            sizes = abs(self._deviation.values[overlooked, :-1]) / self._errors[overlooked, None]
            times = self._judged_times[(sizes >= 0.5).any(axis=0)]
            line = self._judged_times.searchsorted(min([*times, *self._deviation.when[overlooked]]))
            before, after = self._judged_times[[max(line - 1, 0), line]]
            yield (
                f"The run seems to have stepped over a brief pulse, between t = {before:.6g} and "
                f"{after:.6g} s, which shows in {self._list_outputs(overlooked)}. Give a max_step "
                "that is shorter than the pulse."
            )
        gain = self._errors / self._scales / estimate.runs.settings.rtol
        if (amplified := (gain > _LARGE_GAIN) & self._is_converged & ~overlooked).any():
            yield (
                f"The error in {self._list_outputs(amplified)} is up to "
                f"{gain[amplified].max():.0e} times rtol: the model amplifies errors, as in chaos, "
                "long ringing or a steep front."
            )

    def _explain_events(self, estimate: ErrorEstimate, lone: Event | None) -> Iterator[str]:
        own, true = self.result, self.reference
        if own.stats.events != true.stats.events:
            note = f"The run has {counted(own.stats.events, 'event')}, and the finest has "
            note += f"{true.stats.events:,}."
            if lone is not None:
                place = f"at t = {lone.time:.6g} s, in {lone.source}"
                note += f" The first that only one has is {place}."
            yield note
        if not estimate.ends_alike(estimate.runs.given):
            yield f"The run {_describe_ending(own)}, but the finest {_describe_ending(true)}."
        if self.event_shift:
            yield f"Events are off by up to {self.event_shift:.2g} s."
        # The two default times of a jump always lie between its instants, so they do not count.
        instant = compute_instant(*SeriesAccess(own).span())
        is_apart = np.diff(self.t) > ONSET_SHARE * estimate.runs.span + instant
        is_apart = np.append(is_apart, True) & np.append(True, is_apart)
        if straddled := int(self._deviation.is_straddled[self._lines[is_apart]].sum()):
            yield (
                f"At {counted(straddled, 'output time')}, only one of the runs has already "
                "jumped. The error there is taken on the same side of the jump."
            )

    def __repr__(self) -> str:
        result = SeriesAccess(self.result)
        start, stop = result.span()
        heading = (
            f"Numerical error of {result.title!r} at rtol = {self._rtols[0]:g}, "
            f"{start:g} to {stop:g} s"
        )
        rows = map(self._format_row, self._sort_worst_first()[:_MAX_SHOWN])
        lines = format_table([["output", "error", "of its range", "at", ""], *rows], "<>>><")
        lines += [*format_omitted(len(self.outputs) - _MAX_SHOWN), self._describe_trust()]
        lines += [*self.notes, *self._describe_energy(), *self._describe_verdict()]
        return "\n".join([heading, *lines])

    def _format_row(self, k: int) -> list[str]:
        path, error, scale = self.outputs[k], self._errors[k], self._scales[k]
        unit, remark = self._units[k], "" if self._is_converged[k] else "not converged"
        if not error:
            return [path, format_amount(0, unit), "0", "", remark]
        if self._is_constant[k] and not remark:
            remark = f"constant, so as a share of {format_amount(scale, unit, 3)}"
        when = format_amount(self._deviation.when[k], "s", 4)
        return [path, format_amount(error, unit, 2), f"{error / scale:.1e}", when, remark]

    def _describe_trust(self) -> str:
        runs = f"the runs down to rtol = {self._rtols[1]:.2g}"
        if self.trusted:
            return f"The estimate can be trusted: {runs} converge."
        if self._is_converged.all() or self._has_failure:
            return f"The estimate cannot be trusted: {runs} do not all end alike."
        return (
            f"The estimate cannot be trusted: {runs} do not converge in "
            f"{self._list_outputs(~self._is_converged)}. The model may be chaotic, or have a "
            "pulse or an event that only some runs find. Try a shorter run, or a max_step."
        )

    def _describe_energy(self) -> list[str]:
        if self.energy is None:
            return ["The model has no energy balance: it has no ports, and declares no energy."]
        first, *others = balance_of(self.energy).list_remarks()
        others = [remark for remark in others if "kept as heat" not in remark]
        return [first.replace("The balance", "The energy balance"), *others]

    def _describe_verdict(self) -> list[str]:
        if self.tol is None or self.passed:
            return [f"Passed: all errors are within tol = {self.tol:g}."] if self.passed else []
        if self.suggestion:
            options = ", ".join(f"{name}={value:g}" for name, value in self.suggestion.items())
            return [f"Failed for tol = {self.tol:g}. A run with {options} meets it."]
        return [f"Failed for tol = {self.tol:g}. No rtol was found that meets it."]


def _describe_ending(result: Result) -> str:
    if result.terminated is None:
        return "goes on to the end"
    return f"terminates at t = {result.t[-1]:.6g} s ({result.terminated})"
