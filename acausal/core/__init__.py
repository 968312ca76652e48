"""Errors, array types, units and the other basics that every layer uses."""
