"""`ac.compare` and its arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from acausal.analysis.comparing.comparison import Comparison
from acausal.analysis.comparing.plan import Plan
from acausal.analysis.comparing.trials import Trials
from acausal.analysis.options import check_names, options_of
from acausal.core.errors import ModelError
from acausal.frontends.python.component import Component
from acausal.frontends.python.lookup import path_of
from acausal.simulation.model import Model, as_model
from acausal.simulation.simulate import simulate


def compare(
    model: Component | Model,
    stop: object,
    *,
    start: object = 0.0,
    outputs: Any,
    reference: Mapping[Any, str] | None = None,
    candidates: Sequence[Mapping[Any, str]] | None = None,
    variants: Mapping[Any, str] | None = None,
    **options: Any,
) -> Comparison:
    """Run a model at each fidelity level, and measure errors and costs.

    Args:
        outputs: The variables that matter. A pattern stands for the matches that all runs have.
        reference: The levels that count as the truth. All combinations of the levels of these parts
            are run. By default it is the last level of every `Variants`.
        candidates: The choices to run instead, each a dict as for `variants=`.
        variants: The levels of the parts that are not compared.
        options: Those of `simulate`.
    """
    check_names(options, options_of(simulate, compare))
    if isinstance(options.get("times"), str):
        raise ModelError("ac.compare needs common output times, so times='steps' will not do.")
    plan = Plan(model, variants, reference)
    truth, *others = plan.runs(candidates)
    base = as_model(model, truth)
    trials = Trials(model, (stop, start), {"outputs": _names(base, outputs), **options})
    runs = trials.judged([trials.reference(truth, base), *map(trials.candidate, others)])
    trials.pass_warnings_on()
    return Comparison(runs)


def _names(model: Model, outputs: Any) -> list[str]:
    given = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
    if not given:
        raise ModelError("outputs= of ac.compare must name at least one variable.")
    entries = [entry for name in given for entry in getattr(name, "flat", [name])]
    return [path_of(model._flat.names, entry) for entry in entries]
