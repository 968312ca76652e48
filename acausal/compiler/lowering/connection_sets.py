"""Forms the connection sets, and adds a balance of flows for each.

As in Modelica, a connector has two ends. The parts around its owner connect its inside end, and the
owner itself connects its outside end. Flows balance in each set of ends. Across variables are equal
through both ends of a connector, so they are equal in a whole *node*.
"""

import numpy as np

from acausal.compiler.flat.batches import build_linear_terms
from acausal.compiler.flat.flat_model import BALANCE
from acausal.compiler.lowering.builder import FlatBuilder
from acausal.core.arrays import Indices, Mask, best_of_each, indices, joined, mask_of
from acausal.ir.model_ir import Class, ConnectorType
from acausal.ir.names import MINUS_ONE_PARAMETER, ONE_PARAMETER, ORDERS
from acausal.sparse.pattern import label_components


class ConnectionSets:
    """Numbers all connectors. Number `k` has the inside end `2k` and the outside end `2k + 1`."""

    def __init__(self, builder: FlatBuilder) -> None:
        self._builder, self._model = builder, builder.model
        self._number_connectors()
        tails, heads = self._pair_connected_ends()
        self._is_joined = mask_of(2 * self._count, heads)
        self._set_of = label_components(tails, heads, 2 * self._count)
        self._find_open_connectors()
        self._balance_rows: list[tuple[Indices, Indices]] = []
        self._add_balances()

    def find_open(self, cls: Class) -> Mask:
        """Return for each instance and connector whether that is optional and unconnected."""
        return self._is_open[self._list_connectors(cls)]

    def find_passed_on(self, cls: Class) -> Mask:
        """Return for each connector whether the class connects it to a part inside."""
        return np.asarray(self._is_joined[2 * self._list_connectors(cls)[0] + 1])

    def label_overconstrained(self) -> dict[tuple[int, str], int]:
        """Return the node of each overconstrained connector, by its part and its name."""
        found = [
            (cls, k, connector.name)
            for cls in self._model.classes
            for k, connector in enumerate(cls.connectors)
            if connector.residual is not None
        ]
        node_of = self._label_nodes() if found else indices([])
        return {
            (part, name): node
            for cls, k, name in found
            for part, node in np.c_[
                cls.instances, node_of[self._list_connectors(cls)[:, k]]
            ].tolist()
        }

    def detach(self, part: int, position: int) -> None:
        """Give a connector across variables of its own. Its flows stay in their balances."""
        self._is_detached[2 * (self._base[part - self._model.first_part] + position)] = True

    def merge_nodes(self, is_differentiated: Mask) -> tuple[Indices, Indices]:
        """Return `node_of` and `balance_row` of the flat model.

        A differentiated variable is preferred as the one that stands for its node.
        """
        node_of = np.arange(len(is_differentiated))
        label, size = self._label_nodes(), self._count + len(self._set_of)
        for kind, blocks in self._by_type.items():
            connectors = np.sort(joined(blocks))
            for member in kind.across:
                variables = self._first_variable[connectors] + kind.members.index(member)
                leaders = best_of_each(label[connectors], ~is_differentiated[variables])
                leader_of = np.empty(size, dtype=np.int64)
                leader_of[label[connectors[leaders]]] = variables[leaders]
                node_of[variables] = leader_of[label[connectors]]
        balance_row = np.full(len(node_of), -1)
        for variables, rows in self._balance_rows:
            balance_row[node_of[variables]] = rows
        return node_of, balance_row

    def _label_nodes(self) -> Indices:
        ends, size = np.flatnonzero(~self._is_detached), self._count + len(self._set_of)
        return label_components(ends // 2, self._count + self._set_of[ends], size)[: self._count]

    def _number_connectors(self) -> None:
        model = self._model
        counts = indices([len(cls.connectors) for cls in model.classes])[model.class_indices]
        self._base, self._count = np.cumsum(counts) - counts, int(counts.sum())
        self._first_variable = np.zeros(self._count, dtype=np.int64)
        self._is_optional = np.zeros(self._count, dtype=bool)
        self._by_type: dict[ConnectorType, list[Indices]] = {}
        for cls in model.classes:
            for numbers, own in zip(self._list_connectors(cls).T, cls.connectors, strict=True):
                first = f"{own.name}.{own.type.members[0]}"
                self._first_variable[numbers] = model.names.locate_variable(cls.instances, first)
                self._is_optional[numbers] = own.unconnected is not None
                self._by_type.setdefault(own.type, []).append(numbers)

    def _list_connectors(self, cls: Class) -> Indices:
        """Return the numbers of the connectors, with a line for each instance."""
        bases = self._base[cls.instances - self._model.first_part]
        return indices(bases[:, None] + np.arange(len(cls.connectors)))

    def _pair_connected_ends(self) -> tuple[Indices, Indices]:
        """Return the first end of a connection, and each of its ends, for all connections."""
        topology = self._model.topology
        parts, sizes = topology.end_part, topology.sizes
        connectors = self._base[parts - self._model.first_part] + topology.end_port
        ends = 2 * connectors + (parts == topology.end_owner)
        return np.repeat(ends[np.cumsum(sizes) - sizes], sizes), ends

    def _find_open_connectors(self) -> None:
        """Mark the optional connectors that lead only to each other and to loose outer ones."""
        inside, outside = self._set_of[0::2], self._set_of[1::2]
        is_loose, is_passed_on = ~self._is_joined[0::2], self._is_joined[1::2]
        optional, size = self._is_optional, len(self._set_of)
        region_of = label_components(inside[~optional], outside[~optional], size)
        region = region_of[inside]
        is_determined = mask_of(size, region[~optional & ~is_passed_on])
        is_determined[region_of[outside[optional]]] = True
        is_open_region = mask_of(size, region[is_loose]) & ~is_determined
        self._is_open = optional & is_open_region[region]
        # The first open connector of a region gives the outer ones its value, and one of these
        # takes the flow. The other open connectors keep values of their own.
        opened = np.flatnonzero(self._is_open)
        firsts = opened[best_of_each(region[opened], opened)]
        self._is_detached = mask_of(size, 2 * np.setdiff1d(opened, firsts, assume_unique=True))
        outlets = np.flatnonzero(is_loose & mask_of(size, region[opened])[region])
        self._is_outlet = mask_of(size, 2 * outlets[best_of_each(region[outlets], outlets)])

    def _add_balances(self) -> None:
        builder, is_inside = self._builder, np.arange(len(self._set_of)) % 2 == 0
        has_balance = (self._is_joined | is_inside) & ~self._is_outlet
        for kind, blocks in self._by_type.items():
            connectors = joined(blocks)
            ends = np.sort(joined([2 * connectors, 2 * connectors + 1]))
            ends = ends[has_balance[ends]]
            sets, set_index = np.unique(self._set_of[ends], return_inverse=True)
            signs = np.where(is_inside[ends], ONE_PARAMETER, MINUS_ONE_PARAMETER)
            first = self._first_variable[ends // 2]
            for index, member in enumerate(kind.through):
                rows = indices(builder.add_rows(np.full(len(sets), -1), BALANCE))[set_index]
                slots = (first + kind.members.index(member)) * ORDERS
                builder.linear_terms.append(build_linear_terms(rows, slots, signs, rows))
                if kind.across:
                    potentials = first + kind.members.index(kind.across[index])
                    self._balance_rows.append((potentials, rows))
