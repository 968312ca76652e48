"""The location of events, and the event iteration."""
