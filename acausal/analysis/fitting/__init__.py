"""Estimation of a model's parameters from measurements, and validation against others."""
