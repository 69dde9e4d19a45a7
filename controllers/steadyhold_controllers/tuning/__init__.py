"""Improving and comparing controllers on paired runs."""
