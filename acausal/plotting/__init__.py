"""Plots, diagrams and animations, drawn from arrays and labels."""
