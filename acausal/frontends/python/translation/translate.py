"""Translates a tree of parts into the IR."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acausal.core.errors import ModelError, listing
from acausal.frontends.python.language.component_base import ComponentBase
from acausal.frontends.python.language.declarations import Output, Parameter
from acausal.frontends.python.language.expressions import Expression, reread_value
from acausal.frontends.python.translation.classes import ClassBuilder
from acausal.frontends.python.translation.equation_count import find_imbalance
from acausal.frontends.python.translation.hierarchy import Hierarchy
from acausal.frontends.python.translation.part_classes import PartClass
from acausal.frontends.python.translation.paths import (
    match_slots,
    read_start_value,
    spread_assignment,
)
from acausal.frontends.python.translation.resolver import Resolver
from acausal.frontends.python.translation.selection import LevelSelection, Rule
from acausal.frontends.python.translation.tracing import Traces
from acausal.frontends.python.translation.unit_check import UnitCheck
from acausal.frontends.python.translation.wiring import (
    SignalSet,
    build_topology,
    find_signal_sets,
    is_given,
)
from acausal.ir.levels import InactiveError
from acausal.ir.model_ir import Binding, ModelIR
from acausal.ir.names import ORDERS, Names
from acausal.ir.references import refer_to_table
from acausal.ir.topology import Topology
from acausal.tables.piecewise import Piecewise
from acausal.tables.table import Table, get_piecewise


def translate_system(root: ComponentBase, rules: Sequence[Rule] = ()) -> ModelIR:
    """Return the IR of a system. The rules choose the levels of its `Variants`."""
    return _Translator(walk_system(root, LevelSelection(rules)), root._title()).translate({})


def translate_sources(
    earlier: Names, sources: Mapping[int, Any], parts: Mapping[str, ComponentBase]
) -> ModelIR:
    """Return an extension of a model that drives some of its input variables in a new way.

    A source is a number, a table, a block, an expression or `OUTSIDE`. `parts` are the new parts
    by their paths, among them the blocks of these sources.
    """
    hierarchy = Hierarchy(earlier)
    for path, part in parts.items():
        hierarchy.add(part, path)
    return _Translator(hierarchy, earlier.title).translate(sources)


def translate_topology(root: ComponentBase, rules: Sequence[Rule]) -> tuple[Topology, Names]:
    """Return only the parts and the connections of a system. No equation is read."""
    hierarchy = walk_system(root, LevelSelection(rules))
    names = hierarchy.build_names(root._title())
    return build_topology(hierarchy, names, find_signal_sets(hierarchy, names)), names


def walk_system(root: ComponentBase, selection: LevelSelection) -> Hierarchy:
    hierarchy = Hierarchy(Names(), selection)
    hierarchy.add(root, "")
    selection.check_all_met(hierarchy.paths)
    return hierarchy


class _Translator:
    def __init__(self, hierarchy: Hierarchy, title: str) -> None:
        self.hierarchy, self.names = hierarchy, hierarchy.build_names(title)
        self.tables: dict[Table, int] = {}
        self.make_resolver = functools.partial(Resolver, hierarchy, self.names, self.tables)
        self.units = UnitCheck(hierarchy, self.names, self.make_resolver)
        self.signal_sets = find_signal_sets(hierarchy, self.names)
        topology = build_topology(hierarchy, self.names, self.signal_sets)
        values = np.full(self.names.parameter_count - hierarchy.earlier.parameter_count, np.nan)
        self.model = ModelIR(self.names, topology, [], values)

    def translate(self, sources: Mapping[int, Any]) -> ModelIR:
        model, classes = self.model, self.hierarchy.classes.values()
        for signal_set in self.signal_sets:
            self._add_signals(signal_set)
        for cls in classes:
            self._add_inputs(cls)
        for variable, source in sources.items():
            part, info = self.names.variable(variable)
            model.inputs[variable] = self._bind_input(part, info.name, source)
        traces = Traces(self.hierarchy, self.names, model.topology)
        for cls, passed_on in self._find_passed_on().items():
            self._add_parameters(cls)
            resolver = self.make_resolver(cls.instances[0])
            builder = ClassBuilder(cls, resolver, self.units, passed_on)
            for trace, instances in traces.split(cls):
                model.classes.append(builder.build(trace, instances))
                if imbalance := find_imbalance(cls, model.classes[-1], passed_on):
                    model.imbalances.append(imbalance)
        self.units.apply_inferred_units()
        model.initial = self._bind_conditions("initial")
        model.guess = self._bind_conditions("guess")
        shared: dict[str, Piecewise] = {}  # equal tables are evaluated together
        model.tables = [shared.setdefault(own.key, own) for own in map(get_piecewise, self.tables)]
        return model

    def _find_variable(self, part: int, name: str) -> int:
        return int(self.names.locate_variable(part, name))

    def _add_signals(self, signal_set: SignalSet) -> None:
        paths = [self.names.path(end.part, end.name) for end in signal_set.sources]
        if len(paths) > 1:
            raise ModelError(
                f"{listing(paths)} are connected, and each of them is a source of the signal. "
                "Keep one, or add them up in an expression."
            )
        source = self._find_variable(*signal_set.sources[0][:2])
        for sink in signal_set.sinks:
            if sink.is_input and is_given(self.hierarchy, sink):
                raise ModelError(
                    f"{self.names.path(sink.part, sink.name)} is given a value and is also "
                    f"connected to {paths[0]}. Remove one of the two."
                )
            self.units.check_signal(sink.part, sink.name, signal_set.value)
            self.model.signals[self._find_variable(sink.part, sink.name)] = source

    def _add_inputs(self, cls: PartClass) -> None:
        model = self.model
        for name in cls.inputs:
            variables = self.names.locate_variable(cls.instances, name)
            places = self.names.locate_parameter(cls.instances, name)
            for part, variable, place in np.c_[cls.instances, variables, places].tolist():
                value = None if variable in model.signals else self.hierarchy.find_given(part, name)
                if isinstance(value, float):
                    model.values[place - model.first_parameter] = value
                elif value is not None:
                    model.inputs[variable] = self._bind_input(part, name, value)

    def _bind_input(self, part: int, name: str, source: Any) -> Binding:
        if isinstance(source, ComponentBase):
            source = _find_output(source, self.names.path(part, name))
        if isinstance(source, Expression):
            self.units.check_signal(part, name, source)
        return self._bind(part, source)

    def _bind(self, part: int, value: Any) -> Binding:
        """Return the binding for a table, an expression, a number or `OUTSIDE`."""
        if isinstance(value, Table):
            value = refer_to_table(self.make_resolver(part).number_table(value))
        elif isinstance(value, Expression):
            value = self.make_resolver(part).resolve(value._node)
        return Binding(part, value)

    def _add_parameters(self, cls: PartClass) -> None:
        settings = [self.hierarchy.get_part(part)._settings for part in cls.instances]
        bases = self.names.parameter_base[cls.instances]
        for offset, (name, declared) in enumerate(cls.parameters.items()):
            if not isinstance(declared, Parameter):
                continue
            given = [own.get(name, declared.default) for own in settings]
            numbers = [value if isinstance(value, float) else np.nan for value in given]
            self.model.values[bases + (offset - self.model.first_parameter)] = numbers
            for k in np.flatnonzero(np.isnan(numbers)).tolist():
                part, place, value = cls.instances[k], int(bases[k]) + offset, given[k]
                if isinstance(value, Expression):
                    self.units.check_parameter(part, name, declared, value)
                if value is not None:
                    self.model.bindings[place] = self._bind(part, value)

    def _find_passed_on(self) -> dict[PartClass, set[str]]:
        """Return for each class the ports and outputs that it connects to its inner parts."""
        topology, found = self.model.topology, {}
        firsts = [cls.instances[0] for cls in self.hierarchy.classes.values()]
        is_inner = (topology.end_part == topology.end_owner) & np.isin(topology.end_part, firsts)
        ends = set(map(tuple, np.c_[topology.end_part, topology.end_port][is_inner].tolist()))
        for cls, part in zip(self.hierarchy.classes.values(), firsts, strict=True):
            found[cls] = {name for name, k in cls.port_offsets.items() if (part, k) in ends}
            outputs = [name for name, each in cls.variables.items() if isinstance(each, Output)]
            found[cls] |= {k for k in outputs if self._find_variable(part, k) in self.model.signals}
        return found

    def _bind_conditions(self, which: str) -> dict[int, Binding]:
        """Collect every part's `initial` or `guess`. A parent overrides its inner parts."""
        hierarchy, conditions = self.hierarchy, dict[int, Binding]()
        for index in reversed(range(len(hierarchy.parts))):
            part = hierarchy.first + index
            entries = hierarchy.parts[index]._settings.get(which) or {}
            if part in hierarchy.variants:
                entries = entries | (hierarchy.variants[part]._settings.get(which) or {})
            for name, value in entries.items():
                for slot, each in self._find_condition_slots(part, name, value, which):
                    if each is None:
                        conditions.pop(slot, None)
                    else:
                        conditions[slot] = self._bind_condition(part, slot, each)
        return conditions

    def _find_condition_slots(
        self, part: int, name: Any, value: Any, which: str
    ) -> list[tuple[int, Any]]:
        names = self.names
        own = names.member(part, name) if isinstance(name, str) else None
        if own is not None and own.variable is not None:
            return [(own.variable * ORDERS, value)]
        try:
            entries = spread_assignment(names, name, value, part)
            return [(slot, each) for path, each in entries for slot in match_slots(names, path)]
        except InactiveError:
            return []
        except ModelError as error:
            raise ModelError(f"In {which}= of {names.describe_part(part)}: {error}") from None

    def _bind_condition(self, part: int, slot: int, value: Any) -> Binding:
        names = self.names
        if isinstance(value, Expression):
            value = reread_value(value, names.slot_unit(slot), names.is_difference_slot(slot))
        if not isinstance(value, Expression):
            return Binding(part, read_start_value(names, slot, value))
        if not value._node.is_fixed:
            raise ModelError(
                f"The initial value of {names.slot_path(slot)} may be a number "
                f"or depend on parameters, but `{value!r}` changes during a run."
            )
        self.units.check_start(part, slot, value)
        return self._bind(part, value)


def _find_output(block: ComponentBase, path: str) -> Any:
    """Return the one output of a block that the input at this path was given."""
    outputs = [key for key, value in block._declared.items() if isinstance(value, Output)]
    if isinstance(vector := getattr(block, "y", None), np.ndarray):
        if vector.size == 1:
            return vector.flat[0]
        outputs = [f"y[{k}]" for k in range(vector.size)]
    if "y" not in outputs and len(outputs) != 1:
        raise ModelError(
            f"{path} is given a {type(block).__name__}, "
            f"which has {'several outputs: name one' if outputs else 'no output'}."
        )
    return getattr(block, "y" if "y" in outputs else outputs[0])
