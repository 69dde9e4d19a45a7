"""States in, classes out. Knows nothing of plants or time."""
