"""Sensors, actuators and their noise."""
