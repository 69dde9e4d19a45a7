"""The theory of estimate-calculating algorithms (АВО), after V. V. Mamaev. docs/method.md explains it."""

from recognizer.avo.cover import Cover, Interval, minimal_covers
from recognizer.avo.generalization import Capacity, capacity, held_out_accuracy
from recognizer.avo.literal import LiteralRecognizer
from recognizer.avo.model import Algorithm, Elementary, Operator, Sample, ThresholdRule
from recognizer.avo.polynomial import as_polynomial
from recognizer.avo.problem import Problem
from recognizer.avo.synthesis import basis_operator, correct_algorithm
from recognizer.held_out import HeldOut

__all__ = [
    "Algorithm",
    "Capacity",
    "Cover",
    "Elementary",
    "HeldOut",
    "Interval",
    "LiteralRecognizer",
    "Operator",
    "Problem",
    "Sample",
    "ThresholdRule",
    "as_polynomial",
    "basis_operator",
    "capacity",
    "correct_algorithm",
    "held_out_accuracy",
    "minimal_covers",
]
