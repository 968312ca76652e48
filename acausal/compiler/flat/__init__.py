"""The flat model: equation templates, and the index arrays of their instances."""
