"""Native kernels for a model: one loop for each shape."""
