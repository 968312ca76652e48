"""What the noise of logged inputs adds to the errors of a fit.

The model filters that noise, and the slow part that is left looks like a change of parameters. So
the fit absorbs it, and the residuals cannot show how large it was. The inputs themselves can: their
white part is measured, and noise of that size is sent through the model.
"""

from __future__ import annotations

import copy
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from acausal.analysis.fitting.calibration import Calibration
from acausal.analysis.fitting.directions import Directions
from acausal.analysis.fitting.experiment import label
from acausal.analysis.fitting.roughness import find_roughness
from acausal.analysis.fitting.search import Outcome
from acausal.analysis.wording import format_amount
from acausal.core.arrays import Floats, floats
from acausal.core.errors import AcausalError, collected_warnings

_FIRST_PROBES, _MAX_PROBES, _SLOPE_PROBES = 6, 40, 3
_NEGLIGIBLE = 0.03  # of the variance that the outputs' noise gives

Changes = dict[tuple[int, Any], Floats]
"""For the number of an experiment and an input of it, what is added to the samples."""


class InputNoise(NamedTuple):
    spread: Floats
    """The mean square error that it causes along the directions that are seen."""
    in_residuals: Floats
    """The part of the weighted residuals that is known to come from it."""
    probes: int
    sizes: list[str]
    """Each noisy input with its standard deviation, in words."""


def propagate_input_noise(
    problem: Calibration, best: Outcome, sigma: Floats, seen: Directions
) -> InputNoise | None:
    """Return the effect of white noise on the sampled inputs, or None if it is negligible."""
    probe, noises, effects = _Probe(problem, best, sigma), {}, []
    for k, trial in enumerate(problem.trials):
        for key, values in trial.experiment.inputs.items():
            if type(values) is np.ndarray and (rough := find_roughness(values)):
                effect = probe.outputs({(k, key): -rough.samples})
                effect -= seen.left @ (seen.left.T @ effect)  # the fit has taken that part
                if share := _share_of_noise(probe.residuals, effect):
                    noises[k, key] = np.full(len(values), rough.sigma * np.sqrt(share))
                    effects.append(effect)
    if not noises:
        return None
    random = np.random.default_rng(zlib.crc32(problem.measured.tobytes()))
    along, moments, biases = [], [], []
    for count in range(1, _MAX_PROBES + 1):
        changes = {key: size * random.normal(size=len(size)) for key, size in noises.items()}
        effect = probe.outputs(changes)
        along.append(seen.left.T @ effect)
        left_over = effect - seen.left @ along[-1]
        moments.append(_moments(left_over))
        if count <= _SLOPE_PROBES:
            # Noise is in the slopes too. Their product with it does not average out: it makes
            # gains too low, as in any regression on a noisy variable.
            biases.append(seen.inverse.T @ (probe.slopes(changes).T @ left_over))
        if count not in (_FIRST_PROBES, _MAX_PROBES):
            continue
        share = _share_in_residuals(probe.residuals, floats(moments))
        bias = share * np.mean(biases, axis=0)
        spread = share * floats(along).T @ floats(along) / count + np.outer(bias, bias)
        if np.trace(spread) < _NEGLIGIBLE * np.mean(probe.residuals**2):
            return None
    known = np.transpose(effects)
    in_residuals = known @ np.linalg.lstsq(known, probe.residuals)[0].clip(0, 1)
    sizes = {
        label(key): format_amount(
            size[0] * np.sqrt(share), problem.trials[k].experiment.units.get(key, ""), 2
        )
        for (k, key), size in noises.items()
    }
    words = [f"{name} ({size})" for name, size in sizes.items()]
    return InputNoise(spread, in_residuals, _MAX_PROBES, words)


def _moments(residuals: Floats) -> tuple[float, float]:
    """Return the sums of the squares and of the products of neighbours."""
    return float(residuals @ residuals), float(residuals[1:] @ residuals[:-1])


def _share_in_residuals(residuals: Floats, of_probes: Floats) -> float:
    """Return 1, unless the residuals are far smaller or whiter than such noise would leave them.

    Then most of the roughness was really applied, and their correlation shows how much was not.
    """
    square, memory = _moments(residuals)
    chance, least = 3 * square / np.sqrt(len(residuals)), of_probes.min(axis=0) / 3
    if square > least[0] and max(memory, 0) + chance > least[1]:
        return 1.0
    typical = of_probes.mean(axis=0)
    return (
        float(min(memory / typical[1], square / typical[0]))
        if memory > chance < typical[1]
        else 0.0
    )


def _share_of_noise(residuals: Floats, effect: Floats) -> float:
    """Return how much of an input's white part the real system has not received.

    `effect` is what taking that part away does to the outputs. If it is noise of the log, this
    explains the residuals; if it was applied, it does not. Where the data cannot tell, it is noise.
    """
    if not (size := float(np.linalg.norm(effect))):
        return 0.0
    share, error = float(residuals @ effect) / size**2, float(residuals.std()) / size
    if share > min(0.3, 1 - 3 * error):
        return 1.0
    return share if share > 4 * error else 0.0


class _Probe:
    """Runs the fitted model with changed inputs. All that it returns is weighted by the noise."""

    def __init__(self, problem: Calibration, best: Outcome, sigma: Floats) -> None:
        self._problem, self._best, self._sigma = problem, best, sigma
        self.residuals = best.residuals / sigma

    def outputs(self, changes: Changes) -> Floats:
        before = self._problem.measured - self._best.residuals
        return floats(self._difference(Calibration.simulated, before, changes) / self._sigma)

    def slopes(self, changes: Changes) -> Floats:
        change = self._difference(Calibration.slopes, self._best.slopes, changes)
        return floats(change / self._sigma[:, None])

    def _difference(
        self, compute: Callable[[Calibration, Floats], Floats], before: Floats, changes: Changes
    ) -> Floats:
        """Return how the outputs change with a perturbation of the inputs.

        Where the model fails on the full change, a small one within range is scaled up.
        """
        with collected_warnings():
            try:
                return compute(self._changed(changes, 1), self._best.values) - before
            except AcausalError:
                return (compute(self._changed(changes, 0.01), self._best.values) - before) * 100

    def _changed(self, changes: Changes, scale: float) -> Calibration:
        problem = copy.copy(self._problem)
        problem.trials = list(problem.trials)
        for (k, key), change in changes.items():
            values = problem.trials[k].experiment.inputs[key]
            moved = values + scale * change
            moved = moved if scale == 1 else moved.clip(values.min(), values.max())
            problem.trials[k] = problem.trials[k].with_samples(key, moved)
        return problem
