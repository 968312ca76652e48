"""Solves G(t, z) = 0 in native code. It knows only arrays and the addresses of two kernels."""
