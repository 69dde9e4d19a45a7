"""From covers to a correct algorithm of the general model."""

import math
from collections.abc import Sequence
from fractions import Fraction

from steadyhold_recognizer.methods.avo.interval_cover import Cover, DistanceInterval, minimal_covers
from steadyhold_recognizer.methods.avo.model import (
    Algorithm,
    ByClass,
    Elementary,
    Number,
    Operator,
    Product,
    Sample,
    Sum,
)
from steadyhold_recognizer.methods.avo.problem import Problem


def basis_operator(training: Sample, interval: DistanceInterval, j: int, normaliser: int) -> Operator:
    """Make the operator whose estimate for class j is 1 on the interval and 0 off it.

    The m − 1 other training objects, each of weight 1/`normaliser`, move it by at most their summed weight.
    """
    features: int = training.objects.shape[1]
    own = training.member[interval.anchor, j]
    elsewhere = -1 if own else math.inf

    def within(threshold: Number) -> Operator:
        return Elementary(
            [[k] for k in range(features)],
            [threshold if k == interval.feature else elsewhere for k in range(features)],
            object_weights={interval.anchor: 1},
            other_weight=Fraction(1, normaliser),
            feature_weights=[Fraction(1, features)] * features,
        )

    far, near = within(interval.far), within(interval.near)
    return (far - near if own else near - far) * features


def correct_algorithm(problem: Problem, covers: Sequence[Cover] | None = None) -> Algorithm:
    """Synthesize an algorithm with no error on a regular problem's control sample, or write out `covers`."""
    found = minimal_covers(problem) if covers is None else covers
    training = problem.training
    return Algorithm(training, ByClass(_class_operator(training, cover, j) for j, cover in enumerate(found)))


def _class_operator(training: Sample, cover: Cover, j: int) -> Operator:
    """R_J = (Σ first) Π(1 − second) + Σ Π products, within 1/4 of a whole number on every state."""
    m, n = training.objects.shape
    # A term of d factors, each off by at most m/N, is off by less than 2dm/N.
    factors = len(cover.first) * (1 + len(cover.second)) + sum(map(len, cover.products))
    normaliser = max(2 * m * n, 8 * m * factors) + 1

    def basis(intervals: list[DistanceInterval]) -> list[Operator]:
        return [basis_operator(training, interval, j, normaliser) for interval in intervals]

    kept = Product([Sum(basis(cover.first)), *(1 - excess for excess in basis(cover.second))])
    return Sum([kept, *(Product(basis(intervals)) for intervals in cover.products)])
