"""SavedModels for TF Serving: writing them, calling them from Python, and serving them."""
