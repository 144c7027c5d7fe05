"""Captions and questions: a folder for each decoder, decoding, training and the predictor."""
