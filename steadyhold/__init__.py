"""Steadyhold: synthesize a readable controller from precedents, and fly it in closed loop."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from steadyhold.namesakes import claim_package_names

if TYPE_CHECKING:
    from controllers.stored import load as load
    from recognizer.approximation.potential import Potential as Potential
    from recognizer.approximation.separating import Committee as Committee
    from recognizer.approximation.separating import SeparatingFunction as SeparatingFunction
    from recognizer.errors import InputError as InputError
    from recognizer.partitions.classifier import Partitions as Partitions
    from recognizer.rule_list import Recognizer as Recognizer
    from recognizer.tables import read_table as read_table
    from recognizer.tables import write_table as write_table
    from recognizer.templates.template import Template as Template
    from recognizer.templates.zhegalkin import Zhegalkin as Zhegalkin
    from scenarios.alarm import alarm_errors as alarm_errors
    from scenarios.alarm import fault_alarm as fault_alarm
    from scenarios.companions import companion as companion
    from scenarios.design import precedents as precedents
    from scenarios.scenario import Scenario as Scenario
    from scenarios.scenario import scenario as scenario
    from scenarios.trial import synthesize as synthesize
    from scenarios.tuning import tune as tune
    from sim.errors import PlantError as PlantError
    from steadyhold.export_c import to_c as to_c
    from steadyhold.gym import ScenarioEnv as ScenarioEnv
    from steadyhold.gym import ScenarioVectorEnv as ScenarioVectorEnv
    from steadyhold.gym import play_episodes as play_episodes
    from steadyhold.proofs.proof import Proof as Proof
    from steadyhold.proofs.proving import check_certificate as check_certificate
    from steadyhold.proofs.proving import prove as prove
    from steadyhold.proofs.proving import synthesize_proved as synthesize_proved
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

claim_package_names()

# Names load on first use, so that `steadyhold --help` imports neither NumPy nor numba.
_HOMES = {
    "InputError": "recognizer.errors",
    "PlantError": "sim.errors",
    "Scenario": "scenarios.scenario",
    "scenario": "scenarios.scenario",
    "precedents": "scenarios.design",
    "synthesize": "scenarios.trial",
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
    "prove": "steadyhold.proofs.proving",
    "check_certificate": "steadyhold.proofs.proving",
    "synthesize_proved": "steadyhold.proofs.proving",
    "Proof": "steadyhold.proofs.proof",
    "read_table": "recognizer.tables",
    "write_table": "recognizer.tables",
    "Partitions": "recognizer.partitions.classifier",
    "Potential": "recognizer.approximation.potential",
    "SeparatingFunction": "recognizer.approximation.separating",
    "Committee": "recognizer.approximation.separating",
    "Template": "recognizer.templates.template",
    "Zhegalkin": "recognizer.templates.zhegalkin",
    "companion": "scenarios.companions",
    "approximation": "steadyhold.theory",
    "templates": "steadyhold.theory",
    "game": "steadyhold.theory",
    "tune": "scenarios.tuning",
    "fault_alarm": "scenarios.alarm",
    "alarm_errors": "scenarios.alarm",
    "corrections": "steadyhold.runs.corrections",
    "corrected": "steadyhold.runs.corrections",
    "Recognizer": "recognizer.rule_list",
    "load": "controllers.stored",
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
