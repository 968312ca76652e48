"""`ac.validate` and its result."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from acausal.analysis.arguments import find_slots
from acausal.analysis.experiment import Experiment, list_experiments
from acausal.analysis.fitting import saving
from acausal.analysis.fitting.agreement import (
    MAX_LINES,
    MEASURES,
    Agreement,
    AgreementDetails,
    details_of,
)
from acausal.analysis.fitting.fit import Fit
from acausal.analysis.fitting.fit_history import find_fitted_share
from acausal.analysis.fitting.objective import FitProblem, Loss, NoiseModel
from acausal.analysis.fitting.search import find_optima
from acausal.analysis.fitting.trial import Trial, TrialOptions, make_trials
from acausal.compiler.flat.flat_model import FIXED, Lookup
from acausal.compiler.flat.parameter_values import describe_table
from acausal.core.arrays import Floats, Indices
from acausal.core.errors import (
    ModelError,
    did_you_mean,
    listing,
    note_warnings,
    prefix_errors,
    warn,
)
from acausal.core.units.quantities import to_si
from acausal.core.wording import format_omitted, format_table
from acausal.frontends.python.component import Component
from acausal.io.pages import write_page
from acausal.plotting.scales import Units
from acausal.results.events import Violation
from acausal.simulation.model import Model, as_model
from acausal.simulation.preparation import list_entries
from acausal.simulation.result import Result, recording_of
from acausal.simulation.run_provenance import to_json_value

_MAX_ITERATIONS = 200
_RANGE_MARGIN = 1e-5  # of a table's range
_MAX_PARTS = 10  # reported for each table


def validate(
    model: Component | Model,
    experiments: Experiment | Sequence[Experiment],
    parameters: Mapping[Any, Any] | Fit | None = None,
    *,
    limits: Mapping[Any, Any] | None = None,
    inputs: Mapping[Any, Any] | None = None,
    initial: Any = None,
    guess: Any = None,
    variants: Mapping[Any, str] | None = None,
    solver: str | None = None,
    linear_solver: str = "auto",
    max_step: object = None,
    rtol: float | None = None,
    atol: float | None = None,
    progress: bool | None = None,
) -> Validation:
    """Compare a model with measurements that it was not fitted to.

    Only the unknowns in an experiment's own `estimate`, such as its initial state, are adjusted.
    The arguments not listed are those of `simulate`. An experiment's own conditions override them.

    Args:
        parameters: A dict; or a fit, which brings its estimates and the options that it was made
            with. Options given here override them.
        limits: For each output, the largest RMSE, or a dict with any of "rmse", "mae",
            "max_abs_error" and "bias". Each experiment has to meet them.
        solver: By default that of the fit, or else "auto".
        rtol: By default that of the fit, or else 1e-8.
    """
    given: dict[str, Any] = {"inputs": inputs, "initial": initial, "guess": guess, "solver": solver}
    given |= {"variants": variants, "rtol": rtol, "atol": atol, "max_step": max_step}
    if isinstance(parameters, Fit):
        given = details_of(parameters).merge_options(given)
    else:
        given["parameters"] = parameters
    variants = given.pop("variants")
    given = {name: value for name, value in given.items() if value is not None}
    options, doubts = TrialOptions(**given, linear_solver=linear_solver), []
    with note_warnings([]) as noted:
        trials = make_trials(as_model(model, variants), list_experiments(experiments), options)
        stated, problem = _read_limits(trials, limits), FitProblem(trials, None)
        values_given = [options.parameters, *list_entries(options.initial)]
        for trial in trials:
            if share := find_fitted_share(trial, values_given):
                part = "" if share > 0.95 else f"{share:.0%} of "
                doubts.append(
                    f"The parameters were fitted to {part}the data of {trial.title}, so agreement "
                    "with it does not validate the model. Use a record that the fit has not seen."
                )
        values = problem.guesses
        if problem.unknowns:
            noise = NoiseModel(problem, Loss("linear"))
            (best,) = find_optima(problem, noise, 1, _MAX_ITERATIONS, 0, progress)
            values = best.values
            if best.fault:
                doubts.append(f"The experiments' own estimates did not converge: {best.fault}.")
        for doubt in doubts:
            warn(doubt)
        details = AgreementDetails(problem, values)
    details.limits, details.doubts, details.warnings = stated, doubts, noted
    return Validation(details, problem)


@dataclass(frozen=True)
class Verdict:
    """The outcome of one limit, for one experiment.

    Attributes:
        output: The path of the measured variable.
        experiment: The number of the experiment, from 0.
        measure: "rmse", "mae", "max_abs_error" or "bias".
        value: The size of that measure, in SI units.
        limit: The largest size that passes.
    """

    output: str
    experiment: int
    measure: str
    value: float
    limit: float

    @property
    def passed(self) -> bool:
        """True if the limit is met."""
        return self.value <= self.limit


class Validation(Agreement[AgreementDetails]):
    """The result of `ac.validate`.

    Attributes:
        passed: Whether all limits are met; None if there are none.
        verdicts: The outcome of each limit, for each experiment.
        own_parameters: For each experiment, the values that were adjusted to it.
        violations: The places where a run left the range of a table, or failed an `ac.require`.
    """

    def __init__(self, details: AgreementDetails, problem: FitProblem) -> None:
        super().__init__(details)
        self.verdicts = [
            Verdict(c.path, k, name, abs(MEASURES[name](c.measured - simulated)), limit)
            for k, c, simulated in details.pairs
            for name, limit in details.limits.get(c.path, {}).items()
        ]
        self.passed = all(each.passed for each in self.verdicts) if self.verdicts else None
        values, count = details.values, len(self.runs)
        self.own_parameters = [problem.make_estimates(k, values) for k in range(count)]
        self._violations = [
            (k, each)
            for k, run in enumerate(self.runs)
            for each in (*run.violations, *find_table_overruns(run))
        ]
        self.violations = [each for _, each in self._violations]
        verdict = {True: "PASSED", False: "FAILED", None: "no limits were given"}[self.passed]
        details.heading = f"Validation of {details.names.title!r}: {verdict}"

    @property
    def provenance(self) -> dict[str, Any]:
        """The product's version, the model's hash, the options, the data's hashes, the limits."""
        limits = {
            path: {measure: to_json_value(most) for measure, most in own.items()}
            for path, own in self._details.limits.items()
        }
        return saving.describe_provenance(self, self.own_parameters) | {"limits": limits}

    def save(self, path: str | os.PathLike[str], *, units: Units = None) -> None:
        """Write an `.html` report, as one page that works offline. `units` is as for `plot`."""
        saving.check_validation_name(path)
        write_page(self, path, units)

    def __repr__(self) -> str:
        details = self._details
        lines = [details.heading, *self._format_errors(), *self._format_verdicts(), *details.doubts]
        if adjusted := [unknown.label for unknown in details.unknowns]:
            lines.append(f"Adjusted to these data: {listing(adjusted)}.")
        if self._violations:
            lines.append("The model was used outside its range:")
        for k, each in self._violations[:MAX_LINES]:
            where = details.format_label(each.source or "the model", k)
            message = each.message or "a requirement fails"
            lines.append(f"  from t = {each.time:.5g} s, {where}: {message}")
        lines += format_omitted(len(self._violations) - MAX_LINES)
        return "\n".join(lines + self._format_findings())

    def _format_verdicts(self) -> list[str]:
        details, rows = self._details, [["limit on", "measure", "is", "may be", "verdict"]]
        for each in sorted(self.verdicts, key=lambda each: each.passed)[:MAX_LINES]:
            label = details.format_label(each.output, each.experiment)
            amounts = details.format_amounts(each.output, [each.value, each.limit])
            rows.append([label, each.measure, *amounts, "passed" if each.passed else "FAILED"])
        more = format_omitted(len(self.verdicts) - MAX_LINES)
        return format_table(rows, "<<>><") + more if self.verdicts else []


