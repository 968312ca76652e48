"""The pages of fits and validations."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from acausal.analysis.fitting.agreement import MEASURES, Pair
from acausal.analysis.fitting.fit_report import Fit
from acausal.analysis.fitting.validation import Validation, Verdict
from acausal.core.errors import counted
from acausal.plotting.scales import Scale, Units
from acausal.report import estimates, notices
from acausal.report.curves import MOST_NUMBERS, Curves, thinning_note
from acausal.report.document import Block, Explorer, Figure, Fold, Message, Page, Row, Table
from acausal.report.events import event_marks
from acausal.report.origin import provenance_blocks
from acausal.report.runs import add_runs
from acausal.report.units import PageUnits
from acausal.report.variables import Variables

Scales = dict[str, Scale]
"""By measured output."""

_MOST_RUNS, _MOST_OVERLAYS, _OPEN_OVERLAYS, _MOST_ROWS = 8, 100, 4, 1_000
_ROOM = MOST_NUMBERS // 2  # for the overlays, and as much for the variables
_MEASURE_TITLES = {"rmse": "RMSE", "mae": "MAE", "max_abs_error": "Largest error", "bias": "Bias"}


def save_fit(fit: Fit, path: str | os.PathLike[str], units: Units) -> None:
    verdict = Message("not converged", "bad")
    if fit.converged:
        verdict = Message("converged", "good")
        if fit.unidentifiable:
            verdict = Message("converged, but not all is determined", "doubt")
    page = _opened("Fit", fit, verdict, units)
    scales = _scales(page, fit)
    page.facts += [
        counted(fit._iterations, "iteration"),
        f"AIC {fit.aic:.1f}",
        f"BIC {fit.bic:.1f}",
    ]
    page.sections["Estimates"] = estimates.estimate_blocks(fit)
    page.sections["Correlations"] = estimates.correlation_blocks(fit)
    _finish(page, fit, scales, path)


def save_validation(check: Validation, path: str | os.PathLike[str], units: Units) -> None:
    verdicts = {
        True: Message("passed", "good"),
        False: Message("failed", "bad"),
        None: Message("no limits were given", "doubt"),
    }
    verdict = verdicts[check.passed]
    if check.passed and check._doubts:
        verdict = Message("passed, but see the warnings", "doubt")
    page = _opened("Validation", check, verdict, units)
    scales = _scales(page, check)
    page.sections["Limits"] = _limit_blocks(check, scales)
    if check._unknowns:
        page.sections["Estimates"] = estimates.adjusted_blocks(check)
    _finish(page, check, scales, path)


def _opened(kind: str, found: Fit | Validation, verdict: Message, units: Units) -> Page:
    samples = sum(int(pair.channel.is_valid.sum()) for pair in found._pairs)
    facts = [counted(len(found.runs), "experiment"), counted(samples, "sample")]
    page = Page(kind, found._names.title, PageUnits(found._unit_source, units), verdict, facts)
    page.sections["Warnings"] = notices.warning_messages(_warnings(found)) or [Message("None.")]
    return page


def _scales(page: Page, found: Fit | Validation) -> Scales:
    return page.units.scales(found._unit_source, list(found._units), found._simulated)


def _warnings(found: Fit | Validation) -> Iterator[str]:
    """Those of a run say which experiment they belong to."""
    of_runs = {text for run in found.runs for text in run._warnings}
    yield from (text for text in found._noted if text not in of_runs)
    for title, run in zip(found._titles, found.runs, strict=True):
        yield from notices.compiler_warnings(run)
        for text in notices.run_warnings(run):
            yield f"In {title}: {text}" if len(found.runs) > 1 else text


def _finish(
    page: Page, found: Fit | Validation, scales: Scales, path: str | os.PathLike[str]
) -> None:
    page.sections["Errors"] = _error_blocks(found, scales)
    page.sections["Overlays"] = _overlay_blocks(page, found, scales)
    page.sections["Plots"] = _plot_blocks(page, found)
    add_runs(page, dict(zip(found._titles[:_MOST_RUNS], found.runs, strict=False)))
    page.sections["Provenance"] = provenance_blocks(found.provenance)
    page.write(path)


def _bounded(table: Table, where: str) -> list[Block]:
    if len(table.rows) <= _MOST_ROWS:
        return [table]
    text = f"These are the first {_MOST_ROWS:,} of {len(table.rows):,} rows; {where}."
    return [Message(text, "doubt"), table._replace(rows=table.rows[:_MOST_ROWS])]


def _limit_blocks(check: Validation, scales: Scales) -> list[Block]:
    if not check.verdicts:
        return [Message("Without a limit nothing can pass. Give ac.validate some, in limits=.")]
    failed_first = sorted(check.verdicts, key=lambda each: each.passed)
    rows = [_limit_row(check, each, scales[each.output].change) for each in failed_first]
    titles = "Verdict", "Output", "Measure", "Is", "May be", "Unit"
    return _bounded(Table(titles, "tptnnt", rows), ".verdicts has all")


def _limit_row(check: Validation, verdict: Verdict, scale: Scale) -> Row:
    cells = [
        "passed" if verdict.passed else "failed",
        check._label(verdict.output, verdict.experiment),
        _MEASURE_TITLES[verdict.measure],
        f"{scale.convert(verdict.value):.4g}",
        f"{scale.convert(verdict.limit):.4g}",
        scale.unit,
    ]
    return Row(cells, "good" if verdict.passed else "bad")


def _error_blocks(found: Fit | Validation, scales: Scales) -> list[Block]:
    titles = ["Output", *(_MEASURE_TITLES[name] for name in MEASURES), "Unit", "RMSE/range"]
    errors = [_error_row(found, pair, scales[pair.channel.path].change) for pair in found._pairs]
    blocks = _bounded(Table(titles, "pnnnntn", errors), ".residuals has all")
    if not found.findings:
        return [*blocks, Message("The residuals show no pattern.")]
    rows = [Row([found._label(f.output, f.experiment), f.kind, f.message]) for f in found.findings]
    patterns = _bounded(Table(("Output", "Pattern", "Finding"), "ptt", rows), ".findings has all")
    return [*blocks, Message("The residuals are not mere noise.", "doubt"), *patterns]


def _error_row(found: Fit | Validation, pair: Pair, scale: Scale) -> Row:
    channel, errors = pair.channel, [measure(pair.residuals) for measure in MEASURES.values()]
    span = np.nanmax(channel.measured) - np.nanmin(channel.measured)
    share = f"{100 * errors[0] / span:.3g} %" if span else ""
    label = found._label(channel.path, pair.experiment)
    return Row([label, *(f"{scale.convert(error):.4g}" for error in errors), scale.unit, share])


def _overlay_blocks(page: Page, found: Fit | Validation, scales: Scales) -> list[Block]:
    """Those that have failed a limit come first."""
    verdicts = found.verdicts if isinstance(found, Validation) else []
    failed = {(each.output, each.experiment) for each in verdicts if not each.passed}
    pairs = sorted(found._pairs, key=lambda p: (p.channel.path, p.experiment) not in failed)
    shown, blocks = pairs[:_MOST_OVERLAYS], list[Block]()
    if len(shown) < len(pairs):
        text = (
            f"These are {len(shown)} of {len(pairs):,} measured series; .plot(name) draws others."
        )
        blocks.append(Message(text, "doubt"))
    for k, pair in enumerate(shown):
        t = page.units.time.convert(found.experiments[pair.experiment].t)
        curves = Curves(page.arrays, t, _ROOM // (4 * len(shown)))
        notes = [Message(thinning_note(len(t), curves), "doubt")] * bool(curves.stretch_count)
        title = found._label(pair.channel.path, pair.experiment)
        overlay = _overlay(found, pair, curves, scales[pair.channel.path])
        blocks.append(Fold(title, [*notes, overlay], k < _OPEN_OVERLAYS))
    return blocks


def _overlay(found: Fit | Validation, pair: Pair, curves: Curves, scale: Scale) -> Figure:
    channel, limit = pair.channel, found._limit_of(pair.channel.path)
    both = [
        curves.curve("measured", scale.convert(channel.measured), style="samples"),
        curves.curve("model", scale.convert(pair.simulated)),
    ]
    residuals = [
        curves.curve("measured − model", scale.change.convert(pair.residuals), style="residuals")
    ]
    band = {"limit": limit / scale.size} if limit is not None and limit < np.inf else {}
    return Figure([
        {"label": channel.path, "unit": scale.unit, "curves": both},
        {"label": "residual", "unit": scale.change.unit, "curves": residuals, "low": True, **band},
    ])  # fmt: skip


def _plot_blocks(page: Page, found: Fit | Validation) -> list[Block]:
    runs, blocks, entries = found.runs[:_MOST_RUNS], list[Block](), list[dict[str, Any]]()
    name = "fit" if isinstance(found, Fit) else "validation"
    if len(runs) < len(found.runs):
        text = (
            f"The plots, parameters, events and energy are those of the first {len(runs)} of "
            f"{len(found.runs):,} experiments. {name}.runs[k].save('run.html') reports any other."
        )
        blocks.append(Message(text, "doubt"))
    for k, run in enumerate(runs):
        variables = Variables(run, None, page, _ROOM // len(runs))
        own = variables.entries(f" in experiment {k}" * (len(found.runs) > 1))
        entries += [entry | {"shown": False} for entry in own] if k else own
        blocks += variables.omissions(f"{name}.runs[{k}]")
    marks = event_marks(runs[0], page.units.time) if len(runs) == 1 else []
    return [*blocks, Explorer(entries, marks)]
