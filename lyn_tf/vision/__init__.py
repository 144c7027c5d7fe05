"""From encoded bytes to stored features."""
