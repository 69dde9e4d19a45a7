# The public names. Type checkers read this file, and so does __init__.py.

from steadyhold.design.alarms import alarm_errors as alarm_errors
from steadyhold.design.alarms import fault_alarm as fault_alarm
from steadyhold.design.companion_fits import companion as companion
from steadyhold.design.synthesize import precedents as precedents
from steadyhold.design.trial import synthesize as synthesize
from steadyhold.design.tune import tune as tune
from steadyhold.export.c_source import to_c as to_c
from steadyhold.export.c_source import write_c as write_c
from steadyhold.gym import ScenarioEnv as ScenarioEnv
from steadyhold.gym import ScenarioVectorEnv as ScenarioVectorEnv
from steadyhold.gym import distill as distill
from steadyhold.gym import play_episodes as play_episodes
from steadyhold.proofs import check_certificate as check_certificate
from steadyhold.proofs import prove as prove
from steadyhold.proved_synthesis import synthesize_proved as synthesize_proved
from steadyhold.python_control import to_control as to_control
from steadyhold.report import Report as Report
from steadyhold.report import write_report as write_report
from steadyhold.report.recognizer_plots import plot_decisions as plot_decisions
from steadyhold.report.run_plots import plot_history as plot_history
from steadyhold.report.run_plots import plot_inputs as plot_inputs
from steadyhold.report.run_plots import plot_phase as plot_phase
from steadyhold.runs.campaigns import Campaign as Campaign
from steadyhold.runs.campaigns import campaign as campaign
from steadyhold.runs.corrections import corrected as corrected
from steadyhold.runs.corrections import corrections as corrections
from steadyhold.runs.loading import load_campaign as load_campaign
from steadyhold.runs.loading import load_run as load_run
from steadyhold.runs.propagation import propagate as propagate
from steadyhold.runs.run import Run as Run
from steadyhold.runs.run import simulate as simulate
from steadyhold.sklearn import RuleListClassifier as RuleListClassifier
from steadyhold_controllers.proof.result import Proof as Proof
from steadyhold_controllers.stored import load as load
from steadyhold_core.errors import InputError as InputError
from steadyhold_core.errors import PlantError as PlantError
from steadyhold_recognizer.methods import approximation as approximation
from steadyhold_recognizer.methods import avo as avo
from steadyhold_recognizer.methods import game as game
from steadyhold_recognizer.methods import templates as templates
from steadyhold_recognizer.methods.approximation.potential import Potential as Potential
from steadyhold_recognizer.methods.approximation.separating import Committee as Committee
from steadyhold_recognizer.methods.approximation.separating import (
    SeparatingFunction as SeparatingFunction,
)
from steadyhold_recognizer.methods.partitions.random_partitions import Partitions as Partitions
from steadyhold_recognizer.methods.templates.template import Template as Template
from steadyhold_recognizer.methods.templates.zhegalkin import Zhegalkin as Zhegalkin
from steadyhold_recognizer.rules.rule_list import Recognizer as Recognizer
from steadyhold_recognizer.signals import LinearSignal as LinearSignal
from steadyhold_recognizer.tables import read_table as read_table
from steadyhold_recognizer.tables import write_table as write_table
from steadyhold_scenarios.scenario import Scenario as Scenario
from steadyhold_scenarios.scenario import scenario as scenario
