"""Sensitivities of outputs to parameters."""
