"""What the reader of a steady state must be told, in every study that uses one."""

from __future__ import annotations

from acausal.compiler.flat.model import FlatModel
from acausal.symbolic.nodes import TIME, walk


def clock_notes(flat: FlatModel, t: float) -> list[str]:
    """Return a note that the sources stand still, if the model depends on time."""
    events = flat.events
    is_timed = len(events.timers.position) or len(events.schedules.position)
    if is_timed or any(TIME in walk(group.shape) for group in flat.groups):
        return [f"What depends on time, as an AC source does, stands still at {t:g} s."]
    return []
