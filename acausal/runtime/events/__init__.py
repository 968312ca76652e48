"""The location of events, the event iteration, and the jumps of sensitivities at events."""
