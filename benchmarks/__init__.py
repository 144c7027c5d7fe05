"""Speed measurements. docs/results.md has their results."""
