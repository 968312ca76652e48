"""Linear models: state space, poles and zeros, frequency response, time constants."""
