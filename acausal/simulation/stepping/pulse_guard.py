"""Compiles the arguments that may hide a pulse, and gives them to a run; see `solver.pulses`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.compiler.codegen.calls import Calls
from acausal.compiler.codegen.kernels import Formulas
from acausal.compiler.flat.groups import Group
from acausal.compiler.structure.pulses import collect_arguments
from acausal.core.arrays import Floats, Ints, Mask, ints, joined, mask_of
from acausal.native.records import address_of
from acausal.runtime.integrators.integrator import Integrator
from acausal.runtime.integrators.pulses import PERTURBED, PulseDetector
from acausal.simulation.program import Program

_LOOSE_RTOL = 3e-3


class CompiledArguments(NamedTuple):
    formulas: Formulas | None
    """None if there are no arguments."""
    kinds: Ints
    rows: Ints
    is_read: Mask
    """Per slot of the equations."""


def compile_arguments(groups: list[Group], slot_count: int) -> CompiledArguments:
    found = collect_arguments(groups)
    is_read = mask_of(slot_count, joined([group.slots.ravel() for group in found.groups]))
    formulas = Formulas(found.groups) if found.groups else None
    return CompiledArguments(formulas, ints(found.kinds), ints(found.rows), is_read)


def new_pulses(program: Program, arguments: CompiledArguments, p: Floats) -> PulseDetector:
    formulas = arguments.formulas
    assert formulas is not None
    pulses, count = PulseDetector(), len(arguments.kinds)
    table = program.remember_for(p, "pulse table", lambda: formulas.table(p, Calls()), formulas)
    pulses.owner = table  # type: ignore[attr-defined]
    pulses.kernel, pulses.table = formulas.residual, address_of(table.entries)
    pulses.count, pulses.kinds, pulses.rows = count, arguments.kinds, arguments.rows
    pulses.allocate((PERTURBED + 1) * count, "values", "readings", "carried")
    return pulses


def compile_for_steps(program: Program) -> CompiledArguments:
    system = program.system
    return program.remember(
        "pulses", lambda: compile_arguments(system.groups, len(system.unknowns))
    )


def watch_pulses(program: Program, p: Floats, stepper: Integrator) -> None:
    """Let the stepper refuse steps that leap over a pulse of the model's equations."""
    arguments = compile_for_steps(program)
    if arguments.formulas:
        stepper.pulses = pulses = new_pulses(program, arguments, p)
        pulses.columns = ints(np.flatnonzero(arguments.is_read[stepper.corrector.system.unknowns]))
        stepper.has_pulses, pulses.column_count = 1, len(pulses.columns)
        pulses.allocate(pulses.column_count, "derivatives", "saved")
        # The check needs the course of what the arguments read, though not to the full tolerance.
        corrector = stepper.corrector
        is_value = program.system.unknowns.order[corrector.system.unknowns[pulses.columns]] == 0
        loose = pulses.columns[is_value & (corrector.is_controlled[pulses.columns] == 0)]
        corrector.is_controlled[loose] = np.minimum(corrector.rtol[loose] / _LOOSE_RTOL, 1.0)
        stepper.controls_algebraic |= len(loose) > 0
