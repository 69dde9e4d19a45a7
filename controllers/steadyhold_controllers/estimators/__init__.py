"""Designing the estimator that stands between the sensors and a controller."""
