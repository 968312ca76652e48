"""Turns the modeller's expressions into those of the IR.

A modeller's symbol holds a Python object. It becomes a reference, which holds the number of a part.
"""

from collections.abc import Iterator
from typing import Any

from acausal.core.errors import ModelError
from acausal.frontends.python.language.component_base import FORMERLY, ComponentBase
from acausal.frontends.python.language.declarations import Declaration, list_attributes
from acausal.frontends.python.language.ports import Port
from acausal.frontends.python.language.variants_base import VariantsBase
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.ir.names import Names
from acausal.ir.references import Quantity, Reference, refer_to, refer_to_table
from acausal.ir.topology import End
from acausal.symbolic import nodes
from acausal.symbolic.nodes import ZERO, Node, apply
from acausal.tables.table import Table


class Resolver:
    """Resolves the expressions that one part has written. `tables` numbers those of the model."""

    def __init__(self, hierarchy: Hierarchy, names: Names, tables: dict[Table, int], writer: int):
        self._hierarchy, self._names, self._tables, self._writer = hierarchy, names, tables, writer
        self._size = hierarchy.get_class(writer).size if writer >= hierarchy.first else 1
        self._has_sign = False
        self.known: dict[Node, Node] = {}
        """The nodes that are already resolved. The equations of a class share many."""

    def resolve(self, root: Node) -> Node:
        known = self.known
        for node in nodes.walk(root, stop=known.__contains__):
            if node in known:
                continue
            if node.op == "symbol":
                known[node] = self._refer(node)
            else:
                known[node] = nodes.with_args(node, tuple([known[arg] for arg in node.args]))
                self._has_sign |= node.op == "sign"
        return _expand_signs(known[root]) if self._has_sign else known[root]

    def number_table(self, table: Table) -> int:
        return self._tables.setdefault(table, len(self._tables))

    def find_own_port(self, port: Port) -> str | None:
        """Return the name of a port, if it is one of the writer's own."""
        found = self._hierarchy.locate(*port._get_holder())
        return found[1] if found and found[0] == self._writer else None

    def look_up(self, node: Node) -> Quantity | None:
        """Return the declaration and the given value of a symbol that is not a table."""
        if node.op != "symbol" or isinstance(node.value[0], Table):
            return None
        part, name = self.locate(node)
        return self._names.get_declarations(part).find(name), self._hierarchy.find_given(part, name)

    def find_unit(self, symbol: Node) -> str | None:
        holder = symbol.value[0]
        return (
            holder.units[-1]
            if isinstance(holder, Table)
            else self._names.unit(*self.locate(symbol))
        )

    def locate(self, symbol: Node) -> End:
        """Return the part and the name that a symbol stands for, or explain why there is none."""
        holder, name = symbol.value
        if isinstance(holder, Declaration) and holder._name:  # it is used in the body of its class
            found = (self._writer, holder._name) if self._is_own(holder) else None
        else:
            found = self._hierarchy.locate(holder, name)
        if isinstance(holder, VariantsBase) or found is None:
            self._check_level(holder, name, found)
        if found is not None:
            return found
        cause = explain_stray(self._hierarchy, holder, name) or (
            f"{name or 'a quantity'} of a {type(holder).__name__} that is not in the model. "
            "Assign that to an attribute of the system or of a part."
        )
        raise ModelError(f"{self._names.describe_part(self._writer)} uses {cause}")

    def _refer(self, symbol: Node) -> Node:
        if isinstance(symbol.value[0], Table):
            return refer_to_table(self.number_table(symbol.value[0]))
        part, name = self.locate(symbol)
        if not symbol.is_fixed and name not in self._names.get_declarations(part).variable_offsets:
            raise ModelError(
                f"{self._names.path(part, name)} is a parameter in its active level and a variable "
                "in another, so an equation cannot use it. Make it an ac.Input in both."
            )
        is_inside = 0 <= part - self._writer < self._size
        number = part - self._writer if is_inside else part
        return refer_to(Reference(number, name, symbol.is_fixed, is_relative=is_inside))

    def _is_own(self, declared: Declaration) -> bool:
        """Return whether the writer has this declaration, and not just one of the same name."""
        if not self._names.member(self._writer, declared._name):
            return False
        if declared._reads != nodes.VARIABLES or self._writer < self._hierarchy.first:
            return True
        return _is_declared_by(type(self._hierarchy.get_part(self._writer)), declared)

    def _check_level(self, holder: Any, name: str, found: End | None) -> None:
        names = self._names
        try:
            if found is not None:
                names.find(names.path(*found))
            elif level := names.levels.inactive.get(holder._identity):
                raise names.levels.explain_inactive(name, *level)
        except ModelError as error:
            raise ModelError(
                f"{names.describe_part(self._writer)} uses what the active level lacks: {error} Or "
                "give each level that variable."
            ) from None


