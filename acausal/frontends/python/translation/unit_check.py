"""Applies the unit check to a model, and gives quantities the units that their equations imply."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from acausal.compiler.flat.model import Source
from acausal.core.errors import ModelError, warn
from acausal.core.units.dimensions import Dimension, unit_text
from acausal.core.units.display import is_temperature
from acausal.core.units.quantities import (
    ImpliedUnit,
    check_fit,
    check_is_plain,
    dimension_of,
    has_dimension,
)
from acausal.frontends.python.assembly import Assembly, Scope
from acausal.frontends.python.energy import Account
from acausal.frontends.python.language.declarations import WrittenUnit
from acausal.frontends.python.language.expressions import Expression
from acausal.frontends.python.translation import celsius_check
from acausal.frontends.python.translation import dimension_check as unit_check
from acausal.frontends.python.translation.part_classes import Kind
from acausal.ir.names import Layout
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node
from acausal.tables.table import Table

_OF_OUTPUT: Dimension = {"output": 1}


class Units:
    def __init__(self, assembly: Assembly) -> None:
        self._assembly = assembly
        self._written: dict[Kind, list[Node]] = {}
        self._implied: dict[Kind, dict[str, str]] = {}
        self._blocks: dict[int, tuple[str, str, bool]] = {}
        self._fed: list[tuple[int, str, tuple[str | None, bool]]] = []
        self._warned: set[object] = set()
        self._binding_fault = functools.lru_cache(maxsize=1_000)(self._find_binding_fault)

    def check_equations(self, kind: Kind, written: list[Node], sources: list[Source]) -> None:
        writer = kind.instances[0]
        title = self._assembly.names.describe_part(writer)
        findings = unit_check.check(written, functools.partial(self._declared, writer))
        for index, fault in findings.wrong:
            raise ModelError(
                f"The units in an equation of {title} do not agree: {fault}. Look for a missing "
                f"factor or a wrong declaration.\n  at {sources[index]}"
            )
        for index in findings.with_data:
            root = written[index]
            misuse = self._celsius_fault(writer, root) or self._turns_fault(writer, root)
            if misuse := misuse or self._unread_fault(writer, root, findings.implied):
                raise ModelError(f"In an equation of {title}, {misuse}.\n  at {sources[index]}")
        for index, fault in findings.doubtful:
            self._warn_once(
                sources[index].place,
                f"An equation of {title} holds only if a plain number in it has a unit: {fault}. "
                "Make that number a Parameter with its unit, or write it like "
                f"ac.quantity('26 mV').\n  at {sources[index]}",
            )
        self._written[kind] = written
        self._implied[kind] = {
            name: ImpliedUnit(unit_text(dimension))
            for name, dimension in self._own(writer, findings.implied)
        }

    def check_parameter(self, part: int, name: str, unit: str | None, value: Expression) -> None:
        if fault := self._fault(part, unit, value) or self._value_fault(part, name, value):
            names = self._assembly.names
            where = f"{names.path(part, name)}, a parameter of {names.describe_part(part)}"
            raise ModelError(f"{where}: {fault}.")

    def check_difference(self, part: int, name: str, value: Node) -> None:
        """A "1 degC" that an outer parameter has made 274.15 K is hardly meant as a difference."""
        hierarchy, names = self._assembly.hierarchy, self._assembly.names
        if value.op != "symbol" or (found := hierarchy.locate(*value.value)) is None:
            return
        given, written = hierarchy.find_given(*found), hierarchy.find_written_unit(*found)
        if written and written.has_offset:
            self._warn_once(
                (names.layout_of[found[0]], found[1]),
                f"{names.path(part, name)} is a difference, and gets {given:g} K from "
                f"{names.path(*found)}. Declare that with difference=True, or give it in K.",
            )

    def check_start(
        self, writer: int, path: str, value: Expression, unit: str | None, is_difference: bool
    ) -> None:
        """Check the constants in a formula for an initial value, a guess or a start."""
        fault = self._celsius_fault(writer, value._written, unit, is_difference)
        fault = fault or self._turns_fault(writer, value._written, unit)
        if value._written.op == "quantity":
            fault = fault or self._fault(writer, unit, value)
        if fault:
            raise ModelError(f"The initial value of {path}: {fault}.")

    def check_account(self, kind: Kind, account: Account, source: Source) -> None:
        writer = kind.instances[0]
        for value in account._values:
            if fault := self._fault(writer, account._unit, value):
                title = self._assembly.names.describe_part(writer)
                raise ModelError(f"In the energy of {title}: {fault}.\n  at {source}")

    def check_signal(self, part: int, name: str, value: Expression) -> None:
        """A signal may stand for something else, as a tachometer's does, so this only warns."""
        names = self._assembly.names
        unit = names.unit(part, name)
        if misuse := self._value_fault(part, name, value):
            raise ModelError(f"{names.path(part, name)}: {misuse}.")
        if fault := self._fault(part, unit, value):
            if "2π" in fault and value._node.is_fixed:
                raise ModelError(f"{names.path(part, name)}: {fault}.")
            self._warn_once(
                (names.layout_of[part], name),
                f"{names.path(part, name)}: {fault}. Its number is taken as it is; if that is "
                "meant, multiply it by a gain.",
            )
        elif unit is None and value._node.op == "symbol":
            self._check_thresholds(part, name, value._node)
        elif unit and value._node.op == "symbol":
            source, output = Scope(self._assembly, part).locate(*value._node.value)
            if source >= self._assembly.hierarchy.first and names.unit(source, output) is None:
                self._blocks.setdefault(source, (output, unit, names.is_difference(part, name)))

    def _check_thresholds(self, block: int, name: str, signal: Node) -> None:
        """What a block compares with an input, or adds to it, must fit that input's signal."""
        hierarchy = self._assembly.hierarchy
        if block < hierarchy.first:
            return
        if hierarchy.parts[block - hierarchy.first]._settings.get("_units"):
            scope = Scope(self._assembly, block)
            declaration = scope.declared_unit(signal), scope.is_difference(signal)
            self._fed.append((block, name, declaration))

    def give_implied_units(self) -> None:
        """A block whose output has no unit takes that of the input which it drives."""
        names, hierarchy = self._assembly.names, self._assembly.hierarchy
        for kind, units in self._implied.items():
            names.layouts[names.layout_of[kind.instances[0]]] = _with_units(kind.layout, units)
        variants: dict[object, int] = {}
        for block, (output, unit, is_difference) in self._blocks.items():
            kind = hierarchy.kind_of[block - hierarchy.first]
            if (key := (kind, output, unit, is_difference)) not in variants:
                variants[key] = len(names.layouts)
                units = dict.fromkeys([output, *self._like(kind, output)], unit)
                names.layouts.append(_with_units(names.layout(block), units, is_difference))
            names.layout_of[block] = variants[key]
        fed = {
            (block, name): declaration
            for block, signal, declaration in self._fed
            for name in self._like(hierarchy.kind_of[block - hierarchy.first], signal)
        }
        for kind in hierarchy.kinds.values():
            for name in [info.name for info in kind.layout.parameters if info.unit is None]:
                for part in kind.instances:
                    if unit := hierarchy.find_written_unit(part, name):
                        self._check_given(part, name, unit, *fed.get((part, name), (None, False)))

    def _check_given(
        self, part: int, name: str, written: WrittenUnit, fed_unit: str | None, is_difference: bool
    ) -> None:
        """Check a value that was converted before its parameter had a unit."""
        names = self._assembly.names
        is_difference = (is_difference or names.is_difference(part, name)) and written.has_offset
        units = [unit for unit in (names.unit(part, name), fed_unit) if unit]
        try:
            for unit in units:
                check_fit(written.text, unit, is_difference)
            if not units:
                check_is_plain(written.text)
        except ModelError as error:
            where = f"{names.path(part, name)}, a parameter of {names.describe_part(part)}"
            raise ModelError(f"{where}: {error}.") from None

    def _like(self, kind: Kind, output: str) -> list[str]:
        """The quantities that must have the same unit as this one."""
        writer = kind.instances[0]

        def declared(symbol: Node) -> Dimension | None:
            is_output = self._own_name(writer, symbol) == output
            return _OF_OUTPUT if is_output else self._declared(writer, symbol)

        implied = unit_check.check(self._written[kind], declared).implied
        return [name for name, dimension in self._own(writer, implied) if dimension == _OF_OUTPUT]

    def _own(self, part: int, implied: dict[Node, Dimension]) -> Iterator[tuple[str, Dimension]]:
        for symbol, dimension in implied.items():
            if name := self._own_name(part, symbol):
                yield name, dimension

    def _own_name(self, part: int, symbol: Node) -> str | None:
        if isinstance(symbol.value[0], Table):
            return None
        owner, name = Scope(self._assembly, part).locate(*symbol.value)
        return name if owner == part else None

    def _value_fault(self, part: int, name: str, value: Expression) -> str | None:
        """Return why a formula would give this parameter or input a wrong number, if it would."""
        names, written = self._assembly.names, value._written
        if written.op == "symbol":
            return None
        unit = names.unit(part, name)
        if misuse := self._celsius_fault(part, written, unit, names.is_difference(part, name)):
            return misuse
        if misuse := self._turns_fault(part, written, unit):
            return misuse
        if not (has_dimension(unit) and _find_unread_tables(written)):
            return None
        equation = nodes.verbatim("eq", written, _leaf_of(dimension_of(unit) or {}))
        findings = unit_check.check([equation], functools.partial(self._declared, part))
        return self._unread_fault(part, written, findings.implied, unit)

    def _unread_fault(
        self, part: int, root: Node, implied: Mapping[Node, Dimension], unit: str | None = None
    ) -> str | None:
        """Among dimensions, a table of unknown unit passes only as a factor that has none."""
        for table, unread in _find_unread_tables(root).items():
            symbols = [node for node in nodes.walk(root) if node.op == "symbol"]
            units = [unit, *map(Scope(self._assembly, part).declared_unit, symbols)]
            dimensions = [dimension_of(each) for each in units if has_dimension(each)]
            may_be_angle = {} in dimensions
            if dimensions and (implied.get(table) != {} or may_be_angle):
                return unread
        return None

    def _turns_fault(self, part: int, root: Node, unit: str | None = None) -> str | None:
        """Check the revolutions of each table or constant against the terms that it stands beside.

        A factor may hold the 2π, so products are not judged.
        """
        if not any(map(_find_written_unit, nodes.walk(root))):
            return None
        scope = Scope(self._assembly, part)
        for k, terms in enumerate(unit_check.group_terms(root)):
            declared = [scope.declared_unit(term) for term in terms if term.op == "symbol"]
            targets = dict.fromkeys([*declared, unit if k == 0 else None])
            written = dict.fromkeys(map(_find_written_unit, terms))
            for given, wanted in itertools.product(written, targets):
                if fault := _cycles_for_radians(given, wanted):
                    return fault
        return None

    def _celsius_fault(
        self, part: int, root: Node, unit: str | None = None, is_difference: bool = False
    ) -> str | None:
        """A formula of variables may be a difference that is not declared as one."""
        wanted = celsius_check.DIFFERENCE if is_difference else celsius_check.EITHER
        if unit == "K" and not is_difference and all(n.op != "symbol" for n in nodes.walk(root)):
            wanted = celsius_check.TEMPERATURE
        return celsius_check.find_misused_celsius(
            root, functools.partial(self._weights, part), wanted
        )

    def _weights(self, part: int, symbol: Node) -> celsius_check.Weights | None:
        """Return whether a symbol in K is a temperature or a difference, as far as is declared."""
        scope = Scope(self._assembly, part)
        if isinstance(symbol.value[0], Table) or not is_temperature(scope.declared_unit(symbol)):
            return None
        if scope.is_difference(symbol):
            return celsius_check.DIFFERENCE
        return celsius_check.TEMPERATURE if scope.is_temperature(symbol) else celsius_check.EITHER

    def _fault(self, part: int, unit: str | None, value: Expression) -> str | None:
        if dimension_of(unit) is None:
            return None
        symbols = [node for node in nodes.walk(value._written) if node.op == "symbol"]
        units = [Scope(self._assembly, part).declared_unit(s) for s in symbols]
        return self._binding_fault(value._written, unit, tuple(zip(symbols, units, strict=True)))

    def _find_binding_fault(
        self, written: Node, unit: str, units: tuple[tuple[Node, str | None], ...]
    ) -> str | None:
        target = _leaf_of(dimension_of(unit) or {})
        dimensions = {symbol: dimension_of(each) for symbol, each in units}
        wrong = unit_check.check([nodes.verbatim("eq", written, target)], dimensions.get).wrong
        if not wrong:
            return _cycles_for_radians(dict(units).get(written), unit)
        given, _, wanted = wrong[0][1].rpartition(", but ")
        return f"{given}, where {unit} is needed" if wanted.startswith("`(1 ") else wrong[0][1]

    def _declared(self, writer: int, symbol: Node) -> Dimension | None:
        return dimension_of(Scope(self._assembly, writer).declared_unit(symbol))

    def _warn_once(self, key: object, message: str) -> None:
        if key not in self._warned:
            self._warned.add(key)
            warn(message)


