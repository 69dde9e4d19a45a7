"""Each point's Chebyshev distance to the nearest point of another set."""
