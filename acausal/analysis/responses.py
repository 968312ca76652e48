"""To be written."""

FrequencyResponse = None
