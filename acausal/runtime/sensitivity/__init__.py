"""Sensitivities that are carried along with a run."""
