"""`ac.fit` and its result."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from acausal.analysis.arguments import (
    check_whole_number,
    find_scalars,
    make_key,
    merge_after,
)
from acausal.analysis.distributions import Normal
from acausal.analysis.experiment import Experiment, list_experiments
from acausal.analysis.fitting import saving
from acausal.analysis.fitting.agreement import Agreement, AgreementDetails
from acausal.analysis.fitting.fit_history import fingerprint_data, remember_fit
from acausal.analysis.fitting.objective import FitProblem, Loss, NoiseModel
from acausal.analysis.fitting.precision import Correlation
from acausal.analysis.fitting.search import Optimum, find_optima
from acausal.analysis.fitting.standard_errors import StandardErrors
from acausal.analysis.fitting.trial import TrialOptions, make_trials
from acausal.analysis.fitting.unknowns import FitUnknown, make_parameters
from acausal.core.arrays import Floats
from acausal.core.errors import ModelError, counted, did_you_mean, listing, note_warnings, warn
from acausal.core.wording import format_omitted, format_table, format_uncertainty
from acausal.frontends.python.component import Component
from acausal.io.pages import check_units_suit, is_page, write_page
from acausal.ir.names import Names
from acausal.plotting.scales import Units
from acausal.simulation.model import Model, as_model
from acausal.simulation.overrides import find_named_initials, merge_conditions, parse_initial_name
from acausal.simulation.preparation import list_entries
from acausal.simulation.result import recording_of
from acausal.simulation.settings import check_number

MAX_ESTIMATE_LINES = 30
_SAVED_ATTRIBUTES = "converged", "aic", "bic", "unidentifiable"
_SOLVER_OPTIONS = "solver", "rtol", "atol", "max_step"


def fit(
    model: Component | Model,
    experiments: Experiment | Sequence[Experiment],
    estimate: Any = None,
    *,
    loss: str = "linear",
    starts: int = 1,
    seed: Any = 0,
    max_iterations: int = 200,
    parameters: Mapping[Any, Any] | None = None,
    inputs: Mapping[Any, Any] | None = None,
    initial: Any = None,
    guess: Any = None,
    variants: Mapping[Any, str] | None = None,
    solver: str = "auto",
    linear_solver: str = "auto",
    max_step: object = None,
    rtol: float = 1e-8,
    atol: float | None = None,
    progress: bool | None = None,
) -> Fit:
    """Estimate parameters, initial values and tables by weighted least squares.

    The arguments not listed are those of `simulate`. An experiment's own conditions override them.

    Args:
        estimate: For each name, a guess or (guess, low, high). With None as the guess, or in a
            list of names, the guess is the model's own value. Declared bounds always hold.
        loss: "linear" for least squares; "soft_l1", "huber" or "cauchy" against outliers.
        starts: The number of searches. The first begins at the guesses. The others begin between
            the bounds, or within a factor of ten of the guesses.
        seed: The random seed for those other starts.
        max_iterations: The limit for each search. A fit that has not converged warns.

    Raises:
        Interrupted: Ctrl-C was pressed. Its `result` has the best values so far.
    """
    starts = check_whole_number(starts, "starts", 1)
    limit, weighting = check_whole_number(max_iterations, "max_iterations", 1), Loss(loss)
    method = solver, rtol, atol, max_step, linear_solver
    options = TrialOptions(parameters, inputs, initial, guess, *method)
    with note_warnings([]) as noted:
        trials = make_trials(as_model(model, variants), list_experiments(experiments), options)
        problem = FitProblem(trials, estimate)
        if not problem.unknowns:
            raise ModelError("estimate= names nothing. Give it a guess for each unknown parameter.")
        if len(problem.measured) < len(problem.unknowns):
            need = counted(len(problem.unknowns), "unknown")
            have = counted(len(problem.measured), "measured sample")
            raise ModelError(f"There are {need}, but only {have}. Estimate less, or measure more.")
        noise = NoiseModel(problem, weighting)
        optima = find_optima(problem, noise, starts, limit, seed, progress)
        details = FitDetails(problem, noise, optima, options)
        for message in details.list_faults():
            warn(message)
    details.warnings = noted
    return Fit(details, problem, noise)


class FitDetails(AgreementDetails):
    """The internal data of a fit, for its reports, `validate` and `propagate`."""

    def __init__(
        self, problem: FitProblem, noise: NoiseModel, optima: list[Optimum], options: TrialOptions
    ) -> None:
        super().__init__(problem, optima[0].values)
        self.model, self.options, self.loss = problem.trials[0].base, options, noise.loss.name
        self.fault, self.iterations = optima[0].fault, optima[0].iterations
        self.errors = StandardErrors(problem, noise, optima[0])
        self.precision = self.errors.precision
        self.deviances = [noise.compute_deviance(each.residuals) for each in optima]
        self.shared = [j for j, unknown in enumerate(self.unknowns) if unknown.owner is None]
        self.estimates, self.std = self.collect_estimates(None)
        data = counted(len(problem.measured), "sample")
        data += f" in {len(self.runs)} experiments" if len(self.runs) > 1 else ""
        verdict = "NOT CONVERGED" if self.fault else "converged"
        self.heading = f"Fit of {self.names.title!r} to {data}: {verdict}"

    def collect_estimates(self, owner: int | None) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """Return an experiment's own estimates, or the shared ones, and their standard errors."""
        chosen = [j for j, unknown in enumerate(self.unknowns) if unknown.owner == owner]
        unknowns, std = [self.unknowns[j] for j in chosen], dict[Any, Any]()
        values = make_parameters(unknowns, self.values[chosen])
        for unknown, error in zip(unknowns, self.precision.std[chosen].tolist(), strict=True):
            if unknown.table is None:
                std[unknown.key] = error
            else:
                errors = std.setdefault(unknown.key, np.full(unknown.table.values.shape, np.nan))
                errors[unknown.position] = error
        return _Estimates({k: values[k] for k in std}, self.names), _Estimates(std, self.names)

    def compute_coverage_factor(self, level: float) -> float:
        """Return the half-width of a confidence interval, in standard errors."""
        from scipy.special import stdtrit

        return float(stdtrit(min(self.errors.freedom, 1e9), (1 + level) / 2))

    def is_on_bound(self, j: int) -> bool:
        unknown, value, std = self.unknowns[j], self.values[j], self.precision.std[j]
        near = min(0.02 * std, 1e-4 * max(abs(value), abs(unknown.guess)) or np.inf)
        return bool(min(value - unknown.low, unknown.high - value) <= near < np.inf)

    def list_estimates(self) -> list[tuple[FitUnknown, float, float, str]]:
        """Return each unknown with its value, its standard error and a note."""
        rows, undetermined = [], self.precision.unidentifiable
        for j, unknown in enumerate(self.unknowns):
            notes = ["not determined"] if unknown.label in undetermined else []
            notes += ["on its bound"] if self.is_on_bound(j) else []
            rows.append((unknown, self.values[j], self.precision.std[j], ", ".join(notes)))
        return rows

    def list_faults(self) -> list[str]:
        """Return the warnings about convergence, identifiability and bounds."""
        if self.fault:
            return [f"The fit did not converge: {self.fault}, or give other guesses."]
        messages = []
        if notes := self.precision.explain():
            opening = "The data cannot determine all estimates:"
            remedy = "Fix some, or add an experiment. If the fit is poor, try starts=10."
            messages.append("\n  ".join([opening, *notes]) + f"\n{remedy}")
        if bound := listing([u.label for j, u in enumerate(self.unknowns) if self.is_on_bound(j)]):
            messages.append(f"The fit ends on a bound of {bound}, so the errors are a rough guide.")
        return messages

    def list_remarks(self) -> list[str]:
        """Return the notes on the standard errors, and on how many starts found this optimum."""
        if len(self.deviances) == 1:
            return self.errors.notes
        margin = (1 + 1e-3 * len(self.errors.sigma)) * self.errors.widening.max() ** 2
        alike = sum(each <= self.deviances[0] + margin for each in self.deviances)
        return [*self.errors.notes, f"{alike} of {len(self.deviances)} starts fit this well."]

    def merge_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options of a later run: the fit's, overridden name by name by `given`."""
        names, own = self.names, self.options
        given = {name: value for name, value in given.items() if value is not None}
        parameters = _replace_objects(names, own.parameters) | self.estimates
        inputs = _replace_objects(names, own.inputs)
        inputs = {k: v for k, v in inputs.items() if k not in parameters}
        options = {name: getattr(own, name) for name in _SOLVER_OPTIONS} | given
        # Estimated starts go into initial=, after the fit's own entries and before the run's.
        starts = find_named_initials(self.estimates) | find_named_initials(given.get("parameters"))
        parameters = {k: v for k, v in parameters.items() if parse_initial_name(k) not in starts}
        for name, between in (("initial", [starts] if starts else []), ("guess", [])):
            first = [_replace_objects(names, each) for each in list_entries(getattr(own, name))]
            options[name] = [*first, *between, *list_entries(given.get(name))] or None
        taken = _find_paths_set_by(names, given)
        sections: dict[str, dict[Any, Any]] = {
            "variants": {path: choice.active for path, choice in names.levels.choices.items()},
            "parameters": _drop_overridden(names, parameters, taken),
            "inputs": _drop_overridden(names, inputs, taken),
        }
        for name, entries in sections.items():
            if isinstance(above := given.get(name, {}), Mapping):  # if not, the run reports it
                options[name] = merge_after(entries, above)
        return options

    def prepare_propagation(self, given: Mapping[str, Any]) -> tuple[Any, Floats, dict[str, Any]]:
        """Return the distributions that `given` leaves open, their correlation, and all options."""
        names, options = self.names, self.merge_options(given)
        taken = _find_paths_set_by(names, given)
        entries = [self.unknowns[j].path for j in self.shared if self.unknowns[j].position]
        if tables := listing(list({path.partition("[")[0]: None for path in entries})):
            raise ModelError(f"The values of a table, as in {tables}, cannot be uncertain.")
        if undetermined := [path for path, std in self.std.items() if std == np.inf]:
            raise ModelError(
                f"The fit does not determine {listing(undetermined)}, so they have no "
                "distribution. Fix as many of them as it takes, and fit again."
            )
        for entry in list_entries(given.get("initial")):
            if isinstance(entry, dict):
                slots = merge_conditions(names, {}, entry, "initial")
                taken |= {f"initial({names.slot_path(slot)})" for slot in slots}
            else:  # a steady state or a result replaces every start
                taken |= set(filter(parse_initial_name, self.estimates))
        kept = [j for j in self.shared if self.unknowns[j].path not in taken]
        normals = {k: Normal(v, self.std[k]) for k, v in self.estimates.items() if k not in taken}
        if isinstance(fixed := options["parameters"], dict):
            options["parameters"] = {k: v for k, v in fixed.items() if k not in normals}
        return normals, self.precision.correlation[np.ix_(kept, kept)], options


