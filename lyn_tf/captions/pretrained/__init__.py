"""A frozen language model with adapters, prompted with similar captions."""
