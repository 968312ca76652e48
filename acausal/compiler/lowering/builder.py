"""The flat model while it is being built: its growing lists of rows, parameters and events."""

import functools
from array import array
from dataclasses import replace
from typing import Any

import numpy as np

from acausal.compiler.flat.batches import Batch
from acausal.compiler.flat.event_tables import NONE, TABLES, Events
from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.lowering.templates import (
    Column,
    FormulaCollector,
    Store,
    TermCollector,
    extract_skeleton,
)
from acausal.core.arrays import Floats, Indices, indices, joined
from acausal.core.knowns import number_discrete_state
from acausal.ir.model_ir import ModelIR
from acausal.ir.names import Names
from acausal.ir.quantities import Declarations, VariableInfo
from acausal.ir.source import Source
from acausal.tables.piecewise import Piecewise

_AUXILIARY = Declarations("auxiliary", (VariableInfo("", None, "auxiliary"),), ())


class FlatBuilder:
    """Collects what `model` adds to the flat model `base`."""

    def __init__(self, base: FlatModel, model: ModelIR) -> None:
        self.base, self.model, self.names = base, model, model.names
        self.given = array("d", base.parameters.given.numbers.tobytes() + model.values.tobytes())
        self.changes: dict[int, float | Piecewise] = {}
        """These replace entries of `given`, which holds only numbers."""
        self.row_part = array("q", base.row_part.tobytes())
        self.row_source = array("q", base.row_source.tobytes())
        self.sources = {source: index for index, source in enumerate(base.sources)}
        self.terms, self.bindings, self.auxiliaries = (TermCollector() for _ in range(3))
        self.linear_terms: list[Batch] = []
        self.requirements = list(base.requirements)
        self.lookups = list(base.lookups)
        self.events = EventsBuilder(base.events)
        self.auxiliary_paths: list[str] = []
        self.extract_skeleton = functools.lru_cache(maxsize=1_000)(extract_skeleton)
        self.has_table_parameters = any(cls.table_parameters for cls in model.classes)

    @property
    def variable_count(self) -> int:
        return self.names.variable_count + len(self.auxiliary_paths)

    def add_rows(self, parts: Column, source: int) -> Column:
        """Return a new row for each part."""
        first = len(self.row_part)
        self.row_part.frombytes(indices(parts).tobytes())
        self.row_source += array("q", [source]) * (len(self.row_part) - first)
        return first if isinstance(parts, int) else np.arange(first, len(self.row_part))

    def number_source(self, source: Source) -> int:
        return self.sources.setdefault(source, len(self.sources))

    def store(self, values: Floats) -> Indices:
        """Return new parameters, without names, that have these values."""
        self.given.frombytes(values.tobytes())
        return np.arange(len(self.given) - len(values), len(self.given))

    def store_one(self, value: float) -> int:
        self.given.append(value)
        return len(self.given) - 1

    def find_table_parameter(self, part: int, table: int, other_than: int = NONE) -> int | None:
        """Return the parameter that stands for a table in this part, or in its nearest parent."""
        model = self.model
        while self.has_table_parameters and (cls := model.get_class(part)):
            if name := cls.table_parameters.get(table):
                parameter = int(self.names.locate_parameter(part, name))
                if parameter != other_than:
                    return parameter
            part = int(model.topology.parents[part - model.first_part])
        return None

    def build_names(self) -> Names:
        """Return the names, in which each auxiliary variable is a part named by its formula."""
        names, count = self.names, len(self.auxiliary_paths)
        if count == 0:
            return replace(names, parameter_count=len(self.given))
        return replace(
            names,
            paths=names.paths + self.auxiliary_paths,
            declarations=[*names.declarations, _AUXILIARY],
            declarations_of=joined(
                [names.declarations_of, np.full(count, len(names.declarations))]
            ),
            variable_base=joined([names.variable_base, names.variable_count + np.arange(count)]),
            parameter_base=joined([names.parameter_base, np.full(count, len(self.given))]),
            variable_count=self.variable_count,
            parameter_count=len(self.given),
            identities=joined([names.identities, np.full(count, -1)]),
        )


class EventsBuilder:
    """Collects the lines of the tables in `flat.event_tables`."""

    def __init__(self, base: Events) -> None:
        self._base = base
        self._lines: dict[str, list[Any]] = {name: [getattr(base, name)] for name in TABLES}
        self._count = 0
        self._late_sources: list[tuple[Indices, int]] = []
        self.logic = FormulaCollector(base.logic_count)
        self.values = FormulaCollector(base.value_count)
        self.messages = list(base.messages)
        self.outside = dict(base.outside)
        self.position_of = dict(base.position_of)

    def add(self, table: str, *columns: Column) -> None:
        """Add lines to a table. A single number in a column stands for all lines."""
        self._lines[table].append(np.broadcast_arrays(*map(np.atleast_1d, columns)))

    def add_discrete_states(self, parts: Column, source: int) -> Indices:
        """Return the position of a new discrete state for each part."""
        first = self._count
        self._count += np.size(parts)
        self.add("origins", parts, source)
        return self._base.locate_new_states(np.arange(first, self._count))

    def set_source(self, positions: Indices, source: int) -> None:
        """Record the equation that defines these discrete states."""
        self._late_sources.append((positions, source))

    def build(self, store: Store) -> Events:
        base = self._base
        tables = {
            name: table(*map(joined, zip(*self._lines[name], strict=True)))
            for name, table in TABLES.items()
        }
        for positions, source in self._late_sources:
            tables["origins"].source[number_discrete_state(positions)] = source
        return Events(
            **tables,
            logic=base.logic + self.logic.build_batches(store),
            logic_count=self.logic.count,
            values=base.values + self.values.build_batches(store),
            value_count=self.values.count,
            messages=self.messages,
            outside=self.outside,
        )
