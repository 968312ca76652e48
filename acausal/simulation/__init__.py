"""Compiling and running: joins the compiler, the kernels and the solver."""
