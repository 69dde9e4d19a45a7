"""A rule list, written out as an operator polynomial of the general model."""

from fractions import Fraction
from functools import cache

import numpy as np

from steadyhold_recognizer.methods.avo.model import (
    Algorithm,
    ByClass,
    Elementary,
    Operator,
    Product,
    Sample,
    Sum,
)
from steadyhold_recognizer.rules.rule_list import Recognizer


def as_polynomial(recognizer: Recognizer) -> Algorithm:
    """Give the algorithm R_J = Σ over J's boxes of B_r Π_(s<r) (1 − B_s), which answers as the rules do.

    Its objects are the training objects or, if a control object lies beyond their range, all precedents.
    A signal is one more feature of the model, so with signals it takes `recognizer.extended(states)`.
    """
    known, boxes = recognizer.precedents, recognizer.boxes
    objects = known.extended[: known.training_count]
    if not np.array_equal([objects.min(axis=0), objects.max(axis=0)], known.extended_range):
        objects = known.extended
    training = Sample(objects, known.admissible[: len(objects)], recognizer.labels)
    anchors = objects.argmin(axis=0).tolist()

    @cache
    def elementary(k: int, face: float) -> Operator:
        # No clipped state lies below the anchor, so |x − a| ≤ face − a says that x ≤ face.
        epsilon = [Fraction(0)] * len(anchors)
        epsilon[k] = Fraction(face) - Fraction(objects[anchors[k], k])
        return Elementary([[k]], epsilon, object_weights={anchors[k]: 1}, other_weight=0)

    def side(k: int, face: float, j: int, at_most: bool) -> Operator:
        # An anchor votes for its own classes when close, and for the others when not.
        operator = elementary(k, face)
        return operator if training.member[anchors[k], j] == at_most else 1 - operator

    def class_operator(j: int) -> Operator:
        terms = []
        passed: list[Operator] = []
        for lower, upper, action in zip(boxes.lower, boxes.upper, boxes.actions, strict=True):
            box = Product(
                side(k, face, j, at_most)
                for faces, at_most in ((lower, False), (upper, True))
                for k, face in enumerate(faces.tolist())
                if np.isfinite(face)
            )
            if action == j:
                terms.append(Product([box, *passed]))
            passed.append(1 - box)
        return Sum(terms)

    return Algorithm(training, ByClass(map(class_operator, range(len(training.labels)))), clip=True)
