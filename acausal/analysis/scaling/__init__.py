"""Time constants and dimensionless groups."""
