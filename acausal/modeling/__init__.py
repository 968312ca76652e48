"""What a modeller writes, and its translation into a flat model."""
