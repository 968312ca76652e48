"""A fit's estimates, with their errors and correlations."""

from __future__ import annotations

import numpy as np

from acausal.analysis.fitting.fit_report import Fit
from acausal.analysis.fitting.validation import Validation
from acausal.analysis.wording import format_rounded
from acausal.report.document import Block, Message, Row, Table

_LARGEST_MATRIX, _MOST_PAIRS = 20, 50
_CONFIDENCE = 0.95


def estimate_blocks(fit: Fit) -> list[Block]:
    factor = fit._coverage_factor(_CONFIDENCE)
    rows = [_estimate_row(fit, j, factor) for j in range(len(fit._unknowns))]
    interval = f"{100 * _CONFIDENCE:g} % interval"
    titles = "Estimate", "Value", "Standard error", interval, "Unit", "Guess", "Note"
    remarks = [*fit._errors.notes, *fit._start_lines()]
    return [Table(titles, "pnnntnt", rows, is_searchable=True), *map(Message, remarks)]


def adjusted_blocks(check: Validation) -> list[Block]:
    pairs = zip(check._unknowns, check._values, strict=True)
    rows = [Row([unknown.label, f"{value:.7g}", unknown.unit]) for unknown, value in pairs]
    table = Table(("Estimate", "Value", "Unit"), "pnt", rows, is_searchable=True)
    return [Message("These were adjusted to the very data that the model is held to."), table]


def correlation_blocks(fit: Fit) -> list[Block]:
    labels, matrix = [unknown.label for unknown in fit._unknowns], fit._precision.correlation
    if len(labels) == 1:
        return [Message("There is only one estimate.")]
    if len(labels) <= _LARGEST_MATRIX:
        rows = [
            Row([f"{j + 1}  {labels[j]}", *(f"{r:.3f}" for r in line)], shades=[0, *line])
            for j, line in enumerate(matrix.tolist())
        ]
        titles = ["Estimate", *(str(j + 1) for j in range(len(labels)))]
        return [Table(titles, "p" + "n" * len(labels), rows)]
    pairs = np.column_stack(np.triu_indices(len(labels), 1))
    strongest = pairs[np.argsort(-abs(matrix[tuple(pairs.T)]))[:_MOST_PAIRS]].tolist()
    rows = [
        Row([labels[i], labels[j], f"{matrix[i, j]:.3f}"], shades=[0, 0, matrix[i, j]])
        for i, j in strongest
    ]
    text = f"These are the {len(rows)} strongest of {len(pairs):,}; fit.correlation is the matrix."
    return [Message(text, "doubt"), Table(("Estimate", "With", "Correlation"), "ppn", rows)]


def _estimate_row(fit: Fit, j: int, factor: float) -> Row:
    unknown, value, std = fit._unknowns[j], fit._values[j], fit._precision.std[j]
    error, interval, note = "∞", "", fit._note_on(j)
    if np.isfinite(std):
        ends = (format_rounded(value + side * factor * std, std) if std else "" for side in (-1, 1))
        error, interval = f"{std:.3g}", " to ".join(filter(None, ends))
    cells = [unknown.label, f"{value:.7g}", error, interval, unknown.unit, f"{unknown.guess:.7g}"]
    return Row([*cells, note], "doubt" if note else "")
