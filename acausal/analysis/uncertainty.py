"""To be written."""

Uncertainty = None
propagate = None
