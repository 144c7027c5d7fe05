"""SavedModels for TF Serving: writing them, and calling them from Python."""
