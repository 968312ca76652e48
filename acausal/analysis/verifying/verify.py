"""`ac.verify` and its options."""

from __future__ import annotations

from typing import Any

from acausal.analysis.options import check_names, options_of
from acausal.analysis.verifying.estimate import Estimate
from acausal.analysis.verifying.runs import Runs
from acausal.analysis.verifying.verification import Verification
from acausal.core.errors import ModelError
from acausal.frontends.python.component import Component
from acausal.simulation.model import Model, as_model
from acausal.simulation.settings import positive
from acausal.simulation.simulate import simulate

_TIGHTEST_GIVEN = 1e-12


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
    limit = None if tol is None else positive(tol, "tol", "1")
    compiled = as_model(model, options.pop("variants", None))
    return Verification(
        Estimate(Runs(compiled, stop, start, options | {"outputs": outputs})), limit
    )


def _check(stop: object, options: dict[str, Any]) -> None:
    check_names(options, options_of(simulate, verify))
    if isinstance(stop, str) and stop == "steady":
        raise ModelError("ac.verify judges a run over time, so stop='steady' will not do.")
    if "rtol" in options and positive(options["rtol"], "rtol") < _TIGHTEST_GIVEN:
        raise ModelError(
            f"ac.verify needs room for tighter runs, so rtol must be at least {_TIGHTEST_GIVEN:g}."
        )
