"""The table of a run's parameters."""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import Indices, indices
from acausal.ir.names import Names
from acausal.report.choosing import by_priority
from acausal.report.document import Block, Message, Row, Table
from acausal.simulation.run_provenance import find_used_parameters
from acausal.simulation.stepping.recording import Recording
from acausal.tables.piecewise import is_handle, table_of

_MOST_ROWS = 2_000


def parameter_blocks(record: Recording) -> list[Block]:
    flat = record.program.flat
    used = find_used_parameters(flat)
    shown = _chosen(flat.names, used, list(record.settings.overrides))
    rows = [_row(record, k) for k in shown.tolist()]
    titles = "Parameter", "Value", "Unit", "Description", "Class", "Note"
    blocks: list[Block] = [Message("The model has no parameters.")]
    if rows:
        blocks = [Table(titles, "pntttt", rows, is_searchable=True)]
    if len(shown) < len(used):
        text = (
            f"The table has {len(shown):,} of {len(used):,} parameters: those that the run set, "
            "the outer ones, and entries spread along each list. result[path] reads any of them."
        )
        blocks.insert(0, Message(text, "doubt"))
    if levels := flat.names.levels.choices:
        blocks.append(Message(f"Levels of {len(levels):,} variants: {flat.names.levels}"))
    return blocks


def _chosen(names: Names, used: Indices, overridden: list[int]) -> Indices:
    if len(used) <= _MOST_ROWS:
        return used
    owners = np.searchsorted(names.parameter_base, used, side="right") - 1
    rank = np.argsort(by_priority(names.paths))[owners]
    order = np.lexsort((rank, ~np.isin(used, overridden)))
    return indices(np.sort(used[order[:_MOST_ROWS]]))


def _row(record: Recording, parameter: int) -> Row:
    names = record.program.flat.names
    part, info = names.parameter(parameter)
    return Row([
        names.path(part, info.name),
        value_text(record.p[parameter]),
        unit_text(info.unit),
        str(info.doc or ""),
        names.layout(part).class_name,
        "set for this run" * (parameter in record.settings.overrides),
    ])  # fmt: skip


def value_text(value: float) -> str:
    if not is_handle(value):
        return f"{value + 0.0:.12g}"
    facts = table_of(value).facts
    if facts.file is None:
        return f"table {facts.name}".strip()
    name = f" {facts.name}" * (facts.name != facts.file.name)
    return f"table{name} from {facts.file.name}"


def unit_text(unit: str | None) -> str:
    return "" if unit in (None, "1") else str(unit)
