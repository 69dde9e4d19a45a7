"""How much a recognizer could have learnt by heart, and how well it does on states that it has not seen."""

import math
from dataclasses import dataclass

from steadyhold_core.arrays import Floats, Integers
from steadyhold_recognizer.held_out import HeldOut, hold_out
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import LinearSignal


@dataclass(frozen=True)
class Capacity:
    model_at_least: int
    """The VC dimension of the general model is at least this: training objects × features."""
    rule_list_at_most: int
    """Lists with this many rules and faces shatter no more states than this."""


def capacity(recognizer: Recognizer) -> Capacity:
    features = len(recognizer.column_names)
    # A face on a sum of k terms is any half-space in k features, and those label fewer ways than k + 1 faces do.
    # An expression is given, and so is just a feature.
    sloping = [signal.size if isinstance(signal, LinearSignal) else 0 for signal in recognizer.signals]
    faces = recognizer.law.faces
    counted = int(faces.sum() + faces[len(recognizer.feature_names) :] @ sloping)
    size = len(recognizer.rules), counted, features, len(recognizer.labels)
    # To shatter q states takes 2^q labellings. Falling from far above stops at the largest q that has them.
    states = 2**62
    while (fewer := math.floor(log2_labellings(states, *size) + 1e-9)) < states:
        states = fewer
    return Capacity(recognizer.precedents.training_count * features, states)


def log2_labellings(states: int, rules: int, faces: int, features: int, labels: int) -> float:
    """Bound the number of ways in which lists of one size can label a set of states.

    Each face has a feature, a side and a place among the states; the faces are dealt to all rules but
    the last; and each rule has a label.
    """
    deals = math.comb(faces + rules - 2, faces) if rules > 1 else 1
    return faces * math.log2(2 * features * (states + 1)) + math.log2(deals) + rules * math.log2(labels)


def held_out_accuracy(recognizer: Recognizer, share: float = 0.2, confidence: float = 0.95) -> HeldOut:
    """Fit again, with the same settings, without a random `share` of the states, and try it on those."""
    trial = Recognizer(recognizer.margin, recognizer.scale, recognizer.seed)

    def answer(states: Floats, codes: Integers, unseen: Floats) -> Integers:
        return trial.fit(states, codes).predict(unseen)

    return hold_out(recognizer.precedents, answer, share, confidence, recognizer.seed)