def _leaf_of(dimension: Dimension) -> Node:
    return nodes.leaf("quantity", (1.0, tuple(dimension.items()), "1", 1.0), 0)


def _find_unread_tables(root: Node) -> dict[Node, str]:
    """Return the symbols of the tables whose values are in an unknown unit, with their messages."""
    symbols = [n for n in nodes.walk(root) if n.op == "symbol" and isinstance(n.value[0], Table)]
    messages = {symbol: symbol.value[0]._piecewise.facts.origins[-1].unread for symbol in symbols}
    return {symbol: message for symbol, message in messages.items() if message}


def _find_written_unit(node: Node) -> str:
    """Return the unit in which a constant, or the values of a called table, were written."""
    return node.value[2] if node.op == "quantity" else unit_check.find_table_unit(node)


def _cycles_for_radians(given: str | None, unit: str | None) -> str | None:
    """Return why two units of one dimension differ by 2π, if they do."""
    if not (given and unit) or given == unit or dimension_of(given) != dimension_of(unit):
        return None
    try:
        check_fit(given, unit)
    except ModelError as error:
        return str(error)
    return None


def _with_units(layout: Layout, units: Mapping[str, str], is_difference: bool = False) -> Layout:
    if not units:
        return layout

    def with_unit(info: Any) -> Any:
        if info.name not in units:
            return info
        return replace(
            info, unit=units[info.name], is_difference=info.is_difference or is_difference
        )

    variables, parameters = map(with_unit, layout.variables), map(with_unit, layout.parameters)
    return replace(layout, variables=tuple(variables), parameters=tuple(parameters))
