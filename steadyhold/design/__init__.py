"""What is worked out for a scenario and kept: its controllers and their proofs."""
