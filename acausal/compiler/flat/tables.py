"""Where a flat model looks tables up, and whether the tables of a run fit there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from acausal.compiler.flat.groups import Group
from acausal.compiler.flat.parameters import table_unit_fault
from acausal.core.arrays import Floats, Indices, Mask, equal_rows, joined, mask_of
from acausal.core.errors import ModelError, counted
from acausal.core.units.quantities import check_origin, dimension_of
from acausal.symbolic.caching import cached_by_shape
from acausal.symbolic.nodes import Node, parameter, walk
from acausal.tables.piecewise import Piecewise, is_handle, table_of

if TYPE_CHECKING:
    from acausal.compiler.flat.model import FlatModel

# How an argument changes: not at all, in a way that announces the pieces, or freely.
FIXED, SCHEDULED, FREE = range(3)


class Argument(NamedTuple):
    kind: int
    places: Indices
    """Slots, or parameters if it is fixed. In a branch that is not taken they stay in range."""
    unit: str | None
    is_difference: bool = False


@dataclass(frozen=True)
class Lookup:
    """One call of a table, for several parts."""

    source: int
    """The number of its line, or -1 in the value of a parameter."""
    parts: Indices
    tables: Indices
    """The parameters that hold them."""
    arguments: tuple[Argument, ...]
    driven: int = -1
    """The input in whose source it stands, if any."""
    is_input: bool = False
    """Whether the table is that source itself."""

    def take(self, chosen: Mask) -> Lookup:
        arguments = tuple(each._replace(places=each.places[chosen]) for each in self.arguments)
        parts, tables = self.parts[chosen], self.tables[chosen]
        return replace(self, parts=parts, tables=tables, arguments=arguments)

    def by_table(self, p: Floats) -> Iterator[tuple[Piecewise, Indices]]:
        """Each table, with the positions of the parts that use it. Numbers are left out."""
        members = np.flatnonzero(is_handle(p[self.tables]))
        for (handle,), alike in equal_rows(p[self.tables[members], None]):
            yield table_of(handle), members[alike]


def describe_table(flat: FlatModel, place: int, table: Piecewise, part: int) -> str:
    """For the table that a part reads from this parameter."""
    name = f" {table.facts.name!r}" if table.facts.name else ""
    if place in flat.parameters.named:
        return f"the table{name} in {flat.names.parameter_path(place)}"
    return f"the table{name} that {flat.names.describe_part(part)} uses"


def check_tables(flat: FlatModel, p: Floats) -> None:
    """Each table must be called, and with arguments that suit its axes."""
    found = is_handle(p)
    if not found.any():
        return
    for place in np.flatnonzero(found & parameter_uses(flat)[0])[:1]:
        raise _explain_uncalled(flat, p, place)
    _check_value_units(flat, p, found)
    for lookup in flat.lookups:
        for table, members in lookup.by_table(p):
            if fault := _argument_fault(lookup, table):
                place, part = lookup.tables[members[0]], lookup.parts[members[0]]
                text = f"{describe_table(flat, place, table, part)} {fault}."
                raise ModelError(text[0].upper() + text[1:] + where(flat, lookup))


def _check_value_units(flat: FlatModel, p: Floats, is_table: Mask) -> None:
    """A block's parameter gets its unit only when the model is compiled."""
    named, names = flat.parameters.named, flat.names
    places = named[is_table[named]]
    parts = np.searchsorted(names.parameter_base, places, side="right") - 1
    uses = np.c_[p[places], names.layout_of[parts], places - names.parameter_base[parts]]
    for _, alike in equal_rows(uses):
        place = int(places[alike[0]])
        part, info = names.parameter(place)
        if fault := table_unit_fault(table_of(p[place]), info):
            owner = names.describe_part(part)
            raise ModelError(f"{names.parameter_path(place)}, a parameter of {owner}: {fault}.")


def where(flat: FlatModel, lookup: Lookup) -> str:
    is_written = lookup.source >= 0 and flat.sources[lookup.source].file
    return f"\n  at {flat.sources[lookup.source]}" if is_written else ""


def _argument_fault(lookup: Lookup, table: Piecewise) -> str | None:
    count, given = len(table.axes), len(lookup.arguments)
    if count != given:
        axes = "one axis" if count == 1 else f"{count} axes"
        return f"has {axes}, but is called with {counted(given, 'argument')}; see the part's help"
    facts = zip(lookup.arguments, table.facts.units, table.facts.origins, strict=False)
    for axis, (argument, unit, origin) in enumerate(facts):
        which = "its axis" + f" {axis}" * (count > 1)
        if unit and argument.unit and dimension_of(unit) != dimension_of(argument.unit):
            return f"has {which} in {unit}, but is called with a value in {argument.unit}"
        if origin.unread and argument.unit is None:  # a formula or a signal may have any unit
            return f"cannot be called: {origin.unread}"
        try:
            check_origin(origin, argument.unit, argument.is_difference)
        except ModelError as error:
            return f"is called with a value in {argument.unit}, and on {which} {error}"
    return None


def parameter_uses(flat: FlatModel) -> tuple[Mask, Mask]:
    """For each parameter: whether anything computes with it, and whether anything reads it."""
    events, size = flat.events, len(flat.parameters.given)
    groups: list[Group] = [*flat.groups, *events.logic, *events.values]
    groups += [group for group in flat.parameters.bindings if group.shape is not parameter(0)]
    numbers = [group.parameters[:, _computed_with(group.shape)].ravel() for group in groups]
    numbers += [flat.start[flat.start >= 0], [*flat.initial.values(), *flat.guess.values()]]  # type: ignore[list-item]
    read = [group.parameters.ravel() for group in [*groups, *flat.parameters.bindings]]
    return mask_of(size, joined([*numbers, events.delays.seconds])), mask_of(size, joined(read))


@cached_by_shape(2_000)
def _computed_with(shape: Node) -> list[int]:
    operands = [shape]
    for node in walk(shape):
        operands += node.args[2:] if node.op in ("lookup", "trait") else node.args
    return sorted({node.value for node in operands if node.op == "parameter"})


def _explain_uncalled(flat: FlatModel, p: Floats, place: int) -> ModelError:
    named = flat.parameters.named
    holders = named[p[named] == p[place]]
    if len(holders) == 0:
        return ModelError("A table stands where a number is needed. Call it, as in table(x).")
    place = place if place in holders else holders[0]
    part, info = flat.names.parameter(place)
    return ModelError(
        f"{flat.names.parameter_path(place)} is given a table, but "
        f"{flat.names.describe_part(part)} takes {info.name} as a number. Use a part that takes a "
        f"table, such as TableResistor. In a part of your own, call it: self.{info.name}(x)."
    )
