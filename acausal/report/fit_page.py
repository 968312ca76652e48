"""The pages of fits and validations."""

import functools
from collections.abc import Iterator

import numpy as np

from acausal.analysis.fitting.agreement import MEASURES, details_of
from acausal.analysis.fitting.fit import Fit
from acausal.analysis.fitting.validation import Validation
from acausal.core.errors import counted
from acausal.core.wording import format_rounded
from acausal.plotting.scales import Scale, Units
from acausal.report import run_sections
from acausal.report.document import (
    MAX_PAGE_NUMBERS,
    Block,
    Curves,
    Embedded,
    Fold,
    Message,
    Page,
    PageTable,
    Row,
)
from acausal.report.run_page import store_variables
from acausal.simulation.result import recording_of

_MAX_RUNS, _MAX_OVERLAYS, _OPEN_OVERLAYS, _MAX_ROWS = 8, 100, 4, 1_000
_MAX_MATRIX, _MAX_PAIRS = 20, 50  # of correlations
_CONFIDENCE = 0.95
_BUDGET = MAX_PAGE_NUMBERS // 2  # for the overlays, and as much again for the variables
_MEASURE_TITLES = {"rmse": "RMSE", "mae": "MAE", "max_abs_error": "Largest error", "bias": "Bias"}


def build_fit_page(fit: Fit, units: Units) -> Page:
    page, scales = _start_page("Fit", fit, units)
    if not fit.converged:
        page.verdict = Message("not converged", "bad")
    elif fit.unidentifiable:
        page.verdict = Message("converged, but not all is determined", "doubt")
    else:
        page.verdict = Message("converged", "good")
    page.facts.append(counted(details_of(fit).iterations, "iteration"))
    page.facts += [f"AIC {fit.aic:.1f}", f"BIC {fit.bic:.1f}"]
    page.sections["Estimates"] = _show_estimates(fit)
    page.sections["Correlations"] = _show_correlations(fit)
    return _finish_page(page, fit, scales)


def build_validation_page(check: Validation, units: Units) -> Page:
    details = details_of(check)
    page, scales = _start_page("Validation", check, units)
    if check.passed is None:
        page.verdict = Message("no limits were given", "doubt")
    elif not check.passed:
        page.verdict = Message("failed", "bad")
    elif details.doubts:
        page.verdict = Message("passed, but see the warnings", "doubt")
    else:
        page.verdict = Message("passed", "good")
    page.sections["Limits"] = _show_limits(check, scales)
    if details.unknowns:
        pairs = zip(details.unknowns, details.values, strict=True)
        rows = [Row([unknown.label, f"{value:.7g}", unknown.unit]) for unknown, value in pairs]
        page.sections["Estimates"] = [
            Message("These were adjusted to the very data that the model is held to."),
            PageTable(("Estimate", "Value", "Unit"), "pnt", rows, is_searchable=True),
        ]
    return _finish_page(page, check, scales)


def _start_page(kind: str, found: Fit | Validation, units: Units) -> tuple[Page, dict[str, Scale]]:
    """Return a page with its facts and warnings, and the scale of each measured output."""
    details = details_of(found)
    page = Page(kind, details.names.title, details.unit_source, units)
    samples = sum(int(pair.channel.is_valid.sum()) for pair in details.pairs)
    page.facts += [counted(len(found.runs), "experiment"), counted(samples, "sample")]
    warnings = run_sections.show_warnings(_list_warnings(found))
    page.sections["Warnings"] = warnings or [Message("None.")]
    scales = page.choose_scales(details.unit_source, list(details.units), details.join_simulated)
    return page, scales


def _list_warnings(found: Fit | Validation) -> Iterator[str]:
    """Yield the warnings of the study, and then those of each run with its experiment's title."""
    of_runs = {text for run in found.runs for text in recording_of(run).warnings}
    yield from (text for text in details_of(found).warnings if text not in of_runs)
    for title, run in zip(details_of(found).titles, found.runs, strict=True):
        yield from run_sections.list_compiler_warnings(run)
        for text in run_sections.list_run_warnings(run):
            yield f"In {title}: {text}" if len(found.runs) > 1 else text


