"""Gives every input the one row that drives it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from acausal.compiler.flat.groups import ORDERS, fixed_terms, linear_terms
from acausal.compiler.flat.model import INPUT
from acausal.compiler.flat.parameters import MINUS_ONE_SLOT, ONE_SLOT
from acausal.core.arrays import indices
from acausal.core.errors import ModelError, listing
from acausal.frontends.python.assembly import Assembly, Scope
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.declarations import Input, Output
from acausal.frontends.python.language.expressions import Expression
from acausal.frontends.python.language.functions import time
from acausal.frontends.python.strays import explain_stray, explain_unheld
from acausal.frontends.python.tables import give_table
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.frontends.python.translation.unit_check import Units
from acausal.ir.names import Names
from acausal.sparse.pattern import components
from acausal.tables.table import Table

OUTSIDE = object()
"""As the source of an input: a program sets it between steps."""


class _End(NamedTuple):
    part: int
    name: str
    is_input: bool
    is_outside: bool
    """Connected by its own part: then an input is the source, and an output the sink."""


class SignalSets:
    """The inputs and outputs that connections join."""

    def __init__(self, hierarchy: Hierarchy, names: Names) -> None:
        self._hierarchy, self._names = hierarchy, names
        self.handles: dict[_End, Expression] = {}

    def all(self) -> list[list[_End]]:
        numbers: dict[_End, int] = {}
        edges = []
        for owner, wiring in self._hierarchy.wirings.items():
            for signals in wiring.signals:
                ends = [numbers.setdefault(self._end(owner, s), len(numbers)) for s in signals]
                edges += [(ends[0], other) for other in ends[1:]]
        sets: dict[int, list[_End]] = {}
        tails, heads = indices(edges).reshape(-1, 2).T
        labels = components(tails, heads, len(numbers)).tolist() if edges else []
        for end, label in zip(numbers, labels, strict=True):
            sets.setdefault(label, []).append(end)
        return list(sets.values())

    def sources_of(self, ends: list[_End]) -> list[_End]:
        """More than one is a fault."""
        sources = [end for end in ends if end.is_input == end.is_outside]
        inputs = [end for end in ends if end.is_input]
        given = [end for end in inputs if self.given(end.part, end.name) is not None]
        return sources or (given or [end for end in ends if not end.is_input] or inputs)[:1]

    def given(self, part: int, name: str) -> Any:
        return self._hierarchy.parts[part - self._hierarchy.first]._settings.get(name)

    def _end(self, owner: int, signal: Expression) -> _End:
        names = self._names
        found = self._hierarchy.locate(*signal._node.value)
        if found is None:
            cause = explain_stray(self._hierarchy, *signal._node.value) or explain_unheld(
                f"{signal!r} of a {type(signal._node.value[0]).__name__}"
            )
            raise ModelError(f"{names.describe_part(owner)} connects {cause}")
        part, name = found
        end = _End(part, name, name in names.layout(part).parameter_offsets, part == owner)
        self.handles[end] = signal
        return end


class Signals:
    def __init__(self, assembly: Assembly, units: Units) -> None:
        self._assembly, self._units = assembly, units
        self.input_row = dict(assembly.base.input_row)
        self.driven = set(assembly.base.driven_inputs)
        self.connected: set[tuple[int, str]] = set()
        """The inputs and outputs that a connection drives."""
        self._sets = SignalSets(assembly.hierarchy, assembly.names)
        self._follow_variable: list[tuple[int, int, int]] = []
        self._follow_parameter: list[tuple[int, int, int]] = []

    def add_all(self) -> None:
        for ends in self._sets.all():
            source = self._source_of(ends)
            for end in ends:
                if end is not source:
                    self._connect(source, end)
        blocks = self._assembly.hierarchy.default_blocks
        for kind in self._assembly.hierarchy.kinds.values():
            inputs = [name for name, value in kind.parameters.items() if isinstance(value, Input)]
            for name in inputs:
                for part in kind.instances:
                    if (part, name) not in self.connected:
                        value = self._sets.given(part, name)
                        default = blocks.get((part, name), kind.parameters[name].default)
                        self.drive(part, name, default if value is None else value)

    def drive(self, part: int, name: str, value: Any) -> None:
        """Let an input follow a number, block, table or expression; with none it lacks a value."""
        assembly, scope = self._assembly, Scope(self._assembly, part)
        variable, parameter = int(scope.own_variable(name)), int(scope.own_parameter(name))
        row = self._row_for(part, variable)
        assembly.events.outside.pop(variable, None)
        scope.lookups.driven = variable
        if isinstance(value, Table):
            give_table(assembly, part, parameter, value)
            own = Expression(scope.parameter_symbol(parameter))
            scope.add_equation(-own(time)._node, INPUT, row)
            assembly.lookups[-1] = replace(assembly.lookups[-1], is_input=True)
            self._follow_parameter.append((row, variable, -1))
            self.driven.add(variable)
            return
        if value is OUTSIDE:
            positions, held = scope.switching.new_held(INPUT)
            assembly.events.outside[variable], value = int(positions[0]), Expression(held)
        elif isinstance(value, Component):
            value = self._output_of(value, part, name)
        if isinstance(value, Expression) and variable not in assembly.events.outside:
            self._units.check_signal(part, name, value)
        if isinstance(value, Expression) and not value._node.is_fixed:
            scope.add_equation(-value._node, INPUT, row)
            self._follow_parameter.append((row, variable, -1))
            self._mark_driven(variable, parameter)
            return
        if isinstance(value, Expression):
            scope.bind(parameter, value._node)
        elif value is not None:
            assembly.given[parameter] = value
        self.driven.discard(variable)
        self._follow_parameter.append((row, variable, parameter))

    def finish(self) -> None:
        """Turn what was gathered into terms."""
        terms = self._assembly.linear_terms
        rows, sinks, sources = indices(self._follow_variable).reshape(-1, 3).T
        terms.append(linear_terms(rows, sinks * ORDERS, np.full(len(rows), ONE_SLOT), rows))
        terms.append(linear_terms(rows, sources * ORDERS, np.full(len(rows), MINUS_ONE_SLOT), rows))
        rows, sinks, values = indices(self._follow_parameter).reshape(-1, 3).T
        signs = np.where(values < 0, ONE_SLOT, MINUS_ONE_SLOT)
        terms.append(linear_terms(rows, sinks * ORDERS, signs, rows))
        terms.append(fixed_terms(rows, values, rows).take(values >= 0))

    def _row_for(self, part: int, variable: int) -> int:
        if variable not in self.input_row:
            self.input_row[variable] = int(self._assembly.new_rows(part, INPUT))
        return self.input_row[variable]

    def _mark_driven(self, variable: int, parameter: int) -> None:
        self.driven.add(variable)
        self._assembly.given[parameter] = 0.0

    def _connect(self, source: _End, sink: _End) -> None:
        if sink.is_input and self._sets.given(sink.part, sink.name) is not None:
            raise ModelError(
                f"{self._path(sink)} is given a value and is also connected to "
                f"{self._path(source)}. Remove one of the two."
            )
        self._units.check_signal(sink.part, sink.name, self._sets.handles[source])
        scope = Scope(self._assembly, sink.part)
        variable = int(scope.own_variable(sink.name))
        if sink.is_input:
            row = self._row_for(sink.part, variable)
            self._mark_driven(variable, int(scope.own_parameter(sink.name)))
        else:
            row = int(self._assembly.new_rows(sink.part, INPUT))
        driver = int(Scope(self._assembly, source.part).own_variable(source.name))
        self._follow_variable.append((row, variable, driver))
        self.connected.add((sink.part, sink.name))

    def _source_of(self, ends: list[_End]) -> _End:
        sources = self._sets.sources_of(ends)
        if len(sources) > 1:
            raise ModelError(
                f"{listing([self._path(end) for end in sources])} are connected, and each of them "
                "is a source of the signal. Keep one, or add them up in an expression."
            )
        return sources[0]

    def _output_of(self, block: Component, part: int, name: str) -> Expression:
        outputs = [key for key, value in block._declared.items() if isinstance(value, Output)]
        if isinstance(vector := getattr(block, "y", None), np.ndarray):
            if vector.size == 1:
                return vector.flat[0]  # type: ignore[no-any-return]
            outputs = [f"y[{k}]" for k in range(vector.size)]
        if "y" not in outputs and len(outputs) != 1:
            raise ModelError(
                f"{self._assembly.names.path(part, name)} is given a {type(block).__name__}, "
                f"which has {'several outputs: name one' if outputs else 'no output'}."
            )
        output: Expression = getattr(block, "y" if "y" in outputs else outputs[0])
        return output

    def _path(self, end: _End) -> str:
        return self._assembly.names.path(end.part, end.name)
