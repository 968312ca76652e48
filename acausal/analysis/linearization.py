"""To be written."""

linearize = None
