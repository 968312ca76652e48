"""Builds, differentiates, evaluates and prints expressions."""
