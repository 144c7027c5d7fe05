"""Speed measurements. docs/performance.md has their method and results."""
