"""The flat model while it is being put together: slots, rows, terms and bindings."""

from __future__ import annotations

import functools
import math
from array import array
from dataclasses import replace
from typing import Any

import numpy as np

from acausal.compiler.flat.groups import ORDERS, Group
from acausal.compiler.flat.model import FlatModel, Source
from acausal.core.arrays import Floats, Indices, floats, indices, joined
from acausal.core.errors import ModelError
from acausal.core.units.display import LOWEST_USUAL
from acausal.frontends.python.drawing import Drawer
from acausal.frontends.python.energy import Accounts
from acausal.frontends.python.event_tables import EventTables, Formulas
from acausal.frontends.python.language.declarations import Declaration
from acausal.frontends.python.shapes import Column, ShapeCollector, Skeleton, skeleton_of
from acausal.frontends.python.strays import explain_stray, is_declared_by
from acausal.frontends.python.switching import Switching
from acausal.frontends.python.tables import Lookups, table_column
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.frontends.python.translation.part_classes import Kind
from acausal.frontends.python.variants import Variants
from acausal.ir.names import Layout, Names, VariableInfo
from acausal.symbolic import nodes
from acausal.symbolic.nodes import TABLES, Node
from acausal.symbolic.printing import render
from acausal.tables.table import Table

_LONGEST_SUM = 24  # a longer sum becomes separate terms, so that its length makes no new shape
_HELPER_LAYOUT = Layout("helper", (VariableInfo("", None, "helper"),), ())
_PREFIX = "\0"


def _needs_variable(node: Node, argument: Node) -> bool:
    """That of `der` does, and so does a derivative within a function."""
    if argument.op == "der":
        return node.op not in ("add", "sub", "neg", "mul", "div", "where")
    return node.op == "der" and argument.op != "symbol"


class Assembly:
    """What the parts of `hierarchy` add to the flat model `base`."""

    def __init__(self, base: FlatModel, hierarchy: Hierarchy, title: str) -> None:
        self.base = base
        self.hierarchy = hierarchy
        self.names = hierarchy.names(title, base.variable_count, len(base.parameters.given))
        kinds = hierarchy.kinds.values()
        variables = sum(len(kind.variables) * len(kind.instances) for kind in kinds)
        parameters = sum(len(kind.parameters) * len(kind.instances) for kind in kinds)
        self.variable_count = base.variable_count + variables
        self.given = array("d", base.parameters.given.tobytes())
        self.given += array("d", [math.nan]) * parameters
        self.row_part = array("q", base.row_part.tobytes())
        self.row_source = array("q", base.row_source.tobytes())
        self.sources = {source: index for index, source in enumerate(base.sources)}
        self.terms, self.bindings, self.helpers = (ShapeCollector() for _ in range(3))
        self.linear_terms: list[Group] = []
        self.requirements = list(base.requirements)
        self.lookups = list(base.lookups)
        self.events = EventTables(base.events)
        self.accounts, self.drawer = Accounts(base.energy), Drawer(base.drawings)
        self.helper_paths: list[str] = []
        self.skeleton = functools.lru_cache(maxsize=1_000)(skeleton_of)

    def new_rows(self, parts: Column, source: int) -> Column:
        first = len(self.row_part)
        self.row_part.frombytes(indices(parts).tobytes())
        self.row_source += array("q", [source]) * (len(self.row_part) - first)
        return first if isinstance(parts, int) else np.arange(first, len(self.row_part))

    def source_number(self, source: Source) -> int:
        return self.sources.setdefault(source, len(self.sources))

    def store(self, values: Floats) -> Indices:
        """New nameless parameters with these values."""
        self.given.frombytes(values.tobytes())
        return np.arange(len(self.given) - len(values), len(self.given))

    def store_one(self, value: float) -> int:
        self.given.append(value)
        return len(self.given) - 1

    def names_with_helpers(self) -> Names:
        """Each helper variable is a part of its own, whose path is the formula it stands for."""
        names, count = self.names, len(self.helper_paths)
        if count == 0:
            return names
        return replace(
            names,
            paths=names.paths + self.helper_paths,
            layouts=[*names.layouts, _HELPER_LAYOUT],
            layout_of=joined([names.layout_of, np.full(count, len(names.layouts))]),
            variable_base=joined([names.variable_base, self.variable_count + np.arange(-count, 0)]),
            parameter_base=joined([names.parameter_base, np.full(count, len(self.given))]),
            identities=joined([names.identities, np.full(count, -1)]),
        )


