"""`ac.stores`, `ac.dissipates` and `ac.supplies`: what a part tells the energy audit."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from acausal.compiler.flat.energy import (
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
from acausal.core.arrays import Floats, Indices, joined
from acausal.core.errors import ModelError
from acausal.core.units.quantities import dimension_of
from acausal.frontends.python.language.expressions import Expression, as_array, as_expression
from acausal.frontends.python.language.functions import der
from acausal.frontends.python.language.ports import Across, Port, Through
from acausal.frontends.python.language.statements import Statement
from acausal.frontends.python.shapes import ShapeCollector
from acausal.symbolic import nodes
from acausal.symbolic.nodes import ZERO, Node, apply

if TYPE_CHECKING:
    from acausal.frontends.python.assembly import Scope


class Account(Statement):
    """What the three functions return. Yield it beside the equations."""

    def __init__(self, function: str, role: int, value: Any) -> None:
        super().__init__()
        self._usage, self._role = f"yield ac.{function}(...)", role
        entries: Any = [] if value is None else np.asarray(as_array(value)).flat
        self._values = [as_expression(each) for each in entries]
        self._unit = "J" if role == STORED else "W"
        self._is_open_ended = value is None
        for node in nodes.walk(*(each._node for each in self._values)):
            if node.op in ("pre", "delay", "sample", "started") or (
                node.op == "der" and node.args[0].op != "symbol"
            ):
                raise ModelError(
                    f"ac.{function} takes variables and their first derivatives. Declare a "
                    f"variable for `{Expression(node)!r}`."
                )


def stores(energy: Any = None, *, rate: Any = None) -> Account:
    """The energy that a part holds, in J. Without a closed form, give its `rate` in W.

    A part without any store or loss, such as an ideal gear, says `ac.stores(0)`.
    """
    if (energy is None) == (rate is None):
        raise ModelError("ac.stores takes either an energy or rate=.")
    return Account("stores", *((STORED, energy) if rate is None else (STORING, rate)))


def dissipates(power: Any) -> Account:
    """The power that a part turns into heat. By default it is what its optional heat ports give."""
    return Account("dissipates", DISSIPATED, as_array(power))


def supplies(power: Any = None) -> Account:
    """The power that a part brings in from outside the model; by default, all that it needs."""
    return Account("supplies", SUPPLIED, power)


def power_of(port: Port) -> Node | None:
    """Into the part: by the port's own `power` method, or as the units of its variables show."""
    if callable(own := getattr(type(port), "power", None)):
        return as_expression(own(port))._node
    members, power = port._members, ZERO
    across, through = port._names_of(Across), port._names_of(Through)
    for k, name in enumerate(through):
        flow = members[name].__get__(port)
        if _has_unit(members[name].unit, "W"):
            power += flow._node
            continue
        potential = members[across[k]] if across else None
        if not (potential is not None and potential.unit and members[name].unit):
            return None
        product = f"{potential.unit}*{members[name].unit}"
        if _has_unit(product, "W"):
            power += (potential.__get__(port) * flow)._node
        elif _has_unit(product, "J"):
            power += (der(potential.__get__(port)) * flow)._node
        else:
            return None
    return power


@functools.cache
def _has_unit(given: str | None, unit: str) -> bool:
    return dimension_of(given) == dimension_of(unit)


def _carries_heat(port: Port) -> bool:
    return any(_has_unit(port._members[name].unit, "W") for name in port._names_of(Through))


class PortUse(NamedTuple):
    port: Port
    is_optional: bool
    is_open: bool
    is_passed_on: bool
    """Whether its part connects it within itself."""


class Accounts:
    """Collects the terms of all parts."""

    def __init__(self, base: EnergyTerms) -> None:
        self._base = base
        self._terms = [ShapeCollector() for _ in ROLES]
        self._declared, self._sources = [base.declared], [base.sources]
        self._heat_stores = [base.heat_stores]
        self._unknown_ports = set(base.unknown_ports)

    def add(self, scope: Scope, ports: list[PortUse], said: list[Account]) -> None:
        terms = self._of_ports(ports)
        for account in said:
            terms[account._role] += sum((_plain(each._node) for each in account._values), ZERO)
        stored = [_plain(each._node) for own in said if own._role == STORED for each in own._values]
        forms = [form for each in stored for form in nodes.summands(each)]
        if len(stored) > 1 or len(forms) > 1 or not ports:
            terms[SWINGING] = sum((apply("abs", form) for form in forms), ZERO)
        heat_ports = [use for use in ports if _carries_heat(use.port) and not use.is_passed_on]
        outlets = [power_of(use.port) or ZERO for use in heat_ports if use.is_optional]
        if len(heat_ports) < len(ports) and not any(each._role == DISSIPATED for each in said):
            terms[DISSIPATED] -= sum(outlets, ZERO)
        # Through open ports the loss leaves the model. A port that passes nothing only senses.
        flows = sum((apply("abs", power_of(use.port) or ZERO) for use in heat_ports), ZERO)
        given_off = apply("where", apply("ne", flows, ZERO), terms[DISSIPATED], ZERO)
        terms[SUPPLIED if all(use.is_open for use in heat_ports) else KEPT] += given_off
        for collector, term in zip(self._terms, terms, strict=True):
            if term is not ZERO:
                scope.collect(collector, term)
        parts = np.atleast_1d(scope.parts)
        self._declared += [parts] * bool(said)
        self._sources += [parts] * any(account._is_open_ended for account in said)
        self._heat_stores += [parts] * (len(heat_ports) == len(ports) > 0)

    def _of_ports(self, ports: list[PortUse]) -> list[Node]:
        """An open port leads out of the model. One that is passed on leaves nothing in its part."""
        terms = [ZERO for _ in ROLES]
        for use in ports:
            if (power := power_of(use.port)) is None:
                self._unknown_ports.add(use.port._domain.__name__)
                continue
            if use.is_open:
                terms[SUPPLIED] += power
            if use.is_open and use.is_passed_on and _carries_heat(use.port):
                terms[OUTLET] -= power
            if use.is_open == use.is_passed_on:
                terms[RECEIVED] += -power if use.is_open else power
        return terms

    def finished(self, store: Callable[[Floats], Indices]) -> EnergyTerms:
        pairs = zip(self._base.groups, self._terms, strict=True)
        return EnergyTerms(
            tuple(earlier + new.groups(store) for earlier, new in pairs),
            joined(self._declared),
            joined(self._sources),
            joined(self._heat_stores),
            frozenset(self._unknown_ports),
        )


def _plain(root: Node) -> Node:
    return nodes.rewrite(root, lambda node: node.args[0] if node.op == "no_event" else node)
