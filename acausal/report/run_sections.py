"""The sections that describe a run: warnings, diagram, parameters, events, energy and provenance.

The pages of runs, fits and validations all use them.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acausal.analysis.fitting.validation import find_table_overruns
from acausal.compiler.structure.diagnostics import list_cautions
from acausal.core.arrays import Indices, indices
from acausal.core.cards import unit_text
from acausal.core.errors import collect_warnings, counted
from acausal.io.result_files import Provenance
from acausal.ir.schematic import fold_topology
from acausal.plotting.diagram.drawing import render_svg
from acausal.plotting.scales import JOULES, Scale
from acausal.report.document import (
    MAX_CURVE_NUMBERS,
    Block,
    Curves,
    Embedded,
    Fold,
    Message,
    Page,
    PageTable,
    Row,
)
from acausal.simulation.energy_audit.audit import EnergyAudit, balance_of
from acausal.simulation.energy_audit.ledger import Ledger
from acausal.simulation.result import Result, recording_of
from acausal.simulation.run_provenance import find_used_parameters
from acausal.tables.piecewise import Piecewise

_MAX_WARNINGS, _MAX_PARAMETERS, _MAX_ROWS = 200, 2_000, 60
_EVENTS_AT_EACH_END, _MAX_CAUSES, _MAX_MARKS = 250, 100, 2_000
_MAX_AUDIT_WORK = 10_000_000  # quadrature panels times parts
_PANEL_OVERHEAD = 5  # the fixed cost of a panel, in parts
_MAX_AUDITED_SECONDS = 10.0  # of computing time, since the audit repeats the run
_KEYS_ONLY_IN_JSON = "parameters / values", "experiments", "series"


def add_run_sections(page: Page, runs: Mapping[str, Result]) -> None:
    """Add the diagram, and the parameters, events and energy of each run under its title."""
    first = next(iter(runs.values()))

    def show_each(show: Callable[[Result], Sequence[Block]]) -> Sequence[Block]:
        if len(runs) == 1:
            return show(first)
        return [Fold(f"In {title}", show(run), run is first) for title, run in runs.items()]

    diagram = fold_topology(recording_of(first).program.flat.topology)
    page.sections["Diagram"] = [Embedded("svg", render_svg(diagram))]
    page.sections["Parameters"] = show_each(_show_parameters)
    page.sections["Events"] = show_each(lambda run: _show_events(run, page.time))
    page.sections["Energy"] = show_each(lambda run: _show_energy(run, page, 1 / len(runs)))


def list_compiler_warnings(result: Result) -> list[str]:
    """Return the compiler's warnings, which a run of an already compiled model does not repeat."""
    program = recording_of(result).program
    return [*program.flat.warnings, *list_cautions(program.flat, program.system)]


def list_run_warnings(result: Result) -> Iterator[str]:
    """Yield the warnings of a run, and each violation that no warning or failure mentions."""
    record = recording_of(result)
    yield from record.warnings
    reported = [*record.warnings, record.failure or ""]
    overruns = find_table_overruns(result) if record.outputs is None and len(result.t) else ()
    for each in [*result.violations, *overruns]:
        message = each.message or "a requirement fails"
        source = re.compile(rf"(?<![\w.]){re.escape(each.source)}[ ,:]" if each.source else "")
        if not any(message in text and source.search(text) for text in reported):
            yield f"From t = {each.time:.7g} s, in {each.source or 'the model'}: {message}"


def show_warnings(texts: Iterable[str]) -> list[Message]:
    distinct = list(dict.fromkeys(texts))
    if (hidden := len(distinct) - _MAX_WARNINGS) > 0:
        distinct[_MAX_WARNINGS:] = [f"{hidden:,} more warnings are left out."]
    return [Message(text, "doubt") for text in distinct]


def sort_by_priority(paths: Sequence[str]) -> Indices:
    """Return an order of the paths whose start is a fair sample of a model too large to list.

    Paths outside arrays come first, then the ends of each array, then ever closer entries.
    """
    arrays = defaultdict[str, list[int]](list)
    for k, path in enumerate(paths):
        arrays[re.sub(r"\[[^]]*\]", "", path)].append(k)
    fineness, depth = np.zeros(len(paths)), np.zeros(len(paths))
    for name, entries in arrays.items():
        depth[entries] = name.count(".")
        if len(entries) > 1:
            inner = np.arange(1, len(entries) - 1)
            spacing = inner & -inner  # the largest power of two that divides the position
            fineness[entries] = [1, *len(entries) / spacing, 1]
    return indices(np.lexsort((depth, fineness)))


