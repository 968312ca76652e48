"""Identification of linear models and frequency responses from measured signals alone."""
