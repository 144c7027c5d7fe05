"""The baselines that copy from the nearest training images."""
