"""Linear models and frequency responses from measured signals alone."""
