"""To be written."""

LinearModel = None
