"""The models that give the loss of a label for an image."""
