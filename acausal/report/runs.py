"""The page of a run or of a file's series, and the sections that other pages share with it."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence

from acausal.core.errors import counted
from acausal.ir.schematic import fold_topology
from acausal.plotting.diagram.drawing import render_svg
from acausal.plotting.scales import Units
from acausal.report import notices
from acausal.report.curves import MOST_NUMBERS
from acausal.report.document import Block, Drawing, Explorer, Fold, Message, Page
from acausal.report.energy import energy_blocks
from acausal.report.events import event_blocks, event_marks
from acausal.report.origin import provenance_blocks
from acausal.report.parameters import parameter_blocks
from acausal.report.units import PageUnits
from acausal.report.variables import Variables
from acausal.results.dataset import Dataset
from acausal.results.series import Series, SeriesAccess
from acausal.simulation.result import Result


def save_series(
    series: Series, path: str | os.PathLike[str], named: list[str] | None, units: Units
) -> None:
    kind = "Simulation" if isinstance(series, Result) else "Data"
    page = Page(kind, series._title, PageUnits(SeriesAccess(series).unit_source, units))
    if len(t := page.units.time.convert(series._t)):
        page.facts += [f"{t[0]:g} to {t[-1]:g} {page.units.time.unit}", counted(len(t), "time")]
    if isinstance(series, Result):
        _add_outcome(page, series)
    page.sections["Plots"] = _plot_blocks(page, series, named)
    if isinstance(series, Result):
        add_runs(page, {"": series})
    read = {"read from": {series._title: series.sha256}} if isinstance(series, Dataset) else {}
    page.sections["Provenance"] = provenance_blocks(read | (series.provenance or {}))
    page.write(path)


def add_runs(page: Page, runs: Mapping[str, Result]) -> None:
    """The diagram, and by their titles each run's parameters, events and energy."""

    def of_each(blocks: Callable[[Result], Sequence[Block]]) -> Sequence[Block]:
        if len(runs) == 1:
            return blocks(first)
        return [Fold(f"In {title}", blocks(run), run is first) for title, run in runs.items()]

    first = next(iter(runs.values()))
    page.sections["Diagram"] = [
        Drawing(render_svg(fold_topology(first._recording.program.flat.topology)))
    ]
    page.sections["Parameters"] = of_each(lambda run: parameter_blocks(run._recording))
    page.sections["Events"] = of_each(lambda run: event_blocks(run, page.units.time))
    page.sections["Energy"] = of_each(lambda run: energy_blocks(run, page, 1 / len(runs)))


def _add_outcome(page: Page, result: Result) -> None:
    stats = result.stats
    texts = [*notices.compiler_warnings(result), *notices.run_warnings(result)]
    warnings = notices.warning_messages(texts)
    if result._failure is not None:
        page.verdict = Message("stopped early", "bad")
    else:
        outcome = "completed" if result.terminated is None else "terminated"
        has_doubts = bool(warnings) or result.terminated is not None
        text = outcome + f" with {counted(len(set(texts)), 'warning')}" * bool(warnings)
        page.verdict = Message(text, "doubt" if has_doubts else "good")
    page.facts += [counted(stats.steps, "step"), counted(stats.events, "event")]
    page.facts += [f"computed in {stats.seconds:.3g} s"]
    page.sections["Warnings"] = [*notices.ending(result), *warnings] or [Message("None.")]


def _plot_blocks(page: Page, series: Series, named: list[str] | None) -> list[Block]:
    if len(series._t) == 0:
        return [Message("There is nothing to plot: no output time was reached.")]
    variables = Variables(series, named, page, MOST_NUMBERS)
    marks = event_marks(series, page.units.time) if isinstance(series, Result) else []
    blocks: list[Block] = [*variables.omissions("result"), Explorer(variables.entries(), marks)]
    if named is not None:
        blocks.append(
            Message("The page holds only the variables that were named when it was saved.")
        )
    elif isinstance(series, Result) and series._recording.outputs is not None:
        blocks.append(Message("The run has kept only the variables that outputs= named."))
    return blocks
