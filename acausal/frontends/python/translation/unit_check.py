"""Checks the units throughout a model, and gives quantities the units that equations imply."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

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
from acausal.frontends.python.language.declarations import Parameter, WrittenUnit
from acausal.frontends.python.language.expressions import Expression
from acausal.frontends.python.language.statements import Energy
from acausal.frontends.python.translation import celsius_check
from acausal.frontends.python.translation.dimension_check import (
    check_dimensions,
    find_written_unit,
    group_terms,
)
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.frontends.python.translation.part_classes import PartClass
from acausal.frontends.python.translation.resolver import Resolver
from acausal.ir.names import ORDERS, Names
from acausal.ir.quantities import Declarations
from acausal.ir.references import is_absolute_temperature, is_temperature_difference
from acausal.ir.source import Source
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node
from acausal.tables.table import Table, get_piecewise

_MARKED: Dimension = {"marked": 1}
"""A dimension of its own, by which the quantities that share a unit are found."""


class UnitCheck:
    """Checks the units of one model. In each method, `part` has written the expression."""

    def __init__(
        self, hierarchy: Hierarchy, names: Names, make_resolver: Callable[[int], Resolver]
    ):
        self._hierarchy, self._names, self._make_resolver = hierarchy, names, make_resolver
        self._written: dict[PartClass, list[Node]] = {}
        self._implied: dict[PartClass, dict[str, str]] = {}
        self._block_outputs: dict[int, tuple[str, str, bool]] = {}
        """For a block without units: its output, and the unit of the input that this drives."""
        self._block_inputs: list[tuple[int, str, tuple[str | None, bool]]] = []
        """The inputs of blocks whose parameters were given with units, and the signals' units."""
        self._warned: set[object] = set()
        self._compare_units = functools.lru_cache(maxsize=1_000)(_compare_units)

    def check_equations(self, cls: PartClass, equations: list[tuple[Node, Source]]) -> None:
        part, written = cls.instances[0], [node for node, _ in equations]
        title = self._names.describe_part(part)
        findings = check_dimensions(written, self._make_dimension_finder(part))
        if findings.wrong:
            index, fault = findings.wrong[0]
            raise ModelError(
                f"The units in an equation of {title} do not agree: {fault}. Look for a missing "
                f"factor or a wrong declaration.\n  at {equations[index][1]}"
            )
        for root, source in [equations[index] for index in findings.with_data]:
            misuse = self._find_celsius_fault(part, root) or self._find_turns_fault(part, root)
            if misuse := misuse or self._find_unread_fault(part, root, findings.implied):
                raise ModelError(f"In an equation of {title}, {misuse}.\n  at {source}")
        for index, fault in findings.doubtful:
            self._warn_once(
                equations[index][1].place,
                f"An equation of {title} holds only if a plain number in it has a unit: {fault}. "
                "Make that number a Parameter with its unit, or write it like "
                f"ac.quantity('26 mV').\n  at {equations[index][1]}",
            )
        self._written[cls] = written
        own = self._select_own(part, findings.implied)
        self._implied[cls] = {name: ImpliedUnit(unit_text(dimension)) for name, dimension in own}

    def check_parameter(self, part: int, name: str, declared: Parameter, value: Expression) -> None:
        hierarchy, names = self._hierarchy, self._names
        fault = self._find_unit_fault(part, declared.unit, value)
        if fault := fault or self._find_value_fault(part, name, value):
            raise ModelError(f"{names.describe_parameter(part, name)}: {fault}.")
        # A "1 degC" that an outer parameter has made 274.15 K is hardly meant as a difference.
        is_copy = declared.difference and value._node.op == "symbol"
        if is_copy and (found := hierarchy.locate(*value._node.value)):
            given, written = hierarchy.find_given(*found), hierarchy.find_written_unit(*found)
            if written and written.has_offset:
                self._warn_once(
                    (names.declarations_of[found[0]], found[1]),
                    f"{names.path(part, name)} is a difference, and gets {given:g} K from "
                    f"{names.path(*found)}. Declare that with difference=True, or give it in K.",
                )

    def check_declared_start(self, part: int, name: str, value: Expression) -> None:
        self.check_start(part, int(self._names.locate_variable(part, name)) * ORDERS, value)

    def check_start(self, part: int, slot: int, value: Expression) -> None:
        """Check the constants in a formula for an initial value, a guess or a start."""
        unit, is_difference = self._names.slot_unit(slot), self._names.is_difference_slot(slot)
        fault = self._find_celsius_fault(part, value._written, unit, is_difference)
        fault = fault or self._find_turns_fault(part, value._written, unit)
        if value._written.op == "quantity":
            fault = fault or self._find_unit_fault(part, unit, value)
        if fault:
            raise ModelError(f"The initial value of {self._names.slot_path(slot)}: {fault}.")

    def check_energy(self, cls: PartClass, energy: Energy) -> None:
        part, unit = cls.instances[0], "J" if energy.role == "stored" else "W"
        for value in energy.values or ():
            if fault := self._find_unit_fault(part, unit, value):
                title = self._names.describe_part(part)
                raise ModelError(f"In the energy of {title}: {fault}.\n  at {energy.source}")

    def check_signal(self, part: int, name: str, value: Expression) -> None:
        """Check the source of an input.

        A signal may stand for another quantity, as a tachometer's does. So another unit only warns.
        """
        hierarchy, names, signal = self._hierarchy, self._names, value._node
        unit, resolver = names.unit(part, name), self._make_resolver(part)
        if misuse := self._find_value_fault(part, name, value):
            raise ModelError(f"{names.path(part, name)}: {misuse}.")
        if fault := self._find_unit_fault(part, unit, value):
            if "2π" in fault and signal.is_fixed:
                raise ModelError(f"{names.path(part, name)}: {fault}.")
            self._warn_once(
                (names.declarations_of[part], name),
                f"{names.path(part, name)}: {fault}. Its number is taken as it is; if that is "
                "meant, multiply it by a gain.",
            )
        elif signal.op == "symbol" and unit is None:
            if part >= hierarchy.first and hierarchy.get_part(part)._settings.get("_units"):
                is_difference = is_temperature_difference(signal, resolver.look_up)
                self._block_inputs.append((part, name, (resolver.find_unit(signal), is_difference)))
        elif signal.op == "symbol" and unit:
            block, output = resolver.locate(signal)
            if block >= hierarchy.first and names.unit(block, output) is None:
                meaning = output, unit, names.is_difference(part, name)
                self._block_outputs.setdefault(block, meaning)

    def apply_inferred_units(self) -> None:
        """Write the implied units into the names, and check the values that had no unit to fit.

        A block whose output has no unit takes that of the input which it drives.
        """
        names, hierarchy = self._names, self._hierarchy
        for cls, units in self._implied.items():
            index = names.declarations_of[cls.instances[0]]
            names.declarations[index] = _add_units(cls.declarations, units)
        added: dict[object, int] = {}
        for block, (output, unit, is_difference) in self._block_outputs.items():
            cls = hierarchy.get_class(block)
            if (key := (cls, output, unit, is_difference)) not in added:
                added[key] = len(names.declarations)
                units = dict.fromkeys([output, *self._find_alike(cls, output)], unit)
                own = names.get_declarations(block)
                names.declarations.append(_add_units(own, units, is_difference))
            names.declarations_of[block] = added[key]
        # What a block compares with its input, or adds to it, must fit the signal at that input.
        fed = {
            (block, name): meaning
            for block, signal, meaning in self._block_inputs
            for name in self._find_alike(hierarchy.get_class(block), signal)
        }
        for cls in hierarchy.classes.values():
            unitless = [info.name for info in cls.declarations.parameters if info.unit is None]
            for name, part in itertools.product(unitless, cls.instances):
                if written := hierarchy.find_written_unit(part, name):
                    self._check_given(part, name, written, *fed.get((part, name), (None, False)))

    def _check_given(
        self, part: int, name: str, written: WrittenUnit, fed_unit: str | None, is_difference: bool
    ) -> None:
        """Check a value that was converted before its parameter had a unit."""
        names = self._names
        is_difference = (is_difference or names.is_difference(part, name)) and written.has_offset
        units = [unit for unit in (names.unit(part, name), fed_unit) if unit]
        try:
            for unit in units:
                check_fit(written.text, unit, is_difference)
            if not units:
                check_is_plain(written.text)
        except ModelError as error:
            raise ModelError(f"{names.describe_parameter(part, name)}: {error}.") from None

    def _find_alike(self, cls: PartClass, name: str) -> list[str]:
        """Return the quantities of a class that must have the same unit as this one."""
        part = cls.instances[0]
        find_dimension = self._make_dimension_finder(part)

        def mark(symbol: Node) -> Dimension | None:
            return _MARKED if self._find_own_name(part, symbol) == name else find_dimension(symbol)

        implied = check_dimensions(self._written[cls], mark).implied
        return [own for own, dimension in self._select_own(part, implied) if dimension == _MARKED]

    def _select_own(
        self, part: int, implied: dict[Node, Dimension]
    ) -> Iterator[tuple[str, Dimension]]:
        for symbol, dimension in implied.items():
            if name := self._find_own_name(part, symbol):
                yield name, dimension

    def _find_own_name(self, part: int, symbol: Node) -> str | None:
        if isinstance(symbol.value[0], Table):
            return None
        owner, name = self._make_resolver(part).locate(symbol)
        return name if owner == part else None

    def _make_dimension_finder(self, part: int) -> Callable[[Node], Dimension | None]:
        resolver = self._make_resolver(part)
        return lambda symbol: dimension_of(resolver.find_unit(symbol))

    def _find_unit_fault(self, part: int, unit: str | None, value: Expression) -> str | None:
        """Return why an expression cannot be in this unit, if it cannot."""
        if unit is None or dimension_of(unit) is None:
            return None
        find_unit = self._make_resolver(part).find_unit
        units = tuple((n, find_unit(n)) for n in nodes.walk(value._written) if n.op == "symbol")
        return self._compare_units(value._written, unit, units)

    def _find_value_fault(self, part: int, name: str, value: Expression) -> str | None:
        """Return why a formula would give this parameter or input a wrong number, if it would."""
        if (written := value._written).op == "symbol":
            return None
        unit, is_difference = self._names.unit(part, name), self._names.is_difference(part, name)
        misuse = self._find_celsius_fault(part, written, unit, is_difference)
        misuse = misuse or self._find_turns_fault(part, written, unit)
        if misuse or not (has_dimension(unit) and _find_unread_tables(written)):
            return misuse
        findings = check_dimensions([_equate(written, unit)], self._make_dimension_finder(part))
        return self._find_unread_fault(part, written, findings.implied, unit)

    def _find_unread_fault(
        self, part: int, root: Node, implied: Mapping[Node, Dimension], unit: str | None = None
    ) -> str | None:
        """Refuse a table whose unit is unknown, unless it is a plain factor among dimensions."""
        for table, message in _find_unread_tables(root).items():
            symbols = [node for node in nodes.walk(root) if node.op == "symbol"]
            units = [unit, *map(self._make_resolver(part).find_unit, symbols)]
            dimensions = [dimension_of(each) for each in units if has_dimension(each)]
            may_be_angle = {} in dimensions
            if dimensions and (implied.get(table) != {} or may_be_angle):
                return message
        return None

    def _find_turns_fault(self, part: int, root: Node, unit: str | None = None) -> str | None:
        """Check the revolutions of each table or constant against the terms that it stands beside.

        A factor may hold the 2π, so products are not judged.
        """
        if not any(map(find_written_unit, nodes.walk(root))):
            return None
        resolver = self._make_resolver(part)
        for k, terms in enumerate(group_terms(root)):
            declared = [resolver.find_unit(term) for term in terms if term.op == "symbol"]
            targets = dict.fromkeys([*declared, unit if k == 0 else None])
            written = dict.fromkeys(map(find_written_unit, terms))
            for given, wanted in itertools.product(written, targets):
                if fault := _find_two_pi_fault(given, wanted):
                    return fault
        return None

    def _find_celsius_fault(
        self, part: int, root: Node, unit: str | None = None, is_difference: bool = False
    ) -> str | None:
        """Return why a value in °C is misused in a formula, if it is."""

        def find_weights(symbol: Node) -> celsius_check.Weights | None:
            quantity = self._make_resolver(part).look_up(symbol)
            if quantity is None or not is_temperature(quantity[0].unit):
                return None
            if quantity[0].is_difference:
                return celsius_check.DIFFERENCE
            is_absolute = is_absolute_temperature(quantity)
            return celsius_check.TEMPERATURE if is_absolute else celsius_check.EITHER

        # A formula of variables may be a difference that is not declared as one.
        wanted = celsius_check.DIFFERENCE if is_difference else celsius_check.EITHER
        if unit == "K" and not is_difference and all(n.op != "symbol" for n in nodes.walk(root)):
            wanted = celsius_check.TEMPERATURE
        return celsius_check.find_misused_celsius(root, find_weights, wanted)

    def _warn_once(self, key: object, message: str) -> None:
        if key not in self._warned:
            self._warned.add(key)
            warn(message)


