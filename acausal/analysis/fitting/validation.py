"""`ac.validate`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from acausal.analysis.arguments import find_slots
from acausal.analysis.fitting import saving
from acausal.analysis.fitting.agreement import MEASURES, Agreement, more
from acausal.analysis.fitting.calibration import Calibration
from acausal.analysis.fitting.conditions import options_after
from acausal.analysis.fitting.experiment import Experiment, measured_experiments
from acausal.analysis.fitting.fit import searched
from acausal.analysis.fitting.fit_report import Fit
from acausal.analysis.fitting.held_tables import departures
from acausal.analysis.fitting.noise import Loss, Noise
from acausal.analysis.fitting.reuse import origins_of
from acausal.analysis.fitting.trial import Options, Trial, trials_of
from acausal.analysis.wording import format_amount, format_table
from acausal.core.arrays import Floats
from acausal.core.errors import ModelError, did_you_mean, listing, noted_warnings, warn
from acausal.core.units.quantities import to_si
from acausal.frontends.python.component import Component
from acausal.io.pages import write_page
from acausal.plotting.scales import Units
from acausal.results.events import Violation
from acausal.simulation.model import Model, as_model, flat_of
from acausal.simulation.run_provenance import to_json_value
from acausal.tables.table import Table

_MOST_ITERATIONS, _MOST_LINES = 200, 12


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

    Only what an experiment has in its own `estimate`, such as its initial state, is adjusted.

    Args:
        parameters: A dict; or a fit, which brings its estimates and the options that it was made
            with. Those given here override them.
        solver, rtol: By default those of the fit, or else "auto" and 1e-8.
        limits: For each output the largest RMSE, or a dict with any of "rmse", "mae",
            "max_abs_error" and "bias". Each experiment has to meet them.

    The other arguments are those of `simulate`. An experiment's own conditions override them.
    """
    given: dict[str, Any] = {
        "inputs": inputs,
        "initial": initial,
        "guess": guess,
        "variants": variants,
    }
    given |= {"solver": solver, "rtol": rtol, "atol": atol, "max_step": max_step}
    if isinstance(parameters, Fit):
        given = options_after(parameters, given)
    else:
        given["parameters"] = parameters
    variants = given.pop("variants")
    stated = {name: value for name, value in given.items() if value is not None}
    options = Options(**stated, linear_solver=linear_solver)
    with noted_warnings([]) as noted:
        trials = trials_of(as_model(model, variants), measured_experiments(experiments), options)
        found = _validated(trials, options.parameters, limits, progress)
    found._noted = noted
    return found


def _validated(
    trials: list[Trial], parameters: Any, limits: Any, progress: bool | None
) -> Validation:
    stated, problem = _limits(trials, limits), Calibration(trials, None)
    values, doubts = problem.guesses, [d for trial in trials for d in _reuse(trial, parameters)]
    if problem.unknowns:
        noise = Noise(problem, Loss("linear"))
        (best,) = searched(problem, noise, 1, _MOST_ITERATIONS, 0, progress)
        values = best.values
        if best.fault:
            doubts.append(f"The experiments' own estimates did not converge: {best.fault}.")
    for doubt in doubts:
        warn(doubt)
    return Validation(problem, values, stated, doubts)


@dataclass(frozen=True)
class Verdict:
    """The outcome of one limit, for one experiment.

    Attributes:
        output: The path of the measured variable.
        experiment: The number of the experiment, from 0.
        measure: "rmse", "mae", "max_abs_error" or "bias".
        value, limit: How large that is, and how large it may be, in SI units.
    """

    output: str
    experiment: int
    measure: str
    value: float
    limit: float

    @property
    def passed(self) -> bool:
        """Whether the limit is met."""
        return self.value <= self.limit


