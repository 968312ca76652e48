"""The compiled model."""

from __future__ import annotations

import contextlib
import copy
import functools
import os
import pickle
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from acausal.compiler.flat.hashing import model_hash
from acausal.compiler.flat.mechanism import Redundancy
from acausal.compiler.flat.model import FlatModel
from acausal.compiler.structure.closures import without_closures
from acausal.compiler.structure.diagnostics import cautions
from acausal.compiler.structure.pieces import jump_alike
from acausal.compiler.structure.poses import find_redundancy
from acausal.compiler.structure.reduction import reduce
from acausal.core.arrays import Floats
from acausal.core.cards import Card, Shown
from acausal.core.errors import ModelError, collected_warnings, counted, warn
from acausal.frontends.python.component import Component
from acausal.frontends.python.flatten import flatten
from acausal.frontends.python.translation.paths import part_paths
from acausal.frontends.python.translation.selection import Rule, rules_of
from acausal.runtime.problem import Problem
from acausal.simulation.diagnostics.equation_errors import SingularError
from acausal.simulation.diagnostics.validity import check_parameters, check_smoothness
from acausal.simulation.initialization.consistent_start import Start, find_start
from acausal.simulation.initialization.nominal_tolerances import set_tolerances
from acausal.simulation.model_summary import overview, summarise
from acausal.simulation.overrides import evaluate_conditions
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.figure import Figure

Value = TypeVar("Value")

_MOST_STRUCTURES = 6
_MOST_RELATIVES = 16


class Model(Shown):
    """A snapshot of a system, compiled. It pickles, and its runs do not affect each other."""

    _source: Component | None = None
    """The system itself, which may have changed since. A copy would cost as much as compiling."""

    def __init__(self, flat: FlatModel, family: Family | None = None) -> None:
        self._flat, self._family = flat, family
        self._programs: list[Program] = []

    def __getstate__(self) -> dict[str, Any]:
        return {"_flat": self._flat, "_family": self._family, "_programs": self._programs}

    def __repr__(self) -> str:
        return f"<Model {self._flat.names.title!r}: {self._sizes()}>"

    def _as_system(self) -> Component:
        if self._source is not None:
            with collected_warnings():
                now = Model(flatten(self._source, ()))
            if now.hash == self.hash:
                return self._source
        raise ModelError(
            "This model no longer matches a system: it was pickled or compiled with variants=, or "
            "its system has changed since. Give ac.replace the system itself."
        )

    def _sizes(self) -> str:
        parts = counted(len(self._flat.topology.paths) - 1, "part")
        return f"{parts}, {counted(self._flat.row_count, 'equation')}"

    def _card(self) -> Card:
        """It solves nothing, so it also shows a model that has no start."""
        return Card(self._flat.names.title, self._sizes(), overview(self._flat))

    @property
    def states(self) -> list[str]:
        """The paths of the states at the start."""
        program = self._default[0]
        is_settled = len(program.candidates) == program.system.state_count
        places = program.candidates if is_settled else self._start[1].states.free
        return [program.path(place) for place in places]

    @property
    def index(self) -> int:
        """The differentiation index before reduction, as the structure shows it."""
        return self._default[0].system.index

    @property
    def hash(self) -> str:
        """A SHA-256 digest of its equations, connections, values, tables and variants, in hex."""
        return model_hash(self._flat, {})

    def summary(self) -> str:
        """Sizes, states, start values, and what the compiler did."""
        return summarise(self._default[0], *self._start)

    def graph(self, *, variants: Mapping[Any, str] | None = None) -> nx.MultiGraph[str]:
        """The parts by their paths, and an edge for each two connected ports and each signal."""
        return as_model(self, variants)._flat.topology.graph()

    def diagram(
        self,
        file: str | os.PathLike[str] | None = None,
        *,
        expand: Any = (),
        variants: Mapping[Any, str] | None = None,
    ) -> Figure:
        """Draw the parts and their connections, and save that if asked.

        `expand` names the subsystems and arrays to open, by paths, patterns or the parts.
        """
        from acausal.ir.schematic import fold_topology
        from acausal.plotting.diagram.drawing import plot_diagram

        flat = as_model(self, variants)._flat
        return plot_diagram(fold_topology(flat.topology, part_paths(flat.names, expand)), file)

    @functools.cached_property
    def _parameters(self) -> Floats:
        return self._flat.values({})

    @functools.cached_property
    def _default(self) -> tuple[Program, Floats]:
        return self._program(self._parameters, [*self._flat.initial, *self._flat.guess])

    @functools.cached_property
    def _start(self) -> tuple[Problem, Start]:
        flat, (program, p) = self._flat, self._default
        initial, guess = (
            evaluate_conditions(flat.names, own, p) for own in (flat.initial, flat.guess)
        )
        settings = Settings(0.0, 0.0, None, initial=initial, guess=guess)
        problem = program.problem(p, 0.0)
        set_tolerances(program, problem, settings)
        return problem, find_start(program, problem, p, settings)

    def _with_program(
        self, parameters: Floats, settings: Settings, use: Callable[[Program, Floats], Value]
    ) -> Value:
        """Values that make a program singular, such as perfect coupling, get one of their own."""
        pinned = [*settings.initial, *settings.guess, *settings.wanted]
        program, p = self._program(parameters, pinned)
        try:
            return use(program, p)
        except SingularError:
            if p is program.system.recipe.values:
                raise
        return use(*self._program(parameters, pinned, exact=True))

    def _program(
        self, parameters: Floats, pinned: Collection[int], exact: bool = False
    ) -> tuple[Program, Floats]:
        """A program whose structure holds for these values, and its coefficients.

        With `exact` it must have been made for these very values.
        """
        program, p = self._fitting_program(parameters, pinned, exact)
        check_smoothness(program, p)
        return program, p

    def _fitting_program(
        self, parameters: Floats, pinned: Collection[int], exact: bool
    ) -> tuple[Program, Floats]:
        pinned = [slot for slot in pinned if not self._flat.events.holds(slot)]
        redundancy = self._redundancy(parameters)
        for program in self._programs:
            p = program.system.recipe.apply(parameters)
            if (
                p is None
                or program.flat.mechanism.redundancy != redundancy
                or not _can_fix(program, pinned)
            ):
                continue
            own = program.system.recipe.values
            if p is own or (not exact and jump_alike(program.system.table_slopes, p, own)):
                return program, p
        flat = without_closures(self._flat, redundancy)
        program = Program(flat, reduce(flat, parameters, pinned))
        for caution in cautions(flat, program.system):
            warn(caution)
        first, others = self._programs[:1], self._programs[1:]
        self._programs = [*first, *others[2 - _MOST_STRUCTURES :], program]
        return program, program.system.recipe.values

    def _redundancy(self, parameters: Floats) -> Redundancy:
        for program in self._programs[:1]:
            if not len(self._flat.mechanism.rows) or np.array_equal(
                parameters, program.system.recipe.values[: len(parameters)]
            ):
                return program.flat.mechanism.redundancy
        return find_redundancy(self._flat, parameters)


