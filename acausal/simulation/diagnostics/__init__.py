"""Explains failures in the terms of the model, and checks its range of validity."""
