"""How well a classifier does on states that it has not seen."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_core.confidence import clopper_pearson, percent_at_least
from steadyhold_core.errors import InputError
from steadyhold_recognizer.precedents import Precedents


@dataclass(frozen=True)
class HeldOut:
    states: int
    right: int
    """How many of the states got an action that they admit."""
    accuracy: float
    at_least: float
    """The one-sided Clopper-Pearson bound on the accuracy, for states drawn independently."""
    confidence: float

    def __str__(self) -> str:
        return (
            f"{self.right:,} of {self.states:,} states right ({percent_at_least(self.accuracy)}); "
            f"at least {percent_at_least(self.at_least)} with {self.confidence:.0%} confidence"
        )


def hold_out(
    known: Precedents,
    answer: Callable[[Floats, Integers, Floats], Integers],
    share: float,
    confidence: float,
    seed: int,
    hopeless: int = 0,
) -> HeldOut:
    """`answer(states, codes, unseen)` learns from the first two, and gives a code for each row of the third.

    So many `hopeless` states are not among the `known`. Their share is held out too, and counts as wrong.
    """
    from scipy.sparse import csr_array

    count = round(share * len(known)) if 0 < share < 1 else 0
    if not 0 < count < len(known):
        raise InputError(
            f"Holding out a share of {share} of {len(known)} state(s) leaves none to test or none to fit. "
            "Give a share between 0 and 1, such as 0.2."
        )
    # States are split, not rows, so that no state is on both sides.
    held = np.random.default_rng(seed).permutation(len(known)) < count
    rows, codes = csr_array(known.sets)[known.set_of[~held]].nonzero()
    answers = answer(known.states[~held][rows], codes, known.states[held])
    right = int(known.sets[known.set_of[held], answers].sum())
    count += math.ceil(share * hopeless)
    return HeldOut(count, right, right / count, clopper_pearson(right, count, confidence), confidence)
