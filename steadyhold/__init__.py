"""Steadyhold: synthesize a readable controller from precedents, and fly it in closed loop."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from steadyhold.design.alarms import alarm_errors as alarm_errors
    from steadyhold.design.alarms import fault_alarm as fault_alarm
    from steadyhold.design.companion_fits import companion as companion
    from steadyhold.design.proof import Proof as Proof
    from steadyhold.design.prove import check_certificate as check_certificate
    from steadyhold.design.prove import prove as prove
    from steadyhold.design.prove import synthesize_proved as synthesize_proved
    from steadyhold.design.synthesize import precedents as precedents
    from steadyhold.design.trial import synthesize as synthesize
    from steadyhold.design.tune import tune as tune
    from steadyhold.export_c import to_c as to_c
    from steadyhold.gym import ScenarioEnv as ScenarioEnv
    from steadyhold.gym import ScenarioVectorEnv as ScenarioVectorEnv
    from steadyhold.gym import play_episodes as play_episodes
    from steadyhold.report import Report as Report
    from steadyhold.report import write_report as write_report
    from steadyhold.report.recognizer_plots import plot_decisions as plot_decisions
    from steadyhold.report.run_plots import plot_history as plot_history
    from steadyhold.report.run_plots import plot_inputs as plot_inputs
    from steadyhold.report.run_plots import plot_phase as plot_phase
    from steadyhold.runs.campaign_file import load_campaign as load_campaign
    from steadyhold.runs.campaigns import Campaign as Campaign
    from steadyhold.runs.campaigns import campaign as campaign
    from steadyhold.runs.corrections import corrected as corrected
    from steadyhold.runs.corrections import corrections as corrections
    from steadyhold.runs.run import Run as Run
    from steadyhold.runs.run_file import load_run as load_run
    from steadyhold.runs.single import propagate as propagate
    from steadyhold.runs.single import simulate as simulate
    from steadyhold.sklearn import RuleListClassifier as RuleListClassifier
    from steadyhold.theory import approximation as approximation
    from steadyhold.theory import avo as avo
    from steadyhold.theory import game as game
    from steadyhold.theory import templates as templates
    from steadyhold_controllers.stored import load as load
    from steadyhold_core.errors import InputError as InputError
    from steadyhold_core.errors import PlantError as PlantError
    from steadyhold_recognizer.methods.approximation.potential import Potential as Potential
    from steadyhold_recognizer.methods.approximation.separating import Committee as Committee
    from steadyhold_recognizer.methods.approximation.separating import (
        SeparatingFunction as SeparatingFunction,
    )
    from steadyhold_recognizer.methods.partitions.random_partitions import Partitions as Partitions
    from steadyhold_recognizer.methods.templates.template import Template as Template
    from steadyhold_recognizer.methods.templates.zhegalkin import Zhegalkin as Zhegalkin
    from steadyhold_recognizer.rules.rule_list import Recognizer as Recognizer
    from steadyhold_recognizer.tables import read_table as read_table
    from steadyhold_recognizer.tables import write_table as write_table
    from steadyhold_scenarios.scenario import Scenario as Scenario
    from steadyhold_scenarios.scenario import scenario as scenario


# Names load on first use, so that `steadyhold --help` imports neither NumPy nor numba.
_HOMES = {
    "InputError": "steadyhold_core.errors",
    "PlantError": "steadyhold_core.errors",
    "Scenario": "steadyhold_scenarios.scenario",
    "scenario": "steadyhold_scenarios.scenario",
    "precedents": "steadyhold.design.synthesize",
    "synthesize": "steadyhold.design.trial",
    "simulate": "steadyhold.runs.single",
    "propagate": "steadyhold.runs.single",
    "Run": "steadyhold.runs.run",
    "load_run": "steadyhold.runs.run_file",
    "campaign": "steadyhold.runs.campaigns",
    "Campaign": "steadyhold.runs.campaigns",
    "load_campaign": "steadyhold.runs.campaign_file",
    "Report": "steadyhold.report",
    "write_report": "steadyhold.report",
    "plot_history": "steadyhold.report.run_plots",
    "plot_inputs": "steadyhold.report.run_plots",
    "plot_phase": "steadyhold.report.run_plots",
    "plot_decisions": "steadyhold.report.recognizer_plots",
    "ScenarioEnv": "steadyhold.gym",
    "ScenarioVectorEnv": "steadyhold.gym",
    "play_episodes": "steadyhold.gym",
    "prove": "steadyhold.design.prove",
    "check_certificate": "steadyhold.design.prove",
    "synthesize_proved": "steadyhold.design.prove",
    "Proof": "steadyhold.design.proof",
    "read_table": "steadyhold_recognizer.tables",
    "write_table": "steadyhold_recognizer.tables",
    "Partitions": "steadyhold_recognizer.methods.partitions.random_partitions",
    "Potential": "steadyhold_recognizer.methods.approximation.potential",
    "SeparatingFunction": "steadyhold_recognizer.methods.approximation.separating",
    "Committee": "steadyhold_recognizer.methods.approximation.separating",
    "Template": "steadyhold_recognizer.methods.templates.template",
    "Zhegalkin": "steadyhold_recognizer.methods.templates.zhegalkin",
    "companion": "steadyhold.design.companion_fits",
    "approximation": "steadyhold.theory",
    "templates": "steadyhold.theory",
    "game": "steadyhold.theory",
    "tune": "steadyhold.design.tune",
    "fault_alarm": "steadyhold.design.alarms",
    "alarm_errors": "steadyhold.design.alarms",
    "corrections": "steadyhold.runs.corrections",
    "corrected": "steadyhold.runs.corrections",
    "Recognizer": "steadyhold_recognizer.rules.rule_list",
    "load": "steadyhold_controllers.stored",
    "avo": "steadyhold.theory",
    "to_c": "steadyhold.export_c",
    "RuleListClassifier": "steadyhold.sklearn",
}
# `help` and `import *` load every listed name, which must not fail for want of an extra.
__all__ = [name for name, home in _HOMES.items() if home != "steadyhold.gym" or find_spec("gymnasium")]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'steadyhold' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
