"""Compiles machine code, caches it on disk, loads it and passes data to it."""
