"""Writes the IR as text, for `acausal check --dump`. The text is only for people to read."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from acausal.core.errors import counted
from acausal.ir.model_ir import Binding, Class, ModelIR
from acausal.ir.quantities import ParameterInfo, VariableInfo
from acausal.ir.source import Source
from acausal.symbolic.nodes import Node
from acausal.symbolic.printing import render

_MAX_EXPRESSION = 2_000  # letters; a graph with shared terms can be huge when it is written out


def dump_model(model: ModelIR) -> Iterator[str]:
    """Yield the lines: the tables, the classes, the instances, and what joins the instances."""
    writer, names = _Writer(model), model.names
    yield f"model {names.title}"
    for index, table in enumerate(model.tables):
        sizes = " x ".join(str(len(axis.points)) for axis in table.axes)
        yield f"table#{index} {table.facts.name!r}: {sizes} points"
    for cls in model.classes:
        yield f"\nclass {writer.labels[cls]}  // {counted(len(cls.instances), 'instance')}"
        yield from (f"  {line}" for line in writer.write_class(cls))
    signals = [(names.variable_path(a), names.variable_path(b)) for a, b in model.signals.items()]
    sections = {
        "instances": writer.write_instances(),
        "connections": writer.write_connections(),
        "signals": (f"{sink} = {source}" for sink, source in signals),
        "inputs": (
            writer.write_binding(names.variable_path(k), b) for k, b in model.inputs.items()
        ),
        "initial": (writer.write_binding(names.slot_path(k), b) for k, b in model.initial.items()),
        "guess": (writer.write_binding(names.slot_path(k), b) for k, b in model.guess.items()),
    }
    for title, lines in sections.items():
        if listed := [f"  {line}" for line in lines]:
            yield from (f"\n{title}", *listed)


class _Writer:
    def __init__(self, model: ModelIR) -> None:
        self.model, self.names = model, model.names
        self.labels: dict[Class, str] = {}
        """Classes of the same name get a number from the second one on."""
        counts = Counter[str]()
        for cls in model.classes:
            counts[name := cls.declarations.class_name] += 1
            self.labels[cls] = f"{name}#{counts[name]}" if counts[name] > 1 else name

    def write_class(self, cls: Class) -> Iterator[str]:
        def write(*values: float | Node) -> str:
            part = int(cls.instances[0])
            return ", ".join(self._write_value(each, part, is_relative=True) for each in values)

        for parameter in cls.declarations.parameters:
            if not parameter.is_input:
                yield f"parameter {_write_declaration(parameter)}"
        for variable in cls.declarations.variables:
            start = cls.starts.get(variable.name)
            suffix = "" if start is None else f", start {write(start)}"
            yield f"{variable.role} {_write_declaration(variable)}{suffix}"
        for connector in cls.connectors:
            yield f"connector {connector.name}: {connector.type.name}"
            for member, value in (connector.unconnected or {}).items():
                yield f"  if unconnected, {member} = {write(value)}"
            if connector.residual is not None:
                yield f"  residual {write(*connector.residual)}"
            if connector.constraints:
                yield f"  constraints {write(*connector.constraints)}"
        for left, right, source, is_discrete in cls.equations:
            keyword = "discrete equation" if is_discrete else "equation"
            yield f"{keyword} {write(left)} = {write(right)}{_write_position(source)}"
        for when in cls.when_clauses:
            yield f"when {write(when.condition)}{_write_position(when.source)}"
            yield from (
                f"  {write(target)} := {write(value)}" for target, value in when.assignments
            )
            yield from (f"  terminate {message!r}" for message in when.terminations)
        for condition, message, is_fatal, source in cls.assertions:
            keyword = "assert" if is_fatal else "warn unless"
            yield f"{keyword} {write(condition)}: {message!r}{_write_position(source)}"
        for link in cls.links:
            yield f"{'root' if len(link) == 1 else 'branch'} {', '.join(link)}"
        for role, terms in cls.energy:
            yield f"energy {role}: {'the balance' if terms is None else write(*terms)}"
        for style, points in cls.drawings:
            yield f"draw {style} {' '.join(f'({write(*point)})' for point in points)}"

    def write_instances(self) -> Iterator[str]:
        model, names = self.model, self.names
        for part, index in enumerate(model.class_indices.tolist(), model.first_part):
            cls, values = model.classes[index], []
            first_variable, first_parameter = names.variable_base[part], names.parameter_base[part]
            for k, info in enumerate(cls.declarations.parameters, first_parameter):
                if k in model.bindings:
                    values.append(self.write_binding(info.name, model.bindings[k]))
                elif not math.isnan(number := model.values[k - model.first_parameter]):
                    values.append(f"{info.name} = {number:.15g}")
            variables = f"{first_variable}:{first_variable + len(cls.declarations.variables)}"
            parameters = f"{first_parameter}:{first_parameter + len(cls.declarations.parameters)}"
            yield (
                f"{names.paths[part] or '(model)'}: {self.labels[cls]}({', '.join(values)})"
                f"  // variables {variables}, parameters {parameters}"
            )

    def write_connections(self) -> Iterator[str]:
        topology = self.model.topology
        ports = zip(topology.end_part.tolist(), topology.list_end_ports(), strict=True)
        ends = [self.names.path(part, port.name) for part, port in ports]
        for last, size in zip(np.cumsum(topology.sizes), topology.sizes, strict=True):
            yield f"connect({', '.join(ends[last - size : last])})"

    def write_binding(self, target: str, binding: Binding) -> str:
        return f"{target} = {self._write_value(binding.value, binding.part, is_relative=False)}"

    def _write_value(self, value: float | Node, part: int, is_relative: bool) -> str:
        """Write a number or an expression. In a class, a name with a leading dot is a full path."""

        def name_leaf(leaf: Node) -> str:
            if leaf.op != "reference":
                labels = {"table": f"table#{leaf.value}", "partner": f"partner.{leaf.value}"}
                return labels.get(leaf.op, leaf.op)
            path = self.names.path(leaf.value.find_part(part), leaf.value.name)
            if not is_relative:
                return path
            own = self.names.paths[part]
            return path.removeprefix(f"{own}.") if leaf.value.is_relative else f".{path}"

        if isinstance(value, Node):
            return render(value, name_leaf, _MAX_EXPRESSION)
        return f"{value:.15g}"


def _write_declaration(info: VariableInfo | ParameterInfo) -> str:
    if isinstance(info, VariableInfo):
        numbers, flags = {"nominal": info.nominal}, {"preferred state": info.preferred}
    else:
        numbers, flags = {"min": info.low, "max": info.high}, {}
    words = [f"{info.name} [{info.unit}]" if info.unit else info.name]
    words += [f"{key} {number:g}" for key, number in numbers.items() if math.isfinite(number)]
    words += [key for key, is_set in (flags | {"difference": info.is_difference}).items() if is_set]
    return ", ".join(words)


def _write_position(source: Source) -> str:
    return f"  // {source.place}" if source.file else ""
