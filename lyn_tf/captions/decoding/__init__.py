"""Beam search, sampling, minimum Bayes risk and ranking, for any `Decoder`."""
