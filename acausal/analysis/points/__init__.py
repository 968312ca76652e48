"""Operating points: steady states, trimming, and series of them."""
