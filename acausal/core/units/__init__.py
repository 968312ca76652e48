"""Physical units: reading them from text, converting to SI and back."""
