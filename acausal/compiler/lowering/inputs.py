"""Gives every input, and every output that a connection drives, the one row that determines it."""

from dataclasses import replace

import numpy as np

from acausal.compiler.flat.batches import build_constant_terms, build_linear_terms, select_rows
from acausal.compiler.flat.flat_model import INPUT, FlatModel
from acausal.compiler.lowering.behaviour import EquationLowering
from acausal.compiler.lowering.builder import FlatBuilder
from acausal.core.arrays import indices, mask_of
from acausal.ir.model_ir import Binding
from acausal.ir.names import MINUS_ONE_PARAMETER, ONE_PARAMETER, ORDERS, REPLACED
from acausal.ir.references import OUTSIDE
from acausal.symbolic import nodes
from acausal.symbolic.nodes import Node
from acausal.tables.parameter_array import Reading


class InputLowering:
    """Adds the rows when it is made. `rows` and `driven` are then those of the flat model."""

    def __init__(self, builder: FlatBuilder) -> None:
        self._builder = builder
        self.rows = dict(builder.base.input_row)
        self.driven = set(builder.base.driven_inputs)
        model, names = builder.model, builder.names
        self._add_signals()
        lines = []
        for cls in model.classes:
            for name in [info.name for info in cls.declarations.parameters if info.is_input]:
                variables = names.locate_variable(cls.instances, name)
                parameters = names.locate_parameter(cls.instances, name)
                for entry in np.column_stack([cls.instances, variables, parameters]).tolist():
                    if entry[1] not in model.signals:
                        lines.append(self._add_source(*entry))
        for variable in [each for each in model.inputs if each < builder.base.variable_count]:
            part, parameter = names.variable(variable)[0], names.find_input_parameter(variable)
            lines.append(self._add_source(part, variable, parameter))
        # Such a row says `parameter - input = 0`, or `input - formula = 0`.
        rows, variables, parameters = indices(lines).reshape(-1, 3).T
        is_plain = np.array([each not in self.driven for each in variables.tolist()], dtype=bool)
        signs = np.where(is_plain, MINUS_ONE_PARAMETER, ONE_PARAMETER)
        builder.linear_terms.append(build_linear_terms(rows, variables * ORDERS, signs, rows))
        builder.linear_terms.append(build_constant_terms(rows, parameters, rows).take(is_plain))

    def _add_signals(self) -> None:
        builder, signals, listed = self._builder, self._builder.model.signals, []
        for variable in signals:
            part, info = builder.names.variable(variable)
            listed.append(row := int(builder.add_rows(part, INPUT)))
            if info.role == "input":
                self.rows[variable] = row
                self.driven.add(variable)
                builder.changes[builder.names.locate_parameter(part, info.name)] = 0.0  # unused
        rows = indices(listed)
        for variables, sign in ((signals, ONE_PARAMETER), (signals.values(), MINUS_ONE_PARAMETER)):
            slots, signs = indices(list(variables)) * ORDERS, np.full(len(rows), sign)
            builder.linear_terms.append(build_linear_terms(rows, slots, signs, rows))

    def _add_source(self, part: int, variable: int, parameter: int) -> tuple[int, int, int]:
        """Add what an input follows, and return its row, its variable and its parameter."""
        builder = self._builder
        if variable not in self.rows:
            self.rows[variable] = int(builder.add_rows(part, INPUT))
        builder.events.outside.pop(variable, None)
        self.driven.discard(variable)
        if source := builder.model.inputs.get(variable):
            self._add_formula(source, variable, parameter)
        return self.rows[variable], variable, parameter

    def _add_formula(self, source: Binding, variable: int, parameter: int) -> None:
        builder, value = self._builder, source.value
        if not isinstance(value, Node):
            builder.changes[parameter] = value
            return
        lowering = EquationLowering(builder, source.part, driven=variable)
        if value.is_fixed:
            lowering.bind(parameter, value)
            if value.op != "table":
                return
            table = lowering.scope.refer_to_parameters(parameter)
            call = nodes.apply("lookup", nodes.reading(Reading((0,))), table, nodes.TIME)
            lowering.add_equation(-call, INPUT, self.rows[variable])
            builder.lookups[-1] = replace(builder.lookups[-1], is_input=True)
        else:
            if value is OUTSIDE:
                positions, value = lowering.scope.add_discrete_state(INPUT)
                builder.events.outside[variable] = int(positions[0])
            lowering.add_equation(-value, INPUT, self.rows[variable])
            builder.changes[parameter] = 0.0  # nothing reads it
        self.driven.add(variable)


def remove_sources(flat: FlatModel, inputs: list[int]) -> FlatModel:
    """Return the model without the sources of these input variables, as a base for new ones."""
    paths = list(map(flat.names.variable_path, inputs))
    prefixes = tuple(path + "." for path in paths)
    names = replace(
        flat.names,
        paths=[REPLACED + p if (p + ".").startswith(prefixes) else p for p in flat.names.paths],
        other_paths={p: k for p, k in flat.names.other_paths.items() if p not in paths},
    )
    kept_rows = ~mask_of(flat.row_count, [flat.input_row[variable] for variable in inputs])
    parameters = list(map(flat.names.find_input_parameter, inputs))
    bindings = select_rows(flat.parameters.bindings, ~mask_of(names.parameter_count, parameters))
    lookups = [
        lookup.take(np.array([not names.paths[k].startswith(REPLACED) for k in lookup.parts]))
        for lookup in flat.lookups
        if lookup.driven not in inputs
    ]
    return replace(
        flat,
        names=names,
        parameters=replace(flat.parameters, bindings=bindings),
        batches=select_rows(flat.batches, kept_rows),
        lookups=[lookup for lookup in lookups if len(lookup.parts)],
    )
