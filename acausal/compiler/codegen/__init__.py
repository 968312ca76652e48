"""Native kernels for a model, with one loop for each equation template."""