def _show_parameters(result: Result) -> list[Block]:
    record, blocks = recording_of(result), list[Block]()
    names, overrides = record.program.flat.names, record.settings.overrides
    shown = used = find_used_parameters(record.program.flat)
    if len(used) > _MAX_PARAMETERS:
        owners = names.find_parameter_owners(used)
        rank = np.argsort(sort_by_priority(names.paths))[owners]
        shown = np.sort(used[np.lexsort((rank, ~np.isin(used, list(overrides))))[:_MAX_PARAMETERS]])
        text = (
            f"The table has {len(shown):,} of {len(used):,} parameters: those that the run set, "
            "the outer ones, and entries spread along each list. result[path] reads any of them."
        )
        blocks.append(Message(text, "doubt"))
    rows = []
    for k in shown.tolist():
        part, info = names.parameter(k)
        cells = names.path(part, info.name), _format_value(record.p.get(k)), unit_text(info.unit)
        note = "set for this run" if k in overrides else ""
        rows.append(
            Row([*cells, str(info.doc or ""), names.get_declarations(part).class_name, note])
        )
    titles = "Parameter", "Value", "Unit", "Description", "Class", "Note"
    table = PageTable(titles, "pntttt", rows, is_searchable=True)
    blocks.append(table if rows else Message("The model has no parameters."))
    if levels := names.levels.choices:
        blocks.append(Message(f"Levels of {len(levels):,} variants: {names.levels}"))
    return blocks


def _format_value(value: float | Piecewise) -> str:
    if not isinstance(value, Piecewise):
        return f"{value + 0.0:.12g}"  # adding zero turns -0 into 0
    facts = value.facts
    if facts.file is None:
        return f"table {facts.name}".strip()
    name = "" if facts.name == facts.file.name else f" {facts.name}"
    return f"table{name} from {facts.file.name}"


def list_event_marks(result: Result, time: Scale) -> list[tuple[float, str]]:
    """Return the time and source of each event, or none if a plot cannot mark them all."""
    events = result.events if len(result.events) <= _MAX_MARKS else []
    return [(event.time / time.size, event.source) for event in events]


def _show_events(result: Result, time: Scale) -> list[Block]:
    events, blocks = result.events, list[Block]()
    if not events:
        return [Message("The run had no events.")]
    total = len(events) + events.dropped
    if events.dropped:
        text = (
            f"Of {total:,} events the run has kept the first and the last {len(events) // 2:,}. "
            "Only those are counted here."
        )
        blocks.append(Message(text, "doubt"))
    blocks += _show_event_causes(result, time)
    if total > _MAX_MARKS:
        blocks.append(Message(f"More than {_MAX_MARKS:,} events are not marked in the plots."))
    listed, title, rows = list(range(len(events))), f"All {counted(total, 'event')}", []
    if total > 2 * _EVENTS_AT_EACH_END:
        listed = listed[:_EVENTS_AT_EACH_END] + listed[-_EVENTS_AT_EACH_END:]
        title = f"The first and the last {_EVENTS_AT_EACH_END} of {total:,} events"
        title += "; result.events has more"
    for k in listed:
        event, number = events[k], k + 1 + (events.dropped if 2 * k >= len(events) else 0)
        when = f"{event.time / time.size:.10g}"
        rows.append(Row([f"{number:,}", when, ", ".join(event.parts), event.condition]))
    titles = "Number", f"Time [{time.unit}]", "Parts", "Condition"
    table = PageTable(titles, "nnpt", rows, is_searchable=True)
    return [*blocks, Fold(title, [table], is_open=total <= 20)]


def _show_event_causes(result: Result, time: Scale) -> list[Block]:
    times_of = defaultdict(list)
    for event in result.events:
        times_of[event.source, event.condition].append(event.time / time.size)
    causes = sorted(times_of.items(), key=lambda item: -len(item[1]))[:_MAX_CAUSES]
    rows = [Row([*cause, f"{len(t):,}", f"{t[0]:.10g}", f"{t[-1]:.10g}"]) for cause, t in causes]
    titles = "Source", "Condition", "Count", f"First [{time.unit}]", f"Last [{time.unit}]"
    table = PageTable(titles, "ptnnn", rows)
    text = f"These are the {len(rows)} most frequent of {len(times_of):,} causes in result.events."
    return [table] if len(rows) == len(times_of) else [Message(text, "doubt"), table]


