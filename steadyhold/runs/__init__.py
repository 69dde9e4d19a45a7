"""Simulating scenarios: recorded runs, their files and replays, and campaigns."""
