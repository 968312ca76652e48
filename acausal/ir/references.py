"""The leaves by which an expression of the IR names variables, parameters and tables.

Every other node is an operation of `symbolic.nodes`, a constant, or the time. A comparison, `floor`
and `ceil` cause events unless they stand in `no_event`. As in Modelica, `sign` causes none.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from acausal.core.units.display import LOWEST_USUAL
from acausal.ir.quantities import ParameterInfo, VariableInfo
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node

OUTSIDE = nodes.leaf("outside", None, nodes.DISCRETE)
"""The source of an input that a program sets between steps."""

SUMS = {"add", "sub", "min", "max", "neg", "abs", "where"}
"""The operations whose terms have the same unit as their result."""


class Reference(NamedTuple):
    """A variable or parameter of a part.

    The parts inside an instance are numbered right after it. So a relative reference, which counts
    from the instance, means the corresponding part in every instance of a class.
    """

    part: int
    name: str
    is_parameter: bool
    is_relative: bool

    def find_part(self, instances: Any) -> Any:
        """Return the part that this means for one instance, or for each of an array of them."""
        return instances + self.part if self.is_relative else self.part


def refer_to(reference: Reference) -> Node:
    reads = nodes.PARAMETERS if reference.is_parameter else nodes.VARIABLES
    return nodes.leaf("reference", reference, reads)


def refer_to_own_variable(name: str) -> Node:
    return refer_to(Reference(0, name, is_parameter=False, is_relative=True))


def refer_to_table(index: int) -> Node:
    """Return the leaf for an entry of `ModelIR.tables`."""
    return nodes.leaf("table", index, nodes.PARAMETERS)


def refer_to_partner(member: str) -> Node:
    """Return the leaf for a variable of the other connector, in `Connector.residual`."""
    return nodes.leaf("partner", member, nodes.VARIABLES)


def list_terms(*roots: Node) -> list[Node]:
    """Return the terms of sums and choices, which are all in the unit of the whole."""
    found, waiting = dict[Node, None](), list(roots)
    while waiting:
        if (node := waiting.pop()) not in found:
            found[node] = None
            if node.op in SUMS:
                waiting += node.args[1:] if node.op == "where" else node.args
    return [node for node in found if node.op not in SUMS]


Quantity = tuple[VariableInfo | ParameterInfo, object]
"""A declaration, with the value of its parameter or the start value of its variable."""


def is_temperature_difference(node: Node, look_up: Callable[[Node], Quantity | None]) -> bool:
    """Return whether an expression is declared as a difference, or subtracts a temperature.

    `look_up` returns None for any node that is not a variable or a parameter.
    """
    while node.op in ("abs", "neg"):
        node = node.args[0]
    if node.op == "sub":
        first, second = map(look_up, node.args)
        return first is not None and is_absolute_temperature(second)
    quantity = look_up(node)
    return quantity is not None and quantity[0].is_difference


def is_absolute_temperature(quantity: Quantity | None) -> bool:
    """Return whether a quantity is in K, and has a value that is too high for a difference."""
    if quantity is None:
        return False
    info, value = quantity
    is_high = isinstance(value, float) and value > LOWEST_USUAL
    return info.unit == "K" and not info.is_difference and is_high