class Fit(Agreement[FitDetails]):
    """The result of `ac.fit`.

    Attributes:
        parameters: The estimates in SI units, ready for `parameters=`.
        std: Their standard errors, by the same names.
        own_parameters: For each experiment, the estimates of its own unknowns.
        own_std: For each experiment, the standard errors of those.
        converged: Whether the search has found a minimum.
        unidentifiable: The estimates that the data cannot determine. Printing the fit says why.
        combinations: The joint changes of estimates that the data cannot detect, each as a dict.
        sigma: The noise of each output, as given or as estimated.
        aic: Akaike's information criterion, from the Gaussian likelihood.
        bic: The Bayesian information criterion.
        parameter_count: The number of unknowns in those criteria, with the estimated sigmas.
    """

    def __init__(self, details: FitDetails, problem: FitProblem, noise: NoiseModel) -> None:
        super().__init__(details)
        self.parameters, self.std = details.estimates, details.std
        own = [details.collect_estimates(k) for k in range(len(self.runs))]
        self.own_parameters, self.own_std = [each[0] for each in own], [each[1] for each in own]
        self.converged, self.unidentifiable = not details.fault, details.precision.unidentifiable
        self.combinations = details.precision.combinations
        self.sigma = {
            path: float(np.sqrt(np.mean(details.errors.sigma[problem.groups == k] ** 2)))
            for k, path in enumerate(problem.outputs)
        }
        self.parameter_count = count = details.errors.rank + len(noise.estimated)
        self.aic = details.deviances[0] + 2 * count
        self.bic = details.deviances[0] + count * math.log(len(problem.measured))
        remember_fit(fingerprint_data(self.experiments), self.parameters, *self.own_parameters)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore a pickled fit, which may be new to this process."""
        vars(self).update(state)
        remember_fit(fingerprint_data(self.experiments), self.parameters, *self.own_parameters)

    @property
    def correlation(self) -> Correlation:
        """The correlation matrix in the order of `parameters`. It also takes a pair of names."""
        details, shared = self._details, self._details.shared
        matrix = details.precision.correlation[np.ix_(shared, shared)]
        return Correlation.of(matrix, [details.unknowns[j].path for j in shared])

    @property
    def covariance(self) -> Correlation:
        """The covariance matrix in SI units, indexed like `correlation`."""
        std, matrix = self._details.precision.std[self._details.shared], self.correlation
        matrix *= np.where(matrix != 0, np.outer(std, std), 0)  # 0 times infinity would be NaN
        return matrix

    def interval(self, name: Any, level: object = 0.95) -> tuple[Any, Any]:
        """Return the confidence interval of an estimate. It assumes that the model is right."""
        if not 0 < (share := check_number(level, "level", "1")) < 1:
            raise ModelError(f"level is a share between 0 and 1, such as 0.95, not {level!r}.")
        details, unknowns = self._details, self._details.unknowns
        entries = {unknowns[j].path: j for j in details.shared if unknowns[j].position}
        if name in entries:
            value, std = details.values[entries[name]], details.precision.std[entries[name]]
        else:
            value, std = self.parameters[name], self.std[name]
        value, half = getattr(value, "values", value), details.compute_coverage_factor(share) * std
        return value - half, value + half

    @property
    def provenance(self) -> dict[str, Any]:
        """The product's version, the model's hash, the options and the data's hashes."""
        return saving.describe_provenance(self, self.own_parameters) | {"loss": self._details.loss}

    def save(self, path: str | os.PathLike[str], *, units: Units = None) -> None:
        """Write the `.toml` file that `--config` reads, or an `.html` report for a browser.

        `units` is as for `plot`, and only for a report.
        """
        saving.check_fit_name(path)
        check_units_suit(path, units)
        if is_page(path):
            write_page(self, path, units)
        else:
            saving.write_config(path, self._make_sections())

    def __repr__(self) -> str:
        details, rows = self._details, [["estimate", "value ± standard error", "note"]]
        for unknown, value, std, note in details.list_estimates()[:MAX_ESTIMATE_LINES]:
            rows.append([unknown.label, format_uncertainty(value, std, unknown.unit), note])
        lines = [details.heading, *format_table(rows, "<<<")]
        lines += format_omitted(len(details.unknowns) - MAX_ESTIMATE_LINES) + self._format_errors()
        lines += details.list_faults() + details.list_remarks() + self._format_findings()
        return "\n".join([*lines, f"AIC {self.aic:.1f}, BIC {self.bic:.1f}"])

    def _make_sections(self) -> dict[str, Any]:
        flat, options = recording_of(self.runs[0]).program.flat, self._details.options
        convert, provenance = functools.partial(saving.make_section, flat), self.provenance
        parameters = convert(options.parameters) | convert(self.parameters)
        initial, guesses = list_entries(options.initial), list_entries(options.guess)
        if initial and (starts := find_named_initials(self.parameters)):
            initial.append(starts)  # or the fit's initial= would override them
        return {
            "solver": provenance["solver"] | {"method": options.solver},
            "variants": {key: each.active for key, each in flat.names.levels.choices.items()},
            "parameters": parameters,
            "inputs": {k: v for k, v in convert(options.inputs).items() if k not in parameters},
            "initial": [each if isinstance(each, str) else convert(each) for each in initial],
            "guess": {k: v for each in guesses for k, v in convert(each).items()},
            "fit": {
                **{key: getattr(self, key) for key in _SAVED_ATTRIBUTES},
                "correlation": self.correlation.tolist(),
                "std": convert(self.std),
                "rmse": dict(self.rmse),
                **provenance,
            },
        }


