"""Sorts parts into classes. Parts with equal declarations and options share their equations."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from acausal.core.errors import prefix_errors, warn
from acausal.core.units.quantities import si_unit
from acausal.frontends.python.language.component_base import ComponentBase
from acausal.frontends.python.language.declarations import (
    Declaration,
    Input,
    Settable,
    Variable,
    list_items,
)
from acausal.frontends.python.language.expressions import Expression
from acausal.frontends.python.language.ports import Port
from acausal.ir.quantities import Declarations
from acausal.tables.table import Table


@dataclass(eq=False)
class PartClass:
    """A Python class with one set of options and attributes."""

    prototype: ComponentBase
    """The first instance, whose equations stand for those of all."""
    declared: Mapping[str, Any]
    size: int
    """The number of parts in an instance, itself included. They are numbered consecutively."""
    tables: Mapping[str, Table]
    """The tables in its attributes and options. Each is declared as a parameter of that name."""
    instances: list[int] = field(default_factory=list)

    @property
    def name(self) -> str:
        return type(self.prototype).__name__

    @functools.cached_property
    def ports(self) -> dict[str, Port]:
        return {name: port for name, port in self.declared.items() if isinstance(port, Port)}

    @functools.cached_property
    def port_offsets(self) -> dict[str, int]:
        return {name: offset for offset, name in enumerate(self.ports)}

    @functools.cached_property
    def variables(self) -> dict[str, Variable]:
        variables: dict[str, Variable] = {}
        for name, declared in self.declared.items():
            if isinstance(declared, Port):
                variables |= {f"{name}.{key}": member for key, member in declared._members.items()}
            elif isinstance(declared, Variable):
                variables[name] = declared
        return variables

    @functools.cached_property
    def parameters(self) -> dict[str, Settable]:
        return {name: value for name, value in self.declared.items() if isinstance(value, Settable)}

    @functools.cached_property
    def inputs(self) -> dict[str, Input]:
        return {name: value for name, value in self.declared.items() if isinstance(value, Input)}

    @functools.cached_property
    def default_blocks(self) -> dict[str, ComponentBase]:
        defaults = {name: declared.default for name, declared in self.inputs.items()}
        return {name: value for name, value in defaults.items() if isinstance(value, ComponentBase)}

    @functools.cached_property
    def declarations(self) -> Declarations:
        for name, declared in (self.variables | self.parameters).items():
            _check_unit(f"{self.name}.{name}", declared)
        return Declarations(
            self.name,
            tuple(declared._describe_variable(name) for name, declared in self.variables.items()),
            tuple(declared._describe_parameter(name) for name, declared in self.parameters.items()),
            self.prototype._options,
        )

    def bind_port(self, name: str) -> Port:
        """Return a port as the equations of the prototype see it."""
        attribute = name.partition("[")[0]
        return cast(Port, dict(list_items(attribute, getattr(self.prototype, attribute)))[name])


def _check_unit(path: str, declared: Declaration) -> None:
    with prefix_errors(f"{path}: "):
        coherent = declared.unit and si_unit(declared.unit)
    if coherent != declared.unit:
        warn(
            f"{path} is declared in {declared.unit}, but its plain numbers, equations and "
            f"results are in {coherent}. Declare that, and write '5 {declared.unit}'."
        )


def fingerprint(value: Any) -> object:
    """Return a key that is equal for two values only if they lead to the same equations."""
    if value is None or isinstance(value, int | float | str | np.generic):
        return type(value), value
    if type(value) in (list, tuple):
        return type(value), tuple(map(fingerprint, value))
    if type(value) is dict:
        return dict, tuple(map(fingerprint, map(list, value.items())))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.dtype.str, value.shape, value.tobytes()
    return id(value._node if isinstance(value, Expression) else value)


def fingerprint_declaration(declared: Declaration | Port) -> object:
    if isinstance(declared, Port):
        return type(declared), fingerprint(declared._unconnected)
    public = [value for name, value in vars(declared).items() if not name.startswith("_")]
    return type(declared), fingerprint(public)
