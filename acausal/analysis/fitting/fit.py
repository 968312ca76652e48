"""`ac.fit`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from acausal.analysis.arguments import check_whole_number
from acausal.analysis.fitting.calibration import Calibration
from acausal.analysis.fitting.experiment import Experiment, measured_experiments
from acausal.analysis.fitting.fit_report import Fit
from acausal.analysis.fitting.noise import Loss, Noise
from acausal.analysis.fitting.search import Outcome, Search, other_starts
from acausal.analysis.fitting.trial import Options, trials_of
from acausal.analysis.fitting.unknowns import as_parameters
from acausal.core.errors import AcausalError, Interrupted, ModelError, noted_warnings, warn
from acausal.frontends.python.component import Component
from acausal.simulation.model import Model, as_model
from acausal.simulation.progress import Progress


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

    Args:
        estimate: For each name a guess or (guess, low, high). With None as the guess, or in a
            list of names, it is the model's own value.
        loss: "linear" for least squares; "soft_l1", "huber" or "cauchy" against outliers.
        starts: How many searches to make. The first sets out from the guess.
        seed: For the other starts.
        max_iterations: Of each search. A fit that has not converged warns, and says so.

    The other arguments are those of `simulate`. An experiment's own conditions override them.

    Raises:
        Interrupted: Ctrl-C was pressed. Its `result` has the best values so far.
    """
    counts, weighing = (
        (
            check_whole_number(starts, "starts", 1),
            check_whole_number(max_iterations, "max_iterations", 1),
        ),
        Loss(loss),
    )
    options = Options(
        parameters, inputs, initial, guess, solver, rtol, atol, max_step, linear_solver
    )
    with noted_warnings([]) as noted:
        trials = trials_of(as_model(model, variants), measured_experiments(experiments), options)
        problem = Calibration(trials, estimate)
        if not problem.unknowns:
            raise ModelError("estimate= names nothing. Give it a guess for each unknown parameter.")
        problem.check_enough_samples()
        noise = Noise(problem, weighing)
        found = Fit(problem, noise, searched(problem, noise, *counts, seed, progress), options)
        for message in found._warnings():
            warn(message)
    found._noted = noted
    return found


def searched(
    problem: Calibration, noise: Noise, starts: int, most: int, seed: Any, progress: bool | None
) -> list[Outcome]:
    """The best first. A start from which the model cannot run is passed over."""
    bar, outcomes, errors = Progress("fit", 0, starts * most, progress), [], []
    try:
        firsts = [problem.guesses]
        for k, first in enumerate(firsts):

            def tell(iteration: int, k: int = k) -> None:
                bar.show(k * most + iteration, f"start {k + 1}, iteration {iteration}")

            search = Search(problem, noise, most, tell)
            try:
                outcomes.append(search.outcome(first))
            except AcausalError as error:
                errors.append(error)
            if k == 0 and starts > 1:  # the first search has shown how large a guess of 0 is
                firsts += list(other_starts(problem, starts - 1, seed, search.sizes))
    except KeyboardInterrupt:
        best = min(outcomes, key=lambda each: noise.deviance(each.residuals), default=search)
        shared = [j for j, unknown in enumerate(problem.unknowns) if unknown.owner is None]
        so_far = as_parameters([problem.unknowns[j] for j in shared], best.values[shared])
        raise Interrupted("The fit was stopped; `.result` has the values so far.", so_far) from None
    finally:
        bar.close()
    if not outcomes:
        errors[0].args = (f"The fit cannot set out from its guesses. {errors[0]}",)
        raise errors[0]
    return sorted(outcomes, key=lambda each: noise.deviance(each.residuals) + bool(each.fault))
