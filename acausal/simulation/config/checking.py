"""`acausal check`: all that a run would do before its first step."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from acausal.core.arrays import Floats
from acausal.simulation.config.request import check_outputs
from acausal.simulation.model import Model
from acausal.simulation.preparation import prepare
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings, number, output_times, with_method
from acausal.simulation.start import find_start
from acausal.simulation.summary import summarise
from acausal.simulation.tolerances import set_tolerances


def summary_for(model: Model, given: Mapping[str, Any], checks_times: bool) -> str:
    """Like `model.summary()`, with these arguments of `simulate`."""
    start = given.get("start", 0.0)
    if checks_times:
        output_times(given.get("times", 2), start, number(given["stop"], "stop", "s"))
    method = "bdf", given.get("rtol", 1e-6), given.get("atol"), None
    conditions = (given[name] for name in ("parameters", "inputs", "initial", "guess"))
    run = prepare(model, with_method(Settings(start, start, None), *method), *conditions)
    check_outputs(run.model, given.get("outputs", []))

    def summary(program: Program, p: Floats) -> str:
        program.compile()
        problem = program.problem(p, start)
        set_tolerances(program, problem, run.settings)
        return summarise(program, problem, find_start(program, problem, p, run.settings))

    return run.with_program(summary)
