"""Computes the parameters of a run, and checks their ranges and the tables among them."""

from collections.abc import Mapping

import numpy as np

from acausal.compiler.flat.flat_model import FlatModel, Lookup
from acausal.core.arrays import Indices, Mask, equal_rows, indices, joined, mask_of
from acausal.core.errors import ModelError, counted, listing
from acausal.core.units.quantities import check_origin, dimension_of
from acausal.ir.names import Names
from acausal.ir.quantities import find_range_fault, find_table_unit_fault
from acausal.symbolic.callees import find_fault
from acausal.symbolic.nodes import Node, cache_by_template, parameter, walk
from acausal.tables.parameter_array import ParameterArray
from acausal.tables.piecewise import Piecewise

Changes = Mapping[int, float | Piecewise]
"""New values for some parameters, by index."""


def override_given(flat: FlatModel, overrides: Changes) -> ParameterArray:
    p = flat.parameters.given.take(...)
    p.assign(list(overrides), ParameterArray.collect(overrides.values()))
    return p


def evaluate_parameters(flat: FlatModel, overrides: Changes) -> ParameterArray:
    """Return all parameters for one run. An override takes the place of a binding."""
    named, p = flat.parameters.named, override_given(flat, overrides)
    is_overridden = mask_of(len(p), list(overrides))
    waiting = [batch.take(~is_overridden[batch.rows]) for batch in flat.parameters.bindings]
    is_pending = mask_of(len(p), joined([batch.rows for batch in waiting]))
    _check_none_missing(
        flat.names, named[np.isnan(p[named]) & ~p.is_table(named) & ~is_pending[named]]
    )
    while waiting := [batch for batch in waiting if len(batch)]:
        before = is_pending.sum()
        for index, batch in enumerate(waiting):
            is_ready = ~is_pending[batch.parameters].any(axis=1)
            ready, waiting[index] = batch.take(is_ready), batch.take(~is_ready)
            ready.evaluate_bindings(p)
            is_pending[ready.rows] = False
        if is_pending.sum() == before:
            circle = _list_paths(flat.names, named[is_pending[named]])
            raise ModelError(
                f"These parameters are defined by each other: {circle}. Give one of them a number."
            )
    _check_tables(flat, p)
    _check_ranges(flat, p.take(named))
    return p


def find_parameter_uses(flat: FlatModel) -> tuple[Mask, Mask]:
    """Return for each parameter whether it is used as a number, and whether it is read at all."""
    events, bindings, size = flat.events, flat.parameters.bindings, len(flat.parameters.given)
    batches = [*flat.batches, *events.logic, *events.values]
    batches += [batch for batch in bindings if batch.template is not parameter(0)]
    numbers = [batch.parameters[:, _find_operands(batch.template)].ravel() for batch in batches]
    numbers += [flat.start[flat.start >= 0], events.delays.seconds]
    numbers += [indices([*flat.initial.values(), *flat.guess.values()])]
    read = [batch.parameters.ravel() for batch in [*batches, *bindings]]
    return mask_of(size, joined(numbers)), mask_of(size, joined(read))


def describe_table(flat: FlatModel, place: int, table: Piecewise, part: int) -> str:
    """Name the table that a part reads from the parameter `place`, for a message."""
    name = f" {table.facts.name!r}" if table.facts.name else ""
    if place in flat.parameters.named:
        return f"the table{name} in {flat.names.parameter_path(place)}"
    return f"the table{name} that {flat.names.describe_part(part)} uses"


def cite_call(flat: FlatModel, lookup: Lookup) -> str:
    """Return the last line of a message, with the equation that calls a table."""
    is_written = lookup.source >= 0 and flat.sources[lookup.source].file
    return f"\n  at {flat.sources[lookup.source]}" if is_written else ""


def _check_none_missing(names: Names, missing: Indices) -> None:
    if len(missing) == 0:
        return
    part, info = names.parameter(missing[0])
    path, unit = names.path(part, info.name), f" in {info.unit}" if info.unit else ""
    remedy = ", or connect it to an output" if info.is_input else ""
    others = f" Also missing: {_list_paths(names, missing[1:])}." if len(missing) > 1 else ""
    raise ModelError(
        f"{path} has no value. Give {names.describe_part(part)} its "
        f"{'input' if info.is_input else 'parameter'} {info.name}{unit}{remedy}.{others}"
    )


