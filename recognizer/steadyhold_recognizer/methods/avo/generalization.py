"""How much a recognizer could have learnt by heart, and how well it does on states that it has not seen."""

import math
from dataclasses import dataclass

import numpy as np

from steadyhold_core.arrays import Floats, Integers
from steadyhold_recognizer.held_out import HeldOut, hold_out
from steadyhold_recognizer.rules.rule_list import Recognizer
from steadyhold_recognizer.signals import LinearSignal, Signals
from steadyhold_recognizer.states import label_array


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
    sloping = [
        len(signal.features) if isinstance(signal, LinearSignal) else 0 for signal in recognizer.signals
    ]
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


def held_out_accuracy(
    recognizer: Recognizer, share: float = 0.2, confidence: float = 0.95, signals: Signals | None = None
) -> HeldOut:
    """Fit again, with the same settings, without a random `share` of the states, and try it on those.

    `signals` is as for `fit`; by default, those that the recognizer was given. Rows set aside count as wrong.
    """
    trial, labels = Recognizer(recognizer.margin, recognizer.scale, recognizer.seed), recognizer.labels
    if signals is None and recognizer.signals and not recognizer.notes.get("signals_learnt"):
        signals = recognizer.signals

    def answer(states: Floats, codes: Integers, unseen: Floats) -> Integers:
        trial.fit(states, label_array(labels)[codes], feature_names=recognizer.feature_names, signals=signals)
        position = {label: code for code, label in enumerate(labels)}
        return np.array([position[label] for label in trial.labels])[
            trial.boxes.actions[trial.rule_of(unseen)]
        ]

    known = recognizer.precedents
    return hold_out(known, answer, share, confidence, recognizer.seed, len(recognizer.set_aside))
