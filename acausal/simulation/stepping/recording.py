"""What a run leaves behind: its stored values, and the counts of its work."""

from __future__ import annotations

from dataclasses import dataclass

from acausal.core.arrays import Floats, Indices
from acausal.simulation.delay_history import History
from acausal.simulation.program import Program
from acausal.simulation.settings import Settings
from acausal.simulation.stepping.event_recording import EventLog


@dataclass(frozen=True)
class Stats:
    """The work that a run took.

    Attributes:
        seconds: The time that solving took, without compiling.
        steps, rejected_steps: The steps that were taken, and those that were tried in vain.
        events: The instants at which something switched or fired.
        residuals, jacobians, factorizations: How often each was computed.
        state_changes: How often other variables were chosen as the states.
    """

    solver: str = "bdf"
    """The method with which the run ended: "bdf" or "radau"."""
    seconds: float = 0.0
    steps: int = 0
    rejected_steps: int = 0
    events: int = 0
    residuals: int = 0
    jacobians: int = 0
    factorizations: int = 0
    state_changes: int = 0
    passes: int = 1
    """How often the run was made, which is once."""
    linear_solver: str = "builtin"
    """What factored the steps' matrices: "builtin", "cholmod", "klu", or "amd" for its order."""


@dataclass(frozen=True)
class Recording:
    """What a run stored, and all that it takes to run it again."""

    program: Program
    p: Floats
    settings: Settings
    outputs: list[str] | None
    kept: Indices
    """The places in a point (z, then the clock) that were stored, in rising order."""
    values: Floats
    """A line for each time."""
    reached: float
    last: Floats | None = None
    """The whole point at the last output time, if the run ended there."""
    log: EventLog | None = None
    is_complete: bool = False
    history: History | None = None
    """That of the delays, as far as the run has kept it."""
