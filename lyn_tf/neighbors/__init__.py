"""Who is near whom, and the batches that follow from it."""
