"""The terms of each part's energy balance. A run ignores them; only the audit evaluates them.

received + supplied = stored + dissipated − kept as heat
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from acausal.compiler.flat.groups import Group
from acausal.core.arrays import Indices

# All before STORED are powers. STORING is the rate of a store that has no closed form.
# OUTLET is the heat that a subsystem passes out of the model. SUPPLIED has it too, as a negative.
# SWINGING sums the sizes of the forms that a part stores, between which energy may swing unseen.
RECEIVED, SUPPLIED, DISSIPATED, KEPT, OUTLET, STORING, STORED, SWINGING = ROLES = range(8)


@dataclass(frozen=True)
class EnergyTerms:
    groups: tuple[list[Group], ...]
    """For each role. The row of a term is its part."""
    declared: Indices
    """The parts that have said what becomes of their energy."""
    sources: Indices
    """Those that supply whatever their balance lacks."""
    heat_stores: Indices
    """Those that have no ports but for heat."""
    unknown_ports: frozenset[str]
    """The classes of ports whose power is not known."""

    @classmethod
    def none(cls) -> EnergyTerms:
        nothing = np.empty(0, dtype=np.int64)
        return cls(tuple([] for _ in ROLES), nothing, nothing, nothing, frozenset())
