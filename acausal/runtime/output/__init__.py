"""The recording of values, extremes and integrals during a run."""
