"""Runs the steps that turn the IR into a flat model."""

import numpy as np

from acausal.compiler.flat.batches import find_incidence, merge_batches
from acausal.compiler.flat.flat_model import HOLD, Drawings, Figure, FlatModel, Parameters
from acausal.compiler.lowering.behaviour import EquationLowering
from acausal.compiler.lowering.builder import FlatBuilder
from acausal.compiler.lowering.connection_sets import ConnectionSets
from acausal.compiler.lowering.inputs import InputLowering
from acausal.compiler.lowering.overconstrained import SpanningForest
from acausal.compiler.lowering.power_balance import PowerBalances
from acausal.compiler.lowering.scope import Scope
from acausal.compiler.lowering.templates import FormulaCollector
from acausal.core.arrays import Indices, Mask, equal_rows, indices, joined, mask_of, narrow
from acausal.ir.model_ir import Binding, Class, ModelIR
from acausal.ir.names import ORDERS
from acausal.ir.references import refer_to_own_variable
from acausal.ir.source import Source
from acausal.symbolic.nodes import Node
from acausal.tables.parameter_array import ParameterArray


def lower_model(model: ModelIR, base: FlatModel | None = None) -> FlatModel:
    """Return the flat model. For an extension, `base` is the flat model that it extends."""
    base = base or FlatModel()
    builder = FlatBuilder(base, model)
    _add_discrete_variables(builder)
    sets = ConnectionSets(builder)
    inputs = InputLowering(builder)
    mechanism = SpanningForest(builder, sets).cut_loops()
    for parameter, (part, value) in model.bindings.items():
        assert isinstance(value, Node)
        EquationLowering(builder, part).bind(parameter, value)
    balances = PowerBalances(base.energy)
    figures, coordinates = list(base.drawings.figures), FormulaCollector(base.drawings.row_count)
    for cls in model.classes:
        for is_open, members in equal_rows(sets.find_open(cls)):
            lowering = EquationLowering(builder, cls.instances[members])
            open_values = _fix_open_connectors(lowering, cls, is_open)
            balances.add(lowering.scope, cls, is_open, sets.find_passed_on(cls))
            for style, points in cls.drawings:
                rows = [[lowering.scope.add_formula(coordinates, x) for x in p] for p in points]
                figures.append(Figure(style, np.moveaxis(np.atleast_3d(indices(rows)), -1, 0)))
            lowering.add_behaviour(cls, open_values)
    start = _add_start_values(builder)
    initial = base.initial | _add_conditions(builder, model.initial)
    guess = base.guess | _add_conditions(builder, model.guess)

    # Building a batch may add parameters, so the parameters and the names come last.
    store = builder.store
    batches = merge_batches(
        [*base.batches, *builder.terms.build_batches(store), *builder.linear_terms]
    )
    auxiliaries = base.auxiliaries + builder.auxiliaries.build_batches(store)
    events, energy = builder.events.build(store), balances.build(store)
    drawn = base.drawings.batches + coordinates.build_batches(store)
    parameters = _build_parameters(builder)
    slots = find_incidence(batches)[1]
    is_differentiated = mask_of(builder.variable_count, slots[slots % ORDERS > 0] // ORDERS)
    node_of, balance_row = sets.merge_nodes(is_differentiated)
    node_of[: base.variable_count] = base.node_of
    balance_row[: base.variable_count] = base.balance_row
    return FlatModel(
        names=builder.build_names(),
        parameters=parameters,
        batches=batches,
        sources=list(builder.sources),
        row_source=indices(builder.row_source),
        row_part=indices(builder.row_part),
        imbalances=base.imbalances + model.imbalances,
        requirements=builder.requirements,
        lookups=builder.lookups,
        events=events,
        energy=energy,
        drawings=Drawings(figures, drawn, coordinates.count),
        topology=base.topology if model.first_part else model.topology,
        mechanism=mechanism,
        node_of=node_of,
        balance_row=narrow(balance_row, np.int32),
        input_row=inputs.rows,
        driven_inputs=frozenset(inputs.driven),
        start=narrow(start, np.int32),
        auxiliaries=auxiliaries,
        warnings=base.warnings,
        initial=initial,
        guess=guess,
    )


def _add_discrete_variables(builder: FlatBuilder) -> None:
    """Give each discrete variable a discrete state, and a row that makes it equal to that."""
    for cls in builder.model.classes:
        for name in [info.name for info in cls.declarations.variables if info.role == "discrete"]:
            scope = Scope(builder, cls.instances)
            variables = builder.names.locate_variable(cls.instances, name)
            positions, state = scope.add_discrete_state(HOLD)
            builder.events.add("discretes", positions, variables)
            builder.events.position_of |= zip(variables.tolist(), positions.tolist(), strict=True)
            rows = builder.add_rows(scope.parts, HOLD)
            scope.add_terms(refer_to_own_variable(name) - state, rows)


def _fix_open_connectors(lowering: EquationLowering, cls: Class, is_open: Mask) -> dict[Node, Node]:
    """Add the equations for the across variables of open connectors, and return their values."""
    values: dict[Node, Node] = {}
    for connector in [each for k, each in enumerate(cls.connectors) if is_open[k]]:
        source = lowering.scope.builder.number_source(Source(f"{connector.name} is unconnected"))
        for member, value in (connector.unconnected or {}).items():
            across = refer_to_own_variable(f"{connector.name}.{member}")
            lowering.add_equation(across - value, source)
            values[across] = value
    return values


def _add_start_values(builder: FlatBuilder) -> Indices:
    """Return for each variable the parameter that holds its start value, or -1."""
    start = np.full(builder.variable_count, -1)
    start[: builder.base.variable_count] = builder.base.start
    for cls in builder.model.classes:
        lowering = EquationLowering(builder, cls.instances)
        for name, value in cls.starts.items():
            variables = builder.names.locate_variable(cls.instances, name)
            start[variables] = lowering.add_parameter(value)
    return start


def _add_conditions(builder: FlatBuilder, conditions: dict[int, Binding]) -> dict[int, int]:
    """Return for each slot the parameter that holds its initial value or its guess."""
    return {
        slot: int(EquationLowering(builder, part).add_parameter(value))
        if isinstance(value, Node)
        else builder.store_one(value)
        for slot, (part, value) in conditions.items()
    }


def _build_parameters(builder: FlatBuilder) -> Parameters:
    earlier = builder.base.parameters
    named, low, high = [earlier.named], [earlier.low], [earlier.high]
    for cls in builder.model.classes:
        infos, bases = cls.declarations.parameters, builder.names.parameter_base[cls.instances]
        named.append((bases[:, None] + np.arange(len(infos))).ravel())
        low.append(np.tile([info.low for info in infos], len(bases)))
        high.append(np.tile([info.high for info in infos], len(bases)))
    bindings = earlier.bindings + builder.bindings.build_batches(builder.store)
    bounds = joined(low, np.float64), joined(high, np.float64)
    given = earlier.given.with_numbers(np.array(builder.given))
    given.assign(list(builder.changes), ParameterArray.collect(builder.changes.values()))
    return Parameters(given, bindings, joined(named), *bounds)
