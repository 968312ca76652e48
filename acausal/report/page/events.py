"""A run's events: by cause, one by one, and as marks in the plots."""

from __future__ import annotations

from collections import defaultdict

from acausal.errors import counted
from acausal.report.page.document import Block, Fold, Message, Row, Table
from acausal.simulation.event_log import Event
from acausal.simulation.result import Result

_LISTED_AT_EACH_END, _MOST_CAUSES, _MOST_MARKS = 250, 100, 2_000


def event_blocks(result: Result) -> list[Block]:
    events = result.events
    if not events:
        return [Message("The run had no events.")]
    total = len(events) + events.dropped
    blocks = _causes(result)
    if events.dropped:
        text = (
            f"Of {total:,} events the run has kept the first and the last {len(events) // 2:,}. "
            "Only those are counted here."
        )
        blocks.insert(0, Message(text, "doubt"))
    if total > _MOST_MARKS:
        blocks.append(Message(f"More than {_MOST_MARKS:,} events are not marked in the plots."))
    lines, title = list(range(len(events))), f"All {counted(total, 'event')}"
    if total > 2 * _LISTED_AT_EACH_END:
        lines = lines[:_LISTED_AT_EACH_END] + lines[-_LISTED_AT_EACH_END:]
        title = (
            f"The first and the last {_LISTED_AT_EACH_END} of {total:,} events; result.events has "
            "more"
        )
    rows = [_row(k + 1 + events.dropped * (2 * k >= len(events)), events[k]) for k in lines]
    table = Table(("Number", "Time [s]", "Parts", "Condition"), "nnpt", rows, is_searchable=True)
    return [*blocks, Fold(title, [table], is_open=total <= 20)]


def event_marks(result: Result) -> list[tuple[float, str]]:
    """None of a run with many: some marks would look like all."""
    is_few = len(result.events) <= _MOST_MARKS
    return [(event.time, event.source) for event in result.events] if is_few else []


def _causes(result: Result) -> list[Block]:
    events, log = result.events, result._recording.log
    assert log is not None
    origin, alike = result._recording.program.flat.events.origin, defaultdict(list)
    for event, position in zip(events, log.positions[:, 0].tolist(), strict=True):
        alike[origin(position)].append(event)
    rows = [
        Row([own[0].source, own[0].condition, f"{len(own):,}", _time(own[0]), _time(own[-1])])
        for own in sorted(alike.values(), key=len, reverse=True)[:_MOST_CAUSES]
    ]
    table = Table(("Source", "Condition", "Count", "First [s]", "Last [s]"), "ptnnn", rows)
    if len(rows) == len(alike):
        return [table]
    text = f"These are the {len(rows)} most frequent of {len(alike):,} causes in result.events."
    return [Message(text, "doubt"), table]


def _row(number: int, event: Event) -> Row:
    return Row([f"{number:,}", _time(event), ", ".join(event.parts), event.condition])


def _time(event: Event) -> str:
    return f"{event.time:.10g}"
