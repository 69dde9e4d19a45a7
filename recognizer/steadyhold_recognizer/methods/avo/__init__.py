"""The theory of estimate-calculating algorithms (АВО), after V. V. Mamaev. docs/method.md explains it."""

from steadyhold_recognizer.held_out import HeldOut
from steadyhold_recognizer.methods.avo.algorithm import basis_operator, correct_algorithm
from steadyhold_recognizer.methods.avo.generalization import Capacity, capacity, held_out_accuracy
from steadyhold_recognizer.methods.avo.interval_cover import Cover, DistanceInterval, minimal_covers
from steadyhold_recognizer.methods.avo.literal import LiteralRecognizer
from steadyhold_recognizer.methods.avo.model import Algorithm, Elementary, Operator, Sample, ThresholdRule
from steadyhold_recognizer.methods.avo.polynomial import as_polynomial
from steadyhold_recognizer.methods.avo.problem import Problem

__all__ = [
    "Algorithm",
    "Capacity",
    "Cover",
    "DistanceInterval",
    "Elementary",
    "HeldOut",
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
