"""The compiler: from the IR to an index-1 system and its native kernels."""
