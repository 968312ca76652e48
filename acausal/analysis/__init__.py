"""Studies of a model: its steady states, slopes, uncertainty and fit to measurements."""
