"""The compiled programs of one flat model, and the choice of the one that fits a run."""

import functools
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from acausal.compiler.flat.flat_model import FlatModel, Redundancy
from acausal.compiler.flat.parameter_values import evaluate_parameters
from acausal.compiler.structure.diagnostics import list_cautions
from acausal.compiler.structure.mechanisms import find_redundancy, remove_redundant_constraints
from acausal.compiler.structure.reduction import reduce
from acausal.compiler.structure.table_terms import have_same_jumps
from acausal.core.errors import warn
from acausal.simulation.diagnostics.equation_errors import SingularError
from acausal.simulation.diagnostics.validity import check_smoothness
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.tables.parameter_array import ParameterArray

Value = TypeVar("Value")

_MAX_PROGRAMS = 6


class ProgramCache:
    """The programs that have been compiled for a flat model.

    The structural passes assume things about the parameters, such as R ≠ 0, and they eliminate
    variables. A run that breaks an assumption, or that sets a condition on an eliminated variable,
    gets another program. The first program is always kept.
    """

    def __init__(self, flat: FlatModel, programs: list[Program] | None = None) -> None:
        self.flat, self.programs = flat, programs or []

    def __reduce__(self) -> tuple[Any, ...]:
        return ProgramCache, (self.flat, self.programs)

    @functools.cached_property
    def parameters(self) -> ParameterArray:
        """The values of the model's own parameters."""
        return evaluate_parameters(self.flat, {})

    @functools.cached_property
    def default(self) -> tuple[Program, ParameterArray]:
        """The program and the coefficients for the model's own parameters and conditions."""
        return self._find_checked(self.parameters, [*self.flat.initial, *self.flat.guess])

    def run(
        self,
        parameters: ParameterArray,
        settings: Settings,
        use: Callable[[Program, ParameterArray], Value],
    ) -> Value:
        """Call `use` with a program that fits these values, and with its coefficients.

        Some values make a program singular, as perfect coupling does. They get their own program.
        """
        pinned = [*settings.initial, *settings.guess, *settings.wanted]
        program, p = self._find_checked(parameters, pinned)
        try:
            return use(program, p)
        except SingularError:
            if p is program.system.recipe.values:
                raise
        return use(*self._find_checked(parameters, pinned, exact=True))

    def find(
        self, parameters: ParameterArray, pinned: Collection[int], exact: bool = False
    ) -> tuple[Program, ParameterArray]:
        """Return a program whose structure holds for these values, and its coefficients.

        The `pinned` slots are not eliminated. With `exact`, the program must have been compiled
        for exactly these values.
        """
        pinned = [slot for slot in pinned if not self.flat.events.is_discrete(slot)]
        redundancy = self._find_redundancy(parameters)
        for program in self.programs:
            p = program.system.recipe.apply(parameters)
            has_same_loops = program.flat.mechanism.redundancy == redundancy
            if p is None or not has_same_loops or not _can_fix(program, pinned):
                continue
            own, tables = program.system.recipe.values, program.system.table_derivatives
            if p is own or (not exact and have_same_jumps(tables, p, own)):
                return program, p
        flat = remove_redundant_constraints(self.flat, redundancy)
        program = Program(flat, reduce(flat, parameters, pinned))
        for caution in list_cautions(flat, program.system):
            warn(caution)
        first, others = self.programs[:1], self.programs[1:]
        self.programs = [*first, *others[2 - _MAX_PROGRAMS :], program]
        return program, program.system.recipe.values

    def _find_checked(
        self, parameters: ParameterArray, pinned: Collection[int], exact: bool = False
    ) -> tuple[Program, ParameterArray]:
        program, p = self.find(parameters, pinned, exact)
        check_smoothness(program, p)
        return program, p

    def _find_redundancy(self, parameters: ParameterArray) -> Redundancy:
        if self.programs:
            first = self.programs[0]
            compiled = first.system.recipe.values
            if not len(self.flat.mechanism.rows) or not parameters.find_changes(compiled).any():
                return first.flat.mechanism.redundancy
        return find_redundancy(self.flat, parameters)


def _can_fix(program: Program, pinned: Collection[int]) -> bool:
    """Return whether each of these slots is an alias of an unknown of the program."""

    def check() -> bool:
        slots, elimination = program.system.slots.find(list(pinned)), program.system.elimination
        return bool((slots >= 0).all() and (elimination.find_places(slots) >= 0).all())

    return not pinned or program.remember("can fix", check, *pinned)
