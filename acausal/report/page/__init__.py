"""Reports: one HTML page that holds all it needs. `docs/reports.md` describes them."""

from acausal.report.page.measurements import save_fit, save_validation
from acausal.report.page.runs import save_series

__all__ = ["save_fit", "save_series", "save_validation"]
