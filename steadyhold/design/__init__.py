"""What is worked out for a scenario and kept: its controllers, their trials, and what a proof covers."""
