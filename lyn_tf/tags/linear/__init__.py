"""The linear tagger, in NumPy: it trains in seconds, and gives each tag a confidence."""
