"""The checks of units in equations."""
