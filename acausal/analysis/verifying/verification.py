"""`ac.verify` and its options."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from acausal.analysis.arguments import check_option_names, list_options
from acausal.analysis.outputs import ByName
from acausal.analysis.runs.traces import ONSET_SHARE, compute_instant
from acausal.analysis.verifying.error_estimate import Estimate
from acausal.analysis.verifying.tolerance_runs import Runs, measure_event_shifts
from acausal.analysis.wording import format_amount, format_table
from acausal.core.arrays import Copied, Floats, Mask
from acausal.core.errors import ModelError, counted, did_you_mean, listing
from acausal.frontends.python.component import Component
from acausal.plotting.file_hint import explain_misplaced_file
from acausal.results.events import Event
from acausal.simulation.energy_audit.audit import EnergyAudit, balance_of
from acausal.simulation.model import Model, as_model
from acausal.simulation.result import Result, recording_of
from acausal.simulation.settings import check_positive
from acausal.simulation.simulate import simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from acausal.plotting.scales import Units

_TIGHTEST_GIVEN = 1e-12
_MOST_SHOWN, _MOST_DRAWN = 12, 4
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
    _check(stop, options)
    limit = None if tol is None else check_positive(tol, "tol", "1")
    compiled = as_model(model, options.pop("variants", None))
    return Verification(
        Estimate(Runs(compiled, stop, start, options | {"outputs": outputs})), limit
    )


def _check(stop: object, options: dict[str, Any]) -> None:
    check_option_names(options, list_options(simulate, verify))
    if isinstance(stop, str) and stop == "steady":
        raise ModelError("ac.verify judges a run over time, so stop='steady' will not do.")
    if "rtol" in options and check_positive(options["rtol"], "rtol") < _TIGHTEST_GIVEN:
        raise ModelError(
            f"ac.verify needs room for tighter runs, so rtol must be at least {_TIGHTEST_GIVEN:g}."
        )


class Verification:
    """What `ac.verify` returns: the numerical error of a run, in SI units.

    Each mapping takes a name or a pattern.

    Attributes:
        t: The output times.
        outputs: The paths that were judged.
        tol: The share of each output's range that was allowed, or None.
        result: The run at the given tolerances.
        reference: The finest run, which has stood for the truth.
        trusted: Whether the finer runs agree, so that the errors are good estimates.
        passed: Whether they are trusted and within `tol`; None without a `tol`.
        suggestion: If the run has not passed, options of `simulate` with which a trial run did.
        event_shift: The most by which the instant of an event is off, in seconds.
        energy: The run's energy audit; None if the model has no energy balance.
        notes: What else was noticed, in words.
    """

    t = Copied[Floats]()

    def __init__(self, estimate: Estimate, tol: float | None) -> None:
        runs = estimate.runs
        self.result, self.reference = runs.result, runs.cut_to_asked_times(estimate.reference)
        self.t, self.outputs, self.tol = self.result.t, runs.paths, tol
        self.trusted = estimate.is_trusted
        self.passed = None if tol is None else self.trusted and estimate.meets(runs.given, tol)
        is_curable = self.trusted and not self.passed
        self.suggestion = estimate.options_that_meet(tol) if tol and is_curable else None
        self._shifts = measure_event_shifts(runs.given, estimate.reference)
        self.event_shift = self._shifts.largest
        self.energy = _audit(self.result)
        self._deviation, self._errors = estimate.deviation, estimate.deviation.largest
        self._judged_times, self._lines = runs.t, runs.t.searchsorted(runs.asked_times)
        if self.result.terminated is not None and self.reference.terminated is not None:
            self._lines[-1] = len(runs.t)
        self._traces = runs.given.trace, estimate.reference.trace
        self._scales, self._is_converged = estimate.scale, estimate.is_converged
        self._is_constant, self._tightest = estimate.is_constant, estimate.reference.rtol
        self._has_failure = bool(estimate.failure)
        failure = [estimate.failure] * self._has_failure
        self.notes = (*self._cause_notes(estimate), *self._event_notes(estimate), *failure)

    @property
    def error(self) -> Mapping[Any, Any]:
        """For each output, the largest error at any time, also between the output times."""
        return self._by_name(self._errors)

    @property
    def relative_error(self) -> Mapping[Any, Any]:
        """For each output, its `error` as a share of its range."""
        return self._by_name(self._errors / self._scales)

    @property
    def error_over_time(self) -> Mapping[Any, Floats]:
        """For each output, the run less the reference, over `t`."""
        return self._by_name(self._deviation.values[:, self._lines])

    @explain_misplaced_file
    def plot(
        self, *outputs: Any, file: str | os.PathLike[str] | None = None, units: Units = None
    ) -> Figure:
        """Draw outputs beside their errors, by default the worst, and save that if asked."""
        from acausal.analysis.verifying.verification_plot import plot_verification

        rows = [k for name in outputs for k in self._rows(name)[0]]
        return plot_verification(self, rows or self._worst_first()[:_MOST_DRAWN], file, units)

    def _by_name(self, values: Floats) -> Mapping[Any, Any]:
        def pick(name: Any) -> Any:
            rows, shape = self._rows(name)
            chosen = values[rows].reshape((*shape, *values.shape[1:]))
            return chosen if chosen.ndim else float(chosen)

        return ByName(self.outputs, pick)

    def _rows(self, name: Any) -> tuple[list[int], tuple[int, ...]]:
        paths, shape = self.result._select(name)
        if isinstance(name, str) and "*" in name:  # the run may keep more than was verified
            paths = [path for path in paths if path in self._row_of] or paths
            shape = (len(paths),)
        for path in [path for path in paths if path not in self._row_of][:1]:
            raise ModelError(
                f"{path!r} was not verified; name it in outputs=.{did_you_mean(path, self.outputs)}"
            )
        return [self._row_of[path] for path in paths], shape

    @functools.cached_property
    def _row_of(self) -> dict[str, int]:
        return {path: k for k, path in enumerate(self.outputs)}

    def _worst_first(self) -> list[int]:
        return list(np.lexsort((-self._errors / self._scales, self._is_converged)).tolist())

    def _named(self, chosen: Mask) -> str:
        return listing([self.outputs[k] for k in np.flatnonzero(chosen)], 4)

    def _cause_notes(self, estimate: Estimate) -> Iterator[str]:
        if (overlooked := estimate.overlooked()).any():
            sizes = abs(self._deviation.values[overlooked, :-1]) / self._errors[overlooked, None]
            times = [*self._judged_times[(sizes >= 0.5).any(axis=0)][:1]]
            line = self._judged_times.searchsorted(min([*times, *self._deviation.when[overlooked]]))
            before, after = self._judged_times[[max(line - 1, 0), line]]
            yield (
                f"The run seems to have stepped over a brief pulse, between t = {before:.6g} and "
                f"{after:.6g} s, which shows in {self._named(overlooked)}. Give a max_step that is "
                "shorter than the pulse."
            )
        gain = self._errors / self._scales / estimate.runs.given.rtol
        if (amplified := (gain > _LARGE_GAIN) & self._is_converged & ~overlooked).any():
            yield (
                f"The error in {self._named(amplified)} is up to {gain[amplified].max():.0e} times "
                "rtol: the model amplifies errors, as in chaos, long ringing or a steep front."
            )

    def _event_notes(self, estimate: Estimate) -> Iterator[str]:
        own, true, found = self.result, self.reference, self._shifts
        if own.stats.events != true.stats.events:
            yield (
                f"The run has {counted(own.stats.events, 'event')}, and the finest has "
                f"{true.stats.events:,}.{_first_lone(found.lone)}"
            )
        if not estimate.ends_alike(estimate.runs.given):
            yield f"The run {_ending(own)}, but the finest {_ending(true)}."
        if found.largest:
            yield f"Events are off by up to {found.largest:.2g} s."
        # The two default times of a jump always lie between its instants, which is no news.
        is_apart = np.diff(self.t) > ONSET_SHARE * estimate.runs.span + compute_instant(
            *own._span()
        )
        is_apart = np.append(is_apart, True) & np.append(True, is_apart)
        if straddled := int(self._deviation.is_straddled[self._lines[is_apart]].sum()):
            yield (
                f"At {counted(straddled, 'output time')}, only one of the runs has already "
                "jumped. The error there is taken on the same side of the jump."
            )

    def __repr__(self) -> str:
        settings = recording_of(self.result).settings
        heading = (
            f"Numerical error of {self.result._title!r} at rtol = {settings.rtol:g}, "
            f"{settings.start:g} to {self.result._span()[1]:g} s"
        )
        lines = [*self._table(), self._trust(), *self.notes, *self._balance(), *self._verdict()]
        return "\n".join([heading, *lines])

    def _table(self) -> list[str]:
        rows = map(self._table_row, self._worst_first()[:_MOST_SHOWN])
        hidden = len(self.outputs) - _MOST_SHOWN
        lines = format_table([["output", "error", "of its range", "at", ""], *rows], "<>>><")
        return lines + [f"  ({hidden:,} more)"] * (hidden > 0)

    def _table_row(self, k: int) -> list[str]:
        path, error, scale = self.outputs[k], self._errors[k], self._scales[k]
        unit, remark = self.result._unit(path), "" if self._is_converged[k] else "not converged"
        if not error:
            return [path, format_amount(0, unit), "0", "", remark]
        if self._is_constant[k] and not remark:
            remark = f"constant, so as a share of {format_amount(scale, unit, 3)}"
        when = format_amount(self._deviation.when[k], "s", 4)
        return [path, format_amount(error, unit, 2), f"{error / scale:.1e}", when, remark]

    def _trust(self) -> str:
        runs = f"the runs down to rtol = {self._tightest:.2g}"
        if self.trusted:
            return f"The estimate can be trusted: {runs} converge."
        if self._is_converged.all() or self._has_failure:
            return f"The estimate cannot be trusted: {runs} do not all end alike."
        return (
            f"The estimate cannot be trusted: {runs} do not converge in "
            f"{self._named(~self._is_converged)}. The model may be chaotic, or have a pulse or "
            "an event that only some runs find. Try a shorter run, or a max_step."
        )

    def _balance(self) -> list[str]:
        if self.energy is None:
            return ["The model has no energy balance: it has no ports, and declares no energy."]
        first, *others = balance_of(self.energy).list_remarks()
        return [
            first.replace("The balance", "The energy balance"),
            *(r for r in others if "kept as heat" not in r),
        ]

    def _verdict(self) -> list[str]:
        if self.tol is None or self.passed:
            return [f"Passed: all errors are within tol = {self.tol:g}."] if self.passed else []
        if self.suggestion:
            options = ", ".join(f"{name}={value:g}" for name, value in self.suggestion.items())
            return [f"Failed for tol = {self.tol:g}. A run with {options} meets it."]
        return [f"Failed for tol = {self.tol:g}. No rtol was found that meets it."]


def _first_lone(event: Event | None) -> str:
    if event is None:
        return ""
    return f" The first that only one has is at t = {event.time:.6g} s, in {event.source}."


def _ending(result: Result) -> str:
    if result.terminated is None:
        return "goes on to the end"
    return f"terminates at t = {result.t[-1]:.6g} s ({result.terminated})"


def _audit(result: Result) -> EnergyAudit | None:
    record = recording_of(result)
    terms = record.program.flat.energy
    has_energy = any(terms.groups) or terms.unknown_ports
    return result.energy() if has_energy and record.reached > record.settings.start else None
