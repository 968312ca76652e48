"""From a flat model to a nodal system of index 1, or to the reason why there is none."""
