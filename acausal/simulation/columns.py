"""Where a step's columns have what a run reads. Runs with like states and outputs share this."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from acausal.core.arrays import Indices, Ints, Mask, indices, ints, mask_of, positions
from acausal.runtime.integrators.curves import CONSTANT
from acausal.runtime.nonlinear.square_system import Closure
from acausal.simulation.program import Program


class Columns(NamedTuple):
    is_state: Mask
    """Per place in z."""
    of_places: Ints
    """As `solver.curves.Curve` takes them."""
    of_kept: Ints
    of_margins: Ints
    needs_solving: bool
    """Whether more than states and held values is kept."""


def find_columns(program: Program, closure: Closure, states: Indices, kept: Indices) -> Columns:
    size = len(program.system.unknowns) + 1
    is_state = mask_of(size + program.flat.events.clock_size, states)
    of_places, own = np.full(size, CONSTANT), np.arange(closure.size)
    of_places[closure.rates], of_places[closure.slots] = -2 - own, own
    return Columns(
        is_state[:size],
        ints(of_places),
        ints(positions(len(is_state), indices(closure.slots))[kept]),
        ints(np.flatnonzero(program.is_margin[closure.slots]) if program.is_watched else []),
        not (is_state[kept] | (kept >= size - 1)).all(),
    )
