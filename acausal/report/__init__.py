"""Writes reports: single HTML pages that work offline."""

import os

from acausal.analysis.fitting.fit import Fit
from acausal.analysis.fitting.validation import Validation
from acausal.plotting.scales import Units
from acausal.report.fit_page import build_fit_page, build_validation_page
from acausal.report.run_page import build_series_page
from acausal.results.series import Series


def save_page(
    subject: Series | Fit | Validation,
    path: str | os.PathLike[str],
    units: Units,
    paths: list[str] | None,
) -> None:
    """Write the report that suits the subject. This is the writer behind `io.pages.write_page`."""
    if isinstance(subject, Series):
        page = build_series_page(subject, paths, units)
    elif isinstance(subject, Fit):
        page = build_fit_page(subject, units)
    else:
        page = build_validation_page(subject, units)
    page.write(path)
