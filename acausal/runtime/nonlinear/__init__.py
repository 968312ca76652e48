"""Newton's method on the square systems that are formed from G."""
