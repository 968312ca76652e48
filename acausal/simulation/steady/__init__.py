"""Finds steady states."""
