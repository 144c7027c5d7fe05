"""Tags: a folder for each tagger, the predictor that they share, and suggestions."""