def _finish_page(page: Page, found: Fit | Validation, scales: dict[str, Scale]) -> Page:
    page.sections["Errors"] = _show_errors(found, scales)
    page.sections["Overlays"] = _show_overlays(page, found, scales)
    page.sections["Plots"] = _show_variables(page, found)
    runs = dict(zip(details_of(found).titles[:_MAX_RUNS], found.runs, strict=False))
    run_sections.add_run_sections(page, runs)
    page.sections["Provenance"] = run_sections.show_provenance(found.provenance)
    return page


def _show_estimates(fit: Fit) -> list[Block]:
    details = details_of(fit)
    factor, rows = details.compute_coverage_factor(_CONFIDENCE), []
    for unknown, value, std, note in details.list_estimates():
        error, ends = f"{std:.3g}" if np.isfinite(std) else "∞", []
        if 0 < std < np.inf:
            ends = [format_rounded(value + side * factor * std, std) for side in (-1, 1)]
        cells = unknown.label, f"{value:.7g}", error, " to ".join(ends), unknown.unit
        rows.append(Row([*cells, f"{unknown.guess:.7g}", note], "doubt" if note else ""))
    interval = f"{100 * _CONFIDENCE:g} % interval"
    titles = "Estimate", "Value", "Standard error", interval, "Unit", "Guess", "Note"
    table = PageTable(titles, "pnnntnt", rows, is_searchable=True)
    return [table, *map(Message, details.list_remarks())]


def _show_correlations(fit: Fit) -> list[Block]:
    """Show the correlation matrix, or its strongest entries if it is large."""
    labels = [unknown.label for unknown in details_of(fit).unknowns]
    matrix = details_of(fit).precision.correlation
    if len(labels) == 1:
        return [Message("There is only one estimate.")]
    if len(labels) <= _MAX_MATRIX:
        rows = [
            Row([f"{j + 1}  {labels[j]}", *(f"{r:.3f}" for r in line)], shades=[0, *line])
            for j, line in enumerate(matrix.tolist())
        ]
        titles = ["Estimate", *(str(j + 1) for j in range(len(labels)))]
        return [PageTable(titles, "p" + "n" * len(labels), rows)]
    pairs = np.column_stack(np.triu_indices(len(labels), 1))
    rows = [
        Row([labels[i], labels[j], f"{matrix[i, j]:.3f}"], shades=[0, 0, matrix[i, j]])
        for i, j in pairs[np.argsort(-abs(matrix[tuple(pairs.T)]))[:_MAX_PAIRS]].tolist()
    ]
    text = f"These are the {len(rows)} strongest of {len(pairs):,}; fit.correlation is the matrix."
    return [Message(text, "doubt"), PageTable(("Estimate", "With", "Correlation"), "ppn", rows)]


def _show_limits(check: Validation, scales: dict[str, Scale]) -> list[Block]:
    if not check.verdicts:
        return [Message("Without a limit nothing can pass. Give ac.validate some, in limits=.")]
    rows = []
    for each in sorted(check.verdicts, key=lambda each: each.passed):
        label = details_of(check).format_label(each.output, each.experiment)
        numbers = _format_errors(scales, each.output, [each.value, each.limit])
        cells = label, _MEASURE_TITLES[each.measure], *numbers
        passed, failed = Row(["passed", *cells], "good"), Row(["failed", *cells], "bad")
        rows.append(passed if each.passed else failed)
    titles = "Verdict", "Output", "Measure", "Is", "May be", "Unit"
    return _truncate(PageTable(titles, "tptnnt", rows), ".verdicts")


