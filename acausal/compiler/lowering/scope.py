"""Turns an expression of a class into terms, for many of its instances at once.

A reference becomes a column with one index for each instance. Where the later passes need a plain
variable, as in `der(x * y)`, the scope adds an auxiliary variable with its own equation.
"""

from dataclasses import dataclass

import numpy as np

from acausal.compiler.lowering.builder import FlatBuilder
from acausal.compiler.lowering.templates import QUANTITIES, Column, FormulaCollector, TermCollector
from acausal.core.arrays import Indices, floats, indices
from acausal.ir.names import ORDERS
from acausal.ir.references import Quantity
from acausal.symbolic import nodes
from acausal.symbolic.nodes import TABLES, Node
from acausal.symbolic.printing import render

INSTANCE = "\N{OBJECT REPLACEMENT CHARACTER}"
"""In the name of an auxiliary variable, this is replaced by the path of each instance and a dot.
It is one character, so that shortening a long name cannot cut it."""

_MAX_SUM = 24  # a longer sum becomes separate terms, so that its length makes no new template


@dataclass(frozen=True, eq=False)
class _Local:
    """A variable or parameter that the scope has added."""

    column: Column
    text: str = "#"


class Scope:
    """Adds expressions for one part, or for several instances of one class."""

    def __init__(self, builder: FlatBuilder, parts: Column) -> None:
        self.builder = builder
        self.first = parts if isinstance(parts, int) else int(parts[0])
        self.parts = self.first if np.size(parts) == 1 else parts
        self.shown: dict[Node, Node] = {}
        """For a formula that the lowering has changed, the one by which messages name it."""
        self._simplified: dict[Node, Node] = {}
        self._term_counts: dict[Node, int] = {}
        self._auxiliaries: dict[Node, Node] = {}
        self._traits: dict[Node, Node] = {}
        self._tables: dict[int, Column] = {}

    def find_column(self, leaf: Node) -> Column:
        """Return the index of the variable or parameter that a leaf stands for."""
        if leaf.op == "reference":
            names, parts = self.builder.names, leaf.value.find_part(self.parts)
            locate = names.locate_parameter if leaf.value.is_parameter else names.locate_variable
            column = locate(parts, leaf.value.name)
            return int(column) if isinstance(parts, int) else indices(column)
        if leaf.op == "local":
            local: _Local = leaf.value
            return local.column
        # All uses of a table share one parameter, by which a run checks their derivatives.
        if leaf.value not in self._tables:
            self._tables[leaf.value] = self._store_table(leaf.value)
        return self._tables[leaf.value]

    def find_table(self, table: Node) -> Column:
        """Return the parameter that holds a table, or the integral of one."""
        return self.find_column(self._replace_traits(table))

    def look_up(self, node: Node) -> Quantity | None:
        """Return the declaration and the given value of a reference, for the first part.

        The declaration is that of the class, which has none of the units that were only inferred.
        """
        if node.op != "reference":
            return None
        builder, name = self.builder, node.value.name
        part = node.value.find_part(self.first)
        cls = builder.model.get_class(part)
        own = cls.declarations if cls else builder.names.get_declarations(part)
        if name not in own.parameter_offsets:
            return own.find(name), cls.starts.get(name) if cls else None
        return own.find(name), builder.given[builder.names.locate_parameter(part, name)]

    def refer_to_parameters(self, column: Column) -> Node:
        return nodes.leaf("local", _Local(column), nodes.PARAMETERS)

    def read_discrete(self, positions: Indices) -> Node:
        """Return the expression that reads the discrete state of each part, or one for all."""
        stored = self.builder.store(floats(positions))
        column = int(stored[0]) if len(stored) == 1 else stored
        return nodes.read_discrete(self.refer_to_parameters(column))

    def add_parameter(self, value: float | Node) -> Column:
        """Return new parameters that equal a number or a formula of other parameters."""
        if isinstance(value, float):
            return self.builder.store_one(value)
        stored = self.builder.store(np.full(np.size(self.parts), np.nan))
        targets = int(stored[0]) if isinstance(self.parts, int) else stored
        self.collect(self.builder.bindings, value, targets)
        return targets

    def add_discrete_state(self, source: int) -> tuple[Indices, Node]:
        """Return the positions of a new discrete state, and the expression that reads it."""
        positions = self.builder.events.add_discrete_states(self.parts, source)
        return positions, self.read_discrete(positions)

    def add_auxiliary(self, formula: Node, source: int, text: str = "") -> Node:
        """Return an auxiliary variable that equals a formula. `text` names it in messages."""
        return self._define_auxiliary(self.simplify(formula, source), source, text)

    def make_variable(self, formula: Node, source: int) -> Node:
        """Return the formula if it is a variable or a derivative, or else an auxiliary for it."""
        formula = self.simplify(formula, source)
        is_plain = formula.op in (*QUANTITIES, "der")
        return formula if is_plain else self._define_auxiliary(formula, source)

    def make_slot(self, formula: Node, source: int) -> Column:
        """Return the slot of the variable that `make_variable` gives."""
        return self._find_slot(self.make_variable(formula, source))

    def add_logic(self, formula: Node) -> Column:
        """Return new rows for a formula of discrete states and parameters."""
        return self.add_formula(self.builder.events.logic, formula)

    def add_formula(self, formulas: FormulaCollector, formula: Node) -> Column:
        rows = formulas.add_rows(self.parts)
        self.collect(formulas, self._replace_traits(formula), rows)
        return rows

    def collect(self, collector: TermCollector, term: Node, rows: Column) -> None:
        """Give a term to a collector as it is, with the columns of its leaves."""
        skeleton = self.builder.extract_skeleton(term)
        slots = list(map(self._find_slot, skeleton.variables))
        collector.add(skeleton, rows, slots, list(map(self.find_column, skeleton.parameters)))

    def _find_slot(self, leaf: Node) -> Column:
        if leaf.op == "der":
            return self.find_column(leaf.args[0]) * ORDERS + 1
        return self.find_column(leaf) * ORDERS

    def _store_table(self, table: int) -> Column:
        builder = self.builder
        nameless = builder.store_one(0.0)
        builder.changes[nameless] = builder.model.tables[table]
        if not builder.has_table_parameters:
            return nameless
        parts = np.atleast_1d(self.parts).tolist()
        found = [builder.find_table_parameter(part, table) or nameless for part in parts]
        return found[0] if isinstance(self.parts, int) else indices(found)

    def _replace_traits(self, root: Node) -> Node:
        """Make a parameter of each number that follows from a table, such as a breakpoint.

        A kernel cannot compute these.
        """
        traits = [n for n in nodes.walk(root) if n.op == "trait"] if root.reads & TABLES else []
        for node in traits:
            if node not in self._traits:
                self._traits[node] = self.refer_to_parameters(self.add_parameter(node))
        return nodes.substitute(root, self._traits) if traits else root

    def add_terms(self, residual: Node, rows: Column) -> None:
        """Add an expression to these rows. It must already be frozen and simplified."""
        residual = self._replace_traits(residual)
        terms = list(nodes.summands(residual))
        for term in terms if len(terms) > _MAX_SUM else [residual]:
            self.collect(self.builder.terms, term, rows)

    def simplify(self, root: Node, source: int) -> Node:
        """Put an auxiliary variable in the place of each argument that needs one.

        A long sum needs one inside another operation. It also needs one if an earlier equation had
        it, or each row of a vector equation would repeat it.
        """
        known, counts = self._simplified, self._term_counts
        fresh: dict[Node, Node] = {}
        for node in nodes.walk(root, stop=known.__contains__):
            if node in known:
                continue
            args = [fresh.get(arg) or known[arg] for arg in node.args]
            is_sum = node.op in ("add", "sub", "neg")
            for index, arg in enumerate(args):
                is_long = counts.get(arg, 1) > _MAX_SUM and arg.reads & nodes.VARIABLES
                is_repeated = node.args[index] in known
                if (is_long and (is_repeated or not is_sum)) or _needs_auxiliary(node, arg):
                    args[index] = self._define_auxiliary(arg, source)
            fresh[node] = nodes.with_args(node, tuple(args))
            if is_sum:
                counts[fresh[node]] = sum(counts.get(arg, 1) for arg in args)
        known |= fresh
        return known[root]

    def _define_auxiliary(self, formula: Node, source: int, text: str = "") -> Node:
        if formula in self._auxiliaries:
            return self._auxiliaries[formula]
        builder, first = self.builder, self.builder.variable_count
        text = text or render(self.shown.get(formula, formula), self._name_leaf)
        text = text if formula.op == "der" else f"({text})"
        for part in np.atleast_1d(self.parts):
            path = builder.names.paths[part]
            builder.auxiliary_paths.append(text.replace(INSTANCE, f"{path}." if path else ""))
        column = first if isinstance(self.parts, int) else np.arange(first, builder.variable_count)
        variable = nodes.leaf("local", _Local(column, text), nodes.VARIABLES)
        self._auxiliaries[formula] = variable
        self.add_terms(variable - formula, builder.add_rows(self.parts, source))
        if sum(1 for _ in nodes.summands(formula)) <= _MAX_SUM:
            self.collect(builder.auxiliaries, formula, column)
        return variable

    def _name_leaf(self, leaf: Node) -> str:
        if leaf.op == "local":
            return str(leaf.value.text)
        if leaf.op == "table":
            return self.builder.model.tables[leaf.value].facts.name or "table"
        names, reference = self.builder.names, leaf.value
        path = names.path(reference.find_part(self.first), reference.name)
        if not reference.is_relative:
            return path
        return INSTANCE + path.removeprefix(names.paths[self.first]).lstrip(".")


def _needs_auxiliary(node: Node, argument: Node) -> bool:
    """Return whether the argument is a formula inside `der`, or a derivative inside a function."""
    if argument.op == "der":
        return node.op not in ("add", "sub", "neg", "mul", "div", "where")
    return node.op == "der" and argument.op not in QUANTITIES
