"""Checks that a model keeps the rules of the IR, on which the compiler relies.

A fault here is one of the front end, which must explain a modeller's mistakes in its own terms.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from acausal.core.arrays import Indices, indices, joined
from acausal.core.errors import ModelError
from acausal.ir.model_ir import DRAWING_STYLES, Class, ModelIR
from acausal.ir.names import ORDERS
from acausal.ir.references import OUTSIDE, Reference
from acausal.symbolic.nodes import TIME, Node, walk
from acausal.symbolic.operations import CONDITIONS, UFUNCS

_ARGUMENT_COUNTS = {op: function.nin for op, function in (UFUNCS | CONDITIONS).items()}
_ARGUMENT_COUNTS |= {"der": 1, "pre": 1, "no_event": 1, "started": 1, "delay": 2, "trait": 2}
_ARGUMENT_COUNTS |= {"where": 3, "sample": 3, "constant": 0, "function": 0, "reading": 0}


def validate_model(model: ModelIR) -> None:
    """Raise a `ModelError` that lists the rules which the model breaks."""
    faults = list(_check_instances(model))
    if not faults:  # the other checks index the table of instances
        for cls in model.classes:
            name = cls.declarations.class_name
            faults += [f"class {name}: {fault}" for fault in _check_class(model, cls)]
        faults += [*_check_connections(model), *_check_bindings(model)]
    if faults:
        listed = "".join(f"\n  {fault}" for fault in list(dict.fromkeys(faults))[:20])
        raise ModelError(f"The intermediate representation is not valid:{listed}")


def _check_instances(model: ModelIR) -> Iterator[str]:
    names, parts = model.names, np.arange(model.first_part, len(model.names.paths))
    if not np.array_equal(np.sort(joined([cls.instances for cls in model.classes])), parts):
        yield "each part must be an instance of exactly one class"
        return
    if (model.topology.parents >= parts).any():
        yield "a part must come after its parent"
    sizes = np.zeros((2, len(parts)), dtype=np.int64)
    for cls in model.classes:
        own = cls.declarations
        sizes[:, cls.instances - model.first_part] = [[len(own.variables)], [len(own.parameters)]]
        for index in np.unique(names.declarations_of[cls.instances]):
            listed = names.declarations[index]
            offsets = listed.variable_offsets, listed.parameter_offsets
            if offsets != (own.variable_offsets, own.parameter_offsets):
                yield f"an instance of {own.class_name} has other declarations than its class"
    variables = np.diff(names.variable_base[parts], append=names.variable_count)
    parameters = np.diff(names.parameter_base[parts], append=names.parameter_count)
    if not np.array_equal([variables, parameters], sizes) or len(model.values) != sizes[1].sum():
        yield "the index ranges of the parts must follow each other without a gap"


def _check_class(model: ModelIR, cls: Class) -> Iterator[str]:
    expressions = [side for each in cls.equations for side in (each.left, each.right)]
    expressions += [each.condition for each in cls.assertions]
    expressions += [value for term in cls.energy for value in term.values or ()]
    expressions += [x for drawing in cls.drawings for point in drawing.points for x in point]
    for when in cls.when_clauses:
        expressions += [when.condition, *(side for each in when.assignments for side in each)]
        for target, _ in when.assignments:
            if target.is_fixed or target.op not in ("reference", "der"):
                yield "the target of an assignment must be a variable"
    for name, start in cls.starts.items():
        if name not in cls.declarations.variable_offsets:
            yield f"{name} has a start value, but is no variable"
        if isinstance(start, Node):
            expressions.append(start)
            if not start.is_fixed:
                yield f"the start value of {name} changes during a run"
    for connector in cls.connectors:
        expressions += [*connector.constraints, *(connector.unconnected or {}).values()]
        expressions += filter(None, [connector.power])
        members = connector.type.members
        yield from _check_expressions(model, cls.instances, connector.residual or (), members)
    yield from _check_connectors(cls)
    if any(drawing.style not in DRAWING_STYLES for drawing in cls.drawings):
        yield "a drawing has an unknown style"
    if faults := list(_check_expressions(model, cls.instances, expressions)):
        yield from faults
    elif not all(_is_discrete(model, cls, e.left) for e in cls.equations if e.is_discrete):
        yield "the left side of a discrete equation must be a discrete variable"


def _is_discrete(model: ModelIR, cls: Class, node: Node) -> bool:
    if node.op != "reference" or node.is_fixed:
        return False
    declarations = model.names.get_declarations(node.value.find_part(cls.instances[0]))
    return getattr(declarations.find(node.value.name), "role", "") == "discrete"


def _check_connectors(cls: Class) -> Iterator[str]:
    for connector in cls.connectors:
        paths = [f"{connector.name}.{member}" for member in connector.type.members]
        offsets = [cls.declarations.variable_offsets.get(path, -1) for path in paths]
        if min(offsets, default=-1) < 0 or (np.diff(offsets) != 1).any():
            yield f"the variables of the connector {connector.name} must be declared in order"
        values = connector.unconnected
        if values is not None and set(values) != set(connector.type.across):
            yield f"the optional connector {connector.name} needs a value for each across member"
    overconstrained = {each.name for each in cls.connectors if each.residual is not None}
    if not all(len(link) in (1, 2) and overconstrained.issuperset(link) for link in cls.links):
        yield "a link must name one or two overconstrained connectors"


def _check_expressions(
    model: ModelIR, instances: Indices, roots: Iterable[Node], partner: tuple[str, ...] = ()
) -> Iterator[str]:
    for node in walk(*roots):
        if node.op == "reference":
            if not _is_declared(model, instances, node.value):
                what = "parameter" if node.value.is_parameter else "variable"
                yield f"the reference to {node.value.name} names no {what}"
        elif node.op == "table":
            if not 0 <= node.value < len(model.tables):
                yield f"there is no table {node.value}"
        elif node.op == "partner":
            if node.value not in partner:
                yield f"partner.{node.value} means nothing here"
        elif node is TIME or node.op in ("call", "lookup"):
            continue
        elif len(node.args) != _ARGUMENT_COUNTS.get(node.op):
            yield f"there is no operation {node.op} with {len(node.args)} arguments"


def _is_declared(model: ModelIR, instances: Indices, reference: Reference) -> bool:
    names, parts = model.names, np.atleast_1d(reference.find_part(instances))
    if parts.min() < 0 or parts.max() >= len(names.paths):
        return False
    return all(
        reference.name
        in (own.parameter_offsets if reference.is_parameter else own.variable_offsets)
        for own in [names.declarations[k] for k in np.unique(names.declarations_of[parts])]
    )


def _check_connections(model: ModelIR) -> Iterator[str]:
    topology = model.topology
    classes = model.class_indices[topology.end_part - model.first_part]
    counts = indices([len(cls.connectors) for cls in model.classes])
    if (topology.end_port >= counts[classes]).any():
        yield "a connection names a connector that its part does not have"
        return
    types = indices([id(each.type) for cls in model.classes for each in cls.connectors])
    end_types = types[(np.cumsum(counts) - counts)[classes] + topology.end_port]
    firsts = np.repeat(np.cumsum(topology.sizes) - topology.sizes, topology.sizes)
    if (end_types != end_types[firsts]).any():
        yield "a connection joins connectors of different types"


def _check_bindings(model: ModelIR) -> Iterator[str]:
    names = model.names
    roles = names.collect_attribute("role", object)
    slots = [*model.initial, *model.guess]
    variables = [*model.signals, *model.signals.values(), *model.inputs]
    if not all(0 <= k < len(roles) for k in [*variables, *(slot // ORDERS for slot in slots)]):
        yield "a signal, an input or an initial value names no variable"
        return
    if not all(model.first_parameter <= k < names.parameter_count for k in model.bindings):
        yield "a binding names no parameter"
    if not all(roles[k] in ("input", "output") for k in model.signals):
        yield "a signal must drive an input or an output"
    if not all(roles[k] == "input" and k not in model.signals for k in model.inputs):
        yield "only an input that no signal drives can have a source"
    fixed = [*model.bindings.values(), *model.initial.values(), *model.guess.values()]
    if not all(value.is_fixed for _, value in fixed if isinstance(value, Node)):
        yield "the value of a parameter, or an initial value, changes during a run"
    for part, value in [*fixed, *model.inputs.values()]:
        if isinstance(value, Node) and value is not OUTSIDE:
            yield from _check_expressions(model, indices([part]), [value])
