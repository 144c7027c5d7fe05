"""The decoder that starts from a vision-language model."""