def _check_ranges(flat: FlatModel, values: ParameterArray) -> None:
    parameters, lowest, highest = flat.parameters, values.numbers.copy(), values.numbers.copy()
    for table, members in values.group_by_table():
        lowest[members], highest[members] = table.facts.lowest, table.facts.highest
    wrong = np.flatnonzero(~((lowest >= parameters.low) & (highest <= parameters.high)))
    if len(wrong):
        place = parameters.named[wrong[0]]
        part, info = flat.names.parameter(place)
        fault = find_fault(batch.template for batch in parameters.bindings if place in batch.rows)
        raise ModelError(
            f"{flat.names.describe_parameter(part, info.name)}: "
            f"{fault or find_range_fault(values.get(wrong[0]), info)}."
        ) from (fault.error if fault else None)


def _check_tables(flat: FlatModel, p: ParameterArray) -> None:
    """Check that each table is called, and with arguments that suit its axes."""
    if not p.tables:
        return
    is_table = p.is_table()
    if len(uncalled := np.flatnonzero(is_table & find_parameter_uses(flat)[0])):
        raise _explain_uncalled(flat, p, uncalled[0])
    _check_value_units(flat, p, is_table)
    for lookup in flat.lookups:
        for table, members in p.group_by_table(lookup.tables):
            if fault := _find_argument_fault(lookup, table):
                place, part = lookup.tables[members[0]], lookup.parts[members[0]]
                text = f"{describe_table(flat, place, table, part)} {fault}."
                raise ModelError(text[0].upper() + text[1:] + cite_call(flat, lookup))


def _check_value_units(flat: FlatModel, p: ParameterArray, is_table: Mask) -> None:
    """Check the units again, since a block's parameter gets its unit only with the whole model."""
    named, names = flat.parameters.named, flat.names
    places = named[is_table[named]]
    parts = names.find_parameter_owners(places)
    assert p.index is not None
    uses = np.c_[
        p.index[places], names.declarations_of[parts], places - names.parameter_base[parts]
    ]
    for _, alike in equal_rows(uses):
        part, info = names.parameter(place := int(places[alike[0]]))
        if fault := find_table_unit_fault(p.get_table(place), info):
            raise ModelError(f"{names.describe_parameter(part, info.name)}: {fault}.")


def _find_argument_fault(lookup: Lookup, table: Piecewise) -> str | None:
    count, given = len(table.axes), len(lookup.arguments)
    if count != given:
        axes = "one axis" if count == 1 else f"{count} axes"
        return f"has {axes}, but is called with {counted(given, 'argument')}; see the part's help"
    facts = zip(lookup.arguments, table.facts.units, table.facts.origins, strict=False)
    for axis, (argument, unit, origin) in enumerate(facts):
        which = f"its axis {axis}" if count > 1 else "its axis"
        if unit and argument.unit and dimension_of(unit) != dimension_of(argument.unit):
            return f"has {which} in {unit}, but is called with a value in {argument.unit}"
        if origin.unread and argument.unit is None:  # a formula or a signal may have any unit
            return f"cannot be called: {origin.unread}"
        try:
            check_origin(origin, argument.unit, argument.is_difference)
        except ModelError as error:
            return f"is called with a value in {argument.unit}, and on {which} {error}"
    return None


@cache_by_template(2_000)
def _find_operands(template: Node) -> list[int]:
    """Return the columns of the parameters that a template uses as numbers, not as tables."""
    operands = [template]
    for node in walk(template):
        operands += node.args[2:] if node.op in ("lookup", "trait") else node.args
    return sorted({node.value for node in operands if node.op == "parameter"})


def _explain_uncalled(flat: FlatModel, p: ParameterArray, place: int) -> ModelError:
    named = flat.parameters.named
    holders = named[p.take(named).find_uses(p.get_table(place))]
    if len(holders) == 0:
        return ModelError("A table stands where a number is needed. Call it, as in table(x).")
    place = place if place in holders else holders[0]
    part, info = flat.names.parameter(place)
    return ModelError(
        f"{flat.names.parameter_path(place)} is given a table, but "
        f"{flat.names.describe_part(part)} takes {info.name} as a number. Use a part that takes a "
        f"table, such as TableResistor. In a part of your own, call it: self.{info.name}(x)."
    )


def _list_paths(names: Names, parameters: Indices) -> str:
    return listing([names.parameter_path(p) for p in parameters[:8]], total=len(parameters))
