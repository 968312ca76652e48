"""Lays out and draws a diagram of boxes and wires."""
