"""The two methods of `ac.propagate`, and what they share."""
