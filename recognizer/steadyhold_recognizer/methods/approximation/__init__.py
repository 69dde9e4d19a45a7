"""Stochastic approximation, and the classifiers that it learns. See docs/companions.md."""

from steadyhold_recognizer.methods.approximation.learner import (
    ConstantGain,
    Gain,
    Learner,
    LeastSquaresGain,
    flow,
    penalty,
)

__all__ = ["ConstantGain", "Gain", "Learner", "LeastSquaresGain", "flow", "penalty"]
