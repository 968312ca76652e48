"""Sets the nominal size and the nominal tolerances of each unknown."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Floats, Indices, Mask
from acausal.runtime.problem import Problem
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings

_SHARE_OF_SIZE = 0.01  # below this share of its size, a variable's error is absolute


class Sizes(NamedTuple):
    """Per place in z."""

    nominal: Floats
    """As declared, or 1."""
    absolute_share: Floats
    """The share of its size below which its error is absolute."""


def find_nominal_sizes(program: Program) -> Sizes:
    def compute() -> Sizes:
        nominal = program.system.unknowns.nominal
        share = np.where(_is_in_vector(program), 1.0, _SHARE_OF_SIZE)
        return Sizes(np.where(np.isfinite(nominal), nominal, 1.0), share)

    return program.remember("sizes", compute)


def set_tolerances(program: Program, problem: Problem, settings: Settings) -> None:
    nominal, share = find_nominal_sizes(program)
    problem.rtol, problem.nominal = np.full(len(nominal), settings.rtol), nominal
    problem.magnitude = nominal.copy()
    if settings.atol is None:
        problem.atol = share * settings.rtol * nominal
    else:
        problem.atol = np.full(len(nominal), settings.atol)


def _is_in_vector(program: Program) -> Mask:
    if not program.flat.mechanism:
        return np.zeros(len(program.system.unknowns), dtype=bool)
    labels = _vectors(program)
    is_entry = _in_mechanism(program) & ~program.system.unknowns.is_preferred
    return np.asarray(is_entry | (np.bincount(labels)[labels] > 1))


def _owners(program: Program) -> Indices:
    variables = program.system.unknowns.variable
    return np.searchsorted(program.flat.names.variable_base, variables, side="right") - 1


def _in_mechanism(program: Program) -> Mask:
    return np.isin(_owners(program), program.flat.mechanism.parts)


def _vectors(program: Program) -> Indices:
    """Labels that the entries of a vector in space share: one that stays zero shows only errors."""
    names, unknowns = program.flat.names, program.system.unknowns
    labels = np.arange(len(unknowns))
    if program.flat.mechanism:
        own, parts = names.per_variable("name", object)[unknowns.variable], _owners(program)
        first: dict[object, int] = {}
        for k in np.flatnonzero(_in_mechanism(program) & (labels > 0)).tolist():
            vector = own[k].rpartition("[")[0] or k
            labels[k] = first.setdefault((parts[k], vector, unknowns.order[k]), k)
    return labels


def new_problem(program: Program, p: Floats, settings: Settings) -> Problem:
    problem = program.problem(p, settings.start)
    set_tolerances(program, problem, settings)
    return problem
