"""Sets up the native error control: tolerances that adapt within a run, and a pulse detector.

The detector follows the arguments of functions with a narrow feature, such as `tanh`.
"""

from typing import NamedTuple

import numpy as np

from acausal.compiler.codegen.kernels import Formulas
from acausal.compiler.flat.batches import Batch
from acausal.compiler.structure.pulse_arguments import collect_arguments, find_magnified_slots
from acausal.compiler.structure.rounding import collect_rounding_bounds
from acausal.core.arrays import Indices, Ints, Mask, indices, ints, joined, mask_of
from acausal.runtime.integrators import tolerances as bits
from acausal.runtime.integrators.decay import DecayTracker
from acausal.runtime.integrators.integrator import DaeIntegrator
from acausal.runtime.integrators.pulses import PERTURBED, PulseDetector
from acausal.runtime.integrators.tolerances import Tolerances
from acausal.runtime.problem import Problem
from acausal.simulation.initialization.nominal_tolerances import is_in_mechanism
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.stepping.feedback import find_feedback_traits, find_reversible_states
from acausal.sparse.pattern import label_components
from acausal.tables.parameter_array import ParameterArray

_MIN_SHARE_OF_RTOL, _MIN_RTOL = 1e-4, 1e-12  # for a state that hardly moves
_MAX_SEPARATE = 16  # states; a larger group is a mesh, and is not split
_LOOSE_RTOL = 3e-3


def new_tolerances(
    program: Program, problem: Problem, p: ParameterArray, settings: Settings
) -> Tolerances:
    """Return the record in which a run adapts its tolerances.

    A user's `atol` is kept as it is, and fixed steps have no error control.
    """
    tolerances, rtol = Tolerances(), settings.rtol
    tolerances.nominal_atol = problem.atol.copy()
    if settings.atol is None and not settings.fixed_step:
        if bounds := compile_rounding_bounds(program):
            problem.has_rounding_kernel, problem.rounding_kernel = 1, program.bind_kernel(bounds, p)
        tolerances.min_rtol = min(max(_MIN_SHARE_OF_RTOL * rtol, _MIN_RTOL), rtol)
        tolerances.make_adaptive(*program.remember("groups", lambda: _group_unknowns(program)))
    return tolerances


def compile_rounding_bounds(program: Program) -> Formulas | None:
    """Return the kernel that bounds the rounding within the equations, if they need one."""

    def compute() -> Formulas | None:
        bounds = collect_rounding_bounds(program.system.batches)
        return Formulas(bounds) if bounds else None

    return program.remember("rounding", compute)


def set_traits(
    program: Program, integrator: DaeIntegrator, states: Indices, awaited: Indices
) -> None:
    """Give the tolerances the traits of each unknown, for these states and their step's system.

    `awaited` are the places in z for which a requirement waits at a tiny level.
    """
    tolerances, system = integrator.tolerances, integrator.corrector.system
    is_frozen = bool(integrator.corrector.problem.is_frozen)

    def compute() -> tuple[Ints, Ints, bool]:
        unknowns, places = program.system.unknowns, system.unknowns
        traits = bits.HAS_NOMINAL * np.isfinite(unknowns.nominal)
        traits |= bits.IN_MECHANISM * is_in_mechanism(program)
        if not is_frozen:  # on the way to a steady state only the end counts
            traits |= _find_transient_traits(program, awaited)
            traits[places] |= find_feedback_traits(program, system)
        # States adapt, and so does what a condition or a table reads.
        columns = np.flatnonzero((mask_of(len(unknowns), states) | program.is_adaptive)[places])
        may_regrow = bool((traits & bits.MAY_REGROW).any())
        return ints(traits), ints(columns[np.argsort(places[columns])]), may_regrow

    if tolerances.is_adaptive:
        key = system.unknowns.tobytes(), is_frozen, awaited.tobytes()
        tolerances.traits, tolerances.columns, may_regrow = program.remember(
            "traits", compute, *key
        )
        tolerances.count = len(tolerances.columns)
        if may_regrow and not tolerances.tracks_decay:
            tolerances.tracks_decay, tolerances.decay = 1, DecayTracker(len(tolerances.traits))


def _find_transient_traits(program: Program, awaited: Indices) -> Indices:
    system, events = program.system, program.flat.events
    size, is_candidate = len(system.unknowns), system.unknowns.derivative >= 0
    is_assigned = mask_of(size, system.find_places(events.actions.slot))
    is_watched = mask_of(size, system.find_places(events.watched_slots))
    is_magnified = mask_of(size, joined([find_magnified_slots(system.batches), awaited]))
    # An event may magnify what it assigns, and a condition may wait for a tiny level.
    return indices(
        bits.ASSIGNED * is_assigned
        | bits.MAY_BE_FLAT * is_candidate
        | bits.MAY_REGROW * ((is_assigned | is_watched | is_magnified) & is_candidate)
        | bits.MAGNIFIED * (is_magnified & is_candidate)
        | bits.TIME_VARYING * find_reversible_states(program)
    )


