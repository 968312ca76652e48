"""The variables and parameters that a class declares, and the values that suit a parameter."""

import functools
import math
from dataclasses import dataclass
from typing import Literal

from acausal.core.errors import ModelError
from acausal.core.units.quantities import check_origin, dimension_of
from acausal.tables.piecewise import Piecewise

Role = Literal["variable", "across", "through", "input", "output", "discrete", "auxiliary"]
"""A discrete variable changes only at events. The compiler adds the auxiliary ones."""


@dataclass(frozen=True)
class VariableInfo:
    """The declaration of one scalar variable."""

    name: str
    unit: str | None
    role: Role
    nominal: float = math.nan
    preferred: bool = False
    """If true, the variable is chosen as a state before others."""
    is_difference: bool = False
    """If true, a value such as 5 degC means 5 K."""


@dataclass(frozen=True)
class ParameterInfo:
    """The declaration of one scalar parameter. It holds a number or a table."""

    name: str
    unit: str | None
    low: float = -math.inf
    high: float = math.inf
    is_input: bool = False
    is_difference: bool = False
    is_directed: bool = False
    """If true, it is an entry of a vector such as a position, which takes no single value."""
    doc: str = ""


@dataclass(frozen=True, eq=False)
class Declarations:
    """The variables and parameters of a class, in the order of their indices.

    An input is both: a variable, and a parameter that gives its value while nothing drives it.
    """

    class_name: str
    variables: tuple[VariableInfo, ...]
    parameters: tuple[ParameterInfo, ...]
    options: tuple[str, ...] = ()
    """The names of the values that chose the structure. Only messages need them."""

    @functools.cached_property
    def variable_offsets(self) -> dict[str, int]:
        return {info.name: offset for offset, info in enumerate(self.variables)}

    @functools.cached_property
    def parameter_offsets(self) -> dict[str, int]:
        return {info.name: offset for offset, info in enumerate(self.parameters)}

    def find(self, name: str) -> VariableInfo | ParameterInfo:
        """Return the declaration with this name. For an input, that of its variable."""
        if name in self.variable_offsets:
            return self.variables[self.variable_offsets[name]]
        return self.parameters[self.parameter_offsets[name]]


def find_range_fault(value: float | Piecewise, info: ParameterInfo) -> str | None:
    """Return why a value does not suit a parameter, or None if it does."""
    if isinstance(value, Piecewise):
        facts = value.facts
        fault = find_range_fault(facts.lowest, info) or find_range_fault(facts.highest, info)
        return find_table_unit_fault(value, info) or (fault and f"in the table, {fault}")
    unit = f" {info.unit}" if info.unit not in (None, "1") else ""
    if math.isnan(value):
        return "the value is NaN"
    if value < info.low:
        return f"{value:g}{unit} is below the minimum of {info.low:g}{unit}"
    if value > info.high:
        return f"{value:g}{unit} is above the maximum of {info.high:g}{unit}"
    return None


def find_table_unit_fault(table: Piecewise, info: ParameterInfo) -> str | None:
    """Return why the unit of a table's values does not suit a parameter, or None."""
    unit = table.facts.units[-1]
    if unit and info.unit and dimension_of(unit) != dimension_of(info.unit):
        return f"the table has values in {unit}, where {info.unit} is needed"
    try:
        if table.facts.origins:
            check_origin(table.facts.origins[-1], info.unit, info.is_difference)
    except ModelError as error:
        return f"in the table, {error}"
    return None
