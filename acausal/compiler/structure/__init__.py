"""The structural passes, which reduce a flat model to a nodal system of index 1."""
