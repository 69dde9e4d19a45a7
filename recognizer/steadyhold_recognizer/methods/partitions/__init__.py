"""Random partitions: a classifier that takes one more precedent without refitting. See docs/companions.md."""