def _group_unknowns(program: Program) -> tuple[Ints, Ints, int]:
    """Return the group and the unit of each place in z, and the number of groups.

    Unknowns that are coupled and have one unit form a group, and take their sizes from each other.
    """
    unknowns, kernels, candidates = program.system.unknowns, program.kernels, program.candidates
    count, is_candidate = len(unknowns), unknowns.derivative >= 0
    tails = joined([kernels.entry_slots, candidates])
    heads = joined([count + kernels.entry_rows, unknowns.derivative[candidates]])
    network = label_components(tails, heads, count + program.system.row_count)[:count]
    units = _number_units(program)
    # A preferred variable is often a small difference, such as the twist between two angles.
    labels = 2 * (units * (network.max() + 1) + network) + unknowns.is_preferred
    labels = np.unique(labels, return_inverse=True)[1]
    # A state in a product may feed on itself, as a radical does before an ignition, and then its
    # smallest values count. Nor do the signals of two blocks say anything about each other's size.
    is_nonlinear = mask_of(count, kernels.entry_slots[kernels.entry_moves])
    is_signal = program.flat.names.map_variables(lambda v: not (v.unit or "[" in v.name), np.bool_)
    is_alone = (is_nonlinear | np.append(is_signal, False)[unknowns.variable]) & is_candidate
    may_adapt = is_candidate | program.is_adaptive  # for any choice of states
    is_alone &= np.bincount(labels, may_adapt)[labels] <= _MAX_SEPARATE
    is_alone &= ~is_in_mechanism(program)
    labels[is_alone] = count + np.flatnonzero(is_alone)
    groups = np.zeros(count, dtype=np.int32)
    distinct_labels, groups[may_adapt] = np.unique(labels[may_adapt], return_inverse=True)
    return groups, ints(units), len(distinct_labels)


def _number_units(program: Program) -> Indices:
    """Number the places in z by their unit. Without a unit, their declaration counts instead."""
    unknowns, numbers = program.system.unknowns, dict[str, int]()
    labels = program.flat.names.map_variables(
        lambda v: numbers.setdefault(v.unit or v.name.partition("[")[0] + "?", len(numbers)),
        np.int64,
    )
    of_places = np.append(labels, 0)[unknowns.variable]  # the ground has no variable
    return np.unique(of_places + len(numbers) * indices(unknowns.order), return_inverse=True)[1]


class CompiledPulseArguments(NamedTuple):
    formulas: Formulas | None
    """None if there are no arguments."""
    kinds: Ints
    rows: Ints
    is_read: Mask
    """Whether these arguments read each slot of the equations."""


def compile_arguments(batches: list[Batch], slot_count: int) -> CompiledPulseArguments:
    found = collect_arguments(batches)
    is_read = mask_of(slot_count, joined([batch.slots.ravel() for batch in found.batches]))
    formulas = Formulas(found.batches) if found.batches else None
    return CompiledPulseArguments(formulas, ints(found.kinds), ints(found.rows), is_read)


def compile_step_arguments(program: Program) -> CompiledPulseArguments:
    batches, size = program.system.batches, len(program.system.unknowns)
    return program.remember("pulses", lambda: compile_arguments(batches, size))


def new_pulse_detector(
    program: Program, arguments: CompiledPulseArguments, p: ParameterArray
) -> PulseDetector:
    assert arguments.formulas is not None
    pulses, count = PulseDetector(), len(arguments.kinds)
    pulses.kernel = program.bind_kernel(arguments.formulas, p)
    pulses.count, pulses.kinds, pulses.rows = count, arguments.kinds, arguments.rows
    pulses.allocate((PERTURBED + 1) * count, "values", "readings", "carried")
    return pulses


def detect_pulses(program: Program, p: ParameterArray, integrator: DaeIntegrator) -> None:
    """Let the integrator reject steps that pass over a pulse in the model's equations."""
    arguments, corrector = compile_step_arguments(program), integrator.corrector
    if arguments.formulas is None:
        return
    integrator.pulses = pulses = new_pulse_detector(program, arguments, p)
    pulses.columns = columns = ints(np.flatnonzero(arguments.is_read[corrector.system.unknowns]))
    integrator.has_pulses, pulses.column_count = 1, len(columns)
    pulses.allocate(len(columns), "derivatives", "saved")
    # What the arguments read must be under error control, though not to the full tolerance.
    is_value = program.system.unknowns.order[corrector.system.unknowns[columns]] == 0
    loose = columns[is_value & (corrector.is_controlled[columns] == 0)]
    corrector.is_controlled[loose] = np.minimum(corrector.rtol[loose] / _LOOSE_RTOL, 1.0)
    integrator.controls_algebraic |= len(loose) > 0