class Scope:
    """Adds expressions that were written for the part `writer`, for it or for all of `parts`."""

    def __init__(self, assembly: Assembly, writer: int, parts: Indices | None = None) -> None:
        self.assembly = assembly
        self.writer = writer
        self.parts: Column = writer
        if parts is not None:
            self.parts = int(parts[0]) if len(parts) == 1 else parts
        self._lowered_nodes: dict[Node, Node] = {}
        self._lengths: dict[Node, int] = {}
        self._helper_of: dict[Node, Node] = {}
        self._trait_symbols: dict[Node, Node] = {}
        self._table_columns: dict[Node, Column] = {}
        self._own_columns: dict[str, Column] = {}
        """For the symbols that this scope has made."""

    @functools.cached_property
    def switching(self) -> Switching:
        return Switching(self)

    @functools.cached_property
    def lookups(self) -> Lookups:
        return Lookups(self)

    @classmethod
    def of_kind(cls, assembly: Assembly, kind: Kind, parts: Indices | None = None) -> Scope:
        return cls(assembly, kind.instances[0], indices(kind.instances) if parts is None else parts)

    def own_variable(self, name: str) -> Column:
        return self._column(self.writer, name, nodes.VARIABLES)

    def own_parameter(self, name: str) -> Column:
        return self._column(self.writer, name, nodes.PARAMETERS)

    def add_equation(self, residual: Node, source: int, rows: Column | None = None) -> Column:
        """Add `residual == 0`, in new rows unless they are given."""
        rows = self.assembly.new_rows(self.parts, source) if rows is None else rows
        self._add_terms(self._lowered(self.frozen(residual, source), source), rows)
        return rows

    def frozen(self, written: Node, source: int) -> Node:
        """With its conditions held between events, and its lookups on record."""
        frozen = self.switching.frozen(written, source)
        if written.reads & TABLES:
            self.lookups.note(written, source)
        return frozen

    def define(self, variables: Column, held: Node, source: int) -> None:
        """Add `variable == held`."""
        label = f"{len(self._own_columns)} #"
        self._own_columns[label] = variables
        residual = nodes.symbol(self, label, nodes.VARIABLES) - held
        self._add_terms(residual, self.assembly.new_rows(self.parts, source))

    def bind(self, targets: Column, value: Node) -> None:
        """Let parameters follow an expression of other parameters."""
        self._collect(self.assembly.bindings, self.assembly.skeleton(value), targets)
        if value.reads & TABLES:
            self.lookups.note(value, -1)

    def parameter_for(self, value: float | Node) -> Column:
        """A nameless parameter with this value."""
        if isinstance(value, float):
            return self.assembly.store_one(value)
        targets: Column = (
            self.assembly.store_one(math.nan)
            if isinstance(self.parts, int)
            else self.assembly.store(np.full(len(self.parts), math.nan))
        )
        self.bind(targets, value)
        return targets

    def table_parameter(self, table: Node) -> Column:
        return self.column_of(self._without_traits(table))

    def symbol_for(self, value: Node) -> Node:
        """A nameless parameter with the value of a fixed expression."""
        return self.parameter_symbol(self.parameter_for(value))

    def parameter_symbol(self, column: Column) -> Node:
        label = f"{len(self._own_columns)} #"
        self._own_columns[label] = column
        return nodes.symbol(self, label, nodes.PARAMETERS)

    def variable_for(self, value: Node, source: int) -> Column:
        """A helper variable with this value."""
        lowered = self._lowered(self.frozen(value, source), source)
        return self.column_of(self._helper(lowered, source))

    def helper_for(self, frozen: Node, source: int) -> Node:
        """A variable or a derivative with this value: itself, or else a helper."""
        lowered = self._lowered(frozen, source)
        return lowered if lowered.op in ("symbol", "der") else self._helper(lowered, source)

    def slot_for(self, frozen: Node, source: int) -> Column:
        return self._slot(self.helper_for(frozen, source))

    def logic_for(self, held: Node) -> Column:
        """A row of the events' `logic` with this value."""
        return self.formula(self.assembly.events.logic, held)

    def value_for(self, frozen: Node, source: int) -> Column:
        """A row of the events' `values` with this value."""
        return self.formula(self.assembly.events.values, self._lowered(frozen, source))

    def collect(self, collector: ShapeCollector, value: Node) -> None:
        """As it is written, with each part as its row."""
        self._collect(collector, self.assembly.skeleton(value), self.parts)

    def numbers(self, values: Indices) -> Node:
        """A nameless parameter with a value for each part, or one for all."""
        stored = self.assembly.store(floats(values))
        return self.parameter_symbol(int(stored[0]) if len(stored) == 1 else stored)

    def column_of(self, symbol: Node) -> Column:
        if isinstance(symbol.value[0], Scope):
            return self._own_columns[symbol.value[1]]
        if isinstance(symbol.value[0], Table):
            # One parameter for all uses, by which the checks of a run find its derivatives.
            if symbol not in self._table_columns:
                self._table_columns[symbol] = table_column(
                    self.assembly, self.parts, symbol.value[0]
                )
            return self._table_columns[symbol]
        return self._column(*self.locate(*symbol.value), symbol.reads)

    def declared_unit(self, symbol: Node) -> str | None:
        holder = symbol.value[0]
        if isinstance(holder, Table | Scope):
            return holder.units[-1] if isinstance(holder, Table) else None
        return self.assembly.names.unit(*self.locate(*symbol.value))

    def is_difference(self, node: Node) -> bool:
        """Return whether it is declared as a difference, or subtracts a temperature."""
        if node.op in ("abs", "neg"):
            return self.is_difference(node.args[0])
        if node.op == "sub":
            return node.args[0].op == "symbol" and self.is_temperature(node.args[1])
        if node.op != "symbol" or isinstance(node.value[0], Table | Scope):
            return False
        return self.assembly.names.is_difference(*self.locate(*node.value))

    def is_temperature(self, node: Node) -> bool:
        """Return whether it is a symbol in K whose value or start is too high for a difference."""
        if node.op != "symbol" or isinstance(node.value[0], Table | Scope):
            return False
        if self.declared_unit(node) != "K" or self.is_difference(node):
            return False
        given = self.assembly.hierarchy.find_given(*self.locate(*node.value))
        return isinstance(given, float) and given > LOWEST_USUAL

    def counterparts(self, part: int) -> Column:
        """What a part that the writer names is for each of the parts."""
        return self.parts + (part - self.writer) if self._is_inside(part) else part

    def formula(self, formulas: Formulas, value: Node) -> Column:
        """New rows of these formulas, with this value."""
        rows = formulas.new_rows(self.parts)
        self._collect(formulas.terms, self.assembly.skeleton(self._without_traits(value)), rows)
        return rows

    def _without_traits(self, root: Node) -> Node:
        """Kernels cannot work out what follows from a table, so each becomes a parameter."""
        found = [n for n in nodes.walk(root) if n.op == "trait"] if root.reads & TABLES else []
        for node in [node for node in found if node not in self._trait_symbols]:
            self._trait_symbols[node] = self.parameter_symbol(self.parameter_for(node))
        return nodes.substitute(root, self._trait_symbols) if found else root

    def _slot(self, leaf: Node) -> Column:
        is_rate = leaf.op == "der"
        return self.column_of(leaf.args[0] if is_rate else leaf) * ORDERS + is_rate

    def _add_terms(self, residual: Node, rows: Column) -> None:
        residual = self._without_traits(residual)
        terms = list(nodes.summands(residual))
        for term in terms if len(terms) > _LONGEST_SUM else [residual]:
            self._collect(self.assembly.terms, self.assembly.skeleton(term), rows)

    def _collect(self, collector: ShapeCollector, skeleton: Skeleton, rows: Column) -> None:
        slots = list(map(self._slot, skeleton.variables))
        collector.add(skeleton, rows, slots, list(map(self.column_of, skeleton.parameters)))

    def _lowered(self, residual: Node, source: int) -> Node:
        """Give a helper variable to each argument that needs one, as a long sum in a formula does.

        So does a long sum from an earlier equation, or a vector would repeat it in every row.
        """
        known, length = self._lowered_nodes, self._lengths
        fresh: dict[Node, Node] = {}
        for node in nodes.walk(residual, stop=known.__contains__):
            if node in known:
                continue
            args = [fresh.get(arg) or known[arg] for arg in node.args]
            is_sum = node.op in ("add", "sub", "neg")
            for index, arg in enumerate(args):
                is_long = length.get(arg, 1) > _LONGEST_SUM and arg.reads & nodes.VARIABLES
                is_repeated = node.args[index] in known
                if (is_long and (is_repeated or not is_sum)) or _needs_variable(node, arg):
                    args[index] = self._helper(arg, source)
            fresh[node] = nodes.with_args(node, tuple(args))
            if is_sum:
                length[fresh[node]] = sum(length.get(arg, 1) for arg in args)
        known |= fresh
        return known[residual]

    def named_helper(self, formula: Node, source: int, name: str, title: str) -> Node:
        """A variable with this value, which messages call by a title and a name in the part."""
        return self._helper(self._lowered(formula, source), source, f"{title} {_PREFIX}{name}")

    def _helper(self, formula: Node, source: int, text: str = "") -> Node:
        if formula not in self._helper_of:
            assembly = self.assembly
            text = text or render(self.switching.shown.get(formula, formula), self._symbol_path)
            text = text if formula.op == "der" else f"({text})"
            label = f"{len(self._own_columns)} {text}"
            self._own_columns[label] = variables = self._new_helper_variables(text)
            self._helper_of[formula] = helper = nodes.symbol(self, label, nodes.VARIABLES)
            self._add_terms(helper - formula, assembly.new_rows(self.parts, source))
            if sum(1 for _ in nodes.summands(formula)) <= _LONGEST_SUM:
                self._collect(assembly.helpers, assembly.skeleton(formula), variables)
        return self._helper_of[formula]

    def _new_helper_variables(self, text: str) -> Column:
        assembly, first = self.assembly, self.assembly.variable_count
        for part in np.atleast_1d(self.parts):
            prefix = assembly.names.paths[part]
            assembly.helper_paths.append(text.replace(_PREFIX, prefix + "." * bool(prefix)))
            assembly.variable_count += 1
        return first if isinstance(self.parts, int) else np.arange(first, assembly.variable_count)

    def _symbol_path(self, symbol: Node) -> str:
        if symbol.value[0] is self:
            return str(symbol.value[1].partition(" ")[2])
        if isinstance(symbol.value[0], Table):
            return symbol.value[0]._name
        names = self.assembly.names
        part, name = self.locate(*symbol.value)
        path, own = names.path(part, name), names.paths[self.writer]
        return _PREFIX + path[len(own) :].lstrip(".") if self._is_inside(part) else path

    def _column(self, part: int, name: str, reads: int) -> Column:
        names = self.assembly.names
        layout = names.layout(part)
        if reads == nodes.VARIABLES and name not in layout.variable_offsets:
            raise ModelError(
                f"{names.path(part, name)} is a parameter in its active level and a variable in "
                "another, so an equation cannot use it. Make it an ac.Input in both."
            )
        if reads == nodes.VARIABLES:
            base, offset = names.variable_base, layout.variable_offsets[name]
        else:
            base, offset = names.parameter_base, layout.parameter_offsets[name]
        chosen = self.counterparts(part)
        column = indices(base[chosen] + offset)
        return int(column) if isinstance(chosen, int) else column

    def _is_inside(self, part: int) -> bool:
        hierarchy = self.assembly.hierarchy
        if self.writer < hierarchy.first:
            return part == self.writer
        return 0 <= part - self.writer < hierarchy.kind_of[self.writer - hierarchy.first].size

    def locate(self, holder: Any, name: str) -> tuple[int, str]:
        names = self.assembly.names
        if isinstance(holder, Declaration) and holder._name:  # used in the body of its class
            found = (self.writer, holder._name) if self._is_own(holder) else None
        else:
            found = self.assembly.hierarchy.locate(holder, name)
        if isinstance(holder, Variants) or found is None:
            self._check_level(holder, name, found)
        if found is None and (cause := explain_stray(self.assembly.hierarchy, holder, name)):
            raise ModelError(f"{names.describe_part(self.writer)} uses {cause}")
        if found is None:
            raise ModelError(
                f"{names.describe_part(self.writer)} uses {name or 'a quantity'} of a "
                f"{type(holder).__name__} that is not in the model. Assign that to an attribute "
                "of the system or of a part."
            )
        return found

    def _is_own(self, declared: Declaration) -> bool:
        """A variable of another class must not pass for the writer's own of the same name."""
        hierarchy = self.assembly.hierarchy
        if not self.assembly.names.member(self.writer, declared._name):
            return False
        if declared._reads != nodes.VARIABLES or self.writer < hierarchy.first:
            return True
        return is_declared_by(type(hierarchy.parts[self.writer - hierarchy.first]), declared)

    def _check_level(self, holder: Any, name: str, found: tuple[int, str] | None) -> None:
        names = self.assembly.names
        try:
            if found is not None:
                names.find(names.path(*found))
            elif level := names.levels.inactive.get(holder._identity):
                raise names.levels.inactive_error(name, *level)
        except ModelError as error:
            raise ModelError(
                f"{names.describe_part(self.writer)} uses what the active level lacks: {error} Or "
                "give each level that variable."
            ) from None
