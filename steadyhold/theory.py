"""The home of the public names that are whole packages, such as `steadyhold.avo`."""

from steadyhold_recognizer.methods import approximation, avo, game, templates

__all__ = ["approximation", "avo", "game", "templates"]
