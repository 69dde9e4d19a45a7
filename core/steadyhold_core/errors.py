"""The errors for anything wrong with what a user gave."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message says where, what was found and what would work."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """Say what would work in place of an unknown `word`: the nearest choice, or else all of them."""
    known = list(choices)
    nearest = get_close_matches(word, known, n=1) or [name for name in known if name.lower() == word.lower()]
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(known)}."


class PlantError(ValueError):
    """A plant's function failed, or cannot be integrated. The message says where."""