def _read_limits(trials: list[Trial], given: Any) -> dict[str, dict[str, float]]:
    if not isinstance(given, Mapping | None):
        raise ModelError("limits= takes a dict by output, such as {'case.T': '0.5 K'}.")
    units = {c.path: c.unit for trial in trials for c in trial.channels}
    names, limits = trials[0].names, {}
    for name, stated in (given or {}).items():
        with prefix_errors("In limits=: "):
            by_measure = stated if isinstance(stated, Mapping) else {"rmse": stated}
            for path in map(names.slot_path, find_slots(names, [name], "limits")):
                if path not in units:
                    raise ModelError(f"{path!r} is not measured.{did_you_mean(path, units)}")
                limits[path] = {k: _read_limit(k, v, units[path]) for k, v in by_measure.items()}
    return limits


def _read_limit(measure: Any, given: Any, unit: str) -> float:
    if measure not in MEASURES:
        raise ModelError(f"there is no measure {measure!r}.{did_you_mean(str(measure), MEASURES)}")
    if not (limit := to_si(given, unit or None, is_difference=True)) >= 0:
        raise ModelError(f"a limit cannot be {given!r}.")
    return limit


def find_table_overruns(run: Result) -> Iterator[Violation]:
    """Yield the first output time at which a table with outside="hold" is read beyond its range.

    The run itself does not report that.
    """
    flat, p = recording_of(run).program.flat, recording_of(run).p
    for lookup in [lookup for lookup in flat.lookups if not lookup.is_input]:
        for table, members in p.group_by_table(lookup.tables):
            for k in [k for k, axis in enumerate(table.axes) if axis.outside == "hold"]:
                (low, high), x = table.axes[k].points[[0, -1]], _read_axis(run, lookup, k, members)
                is_outside = abs(x - (low + high) / 2) > (0.5 + _RANGE_MARGIN) * (high - low)
                for row in np.flatnonzero(is_outside.any(axis=1))[:_MAX_PARTS]:
                    part, place = lookup.parts[members[row]], lookup.tables[members[row]]
                    yield Violation(
                        float(run.t[is_outside[row].argmax()]),
                        flat.names.paths[part],
                        f"{describe_table(flat, place, table, part)} is read outside its range, "
                        f"{low:g} to {high:g}, and holds its end value.",
                    )


def _read_axis(run: Result, lookup: Lookup, axis: int, members: Indices) -> Floats:
    """Return one argument of a table call, with the shape (instances, times)."""
    record, argument = recording_of(run), lookup.arguments[axis]
    if argument.kind == FIXED:
        return record.p.numbers[argument.places[members], None]
    system = record.program.system
    reader = system.elimination.make_reader(system.slots.find(argument.places[members]), record.p)
    kept = record.values[:, record.kept.searchsorted(reader.places)].T
    return reader.compute_values(record.p, run.t, kept)
