"""Kinds of part. Parts of one kind have the same slots and equations, so one is traced for all."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from acausal.core.errors import ModelError, warn
from acausal.core.units.quantities import si_unit
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.containers import held_items
from acausal.frontends.python.language.declarations import Declaration, Option, Settable, Variable
from acausal.frontends.python.language.expressions import Expression
from acausal.frontends.python.language.ports import Port
from acausal.ir.names import Layout


@dataclass(eq=False)
class Kind:
    cls: type
    declared: Mapping[str, Any]
    """The declarations of its first instance, by name."""
    instances: list[int] = field(default_factory=list)
    size: int = 1
    """How many parts an instance has, itself included. They are numbered consecutively."""
    table_names: Mapping[int, str] = field(default_factory=dict)
    """By `id`, the tables in its attributes and options. Each is declared as a parameter."""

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
    def default_blocks(self) -> dict[str, Component]:
        defaults = {name: declared.default for name, declared in self.parameters.items()}
        return {name: value for name, value in defaults.items() if isinstance(value, Component)}

    @functools.cached_property
    def layout(self) -> Layout:
        for name, declared in (self.variables | self.parameters).items():
            self._check_unit(name, declared)
        return Layout(
            self.cls.__name__,
            tuple(declared._variable_info(name) for name, declared in self.variables.items()),
            tuple(declared._parameter_info(name) for name, declared in self.parameters.items()),
            tuple(name for name, value in self.declared.items() if isinstance(value, Option)),
        )

    def _check_unit(self, name: str, declared: Declaration) -> None:
        where = f"{self.cls.__name__}.{name}"
        try:
            coherent = declared.unit and si_unit(declared.unit)
        except ModelError as error:
            raise ModelError(f"{where}: {error}.") from None
        if coherent != declared.unit:
            warn(
                f"{where} is declared in {declared.unit}, but its plain numbers, equations and "
                f"results are in {coherent}. Declare that, and write '5 {declared.unit}'."
            )


def bound_port(part: Component, name: str) -> Port:
    """By its name in the part's kind. One that was made in `build` stands for itself."""
    if name in part._declared:
        return cast(Port, part._declared[name]).__get__(part)
    held = dict(held_items(attribute := name.partition("[")[0], getattr(part, attribute)))
    port: Port = held[name]
    return port


def fingerprint(value: Any) -> object:
    """Equal for two values only if equations traced with one hold for the other."""
    if value is None or isinstance(value, int | float | str | np.generic):
        return type(value), value
    if type(value) in (list, tuple):
        return type(value), tuple(map(fingerprint, value))
    if type(value) is dict:
        return dict, tuple(map(fingerprint, map(list, value.items())))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.dtype.str, value.shape, value.tobytes()
    return id(value._node if isinstance(value, Expression) else value)


def declaration_fingerprint(declared: Declaration | Port) -> object:
    if isinstance(declared, Port):
        return type(declared), fingerprint(declared._unconnected)
    public = [value for name, value in vars(declared).items() if not name.startswith("_")]
    return type(declared), fingerprint(public)