def _show_energy(result: Result, page: Page, share: float) -> list[Block]:
    """Show the energy audit if it is quick. `share` is this run's part of the page's budget."""
    record = recording_of(result)
    if not any(record.program.flat.energy.batches):
        return [Message("There is no balance: no part passes a known power or declares energy.")]
    if len(result.t) == 0 or record.end <= record.settings.start:
        return [Message("There is no balance: the run has no stretch of time to audit.")]
    try:
        with collect_warnings(), np.errstate(all="ignore"):  # the run has given its warnings
            if (audit := _audit_within_budget(result, share)) is not None:
                return _show_audit(audit, page)
        reason = "it would take long. result.energy() computes it, also for a shorter stretch."
    except Exception as error:  # the rest of the report is still worth having
        reason = f"the audit failed. {type(error).__name__}: {error}"
    return [Message(f"The balance is left out: {reason}", "doubt")]


def _audit_within_budget(result: Result, share: float) -> EnergyAudit | None:
    """Do what `result.energy()` does, but return None instead of starting a long replay."""
    record, stats = recording_of(result), result.stats
    start, longest, parts = record.settings.start, np.inf, len(record.names.paths)
    max_panels = share * _MAX_AUDIT_WORK / (parts + _PANEL_OVERHEAD)
    panels = stats.steps + stats.events
    if stats.seconds > share * _MAX_AUDITED_SECONDS:
        return None
    while panels + (record.end - start) / longest <= max_panels:
        ledger = Ledger(record, start, record.end, longest)
        if (longest := ledger.suggest_max_panel()) == np.inf:
            return EnergyAudit(ledger)
        max_panels -= panels + 1
    return None


def _show_audit(audit: EnergyAudit, page: Page) -> list[Block]:
    if not np.isfinite([audit.balance_error, audit.relative_error]).all():
        return [Message("The balance is left out: some power or energy is not finite.", "doubt")]
    balance = balance_of(audit)
    time, energy, columns, rows = page.time, page.energy, balance.shown_columns, []
    everything = {"total": indices(np.arange(len(balance.paths)))}
    for members in (balance.choose_rows(_MAX_ROWS), everything):
        sums = {name: balance.sum_rows(name, members) for name in columns}
        cells = [[balance.format_cell(name, x, energy.size) for x in sums[name]] for name in sums]
        lines = zip(members, *cells, strict=True)
        rows += [Row(line, "total" if members is everything else "") for line in lines]
    titles = ["Part", *(name.replace("_", " ").capitalize() for name in columns)]

    supplied, stored, dissipated, kept = energy.convert(balance.history[1:])
    store = Curves(page, time.convert(balance.history[0]), MAX_CURVE_NUMBERS)
    curves = [store.add("supplied", supplied, style="wide")]  # another curve may lie right on it
    curves += [store.add("stored", stored), store.add("dissipated", dissipated)]
    if "kept_as_heat" in columns:
        curves.append(store.add("of that, kept as heat", kept))
    span = f"{time.convert(audit.start):g} to {time.convert(audit.stop):g} {time.unit}"
    return [
        Message(f"In {'joules' if energy == JOULES else energy.unit}, from {span}."),
        PageTable(titles, "p" + "n" * len(columns), rows),
        *map(Message, balance.list_remarks()),
        Embedded("figure", [{"label": "energy so far", "unit": energy.unit, "curves": curves}]),
    ]


def show_provenance(provenance: Provenance) -> list[Block]:
    """Show the main facts as a table, and the whole record as JSON."""
    rows = [row for key, value in provenance.items() for row in _flatten_fact(key, value)]
    if len(rows) > _MAX_ROWS:
        rows[_MAX_ROWS:] = [Row([f"{len(rows) - _MAX_ROWS:,} more", "See the whole record."])]
    whole = Embedded("listing", json.dumps(provenance, indent=2, ensure_ascii=False))
    return [PageTable(("Key", "Value"), "pt", rows), Fold("The whole record, as JSON", [whole])]


def _flatten_fact(key: str, value: Any) -> list[Row]:
    if key in _KEYS_ONLY_IN_JSON or value is None:
        return []
    if not isinstance(value, dict):
        return [Row([key, str(value)])]
    return [row for inner, each in value.items() for row in _flatten_fact(f"{key} / {inner}", each)]
