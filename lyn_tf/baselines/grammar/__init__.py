"""Parsed English, the order of modifiers, and captions written from detections. No TensorFlow."""
