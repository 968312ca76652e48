"""Sets up the native detector that keeps a step from leaping over a narrow pulse.

It follows the arguments of functions with a narrow feature, such as `tanh`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.compiler.codegen.kernels import Formulas
from acausal.compiler.flat.batches import Batch
from acausal.compiler.structure.pulses import collect_arguments
from acausal.core.arrays import Floats, Ints, Mask, ints, joined, mask_of
from acausal.runtime.integrators.integrator import Integrator
from acausal.runtime.integrators.pulses import PERTURBED, PulseDetector
from acausal.simulation.program import Program

_LOOSE_RTOL = 3e-3


class PulseArguments(NamedTuple):
    formulas: Formulas | None
    """None if there are no arguments."""
    kinds: Ints
    rows: Ints
    is_read: Mask
    """For each slot of the equations."""


def compile_arguments(batches: list[Batch], slot_count: int) -> PulseArguments:
    found = collect_arguments(batches)
    is_read = mask_of(slot_count, joined([group.slots.ravel() for group in found.groups]))
    formulas = Formulas(found.groups) if found.groups else None
    return PulseArguments(formulas, ints(found.kinds), ints(found.rows), is_read)


def compile_step_arguments(program: Program) -> PulseArguments:
    batches, size = program.system.groups, len(program.system.unknowns)
    return program.remember("pulses", lambda: compile_arguments(batches, size))


def new_pulse_detector(program: Program, arguments: PulseArguments, p: Floats) -> PulseDetector:
    assert arguments.formulas is not None
    pulses, count = PulseDetector(), len(arguments.kinds)
    pulses.kernel, pulses.table, pulses.owner = program.bind_kernel(arguments.formulas, p)  # type: ignore[attr-defined]
    pulses.count, pulses.kinds, pulses.rows = count, arguments.kinds, arguments.rows
    pulses.allocate((PERTURBED + 1) * count, "values", "readings", "carried")
    return pulses


def guard_steps(program: Program, p: Floats, integrator: Integrator) -> None:
    """Let the integrator reject steps that leap over a pulse in the model's equations."""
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
