"""From a teacher to a decision list."""
