"""The built-in plants, and the loader of a user's own."""
