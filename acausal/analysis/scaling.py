"""To be written."""

time_constants = None
