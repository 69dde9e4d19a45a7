"""The closed loop, over a batch of runs."""
