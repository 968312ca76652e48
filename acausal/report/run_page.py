"""The page of a run or of a data file, with the explorer in which the reader plots variables."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.core.arrays import Floats
from acausal.core.errors import counted
from acausal.plotting.scales import Units
from acausal.report import run_sections
from acausal.report.document import (
    MAX_PAGE_NUMBERS,
    MIN_CURVE_NUMBERS,
    Block,
    Curves,
    Embedded,
    Message,
    Page,
)
from acausal.results.dataset import Dataset
from acausal.results.series import Series, SeriesAccess
from acausal.simulation.result import Result, find_summary_extremes, recording_of

_MIN_COST = 500  # numbers; even a short curve takes time to read and a line in the list
_MAX_THINNING = 256  # samples that are read for each number that is stored
_BATCH = 4_000_000  # samples that are read at once
_MAX_SHOWN, _MAX_PANELS = 10, 4  # when the page opens; there are ten colours
_MAX_MISSED = 0.01  # of a variable's range; a curve that misses more of it gets a note
_ROUNDING = 1e-9  # of a value


def build_series_page(series: Series, named: list[str] | None, units: Units) -> Page:
    """Return the page of a result or a file, with the `named` variables or else with all."""
    access, result = SeriesAccess(series), series if isinstance(series, Result) else None
    page = Page("Data" if result is None else "Simulation", access.title, access.unit_source, units)
    plots: list[Block] = [Message("There is nothing to plot: no output time was reached.")]
    if len(t := page.time.convert(access.t)):
        page.facts += [f"{t[0]:g} to {t[-1]:g} {page.time.unit}", counted(len(t), "time")]
        variables, notes = store_variables(page, series, named, MAX_PAGE_NUMBERS, "result")
        marks = [] if result is None else run_sections.list_event_marks(result, page.time)
        plots = [*notes, Embedded("explorer", {"variables": variables, "events": marks})]
        if named is not None:
            text = "The page holds only the variables that were named when it was saved."
            plots.append(Message(text))
        elif result is not None and recording_of(result).outputs is not None:
            plots.append(Message("The run has kept only the variables that outputs= named."))
    if result is not None:
        _add_outcome(page, result)
    page.sections["Plots"] = plots
    if result is not None:
        run_sections.add_run_sections(page, {"": result})
    read = {"read from": {access.title: series.sha256}} if isinstance(series, Dataset) else {}
    page.sections["Provenance"] = run_sections.show_provenance(read | (series.provenance or {}))
    return page


def _add_outcome(page: Page, result: Result) -> None:
    """Add the verdict, the solver's statistics and the warnings."""
    texts = [*run_sections.list_compiler_warnings(result), *run_sections.list_run_warnings(result)]
    messages, stats = run_sections.show_warnings(texts), result.stats
    warned = f" with {counted(len(set(texts)), 'warning')}" if texts else ""
    if (failure := recording_of(result).failure) is not None:
        page.verdict = Message("stopped early", "bad")
        messages.insert(0, Message(failure, "bad"))
    elif result.terminated is not None:
        page.verdict = Message(f"terminated{warned}", "doubt")
        text = f"The run was terminated at t = {recording_of(result).reached:.7g} s"
        messages.insert(0, Message(f"{text}: {result.terminated}", "doubt"))
    else:
        page.verdict = Message(f"completed{warned}", "doubt" if texts else "good")
    page.facts += [counted(stats.steps, "step"), counted(stats.events, "event")]
    page.facts += [f"computed in {stats.seconds:.3g} s"]
    page.sections["Warnings"] = messages or [Message("None.")]


@np.errstate(all="ignore")  # the page marks values that are not finite
def store_variables(
    page: Page, series: Series, named: list[str] | None, budget: int, owner: str
) -> tuple[list[dict[str, Any]], list[Message]]:
    """Store as many variables in the page as fit into `budget` numbers.

    Return their descriptions for the explorer, and notes on what was left out. The notes call the
    series `owner`, as the user's code would.
    """
    access = SeriesAccess(series)
    wanted = access.all_paths() if named is None else named
    shown = _choose_shown(access, wanted) if named is None else named[:_MAX_SHOWN]
    cost = max(_MIN_COST, min(len(access.t), MIN_CURVE_NUMBERS), len(access.t) // _MAX_THINNING)
    paths, notes = wanted, []
    if len(wanted) > (count := max(budget // cost, _MAX_SHOWN)):
        leading = (wanted[k] for k in run_sections.sort_by_priority(wanted)[:count])
        chosen = set(list(dict.fromkeys([*shown, *leading]))[:count])
        paths = [path for path in wanted if path in chosen]
        example = next(path for path in wanted if path not in chosen)
        notes.append(
            f"The page holds {len(paths):,} of {len(wanted):,} variables: the outer ones, and "
            "entries spread along each list. To choose them, give names or patterns, as in "
            f"{owner}.save('run.html', {example!r})."
        )
    scales = page.choose_scales(access.unit_source, paths, lambda path: access.values([path]))
    curves = Curves(page, page.time.convert(access.t), budget // max(len(paths), 1))
    if curves.thinning_note:
        notes.append(
            f"{curves.thinning_note} Fewer names in {owner}.save leave more room for each, and a "
            ".csv or .npz file has every sample."
        )
    # A file has only its samples, and the page finds their extremes itself.
    extremes = find_summary_extremes(series, paths) if isinstance(series, Result) else None
    if isinstance(series, Result) and extremes is None:
        notes.append(
            "The lowest and highest values are left out: the variables change so fast between "
            f"the output times that finding them would take long. {owner}.min and {owner}.max "
            "compute them, also for a shorter stretch."
        )
    variables = []
    for k, (path, values) in enumerate(zip(paths, _read_in_batches(access, paths), strict=True)):
        drawn = scales[path].convert(values)
        variable = curves.add(path, drawn, unit=scales[path].unit, shown=path in shown)
        if extremes is not None:
            variable |= _describe_range(drawn, scales[path].convert(extremes[k]))
        elif isinstance(series, Result):
            variable["range"] = [None, None]
        variables.append(variable)
    return variables, [Message(text, "doubt") for text in notes]


def _choose_shown(access: SeriesAccess, paths: list[str]) -> list[str]:
    """Return the variables that are plotted when the page opens."""
    known = set(paths)
    defaults = [path for path in access.default_paths() if path in known]
    units = {path: access.unit(path) for path in defaults or paths[:_MAX_SHOWN]}
    panels = list(dict.fromkeys(units.values()))[:_MAX_PANELS]
    return [path for path, unit in units.items() if unit in panels][:_MAX_SHOWN]


def _read_in_batches(access: SeriesAccess, paths: list[str]) -> Iterator[Floats]:
    size = max(1, _BATCH // len(access.t))
    for first in range(0, len(paths), size):
        yield from access.values(paths[first : first + size])


def _describe_range(drawn: Floats, extremes: Floats) -> dict[str, Any]:
    """Return the solution's extremes for a curve's description, and whether it misses them."""
    if not np.isfinite(extremes).all():
        # The page flags a curve with gaps, and then shows the extremes of what is drawn.
        return {"range": [None, None]} if np.isfinite(drawn).all() else {}
    lowest, highest = extremes.tolist()
    missed = max(drawn.min() - lowest, highest - drawn.max())
    allowed = _MAX_MISSED * (highest - lowest) + _ROUNDING * abs(highest)
    return {"range": [lowest, highest], "missesPeaks": bool(missed > allowed)}
