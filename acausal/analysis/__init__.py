"""Studies of a model: steady states, linear models, sweeps, uncertainty, errors and fits."""