def _show_errors(found: Fit | Validation, scales: dict[str, Scale]) -> list[Block]:
    details, label = details_of(found), details_of(found).format_label
    rows = list(map(Row, details.generate_error_rows(functools.partial(_format_errors, scales))))
    titles = ["Output", *(_MEASURE_TITLES[name] for name in MEASURES), "Unit", "RMSE/range"]
    blocks = _truncate(PageTable(titles, "pnnnntn", rows), ".residuals")
    if not found.findings:
        return [*blocks, Message("The residuals show no pattern.")]
    rows = [Row([label(f.output, f.experiment), f.kind, f.message]) for f in found.findings]
    patterns = _truncate(PageTable(("Output", "Pattern", "Finding"), "ptt", rows), ".findings")
    return [*blocks, Message("The residuals are not mere noise.", "doubt"), *patterns]


def _format_errors(scales: dict[str, Scale], path: str, errors: list[float]) -> list[str]:
    """Return a cell for each error of an output, and then one for their unit."""
    scale = scales[path].change
    return [*(f"{scale.convert(error):.4g}" for error in errors), scale.unit]


def _truncate(table: PageTable, attribute: str) -> list[Block]:
    """Cut a long table short, with a note that names the attribute that has all its rows."""
    if len(table.rows) <= _MAX_ROWS:
        return [table]
    text = f"These are the first {_MAX_ROWS:,} of {len(table.rows):,} rows; {attribute} has all."
    return [Message(text, "doubt"), table._replace(rows=table.rows[:_MAX_ROWS])]


def _show_overlays(page: Page, found: Fit | Validation, scales: dict[str, Scale]) -> list[Block]:
    """Plot each measured series with the model's. Those that have failed a limit come first."""
    details = details_of(found)
    verdicts = found.verdicts if isinstance(found, Validation) else []
    failed = {(each.output, each.experiment) for each in verdicts if not each.passed}
    pairs = sorted(details.pairs, key=lambda p: (p.channel.path, p.experiment) not in failed)
    shown, blocks = pairs[:_MAX_OVERLAYS], list[Block]()
    if len(shown) < len(pairs):
        text = f"These are {len(shown)} of {len(pairs):,} measured series"
        blocks.append(Message(f"{text}; .plot(name) draws others.", "doubt"))
    for k, pair in enumerate(shown):
        path, scale = pair.channel.path, scales[pair.channel.path]
        t = page.time.convert(found.experiments[pair.experiment].t)
        curves = Curves(page, t, _BUDGET // (4 * len(shown)))
        measured = curves.add("measured", scale.convert(pair.channel.measured), style="samples")
        model = curves.add("model", scale.convert(pair.simulated))
        misfit = curves.add("measured − model", pair.residuals / scale.size, style="residuals")
        above = {"label": path, "unit": scale.unit, "curves": [measured, model]}
        below = {"label": "residual", "unit": scale.change.unit, "curves": [misfit], "low": True}
        if (limit := details.get_residual_limit(path)) is not None and limit < np.inf:
            below["limit"] = limit / scale.size
        notes = [Message(curves.thinning_note, "doubt")] if curves.thinning_note else []
        title = details.format_label(path, pair.experiment)
        blocks.append(Fold(title, [*notes, Embedded("figure", [above, below])], k < _OPEN_OVERLAYS))
    return blocks


def _show_variables(page: Page, found: Fit | Validation) -> list[Block]:
    runs, name, blocks, variables = found.runs[:_MAX_RUNS], page.kind.lower(), list[Block](), []
    if len(runs) < len(found.runs):
        text = (
            f"The plots, parameters, events and energy are those of the first {len(runs)} of "
            f"{len(found.runs):,} experiments. {name}.runs[k].save('run.html') reports any other."
        )
        blocks.append(Message(text, "doubt"))
    for k, run in enumerate(runs):
        own, notes = store_variables(page, run, None, _BUDGET // len(runs), f"{name}.runs[{k}]")
        suffix = f" in experiment {k}" if len(runs) > 1 else ""
        variables += [v | {"name": v["name"] + suffix, "shown": v["shown"] and k == 0} for v in own]
        blocks += notes
    marks = run_sections.list_event_marks(runs[0], page.time) if len(runs) == 1 else []
    return [*blocks, Embedded("explorer", {"variables": variables, "events": marks})]
