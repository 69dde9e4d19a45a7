"""The АВО theory, and the companion methods."""
