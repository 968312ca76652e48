"""What `ac.fit` returns."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acausal.analysis.arguments import make_key
from acausal.analysis.distributions import Normal
from acausal.analysis.fitting import saving
from acausal.analysis.fitting.agreement import Agreement, more
from acausal.analysis.fitting.calibration import Calibration
from acausal.analysis.fitting.conditions import options_after, paths_set_by
from acausal.analysis.fitting.noise import Noise
from acausal.analysis.fitting.precision import Correlation
from acausal.analysis.fitting.reuse import FittedData, marked
from acausal.analysis.fitting.search import Outcome
from acausal.analysis.fitting.standard_errors import StandardErrors
from acausal.analysis.fitting.trial import Options
from acausal.analysis.fitting.unknowns import as_parameters
from acausal.analysis.wording import format_table, format_uncertainty
from acausal.core.arrays import Floats
from acausal.core.errors import ModelError, counted, did_you_mean, listing
from acausal.io.pages import check_units_suit, is_page, write_page
from acausal.ir.names import Names
from acausal.plotting.scales import Units
from acausal.simulation.overrides import merge_conditions, parse_initial_name
from acausal.simulation.preparation import list_entries
from acausal.simulation.settings import check_number

_MOST_ESTIMATES = 30


class ByPath(dict[Any, Any]):
    """A dict by path that also finds an entry by its object."""

    _names: Names | None = None

    @classmethod
    def _of(cls, entries: Mapping[Any, Any], names: Names) -> ByPath:
        made = cls(entries)
        made._names = names
        return made

    def __missing__(self, name: Any) -> Any:
        if (
            not isinstance(name, str)
            and self._names
            and (path := make_key(self._names, name)) in self
        ):
            return self[path]
        raise KeyError(f"{name!r} is no estimate.{did_you_mean(str(name), map(str, self))}")

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Fit(Agreement):
    """What `ac.fit` returns.

    Attributes:
        parameters: The estimates in SI units, ready for `parameters=`.
        std: Their standard errors, by the same names.
        own_parameters, own_std: For each experiment, the same for its own estimates.
        converged: Whether the search has found a minimum.
        unidentifiable: The names of what the data cannot determine. Printing the fit says why.
        sigma: The noise of each output, as given or as estimated.
        aic, bic: The information criteria, from the Gaussian likelihood.
        parameter_count: The unknowns that those count, the estimated noise included.
        experiments, runs: Each `Experiment`, and the model's `Result` for it.
    """

    def __init__(
        self, problem: Calibration, noise: Noise, outcomes: Sequence[Outcome], options: Options
    ) -> None:
        best = outcomes[0]
        super().__init__(problem.trials, problem.runs(best.values, keeps_all=True))
        self._model, self._options, self._loss = problem.model, options, noise.loss.name
        self._unknowns, self._values, self._fault = problem.unknowns, best.values, best.fault
        self._errors = errors = StandardErrors(problem, noise, best)
        self._precision, self._data = errors.precision, FittedData.of(self.experiments)
        self._deviances = [noise.deviance(each.residuals) for each in outcomes]
        self.converged, self._iterations = not best.fault, best.iterations
        self._noted: list[str] = []
        """The warnings of the call that made it."""
        self.parameters, self.std = self._estimates(None)
        own = [self._estimates(k) for k in range(len(self.runs))]
        self.own_parameters, self.own_std = [each[0] for each in own], [each[1] for each in own]
        self.unidentifiable = errors.precision.unidentifiable
        self.sigma = {
            path: float(np.sqrt(np.mean(errors.sigma[problem.groups == k] ** 2)))
            for k, path in enumerate(problem.outputs)
        }
        self.parameter_count = count = errors.rank + len(noise.open)
        self.aic = self._deviances[0] + 2 * count
        self.bic = self._deviances[0] + count * math.log(len(best.residuals))
        for experiment in self.experiments:
            experiment._fitted = [*experiment._fitted[-20:], dict(self.parameters)]

    @property
    def correlation(self) -> Correlation:
        """A matrix in the order of `parameters`, which also takes a pair of their names."""
        shared = self._owned_by(None)
        matrix = self._precision.correlation[np.ix_(shared, shared)]
        return Correlation.of(matrix, [self._unknowns[j].path for j in shared])

    @property
    def covariance(self) -> Correlation:
        """A matrix like `correlation`, in SI units."""
        shared = self._owned_by(None)
        std, paths = self._precision.std[shared], [self._unknowns[j].path for j in shared]
        correlation = np.asarray(self.correlation)
        return Correlation.of(
            correlation * np.where(correlation != 0, np.outer(std, std), 0), paths
        )

    @property
    def combinations(self) -> list[dict[str, float]]:
        """Each is a change of some estimates, in proportion, that the data cannot see."""
        return self._precision.combinations

    def _distributions(self) -> dict[str, Normal]:
        """For `propagate`, beside `correlation`."""
        shared = [self._unknowns[j] for j in self._owned_by(None)]
        if tables := list(dict.fromkeys(u.path.partition("[")[0] for u in shared if u.entry)):
            raise ModelError(
                f"The values of a table, as in {listing(tables)}, cannot be uncertain."
            )
        if unseen := [u.path for u in shared if self.std[u.path] == np.inf]:
            raise ModelError(
                f"The fit does not determine {listing(unseen)}, so they have no distribution. Fix "
                "as many of them as it takes, and fit again."
            )
        return {u.path: Normal(float(self.parameters[u.path]), self.std[u.path]) for u in shared}

    def interval(self, name: Any, level: object = 0.95) -> tuple[Any, Any]:
        """The range that holds the true value with this confidence, if the model is right."""
        if not 0 < (share := check_number(level, "level", "1")) < 1:
            raise ModelError(f"level is a share between 0 and 1, such as 0.95, not {level!r}.")
        entries = {u.path: j for j, u in enumerate(self._unknowns) if u.entry and u.owner is None}
        if name in entries:
            value, std = self._values[entries[name]], self._precision.std[entries[name]]
        else:
            value, std = (
                getattr(self.parameters[name], "values", self.parameters[name]),
                self.std[name],
            )
        half = self._coverage_factor(share) * std
        return value - half, value + half

    @property
    def provenance(self) -> dict[str, Any]:
        """The product's version, the model's hash, the options and the data's hashes."""
        return saving.provenance_of(self) | {"loss": self._loss}

    def save(self, path: str | os.PathLike[str], *, units: Units = None) -> None:
        """Write the `.toml` file that `--config` reads, or an `.html` report for a browser.

        `units` is as for `plot`, and only for a report.
        """
        saving.check_fit_name(path)
        check_units_suit(path, units)
        if is_page(path):
            write_page(self, path, units)
        else:
            saving.save_fit(self, path)

    def __repr__(self) -> str:
        lines = [self._heading(), *self._estimate_lines(), *self._error_lines()]
        lines += [*self._warnings(), *self._errors.notes, *self._start_lines()]
        return "\n".join(
            [*lines, *self._finding_lines(), f"AIC {self.aic:.1f}, BIC {self.bic:.1f}"]
        )

    def _for_propagation(self, options: Mapping[str, Any]) -> tuple[Any, Floats, dict[str, Any]]:
        """The distributions that these options do not set, their correlation, and all options."""
        names, merged = self._names, options_after(self, options)
        taken = paths_set_by(names, options)
        every = self._distributions()
        for entry in list_entries(options.get("initial")):
            slots = (
                merge_conditions(names, {}, entry, "initial") if isinstance(entry, dict) else None
            )
            starts = filter(parse_initial_name, every)
            taken |= set(
                starts if slots is None else (f"initial({names.slot_path(k)})" for k in slots)
            )
        kept = [k for k, path in enumerate(every) if path not in taken]
        distributions = {path: each for path, each in every.items() if path not in taken}
        if isinstance(fixed := merged["parameters"], dict):
            merged["parameters"] = {k: v for k, v in fixed.items() if k not in distributions}
        return distributions, self.correlation[np.ix_(kept, kept)], merged

    def _coverage_factor(self, share: float) -> float:
        """How many standard errors to each side hold the truth with this confidence."""
        from scipy.special import stdtrit

        return float(stdtrit(min(self._errors.freedom, 1e9), (1 + share) / 2))

    def _owned_by(self, owner: int | None) -> list[int]:
        return [j for j, unknown in enumerate(self._unknowns) if unknown.owner == owner]

    def _estimates(self, owner: int | None) -> tuple[ByPath, ByPath]:
        """A table's errors are an array of its shape."""
        chosen = self._owned_by(owner)
        unknowns, std = [self._unknowns[j] for j in chosen], dict[Any, Any]()
        values = as_parameters(unknowns, self._values[chosen])
        for unknown, error in zip(unknowns, self._precision.std[chosen].tolist(), strict=True):
            if entry := unknown.entry:
                std.setdefault(entry.key, np.full(entry.table.values.shape, np.nan))[
                    entry.position
                ] = error
            else:
                std[unknown.path] = error
        estimates = {key: marked(values[key], self._data) for key in std}
        return ByPath._of(estimates, self._names), ByPath._of(std, self._names)

    def _heading(self) -> str:
        count = sum(int(pair.channel.is_valid.sum()) for pair in self._pairs)
        data = counted(count, "sample") + f" in {len(self.runs)} experiments" * (len(self.runs) > 1)
        verdict = "converged" if self.converged else "NOT CONVERGED"
        return f"Fit of {self._names.title!r} to {data}: {verdict}"

    def _is_on_bound(self, j: int) -> bool:
        unknown, value, std = self._unknowns[j], self._values[j], self._precision.std[j]
        near = min(0.02 * std, 1e-4 * max(abs(value), abs(unknown.guess)) or np.inf)
        return bool(min(value - unknown.low, unknown.high - value) <= near < np.inf)

    def _note_on(self, j: int) -> str:
        notes = ["not determined"] * (self._unknowns[j].label in self.unidentifiable)
        return ", ".join(notes + ["on its bound"] * self._is_on_bound(j))

    def _estimate_lines(self) -> list[str]:
        rows = [["estimate", "value ± standard error", "note"]]
        for j, unknown in enumerate(self._unknowns[:_MOST_ESTIMATES]):
            text = format_uncertainty(self._values[j], self._precision.std[j], unknown.unit)
            rows.append([unknown.label, text, self._note_on(j)])
        return format_table(rows, "<<<") + more(len(self._unknowns), _MOST_ESTIMATES)

    def _warnings(self) -> list[str]:
        if not self.converged:
            return [f"The fit did not converge: {self._fault}, or give other guesses."]
        messages = []
        if notes := self._precision.notes():
            opening = "The data cannot determine all estimates:"
            remedy = "Fix some, or add an experiment. If the fit is poor, try starts=10."
            messages.append("\n  ".join([opening, *notes]) + f"\n{remedy}")
        if bound := [u.label for j, u in enumerate(self._unknowns) if self._is_on_bound(j)]:
            messages.append(
                f"The fit ends on a bound of {listing(bound)}, so the errors are a rough guide."
            )
        return messages

    def _start_lines(self) -> list[str]:
        slack = (1 + 1e-3 * len(self._errors.sigma)) * self._errors.widening.max() ** 2
        alike = sum(each <= self._deviances[0] + slack for each in self._deviances)
        return [f"{alike} of {len(self._deviances)} starts fit this well."] * (
            len(self._deviances) > 1
        )
