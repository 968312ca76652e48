"""Poles, zeros, phase and delays of linear systems. Steady states and linear models use them."""
