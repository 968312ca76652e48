"""Collects the terms of each part's energy balance, from its connectors and its declared energy."""

import itertools

import numpy as np

from acausal.compiler.flat.flat_model import (
    DISSIPATED,
    KEPT,
    OUTLET,
    RECEIVED,
    ROLES,
    STORED,
    STORING,
    SUPPLIED,
    SWINGING,
    EnergyTerms,
)
from acausal.compiler.lowering.scope import Scope
from acausal.compiler.lowering.templates import Store, TermCollector
from acausal.core.arrays import Mask, joined
from acausal.core.units.quantities import dimension_of
from acausal.ir.model_ir import Class, Connector
from acausal.symbolic import nodes
from acausal.symbolic.nodes import ZERO, Node, apply

_ROLES = {"stored": STORED, "storing": STORING, "dissipated": DISSIPATED, "supplied": SUPPLIED}


class PowerBalances:
    """Collects the terms of all parts, with one collector for each role."""

    def __init__(self, base: EnergyTerms) -> None:
        self._base = base
        self._terms = [TermCollector() for _ in ROLES]
        self._declared, self._sources = [base.declared], [base.sources]
        self._heat_stores = [base.heat_stores]
        self._unknown_ports = set(base.unknown_ports)

    def add(self, scope: Scope, cls: Class, is_open: Mask, is_passed_on: Mask) -> None:
        """Add the terms for instances whose connectors are all connected in the same way.

        A connector is open if it is optional and unconnected. It is passed on if its
        part connects it to an inner part.
        """
        connectors, stores = cls.connectors, []
        terms = self._sum_connector_powers(cls, is_open, is_passed_on)
        for role, written in cls.energy:
            values = [_strip_no_event(value) for value in written or ()]
            terms[_ROLES[role]] += sum(values, ZERO)
            if role == "stored":
                stores += values
        forms = [form for store in stores for form in nodes.summands(store)]
        if len(forms) > 1 or not connectors:
            terms[SWINGING] = sum((apply("abs", form) for form in forms), ZERO)
        is_heat = ~is_passed_on & np.array([_carries_heat(cls, each) for each in connectors], bool)
        heat = list(itertools.compress(connectors, is_heat))
        # A part that declares no loss dissipates whatever leaves through its optional heat ports.
        if not is_heat.all() and not any(term.role == "dissipated" for term in cls.energy):
            optional = [each for each in heat if each.unconnected is not None]
            terms[DISSIPATED] -= sum((each.power or ZERO for each in optional), ZERO)
        # A loss leaves the model through open heat ports. A port with no flow only senses.
        flows = sum((apply("abs", each.power or ZERO) for each in heat), ZERO)
        given_off = apply("where", apply("ne", flows, ZERO), terms[DISSIPATED], ZERO)
        terms[SUPPLIED if is_open[is_heat].all() else KEPT] += given_off
        for collector, term in zip(self._terms, terms, strict=True):
            if term is not ZERO:
                scope.collect(collector, term, scope.parts)
        parts = np.atleast_1d(scope.parts)
        if cls.energy:
            self._declared.append(parts)
        if any(term.values is None for term in cls.energy):
            self._sources.append(parts)
        if heat and is_heat.all():
            self._heat_stores.append(parts)

    def build(self, store: Store) -> EnergyTerms:
        pairs = zip(self._base.batches, self._terms, strict=True)
        return EnergyTerms(
            tuple(earlier + new.build_batches(store) for earlier, new in pairs),
            joined(self._declared),
            joined(self._sources),
            joined(self._heat_stores),
            frozenset(self._unknown_ports),
        )

    def _sum_connector_powers(self, cls: Class, opened: Mask, passed: Mask) -> list[Node]:
        """Return a term for each role.

        An open connector leads out of the model. One that is passed on leaves nothing in its part.
        """
        terms = [ZERO for _ in ROLES]
        for connector, is_open, is_passed_on in zip(cls.connectors, opened, passed, strict=True):
            if (power := connector.power) is None:
                self._unknown_ports.add(connector.type.name)
                continue
            if is_open:
                terms[SUPPLIED] += power
            if is_open and is_passed_on and _carries_heat(cls, connector):
                terms[OUTLET] -= power
            if is_open == is_passed_on:
                terms[RECEIVED] += -power if is_open else power
        return terms


def _carries_heat(cls: Class, connector: Connector) -> bool:
    flows = (cls.declarations.find(f"{connector.name}.{each}") for each in connector.type.through)
    return any(dimension_of(flow.unit) == dimension_of("W") for flow in flows)


def _strip_no_event(root: Node) -> Node:
    return nodes.rewrite(root, lambda node: node.args[0] if node.op == "no_event" else node)
