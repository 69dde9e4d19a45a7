"""Polynomial templates, and how many terms a sample supports. See docs/companions.md."""

from steadyhold_recognizer.methods.templates.bounds import (
    boolean_terms,
    capacity,
    chance_terms,
    zhegalkin_capacity,
)

__all__ = ["boolean_terms", "capacity", "chance_terms", "zhegalkin_capacity"]
