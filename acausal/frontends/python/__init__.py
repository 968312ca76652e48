"""The Python modelling language, and its translation into the IR."""
