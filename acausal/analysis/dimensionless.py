"""To be written."""

dimensionless_groups = None
