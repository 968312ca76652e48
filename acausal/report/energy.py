"""The energy balance of a run, if it can be had in a few seconds."""

from __future__ import annotations

import numpy as np

from acausal.core.arrays import indices
from acausal.core.errors import collected_warnings
from acausal.plotting.scales import JOULES, Scale
from acausal.report.curves import MOST_ROOM, Curves
from acausal.report.document import Block, Figure, Message, Page, Row, Table
from acausal.simulation.energy_audit.audit import EnergyAudit
from acausal.simulation.energy_audit.ledger import Ledger, Replay
from acausal.simulation.result import Result

_MOST_WORK = 10_000_000  # panels times parts
_WORK_OF_A_PANEL = 5  # whatever the parts
_LONGEST_RUN = 10.0  # seconds; the audit repeats it
_MOST_ROWS = 60


def energy_blocks(result: Result, page: Page, share: float = 1.0) -> list[Block]:
    """`share` is this run's part of the work that a page may take."""
    terms = result._recording.program.flat.energy
    if not any(terms.groups):
        return [Message("There is no balance: no part passes a known power or declares energy.")]
    if len(result._t) == 0 or result._end <= result._recording.settings.start:
        return [Message("There is no balance: the run has no stretch of time to audit.")]
    try:
        with collected_warnings(), np.errstate(all="ignore"):  # the run has given its warnings
            audit = _quick_audit(result, share)
            if audit is not None:
                return _blocks(audit, page)
        reason = "it would take long. result.energy() computes it, also for a shorter stretch."
    except Exception as error:  # the rest of the report is still worth having
        reason = f"the audit failed. {type(error).__name__}: {error}"
    return [Message(f"The balance is left out: {reason}", "doubt")]


def _quick_audit(result: Result, share: float) -> EnergyAudit | None:
    """As `result.energy()`, but it gives up before a replay that would be long."""
    record, stats = result._recording, result.stats
    flat, span, longest = record.program.flat, (record.settings.start, result._end), np.inf
    most_panels = share * _MOST_WORK / (len(flat.names.paths) + _WORK_OF_A_PANEL)
    panels = stats.steps + stats.events
    if stats.seconds > share * _LONGEST_RUN:
        return None
    while panels + (span[1] - span[0]) / longest <= most_panels:
        ledger = Ledger(record, *span)
        Replay(record, span, ledger.kept, ledger.batch_size, longest).feed(ledger.add)
        if (longest := ledger.longest_sound_panel()) == np.inf:
            return EnergyAudit(flat, ledger, *span)
        most_panels -= panels + 1
    return None


def _blocks(audit: EnergyAudit, page: Page) -> list[Block]:
    if not np.isfinite([audit.balance_error, audit.relative_error]).all():
        return [Message("The balance is left out: some power or energy is not finite.", "doubt")]
    time, energy = page.units.time, page.units.energy
    span = f"{time.convert(audit.start):g} to {time.convert(audit.stop):g} {time.unit}"
    opening = Message(f"In {'joules' if energy == JOULES else energy.unit}, from {span}.")
    return [opening, _table(audit, energy), *map(Message, audit._remarks()), _course(audit, page)]


def _table(audit: EnergyAudit, energy: Scale) -> Table:
    columns, parts = audit._notable_columns(), audit._shown_rows(_MOST_ROWS)
    everything = {"total": indices(np.arange(len(audit._parts.paths)))}
    rows = []
    for members in (parts, everything):
        cells = [
            [audit._cell(name, x, energy.size) for x in audit._sums(name, members)]
            for name in columns
        ]
        lines = zip(members, *cells, strict=True)
        rows += [Row(line, "total" if members is everything else "") for line in lines]
    titles = ["Part", *(name.replace("_", " ").capitalize() for name in columns)]
    return Table(titles, "p" + "n" * len(columns), rows)


def _course(audit: EnergyAudit, page: Page) -> Figure:
    energy = page.units.energy
    supplied, stored, dissipated, kept = energy.convert(audit._history[1:])
    store = Curves(page.arrays, page.units.time.convert(audit._history[0]), MOST_ROOM)
    curves = [
        store.curve("supplied", supplied, style="wide"),  # another curve may lie right on it
        store.curve("stored", stored),
        store.curve("dissipated", dissipated),
    ]
    if "kept_as_heat" in audit._notable_columns():
        curves.append(store.curve("of that, kept as heat", kept))
    return Figure([{"label": "energy so far", "unit": energy.unit, "curves": curves}])