class Validation(Agreement):
    """What `ac.validate` returns.

    Attributes:
        passed: Whether all limits are met; None without any.
        verdicts: The outcome of each limit, for each experiment.
        own_parameters: For each experiment, what was adjusted to it.
        experiments, runs: Each `Experiment`, and the model's `Result` for it.
    """

    def __init__(
        self,
        problem: Calibration,
        values: Floats,
        limits: Mapping[str, Mapping[str, float]],
        doubts: list[str],
    ) -> None:
        super().__init__(problem.trials, problem.runs(values, keeps_all=True))
        self._limits, self._doubts = limits, doubts
        self._noted: list[str] = []
        """The warnings of the call that made it."""
        self.verdicts = [
            Verdict(
                p.channel.path, p.experiment, name, abs(float(MEASURES[name](p.residuals))), most
            )
            for p in self._pairs
            for name, most in limits.get(p.channel.path, {}).items()
        ]
        self.passed = all(each.passed for each in self.verdicts) if self.verdicts else None
        self.own_parameters = [problem.estimates(k, values) for k in range(len(self.runs))]
        self._unknowns, self._values = problem.unknowns, values
        self._violations = [[*run.violations, *departures(run)] for run in self.runs]

    @property
    def violations(self) -> list[Violation]:
        """Where a run left the range of a table, or failed an `ac.require`."""
        return [each for of_run in self._violations for each in of_run]

    @property
    def provenance(self) -> dict[str, Any]:
        """The product's version, the model's hash, the options, the data's hashes, the limits."""
        limits = {
            path: {measure: to_json_value(most) for measure, most in own.items()}
            for path, own in self._limits.items()
        }
        return saving.provenance_of(self) | {"limits": limits}

    def save(self, path: str | os.PathLike[str], *, units: Units = None) -> None:
        """Write an `.html` report: one page for a browser, which works offline.

        `units` is as for `plot`.
        """
        saving.check_validation_name(path)
        write_page(self, path, units)

    def __repr__(self) -> str:
        lines = [self._heading(), *self._error_lines(), *self._verdict_lines(), *self._doubts]
        if adjusted := [unknown.label for unknown in self._unknowns]:
            lines.append(f"Adjusted to these data: {listing(adjusted)}.")
        return "\n".join([*lines, *self._violation_lines(), *self._finding_lines()])

    def _heading(self) -> str:
        verdict = {True: "PASSED", False: "FAILED", None: "no limits were given"}[self.passed]
        return f"Validation of {self._names.title!r}: {verdict}"

    def _limit_of(self, path: str) -> float | None:
        return self._limits.get(path, {}).get("max_abs_error")

    def _verdict_lines(self) -> list[str]:
        rows = [["limit on", "measure", "is", "may be", "verdict"]]
        for each in sorted(self.verdicts, key=lambda each: each.passed)[:_MOST_LINES]:
            amounts = [
                format_amount(x, self._units[each.output], 4) for x in (each.value, each.limit)
            ]
            verdict = "passed" if each.passed else "FAILED"
            rows.append(
                [self._label(each.output, each.experiment), each.measure, *amounts, verdict]
            )
        return format_table(rows, "<<>><") + more(len(self.verdicts)) if self.verdicts else []

    def _violation_lines(self) -> list[str]:
        lines = [
            f"  from t = {each.time:.5g} s, {self._label(each.source or 'the model', k)}: "
            f"{each.message or 'a requirement fails'}"
            for k, of_run in enumerate(self._violations)
            for each in of_run
        ]
        heading = ["The model was used outside its range:"] * bool(lines)
        return [*heading, *lines[:_MOST_LINES], *more(len(lines))]


def _limits(trials: list[Trial], given: Any) -> dict[str, dict[str, float]]:
    if not isinstance(given, Mapping | None):
        raise ModelError("limits= takes a dict by output, such as {'case.T': '0.5 K'}.")
    units, limits = {c.path: c.unit for trial in trials for c in trial.channels}, {}
    names = flat_of(trials[0].model).names
    for name, stated in (given or {}).items():
        try:
            by_measure = stated if isinstance(stated, Mapping) else {"rmse": stated}
            for slot in find_slots(names, [name], "limits"):
                if (path := names.slot_path(slot)) not in units:
                    raise ModelError(f"{path!r} is not measured.{did_you_mean(path, units)}")
                limits[path] = {k: _limit(k, each, units[path]) for k, each in by_measure.items()}
        except ModelError as error:
            raise ModelError(f"In limits=: {str(error).removeprefix('In limits=: ')}") from None
    return limits


def _limit(measure: Any, given: Any, unit: str) -> float:
    if measure not in MEASURES:
        raise ModelError(f"there is no measure {measure!r}.{did_you_mean(str(measure), MEASURES)}")
    if not (limit := to_si(given, unit or None, is_difference=True)) >= 0:
        raise ModelError(f"a limit cannot be {given!r}.")
    return limit


def _reuse(trial: Trial, parameters: Any) -> Iterator[str]:
    """By where the values came from, or by what fits have found on this very experiment."""
    share = max([0.0, *(origin.share_of(trial.experiment) for origin in origins_of(parameters))])
    if any(_holds(trial, estimates) for estimates in trial.experiment._fitted):
        share = 1.0
    if share:
        part = "" if share > 0.95 else f"{share:.0%} of "
        yield (
            f"The parameters were fitted to {part}the data of {trial.title}, so agreement with it "
            "does not validate the model. Use a record that the fit has not seen."
        )


def _holds(trial: Trial, estimates: Mapping[Any, Any]) -> bool:
    numbers = {path: value for path, value in estimates.items() if not isinstance(value, Table)}
    numbers = {path: value for path, value in numbers.items() if not path.startswith("initial(")}
    try:
        return bool(numbers) and all(
            abs(trial.value_of(path) - value) <= 1e-9 * abs(value)
            for path, value in numbers.items()
        )
    except ModelError:  # those of another model
        return False
