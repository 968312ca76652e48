"""`ac.propagate`, with its first-order and Monte Carlo methods."""