def _equate(written: Node, unit: str | None) -> Node:
    """Return the equation `written == 1 unit`."""
    dimension = tuple((dimension_of(unit) or {}).items())
    return nodes.verbatim("eq", written, nodes.leaf("quantity", (1.0, dimension, "1", 1.0), 0))


def _compare_units(
    written: Node, unit: str, units: tuple[tuple[Node, str | None], ...]
) -> str | None:
    dimensions = {symbol: dimension_of(each) for symbol, each in units}
    wrong = check_dimensions([_equate(written, unit)], dimensions.get).wrong
    if not wrong:
        return _find_two_pi_fault(dict(units).get(written), unit)
    given, _, wanted = wrong[0][1].rpartition(", but ")
    return f"{given}, where {unit} is needed" if wanted.startswith("`(1 ") else wrong[0][1]


def _find_unread_tables(root: Node) -> dict[Node, str]:
    """Return the symbols of the tables whose values are in an unknown unit, with their messages."""
    symbols = [n for n in nodes.walk(root) if n.op == "symbol" and isinstance(n.value[0], Table)]
    messages = {
        symbol: get_piecewise(symbol.value[0]).facts.origins[-1].unread for symbol in symbols
    }
    return {symbol: message for symbol, message in messages.items() if message}


def _find_two_pi_fault(given: str | None, unit: str | None) -> str | None:
    """Return why two units of one dimension differ by 2π, if they do."""
    if not (given and unit) or given == unit or dimension_of(given) != dimension_of(unit):
        return None
    try:
        check_fit(given, unit)
    except ModelError as error:
        return str(error)
    return None


def _add_units(
    own: Declarations, units: Mapping[str, str], is_difference: bool = False
) -> Declarations:
    def add_unit(info: Any) -> Any:
        if info.name not in units:
            return info
        return replace(
            info, unit=units[info.name], is_difference=info.is_difference or is_difference
        )

    variables, parameters = map(add_unit, own.variables), map(add_unit, own.parameters)
    return replace(own, variables=tuple(variables), parameters=tuple(parameters))
