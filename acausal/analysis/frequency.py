"""To be written."""

frequency_response = None
