"""The recording of values, events, extremes and integrals during a run."""
