"""To be written."""

Normal = None
Uniform = None
