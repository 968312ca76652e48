"""The TOML file of `acausal run --config`: variants, values and the options of a run."""
