"""Series of values over time, and the files that hold them."""
