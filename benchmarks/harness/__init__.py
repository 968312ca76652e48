"""Runs, checks and reports the comparison that `run.py` starts."""
