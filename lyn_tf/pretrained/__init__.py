"""Published networks: pixels, encoders, language models, and the store of their features."""
