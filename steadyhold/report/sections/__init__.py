"""The parts of a report, in order. To add one, write a function from a `Study` to a `Section`, and list it here.

A part that does not apply to the study gives None.
"""

from collections.abc import Callable

from steadyhold.report.document import Section
from steadyhold.report.sections import (
    alarm,
    companions,
    comparison,
    cost,
    holding,
    recognizer,
    repeating,
    robustness,
    tuning,
    verdict,
)
from steadyhold.report.sections import proved as proof
from steadyhold.report.study import Study

SECTIONS: dict[str, Callable[[Study], Section | None]] = {
    "verdict": verdict.section,
    "holding": holding.section,
    "cost": cost.section,
    "comparison": comparison.section,
    "recognizer": recognizer.section,
    "classifier": companions.section,
    "tuning": tuning.section,
    "alarm": alarm.section,
    "proof": proof.section,
    "robustness": robustness.section,
    "repeating": repeating.section,
}
