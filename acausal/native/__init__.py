"""Machine code: making it, caching it on disk, loading it and passing data to it."""
