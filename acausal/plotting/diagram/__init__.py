"""The diagram of a model."""
