"""Reports: one HTML page that holds all it needs. `docs/reports.md` describes them."""

from acausal.report.measurements import save_fit, save_validation
from acausal.report.runs import save_series

__all__ = ["save_fit", "save_series", "save_validation"]
