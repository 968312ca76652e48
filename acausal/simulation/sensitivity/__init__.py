"""Exact derivatives of starts, runs and steady states by their parameters."""
