"""To be written."""

OperatingSeries = None
