"""Connection sets of physical ports.

As in Modelica a port has two ends. Its inside end is connected by the parts around its owner, and
its outside end by the owner itself. Flows balance in each set of ends; across variables agree
through both ends of a port.
"""

from __future__ import annotations

import numpy as np

from acausal.compiler.flat.groups import ORDERS, linear_terms
from acausal.compiler.flat.model import BALANCE
from acausal.compiler.flat.parameters import MINUS_ONE_SLOT, ONE_SLOT
from acausal.core.arrays import Indices, Mask, best_of_each, indices, joined, mask_of
from acausal.core.errors import ModelError
from acausal.frontends.python.assembly import Assembly
from acausal.frontends.python.language.ports import Across, Port, Through
from acausal.frontends.python.translation.hierarchy import first_of_each
from acausal.frontends.python.translation.part_classes import Kind
from acausal.ir.topology import Topology
from acausal.sparse.pattern import components


class Connections:
    """Port `k` has the inside end `2k` and the outside end `2k + 1`."""

    def __init__(self, assembly: Assembly, topology: Topology) -> None:
        self._assembly = assembly
        self._number_ports()
        tails, heads = self._joined_ends(topology)
        self._is_joined = mask_of(2 * self._count, heads)
        self._set_of = components(tails, heads, 2 * self._count)
        self._find_open_ports()
        self._balance_rows: list[tuple[Indices, Indices]] = []
        self._add_balances()

    def open_ports(self, kind: Kind) -> Mask:
        """For each instance and each of its ports, whether it is optional and unconnected."""
        return self._is_open[self._ports_of(kind)]

    def is_connected_within(self, kind: Kind) -> Mask:
        """For each port of the first instance, whether the part itself connects it."""
        return self._is_joined[2 * self._ports_of(kind)[0] + 1]  # type: ignore[no-any-return]

    def overdetermined_nodes(self) -> dict[tuple[int, str], int]:
        """For each such port, by its part and its name: a number that connected ones share."""
        found = [
            (kind, k, name)
            for kind in self._assembly.hierarchy.kinds.values()
            for k, (name, port) in enumerate(kind.ports.items())
            if port._is_overdetermined
        ]
        label = self._labels() if found else self._set_of
        return {
            (part, name): node
            for kind, k, name in found
            for part, node in zip(
                kind.instances, label[self._ports_of(kind)[:, k]].tolist(), strict=True
            )
        }

    def detach(self, part: int, name: str) -> None:
        """Its flows stay in their balances, but its across variables become its own."""
        hierarchy = self._assembly.hierarchy
        offset = hierarchy.kind_of[part - hierarchy.first].port_offsets[name]
        self._is_detached[2 * (self._port_base[part - hierarchy.first] + offset)] = True

    def _labels(self) -> Indices:
        """For each port, its node."""
        ends, size = np.flatnonzero(~self._is_detached), self._count + len(self._set_of)
        return components(ends // 2, self._count + self._set_of[ends], size)[: self._count]

    def nodes(self, differentiated: Mask) -> tuple[Indices, Indices]:
        """`node_of` and `balance_row` of the flat model. A differentiated variable names a node."""
        node_of = np.arange(len(differentiated))
        label, size = self._labels(), self._count + len(self._set_of)
        for ports, variables in self._members(Across):
            leaders = best_of_each(label[ports], ~differentiated[variables])
            leader_of = np.empty(size, dtype=np.int64)
            leader_of[label[ports[leaders]]] = variables[leaders]
            node_of[variables] = leader_of[label[ports]]
        balance_row = np.full(len(node_of), -1)
        for variables, rows in self._balance_rows:
            balance_row[node_of[variables]] = rows
        return node_of, balance_row

    def _number_ports(self) -> None:
        hierarchy, names = self._assembly.hierarchy, self._assembly.names
        kinds = list(hierarchy.kinds.values())
        kind_of = names.layout_of[hierarchy.first :] - len(hierarchy.earlier.layouts)
        self._port_base = first_of_each([len(kind.ports) for kind in kinds], kind_of)
        self._count = sum(len(kind.ports) * len(kind.instances) for kind in kinds)
        self._first_variable = np.zeros(self._count, dtype=np.int64)
        self._is_optional = np.zeros(self._count, dtype=bool)
        self._by_domain: dict[type[Port], list[Indices]] = {}
        for kind in kinds:
            bases = names.variable_base[kind.instances]
            for ports, (name, port) in zip(self._ports_of(kind).T, kind.ports.items(), strict=True):
                if not port._members:
                    raise ModelError(f"The port {kind.cls.__name__}.{name} has no variables.")
                first = kind.layout.variable_offsets[f"{name}.{next(iter(port._members))}"]
                self._first_variable[ports] = bases + first
                self._is_optional[ports] = port._unconnected is not None
                self._by_domain.setdefault(port._domain, []).append(ports)

    def _ports_of(self, kind: Kind) -> Indices:
        bases = self._port_base[indices(kind.instances) - self._assembly.hierarchy.first]
        return bases[:, None] + np.arange(len(kind.ports))

    def _members(self, role: type) -> list[tuple[Indices, Indices]]:
        """For each across or through variable of each domain: the ports, and that variable."""
        return [
            (ports, self._first_variable[ports] + list(domain._members).index(name))
            for domain, blocks in self._by_domain.items()
            for ports in [np.sort(joined(blocks))]
            for name in domain._names_of(role)
        ]

    def _joined_ends(self, topology: Topology) -> tuple[Indices, Indices]:
        """Pairs of ends: each one of a connection, with the first of that connection."""
        parts, sizes = topology.end_part, topology.sizes
        ports = self._port_base[parts - self._assembly.hierarchy.first] + topology.end_port
        ends = 2 * ports + (parts == topology.end_owner)
        return np.repeat(ends[np.cumsum(sizes) - sizes], sizes), ends

    def _find_open_ports(self) -> None:
        """An optional port is open if it leads to nothing but open outer ports and its like."""
        inside, outside = self._set_of[0::2], self._set_of[1::2]
        is_loose, passes = ~self._is_joined[0::2], self._is_joined[1::2]
        optional, size = self._is_optional, len(self._set_of)
        region_of = components(inside[~optional], outside[~optional], size)
        region = region_of[inside]
        is_held = mask_of(size, region[~optional & ~passes])
        is_held[region_of[outside[optional]]] = True
        is_open_region = mask_of(size, region[is_loose]) & ~is_held
        self._is_open = optional & is_open_region[region]
        # The first open port of a region gives the outer ports its value, and one outer port
        # takes the flow. The other open ports keep values of their own.
        opened = np.flatnonzero(self._is_open)
        firsts = opened[best_of_each(region[opened], opened)]
        self._is_detached = mask_of(size, 2 * np.setdiff1d(opened, firsts, assume_unique=True))
        outlets = np.flatnonzero(is_loose & mask_of(size, region[opened])[region])
        self._is_outlet = mask_of(size, 2 * outlets[best_of_each(region[outlets], outlets)])

    def _add_balances(self) -> None:
        assembly = self._assembly
        has_balance = (self._is_joined | (np.arange(len(self._set_of)) % 2 == 0)) & ~self._is_outlet
        for domain, blocks in self._by_domain.items():
            ports = joined(blocks)
            ends = np.sort(joined([2 * ports, 2 * ports + 1]))
            ends = ends[has_balance[ends]]
            sets, set_index = np.unique(self._set_of[ends], return_inverse=True)
            signs = np.where(ends % 2 == 1, MINUS_ONE_SLOT, ONE_SLOT)
            offsets = {name: offset for offset, name in enumerate(domain._members)}
            first, potentials = self._first_variable[ends // 2], domain._names_of(Across)
            for index, name in enumerate(domain._names_of(Through)):
                rows = indices(assembly.new_rows(np.full(len(sets), -1), BALANCE))[set_index]
                slots = (first + offsets[name]) * ORDERS
                assembly.linear_terms.append(linear_terms(rows, slots, signs, rows))
                if potentials:
                    self._balance_rows.append((first + offsets[potentials[index]], rows))