def _expand_signs(root: Node) -> Node:
    """Write `sign(x)` with comparisons, since in the Python language its jump causes an event.

    A product such as `sign(x) * sqrt(abs(x))` has no jump, and events would only make it chatter.
    """
    new: dict[Node, Node] = {}
    for node in nodes.walk(root, stop=lambda node: node.op == "no_event" or node.is_fixed):
        if node.op == "no_event" or node.is_fixed:
            new[node] = node
        elif node.op == "sign":
            x = new[node.args[0]]
            new[node] = apply("lt", ZERO, x) - apply("lt", x, ZERO)
        else:
            new[node] = nodes.with_args(node, tuple([new[arg] for arg in node.args]))
        if node.op == "mul" and not node.is_fixed:
            kept = {new[s]: apply("sign", new[s.args[0]]) for s in _find_jumpless_signs(node)}
            new[node] = nodes.substitute(new[node], kept) if kept else new[node]
    return new[root]


def _find_jumpless_signs(product: Node) -> Iterator[Node]:
    """Yield each factor `sign(x)` of a product that is zero where `abs(x)` is."""
    for factor in nodes.walk(product, stop=lambda node: node.op not in ("mul", "div", "neg")):
        if factor.op == "sign" and factor.reads & nodes.VARIABLES:
            at_zero = nodes.substitute(product, {apply("abs", *factor.args): ZERO})
            if at_zero is not product and nodes.rewrite(at_zero, _pass_zero) is ZERO:
                yield factor


def _pass_zero(node: Node) -> Node:
    """Take these functions of zero as zero. They usually are, and only a run could tell."""
    return ZERO if node.op in ("pow", "min", "lookup", "call") and ZERO in node.args else node


def explain_stray(hierarchy: Hierarchy, holder: Any, name: str) -> str | None:
    """Say why a port or a quantity belongs to no part of the model, if that can be told.

    The text follows "connects" or "uses" in a message.
    """
    if isinstance(holder, ComponentBase):
        if FORMERLY not in holder._settings:
            return None
        attribute, site = holder._settings[FORMERLY]
        return (
            f"{attribute}.{name} of a {type(holder).__name__} that was replaced afterwards. An "
            "assignment leaves connections and expressions with the old part. Assign the new part "
            f"before you use it, or carry them over with `m = ac.replace(m, {attribute!r}, part)`. "
            f"It was replaced{site}"
        )
    if not holder._name:
        return None
    for owner, attribute, cls in _list_held_classes(hierarchy):
        if _is_declared_by(cls, holder):
            return (
                f"{attribute}.{holder._name}, but {attribute} of {owner} is the class "
                f"{cls.__name__} itself. Add parentheses to create one: "
                f"`{attribute} = {cls.__name__}()`."
            )
    return (
        f"{holder._name} of a class, not of a part. Add parentheses to the name of the class to "
        "create a part, assign that to an attribute, and use it."
    )


def _is_declared_by(cls: type, member: Declaration | Port) -> bool:
    """Return whether the member stands in the body of this class, or in that of a base."""
    table = "_members" if issubclass(cls, Port) else "_declared"
    return any(vars(base).get(table, {}).get(member._name) is member for base in cls.__mro__)


def _list_held_classes(hierarchy: Hierarchy) -> Iterator[tuple[str, str, type]]:
    """Yield the owner, the name and the value of each attribute that holds a class."""
    first_of_class = {type(part): part for part in reversed(hierarchy.parts)}
    for path, part in zip(hierarchy.paths, hierarchy.parts, strict=True):
        bodies = type(part).__mro__ if first_of_class[type(part)] is part else ()
        for name, item in [pair for holder in (part, *bodies) for pair in list_attributes(holder)]:
            if isinstance(item, type) and issubclass(item, ComponentBase | Port):
                yield path or part._title(), name, item
