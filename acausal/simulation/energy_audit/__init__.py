"""The energy audit of a result."""
