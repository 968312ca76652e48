"""To be written."""

OperatingPoint = None
