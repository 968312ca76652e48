"""A model with the values and conditions of one run or study."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from acausal.core.arrays import Floats
from acausal.results.events import Violation
from acausal.simulation import settings as options
from acausal.simulation.conditions import trimmed_values, with_conditions
from acausal.simulation.model import Model
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.validity import check_parameters
from acausal.tables.piecewise import tables_in

Value = TypeVar("Value")


class Prepared(NamedTuple):
    model: Model
    values: Floats
    settings: Settings
    violations: list[Violation]

    def with_settings(self, **changes: Any) -> Prepared:
        return self._replace(settings=self.settings.but(**changes))

    def with_program(self, use: Callable[[Program, Floats], Value]) -> Value:
        return self.model._with_program(self.values, self.settings, use)


def prepare(
    model: Model, settings: Settings, parameters: Any, inputs: Any, initial: Any, guess: Any
) -> Prepared:
    """The arguments are those of `simulate`, and `settings.overrides` lie beneath them."""
    model, values, settings = with_overrides(model, settings, parameters, inputs, initial)
    violations = check_parameters(model._flat, values, settings.start)
    initial = options.with_named_initials(initial, parameters)
    settings = with_conditions(model, values, settings, initial, guess)
    return Prepared(model, values, settings, violations)


def with_overrides(
    model: Model, settings: Settings, parameters: Any, inputs: Any, initial: Any = None
) -> tuple[Model, Floats, Settings]:
    beneath: Mapping[int, float] = settings.overrides
    if trimmed := trimmed_values(model._flat, initial):
        beneath = {**options.overridden(model._flat, trimmed, None).values, **beneath}
    flat, overrides, rewired = options.overridden(model._flat, parameters, inputs)
    if beneath:
        replaced = {flat.names.find(flat.names.variable_path(each)).parameter for each in rewired}
        overrides = {k: value for k, value in beneath.items() if k not in replaced} | overrides
    model = model if flat is model._flat else Model(flat)
    values = flat.values(overrides) if overrides else model._parameters
    return (
        model,
        values,
        settings.but(tables=tables_in(values), overrides=overrides, rewired=rewired),
    )


def with_values(model: Model, parameters: Any, inputs: Any) -> tuple[Model, Floats]:
    """The model with these inputs, and all its parameters."""
    return with_overrides(model, Settings(0.0, 0.0, None), parameters, inputs)[:2]
