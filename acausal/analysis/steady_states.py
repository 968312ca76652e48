"""To be written."""

steady_state = None
trim = None
