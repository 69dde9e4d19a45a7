"""The parts of a report, in order. To add one, write a function from a `Study` to a `Section`, and list it here.

A part that does not apply to the study gives None.
"""

from collections.abc import Callable
from typing import TypeVar

from steadyhold.report.document import Section
from steadyhold.report.sections import (
    alarm,
    companions,
    comparison,
    cost,
    estimate,
    holding,
    keeping,
    recognizer,
    repeating,
    robustness,
    tuning,
    verdict,
)
from steadyhold.report.sections import proved as proof
from steadyhold.report.study import Study
from steadyhold_controllers.controller import Controller
from steadyhold_controllers.kinds.alarm_controller import AlarmController
from steadyhold_controllers.kinds.companion_controller import CompanionController
from steadyhold_controllers.kinds.rule_list_controller import RuleListController
from steadyhold_controllers.kinds.switching_controller import SwitchingController

Kind = TypeVar("Kind", bound=Controller)


def _about(
    kind: type[Kind], section: Callable[[Study, Kind], Section | None]
) -> Callable[[Study], Section | None]:
    def about(study: Study) -> Section | None:
        subject = study.subject
        return section(study, subject) if isinstance(subject, kind) and not subject.reads_outputs else None

    return about


SECTIONS: dict[str, Callable[[Study], Section | None]] = {
    "verdict": verdict.section,
    "holding": holding.section,
    "constraints": keeping.section,
    "cost": cost.section,
    "comparison": comparison.section,
    "estimator": estimate.section,
    "recognizer": _about(RuleListController, recognizer.section),
    "classifier": _about(CompanionController, companions.section),
    "tuning": _about(SwitchingController, tuning.section),
    "alarm": _about(AlarmController, alarm.section),
    "proof": _about(RuleListController, proof.section),
    "robustness": robustness.section,
    "repeating": repeating.section,
}
