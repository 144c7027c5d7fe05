"""Three systems that write captions from detections and from the statistics of text."""
