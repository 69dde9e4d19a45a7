"""The units in which a report gives inputs and metrics."""

from steadyhold.report.document import SHARE
from steadyhold_scenarios.scenario import Scenario
from steadyhold_sim.metrics.tallied import unit_of


def input_unit(scenario: Scenario) -> str:
    """A user's plant does not say what its inputs are measured in."""
    return "N·m" if scenario.built_in else ""


def metric_unit(scenario: Scenario, metric: str) -> str:
    if metric == "impulse" and input_unit(scenario):
        return f"{input_unit(scenario)}·s"
    unit = unit_of(metric)
    return SHARE if unit is None else unit  # The other metrics that are required are shares of time.
