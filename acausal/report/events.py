"""A run's events: by cause, one by one, and as marks in the plots."""

from __future__ import annotations

from collections import defaultdict

from acausal.core.errors import counted
from acausal.plotting.scales import Scale
from acausal.report.document import Block, Fold, Message, Row, Table
from acausal.results.events import Event
from acausal.simulation.result import Result

_LISTED_AT_EACH_END, _MOST_CAUSES, _MOST_MARKS = 250, 100, 2_000


def event_blocks(result: Result, time: Scale) -> list[Block]:
    events = result.events
    if not events:
        return [Message("The run had no events.")]
    total = len(events) + events.dropped
    blocks = _causes(result, time)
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
    rows = [_row(k + 1 + events.dropped * (2 * k >= len(events)), events[k], time) for k in lines]
    titles = "Number", f"Time [{time.unit}]", "Parts", "Condition"
    table = Table(titles, "nnpt", rows, is_searchable=True)
    return [*blocks, Fold(title, [table], is_open=total <= 20)]


def event_marks(result: Result, time: Scale) -> list[tuple[float, str]]:
    """None of a run with many: some marks would look like all."""
    is_few = len(result.events) <= _MOST_MARKS
    return [(event.time / time.size, event.source) for event in result.events] if is_few else []


def _causes(result: Result, time: Scale) -> list[Block]:
    alike = defaultdict(list)
    for event in result.events:
        alike[event.source, event.condition].append(event)
    rows = [
        Row(
            [
                own[0].source,
                own[0].condition,
                f"{len(own):,}",
                *(_time(own[k], time) for k in (0, -1)),
            ]
        )
        for own in sorted(alike.values(), key=len, reverse=True)[:_MOST_CAUSES]
    ]
    titles = "Source", "Condition", "Count", f"First [{time.unit}]", f"Last [{time.unit}]"
    table = Table(titles, "ptnnn", rows)
    if len(rows) == len(alike):
        return [table]
    text = f"These are the {len(rows)} most frequent of {len(alike):,} causes in result.events."
    return [Message(text, "doubt"), table]


def _row(number: int, event: Event, time: Scale) -> Row:
    return Row([f"{number:,}", _time(event, time), ", ".join(event.parts), event.condition])


def _time(event: Event, time: Scale) -> str:
    return f"{event.time / time.size:.10g}"
