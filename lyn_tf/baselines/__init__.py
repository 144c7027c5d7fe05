"""The systems of Mitchell's 2016 talk, and the paper's rivals."""
