"""`compile`, and the `Model` that it returns."""

from __future__ import annotations

import contextlib
import copy
import functools
import pickle
from collections.abc import Mapping
from typing import Any

from acausal.compiler.flat.flat_model import FlatModel
from acausal.compiler.flat.hashing import hash_model
from acausal.core.cards import Card, Shown
from acausal.core.errors import ModelError, collect_warnings, counted
from acausal.frontends.python.component import Component, Drawable
from acausal.frontends.python.translation.selection import Rule, read_rules
from acausal.ir.names import Names
from acausal.ir.topology import Topology
from acausal.simulation.diagnostics.validity import check_parameters
from acausal.simulation.flattening import flatten
from acausal.simulation.initialization.consistent_start import find_start
from acausal.simulation.initialization.nominal_tolerances import new_problem
from acausal.simulation.overrides import evaluate_conditions
from acausal.simulation.program_cache import ProgramCache
from acausal.simulation.settings import Settings
from acausal.simulation.summary import summarise, tabulate_parts

_MAX_VARIANTS = 16  # compiled choices that a model keeps


class Model(Shown, Drawable):
    """A compiled snapshot of a system. It can be pickled, and its runs do not affect each other."""

    _source: Component | None = None
    """The system itself, which may have changed since. A copy would cost as much as compiling."""

    def __init__(self, flat: FlatModel, family: Family | None = None) -> None:
        self._programs, self._family = ProgramCache(flat), family

    def __getstate__(self) -> dict[str, Any]:
        return {"_programs": self._programs, "_family": self._family}

    def __repr__(self) -> str:
        return f"<Model {flat_of(self).names.title!r}: {self._describe_size()}>"

    @property
    def states(self) -> list[str]:
        """The paths of the states at the start."""
        return list(self._states)

    @property
    def index(self) -> int:
        """The differentiation index before reduction, as the structure shows it."""
        return self._programs.default[0].system.index

    @property
    def hash(self) -> str:
        """A SHA-256 digest of its equations, connections, values, tables and variants, in hex."""
        return hash_model(flat_of(self), {})

    def summary(self) -> str:
        """Return a text on the sizes, the states, the start values, and what the compiler did."""
        return summarise(*self._programs.default, self._make_default_settings())

    def _find_topology(self, variants: Mapping[Any, str] | None) -> tuple[Topology, Names]:
        flat = flat_of(as_model(self, variants))
        return flat.topology, flat.names

    def _as_system(self) -> Component:
        """Return the system from which this model was compiled. `ac.replace` calls this hook."""
        if self._source is not None:
            with collect_warnings():
                now = Model(flatten(self._source, ()))
            if now.hash == self.hash:
                return self._source
        raise ModelError(
            "This model no longer matches a system: it was pickled or compiled with variants=, or "
            "its system has changed since. Give ac.replace the system itself."
        )

    def _describe_size(self) -> str:
        flat = flat_of(self)
        parts = counted(len(flat.topology.paths) - 1, "part")
        return f"{parts}, {counted(flat.row_count, 'equation')}"

    def _card(self) -> Card:
        # This solves nothing, so it also shows a model that has no consistent start.
        flat = flat_of(self)
        return Card(flat.names.title, self._describe_size(), [tabulate_parts(flat)])

    def _make_default_settings(self) -> Settings:
        flat, p = flat_of(self), self._programs.default[1]
        initial = evaluate_conditions(flat.names, flat.initial, p)
        return Settings(initial=initial, guess=evaluate_conditions(flat.names, flat.guess, p))

    @functools.cached_property
    def _states(self) -> list[str]:
        program, p = self._programs.default
        places = program.candidates
        if program.has_constraints:
            settings = self._make_default_settings()
            places = find_start(program, new_problem(program, p, settings), p, settings).states.free
        return [program.path(place) for place in places]


# The rest of the engine reaches a model through these functions, so users see no more members.
def programs_of(model: Model) -> ProgramCache:
    return model._programs


def flat_of(model: Model) -> FlatModel:
    return model._programs.flat


def family_of(model: Model) -> Family | None:
    return model._family


class Family:
    """A system with variants and one choice of them, from which other choices can be compiled."""

    def __init__(self, system: Component | bytes | None, rules: tuple[Rule, ...]) -> None:
        self._system, self.rules = system, rules
        self._models: dict[tuple[Rule, ...], Model] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        # The system is pickled separately, so that the model loads even without its classes.
        try:
            is_loaded = isinstance(self._system, Component)
            return Family, (pickle.dumps(self._system) if is_loaded else self._system, self.rules)
        except (pickle.PicklingError, AttributeError, TypeError):
            return Family, (None, self.rules)

    def choose(self, rules: tuple[Rule, ...]) -> Model:
        """Return the model for which these rules are added to the family's own."""
        model = self._models.get(rules)
        if model is None:
            if len(self._models) >= _MAX_VARIANTS:
                self._models.clear()
            system, joined = self.load_system(), self.rules + rules
            model = self._models[rules] = Model(flatten(system, joined), Family(system, joined))
        return model

    def load_system(self) -> Component:
        if isinstance(self._system, bytes):
            with contextlib.suppress(ImportError, AttributeError):
                self._system = pickle.loads(self._system)
        if not isinstance(self._system, Component):
            raise ModelError(
                "This model was pickled, and the classes of its other levels are not to be had "
                "here. Define them in a module, or choose variants= before you pickle it."
            )
        return self._system


def compile(model: Component | Model, variants: Mapping[Any, str] | None = None) -> Model:
    """Check a system and compile it. Later changes to the system do not reach the model."""
    compiled = as_model(model, variants)
    programs = programs_of(compiled)
    if isinstance(model, Component):
        compiled._source = model
        if programs.flat.names.levels.choices:
            compiled._family = Family(copy.deepcopy(model), read_rules(variants))
    check_parameters(programs.flat, programs.parameters, None)
    programs.default[0].compile()
    return compiled


def as_model(system: object, variants: Mapping[Any, str] | None) -> Model:
    """Return the model of a system, or of a model, with these variants. Nothing is compiled yet."""
    rules = read_rules(variants)
    if isinstance(system, Component):
        return Model(flatten(system, rules))
    if isinstance(system, Model):
        choices = flat_of(system).names.levels.choices
        if all(key in choices and choices[key].active == level for key, level in rules):
            return system
        if system._family is None:
            raise ModelError(
                f"variants= names {list(variants or ())}, but the model has no variants."
            )
        return system._family.choose(rules)
    if isinstance(system, type) and issubclass(system, Component):
        raise ModelError(
            f"{system.__name__} is a class; create a part with {system.__name__}(...)."
        )
    raise ModelError(f"Expected a System, a Component or a compiled Model, not {system!r}.")
