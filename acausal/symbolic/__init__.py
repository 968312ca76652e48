"""Expressions: building, differentiating and evaluating them; units."""
