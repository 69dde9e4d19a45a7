"""Measurement in, action out: teachers, classical baselines, synthesis, tuning and proof."""
