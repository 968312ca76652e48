"""`ac.verify`: the numerical error of a run, from runs at tighter tolerances."""
