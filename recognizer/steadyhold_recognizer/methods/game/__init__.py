"""The recognition game: rules for two Gaussian classes that an opponent chooses. See docs/companions.md."""

from steadyhold_recognizer.methods.game.gaussians import Bayes, Gaussian
from steadyhold_recognizer.methods.game.minimax import Uncertain, maximin, minimax, mixed_error, worst_error
from steadyhold_recognizer.methods.game.saddle import Saddle, saddle_point
from steadyhold_recognizer.methods.game.slabs import Slab, best_linear, best_slab, mixing_weight

__all__ = [
    "Bayes",
    "Gaussian",
    "Saddle",
    "Slab",
    "Uncertain",
    "best_linear",
    "best_slab",
    "maximin",
    "minimax",
    "mixed_error",
    "mixing_weight",
    "saddle_point",
    "worst_error",
]
