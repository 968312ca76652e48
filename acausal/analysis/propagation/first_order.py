"""First-order uncertainty from sensitivities, with a few probe runs that check the linearity."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.analysis.propagation.uncertain_inputs import UncertainInputs
from acausal.analysis.runs.cases import Cases
from acausal.analysis.runs.study import RunOutcome, Study, count_common_times
from acausal.analysis.runs.traces import find_instants
from acausal.analysis.runs.workers import run_all
from acausal.analysis.sensitivity.sensitivities import sensitivity
from acausal.core.arrays import Floats, floats
from acausal.core.errors import ModelError, collect_warnings, listing, warn

_AXIS_STEP = 2.0  # in standard deviations, of the probes along single inputs
_MAX_AXES = 4
_MAX_MISFIT = 0.3  # in standard deviations of the output, for each one that a probe steps
_NEIGHBOURS = 0.05  # of the times, on either side
_NEGLIGIBLE = 0.1  # of an output's largest std
_RUN_ERROR = 30  # times rtol
_ROUNDING = 1e-13
_REMEDY = "Use method='monte-carlo'."


class FirstOrderSpread:
    """Normal distributions of the outputs, around their values at the means of the inputs.

    Arrays have a row for each output, with its values at the times and then its final value.
    `notes` are reasons to doubt the result, and `caveats` are the remarks of the runs themselves.
    """

    method = "first order"

    def __init__(self, study: Study, inputs: UncertainInputs, outputs: Any, executor: Any) -> None:
        if inputs.without_variance:
            names = listing(inputs.without_variance)
            raise ModelError(f"The distribution of {names} has no finite variance. {_REMEDY}")
        centre = inputs.cases(inputs.means[:, None])
        study.prepare(centre, outputs)
        self.t, self.mean, derivatives, self.caveats = _compute_sensitivities(study, inputs, centre)
        is_uncertain = inputs.stds[:, None] > 0
        effects = np.where(is_uncertain, derivatives, 0) * inputs.stds[:, None]
        parts = effects * (inputs.correlation @ effects)
        variance = parts.sum(axis=1)
        # Where opposite effects cancel, the remainder is rounding error.
        variance[variance < _ROUNDING * (effects**2).sum(axis=1)] = 0
        self.std = np.sqrt(variance)
        self.shares = parts / np.where(variance > 0, variance, np.inf)[:, None]
        """By output, input and time. They sum to 1."""
        probing = study.with_times(self._find_probed_times(study)) if study.adds_times else study
        self.misfit: str | None = None
        """A description of how a probe contradicts the linear prediction, if one does."""
        self.notes = list(_LinearityCheck(self, probing, inputs, effects).find_doubts(executor))
        for text in dict.fromkeys(study.warnings):
            warn(text)

    def average(self, values: Floats) -> Floats:
        """Return the mean over time of arrays like `shares`; without times, their final value."""
        if self.t is None or self.t[-1] == self.t[0]:
            return values[..., -1]
        middles = (values[..., :-2] + values[..., 1:-1]) / 2
        return floats(middles @ np.diff(self.t) / (self.t[-1] - self.t[0]))

    def _find_probed_times(self, study: Study) -> Floats:
        """Return the nominal times, followed by the even times if the run ends early."""
        assert self.t is not None and study.t is not None
        if self.t[-1] == study.t[-1]:
            return self.t
        return np.append(self.t[:-1], study.t[study.t > self.t[-1]])

    def compute_moments(self, row: int, only_final: bool) -> Floats:
        return np.array([self.mean[row], self.std[row]])

    def compute_quantiles(self, row: int, only_final: bool, levels: Floats) -> Floats:
        from scipy.special import ndtri

        scores = np.where(self.std[row] > 0, ndtri(levels)[:, None], 0)
        return floats(self.mean[row] + scores * self.std[row])

    def compute_probability(self, row: int, only_final: bool, above: float, below: float) -> Floats:
        from scipy.special import ndtr

        mean, std = self.mean[row], self.std[row]
        with np.errstate(all="ignore"):
            low, high = (above - mean) / std, (below - mean) / std
        inside = np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low))
        return floats(np.where(std == 0, (above < mean) & (mean < below), inside))


def _compute_sensitivities(
    study: Study, inputs: UncertainInputs, centre: Cases
) -> tuple[Floats | None, Floats, Floats, list[str]]:
    paths, arguments = study.outputs.paths, study.build_arguments(centre[0])
    arguments.pop("linear_solver", None)  # it is for the probes, which carry no derivatives
    arguments["progress"] = study.progress
    with collect_warnings() as caught:
        found = sensitivity(study.model, study.stop, wrt=inputs.paths, outputs=paths, **arguments)
    study.warnings += caught
    values = np.array([found.values[path] for path in paths], dtype=float)
    derivatives = floats([[found[path, name] for name in inputs.paths] for path in paths])
    if found.t is None:
        return None, values[:, None], derivatives[..., None], list(found.notes)
    columns = [*range(len(found.t)), -1]
    return found.t, values[:, columns], derivatives[..., columns], list(found.notes)


class _LinearityCheck:
    """Compares runs at the edge of the likely inputs with the linear prediction."""

    def __init__(
        self, spread: FirstOrderSpread, study: Study, inputs: UncertainInputs, effects: Floats
    ) -> None:
        self._spread, self._study, self._inputs, self._effects = spread, study, inputs, effects
        self._scores = _choose_probes(inputs, spread.average(np.nan_to_num(abs(spread.shares))))
        self._values = inputs.values(self._scores)
        self._cases = inputs.cases(self._values)

    def find_doubts(self, executor: Any) -> Iterator[str]:
        if not len(self._scores):
            return
        outcomes: dict[int, RunOutcome] = {}
        run_all(self._study, self._cases, executor, outcomes.__setitem__)
        if failed := [probe for probe in sorted(outcomes) if outcomes[probe].error]:
            yield (
                "First order may mislead: the model fails for likely values, such as "
                f"{self._cases.describe(failed[0])}: {outcomes[failed[0]].error}"
            )
        allowed = self._compute_allowed_misfit()
        worst, culprits = np.zeros(allowed.shape[1:]), np.zeros(allowed.shape[1:], dtype=int)
        for probe in sorted(outcomes):
            found = self._align(outcomes[probe])
            is_along_axis = abs(self._scores[probe]).max() == _AXIS_STEP
            excess = abs(found - self._predict(probe)) / allowed[int(is_along_axis)]
            culprits[excess > worst], worst = probe, np.fmax(worst, excess)
        if (t := self._spread.t) is not None:
            # A probe may place a jump a rounding error away. Times next to it show a real shift.
            at_jump = np.flatnonzero(find_instants(t))
            worst[:, at_jump] = worst[:, at_jump + 1] = 0
        worst[~np.isfinite(self._spread.std)] = np.inf
        if len(rows := np.flatnonzero((worst > 1).any(axis=1))):
            row = int(rows[0])
            column = int(np.argmax(worst[row])) if worst[row, -1] <= 1 else -1
            probe = int(culprits[row, column])
            paths = [self._study.outputs.paths[each] for each in rows]
            when = self._describe_times(worst[row] > 1)
            self._spread.misfit = (
                f"First order is not good enough for {listing(paths)}{when}. "
                f"{self._describe_example(row, column, probe, outcomes[probe])}"
            )
            yield f"{self._spread.misfit} {_REMEDY}"
        elif early := [k for k in sorted(outcomes) if self._ends_otherwise(outcomes[k])]:
            yield (
                f"First order does not see that the run ends at t = {outcomes[early[0]].end:.6g} s "
                f"for likely values, such as {self._cases.describe(early[0])}. {_REMEDY}"
            )

    def _ends_otherwise(self, outcome: RunOutcome) -> bool:
        own, wanted = self._spread.t, self._study.t
        if own is None or wanted is None or outcome.terminated is None:
            return False
        return bool(outcome.end < own[-1] == wanted[-1])

    def _compute_allowed_misfit(self) -> Floats:
        """Return the allowed misfit of the diagonal probes, and that of the probes along an axis.

        It uses the standard deviation at nearby times too, since that may pass through zero or die
        away.
        """
        from scipy.ndimage import maximum_filter1d

        mean, std = self._spread.mean, np.nan_to_num(self._spread.std, posinf=0)
        window = 1 + 2 * int(_NEIGHBOURS * std.shape[1])
        nearby = maximum_filter1d(std, window, axis=1, mode="nearest")
        measure = np.maximum(nearby, _NEGLIGIBLE * std.max(axis=1, keepdims=True))
        error = self._study.settings.rtol * (1 if self._study.is_steady else _RUN_ERROR)
        noise = error * abs(mean).max(axis=1, keepdims=True) + _ROUNDING
        return np.array([_MAX_MISFIT * step * measure + noise for step in (1, _AXIS_STEP)])

    def _predict(self, probe: int) -> Floats:
        inputs = self._inputs
        steps = (self._values[:, probe] - inputs.means) / np.where(inputs.stds > 0, inputs.stds, 1)
        return floats(self._spread.mean + steps @ self._effects)

    def _align(self, outcome: RunOutcome) -> Floats:
        """Return a probe's values at the nominal times. An `ac.terminate` has its own time."""
        values = np.full(self._spread.mean.shape, np.nan)
        own, wanted = self._spread.t, self._study.t
        count = 0 if own is None or wanted is None else count_common_times(own, wanted)
        outcome.copy_into(values[:, :count], values[:, count:].T)
        return values

    def _describe_times(self, is_bad: Any) -> str:
        if (t := self._spread.t) is None:
            return ""
        times = t[is_bad[:-1]] if is_bad[:-1].any() else t[-1:]
        if len(times) == 1:
            return f" at t = {times[0]:.6g} s"
        return f" at {len(times):,} of {len(t):,} times, from {times[0]:.6g} to {times[-1]:.6g} s"

    def _describe_example(self, row: int, column: int, probe: int, outcome: RunOutcome) -> str:
        outputs, t, mean = self._study.outputs, self._spread.t, self._spread.mean[row, column]
        if not np.isfinite(self._spread.std[row, column]):
            return f"The slope of {outputs.paths[row]} is not finite."
        found, predicted = (v[row, column] for v in (self._align(outcome), self._predict(probe)))
        when = "" if t is None else f" at t = {t[min(column, len(t) - 1)]:.6g} s"
        unit = f" {outputs.units[row]}".rstrip()
        return (
            f"With {self._cases.describe(probe)}, {outputs.paths[row]}{when} changes by "
            f"{found - mean:.3g}{unit}, where its slopes predict {predicted - mean:.3g}{unit}."
        )


def _choose_probes(inputs: UncertainInputs, shares: Floats) -> Floats:
    """Return the probes as standard scores: opposite pairs along the main inputs and diagonals.

    The diagonals move all inputs at once, so they reveal products and inputs with a zero
    derivative.
    """
    uncertain = np.flatnonzero(inputs.stds > 0)
    weights = shares.max(axis=0)[uncertain]
    chosen = uncertain[np.argsort(-weights, kind="stable")[:_MAX_AXES]]
    axes = _AXIS_STEP * np.eye(len(inputs))[chosen]
    # Any two inputs move together on the first diagonal, and most move apart on another.
    count = min(_MAX_AXES, 1 + (len(uncertain) - 1).bit_length()) if len(uncertain) else 0
    diagonals = np.zeros((count, len(inputs)))
    bits = 2 * np.arange(len(uncertain)) >> np.arange(count)[:, None] & 1
    diagonals[:, uncertain] = 1 - 2 * bits
    return np.vstack([axes, -axes, diagonals, -diagonals])
