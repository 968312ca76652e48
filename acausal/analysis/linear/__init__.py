"""Linear models and frequency responses of a model at one point."""
