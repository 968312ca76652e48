"""Tables of measured or computed values, and their interpolation."""
