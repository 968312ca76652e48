"""To be written."""

Sensitivity = None
sensitivity = None