class _Estimates(dict[Any, Any]):
    """A dict by path that also finds an entry by its object. It is pickled as a plain dict."""

    def __init__(self, entries: Any = (), names: Names | None = None) -> None:
        super().__init__(entries)
        self._names = names

    def __missing__(self, name: Any) -> Any:
        if self._names and not isinstance(name, str) and make_key(self._names, name) in self:
            return self[make_key(self._names, name)]
        raise KeyError(f"{name!r} is no estimate.{did_you_mean(str(name), map(str, self))}")

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _find_paths_set_by(names: Names, options: Mapping[str, Any]) -> set[str]:
    sections = [options.get("parameters"), options.get("inputs")]
    return _expand(names, [key for each in sections if isinstance(each, Mapping) for key in each])


def _expand(names: Names, keys: Iterable[Any]) -> set[str]:
    """Return the scalar paths that these keys name. A run reports the unknown ones later."""
    paths: set[str] = set()
    for key in keys:
        with contextlib.suppress(ModelError):
            paths |= {scalar.path for scalar in find_scalars(names, key)}
    return paths


def _drop_overridden(names: Names, entries: dict[Any, Any], taken: set[str]) -> dict[Any, Any]:
    """Remove the entries all of whose scalars are in `taken`."""
    if not taken:
        return entries
    return {k: v for k, v in entries.items() if not set() < _expand(names, [k]) <= taken}


def _replace_objects(names: Names, entries: Any) -> Any:
    """Key a dict by paths, so that it also suits another copy of the model. Keep other values."""
    if not isinstance(entries, Mapping | None):
        return entries
    keyed = {}
    for name, value in (entries or {}).items():
        with contextlib.suppress(ModelError):
            name = name if isinstance(name, str) else make_key(names, name)
        keyed[name] = value
    return keyed
