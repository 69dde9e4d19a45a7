"""The fault alarm."""