class Family:
    """What a model with variants needs to give its relatives: the system, and its own choice."""

    def __init__(self, system: Component | bytes | None, rules: tuple[Rule, ...]) -> None:
        self._system, self._rules = system, rules
        self._relatives: dict[tuple[Rule, ...], Model] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """The model itself must open even where the classes of its parts do not exist."""
        try:
            is_open = isinstance(self._system, Component)
            return Family, (pickle.dumps(self._system) if is_open else self._system, self._rules)
        except (pickle.PicklingError, AttributeError, TypeError):
            return Family, (None, self._rules)

    def relative(self, rules: tuple[Rule, ...]) -> Model:
        model = self._relatives.get(rules)
        if model is None:
            if len(self._relatives) >= _MOST_RELATIVES:
                self._relatives.clear()
            system, joined = self._opened(), self._rules + rules
            model = self._relatives[rules] = Model(flatten(system, joined), Family(system, joined))
        return model

    def _opened(self) -> Component:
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
    if isinstance(model, Component) and compiled._flat.names.levels.choices:
        compiled._family = Family(copy.deepcopy(model), rules_of(variants))
    if isinstance(model, Component):
        compiled._source = model
    check_parameters(compiled._flat, compiled._parameters, None)
    compiled._default[0].compile()
    return compiled


def as_model(system: object, variants: Mapping[Any, str] | None) -> Model:
    rules = rules_of(variants)
    if isinstance(system, Component):
        return Model(flatten(system, rules))
    if isinstance(system, Model):
        choices = system._flat.names.levels.choices
        if all(key in choices and choices[key].active == level for key, level in rules):
            return system
        if system._family is None:
            raise ModelError(
                f"variants= names {list(variants or ())}, but the model has no variants."
            )
        return system._family.relative(rules)
    if isinstance(system, type) and issubclass(system, Component):
        raise ModelError(
            f"{system.__name__} is a class; create a part with {system.__name__}(...)."
        )
    raise ModelError(f"Expected a System, a Component or a compiled Model, not {system!r}.")


def _can_fix(program: Program, pinned: Collection[int]) -> bool:
    if not pinned:
        return True

    def check() -> bool:
        slots, elimination = program.system.slots.of(list(pinned)), program.system.elimination
        return bool((slots >= 0).all() and (elimination.place_of(slots) >= 0).all())

    return program.remember("can fix", check, *pinned)
