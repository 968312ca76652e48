"""Finds the consistent start of a run."""
