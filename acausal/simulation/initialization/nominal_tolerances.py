"""Sets the nominal size and the nominal tolerances of each unknown."""

import numpy as np

from acausal.core.arrays import Floats, Indices, Mask
from acausal.runtime.problem import Problem
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.tables.parameter_array import ParameterArray

_SHARE_OF_SIZE = 0.01  # below this share of its size, a variable's error is absolute


def find_nominal_sizes(program: Program) -> tuple[Floats, Floats]:
    """Return the declared size of each place in z, or 1, and its `_SHARE_OF_SIZE`."""

    def compute() -> tuple[Floats, Floats]:
        nominal = program.system.unknowns.nominal
        share = np.full(len(nominal), _SHARE_OF_SIZE)
        if program.flat.mechanism:
            share[_is_in_vector(program)] = 1.0  # an entry may stay zero, and then it is all noise
        return np.where(np.isfinite(nominal), nominal, 1.0), share

    return program.remember("sizes", compute)


def new_problem(program: Program, p: ParameterArray, settings: Settings) -> Problem:
    """Return the equations at the start time, with their nominal tolerances and with z zero."""
    problem, (nominal, share) = program.problem(p, settings.start), find_nominal_sizes(program)
    problem.rtol = np.full(len(nominal), settings.rtol)
    problem.nominal, problem.magnitude = nominal, nominal.copy()
    if settings.atol is None:
        problem.atol = share * settings.rtol * nominal
    else:
        problem.atol = np.full(len(nominal), settings.atol)
    return problem


def is_in_mechanism(program: Program) -> Mask:
    return np.isin(_find_parts(program), program.flat.mechanism.parts)


def _find_parts(program: Program) -> Indices:
    variables = program.system.unknowns.variable
    return program.flat.names.find_variable_owners(variables)


def _is_in_vector(program: Program) -> Mask:
    """Return which places in z belong to a mechanism, except scalar coordinates of joints."""
    unknowns, is_inside = program.system.unknowns, is_in_mechanism(program)
    names = program.flat.names.collect_attribute("name", object)[unknowns.variable]
    parts, labels, first = _find_parts(program), np.arange(len(unknowns)), dict[object, int]()
    for k in np.flatnonzero(is_inside & (labels > 0)).tolist():
        vector = names[k].rpartition("[")[0] or k
        labels[k] = first.setdefault((parts[k], vector, unknowns.order[k]), k)
    return np.asarray(is_inside & ~unknowns.is_preferred | (np.bincount(labels)[labels] > 1))
