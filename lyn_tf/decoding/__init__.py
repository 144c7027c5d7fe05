"""Finding likely captions: by search, or among a given pool."""
