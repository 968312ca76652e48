"""Algorithms on sparse matrices and their graphs, shared by the compiler and the solver."""
