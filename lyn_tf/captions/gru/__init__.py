"""A plain GRU decoder."""
