"""To be written."""

Sweep = None
sweep = None
