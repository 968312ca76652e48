"""Joins the Python front end and the lowering: from a system to its flat model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from acausal.compiler.flat.flat_model import FlatModel, Rewiring
from acausal.compiler.lowering.inputs import remove_sources
from acausal.compiler.lowering.lower import lower_model
from acausal.core.errors import note_warnings
from acausal.frontends.python.component import Component
from acausal.frontends.python.language.expressions import Expression
from acausal.frontends.python.translation.selection import Rule
from acausal.frontends.python.translation.translate import translate_sources, translate_system
from acausal.ir.references import OUTSIDE

_MAX_SOURCE = 500  # letters


def flatten(system: Component, rules: Sequence[Rule] = ()) -> FlatModel:
    """Return the flat model of a system. The rules choose the levels of its `Variants`."""
    with note_warnings([]) as noted:
        model = translate_system(system, rules)
    return replace(lower_model(model), warnings=tuple(noted))


def rewire_inputs(
    flat: FlatModel, sources: Mapping[int, Any], parts: Mapping[str, Component] | None = None
) -> FlatModel:
    """Return the model with other sources at these input variables, and with `parts` added."""
    base = remove_sources(flat, list(sources))
    paths = {variable: flat.names.variable_path(variable) for variable in sources}
    blocks = {paths[k]: source for k, source in sources.items() if isinstance(source, Component)}
    rewired = lower_model(translate_sources(base.names, sources, blocks | dict(parts or {})), base)
    earlier = flat.rewiring or Rewiring(flat, {})
    words = {variable: _describe_source(source) for variable, source in sources.items()}
    return replace(rewired, rewiring=Rewiring(earlier.original, earlier.sources | words))


def _describe_source(source: Any) -> str | None:
    if source is OUTSIDE:
        return "set between steps"
    return repr(source)[:_MAX_SOURCE] if isinstance(source, Component | Expression) else None
