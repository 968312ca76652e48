"""Reports: one HTML page that holds all it needs. `docs/results.md` describes them."""

import os

from acausal.analysis.fitting.fit_report import Fit
from acausal.analysis.fitting.validation import Validation
from acausal.plotting.scales import Units
from acausal.report.measurements import save_fit, save_validation
from acausal.report.runs import save_series
from acausal.results.series import Series


def save_page(
    subject: Series | Fit | Validation,
    path: str | os.PathLike[str],
    units: Units,
    paths: list[str] | None,
) -> None:
    """Write the report that suits the subject. This is the writer behind `io.pages.write_page`."""
    if isinstance(subject, Series):
        save_series(subject, path, paths, units)
    elif isinstance(subject, Fit):
        save_fit(subject, path, units)
    else:
        save_validation(subject, path, units)
