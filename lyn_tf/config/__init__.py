"""Settings: their declarations, presets and files."""
