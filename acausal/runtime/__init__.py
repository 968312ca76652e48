"""The native solver of G(t, z) = 0. It knows only arrays and the addresses of kernels."""
