"""`acausal check`: all that a run would do before its first step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from acausal.arrays import Floats
from acausal.config.request import check_outputs
from acausal.simulation.conditions import with_conditions
from acausal.simulation.model import Model
from acausal.simulation.preparation import with_values
from acausal.simulation.program import Program
from acausal.simulation.settings import (
    Settings,
    number,
    output_times,
    with_method,
    with_named_initials,
)
from acausal.simulation.start import find_start
from acausal.simulation.summary import summarise
from acausal.simulation.tolerances import assumed_sizes, set_tolerances
from acausal.simulation.validity import check_parameters
from acausal.symbolic.piecewise import tables_in


def summary_for(model: Model, given: Mapping[str, Any], checks_times: bool) -> str:
    """Like `model.summary()`, with these arguments of `simulate`."""
    model, values = with_values(model, given["parameters"], given["inputs"])
    check_outputs(model, given.get("outputs", []))
    start = given.get("start", 0.0)
    if checks_times:
        output_times(given.get("times", 2), start, number(given["stop"], "stop", "s"))
    settings = Settings(start, start, None, tables=tables_in(values))
    settings = with_method(settings, "bdf", given.get("rtol", 1e-6), given.get("atol"), None)
    check_parameters(model._flat, values, start)
    initial = with_named_initials(given["initial"], given["parameters"])
    settings = with_conditions(model, values, settings, initial, given["guess"])

    def summary(program: Program, p: Floats) -> str:
        program.compile()
        problem = program.problem(p, start)
        set_tolerances(problem, settings, assumed_sizes(program))
        return summarise(program, problem, find_start(program, problem, p, settings))

    return model._with_program(values, settings, summary)
